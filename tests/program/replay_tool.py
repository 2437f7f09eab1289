"""Stands in for trtexec or benchmark_model: notes its arguments, and prints a recorded log."""

import json
import os
import sys
import time
from pathlib import Path

arguments = sys.argv[1:]
script = json.loads(Path(os.environ["REPLAY"]).read_text())
if arguments == ["--help"]:
    sys.exit(print(script["help"]))
with Path(os.environ["REPLAY"]).with_name("calls").open("a") as calls:
    print(json.dumps(arguments), file=calls)
options = dict(argument.partition("=")[::2] for argument in arguments)
if script["crashes_on"] in arguments:
    os.abort()
if "--saveEngine" in options:
    Path(options["--saveEngine"]).write_bytes(b"ftrt and so on")
# Asked for longer, it is only there to keep its device busy.
if int(options.get("--duration", 0)) > 60:
    time.sleep(60)
print(Path(script["log"]).read_text())
