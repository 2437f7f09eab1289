"""Folders of images through one model."""

import json

import numpy as np
import pytest
from PIL import Image

from networks import denoiser
from pictures import decoded, doubled, identity
from reference import assert_exact, levels, noise, whole

PICTURES = {"a.png": levels(9, 7), "deep/er/b.TIF": levels(30, 20, 1), "c.d.webp": levels(5, 40)}


@pytest.fixture
def command(flatout):
    for name, pixels in PICTURES.items():
        path = flatout.folder / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.squeeze()).save(path, lossless=True)
    for name in ("notes.txt", "._a.png"):
        (flatout.folder / "in" / name).write_text("no picture")
    return ["run", flatout.model(identity(3, 2)), "in"]


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_tree_is_mirrored_and_other_files_are_skipped(flatout, command):
    report = flatout.json(*command, "out")
    assert names_in(flatout.folder / "out") == set(PICTURES)
    for name, pixels in PICTURES.items():
        assert np.array_equal(decoded(flatout, f"out/{name}"), doubled(pixels))
    assert (len(report["files"]), report["not_images"]) == (3, ["in/._a.png", "in/notes.txt"])


def test_a_format_and_a_suffix_name_the_outputs(flatout, command):
    flatout.json(*command, "out", "--format", "tif", "--suffix", "_x2")
    assert names_in(flatout.folder / "out") == {"a_x2.tif", "deep/er/b_x2.tif", "c.d_x2.tif"}


def test_a_bad_file_does_not_stop_the_rest_and_the_run_can_be_resumed(flatout, command):
    good = (flatout.folder / "in/a.png").read_bytes()
    (flatout.folder / "in/bad.png").write_bytes(good[:-40])
    done = flatout.call(*command, "out", "--json")
    assert done.returncode == 1
    assert "in/bad.png: is a truncated" in done.stderr
    assert [each["input"] for each in json.loads(done.stdout)["failed"]] == ["in/bad.png"]
    assert names_in(flatout.folder / "out") == set(PICTURES)
    (flatout.folder / "in/bad.png").write_bytes(good)
    (flatout.folder / "out/a.png").write_text("left alone")
    report = flatout.json(*command, "out", "--skip-existing")
    assert (len(report["files"]), len(report["existing"])) == (1, 3)
    assert (flatout.folder / "out/a.png").read_text() == "left alone"


def test_clashes_are_refused_before_any_work(flatout, command):
    assert "is an input" in flatout.refusal(*command, "in")
    flatout.tiff(levels(4, 4), "in/a.tif")
    assert "would both become out/a.png" in flatout.refusal(*command, "out", "--format", "png")


def test_an_output_folder_inside_the_input_is_not_read(flatout, command):
    for _ in range(2):
        assert len(flatout.json(*command, "in/out")["files"]) == 3


@pytest.mark.parametrize(
    "flags",
    [[], ["--on", "ort:cpu"], ["--on", "native:cpu,threads=1", "--on", "ort:cpu,threads=1"]],
)
def test_many_files_of_many_sizes_are_each_exact(flatout, flags):
    (flatout.folder / "in").mkdir()
    pictures = [noise(10 + i % 7 * 9, 60 - i % 5 * 11, seed=i) for i in range(34)]
    for i, pixels in enumerate(pictures):
        flatout.tiff(pixels, f"in/{i}.tif")
    flatout.json("run", flatout.model(denoiser()), "in", "out", *flags)
    for i, pixels in enumerate(pictures):
        assert_exact(flatout.read_tiff(f"out/{i}.tif"), whole(denoiser(), pixels))
