"""The built program, for the benchmarks that read its JSON."""

import json
import os
import subprocess
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARIES = Path(os.environ.get("FLATOUT_PREFIX", ROOT / "build/release"), "bin")
EXAMPLE = ROOT / "examples/denoise.onnx"
CORES = len(os.sched_getaffinity(0))


def flatout(*arguments: object, under: Sequence[str] = ()) -> Any:
    """`under` is a command that starts it, such as taskset."""
    command = [*under, str(BINARIES / "flatout"), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, check=False, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def bench(*arguments: object) -> Any:
    return flatout("bench", *arguments)


def in_memory(
    model: Path, shape: Sequence[int], mode: str, under: Sequence[str] = (), **options: object
) -> float:
    """What bench/in_memory.cpp measures. Raises RuntimeError with its message."""
    words = [BINARIES / "flatout_in_memory", model, *shape, mode, *chain(*options.items())]
    done = subprocess.run([*under, *map(str, words)], capture_output=True, check=False, text=True)
    if done.returncode != 0:
        raise RuntimeError((done.stdout + done.stderr)[-2000:])
    return float(next(line for line in done.stdout.splitlines() if not line.startswith("=")))
