"""A candidate's crash, hang or greed costs one row, and no worker outlives the program."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import networks
from program import BINARY

pytestmark = pytest.mark.alone


def state_of(process):
    """Its letter in `ps`, or None if it has ended."""
    try:
        state = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None
    return None if state == "Z" else state


def workers_of(program):
    found = subprocess.run(["pgrep", "-P", str(program.pid)], capture_output=True, check=False)
    return [int(number) for number in found.stdout.split()]


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def racing(flatout):
    """A bench whose rate is too low for it to end soon, once both its workers are being timed."""
    scratch = flatout.folder / "scratch"
    scratch.mkdir()
    flags = ["--on", "ort:cpu", "--on", "ort:cpu,spin=0", "--rate", "5", "--budget", "8s"]
    flags += ["--json", "--csv", "out.csv"]
    with subprocess.Popen(
        [BINARY, "bench", flatout.model(networks.classifier()), *flags],
        cwd=flatout.folder,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as program:
        first, second = workers = until(lambda: len(found := workers_of(program)) == 2 and found)
        for turn in (first, second, first, second):
            other = first + second - turn
            until(lambda turn=turn, other=other: (state_of(turn), state_of(other)) == ("S", "T"))
        yield program, workers
        program.kill()
    until(lambda: not any(map(state_of, workers)))
    assert not any(scratch.iterdir())


def test_a_crash_is_one_failed_row(racing):
    program, workers = racing
    os.kill(workers[1], signal.SIGABRT)
    good, bad = json.loads(program.communicate()[0])["results"]
    assert (good["status"], bad["status"], program.returncode) == ("ok", "failed", 1)
    assert "crashed (Aborted) while being timed" in bad["error"]


def test_ctrl_c_keeps_what_was_measured(flatout, racing):
    program, _ = racing
    program.send_signal(signal.SIGINT)
    report = json.loads(program.communicate()[0])
    assert (report["interrupted"], program.returncode) == (True, -signal.SIGINT)
    assert [row["status"] for row in report["results"]] == ["ok", "ok"]
    assert len((flatout.folder / "out.csv").read_text().splitlines()) == 3


def test_even_sigkill_leaves_no_worker(racing):
    program, workers = racing
    program.kill()
    assert until(lambda: not any(map(state_of, workers)))


def test_a_hang_is_one_failed_row(flatout):
    flags = ["--on", "ort:cpu", "--batch", "1,2", "--timeout", "2s"]
    good, bad = flatout.bench(networks.endless(), *flags)["results"]
    assert (good["status"], bad["batch"]) == ("ok", 2)
    assert "gave no answer for 2.00 s" in bad["error"]


@pytest.mark.slow
def test_exhausted_memory_is_one_failed_row(flatout):
    flags = ["--on", "ort:cpu", "--batch", "1,64,9999", "--memory", "200M"]
    good, greedy, huge = flatout.bench(networks.denoiser(), *flags)["results"]
    assert good["status"] == "ok"
    assert "took more than 200 MB of memory" in greedy["error"]
    assert "its inputs alone take 7.3 GB" in huge["error"]
