"""`run` through each interface, beside the fastest peer that tiles the same files exactly.

Every time is that of a whole process. Each peer gets its best tile, and all the threads.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import tifffile
from PIL import Image

from drawn import KINDS, draw
from peers import Peer
from pictures_on_disk import write_picture
from program_calls import BINARIES, CORES, flatout
from tables import print_heading, print_row, ratios

IN_PYTHON = (
    "import flatout, sys; flatout.run(*sys.argv[1:4], **dict(zip(*[iter(sys.argv[4:])] * 2)))"
)
# The kind of network, the size, and the name of the input and the output.
CASES = [
    *((kind, "1500x1000", "a.tif") for kind in KINDS),
    *(("odd", size, "a.tif") for size in ("64x64", "512x512", "100x20000", "20000x100")),
    ("thin", "64x64", "1000 PNGs"),
    *(("x4", "1500x1000", name) for name in ("a.png", "a.jpg", "deflate.tif")),
]


def write_input(path: Path, size: str) -> None:
    width, height = map(int, size.split("x"))
    picture = Image.fromarray(
        tifffile.imread(write_picture(path.with_name("b.tif"), width, height))
    )
    if path.suffix:
        picture.save(path, compression="tiff_adobe_deflate" if "deflate" in path.name else None)
        return
    path.mkdir()
    for index in range(1000):
        picture.save(path / f"{index}.png")


def seconds_of(work: Callable[[], object], output: Path) -> float:
    shutil.rmtree(output.parent, ignore_errors=True)
    (output.parent if output.suffix else output).mkdir(parents=True)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(kind: str, size: str, name: str, seed: int, rounds: int, folder: Path) -> None:
    model, given, made = folder / "model.onnx", folder / name, folder / "out" / name
    onnx.save(draw(kind, seed), model)
    write_input(given, size)
    facts = flatout("inspect", model)
    geometry = facts["halo_px"], facts["alignment_px"], int(facts["scale"])

    tilers = [
        (f"{peer.engine}, {side} px", partial(peer.call, "tiles", given, made, side, *geometry))
        for peer in (Peer(engine, model, folder, CORES) for engine in ("ort", "openvino", "ncnn"))
        for side in (256, 512)[: 1 + (max(map(int, size.split("x"))) > 256)]
    ]
    best, tiler = min(tilers, key=lambda each: seconds_of(each[1], made))

    option = ["compression", "deflate"] if "deflate" in name else []
    flags = [f"--{option[0]}", option[1]] if option else []
    commands: list[list[str | Path]] = [
        [BINARIES / "flatout", "run", model, given, made, *flags],
        [BINARIES / "flatout_files", model, given, made, *option],
        [sys.executable, "-c", IN_PYTHON, model, given, made, *option],
    ]
    ours: list[Callable[[], object]] = [
        partial(subprocess.run, each, capture_output=True, check=True) for each in commands
    ]
    times = [
        [seconds_of(tiler, made), *(seconds_of(work, made) for work in ours)] for _ in range(rounds)
    ]
    theirs, *own = zip(*times, strict=True)
    medians = (f"{statistics.median(each):.2f}" for each in (theirs, own[0]))
    print_row(kind, f"{size}, {name}", best, *medians, *(ratios(theirs, each) for each in own))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run files", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases that have one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    peer_columns = "Fastest peer", "Its s"
    print_heading("Network", "Files", *peer_columns, "flatout s", "Command line", "C++", "Python")
    for case in CASES:
        if not arguments.words or set(arguments.words) & set(case):
            with tempfile.TemporaryDirectory() as scratch:
                measure(*case, arguments.seed, arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
