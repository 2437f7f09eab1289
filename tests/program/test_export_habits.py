"""The habits of exported models: fixed sizes, arithmetic on shapes, layouts and weight files."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from builder import Builder
from networks import denoiser, halved
from pictures import doubled
from reference import assert_exact, noise, whole

TARGETS = ["native:cpu", "ort:cpu"]


def check(flatout, model, expected, pixels):
    for target in TARGETS:
        assert_exact(flatout.run(model, pixels, "--on", target, "--tile", 24)[0], expected)


def size_of(net, x):
    return net.node("Slice", net.node("Shape", x), net.ints([2]), net.ints([4]))


def original_unet(size=None):
    """Unpadded, with cropped skips; for a given size, with the crops' ends written in."""
    net = Builder()

    def level(x, before, after):
        x = net.node("Relu", net.conv(x, before, after, pads=[0] * 4))
        return net.node("Relu", net.conv(x, after, after, pads=[0] * 4))

    def crop(x, margin, side):
        end = side - margin if size else -margin
        return net.node("Slice", x, net.ints([margin] * 2), net.ints([end] * 2), net.ints([2, 3]))

    top = level("x", 3, 8)
    middle = level(net.pool(top), 8, 16)
    x = net.transposed(level(net.pool(middle), 16, 32), 32, 16)
    x = level(net.node("Concat", crop(middle, 4, size and (size - 4) // 2 - 4), x, axis=1), 32, 16)
    x = net.transposed(x, 16, 8)
    x = level(net.node("Concat", crop(top, 16, size and size - 4), x, axis=1), 16, 8)
    return net.model(net.conv(x, 8, 2, 1), (1, 3, size or "h", size or "w"))


@pytest.mark.parametrize("size", [None, 60, 124])
@pytest.mark.parametrize("image", [(1, 1), (45, 67)])
def test_the_original_unet_with_cropped_skips_runs_at_any_size(flatout, size, image):
    pixels = noise(*image)
    check(flatout, original_unet(size), whole(original_unet(), pixels, multiple=4, trim=20), pixels)


def upsampler(way, baked):
    """A network for 32x48 whose `way` of enlarging has that size written in, or its free twin."""
    net = Builder()
    skip = net.conv("x", 3, 8)
    x = net.conv(net.pool(skip), 8, 32)
    if way == "resize":
        sizes = net.ints([1, 32, 32, 48])
        x = (
            net.node("Resize", x, "", "", sizes, mode="linear")
            if baked
            else net.resize(x, 2, mode="linear")
        )
    elif way == "resize by shape":
        leading = net.node("Slice", net.node("Shape", x), net.ints([0]), net.ints([2]))
        sizes = net.node("Concat", leading, net.ints([32, 48]), axis=0)
        x = net.node("Resize", x, "", "", sizes) if baked else net.resize(x, 2)
    elif way == "transposed":
        shape = {"output_shape": [32, 48]} if baked else {"pads": [1] * 4}
        x = net.transposed(x, 32, 32, 4, **shape)
    elif baked:
        x = net.node("Reshape", x, net.ints([-1, 8, 2, 2, 16, 24]))
        x = net.node("Transpose", x, perm=[0, 1, 4, 2, 5, 3])
        x = net.node("Reshape", x, net.ints([-1, 8, 32, 48]))
    else:
        x = net.node("DepthToSpace", x, blocksize=2, mode="CRD")
    return net.model(
        net.node("Concat", x, skip, axis=1), (1, 3, 32, 48) if baked else (1, 3, "h", "w")
    )


@pytest.mark.parametrize("way", ["resize", "resize by shape", "transposed", "reshape"])
@pytest.mark.parametrize("image", [(1, 1), (32, 48), (75, 41)])
def test_a_fixed_size_export_runs_as_its_free_twin_would(flatout, way, image):
    pixels = noise(*image)
    check(flatout, upsampler(way, True), whole(upsampler(way, False), pixels, multiple=2), pixels)


def test_pixel_unshuffle_keeps_pytorchs_order_of_channels(flatout):
    net = Builder()
    x = net.node("Reshape", "x", net.ints([1, 3, 8, 2, 8, 2]))
    x = net.node(
        "Reshape", net.node("Transpose", x, perm=[0, 1, 3, 5, 2, 4]), net.ints([1, 12, 8, 8])
    )
    pixels = noise(30, 50)
    expected = pixels.reshape(15, 2, 25, 2, 3).transpose(0, 2, 4, 1, 3).reshape(15, 25, 12)
    check(flatout, net.model(x, (1, 3, 16, 16)), expected, pixels)


def test_a_baked_size_with_nothing_to_refer_it_to_is_refused_by_name(flatout):
    net = Builder()
    x = net.node("Resize", net.pool("x"), "", "", net.ints([1, 3, 32, 32]))
    model = flatout.model(net.model(net.conv(x, 3, 3)))
    assert "Resize 'resize1' has a size baked" in flatout.inspect(model)["reason"]
    for side in (16, 50, 64):
        assert "resize1" in flatout.refusal(
            "run", model, flatout.tiff(noise(side, side)), "out.tif"
        )


@pytest.mark.parametrize("habit", ["constant", "odd resize", "sum", "variance", "adaptive"])
def test_a_size_that_cannot_be_freed_runs_up_to_that_size_only(flatout, habit):
    net = Builder()
    if habit == "constant":
        x = net.node("Add", "x", net.constant(net.random.random((1, 3, 35, 35))))
    elif habit == "odd resize":
        x = net.node("Resize", net.pool("x"), "", "", net.ints([1, 3, 35, 35]))
    elif habit == "sum":
        x = net.node(
            "Sub",
            "x",
            net.node("Div", net.node("ReduceSum", "x", net.ints([2, 3])), net.constant(35**2)),
        )
    elif habit == "variance":
        mean = net.node("ReduceMean", net.node("Mul", "x", "x"), axes=[2, 3])
        x = net.node("Div", "x", net.node("Mul", mean, net.constant(35**2 / (35**2 - 1))))
    else:
        x = net.node("Resize", net.pool("x", 7, "AveragePool"), "", "", net.ints([1, 3, 35, 35]))
    model = net.model(x, (1, 3, 35, 35))
    pixels = noise(30, 35)
    assert_exact(flatout.run(model, pixels)[0], whole(model, pixels, multiple=35))
    message = flatout.refusal("run", "model.onnx", flatout.tiff(noise(70, 70)), "out.tif")
    assert "only at its own size, 35x35" in message
    assert any(node.name in message for node in model.graph.node)


def test_a_window_as_large_as_a_fixed_image_is_global_pooling(flatout):
    net = Builder()
    model = net.model(net.node("Sub", "x", net.pool("x", 16, "AveragePool")), (1, 3, 16, 16))
    assert flatout.inspect(model)["global_operators"] == ["GlobalAveragePool"]
    pixels = noise(40, 50)
    assert_exact(flatout.run(model, pixels)[0], pixels - pixels.mean((0, 1)))


@pytest.mark.parametrize("image", [(64, 48), (61, 43)])
def test_padding_computed_from_the_inputs_shape(flatout, image):
    net = Builder()
    size = size_of(net, "x")
    missing = net.node("Mod", net.node("Neg", size), net.ints(8))
    x = net.node("Pad", "x", net.node("Concat", net.ints([0] * 6), missing, axis=0), mode="reflect")
    x = net.node("Add", x, net.resize(net.conv(net.pool(x, 8), 3, 3), 8))
    model = net.model(net.node("Slice", x, net.ints([0, 0]), size, net.ints([2, 3])))
    pixels = noise(*image)
    check(flatout, model, whole(model, pixels), pixels)


@pytest.mark.parametrize("image", [(64, 48), (61, 43)])
def test_resizing_to_the_size_of_a_skip(flatout, image):
    net = Builder()
    sizes = net.node("Concat", net.ints([1, 3]), size_of(net, "x"), axis=0)
    x = net.node("Resize", net.conv(net.pool("x"), 3, 3), "", "", sizes, mode="linear")
    model = net.model(net.node("Add", x, "x"))
    pixels = noise(*image)
    check(flatout, model, whole(model, pixels), pixels)


@pytest.mark.parametrize("shape", [(1, "h", "w", 3), ("n", "h", "w", "c"), (1, 16, 16, 3)])
def test_channels_last(flatout, shape):
    net = Builder()
    x = net.conv(net.node("Transpose", "x", perm=[0, 3, 1, 2]), 3, 5)
    x = net.node("Mul", net.node("Transpose", x, perm=[0, 2, 3, 1]), net.constant([1, 2, 3, 4, 5]))
    model = net.model(net.node("Softmax", x), shape)
    pixels = noise(30, 41)
    check(flatout, model, whole(model, pixels, channels_last=True), pixels)


def test_free_channels_wrong_declared_outputs_and_unsorted_nodes(flatout):
    model = denoiser(("n", "c", "h", "w"))
    pixels = noise(30, 41)
    expected = whole(model, pixels)
    output = model.graph.output[0]
    output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, [1, 7, 9, 9]))
    model.graph.node.reverse()
    check(flatout, model, expected, pixels)


def test_float16_files_compute_in_float32(flatout):
    narrow, wide = halved(denoiser()), denoiser()
    for half, full in zip(narrow.graph.initializer, wide.graph.initializer, strict=True):
        values = numpy_helper.to_array(half).astype(np.float32)
        full.CopyFrom(numpy_helper.from_array(values, full.name))
    pixels = noise(30, 41)
    check(flatout, narrow, whole(wide, pixels), pixels)


def test_weights_in_a_file_beside_the_model(flatout):
    pixels = noise(30, 41)
    folder = flatout.folder / "models"
    folder.mkdir()
    onnx.save(
        denoiser(),
        folder / "m.onnx",
        save_as_external_data=True,
        location="m.data",
        size_threshold=0,
    )
    check(flatout, "models/m.onnx", whole(denoiser(), pixels), pixels)

    (folder / "m.data").write_bytes(b"short")
    assert "'m.data' is truncated" in flatout.refusal("inspect", "models/m.onnx")
    (folder / "m.onnx").write_bytes((folder / "m.onnx").read_bytes().replace(b"m.data", b"../any"))
    assert "outside the model's folder" in flatout.refusal("inspect", "models/m.onnx")


@pytest.mark.parametrize("strides", [(11,), (3, 3, 3), (7, 13)])
def test_unusual_strides_set_the_alignment(flatout, strides):
    net = Builder()
    x, multiple = "x", int(np.prod(strides))
    for stride in strides:
        x = net.pool(x, stride)
    model = net.model(net.node("Add", "x", net.transposed(x, 3, 3, multiple, multiple)))
    assert flatout.inspect(model)["alignment_px"] == multiple
    pixels = noise(100, 60)
    check(flatout, model, whole(model, pixels, multiple=multiple), pixels)


def rearranged(*steps):
    """A model for 12x8 pixels of 12 channels that applies (operator, argument) pairs in turn."""
    net, x = Builder(), "x"
    for op, argument in steps:
        x = (
            net.node(op, x, perm=argument)
            if op == "Transpose"
            else net.node(op, x, net.ints(argument))
        )
    return net.model(x, (1, 12, 8, 12))


@pytest.mark.parametrize(
    ("steps", "same"),
    [
        pytest.param(
            [
                ("Reshape", [1, 3, 4, 8, 12]),
                ("Transpose", [0, 2, 1, 3, 4]),
                ("Reshape", [1, -1, 8, 12]),
            ],
            lambda p: p.reshape(20, 30, 3, 4).swapaxes(2, 3).reshape(20, 30, 12),
            id="channel shuffle",
        ),
        pytest.param(
            [
                ("Unsqueeze", [3]),
                ("Reshape", [0, 0, -1, 2, 0]),
                ("Reshape", [0, 0, 0, 0, -1, 2]),
                ("Transpose", [0, 1, 3, 5, 2, 4]),
                ("Reshape", [0, -1, 1, 1, 4, 6]),
                ("Squeeze", [2, 3]),
            ],
            lambda p: p.reshape(10, 2, 15, 2, 12).transpose(0, 2, 4, 1, 3).reshape(10, 15, 48),
            id="unshuffle in six steps",
        ),
        pytest.param(
            [
                ("Transpose", [0, 2, 3, 1]),
                ("Reshape", [1, 8, 12, 2, 2, 3]),
                ("Transpose", [0, 1, 3, 2, 4, 5]),
                ("Reshape", [1, 16, 24, 3]),
            ],
            lambda p: p.reshape(20, 30, 2, 2, 3).swapaxes(1, 2).reshape(40, 60, 3),
            id="shuffle with channels last",
        ),
        pytest.param(
            [("Unsqueeze", [3, 5]), ("Tile", [1, 1, 1, 2, 1, 2]), ("Reshape", [1, 12, 16, 24])],
            doubled,
            id="repeated pixels",
        ),
        pytest.param(
            [("Unsqueeze", [2]), ("Expand", [1, 12, 3, 8, 12]), ("Reshape", [1, 36, 8, 12])],
            lambda p: p.repeat(3, 2),
            id="repeated channels",
        ),
    ],
)
def test_chains_of_reshapes_become_operators_of_any_size(flatout, steps, same):
    pixels = noise(20, 30, 12)
    check(flatout, rearranged(*steps), same(pixels), pixels)


def test_an_output_with_rows_and_columns_exchanged_is_refused(flatout):
    model = flatout.model(rearranged(("Transpose", [0, 1, 3, 2])))
    assert "exchanged" in flatout.refusal("run", model, flatout.tiff(noise(9, 9, 12)), "out.tif")


@pytest.mark.parametrize("multiple", [7, 8, 100])
def test_padding_that_is_never_cropped_does_not_move_the_image(flatout, multiple):
    net = Builder()
    missing = net.node(
        "Sub", net.ints(multiple), net.node("Mod", size_of(net, "x"), net.ints(multiple))
    )
    x = net.node("Pad", "x", net.node("Concat", net.ints([0] * 6), missing, axis=0))
    model = net.model(net.conv(x, 3, 3))
    assert flatout.inspect(model)["halo_px"] == 1
    pixels = noise(30, 41)
    check(flatout, model, whole(model, pixels), pixels)


def test_a_scale_that_no_float_holds(flatout):
    net = Builder()
    found = flatout.inspect(net.model(net.resize("x", 1.3)))
    assert (found["scale"], found["alignment_px"]) == (1.3, 10)


def test_a_fixed_inner_size_runs_whole_when_the_output_follows_the_input(flatout):
    net = Builder()
    x = net.conv(net.node("Resize", "x", "", "", net.ints([1, 3, 32, 32])), 3, 3)
    model = net.model(net.node("Resize", x, "", "", net.node("Shape", "x")))
    pixels = noise(50, 70)
    assert_exact(flatout.run(model, pixels)[0], whole(model, pixels))


def test_a_fixed_resize_back_to_the_input_is_given_sizes_that_divide(flatout):
    def model(shape):
        net = Builder()
        x = net.conv(net.conv("x", 3, 8, strides=[2, 2]), 8, 3, strides=[2, 2])
        size = net.node("Shape", "x") if shape == "hw" else net.ints([1, 3, *shape])
        return net.model(net.node("Resize", x, "", "", size, mode="linear"), (1, 3, *shape))

    pixels = noise(45, 67)
    check(flatout, model((32, 32)), whole(model("hw"), pixels, multiple=4), pixels)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_weights_that_the_graph_quantises_itself(flatout, dtype):
    net = Builder()
    step = net.constant(0.002), net.constant(0, dtype)
    weights = net.node(
        "DequantizeLinear", net.node("QuantizeLinear", net.he((3, 3, 3, 3), 27), *step), *step
    )
    model = net.model(net.node("Conv", "x", weights, pads=[1] * 4), (1, 3, 16, 16))
    check(flatout, model, whole(model, noise(45, 67)), noise(45, 67))


@pytest.mark.parametrize(
    "integer",
    [
        lambda net: net.ints([0]),
        lambda net: net.node("Cast", "x", to=onnx.TensorProto.INT32),
        lambda net: net.node("ArgMax", "x", axis=1),
    ],
)
def test_a_cast_like_an_integer_drops_the_fraction(flatout, integer):
    net = Builder()
    levels = net.node("CastLike", net.node("Mul", "x", net.constant(4)), integer(net))
    model = net.model(net.node("CastLike", levels, "x"), opset=15)
    pixels = noise(20, 30)
    assert_exact(flatout.run(model, pixels)[0], np.floor(pixels * 4))


def test_the_weights_file_of_a_constant_node_is_looked_for(flatout):
    net = Builder()
    weights = net.node("Constant", value=numpy_helper.from_array(np.ones((3, 3, 1, 1), np.float32)))
    options = {"location": "m.data", "size_threshold": 0, "convert_attribute": True}
    model = net.model(net.node("Conv", "x", weights), (1, 3, 8, 8))
    onnx.save(model, flatout.folder / "m.onnx", save_as_external_data=True, **options)
    (flatout.folder / "m.data").unlink()
    assert "its weights file 'm.data' is missing" in flatout.refusal("bench", "m.onnx")
