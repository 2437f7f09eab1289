"""`mix`. How well its advice works is for the benchmarks to judge."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

import ailments
from program import BINARY, EXAMPLE, two_cores

pytestmark = pytest.mark.alone

PACED = '[[workload]]\nname = "camera"\nmodel = "model.onnx"\nrate = "50Hz"\ndeadline = "{}"\n'


def write_workloads(flatout, *entries):
    flatout.model(ailments.convolutions())
    (flatout.folder / "mix.toml").write_text("\n".join(entries))
    return "mix.toml"


def command(*words, **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"command": words, **keys}.items()]
    return "\n".join(["[[workload]]", *lines, ""])


@two_cores
def test_two_cpu_engines_contend_for_the_cores(flatout):
    flags = ["--on", "ort:cpu", "--on", "openvino:cpu", "--budget", 4, "--csv", "out.csv"]
    report = flatout.json("mix", flatout.model(ailments.convolutions()), *flags)
    assert [row["phase"] for row in report["results"]] == ["alone"] * 2 + ["together"] * 2 + [
        "split"
    ] * 2
    contend = report["findings"][0]
    together = sum(row["items_per_second"] for row in report["results"][2:4])
    assert (contend["id"], contend["evidence"]["together_per_second"]) == (
        "devices-contend",
        approx(together),
    )
    assert "cores-contend" in [finding["id"] for finding in report["findings"]]
    assert len(report["recipe"]) == len(report["best_subset"]) > 0
    assert len((flatout.folder / "out.csv").read_text().splitlines()) == 7


def test_a_target_that_cannot_run_is_one_failed_row(flatout):
    flags = ["--on", "ort:cpu", "--on", "ort:cuda", "--on", "ort:cpu", "--budget", 1, "--json"]
    result = flatout.call("mix", flatout.model(ailments.convolutions()), *flags)
    rows = json.loads(result.stdout)["results"]
    assert result.returncode == 1
    assert [row["workload"] for row in rows if row["status"] == "failed"] == ["ort:cuda"]
    assert {row["workload"] for row in rows if row["phase"] == "together"} == {
        "ort:cpu",
        "ort:cpu (2)",
    }


def test_workloads_report_their_tails_and_misses(flatout):
    hog = '[[workload]]\nname = "hog"\nmodel = "model.onnx"\non = "openvino:cpu"\n'
    entries = [PACED.format("1us"), hog, command("sleep", "0.02", rate=5, deadline="10s")]
    report = flatout.json("mix", write_workloads(flatout, *entries), "--budget", 4)
    rows = {(row["workload"], row["phase"]): row for row in report["results"]}
    assert [rows[name, "together"]["missed_share"] for name in ("camera", "hog", "sleep")] == [
        1,
        None,
        0,
    ]
    assert rows["sleep", "alone"]["items_per_second"] == approx(5, rel=0.5)
    assert "even alone" in report["findings"][0]["summary"]


def test_a_rate_that_cannot_be_kept_misses_any_deadline(flatout):
    entries = [command("sleep", "0.07", rate=20, deadline="5s"), command("true", rate=10)]
    report = flatout.json("mix", write_workloads(flatout, *entries), "--budget", 8)
    assert report["findings"][0]["id"] == "deadline-missed"
    assert "of its 20.0 items a second even alone" in report["findings"][0]["summary"]
    assert report["recipe"] == []


def test_a_neighbour_that_seldom_runs_is_still_felt(flatout):
    rare = command("flock", "lock", "sleep", "0.6", name="rare", rate=1)
    victim = command("flock", "lock", "sleep", "0.02", name="victim")
    report = flatout.json("mix", write_workloads(flatout, rare, victim), "--budget", 2)
    assert any(each["summary"].startswith("rare slows victim") for each in report["findings"])


def test_a_long_running_command_may_clear_up(flatout):
    script = "trap 'touch closed; exit' TERM; while :; do sleep 0.02; done"
    entry = command("sh", "-c", script, long_running=True, start_up="0.1s")
    flatout.json("mix", write_workloads(flatout, command("true"), entry), "--budget", 1)
    assert (flatout.folder / "closed").exists()


def descendants(mark):
    def holds_mark(path):
        try:
            return mark.encode() in path.read_bytes()
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/environ") if holds_mark(path)]


@pytest.mark.parametrize("ending", ["done", "error", "limit", signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_it_not_even_a_daemon(flatout, ending):
    stubborn = "trap '' TERM INT HUP; (setsid sleep 300 &); touch started; "
    entry = command(
        "sh",
        "-c",
        stubborn + ("exit 3" if ending == "error" else "sleep 300"),
        long_running=ending != "limit",
        start_up="0.1s",
    )
    flags = [
        "--budget",
        "1" if ending == "done" else "20",
        "--timeout",
        "4" if ending == "limit" else "60",
    ]
    mark = f"MARK_{os.getpid()}_{ending}"
    with subprocess.Popen(
        [BINARY, "mix", write_workloads(flatout, PACED.format("1s"), entry), *flags],
        cwd=flatout.folder,
        env=os.environ | {mark: "1", "TMPDIR": str(flatout.folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not (flatout.folder / "started").exists():
            assert process.poll() is None or (flatout.folder / "started").exists()
            time.sleep(0.02)
        if not isinstance(ending, str):
            process.send_signal(ending)
        errors = process.communicate(timeout=100)[1]
    statuses = {"done": 0, "error": 1, "limit": 1}
    assert process.returncode == (statuses[ending] if isinstance(ending, str) else -ending)
    assert {"error": "status 3", "limit": "long_running"}.get(ending, "") in errors
    for _ in range(100 * (ending == signal.SIGKILL)):
        time.sleep(0.05 * bool(descendants(mark)))
    assert descendants(mark) == []


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("", "takes 2 to 8"),
        ("[[workload]\n", "line 7"),
        ('[[workload]]\nmodel = "model.onnx"\ndedline = "1ms"', "line 9: dedline"),
        ('[[workload]]\nmodel = "model.onnx"\nrate = 5\ndeadline = 20', "needs a unit"),
        ('[[workload]]\nmodel = "model.onnx"\ndeadline = "20ms"', "needs a rate"),
        ('[[workload]]\ncommand = "a | b"', "must be a list"),
        ('[[workload]]\ncommand = ["sleep 0.1"]', "an item for each argument"),
        ("[[workload]]\ndeadline = 15ms", "need quotes"),
        ('[[workload]]\nmodel = "C:\\models"', "single quotes"),
        ("```", "saw '`'\n"),
        ('[[workload]]\nmodel = "gone.onnx"', "gone.onnx"),
        (PACED.format("1ms"), "two workloads are named"),
    ],
)
def test_a_wrong_workloads_file_is_named_with_the_cause(flatout, entry, words):
    assert words in flatout.refusal("mix", write_workloads(flatout, PACED.format("9ms"), entry))


def test_wrong_usage(flatout):
    assert "two targets" in flatout.refusal("mix", EXAMPLE[0], "--on", "ort:cpu", status=2)
    file = write_workloads(flatout, PACED.format("9ms"), command("true"))
    assert "model.onnx" in flatout.refusal("mix", file, "--csv", "model.onnx")
