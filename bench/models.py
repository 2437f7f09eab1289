"""The benchmark's generated networks, with seeded He weights."""

import os
from collections.abc import Callable
from pathlib import Path

import onnx

from ailments import toy
from builder import Builder


def unet32() -> onnx.ModelProto:
    net = Builder()

    def level(x: str, before: int, after: int) -> str:
        x = net.node("Relu", net.conv(x, before, after))
        return net.node("Relu", net.conv(x, after, after))

    x, channels, skips = "x", 3, []
    for width in (32, 64, 128, 256):
        x, channels = level(x, channels, width), width
        skips.append(x)
        x = net.pool(x)
    x = level(x, 256, 512)
    for width in (256, 128, 64, 32):
        x = net.transposed(x, 2 * width, width)
        x = level(net.node("Concat", x, skips.pop(), axis=1), 2 * width, width)
    return net.model(net.conv(x, 32, 3, kernel=1))


def compact64() -> onnx.ModelProto:
    net = Builder()
    x = "x"
    for before in [3] + [64] * 16:
        slopes = net.constant(net.random.uniform(0.05, 0.3, (64, 1, 1)))
        x = net.node("PRelu", net.conv(x, before, 64), slopes)
    x = net.node("DepthToSpace", net.conv(x, 64, 12), blocksize=2, mode="CRD")
    enlarged = net.resize("x", 2, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return net.model(net.node("Add", x, enlarged))


def style() -> onnx.ModelProto:
    """Johnson's network for style transfer: fifteen instance norms."""
    net = Builder()

    def padded_conv(x: str, before: int, after: int, kernel: int, stride: int = 1) -> str:
        x = net.node("Pad", x, net.ints([0, 0, kernel // 2, kernel // 2] * 2), mode="reflect")
        return net.conv(x, before, after, kernel, pads=[0] * 4, strides=[stride] * 2)

    def layer(x: str, before: int, after: int, kernel: int = 3, stride: int = 1) -> str:
        x = padded_conv(x, before, after, kernel, stride)
        return net.node("InstanceNormalization", x, net.constant([1] * after), net.bias(after))

    x = net.node("Relu", layer("x", 3, 32, kernel=9))
    for width in (32, 64):
        x = net.node("Relu", layer(x, width, 2 * width, stride=2))
    for _ in range(5):
        x = net.node("Add", x, layer(net.node("Relu", layer(x, 128, 128)), 128, 128))
    for width in (64, 32):
        x = net.node("Relu", layer(net.resize(x, 2), 2 * width, width))
    return net.model(padded_conv(x, 32, 3, 9))


def rrdb() -> onnx.ModelProto:
    """One of ESRGAN's residual-in-residual dense blocks."""
    net = Builder()

    def scaled_sum(x: str, branch: str) -> str:
        return net.node("Add", net.node("Mul", branch, net.constant(0.2)), x)

    x = trunk = net.conv("x", 3, 64)
    for _ in range(3):
        features = [x]
        for channels in (64, 96, 128, 160):
            grown = net.conv(net.node("Concat", *features, axis=1), channels, 32)
            features.append(net.node("LeakyRelu", grown, alpha=0.2))
        x = scaled_sum(x, net.conv(net.node("Concat", *features, axis=1), 192, 64))
    return net.model(net.conv(scaled_sum(trunk, x), 64, 3))


def gated() -> onnx.ModelProto:
    """Four of NAFNet's blocks, 32 wide, without their channel attention."""
    net = Builder()

    def widened(x: str) -> str:
        centred = net.node("Sub", x, net.node("ReduceMean", x, axes=[1]))
        variance = net.node("ReduceMean", net.node("Pow", centred, net.constant(2)), axes=[1])
        deviation = net.node("Sqrt", net.node("Add", variance, net.constant(1e-6)))
        x = net.node("Mul", net.node("Div", centred, deviation), net.he((32, 1, 1), 2))
        return net.conv(net.node("Add", x, net.he((32, 1, 1), 20)), 32, 64, kernel=1)

    def add_gate(x: str, wide: str) -> str:
        gate = net.node("Mul", *net.several("Split", [wide], 2, axis=1))
        branch = net.node("Mul", net.conv(gate, 32, 32, kernel=1), net.he((32, 1, 1), 50))
        return net.node("Add", x, branch)

    x = net.conv("x", 3, 32)
    for _ in range(4):
        x = add_gate(x, net.conv(widened(x), 64, 64, group=64))
        x = add_gate(x, widened(x))
    return net.model(net.node("Add", net.conv(x, 32, 3), "x"))


def mobile() -> onnx.ModelProto:
    """MobileNetV2's depthwise and strided blocks, and a decoder that resizes to the corners."""
    net = Builder()

    def limited(x: str) -> str:
        return net.node("Clip", x, net.constant(0), net.constant(6))

    def block(x: str, before: int, after: int, stride: int) -> str:
        wide = 6 * before
        y = limited(net.conv(x, before, wide, kernel=1))
        y = limited(net.conv(y, wide, wide, group=wide, strides=[stride] * 2))
        y = net.conv(y, wide, after, kernel=1)
        return net.node("Add", x, y) if stride == 1 else y

    x, skips = limited(net.conv("x", 3, 16, strides=[2, 2])), []
    for before, after in ((16, 24), (24, 32), (32, 64)):
        skips.append((x, before))
        x = block(block(x, before, after, 2), after, after, 1)
    corners = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    channels = 64
    for skip, width in reversed(skips):
        x = net.node("Concat", net.resize(x, 2, **corners), skip, axis=1)
        x, channels = limited(net.conv(x, channels + width, width, kernel=1)), width
    return net.model(net.resize(net.conv(x, 16, 3, kernel=1), 2, **corners))


def srcnn() -> onnx.ModelProto:
    """A cubic enlargement, then kernels of 9, 5 and 5."""
    net = Builder()
    x = net.node("Relu", net.conv(net.resize("x", 2, mode="cubic"), 3, 64, kernel=9))
    return net.model(net.conv(net.node("Relu", net.conv(x, 64, 32, kernel=5)), 32, 3, kernel=5))


def resnet50() -> onnx.ModelProto:
    """As PyTorch exports it: batch norm folded in, and the batch fixed at 1."""
    net = Builder()
    x = net.node("Relu", net.conv("x", 3, 64, kernel=7, strides=[2, 2]))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            strides = [2 if block == 0 and width > 64 else 1] * 2
            y = net.node("Relu", net.conv(x, channels, width, kernel=1))
            y = net.node("Relu", net.conv(y, width, width, strides=strides))
            y = net.conv(y, width, 4 * width, kernel=1)
            if block == 0:
                x = net.conv(x, channels, 4 * width, kernel=1, strides=strides)
            x, channels = net.node("Relu", net.node("Add", y, x)), 4 * width
    x = net.node("Reshape", net.node("GlobalAveragePool", x), net.ints([1, channels]))
    x = net.node("Gemm", x, net.he((1000, channels), channels), net.bias(1000), transB=1)
    return net.model(x, (1, 3, 224, 224))


def text_encoder() -> onnx.ModelProto:
    """Four transformer layers, 256 wide, over 64 tokens."""
    net = Builder()
    width, heads = 256, 4

    def dense(x: str, before: int, after: int) -> str:
        return net.node(
            "Add", net.node("MatMul", x, net.he((before, after), 2 * before)), net.bias(after)
        )

    def split(x: str, order: list[int]) -> str:
        x = net.node("Reshape", dense(x, width, width), net.ints([0, 0, heads, width // heads]))
        return net.node("Transpose", x, perm=order)

    def add_and_norm(x: str, y: str) -> str:
        return net.node("LayerNormalization", net.node("Add", x, y), net.constant([1] * width))

    x = net.node("Gather", net.he((8000, width), 2), "x")
    for _ in range(4):
        scores = net.node("MatMul", split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1]))
        weights = net.node("Softmax", net.node("Mul", scores, net.constant(0.125)))
        y = net.node("MatMul", weights, split(x, [0, 2, 1, 3]))
        y = net.node(
            "Reshape", net.node("Transpose", y, perm=[0, 2, 1, 3]), net.ints([0, 0, width])
        )
        x = add_and_norm(x, dense(y, width, width))
        x = add_and_norm(x, dense(net.node("Relu", dense(x, width, 4 * width)), 4 * width, width))
    model = net.model(x, ("n", 64), opset=17)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    return model


IMAGE_MODELS = (unet32, compact64, style, rrdb, gated, mobile, srcnn)
GENERATED: dict[str, Callable[[], onnx.ModelProto]] = {
    model.__name__: model for model in (*IMAGE_MODELS, resnet50, text_encoder, toy)
}


def find_model(name: str, folder: Path) -> Path:
    """A generated model, saved in `folder`; or a path; or a model of the corpus."""
    if name in GENERATED:
        onnx.save(GENERATED[name](), folder / f"{name}.onnx")
        return folder / f"{name}.onnx"
    corpus = Path(os.environ.get("FLATOUT_CORPUS", ""), "models")
    for path in (Path(name), corpus / f"{name}.onnx", corpus / f"{name}.tflite"):
        if path.is_file():
            return path
    raise SystemExit(f"{name} is not a file, nor a model in the folder that FLATOUT_CORPUS names")
