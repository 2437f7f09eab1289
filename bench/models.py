"""The benchmark's generated networks, with seeded He weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """Appends nodes to an RGB-to-RGB graph of any size. Each method returns its output's name."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, values: Any) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def he(self, shape: tuple[int, ...], fan_in: int) -> str:
        return self.constant(self.random.normal(0, np.sqrt(2 / fan_in), shape))

    def bias(self, channels: int) -> str:
        return self.constant(self.random.normal(0, 0.01, channels))

    def conv(self, x: str, before: int, after: int, kernel: int = 3) -> str:
        weights = self.he((after, before, kernel, kernel), before * kernel * kernel)
        return self.node("Conv", x, weights, self.bias(after), pads=[kernel // 2] * 4)

    def model(self, output: str) -> onnx.ModelProto:
        def image(name: str, *size: str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, *size])

        graph = helper.make_graph(
            self.nodes, "net", [image("x", "h", "w")], [image(output, "oh", "ow")], self.weights
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


def unet32() -> onnx.ModelProto:
    net = Builder()

    def level(x: str, before: int, after: int) -> str:
        x = net.node("Relu", net.conv(x, before, after))
        return net.node("Relu", net.conv(x, after, after))

    x, channels, skips = "x", 3, []
    for width in (32, 64, 128, 256):
        x, channels = level(x, channels, width), width
        skips.append(x)
        x = net.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = level(x, 256, 512)
    for width in (256, 128, 64, 32):
        weights = net.he((2 * width, width, 2, 2), 2 * width)
        x = net.node("ConvTranspose", x, weights, net.bias(width), strides=[2, 2])
        x = level(net.node("Concat", x, skips.pop(), axis=1), 2 * width, width)
    return net.model(net.conv(x, 32, 3, kernel=1))


def compact64() -> onnx.ModelProto:
    net = Builder()
    x = "x"
    for before in [3] + [64] * 16:
        slopes = net.constant(net.random.uniform(0.05, 0.3, (64, 1, 1)))
        x = net.node("PRelu", net.conv(x, before, 64), slopes)
    x = net.node("DepthToSpace", net.conv(x, 64, 12), blocksize=2, mode="CRD")
    enlarged = net.node(
        "Resize",
        "x",
        "",
        net.constant([1, 1, 2, 2]),
        mode="nearest",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    return net.model(net.node("Add", x, enlarged))


GENERATED: dict[str, Callable[[], onnx.ModelProto]] = {"unet32": unet32, "compact64": compact64}
