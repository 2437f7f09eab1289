"""A picture of any size as a file, and a timed run on it."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from program_calls import ROOT, flatout


def write_picture(path: Path, width: int, height: int) -> Path:
    """The example picture, repeated, as an uncompressed 8-bit TIFF."""
    sample = np.asarray(Image.open(ROOT / "examples/noisy.jpg"))
    strip = np.tile(sample, (1, -(-width // sample.shape[1]), 1))[:, :width]
    tifffile.imwrite(path, np.resize(strip, (height, width, 3)), photometric="rgb")
    return path


def run_flatout(model: Path, image: Path, *flags: str) -> dict[str, Any]:
    """Its report, with "rate" in MP/s over the whole life of the process."""
    output = image.with_name("out.tif")
    start = time.perf_counter()
    report: dict[str, Any] = flatout("run", model, image, output, *flags)
    seconds = time.perf_counter() - start
    output.unlink()
    report["rate"] = report["input_size"]["width"] * report["input_size"]["height"] / 1e6 / seconds
    return report
