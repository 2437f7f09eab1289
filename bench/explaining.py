"""Times `flatout explain` on long PyTorch traces, beside HolisticTraceAnalysis loading them."""

import argparse
import gzip
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from program_calls import BINARIES, ROOT
from tables import print_heading, print_row

REAL_TRACE = Path(os.environ.get("FLATOUT_CORPUS", "corpus"), "evidence/kineto/hta_negq.json.gz")
PEER_PYTHON = ROOT / "build/hta/bin/python"
PEER = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir="/")
print(time.perf_counter() - start)
"""


def write_trace(real: Path, path: Path, megabytes: int) -> int:
    """Repeats a real trace, later and with new correlations each time. Returns its events."""
    text = gzip.decompress(real.read_bytes()).decode()
    timed = [event for event in json.loads(text)["traceEvents"] if "dur" in event]
    span = int(max(e["ts"] + e["dur"] for e in timed) - min(e["ts"] for e in timed)) + 100
    start = text.index("[", text.index('"traceEvents"')) + 1
    end = text.rindex("]")
    pieces = re.split(r'("(?:ts|correlation|id|External id)": )(\d+)', text[start:end])
    copies = max(1, round(megabytes * 2**20 / len(text)))
    with path.open("w") as file:
        file.write(text[:start])
        for copy in range(copies):
            moved = list(pieces)
            for i in range(2, len(pieces), 3):
                step = span if pieces[i - 1] == '"ts": ' else 10**7
                moved[i] = str(int(pieces[i]) + copy * step)
            file.write("," * (copy > 0) + "".join(moved))
        file.write(text[end:])
    return copies * text.count('"ph"')


def timed_run(command: list[str | Path]) -> tuple[float, float, str]:
    """Its seconds, peak megabytes and output."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def install_peer() -> None:
    if not PEER_PYTHON.exists():
        subprocess.run(["/usr/bin/python3", "-m", "venv", PEER_PYTHON.parents[1]], check=True)
    requirements = ROOT / "requirements/hta.txt"
    subprocess.run(
        [PEER_PYTHON, "-m", "pip", "install", "-q", "--no-deps", "-r", requirements], check=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run explaining", description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, default=REAL_TRACE)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[64, 256, 1024])
    arguments = parser.parse_args()
    install_peer()
    own_columns = "flatout, s", "ns an event", "Peak MB"
    print_heading("MB", "Events", *own_columns, "HTA, s", "Its peak MB", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "trace.json"
        for megabytes in arguments.megabytes:
            # A child's peak memory starts at its parent's, so this process stays small.
            with ProcessPoolExecutor(1) as writer:
                events = writer.submit(write_trace, arguments.trace, path, megabytes).result()
            own = [timed_run([BINARIES / "flatout", "explain", path]) for _ in range(3)]
            _, peer_peak, output = timed_run([PEER_PYTHON, "-c", PEER, path])
            own += [timed_run([BINARIES / "flatout", "explain", path]) for _ in range(2)]
            seconds, peer = statistics.median(run[0] for run in own), float(output.split()[-1])
            figures = [path.stat().st_size >> 20, f"{events:,}", f"{seconds:.2f}"]
            figures += [round(1e9 * seconds / events), round(max(run[1] for run in own))]
            figures += [f"{peer:.1f}", round(peer_peak), round(peer / seconds)]
            print_row(*figures)


if __name__ == "__main__":
    main()
