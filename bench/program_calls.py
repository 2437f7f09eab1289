"""The built program, for the benchmarks that read its JSON."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARIES = ROOT / "build/release/bin"


def flatout(*arguments: object, under: Sequence[str] = ()) -> Any:
    """`under` is a command that starts it, such as taskset."""
    command = [*under, str(BINARIES / "flatout"), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, check=False, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def bench(*arguments: object) -> Any:
    return flatout("bench", *arguments)
