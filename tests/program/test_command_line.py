"""What a user sees."""

import os
import pty
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from builder import Builder
from models import compact64, unet32
from program import BINARY, EXAMPLE
from reference import levels, whole


def roughness(pixels):
    return np.median(np.abs(np.diff(np.asarray(pixels, float), axis=1)))


def test_the_example_is_cleaned_and_the_closing_line_says_how(flatout):
    result = flatout.call("run", *EXAMPLE, "clean.png")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(r"clean.png: 480x320 in .* MP/s, \d+ MB .* native:cpu .*\n", result.stdout)
    noisy, clean = np.asarray(Image.open(EXAMPLE[1])), Image.open(flatout.folder / "clean.png")
    expected = whole(EXAMPLE[0], noisy.astype(np.float32) / 255).clip(0, 1) * 255
    assert np.abs(clean - expected).max() <= 1
    assert roughness(clean) < roughness(noisy) / 10


def test_the_report_has_the_promised_fields(flatout):
    report = flatout.json("run", *EXAMPLE, "out.tif", "--tile", 100, "--on", "ort:cpu,threads=1")
    assert (report["format"], report["exact"]) == (1, True)
    assert (report["target"], report["method"], report["threads"]) == ("ort:cpu", "tiled", 1)
    assert report["megapixels_per_second"] == pytest.approx(0.48 * 0.32 / report["seconds"])
    assert report["peak_rss_mb"] > 10
    # A halo of 24 px on each side of four cuts across and three down; the last tile is 20 px high.
    assert report["work_factor"] == pytest.approx((480 + 8 * 24) * (320 + 6 * 24 - 4) / (480 * 320))


def test_threads_follow_the_affinity(flatout):
    one_core = {min(os.sched_getaffinity(0))}
    result = flatout.call(
        "run", *EXAMPLE, "out.tif", preexec_fn=lambda: os.sched_setaffinity(0, one_core)
    )
    assert result.stdout.endswith("with 1 thread\n")


@pytest.mark.parametrize(
    ("model", "flops", "scale", "halo", "alignment"),
    [(unet32, 368.5e3, 1, 96, 16), (compact64, 1196.9e3, 2, 18, 1)],
)
def test_inspect_derives_the_geometry(flatout, model, flops, scale, halo, alignment):
    found = flatout.inspect(model())
    assert (found["scale"], found["halo_px"], found["alignment_px"]) == (scale, halo, alignment)
    assert found["flops_per_pixel"] == pytest.approx(flops, abs=50)
    assert found["inputs"] == [{"name": "x", "type": "float32", "shape": [1, 3, "h", "w"]}]
    text = flatout.call("inspect", "model.onnx").stdout
    assert re.search(rf"^halo +{halo} px$", text, re.MULTILINE)
    assert re.search(r"^runs on +native:cpu$", text, re.MULTILINE)


def test_names_from_a_model_cannot_steer_the_terminal(flatout):
    net = Builder()
    model = net.model(net.node("Sin", "x"))
    model.graph.node[0].name = "\x1b[2J"
    assert "Sin '?[2J'" in flatout.call("inspect", flatout.model(model)).stdout


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar_with_the_time_left(flatout):
    arguments = [flatout.model(compact64()), flatout.tiff(levels(1000, 1000)), "out.tif"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BINARY, "run", *arguments, "--threads", "1"], cwd=flatout.folder, stderr=terminal
    ):
        os.close(terminal)
        shown = b""
        while b"clipped" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert re.search(rb"\r\[#+ *\] +\d+% .* left", shown)
    assert b"\r\x1b[Kflatout: note" in shown
