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


GENERATED: dict[str, Callable[[], onnx.ModelProto]] = {
    model.__name__: model for model in (unet32, compact64, resnet50, text_encoder, toy)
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
