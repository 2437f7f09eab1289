"""Drives the built program as a user would."""

import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tifffile

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FLATOUT_PROGRAM", ROOT / "build/release/bin/flatout")).resolve()
PACKAGES = ROOT / "build/release/python"
EXAMPLE = [ROOT / "examples/denoise.onnx", ROOT / "examples/noisy.jpg"]
# Only to end a hang. Under the sanitizers the portable kernels are a hundred times slower.
HANG_SECONDS = 600 if "ASAN_OPTIONS" in os.environ else 120
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


class Explanation(dict):
    @property
    def ids(self):
        return [finding["id"] for finding in self["findings"]]

    def evidence(self, name, subject=None):
        """That of the one finding with this id."""
        found = [each for each in self["findings"] if each["id"] == name]
        (finding,) = [each for each in found if subject in (None, each["subject"])]
        return finding["evidence"]


class Program:
    def __init__(self, folder):
        self.folder = folder

    def call(self, *arguments, **options):
        command = [BINARY, *map(str, arguments)]
        return subprocess.run(
            command,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
            **options,
        )

    def python(self, program):
        """Runs Python code that may import the built package."""
        environment = {**os.environ, "PYTHONPATH": str(PACKAGES)}
        done = subprocess.run(
            [sys.executable, "-c", program],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
        )
        assert done.returncode == 0, done.stderr
        return done

    def json(self, *arguments):
        result = self.call(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def bench(self, model, *flags, status=0):
        """The report of a short run."""
        budget = [] if "--budget" in flags else ["--budget", "0.3"]
        result = self.call("bench", self.model(model), *flags, *budget, "--json")
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    def explain(self, *arguments):
        return Explanation(self.json("explain", *arguments))

    def failed_bench(self, model, *flags):
        return self.bench(model, *flags, status=1)["results"]

    def refusal(self, *arguments, status=1, **options):
        """The one line of a failure that has left the folder as it was."""
        before = self.files()
        result = self.call(*arguments, **options)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert len(result.stderr.splitlines()) == 1, result.stderr
        assert self.files() == before
        return result.stderr

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def model(self, model):
        """The path of a model, saved first if it is not a file yet."""
        if not isinstance(model, onnx.ModelProto):
            return model
        onnx.save(model, self.folder / "model.onnx")
        return "model.onnx"

    def tiff(self, pixels, name="in.tif", **options):
        bands = pixels.shape[2]
        options.setdefault("photometric", "rgb" if bands in (3, 4) else "minisblack")
        if bands > 1:
            options.setdefault("planarconfig", "contig")
            options.setdefault("extrasamples", [0] * (bands - (3 if bands in (3, 4) else 1)))
        tifffile.imwrite(self.folder / name, pixels if bands > 1 else pixels[..., 0], **options)
        return name

    def read_tiff(self, name="out.tif"):
        return np.atleast_3d(tifffile.imread(self.folder / name))

    def inspect(self, model):
        return self.json("inspect", self.model(model))

    def run(self, model, pixels, *flags):
        """The result for rows x columns x bands of pixels, and the JSON report."""
        report = self.json("run", self.model(model), self.tiff(pixels), "out.tif", *flags)
        return self.read_tiff(), report


@functools.cache
def native_targets():
    """One target for each instruction set that this processor has."""
    command = [BINARY, "run", *EXAMPLE, "/tmp/unwritten.tif", "--on", "native:cpu,simd=?"]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    names = re.search(r"it has (.*)", message)[1].split(", ")
    return [f"native:cpu,simd={name}" for name in names]
