"""Models that each have one thing wrong with them, for `tune` to name."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from builder import Builder


def toy() -> onnx.ModelProto:
    """So small that a call is nearly all overhead."""
    net = Builder()
    x = net.node("Flatten", net.node("Relu", net.conv("x", 3, 8)))
    return net.model(net.node("Gemm", x, net.he((512, 10), 512), net.bias(10)), ("n", 3, 8, 8))


def branch(net: Builder, output: str) -> onnx.GraphProto:
    made = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
    return helper.make_graph(net.nodes, output, [], [made], net.weights)


def with_cliff() -> onnx.ModelProto:
    """Takes a slower way to the same result at the multiples of 32 from 64 up."""
    net = Builder()
    x = net.node("MatMul", "x", net.he((256, 256), 256))
    batch = net.node("Gather", net.node("Shape", "x"), net.ints(0))
    divides = net.node("Equal", net.node("Mod", batch, net.ints(32)), net.ints(0))
    is_slow = net.node("And", divides, net.node("Greater", batch, net.ints(63)))
    quick, slow = Builder(prefix="quick_"), Builder(prefix="slow_")
    same = np.eye(256)
    detour = slow.node("MatMul", slow.node("Relu", x), slow.constant(np.tile(same, 4)))
    back = slow.node("MatMul", slow.node("Relu", detour), slow.constant(np.tile(same, 4).T / 4))
    ways = {"then_branch": branch(slow, back), "else_branch": branch(quick, quick.node("Relu", x))}
    return net.model(net.node("If", is_slow, **ways), ("n", 256))


def serial() -> onnx.ModelProto:
    """A long chain of operators that are each too small to share out."""
    net = Builder()
    x = "x"
    for _ in range(150):
        x = net.node("Tanh", net.node("CumSum", x, net.ints(1)))
    return net.model(x, (1, 2000))


def with_denormals() -> onnx.ModelProto:
    """A branch whose values have decayed to nearly nothing, as in a pruned network."""
    net = Builder()
    tiny = net.node("Mul", "x", net.constant(1e-39))
    for _ in range(8):
        tiny = net.node("Sqrt", net.node("Abs", net.node("Div", tiny, net.node("Exp", "x"))))
        tiny = net.node("MatMul", net.node("Mul", tiny, net.constant(1e-20)), net.he((64, 64), 64))
    return net.model(net.node("Add", "x", tiny), (1, 512, 64))


def with_fallback() -> onnx.ModelProto:
    """No GPU provider has Det."""
    net = Builder()
    x = net.conv("x", 3, 4)
    scale = net.node("Unsqueeze", net.node("Det", x), net.ints([2, 3]))
    return net.model(net.conv(net.node("Mul", x, scale), 4, 3), (1, 3, 4, 4))


def mostly_copies() -> onnx.ModelProto:
    """Reads a large image, and uses one corner of it."""
    net = Builder()
    corner = net.node("Slice", "x", net.ints([0, 0]), net.ints([8, 8]), net.ints([2, 3]))
    return net.model(net.node("Relu", corner), (1, 3, 1536, 1536))


def convolutions(quantised: bool = False, weight_error: float = 0) -> onnx.ModelProto:
    """Quantised, it is what `quantize_dynamic` makes of convolutions."""
    net = Builder()
    x = "x"
    for before in (3, 32, 32):
        weights = net.random.normal(0, np.sqrt(2 / (9 * before)), (32, before, 3, 3))
        if quantised:
            step = np.abs(weights).max() / 127
            levels = net.constant(np.round(weights / step) + 128, np.uint8)
            x, scale, zero = net.several("DynamicQuantizeLinear", [x], 3)
            x = net.node("ConvInteger", x, levels, zero, net.constant(128, np.uint8), pads=[1] * 4)
            x = net.node("Cast", x, to=TensorProto.FLOAT)
            x = net.node("Mul", x, net.node("Mul", scale, net.constant(step * (1 + weight_error))))
        else:
            x = net.node("Conv", x, net.constant(weights), pads=[1] * 4)
        x = net.node("Relu", x)
    return net.model(x, (1, 3, 96, 96))
