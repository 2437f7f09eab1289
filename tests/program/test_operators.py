"""Each operator, in each of its spellings, against ONNX Runtime."""

import numpy as np
import pytest

from builder import Builder
from program import native_targets
from reference import assert_exact, noise, whole

CHANNELS = 19  # More than one vector, and not a whole number of them.


def check(flatout, build, opset=19, native=True, channels=CHANNELS, size=(23, 38), **framing):
    """`build` is given a builder and a tensor of both signs."""
    net = Builder()
    model = net.model(build(net, net.conv("x", 3, channels, 1)), opset=opset)
    pixels = noise(*size) * 3 - 1
    expected = whole(model, pixels, **framing)
    assert flatout.inspect(model)["native"] == native
    for target in [*(native_targets() if native else []), "ort:cpu"]:
        assert_exact(flatout.run(model, pixels, "--on", target, "--tile", "17x11")[0], expected)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        *[(op, {}) for op in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish")],
        *[(op, {}) for op in ("Mish", "Selu", "Gelu", "Erf", "Exp", "Abs", "Neg", "Identity")],
        *[(op, {"alpha": 0.3}) for op in ("LeakyRelu", "Elu", "Celu", "HardSigmoid")],
        ("Gelu", {"approximate": "tanh"}),
        ("Softmax", {"axis": 1}),
    ],
)
def test_activations(flatout, op, attributes):
    check(flatout, lambda net, x: net.node(op, x, **attributes), opset=20)


@pytest.mark.parametrize("op", ["Sigmoid", "Tanh", "Softplus", "Elu", "Erf", "Mish", "Softmax"])
def test_activations_stay_finite_far_from_zero(flatout, op):
    def build(net, x):
        attributes = {"axis": 1} if op == "Softmax" else {}
        return net.node(op, net.node("Mul", x, net.constant(40)), **attributes)

    check(flatout, build)


@pytest.mark.parametrize("op", ["Sqrt", "Log", "Reciprocal"])
def test_functions_of_positive_numbers(flatout, op):
    check(
        flatout, lambda net, x: net.node(op, net.node("Add", net.node("Abs", x), net.constant(1)))
    )


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Min", "Max", "Mean", "Sum"])
@pytest.mark.parametrize("other", ["scalar", "channels", "image", "one channel"])
def test_broadcast_arithmetic_in_both_orders(flatout, op, other):
    def build(net, x):
        x = net.node("Add", x, net.constant(12))
        operand = {
            "scalar": lambda: net.constant(11.5),
            "channels": lambda: net.constant(np.linspace(10, 14, CHANNELS).reshape(1, -1, 1, 1)),
            "image": lambda: net.node("Add", net.conv("x", 3, CHANNELS), net.constant(12)),
            "one channel": lambda: net.node("Add", net.conv("x", 3, 1), net.constant(12)),
        }[other]
        return net.node("Concat", net.node(op, x, operand()), net.node(op, operand(), x), axis=1)

    check(flatout, build)


@pytest.mark.parametrize("op", ["ReduceMean", "ReduceSum", "ReduceMax"])
def test_reductions_over_channels(flatout, op):
    check(flatout, lambda net, x: net.node("Sub", x, net.node(op, x, net.ints([1]))))


def test_clip_with_attributes_or_inputs(flatout):
    check(flatout, lambda net, x: net.node("Clip", x, min=-0.5, max=1.0), opset=9)
    check(flatout, lambda net, x: net.node("Clip", x, "", net.constant(0.5)))


@pytest.mark.parametrize("kernel", [1, 3, 5])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("group", [1, CHANNELS])
def test_a_ceiling_for_each_channel_after_a_rectified_convolution(flatout, kernel, stride, group):
    def build(net, x):
        y = net.conv(x, CHANNELS, CHANNELS, kernel, group=group, strides=[stride] * 2)
        ceilings = net.constant(np.linspace(0.1, 1, CHANNELS).reshape(-1, 1, 1))
        return net.node(
            "Sqrt", net.node("Add", net.node("Min", net.node("Relu", y), ceilings), net.constant(1))
        )

    check(flatout, build, size=(24, 120), scale=1 / stride, multiple=stride)


@pytest.mark.parametrize(
    ("after", "attributes", "framing"),
    [
        (16, {"kernel": 7}, {}),
        (3, {"kernel": 7}, {}),
        (20, {"kernel": (3, 8)}, {}),
        (20, {"kernel": 5, "pads": [4, 0, 0, 4]}, {}),
        (1, {"kernel": (5, 3)}, {}),
        (80, {"kernel": (1, 5), "dilations": [1, 3]}, {}),
        (24, {"pads": [0, 2, 2, 0]}, {}),
        (24, {"auto_pad": "VALID"}, {"trim": 1}),
        (24, {"kernel": 4, "auto_pad": "SAME_LOWER"}, {}),
        (24, {"strides": [2, 2], "auto_pad": "SAME_UPPER"}, {"scale": 0.5}),
        (24, {"strides": [4, 4], "kernel": 4, "pads": [0] * 4}, {"scale": 0.25, "multiple": 4}),
        (24, {"group": 24, "kernel": 5, "dilations": [2, 2]}, {}),
        (24, {"group": 24, "strides": [2, 2]}, {"scale": 0.5}),
        (48, {"group": 24}, {}),
        (96, {"group": 3}, {}),
        (6, {"group": 6, "kernel": 1}, {}),
    ],
)
def test_convolutions(flatout, after, attributes, framing):
    check(flatout, lambda net, x: net.conv(x, 24, after, **attributes), channels=24, **framing)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_wide_convolutions_share_their_weights_among_threads(flatout, threads):
    net = Builder()
    x = net.conv("x", 3, 220)
    model = net.model(net.conv(net.node("Add", net.conv(x, 220, 220), x), 220, 40))
    pixels = noise(13, 430)
    assert_exact(flatout.run(model, pixels, "--threads", threads)[0], whole(model, pixels))


