"""Bad input gets one message with the file and the cause, and nothing is lost."""

import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from builder import Builder
from program import BINARY, EXAMPLE
from reference import levels, noise

MODEL, IMAGE = EXAMPLE


@pytest.fixture(autouse=True)
def _old_outputs(tmp_path):
    for suffix in ("tif", "png", "jpg"):
        (tmp_path / f"out.{suffix}").write_text("an earlier result")


def test_missing_files(flatout):
    assert "no.onnx: cannot read it: No such file" in flatout.refusal(
        "run", "no.onnx", IMAGE, "out.png"
    )
    assert "no.png: cannot read it: No such file" in flatout.refusal(
        "run", MODEL, "no.png", "out.png"
    )
    assert "no/out.png: cannot write" in flatout.refusal("run", MODEL, IMAGE, "no/out.png")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"<!DOCTYPE html><html></html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (IMAGE.read_bytes(), "is not an ONNX model"),
        (MODEL.read_bytes()[:100_000], "is a truncated or damaged ONNX model"),
    ],
    ids=["empty", "web page", "pointer", "image", "truncated"],
)
def test_files_that_are_not_models(flatout, content, cause):
    (flatout.folder / "bad.onnx").write_bytes(content)
    assert f"bad.onnx: {cause}" in flatout.refusal("run", "bad.onnx", IMAGE, "out.png")
    assert f"bad.onnx: {cause}" in flatout.refusal("inspect", "bad.onnx")


def test_a_model_that_makes_no_image(flatout):
    net = Builder()
    model = flatout.model(net.model(net.node("Flatten", net.node("GlobalAveragePool", "x"))))
    assert "model.onnx: its output is not an image" in flatout.refusal(
        "run", model, IMAGE, "out.png"
    )
    assert flatout.inspect(model)["target"] is None


def test_files_that_are_not_images(flatout):
    (flatout.folder / "folder.png").mkdir()
    assert "denoise.onnx: is not a TIFF, PNG" in flatout.refusal("run", MODEL, MODEL, "out.png")
    assert "folder.png: holds no images" in flatout.refusal("run", MODEL, "folder.png", "out")
    assert "folder.png: cannot write it" in flatout.refusal("run", MODEL, IMAGE, "folder.png")


