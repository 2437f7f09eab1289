"""Seeded image networks of nested random blocks, with the geometry that they were built to have."""

import math

from builder import Builder

WIDTHS = [1, 2, 3, 5, 8, 12, 16, 17, 24, 32, 40, 48, 70]


class RandomGraph(Builder):
    def __init__(self, seed):
        super().__init__(seed)
        self.pitch = 1  # Input pixels for each pixel of the tensor being built.
        self.multiple = 1
        self.least = 1
        self.bands = self.pick(1, 2, 3, 4)
        x, channels = self.blocks("x", self.bands, depth=self.pick(0, 1, 1, 2, 2, 3))
        self.scale = self.pick(1, 1, 1, 2, 3)
        if self.scale > 1:
            x, channels = self.enlarge(x, channels, self.scale)
        self.trim = 0
        if self.pick(False, False, True):
            # The same network behind unpadded convolutions.
            self.trim = self.pick(1, 2)
            inner, self.nodes = self.nodes, []
            front = self.conv("x", self.bands, self.bands, 2 * self.trim + 1, pads=[0] * 4)
            for node in inner:
                node.input[:] = [front if name == "x" else name for name in node.input]
            self.nodes[0].name = "front"
            self.nodes += inner
        self.proto = self.model(self.conv(x, channels, 2, 1), (1, self.bands, "h", "w"), opset=19)

    def several(self, op, inputs, count, **attributes):
        outputs = super().several(op, inputs, count, **attributes)
        self.nodes[-1].output[:] = [f"{name}_{self.random.integers(1 << 40)}" for name in outputs]
        return list(self.nodes[-1].output)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def per_channel(self, channels, low, high):
        return self.constant(self.random.uniform(low, high, (channels, 1, 1)))

    def blocks(self, x, channels, depth):
        nested_at = self.random.integers(3)
        for index in range(3):
            if depth > 0 and index == nested_at:
                x, channels = self.nested(x, channels, depth)
                continue
            block = self.pick(
                *[self.dense] * 4,
                self.grouped,
                self.padded,
                self.smoothed,
                self.residual,
                self.split,
            )
            x, channels = block(x, channels)
            x = self.activate(x, channels)
        return x, channels

    def activate(self, x, channels):
        kind = self.pick(
            "Relu", "Relu", "LeakyRelu", "Tanh", "HardSwish", "prelu", "norm", "silu", ""
        )
        if kind == "prelu":
            return self.node("PRelu", x, self.per_channel(channels, -0.3, 0.5))
        if kind == "silu":
            return self.node("Mul", x, self.node("Sigmoid", x))
        if kind == "norm":
            statistics = (self.constant(self.random.uniform(0.5, 1, channels)) for _ in range(4))
            return self.node("BatchNormalization", x, *statistics)
        return self.node(kind, x) if kind else x

    def dense(self, x, channels):
        after = self.pick(*WIDTHS)
        kernel = self.pick(3, 3, 3, 3, 1, 2, 5, (1, 3), (4, 1))
        dilations = self.pick([1, 1], [1, 1], [1, 1], [2, 2], [3, 1])
        return self.conv(x, channels, after, kernel, dilations=dilations), after

    def grouped(self, x, channels):
        groups = self.pick(channels, *(n for n in (1, 2, 3, 4) if channels % n == 0))
        after = groups * self.pick(1, 1, 2, 5 if groups > 4 else 18)
        return self.conv(x, channels, after, self.pick(1, 3, 5), group=groups), after

    def padded(self, x, channels):
        mode = self.pick("edge", "reflect", "constant")
        top, left = self.pick((1, 1), (0, 2), (2, 0), (2, 2))
        if mode == "reflect":
            self.least = max(self.least, (2 if top == 1 else 3) * self.pitch)
        pads = self.ints([0, 0, top, left, 0, 0, 2 - top, 2 - left])
        x = self.node("Pad", x, pads, self.constant(0.5), mode=mode)
        return self.conv(x, channels, 16, pads=[0] * 4), 16

    def smoothed(self, x, channels):
        window = {"kernel_shape": [3, 3], "pads": [1] * 4}
        if self.pick(False, True):
            return self.node("MaxPool", x, **window), channels
        return self.node("AveragePool", x, count_include_pad=self.pick(0, 1), **window), channels

    def residual(self, x, channels):
        branch = self.conv(
            self.activate(self.conv(x, channels, 16), 16), 16, self.pick(channels, 1)
        )
        return self.node(
            self.pick("Add", "Sub", "Max"), *self.pick((x, branch), (branch, x))
        ), channels

    def split(self, x, channels):
        sizes = [self.pick(*WIDTHS), self.pick(*WIDTHS)]
        first, second = self.several(
            "Split", [self.conv(x, channels, sum(sizes)), self.ints(sizes)], 2, axis=1
        )
        gate = self.node("Softmax", second, axis=1)
        return self.node("Concat", gate, x, first, axis=1), channels + sum(sizes)

    def shrink(self, x, channels, factor):
        kind = self.pick("MaxPool", "AveragePool", "conv", "blocks", "slice")
        if kind == "conv":
            return self.conv(x, channels, 16, self.pick(3, 5), strides=[factor] * 2), 16
        if kind == "blocks":
            x = self.node("SpaceToDepth", x, blocksize=factor)
            return self.conv(x, channels * factor**2, 24, 1), 24
        if kind == "slice":
            lists = ([0, 0], [1 << 40] * 2, [2, 3], [factor] * 2)
            return self.node("Slice", x, *map(self.ints, lists)), channels
        return self.pool(x, factor, kind), channels

    def enlarge(self, x, channels, factor):
        kind = self.pick("nearest", "nearest", "linear", "cubic", "transposed", "blocks")
        after = self.pick(*WIDTHS[:10])
        if kind == "transposed":
            overlap = self.pick(0, 0, 1)
            return self.transposed(
                x, channels, after, factor + 2 * overlap, factor, pads=[overlap] * 4
            ), after
        if kind == "blocks":
            x = self.conv(x, channels, after * factor**2)
            return self.node(
                "DepthToSpace", x, blocksize=factor, mode=self.pick("CRD", "DCR")
            ), after
        return self.resize(x, factor, mode=kind), channels

    def nested(self, skip, skip_channels, depth):
        factor = self.pick(2, 2, 2, 3)
        x, channels = self.shrink(skip, skip_channels, factor)
        self.pitch *= factor
        self.multiple = math.lcm(self.multiple, self.pitch)
        x, channels = self.enlarge(*self.blocks(x, channels, depth - 1), factor)
        self.pitch //= factor
        joined = self.node("Concat", *self.pick((x, skip), (skip, x)), axis=1)
        return self.conv(joined, channels + skip_channels, 20), 20
