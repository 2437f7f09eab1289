"""The benchmark's generated networks, with seeded He weights."""

from collections.abc import Callable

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


GENERATED: dict[str, Callable[[], onnx.ModelProto]] = {"unet32": unet32, "compact64": compact64}
