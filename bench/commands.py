"""How soon the commands answer, and how their time grows when their work does tenfold."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from explaining import REAL_TRACE, write_trace
from files import write_input
from models import find_model
from peers import Peer
from program_calls import BINARIES, CORES, EXAMPLE, ROOT
from tables import print_heading, print_row, ratios

Arguments = Sequence[object]


def call(*arguments: object) -> None:
    subprocess.run([BINARIES / "flatout", *map(str, arguments)], capture_output=True, check=True)


def in_turn(rounds: int, *works: Callable[[], None]) -> list[list[float]]:
    """The seconds of each, in each round."""
    seconds: list[list[float]] = [[] for _ in works]
    for index, work in list(enumerate(works)) * rounds:
        start = time.perf_counter()
        work()
        seconds[index].append(time.perf_counter() - start)
    return seconds


def starting(folder: Path, rounds: int) -> None:
    models = [find_model(name, folder) for name in (str(EXAMPLE), "oidn_rt_ldr", "unet32")]
    given, made = folder / "in.png", folder / "out.png"
    write_input(given, "512x512")
    print_heading("Model", "`--help`, ms", "`inspect`, ms", "`run`, ms", "Script, ms", "Over `run`")
    for model in models:
        seconds = in_turn(
            rounds,
            partial(call, "--help"),
            partial(call, "inspect", model),
            partial(call, "run", model, given, made),
            partial(Peer("ort", model, folder, CORES).call, "tiles", given, made, 512, 0, 1, 1),
        )
        medians = (f"{1000 * statistics.median(each):.0f}" for each in seconds)
        print_row(f"`{model.stem}`", *medians, ratios(seconds[3], seconds[2]))


def trace(megabytes: int, folder: Path) -> Arguments:
    write_trace(REAL_TRACE, folder / "trace.json", megabytes)
    return "explain", folder / "trace.json"


def table(rows: int, folder: Path) -> Arguments:
    lines = (
        f"net{row // 100},{batch},{(2 + batch) * (1 + (batch % 8 > 0))}"
        for row in range(rows)
        for batch in [row % 100 + 1]
    )
    (folder / "table.csv").write_text("\n".join(["model,batch,latency_ms", *lines]))
    return "explain", folder / "table.csv"


def logs(count: int, folder: Path) -> Arguments:
    text = (ROOT / "tests/logs/trtexec_10_and_11.txt").read_text()
    for index in range(count):
        (folder / f"{index}.txt").write_text(text.replace(".onnx", f"{index}.onnx"))
    return "explain", folder


def tiles(megapixels: int, _: Path) -> Arguments:
    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    return "tune", EXAMPLE, "--image", f"{height * 3 // 2}x{height}", "--budget", 5


def sweep(batches: int, _: Path) -> Arguments:
    sizes = "--shape", "1x3x16x16", "--batch", ",".join(str(batch + 1) for batch in range(batches))
    return "bench", EXAMPLE, "--on", "ort:cpu", *sizes, "--budget", batches / 10


def growing(folder: Path, rounds: int) -> None:
    print_heading("With `--html`", "Size", "Its s", "Ten times that, s", "Ratio")
    for label, usual, prepare in [
        ("`explain`, a trace, in MB", 50, trace),
        ("`explain`, a table, in rows", 1000, table),
        ("`explain`, a folder, in logs", 100, logs),
        ("`tune --image --budget 5`, in MP", 24, tiles),
        ("`bench`, in batches, with 0.1 s for each", 6, sweep),
    ]:
        works = [
            partial(call, *prepare(size, Path(tempfile.mkdtemp(dir=folder))), "--html", page)
            for size, page in [(usual, folder / "usual.html"), (10 * usual, folder / "large.html")]
        ]
        small, large = in_turn(rounds, *works)
        medians = (f"{statistics.median(each):.2f}" for each in (small, large))
        print_row(label, usual, *medians, ratios(large, small))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run commands", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        starting(Path(scratch), arguments.rounds)
        growing(Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