@pytest.mark.parametrize("kind", ["png", "jpg", "tif", "tags_last.tif"])
@pytest.mark.parametrize("share", [0.002, 0.6, 0.98])
@pytest.mark.parametrize("output", ["out.tif", "out.png"])
def test_truncated_images(flatout, kind, share, output):
    path = flatout.folder / f"cut.{kind}"
    options = {"compression": "tiff_lzw"} if kind == "tags_last.tif" else {}
    Image.fromarray(levels(200, 128)).save(path, **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    message = flatout.refusal("run", MODEL, path.name, output)
    assert message.startswith(f"flatout: {path.name}: ")
    assert "truncated" in message


def test_the_wrong_number_of_channels(flatout):
    message = flatout.refusal("run", MODEL, flatout.tiff(levels(9, 9, 6)), "out.tif")
    assert "in.tif: has 6 bands, but" in message
    assert "denoise.onnx takes 3 channels" in message


def test_the_first_pixel_that_is_not_finite_is_named(flatout):
    pixels = noise(45, 67)
    pixels[10, 20, 1], pixels[30, 50, 0] = np.nan, np.inf
    assert "in.tif: the pixel at x=20, y=10 is NaN" in flatout.refusal(
        "run", MODEL, flatout.tiff(pixels), "out.tif"
    )


@pytest.mark.parametrize("alias", ["in.tif", "./in.tif", "soft.tif", "hard.tif"])
def test_the_input_is_never_overwritten(flatout, alias):
    flatout.tiff(levels(9, 9))
    (flatout.folder / "soft.tif").symlink_to("in.tif")
    (flatout.folder / "hard.tif").hardlink_to(flatout.folder / "in.tif")
    assert "the same file as the input" in flatout.refusal("run", MODEL, "in.tif", alias)


def test_a_pipe_is_not_replaced_by_a_file(flatout):
    os.mkfifo(flatout.folder / "pipe.png")
    assert "pipe.png: cannot write it" in flatout.refusal("run", MODEL, IMAGE, "pipe.png")


def test_replacing_an_output_keeps_its_permissions_and_its_link(flatout):
    (flatout.folder / "out.png").chmod(0o640)
    (flatout.folder / "link.png").symlink_to("out.png")
    flatout.json("run", MODEL, IMAGE, "link.png")
    assert (flatout.folder / "link.png").is_symlink()
    assert (flatout.folder / "out.png").stat().st_mode & 0o777 == 0o640
    assert Image.open(flatout.folder / "out.png").size == Image.open(IMAGE).size


@pytest.mark.parametrize("output", ["out.tif", "out.png", "out.jpg"])
@pytest.mark.parametrize("room", ["little", "all but a byte"])
def test_a_disk_that_fills(flatout, output, room):
    flatout.json("run", MODEL, IMAGE, output)
    limit = 5000 if room == "little" else (flatout.folder / output).stat().st_size - 1

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    message = flatout.refusal("run", MODEL, IMAGE, output, preexec_fn=limit_files)
    assert f"{output}: cannot write it: File too large" in message


@pytest.mark.parametrize("target", ["native:cpu", "ort:cpu"])
@pytest.mark.parametrize("output", ["out.tif", "out.png"])
@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing_behind(flatout, target, output, interrupt):
    net = Builder()
    x = net.conv("x", 3, 64)
    for _ in range(40):
        x = net.conv(x, 64, 64, 1)
    arguments = [
        flatout.model(net.model(net.conv(x, 64, 3))),
        flatout.tiff(levels(3000, 3000)),
        output,
    ]
    before = flatout.files()
    command = [BINARY, "run", *arguments, "--on", target, "--threads", "1"]
    with subprocess.Popen(
        command, cwd=flatout.folder, stderr=subprocess.PIPE, text=True
    ) as process:
        # The decoder and the encoder have threads of their own once the work is under way.
        while len(os.listdir(f"/proc/{process.pid}/task")) < 4:  # noqa: PTH208
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(interrupt)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == -interrupt
    if interrupt == signal.SIGINT:
        assert message == f"flatout: interrupted: {output} was not written\n"
    assert flatout.files() == before


def test_a_missing_engine_is_named_with_the_cure(flatout):
    environment = {**os.environ, "FLATOUT_ONNXRUNTIME": "/nowhere/libonnxruntime.so"}
    message = flatout.refusal("run", MODEL, IMAGE, "out.png", "--on", "ort:cpu", env=environment)
    assert "/nowhere/libonnxruntime.so" in message
    assert "pip install onnxruntime" in message
    assert flatout.call("run", MODEL, IMAGE, "out.png", env=environment).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "OUT is required"),
        (["out.gif"], "out.gif: the output's name must end in"),
        (["out.png", "--memory", "512"], "--memory: '512' is not an amount of memory"),
        (["out.png", "--threads", "0"], "--threads: '0' is not"),
        (["out.png", "--tile", "axb"], "--tile: 'axb' is not"),
        (["out.png", "--on", "ort:npu"], "'ort:npu' is not a target"),
        (["out.png", "--on", "ort:cpu,simd=avx2"], "no option 'simd'"),
        (["out.png", "--fast"], "--fast"),
    ],
)
def test_wrong_usage(flatout, arguments, cause):
    assert cause in flatout.refusal("run", MODEL, IMAGE, *arguments, status=2)


def test_a_jpeg_with_a_piece_missing_from_its_middle(flatout):
    data = IMAGE.read_bytes()
    (flatout.folder / "hole.jpg").write_bytes(data[:50_000] + data[100_000:])
    assert "hole.jpg: is a truncated or damaged" in flatout.refusal(
        "run", MODEL, "hole.jpg", "out.png"
    )


def test_a_path_through_a_missing_folder_does_not_reach_the_input(flatout):
    assert "cannot write" in flatout.refusal(
        "run", MODEL, flatout.tiff(levels(9, 9)), "no/../in.tif"
    )


def test_a_link_to_a_new_output_is_followed(flatout):
    (flatout.folder / "link.png").symlink_to("new.png")
    flatout.json("run", MODEL, IMAGE, "link.png")
    assert Image.open(flatout.folder / "new.png").size == Image.open(IMAGE).size
