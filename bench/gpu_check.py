"""What scripts/gpu-check runs. A part that fails is recorded, and the others go on."""

import argparse
import itertools
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch

from program_calls import BINARIES, CORES, bench, flatout, in_memory
from torch_tiling import DEVICE, Setting, best_seconds

MODELS = BINARIES.parent / "models"
IS_REHEARSAL = DEVICE == "cpu"
TARGET = "native:cpu" if IS_REHEARSAL else "native:cuda"
SIZES = [(96, 128, 3)] if IS_REHEARSAL else [(4000, 6000, 3), (8000, 12000, 3)]
MOST_SECONDS = 420
IS_HOPPER = not IS_REHEARSAL and torch.cuda.get_device_capability() == (9, 0)
Record = dict[str, Any]


def targets() -> list[str]:
    """One for each family of convolution kernels, which a trial of speed might never choose."""
    names = ["cudnn", *(f"tensor_cores{tiling}" for tiling in range(6))]
    names += [f"warpgroups{tiling}" for tiling in range(3 if IS_HOPPER else 0)]
    return [TARGET] if IS_REHEARSAL else [f"{TARGET},kernels={name}" for name in names]


def exactness() -> Record:
    def error(model: Path, target: str) -> float:
        bands = flatout("inspect", model)["inputs"][0]["shape"][1]
        cuts: list[Record] = [{"on": TARGET}, {"on": target, "tile": "64x48"}]
        return max(in_memory(model, (152, 204, bands), "error", **cut) for cut in cuts)

    models = sorted(MODELS.glob("small/*.onnx"))
    with ThreadPoolExecutor(min(8, CORES)) as pool:
        found = pool.map(error, models, itertools.cycle(targets()))
        errors = dict(zip((model.stem for model in models), found, strict=True))
    for name in ("unet32", "compact64"):
        errors[name] = in_memory(MODELS / f"{name}.onnx", SIZES[0], "error", on=TARGET, memory="6G")
    return {"passed": max(errors.values()) <= 1e-4, "errors": errors}


def precisions() -> Record:
    allowed = {"fp32": 1e-4} if IS_REHEARSAL else {"tf32": 0.02, "fp16": 0.02, "bf16": 0.05}

    def error(precision: str, target: str) -> float:
        model = MODELS / "unet32.onnx"
        return in_memory(model, (256, 384, 3), "error", on=target, precision=precision)

    with ThreadPoolExecutor(min(8, CORES)) as pool:
        errors = {name: max(pool.map(partial(error, name), targets())) for name in allowed}
    return {"passed": all(errors[name] <= allowed[name] for name in allowed), "errors": errors}


def sanitizer() -> Record:
    if not shutil.which("compute-sanitizer"):
        raise RuntimeError("there is no compute-sanitizer")
    under = ["compute-sanitizer", "--error-exitcode", "9", "--report-api-errors", "no"]
    error = in_memory(
        MODELS / "small/nafnet_dynamo_free.onnx", (45, 67, 3), "error", under, on=TARGET, tile=32
    )
    return {"passed": error <= 1e-4}


def blocking_copy() -> Record:
    matrix = torch.rand((64, 64) if IS_REHEARSAL else (4096, 4096), device=DEVICE)
    (matrix @ matrix).cpu()
    with torch.profiler.profile() as profile:
        for _ in range(5):
            for _ in range(20):
                product = matrix @ matrix
            product[0].cpu()
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        findings = flatout("explain", f"{folder}/trace.json")["findings"]
    return {
        "passed": "copy-waits-for-kernels" in [each["id"] for each in findings],
        "findings": findings,
    }


def webgpu() -> Record:
    model = BINARIES.parent / "share/flatout/denoise.onnx"
    (result,) = bench(model, "--on", "ort:webgpu", "--budget", 2)["results"]
    figures = {name: result[name] for name in ("device", "device_kind", "items_per_second")}
    return {"passed": result["status"] == "ok", **figures}


def cpu_scaling() -> Record:
    shape = SIZES[0] if IS_REHEARSAL else (1008, 6000, 3)
    counts = sorted({CORES, *(2**i for i in range(CORES.bit_length()))})
    seconds = {
        count: in_memory(MODELS / "unet32.onnx", shape, "image", threads=count) for count in counts
    }
    return {
        "passed": True,
        "speed_over_one_thread": {count: seconds[1] / own for count, own in seconds.items()},
    }


def speed(
    name: str, shape: tuple[int, int, int], precision: str, finalists: list[Setting]
) -> Record:
    model = MODELS / f"{name}.onnx"
    timed = partial(in_memory, model, shape, "image", precision=precision, memory="6G")
    ours = timed(on=TARGET)
    peer = best_seconds(name, shape, flatout("inspect", model), precision, 6 << 30, finalists)
    ratio = peer["seconds"] / ours
    return {
        "passed": ratio >= (2 if precision == "fp16" else 1.2),
        "ratio": ratio,
        "seconds": ours,
        "seconds_by_warpgroups": timed(on=f"{TARGET},kernels=warpgroups") if IS_HOPPER else None,
        "pytorch": peer,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check")
    parser.add_argument("output", type=Path)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the parts' names")
    arguments = parser.parse_args()
    parts: dict[str, Callable[[], Record]] = {
        part.__name__: part
        for part in (exactness, precisions, sanitizer, blocking_copy, webgpu, cpu_scaling)
    }
    for precision, name in itertools.product(
        ("fp32",) if IS_REHEARSAL else ("fp16", "fp32"), ("unet32", "compact64")
    ):
        # The tiles that are best for the first size serve the second.
        finalists: list[Setting] = []
        for shape in SIZES:
            parts[f"{name} {shape[1]}x{shape[0]} {precision}"] = partial(
                speed, name, shape, precision, finalists
            )
    parts = {name: part for name, part in parts.items() if re.search(arguments.only, name)}
    start = time.monotonic()
    document: Record = {"rehearsal": IS_REHEARSAL, "devices": flatout("devices")["devices"]}
    for name, part in parts.items():
        try:
            if time.monotonic() - start > MOST_SECONDS:
                raise RuntimeError("there was no time left")
            document[name] = part()
        except (RuntimeError, SystemExit, ValueError) as error:
            document[name] = {"passed": False, "error": str(error)}
        print(f"{time.monotonic() - start:4.0f} s  {name}: passed={document[name]['passed']}")
        arguments.output.write_text(json.dumps(document, indent=2))
    raise SystemExit(not all(document[name]["passed"] for name in parts))


if __name__ == "__main__":
    main()
