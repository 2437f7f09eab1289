"""`explain` on the vendors' logs. Those in tests/logs are made up, in the tools' own wording."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from pytest import approx

import networks
from program import EXAMPLE, ROOT

LOGS = ROOT / "tests/logs"


def test_devices_that_contend_are_found_in_a_pasted_terminal(flatout):
    found = flatout.explain(LOGS / "trtexec_together.txt")
    targets = [run["target"].removeprefix("trtexec:") for run in found["results"]]
    assert targets == ["gpu", "dla0", "dla1", "gpu", "dla0"]
    assert found.ids == ["devices-contend", "accelerator-unused", "cannot-tell"]
    assert found.evidence("devices-contend")["cost_per_query_ms"] == approx(3.42, rel=1e-3)


def test_a_slow_gpu_is_explained_from_a_table_and_its_log(flatout):
    found = flatout.explain(ROOT / "examples/threads_and_gpu.csv", LOGS / "label_image.txt")
    assert found.ids == [
        "accelerator-slower-than-cpu",
        "output-differs",
        "thread-scaling",
        "cannot-tell",
    ]
    assert found.evidence("output-differs") == approx(
        {"accelerator_score": 0.784, "cpu_score": 0.765}, abs=1e-3
    )
    assert "evis" in found["findings"][-1]["summary"]


def test_trtexec_7_with_its_implicit_batch_lists_and_profile(flatout):
    found = flatout.explain(LOGS / "trtexec_7.txt")
    (run,) = found["results"]
    assert (run["target"], run["batch"], run["items_per_second"]) == ("trtexec:dla1", 4, 400)
    assert (run["latency_ms"]["p50"], run["compute_ms"]) == approx((9.9, 9.5))
    assert found.ids == ["accelerator-fallback"]
    assert found.evidence(found.ids[0]) == approx(
        {"accelerator_parts": 2, "fallback_layers": 2, "fallback_ms": 3}
    )


def test_trtexec_10_and_11_with_their_own_defaults(flatout):
    found = flatout.explain(LOGS / "trtexec_10_and_11.txt")
    assert [run["options"] for run in found["results"]] == [None, "no copies, CUDA graph"]
    assert sorted(found.ids) == ["launch-bound", "reformat-bound", "throughput-counts-batches"]
    assert found.evidence("throughput-counts-batches")["items_per_second"] == approx(149 * 32)


def test_benchmark_model_with_fallback_and_with_an_unused_delegate(flatout):
    found = flatout.explain(LOGS / "benchmark_model.txt")
    assert [run["target"] for run in found["results"]] == [
        "benchmark_model:gpu",
        "benchmark_model:cpu",
    ]
    assert found.evidence("accelerator-fallback") == approx(
        {"accelerator_parts": 1, "fallback_layers": 2, "fallback_ms": 30}
    )
    assert {"accelerator-unused", "accelerator-slower-than-cpu"} < set(found.ids)


def test_an_nvprof_summary_bounds_the_waiting(flatout):
    found = flatout.explain(LOGS / "nvprof_summary.txt")
    evidence = found.evidence("copy-waits-for-kernels")
    assert [evidence[name] for name in ("call_ms", "waiting_ms", "copy_ms")] == approx(
        [1010, 1000, 3]
    )
    assert "upper bound" in found["findings"][0]["summary"]


def test_tegrastats_shows_throttling_but_not_in_an_idle_gpu(flatout):
    assert (
        flatout.explain(LOGS / "tegrastats.txt").evidence("clocks-throttled")["throttled_mhz"]
        == 612
    )
    idle = (LOGS / "tegrastats.txt").read_text().replace("99%@[612", "0%@[612")
    (flatout.folder / "idle").write_text(idle)
    assert flatout.explain("idle").ids == []


def test_trtexec_times_that_grow_are_throttling(flatout):
    calls = [
        {"startH2dMs": 3 * i, "endD2hMs": 3 * i + 3, "computeMs": 2 + i // 50, "latencyMs": 3}
        for i in range(100)
    ]
    (flatout.folder / "times").write_text(json.dumps(calls))
    found = flatout.explain("times")
    assert found.evidence("clocks-throttled") == approx({"early_ms": 2, "late_ms": 3})
    assert found["results"][0]["items_per_second"] == approx(1000 / 3)


def test_two_logs_are_compared_on_compute_time(flatout):
    (flatout.folder / "other").write_text(
        (LOGS / "trtexec_7.txt").read_text().replace("median: 9.5", "median: 4.75")
    )
    found = flatout.explain(LOGS / "trtexec_7.txt", "--against", "other")
    assert found.evidence("device-time")["ratio"] == approx(2)


@pytest.mark.parametrize("as_json", [False, True])
def test_the_real_benchmark_apps_log_and_report_agree(flatout, as_json):
    onnx.save(networks.classifier(), flatout.folder / "net.onnx")
    command = [
        sys.executable,
        Path(sys.executable).with_name("benchmark_app"),
        "-m",
        "net.onnx",
        "-b",
        "3",
    ]
    command += ["-niter", "20", "-hint", "latency", "-report_type", "average_counters", "-pc"]
    command += ["-report_folder", "reports", *["-json_stats"] * as_json]
    (flatout.folder / "reports").mkdir()
    log = subprocess.run(command, cwd=flatout.folder, capture_output=True, check=True).stdout
    (flatout.folder / "log").write_bytes(log)
    (logged,), (reported,) = (flatout.explain(name)["results"] for name in ("log", "reports"))
    for run in (logged, reported):
        assert (run["target"], run["batch"]) == ("benchmark_app:cpu", 3)
    # The Python tool's JSON counters hold only their first layer.
    for run in [logged] if as_json else [logged, reported]:
        assert "Convolution" in [layer["op"] for layer in run["profile"]["layers"]]
    assert logged["items_per_second"] == approx(reported["items_per_second"], rel=1e-3)


def test_a_real_onnx_runtime_profile_and_fallback_in_one(flatout):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(flatout.folder / "ort")
    session = onnxruntime.InferenceSession(EXAMPLE[0], options)
    for _ in range(40):
        session.run(None, {session.get_inputs()[0].name: np.zeros((1, 3, 32, 32), np.float32)})
    path = Path(session.end_profiling())
    found = flatout.explain(path)
    assert (found.ids, found["results"][0]["target"]) == ([], "ort:cpu")

    events = json.loads(path.read_text())
    nodes = [event["args"] for event in events if "provider" in event["args"]]
    call_us = np.median([event["dur"] for event in events if event["name"] == "model_run"])
    for event in events:
        if event["args"].get("op_name") == "MaxPool":
            # On a busy machine it could take too little of a call to be worth a word.
            event["dur"] = int(call_us / 20)
        elif "provider" in event["args"]:
            event["args"]["provider"] = "CUDAExecutionProvider"
    path.write_text(json.dumps(events))
    pools = sum(node["op_name"] == "MaxPool" for node in nodes) // 40
    evidence = flatout.explain(path).evidence("accelerator-fallback")
    assert (evidence["fallback_layers"], evidence["accelerator_parts"]) == (pools, pools + 1)


def test_flatouts_own_results(flatout):
    flags = ["--on", "ort:cpu", "--on", "ort:webgpu", "--csv", "own.csv"]
    report = flatout.bench(networks.classifier(), *flags)
    (flatout.folder / "own.json").write_text(json.dumps(report))
    for name in ("own.json", "own.csv"):
        rates = [run["items_per_second"] for run in flatout.explain(name)["results"]]
        assert rates == approx([row["items_per_second"] for row in report["results"]])
    assert "software-adapter" in flatout.explain("own.json").ids
    assert flatout.explain(ROOT / "tests/stored/bench_1.json")["results"]


def explain_text(flatout, text):
    (flatout.folder / "log").write_text(text)
    return flatout.explain("log")


def test_runs_in_a_logcat_keep_their_own_settings(flatout):
    run = "I tflite: Graph: [a.tflite]\nI tflite: Num threads: [{}]\n"
    run += "I tflite: Loaded model a.tflite\n"
    run += "I tflite: Inference timings in us: Init: 9, First inference: 9, Inference (avg): {}\n"
    found = explain_text(flatout, run.format(4, 1000) + run.format(1, 3000))
    figures = [(each["threads"], each["latency_ms"]["p50"]) for each in found["results"]]
    assert figures == [(4, 1), (1, 3)]


@pytest.mark.parametrize(
    ("text", "batch"),
    [
        ("[I] Input binding for x with dimensions 8x3x640x640 is created.", 8),
        ("trtexec --onnx=a.onnx \\\n  --shapes=x:8x3x64x64", 8),
        ("trtexec --onnx=a.onnx --shapes=x:3x512x512", 1),
        ("trtexec --onnx=a.onnx --shapes=points:900x32x4,count:1x1", 1),
    ],
)
def test_trtexecs_batch_is_taken_only_from_a_batch(flatout, text, batch):
    (run,) = explain_text(flatout, text + "\n[I] Throughput: 100 qps\n")["results"]
    assert (run["batch"], run["items_per_second"]) == (batch, 100 * batch)


@pytest.mark.parametrize(("rate", "blamed"), [(249, []), (170, ["copy-bound"])])
def test_copies_that_trtexec_hides_behind_compute_get_no_blame(flatout, rate, blamed):
    lines = [f"[I] Throughput: {rate} qps"]
    for name, ms in [("Latency", 5.8), ("H2D Latency", 1.8), ("GPU Compute Time", 4)]:
        lines.append(f"[I] {name}: min = 1 ms, median = {ms} ms")
    assert explain_text(flatout, "\n".join(lines)).ids == blamed


def test_a_boards_start_up_is_not_an_idle_gpu(flatout):
    line = "RAM 1/8MB (lfb 1x4MB) CPU [{}%@1510] GR3D_FREQ {}%\n"
    assert explain_text(flatout, line.format(100, 0) * 40 + line.format(90, 99) * 30).ids == []
    assert explain_text(flatout, line.format(100, 20) * 40).ids == ["device-idle"]
