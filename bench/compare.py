"""Times `flatout run`, file to file, beside the bare rates of four peers, and measures its memory.

A bare rate is that of the best warm square tile of 256 px or more, with no overlap and no files.
Each round times every contender in turn, so a drifting machine moves both sides of a ratio.
"""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from models import find_model
from peers import NAMES, Peer
from pictures_on_disk import run_flatout, write_picture
from program_calls import BINARIES, CORES, bench, flatout
from tables import print_heading, print_row, ratios

BARE_SECONDS = 2.0


def errors(model: Path, peers: Sequence[Peer], folder: Path) -> list[float]:
    """flatout's and each peer's, as shares of the range of ONNX Runtime's output on a picture."""
    picture = tifffile.imread(write_picture(folder / "small.tif", 512, 512))
    tensor = picture.transpose(2, 0, 1)[None].astype(np.float32, "C") / 255
    flatout("run", model, folder / "small.tif", folder / "exact.tif", "--depth", 32)
    outputs = [tifffile.imread(folder / "exact.tif").transpose(2, 0, 1)[None]]
    outputs += [peer.output(tensor) for peer in peers]
    extent = max(np.ptp(outputs[1]), np.abs(outputs[1]).max())
    return [float(np.abs(each - outputs[1]).max() / extent) for each in outputs]


def compare_speed(model: Path, image: Path, threads: int, rounds: int) -> None:
    peers = [Peer(engine, model, image.parent, threads).tune(1) for engine in NAMES]
    bare = [[peer.bare_rate(BARE_SECONDS) for peer in peers]]
    ours, peak_mb = [], 0.0
    for _ in range(rounds):
        report = run_flatout(model, image, "--threads", str(threads))
        ours.append(report["rate"])
        peak_mb = max(peak_mb, report["peak_rss_mb"])
        bare.append([peer.bare_rate(BARE_SECONDS) for peer in peers])
    around = (np.array(bare[1:]) + bare[:-1]).T / 2

    on_native = "--on", f"native:cpu,threads={threads}", "--shape", "1x3x64x64", "--budget", 0.2
    peak = bench(model, *on_native, "--profile")["results"][0]["profile"]["peak_gflops"]
    gflop_a_megapixel = flatout("inspect", model)["flops_per_pixel"] / 1e3

    def row(name: str, rates: Sequence[float], ratio: str, memory_mb: float, error: float) -> None:
        rate = statistics.median(rates)
        share = f"{rate * gflop_a_megapixel / peak:.0%}"
        print_row(name, f"{rate:.2f}", ratio, share, f"{memory_mb:.0f}", f"{error:.1e}")

    columns = "MP/s", "flatout over it", f"Of {peak:.0f} GFLOP/s", "Peak MB", "Error"
    print_heading(f"`{model.stem}`", *columns)
    own_error, *their_errors = errors(model, peers, image.parent)
    row("flatout", ours, "", peak_mb, own_error)
    for peer, rates, error in zip(peers, around.tolist(), their_errors, strict=True):
        name = f"{NAMES[peer.engine]}, {peer.setting.copies} x {peer.setting.side} px"
        row(name, rates, ratios(ours, rates), peer.peak_mb, error)


def compare_threads(models: Sequence[Path], image: Path, threads: int, rounds: int) -> None:
    print_heading("Model", f"{threads} threads over 1", "Allowed on 16 cores", "On 64")
    for model in models:
        rates = [
            run_flatout(model, image, "--threads", str(count))["rate"]
            for count in (threads, 1) * rounds
        ]
        command = [BINARIES / "flatout_parallelism", model, image, image.with_name("out.tif")]
        allowed = (float(subprocess.check_output([*command, cores])) for cores in ("16", "64"))
        figures = (f"{each:.1f}" for each in allowed)
        print_row(f"`{model.stem}`", ratios(rates[::2], rates[1::2]), *figures)


def measure_memory(model: Path, folder: Path, threads: int) -> None:
    print_heading(f"`{model.stem}` on", "Peak MB", "`work_factor`", "MP/s")
    for width, height, flags in [
        (6000, 4000, []),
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
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--memory", action="store_true", help="measure the first model's memory instead"
    )
    parser.add_argument("--scaling", action="store_true", help="compare with one thread instead")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.memory:
            measure_memory(find_model(arguments.models[0], folder), folder, arguments.threads)
            return
        models = [find_model(name, folder) for name in arguments.models]
        width, height = map(int, arguments.image.split("x"))
        image = write_picture(folder / "in.tif", width, height)
        if arguments.scaling:
            compare_threads(models, image, arguments.threads, arguments.rounds)
            return
        for model in models:
            compare_speed(model, image, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
