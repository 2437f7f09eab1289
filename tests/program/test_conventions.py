"""What a model expects and its file doesn't say: ports, value ranges, bands and labels."""

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

from builder import Builder
from networks import denoiser, with_ports
from pictures import doubled, identity, smooth
from program import EXAMPLE
from reference import assert_exact, levels, noise, whole

FLOAT, IMAGE = TensorProto.FLOAT, [1, 3, "h", "w"]
TARGETS = ["native:cpu", "ort:cpu"]


def seen_by_the_model(flatout, pixels, *flags):
    net = Builder()
    model = net.model(net.node("Concat", "x", "x", axis=1))
    return flatout.run(model, pixels, "--depth", 32, *flags)[0][..., :3]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--range", 255], lambda x: 255 * x),
        (["--range=-1,1"], lambda x: 2 * x - 1),
        (["--range", "-1..1"], lambda x: 2 * x - 1),
        (["--mean", "0.5,0.4,0.3", "--std", 0.25], lambda x: (x - [0.5, 0.4, 0.3]) / 0.25),
        (["--bgr", "--range", 255, "--mean", "1,2,3"], lambda x: 255 * x[..., ::-1] - [1, 2, 3]),
        (["--bands", "3,3,1"], lambda x: x[..., [2, 2, 0]]),
    ],
)
def test_values_reach_the_model_as_asked(flatout, flags, expected):
    pixels = levels(20, 30)
    assert_exact(seen_by_the_model(flatout, pixels, *flags), expected(pixels / 255))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
def test_percentiles_are_each_bands_over_the_whole_image(flatout, dtype):
    pixels = (noise(90, 134) ** 3 * [250, 100, 9] - (20 if dtype == np.int16 else 0)).astype(dtype)
    low, high = np.percentile(pixels, [1, 99.8], axis=(0, 1))
    seen = seen_by_the_model(flatout, pixels, "--percentiles", "1,99.8", "--tile", 32)
    assert_exact(seen, (pixels - low) / (high - low))


def test_an_output_like_the_input_is_mapped_back(flatout):
    pixels = levels(20, 30)
    flags = ["--bgr", "--range", 255, "--mean", "1,2,3", "--std", 50, "--percentiles", "5,95"]
    assert np.array_equal(flatout.run(identity(), pixels, *flags)[0], pixels)
    result, _ = flatout.run(identity(), pixels, "--output-range=-1,1", "--depth", 32)
    assert_exact(result, (pixels / 255 + 1) / 2)


def test_a_clipped_output_names_the_likely_flag(flatout):
    net = Builder()
    _, report = flatout.run(net.model(net.node("Mul", "x", net.constant(200))), levels(20, 30))
    assert "--range 255" in report["notes"][0]


@pytest.mark.parametrize("planes", [{}, {"planarconfig": "separate", "photometric": "minisblack"}])
def test_bands_run_one_by_one(flatout, planes):
    pixels = noise(45, 67, 6)
    net = Builder()
    model = net.model(net.conv(net.node("Relu", net.conv("x", 1, 8)), 8, 1), (1, 1, "h", "w"))
    stored = pixels.transpose(2, 0, 1) if planes else pixels
    image = flatout.tiff(stored, **planes, **({"extrasamples": [0] * 5} if planes else {}))
    message = flatout.refusal("run", flatout.model(model), image, "out.tif")
    assert all(words in message for words in ("in.tif: has 6 bands", "--bands", "--channels each"))
    flatout.json("run", "model.onnx", image, "out.tif", "--channels", "each")
    expected = np.dstack([whole(model, pixels[..., [band]]) for band in range(6)])
    assert_exact(flatout.read_tiff(), expected)


def test_luma_goes_through_the_model_and_colour_round_it(flatout):
    pixels = smooth(45, 67)
    assert np.array_equal(flatout.run(identity(1), pixels, "--channels", "luma")[0], pixels)
    result, _ = flatout.run(identity(1, 2), pixels, "--channels", "luma", "--depth", 32)
    weights = [0.299, 0.587, 0.114]
    assert_exact(result @ weights, doubled(pixels @ weights) / 255)
    enlarged = np.asarray(Image.fromarray(pixels).resize((134, 90), Image.Resampling.BICUBIC)) / 255
    colour = [each[..., 0] - each[..., 2] for each in (result, enlarged)]
    assert np.abs(colour[0] - colour[1]).max() < 2.5 / 255


@pytest.mark.parametrize("is_in_the_model", [False, True])
def test_labels_are_written_as_they_are(flatout, is_in_the_model):
    net = Builder()
    scores = net.conv("x", 3, 7, kernel=1)
    pixels = noise(45, 67)
    expected = whole(net.model(scores), pixels).argmax(2)
    model, flags = net.model(scores), ["--argmax"]
    if is_in_the_model:
        model, flags = net.model(net.node("ArgMax", scores, axis=1, keepdims=0)), []
        model.graph.output[0].type.tensor_type.elem_type = TensorProto.INT64
    result, report = flatout.run(model, pixels, *flags)
    assert (result.dtype, report["target"]) == (np.uint8, "native:cpu")
    assert np.array_equal(result[..., 0], expected)
    assert "labels" in flatout.refusal("run", "model.onnx", "in.tif", "out.jpg", *flags)


def test_a_depth_is_kept_or_refused(flatout):
    pixels = levels(4, 5)
    assert np.array_equal(
        flatout.run(identity(), pixels, "--depth", 16)[0], pixels * np.uint16(257)
    )
    assert "16 bits" in flatout.refusal("run", "model.onnx", "in.tif", "out.jpg", "--depth", 16)


