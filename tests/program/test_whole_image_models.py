"""Models that can't be cut: they run whole if they fit, else blended or with a checked halo."""

import numpy as np
import openvino
import pytest

from builder import Builder
from reference import assert_exact, levels, noise, whole


def softmax_along_rows(net, x):
    return net.node("Softmax", x, axis=3)


def attention(net, x):
    flat = net.node("Reshape", x, net.ints([1, 32, -1]))
    scores = net.node("MatMul", flat, net.node("Transpose", flat, perm=[0, 2, 1]))
    mixed = net.node(
        "MatMul", net.node("Softmax", net.node("Mul", scores, net.constant(1e-3))), flat
    )
    return net.node("Reshape", mixed, net.node("Shape", x))


def around(block):
    net = Builder()
    x = net.resize(block(net, net.pool(net.conv("x", 3, 32))), 2)
    return net.model(net.conv(net.node("Concat", x, "x", axis=1), 35, 3))


def with_a_value_for_each_pixel(gain):
    """Its size cannot be freed. With no gain, it still is the identity."""
    net = Builder()
    pattern = net.node("Mul", net.he((1, 3, 32, 32), 2), net.constant(gain))
    return net.model(net.node("Add", "x", pattern), (1, 3, 32, 32))


def local_model(shape=(1, 3, "h", "w")):
    """It sees 4 pixels, on a grid of 2."""
    net = Builder()
    x = net.resize(net.conv(net.pool(net.conv("x", 3, 8)), 8, 8), 2)
    return net.model(net.conv(x, 8, 3, kernel=1), shape)


@pytest.fixture
def ir(flatout):
    source = flatout.folder / flatout.model(local_model((1, 3, 40, 48)))
    model = openvino.Core().read_model(source)
    openvino.save_model(model, flatout.folder / "model.xml", compress_to_fp16=False)
    return "model.xml"


CASES = [(softmax_along_rows, "Softmax"), (attention, "Reshape")]


@pytest.mark.parametrize(("block", "op"), CASES)
def test_it_runs_whole_whatever_the_flags(flatout, block, op):
    found = flatout.inspect(around(block))
    assert not found["native"]
    assert op in found["reason"]
    pixels = noise(45, 67)
    result, report = flatout.run(around(block), pixels, "--tile", 16, "--approximate")
    assert (report["target"], report["method"], report["exact"]) == ("ort:cpu", "whole", True)
    assert_exact(result, whole(around(block), pixels, multiple=2))


@pytest.mark.slow
@pytest.mark.parametrize(("block", "op"), CASES)
def test_an_image_that_does_not_fit_is_refused_or_blended(flatout, block, op):
    image = flatout.tiff(levels(1500, 2000))
    command = ["run", flatout.model(around(block)), image, "out.tif", "--memory", "300M"]
    message = flatout.refusal(*command)
    assert f"model.onnx: {op} '" in message
    assert "--memory" in message
    assert "--approximate" in message
    report = flatout.json(*command, "--approximate")
    assert (report["method"], report["exact"]) == ("blended", False)
    assert report["peak_rss_mb"] <= 300
    assert flatout.read_tiff().shape == (1500, 2000, 3)


def test_the_native_engine_says_why_it_cannot(flatout):
    model = flatout.model(around(softmax_along_rows))
    image = flatout.tiff(noise(8, 8))
    assert "Softmax" in flatout.refusal("run", model, image, "out.tif", "--on", "native:cpu")


@pytest.mark.parametrize("size", [(33, 32), (20, 100), (57, 56), (131, 77)])
def test_blending_moves_no_pixel_and_measures_the_seams(flatout, size):
    pixels = noise(*size)
    result, report = flatout.run(with_a_value_for_each_pixel(1e-9), pixels, "--approximate")
    assert_exact(result, pixels)
    assert (report["exact"], report["seam_error"] < 1e-6) == (False, True)
    _, report = flatout.run(with_a_value_for_each_pixel(1), pixels, "--approximate")
    assert report["seam_error"] > 0.1
    assert any("at their seams" in note for note in report["notes"])


def test_a_halo_that_is_large_enough_is_exact(flatout, ir):
    pixels = noise(90, 134)
    result, report = flatout.run(ir, pixels, "--halo", 4)
    assert (report["target"], report["exact"]) == ("openvino:cpu", True)
    assert_exact(result, whole(local_model(), pixels))


def test_a_halo_that_is_missing_too_small_or_too_large_is_refused(flatout, ir):
    command = ["run", ir, flatout.tiff(noise(90, 134)), "out.tif"]
    assert "--halo" in flatout.refusal(*command)
    assert "sees further than --halo 1" in flatout.refusal(*command, "--halo", 1)
    assert "leaves nothing" in flatout.refusal(*command, "--halo", 20)


def test_a_quantised_tflite_segmenter_gives_labels(flatout, corpus):
    model = corpus / "models/deeplabv3_mnv2_dm05_pascal_quant.tflite"
    result, report = flatout.run(model, levels(530, 300), "--approximate")
    assert (result.shape, result.dtype, report["exact"]) == ((530, 300, 1), np.uint8, False)
    assert result.max() <= 20
