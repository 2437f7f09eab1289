"""The `flatout` command of a wheel. It stays outside the package, so that it imports nothing."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "flatout", "bin", "flatout")  # noqa: PTH118, PTH120
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["flatout", *sys.argv[1:]])