@pytest.mark.parametrize("target", TARGETS)
def test_further_inputs_are_numbers_or_images(flatout, target):
    net = Builder()
    made = net.node("Add", net.node("Mul", "x", "mask"), net.node("Mul", "level", "gain"))
    plane = [1, 1, "h", "w"]
    ports = [("gain", FLOAT, [1]), ("x", FLOAT, IMAGE), ("mask", FLOAT, plane)]
    model = with_ports(net, [*ports, ("level", FLOAT, plane)], [made])
    pixels, mask = noise(45, 67), noise(45, 67, 1, seed=1)
    flags = ["--input", "gain=2", "--input", "level=0.25", "--on", target, "--tile", 20]
    result, _ = flatout.run(model, pixels, *flags, "--input", f"mask={flatout.tiff(mask, 'm.tif')}")
    assert_exact(result, pixels * mask + 0.5)
    command = ["run", "model.onnx", "in.tif", "out.tif", *flags]
    assert "--input mask=VALUE" in flatout.refusal(*command)
    assert "its inputs are" in flatout.refusal(*command, "--input", "musk=1")
    small = flatout.tiff(mask[:9], "m.tif")
    assert "m.tif: is 67x9" in flatout.refusal(*command, "--input", f"mask={small}")


@pytest.mark.parametrize("kind", ["INT8", "UINT8", "INT16", "UINT16", "UINT32", "INT64", "UINT64"])
def test_a_further_input_takes_its_own_integer_type(flatout, kind):
    net = Builder()
    made = net.node("Mul", "x", net.node("Cast", "gain", to=FLOAT))
    ports = [("x", FLOAT, IMAGE), ("gain", getattr(TensorProto, kind), [1])]
    result, _ = flatout.run(with_ports(net, ports, [made]), noise(9, 9), "--input", "gain=3")
    assert_exact(result, 3 * noise(9, 9))


@pytest.mark.parametrize("target", TARGETS)
def test_one_of_several_outputs_is_chosen(flatout, target):
    net = Builder()
    names = [net.node("Neg", "x"), net.node("Sqrt", "x")]
    model, pixels = with_ports(net, [("x", FLOAT, IMAGE)], names), noise(9, 9)
    assert_exact(flatout.run(model, pixels, "--output", names[1], "--on", target)[0], pixels**0.5)
    message = flatout.refusal("run", "model.onnx", "in.tif", "out.tif")
    assert f"--output: {names[0]}, {names[1]}" in message


@pytest.mark.parametrize("is_quantised", [False, True])
def test_a_model_with_bytes_in_and_out(flatout, is_quantised):
    net = Builder()
    step = net.constant(1), net.constant(0, np.uint8)
    x = (
        net.node("DequantizeLinear", "x", *step)
        if is_quantised
        else net.node("Cast", "x", to=FLOAT)
    )
    x = net.node("Sub", net.constant(255), x)
    to_bytes = {"to": TensorProto.UINT8}
    made = net.node("QuantizeLinear", x, *step) if is_quantised else net.node("Cast", x, **to_bytes)
    model = net.model(made, (1, 16, 16, 3))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = TensorProto.UINT8
    pixels = levels(45, 67)
    assert np.array_equal(flatout.run(model, pixels, "--tile", 20)[0], 255 - pixels)


def test_an_input_without_a_batch(flatout):
    net = Builder()
    x = net.node("Unsqueeze", "x", net.ints([0]))
    model = net.model(net.node("Squeeze", net.node("Neg", x), net.ints([0])), (3, "h", "w"))
    assert_exact(flatout.run(model, noise(20, 30))[0], -noise(20, 30))


def test_an_overflow_in_half_precision_is_never_a_black_image(flatout):
    net = Builder()
    large = net.node(
        "Relu", net.node("Conv", "x", net.constant(np.eye(3)[..., None, None] * 2**10))
    )
    for factor in (2**10, 2**-10, 2**-10):
        weights = net.constant(np.eye(3)[..., None, None] * factor)
        large = net.node("Relu", net.node("Conv", large, weights))
    model, pixels = net.model(large), levels(45, 67)
    assert np.array_equal(flatout.run(model, pixels)[0], pixels)
    for target in ("native:cpu", "ort:cpu", "openvino:cpu"):
        done = flatout.call(
            "run", "model.onnx", "in.tif", "half.tif", "--precision=fp16", "--on", target
        )
        if done.returncode == 0:
            assert np.abs(flatout.read_tiff("half.tif") - pixels.astype(int)).max() <= 1
            assert "fp16" in done.stderr
        else:
            assert done.returncode in (1, 2)
            assert any(name in done.stderr for name in ("fp16", "fp32"))


def test_verify_prints_the_error_against_onnx_runtime(flatout):
    _, report = flatout.run(denoiser(), noise(300, 400), "--verify", "--tile", 130)
    assert (0 < report["verified_error"] < 1e-4, report["exact"]) == (True, True)
    assert "ONNX Runtime" in flatout.call("run", *EXAMPLE, "out.png", "--verify").stdout


@pytest.mark.parametrize("name", ["net.pth", "net.safetensors"])
def test_weights_without_a_graph_get_the_recipe(flatout, name):
    header = b'{"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
    tensors = len(header).to_bytes(8, "little") + header + bytes(4)
    (flatout.folder / name).write_bytes(b"PK\3\4" + bytes(60) if name == "net.pth" else tensors)
    assert "torch.onnx.export" in flatout.refusal("run", name, EXAMPLE[1], "out.png")
