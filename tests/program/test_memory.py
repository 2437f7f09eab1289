"""Peak memory stays under the limit, and does not grow with the height."""

import re

import numpy as np
import pytest
import tifffile
from PIL import Image

from builder import Builder
from models import unet32
from program import EXAMPLE
from reference import levels

pytestmark = pytest.mark.slow


def image(rows, columns):
    return np.resize(levels(61, columns), (rows, columns, 3))


def light_model():
    net = Builder()
    return net.model(net.conv(net.conv("x", 3, 8), 8, 3))


@pytest.mark.parametrize("flags", [[], ["--threads", 64]])
def test_unet32_at_24_megapixels_takes_600_mb_and_little_extra_work(flatout, flags):
    large = flatout.tiff(image(4000, 6000))
    report = flatout.json("run", flatout.model(unet32()), large, "out.tif", *flags)
    assert report["peak_rss_mb"] * 2**20 <= 600e6
    assert report["work_factor"] <= 1.1


def test_unet32_at_60000_pixels_wide_fits_in_a_gigabyte(flatout):
    wide = flatout.tiff(image(400, 60000))
    report = flatout.json("run", flatout.model(unet32()), wide, "out.tif", "--memory", "1G")
    assert report["peak_rss_mb"] * 2**20 <= 1e9


@pytest.mark.parametrize(
    ("source", "destination", "flags"),
    [
        ("tif", "tif", []),
        ("tif", "tif", ["--tile", "700x500"]),
        ("tif", "tif", ["--on", "ort:cpu"]),
        ("strip.tif", "jpg", []),
        ("png", "png", []),
        ("jpg", "tif", []),
    ],
)
def test_ten_times_the_height_takes_no_more_memory(flatout, source, destination, flags):
    peaks = []
    for rows in (3200, 32000):
        path, pixels = flatout.folder / f"in.{source}", image(rows, 1000)
        if source == "strip.tif":
            tifffile.imwrite(
                path, pixels, compression="zlib", compressionargs={"level": 0}, rowsperstrip=rows
            )
        else:
            Image.fromarray(pixels).save(path, compress_level=0)
        report = flatout.json(
            "run", flatout.model(light_model()), path, f"out.{destination}", *flags
        )
        peaks.append(report["peak_rss_mb"])
    # The taller image has 82 MB more of pixels.
    assert peaks[1] <= peaks[0] + 6


@pytest.mark.parametrize("target", ["native:cpu", "ort:cpu", "openvino:cpu"])
@pytest.mark.parametrize(("suffix", "size"), [("tif", (1500, 4000)), ("png", (1200, 12000))])
def test_the_limit_that_a_refusal_asks_for_is_enough_and_is_kept(flatout, target, suffix, size):
    Image.fromarray(image(*size)).save(flatout.folder / f"in.{suffix}", compress_level=0)
    arguments = ["run", EXAMPLE[0], f"in.{suffix}", "--on", target]
    roomy = flatout.json(*arguments, "roomy.tif")
    message = flatout.refusal(*arguments, f"out.{suffix}", "--memory", "10M")
    least_mb = int(re.search(r"at least (\d+) MB", message)[1]) + 8
    tight = flatout.json(*arguments, f"out.{suffix}", "--memory", f"{least_mb}M")
    assert tight["peak_rss_mb"] <= least_mb
    assert tight["work_factor"] >= roomy["work_factor"]
    result = np.asarray(Image.open(flatout.folder / f"out.{suffix}"), np.int16)
    assert np.abs(result - flatout.read_tiff("roomy.tif")).max() <= 1


def test_a_row_of_large_tiles_counts_against_the_limit(flatout):
    tiled = flatout.tiff(image(1024, 30000), tile=(1024, 1024))
    arguments = ["run", flatout.model(light_model()), tiled, "out.tif", "--memory"]
    cause = "in.tif (30000x1024, which is coded so that much of it must be decoded at once) needs"
    assert cause in flatout.refusal(*arguments, "80M")
    assert flatout.json(*arguments, "160M")["peak_rss_mb"] <= 160


def test_a_turned_photo_waits_on_the_disk(flatout):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(image(5000, 6000)).save(flatout.folder / "in.jpg", exif=exif)
    report = flatout.json(
        "run", flatout.model(light_model()), "in.jpg", "out.tif", "--memory", "128M"
    )
    assert (report["peak_rss_mb"] <= 128, report["output_size"]["width"]) == (True, 5000)


def test_weights_that_onnx_runtime_packs_do_not_lift_the_limit(flatout):
    net = Builder()
    step = net.constant(0.02), net.constant(128, np.uint8)
    x = net.node("QuantizeLinear", "x", *step)
    for before in (3, 64, 64):
        weights = net.constant(net.random.integers(-9, 9, (64, before, 3, 3)), np.int8)
        x = net.node(
            "QLinearConv", x, *step, weights, step[0], net.constant(0, np.int8), *step, pads=[1] * 4
        )
    model = net.model(net.node("CumSum", net.node("DequantizeLinear", x, *step), net.ints(3)))
    command = ["run", flatout.model(model), flatout.tiff(image(1000, 1000)), "out.tif"]
    assert "must run whole" in flatout.refusal(*command, "--memory", "150M")