@pytest.mark.parametrize(
    ("after", "kernel", "stride", "attributes"),
    [
        (16, 2, 2, {}),
        (3, 4, 2, {"pads": [1] * 4}),
        (32, 3, 2, {"pads": [1] * 4, "output_padding": [1, 1]}),
        (8, 3, 2, {"auto_pad": "SAME_UPPER"}),
        (8, 3, 2, {"auto_pad": "SAME_LOWER"}),
        (16, 6, 2, {"pads": [2] * 4}),
        (13, 3, 1, {"pads": [1] * 4}),
        (5, 2, 3, {"dilations": [2, 2]}),
        (24, 4, 2, {"pads": [1] * 4, "group": 24}),
        (32, 4, 4, {"group": 2}),
    ],
)
def test_transposed_convolutions(flatout, after, kernel, stride, attributes):
    def build(net, x):
        return net.transposed(x, 24, after, kernel, stride, **attributes)

    check(flatout, build, channels=24, scale=stride)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    ("attributes", "scale"),
    [
        ({"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}, 0.5),
        ({"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}, 0.5),
        ({"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}, 0.5),
        ({"kernel_shape": [5, 3], "pads": [4, 0, 0, 2]}, 1),
        ({"kernel_shape": [3, 3], "pads": [2] * 4, "dilations": [2, 2]}, 1),
    ],
)
def test_pooling(flatout, op, attributes, scale):
    check(flatout, lambda net, x: net.node(op, x, **attributes), scale=scale)


@pytest.mark.parametrize(
    "mode",
    [
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
        *(
            {"nearest_mode": way}
            for way in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        ),
    ],
    ids=lambda mode: "-".join(map(str, mode.values())),
)
@pytest.mark.parametrize(
    ("coordinates", "scale"),
    [("half_pixel", 2), ("half_pixel", 0.5), ("pytorch_half_pixel", 1.5), ("asymmetric", 4)],
)
def test_resize(flatout, mode, coordinates, scale):
    def build(net, x):
        return net.resize(x, scale, coordinate_transformation_mode=coordinates, **mode)

    check(flatout, build, size=(24, 38), scale=scale)


def test_align_corners_is_streamed_or_whole_but_never_tiled(flatout):
    net = Builder()
    model = net.model(
        net.resize("x", 2, mode="linear", coordinate_transformation_mode="align_corners")
    )
    pixels = noise(70, 45)
    for target, method in [("native:cpu", "streamed"), ("ort:cpu", "whole")]:
        result, report = flatout.run(model, pixels, "--on", target, "--tile", 16)
        assert report["method"] == method
        assert_exact(result, whole(model, pixels, 2))


def test_old_spellings_of_upsample_pad_slice_and_split(flatout):
    def build(net, x):
        x = net.node("Upsample", x, net.constant([1, 1, 2, 2]), mode="linear")
        x = net.node("Pad", x, pads=[0, 0, 3, 1, 0, 0, 0, 2], mode="reflect")
        x = net.node("Slice", x, starts=[2, 1, 2], ends=[17, -2, -1], axes=[1, 2, 3])
        return net.node(
            "Concat", *net.several("Split", [x], 2, axis=1, split=[4, 11])[::-1], axis=1
        )

    check(flatout, build, opset=9, scale=2)


@pytest.mark.parametrize(
    "build",
    [
        lambda net, x: net.conv(net.node("Sin", net.conv(x, CHANNELS, 8)), 8, 3),
        lambda net, x: net.node("LRN", net.conv(x, CHANNELS, 8), size=3),
        lambda net, x: net.node("LpPool", x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda net, x: net.node(
            "Where", net.node("Less", x, net.constant(0)), net.conv(x, CHANNELS, 1), x
        ),
    ],
)
def test_what_the_native_engine_lacks_is_tiled_on_onnx_runtime(flatout, build):
    check(flatout, build, native=False)


def test_any_power(flatout):
    check(flatout, lambda net, x: net.node("Pow", net.node("Abs", x), net.constant(2.2)))


@pytest.mark.parametrize("last", ["Sqrt", "Div"])
def test_black_regions_stay_exactly_zero_before_a_root_or_a_division(flatout, last):
    net = Builder()

    def blur(x, before):
        weights = net.constant(net.random.random((32, before, 3, 3)) / before)
        return net.node("Conv", x, weights, pads=[1] * 4)

    x = blur(blur("x", 3), 32)
    divisor = net.node("Add", blur(blur("x", 3), 32), net.constant(1e-8))
    model = net.model(net.node(last, x, *([divisor] if last == "Div" else [])))
    pixels = noise(40, 50)
    pixels[9:30, 10:39] = 0
    assert_exact(flatout.run(model, pixels)[0], whole(model, pixels))


@pytest.mark.parametrize("last", ["Sigmoid", "Tanh", "Softmax"])
def test_a_highlight_does_not_disturb_its_neighbours_before_a_bounded_function(flatout, last):
    net = Builder()
    x = net.node("Relu", net.conv(net.node("Relu", net.conv("x", 3, 32)), 32, 32))
    model = net.model(
        net.node(last, net.conv(x, 32, 3), **{"axis": 1} if last == "Softmax" else {})
    )
    pixels = noise(60, 70, 3)
    pixels[50:53, 30:33] = 65535
    _, report = flatout.run(model, pixels, "--verify")
    assert report["verified_error"] < 1e-4
