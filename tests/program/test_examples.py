"""The example programs and the demo."""

import json
import subprocess

import pytest

from program import BINARY, EXAMPLE, HANG_SECONDS


def example(flatout, name, *arguments):
    command = [BINARY.with_name(f"example_{name}"), EXAMPLE[0], *arguments]
    done = subprocess.run(
        command, cwd=flatout.folder, capture_output=True, text=True, timeout=HANG_SECONDS
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_images_from_a_file_from_memory_and_by_rows(flatout):
    assert json.loads(example(flatout, "file", EXAMPLE[1], "out.png"))["exact"]
    assert int(example(flatout, "memory")) == pytest.approx(100, abs=4)
    assert example(flatout, "rows") == "1000 rows\n"


def test_a_plan_is_tuned_and_runs_tensors(flatout):
    assert json.loads(example(flatout, "tuning", "plan.json", "results.json"))["results"]
    assert example(flatout, "tensors", "plan.json").split() == ["1", "3", "64", "64"]


@pytest.mark.slow
def test_the_demo_cleans_the_picture_and_writes_a_report(flatout):
    assert "flatout-demo/report.html" in flatout.call("demo").stdout
    assert sorted(path.name for path in flatout.files()) == [
        "clean.png",
        "noisy.jpg",
        "report.html",
    ]
