"""The vendors' tools as targets: the real benchmark_app, and replays of the other two."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from pytest import approx

import networks
from program import EXAMPLE, ROOT

pytestmark = pytest.mark.alone

HELP_8 = "--fp16 --int8 --noTF32 --streams --useCudaGraph"
HELP_11 = "--infStreams --noCudaGraph --includeDataTransfers"
SUMMARY = """[I] Timing trace has 400 queries over 1 s
[I] Throughput: 400 qps
[I] Latency: min = 2 ms, max = 3 ms, mean = 2.6 ms, median = 2.5 ms
"""


@pytest.fixture(autouse=True)
def own_tools(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def replay(monkeypatch, tmp_path):
    """Installs the stand-in. Returns a function that gives the arguments of its calls so far."""

    def install(log=SUMMARY, usage=HELP_8, crashes_on=None):
        (tmp_path / "log").write_text(log)
        script = {"log": str(tmp_path / "log"), "help": usage, "crashes_on": crashes_on}
        (tmp_path / "replay.json").write_text(json.dumps(script))
        command = shlex.join([sys.executable, "-S", str(ROOT / "tests/program/replay_tool.py")])
        (tmp_path / "tool").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (tmp_path / "tool").chmod(0o755)
        monkeypatch.setenv("REPLAY", str(tmp_path / "replay.json"))
        for variable in ("FLATOUT_TRTEXEC", "FLATOUT_BENCHMARK_MODEL"):
            monkeypatch.setenv(variable, str(tmp_path / "tool"))
        return lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]

    return install


def test_the_real_benchmark_app_is_a_row_beside_an_engine(flatout):
    flags = ["--on", "benchmark_app:cpu", "--on", "openvino:cpu", "--batch", 3, "--threads", 1]
    report = flatout.bench(networks.classifier(1), *flags)
    (row,) = [row for row in report["results"] if row["target"] == "benchmark_app:cpu"]
    assert (row["status"], row["batch"], row["threads"], row["precision"]) == ("ok", 3, 1, "fp32")
    assert (row["reference"], row["latency_ms"]["p99"]) == (None, None)
    assert row["items_per_second"] > 0
    assert any("not checked" in note for note in report["notes"])


def test_trtexec_builds_once_and_its_queries_become_items(flatout, replay):
    calls = replay()
    onnx.save(networks.classifier(), flatout.folder / "a; $(touch b).onnx")
    for streams in (1, 2):
        flags = ["--on", "trtexec:dla1,graph=1", "--batch", 8, "--streams", streams]
        (row,) = flatout.bench("a; $(touch b).onnx", *flags)["results"]
        assert (row["items_per_second"], row["latency_ms"]["p50"]) == approx((3200, 2.5))
    build, *runs = calls()
    assert {"--onnx=a; $(touch b).onnx", "--fp16", "--useDLACore=1", "--allowGPUFallback"} < set(
        build
    )
    assert all(run[0].startswith("--loadEngine=") and "--useCudaGraph" in run for run in runs)
    assert "--streams=2" in runs[-1]
    assert not (flatout.folder / "b").exists()


def test_version_11_is_told_to_do_what_the_others_do(flatout, replay):
    calls = replay(usage=HELP_11)
    flatout.bench(networks.classifier(), "--on", "trtexec:gpu", "--streams", 2)
    assert {"--noCudaGraph", "--includeDataTransfers", "--infStreams=2"} < set(calls()[-1])
    (row,) = flatout.failed_bench("model.onnx", "--on", "trtexec:gpu,precision=fp16")
    assert "no --fp16" in row["error"]


def test_a_built_engine_is_a_model_and_a_target_can_name_its_own(flatout, replay):
    calls = replay("[I] Input binding for x with dimensions 4x3x8x8 is created.\n" + SUMMARY)
    for name in ("gpu.engine", "dla.engine"):
        (flatout.folder / name).write_bytes(b"ftrt and so on")
    (row,) = flatout.bench("gpu.engine")["results"]
    assert (row["target"], row["batch"], row["items_per_second"]) == (
        "trtexec:gpu",
        4,
        approx(1600),
    )
    flatout.bench(
        "gpu.engine",
        "--on",
        "trtexec:dla0,file=dla.engine",
        "--shape",
        "in:0=1x3x8x8",
        "--batch",
        2,
    )
    assert {"--loadEngine=dla.engine", "--shapes='in:0':2x3x8x8"} < set(calls()[-1])
    assert flatout.bench("gpu.engine", "--batch", 4)["results"][0]["batch"] == 4
    assert "built for batch 4" in flatout.failed_bench("gpu.engine", "--batch", 2)[0]["error"]
    assert "built TensorRT engine" in flatout.refusal("bench", "gpu.engine", "--on", "ort:cpu")


def test_a_crash_is_one_failed_row(flatout, replay):
    replay(crashes_on="--streams=2")
    rows = flatout.bench(networks.classifier(), "--on", "trtexec:gpu", "--streams", "1,2")[
        "results"
    ]
    assert [row["status"] for row in rows] == ["ok", "failed"]
    assert "crashed" in rows[1]["error"]


def test_real_logs_replayed(flatout, replay, corpus):
    logs = corpus / "evidence"
    replay((logs / "trtexec/jetson_efficientdet_lite0_fp16.log").read_text())
    (row,) = flatout.bench(networks.classifier(), "--on", "trtexec:gpu")["results"]
    assert (row["items_per_second"], row["device"]) == (approx(24.8341), "NVIDIA Tegra X1")
    (row,) = flatout.failed_bench("model.onnx", "--on", "trtexec:dla0")
    assert "never used dla0" in row["error"]

    # Another help text stands for another version, for which the cached engine will not do.
    replay((logs / "trtexec/dla_excerpt_five_parts.log").read_text(), usage=HELP_8 + " ")
    (row,) = flatout.bench("model.onnx", "--on", "trtexec:dla0")["results"]
    assert (row["accelerator_parts"], row["fallback_layers"]) == (5, 6)

    calls = replay(
        "STARTING!"
        + (logs / "tflite/visionfive2_gpu_delegate.log").read_text().split("STARTING!")[1]
    )
    model = corpus / "models/mobilenet_v1_0.25_128_quant.tflite"
    (row,) = flatout.bench(model, "--on", "benchmark_model:gpu")["results"]
    assert row["latency_ms"]["p50"] == approx(436.08)
    assert {"--use_gpu=true", "--gpu_precision_loss_allowed=false"} < set(calls()[-1])


def test_tune_and_mix_take_tools(flatout, replay):
    calls = replay()
    model = flatout.model(networks.classifier())
    report = flatout.json("tune", model, "--on", "trtexec:gpu", "--budget", 5)
    assert report["recipe"][0].startswith("trtexec --onnx=model.onnx")
    assert any("--useCudaGraph" in call for call in calls())
    report = flatout.json(
        "mix", model, "--on", "trtexec:gpu", "--on", "trtexec:dla0", "--budget", 1
    )
    assert report["best_subset"] == ["trtexec:gpu", "trtexec:dla0"]
    assert any("--duration=3600" in call for call in calls())


def test_what_a_tool_cannot_do_is_refused(flatout, monkeypatch):
    assert "only times" in flatout.refusal(
        "run", *EXAMPLE, "out.png", "--on", "trtexec:gpu", status=2
    )
    assert "dla1" in flatout.refusal("bench", EXAMPLE[0], "--on", "trtexec:dla7", status=2)
    monkeypatch.setenv("FLATOUT_TRTEXEC", "/nowhere")
    (row,) = flatout.failed_bench(networks.classifier(), "--on", "trtexec:gpu")
    assert "FLATOUT_TRTEXEC" in row["error"]


@pytest.mark.slow
def test_an_emitted_script_runs_and_its_log_is_explained(flatout):
    name = "it's $(touch b) 100%.onnx"
    onnx.save(networks.classifier(), flatout.folder / name)
    flags = ["--on", "benchmark_app:cpu", "--batch", "2", "--threads", "1,2", "--emit-script"]
    for script in ("sweep.sh", "sweep.bat"):
        assert flatout.call("tune", name, *flags, script).returncode == 0
    assert '-m "it\'s $(touch b) 100%%.onnx"' in (flatout.folder / "sweep.bat").read_text()
    subprocess.run(["sh", "sweep.sh"], cwd=flatout.folder, check=True, capture_output=True)
    assert ": u8 /" not in (flatout.folder / "sweep.log").read_text()
    found = flatout.explain("sweep.log")
    assert [(run["batch"], run["threads"]) for run in found["results"]] == [(2, 1), (2, 2)]
    assert "thread-scaling" in found.ids
    assert not (flatout.folder / "b").exists()
