"""Networks of many kinds, drawn from a seed, so that they need not be those that were tuned to."""

import zlib

import onnx

from builder import Builder

KINDS = ("odd", "5x5", "7x7", "dilated", "depthwise", "1x1", "transposed", "thin", "x4")


def draw(kind: str, seed: int) -> onnx.ModelProto:
    """RGB in and out; the output is the input, enlarged as needed, and a small correction."""
    net = Builder(zlib.crc32(f"{kind}{seed}".encode()))

    def pick(*choices: int) -> int:
        return int(net.random.choice(choices))

    def layer(x: str, before: int, after: int, kernel: int = 3, **attributes: object) -> str:
        return net.node("Relu", net.conv(x, before, after, kernel, **attributes))

    widths = {"odd": (13, 19, 27, 35, 51), "thin": (4, 8, 12), "x4": (12, 16, 24)}
    width = pick(*widths.get(kind, (24, 32, 48)))
    x = layer("x", 3, width, {"5x5": 5, "7x7": 7}.get(kind, 3))
    for block in range(pick(2, 3)):
        if kind == "odd":
            before, width = width, pick(*widths[kind])
            x = layer(x, before, width)
        elif kind == "dilated":
            x = layer(x, width, width, dilations=[2 << block] * 2)
        elif kind == "depthwise":
            x = layer(layer(x, width, width, pick(3, 5, 7), group=width), width, width, 1)
        elif kind == "1x1":
            x = net.node("Add", x, net.conv(layer(x, width, 4 * width, 1), 4 * width, width, 1))
        elif kind == "transposed":
            half = layer(x, width, 2 * width, strides=[2, 2])
            x = net.node("Relu", net.transposed(half, 2 * width, width, 4, pads=[1] * 4))
        else:
            x = layer(x, width, width, {"5x5": 5, "7x7": 7}.get(kind, 3))
    base = "x"
    if kind == "x4":
        x = net.node("DepthToSpace", net.conv(x, width, 48), blocksize=4, mode="CRD")
        base = net.resize("x", 4, mode="linear")
    else:
        x = net.conv(x, width, 3)
    return net.model(net.node("Add", net.node("Mul", x, net.constant(0.02)), base))
