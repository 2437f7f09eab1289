"""`tune` on real engines. What it finds fastest is for the benchmarks to judge."""

import json
import os
import shlex

import numpy as np
import onnx
import pytest

import ailments
import networks
from program import EXAMPLE, two_cores

pytestmark = pytest.mark.alone


def tune(flatout, model, *flags, status=0, budget=3):
    result = flatout.call("tune", flatout.model(model), *flags, "--budget", budget, "--json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def test_the_best_is_saved_as_a_plan_that_bench_takes(flatout):
    report = tune(flatout, networks.classifier(1), "--goal", "throughput", "--plan", "plan.json")
    best = report["best"]
    assert (best["rank"], best["settings"]) == (1, report["results"][0]["settings"])
    assert report["frontier"]
    (row,) = flatout.bench("model.onnx", "--plan", "plan.json")["results"]
    assert (row["settings"], row["batch"], row["status"]) == (best["settings"], best["batch"], "ok")


def test_however_short_the_budget_one_setting_is_measured(flatout):
    report = tune(flatout, networks.classifier(), budget="1ms")
    assert (len(report["results"]), report["best"]["status"]) == (1, "ok")


def test_options_and_limits_bound_the_search(flatout):
    flags = ["--on", "ort:cpu,spin=0", "--max-cores", 1, "--batch", "2,5"]
    report = tune(flatout, networks.classifier(), *flags)
    assert all("spin=0" in row["settings"] and row["batch"] in (2, 5) for row in report["results"])
    assert {row["threads"] for row in report["results"] if row["rank"]} == {1}


@two_cores
def test_a_default_that_pins_threads_to_forbidden_cores_is_not_the_best(flatout):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        best = tune(flatout, ailments.convolutions(), "--on", "ort:cpu")["best"]
    finally:
        os.sched_setaffinity(0, allowed)
    assert best["cpu_ms_per_item"] * best["items_per_second"] / 1000 < 1.2


def test_limits_that_nothing_meets_give_the_nearest_and_no_plan(flatout):
    flags = ["--max-p99", "0.001us", "--plan", "plan.json"]
    report = tune(flatout, networks.classifier(), *flags, status=1)
    assert (report["best"], report["nearest"]["status"]) == (None, "ok")
    assert "over" in report["unmet_limits"]
    assert not (flatout.folder / "plan.json").exists()


def test_a_variant_with_wrong_outputs_never_wins(flatout):
    onnx.save(ailments.convolutions(True, 0.5), flatout.folder / "wrong.onnx")
    report = tune(flatout, ailments.convolutions(), "wrong.onnx", "--on", "ort:cpu", budget=8)
    assert {row["model"] for row in report["results"] if row["rank"]} == {"model.onnx"}
    assert "variant-differs" in [finding["id"] for finding in report["findings"]]


@pytest.mark.parametrize("target", ["ort:cpu,pin=1,streams=2", "openvino:cpu", "ort:webgpu"])
def test_the_recipe_runs_as_printed(flatout, monkeypatch, target):
    name = 'it\'s a "model"\\.onnx'
    onnx.save(networks.classifier(), flatout.folder / name)
    monkeypatch.chdir(flatout.folder)
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    made = {}
    exec("\n".join(tune(flatout, name, "--on", target, budget="1ms")["recipe"]), made)
    assert made.keys() & {"session", "sessions", "compiled"}


def test_the_recipe_keeps_nodes_unfused_and_pins_no_two_sessions_to_one_core(flatout):
    target = "ort:cpu,optimize=0,pin=1,threads=4,streams=2"
    recipe = tune(flatout, networks.classifier(), "--on", target, budget="1ms")["recipe"]
    code = "\n".join(line for line in recipe if not line.startswith("#"))
    assert "GraphOptimizationLevel.ORT_DISABLE_ALL" in code
    assert "affinities" not in code


def test_a_tflite_recipe_is_one_safe_command(flatout, corpus):
    name = "a b;$(c).tflite"
    (flatout.folder / name).symlink_to(corpus / "models/mobilenet_v1_0.25_128_quant.tflite")
    report = tune(flatout, name, "--on", "litert:cpu")
    assert shlex.split(report["recipe"][0])[:2] == ["benchmark_model", f"--graph={name}"]
    assert {row["status"] for row in report["results"]} == {"ok"}


@pytest.mark.slow
def test_tuning_for_an_image_sets_tiles_beside_streaming(flatout):
    flags = ["--image", "1500x900", "--plan", "plan.json", "--csv", "table.csv"]
    report = tune(flatout, EXAMPLE[0], *flags, budget=20)
    figures = [row["image"] for row in report["results"]]
    assert {image["tiling"] is None for image in figures} == {True, False}
    order = [(image["estimated"], image["seconds"]) for image in figures]
    assert order == sorted(order)
    assert {row["model"] for row in report["results"]} == {str(EXAMPLE[0])}
    assert (
        flatout.json("run", *EXAMPLE, "out.png", "--plan", "plan.json")["target"]
        == report["best"]["target"]
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--goal", "speed"], "is not latency or throughput"),
        (["--max-p99", "20"], "needs a unit"),
        (["--tile", "512"], "--tile needs --image"),
        (["--image", "900x900", "--rate", "5"], "tuned for 'run'"),
        (["--image", "2000000x9"], "a side may be up to"),
    ],
)
def test_wrong_usage_names_its_cause(flatout, flags, cause):
    assert cause in flatout.refusal("tune", EXAMPLE[0], *flags, status=2)


@pytest.mark.slow
@pytest.mark.parametrize("budget", ["1ms", "4s"])
def test_run_takes_a_tile_plan_within_the_memory_that_it_was_tuned_for(flatout, budget):
    flags = ["--image", "2000x1500", "--memory", "130M", "--on", "ort:cpu", "--plan", "plan.json"]
    tune(flatout, EXAMPLE[0], *flags, budget=budget)
    _, report = flatout.run(EXAMPLE[0], np.zeros((1500, 2000, 3), np.uint8), "--plan", "plan.json")
    assert report["peak_rss_mb"] <= 130


def test_the_threads_that_are_given_are_all_that_is_tried(flatout):
    report = tune(flatout, networks.classifier(), "--threads", 1, "--plan", "plan.json")
    assert "threads=1" in report["best"]["settings"]
    assert {row["threads"] for row in report["results"]} == {1}
    (row,) = flatout.bench("model.onnx", "--plan", "plan.json", "--threads", 2)["results"]
    assert row["threads"] == 2


def test_a_sweep_that_is_cut_short_says_so(flatout):
    report = tune(flatout, networks.classifier(), "--batch", "1..4096", budget="1ms")
    assert any("may hide cliffs" in note for note in report["notes"])
