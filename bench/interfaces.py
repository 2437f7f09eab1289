"""The C++ and Python interfaces beside the command line, and Dask on one worker and on two."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import distributed
import numpy as np
import onnx
import tifffile
import zarr

import flatout
import flatout.dask
from builder import Builder
from models import find_model
from pictures_on_disk import run_flatout, write_picture
from program_calls import EXAMPLE, in_memory
from tables import print_heading, print_row, ratios, spread

ROUNDS = 5


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_python(model: Path, pixels: np.ndarray) -> None:
    flatout.Model(model).run_image(pixels)


def images(folder: Path) -> None:
    print_heading("Model", "Image", "Command line, s", "C++ over it", "Python over it")
    for model, width, height in [
        (EXAMPLE, 6000, 4000),
        (find_model("mobile", folder), 9000, 4000),
        (EXAMPLE, 512, 512),
    ]:
        image = write_picture(folder / "in.tif", width, height)
        pixels = tifffile.imread(image)
        usual, native, python = [], [], []
        for _ in range(ROUNDS):
            native.append(in_memory(model, pixels.shape, "image"))
            usual.append(width * height / 1e6 / run_flatout(model, image)["rate"])
            python.append(seconds_of(partial(in_python, model, pixels)))
        rates = (ratios(usual, own) for own in (native, python))
        print_row(f"`{model.stem}`", f"{width}x{height}", f"{statistics.median(usual):.3f}", *rates)


def tensors(folder: Path) -> None:
    net = Builder()
    onnx.save(net.model(net.conv("x", 3, 8), (1, 3, 8, 8)), folder / "tiny.onnx")
    print_heading("Target", "A call in C++, over the engine's own, µs")
    for target in ("ort:cpu", "openvino:cpu", "native:cpu"):
        overhead = in_memory(folder / "tiny.onnx", (8, 8, 3), "tensor", on=f"{target},threads=1")
        print_row(f"`{target}`", f"{1e6 * overhead:.2f}")


def workers(folder: Path) -> None:
    pixels = tifffile.imread(write_picture(folder / "in.tif", 4000, 4000))
    stored = zarr.create_array(folder / "in.zarr", data=pixels, chunks=(1000, 1000, 3))
    result = flatout.dask.map_image(EXAMPLE, stored, chunk_px=1000)

    def seconds(count: int) -> float:
        options = {"n_workers": count, "threads_per_worker": 1, "dashboard_address": None}
        with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
            result[:1000].compute()
            return seconds_of(result.compute)

    print_heading("Dask", "Two workers over one")
    print_row("`denoise`, 4000x4000", spread([seconds(1) / seconds(2) for _ in range(3)]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (images, tensors, workers):
            part(Path(scratch))
