"""Times `flatout run`, file to file, beside ONNX Runtime's bare rate, and measures its memory.

The bare rate is the best warm square tile of 256 px or more, with no overlap and no files. Each
round times every contender once, in turn, so a drifting machine moves both sides of a ratio.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tifffile
from PIL import Image

from models import find_model

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build/release/bin/flatout"
TILES_PX = (256, 384, 512, 768, 1024)
BARE_SECONDS = 2.0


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
    command: list[str | Path] = [PROGRAM, "run", model, image, output, "--json", *flags]
    done = subprocess.run(command, capture_output=True, check=False, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    output.unlink()
    report: dict[str, Any] = json.loads(done.stdout)
    report["rate"] = report["input_size"]["width"] * report["input_size"]["height"] / 1e6 / seconds
    return report


def open_freed(model: Path, threads: int) -> Any:
    """An ONNX Runtime session on the model, with its declared rows and columns freed."""
    freed = onnx.load(model)
    del freed.graph.value_info[:]
    weights = {weight.name for weight in freed.graph.initializer}
    given = next(port for port in freed.graph.input if port.name not in weights)
    for axis in (2, 3):
        given.type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    freed.graph.output[0].type.tensor_type.ClearField("shape")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    # Its threads spin within a call as usual, but not on into flatout's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        freed.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def bare_runner(model: Path, threads: int, seconds: float = BARE_SECONDS) -> Callable[[], float]:
    """A function that measures the bare rate, in MP/s, at the tile that is best here."""
    session = open_freed(model, threads)
    channels = session.get_inputs()[0].shape[1]

    def rate(side: int) -> float:
        tile = np.random.default_rng(0).random((1, channels, side, side), np.float32)
        feed = {session.get_inputs()[0].name: tile}
        for _ in range(2):
            session.run(None, feed)
        calls: list[float] = []
        while sum(calls) < seconds:
            start = time.perf_counter()
            session.run(None, feed)
            calls.append(time.perf_counter() - start)
        return side * side / 1e6 / statistics.median(calls)

    best = max(TILES_PX, key=rate)
    return lambda: rate(best)


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))


def compare_speed(models: Sequence[Path], image: Path, threads: int, rounds: int) -> None:
    print_heading(
        "Model", "flatout MP/s", "Bare MP/s", "Ratio", f"{threads} threads over 1", "Peak MB"
    )
    for model in models:
        bare_rate = bare_runner(model, threads)
        ours, bare, alone, peak_mb = [], [], [], 0.0
        for _ in range(rounds):
            # Both of flatout's runs follow the peer's, so they find the machine in the same state.
            before = bare_rate()
            report = run_flatout(model, image, "--threads", str(threads))
            bare.append((before + bare_rate()) / 2)
            ours.append(report["rate"])
            peak_mb = max(peak_mb, report["peak_rss_mb"])
            alone.append(run_flatout(model, image, "--threads", "1")["rate"])
        print_row(
            f"`{model.stem}`",
            f"{statistics.median(ours):.2f}",
            f"{statistics.median(bare):.2f}",
            spread([a / b for a, b in zip(ours, bare, strict=True)]),
            spread([a / b for a, b in zip(ours, alone, strict=True)]),
            f"{peak_mb:.0f}",
        )


def measure_memory(model: Path, folder: Path, threads: int) -> None:
    print_heading(f"`{model.stem}` on", "Peak MB", "`work_factor`", "MP/s")
    for width, height, flags in [
        (6000, 4000, []),
        (6000, 40000, []),
        (60000, 4000, ["--memory", "1G"]),
        (6000, 4000, ["--memory", "300M"]),
    ]:
        image = write_picture(folder / "large.tif", width, height)
        report = run_flatout(model, image, "--threads", str(threads), *flags)
        label = f"{width}x{height}" + (f", `{' '.join(flags)}`" if flags else "")
        print_row(
            label,
            f"{report['peak_rss_mb']:.0f}",
            f"{report['work_factor']:.3f}",
            f"{report['rate']:.2f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=["unet32", "compact64", "oidn_rt_ldr"],
        help="names, or RGB ONNX files of free size",
    )
    parser.add_argument("--image", default="6000x4000", help="WIDTHxHEIGHT")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--memory", action="store_true", help="measure the first model's memory instead"
    )
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.memory:
            measure_memory(find_model(arguments.models[0], folder), folder, arguments.threads)
            return
        models = [find_model(name, folder) for name in arguments.models]
        width, height = map(int, arguments.image.split("x"))
        print(
            f"{arguments.image}, {arguments.threads} threads,",
            f"ONNX Runtime {onnxruntime.__version__}",
        )
        image = write_picture(folder / "in.tif", width, height)
        compare_speed(models, image, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
