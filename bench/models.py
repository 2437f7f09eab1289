"""The benchmark's generated networks, with seeded He weights."""

import os
from collections.abc import Callable
from pathlib import Path

import onnx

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


GENERATED: dict[str, Callable[[], onnx.ModelProto]] = {
    model.__name__: model for model in (unet32, compact64, resnet50)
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
