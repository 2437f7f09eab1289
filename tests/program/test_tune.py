"""`tune` on real engines, and its plans. What it finds fastest is for the benchmarks to judge."""

import json
import os
import shlex

import numpy as np
import onnx
import onnxruntime
import pytest

import ailments
import models
import networks
from builder import Builder
from program import EXAMPLE, ROOT, two_cores
from reference import noise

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
    assert all(row["threads"] == 1 for row in report["results"] if row["rank"])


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


@pytest.mark.parametrize("calls", ["7", "2x2+1", "4+3"])
def test_padded_and_split_calls_give_the_whole_batchs_outputs(flatout, calls):
    flags = [f"--on={engine}:cpu,calls={calls}" for engine in ("ort", "openvino")]
    rows = flatout.bench(networks.text_encoder(), *flags, "--batch", 5)["results"]
    assert [row["reference"]["error"] < 1e-5 for row in rows] == [True, True]


def edited_plan(flatout, model, /, **changes):
    tune(flatout, model, "--on", "ort:cpu", "--plan", "plan.json", budget="1ms")
    path = flatout.folder / "plan.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def test_a_plan_does_not_overrule_the_precision_that_is_asked_for(flatout):
    edited_plan(flatout, networks.denoiser(), settings="openvino:cpu,precision=bf16")
    flags = ["--plan", "plan.json", "--precision", "fp32"]
    message = flatout.refusal("run", "model.onnx", EXAMPLE[1], "o.png", *flags, status=2)
    assert "the plan is for bf16" in message


def test_a_plan_from_another_model_or_machine_is_noticed(flatout):
    edited_plan(
        flatout, networks.classifier(), machine={"processor": "Z80", "cores": 1, "device": ""}
    )
    assert "another machine (Z80" in flatout.bench("model.onnx", "--plan", "plan.json")["notes"][0]
    assert "another model, model.onnx" in flatout.refusal(
        "run", *EXAMPLE, "o.png", "--plan", "plan.json"
    )
    flatout.model(networks.classifier(seed=1))
    assert "another version" in flatout.refusal("bench", "model.onnx", "--plan", "plan.json")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"plan_format": 2}, "from a later flatout"),
        ({"batch": 0}, "its batch is 0"),
        ({"settings": "fast"}, "is not a target"),
        ({"settings": None}, "its settings is null"),
        ({"model": None}, "is not a whole plan"),
    ],
)
def test_a_damaged_plan_names_its_fault(flatout, changes, cause):
    edited_plan(flatout, networks.classifier(), **changes)
    assert cause in flatout.refusal("bench", "model.onnx", "--plan", "plan.json")


def test_stored_results_of_format_1_are_still_a_baseline(flatout):
    flags = ["--on", "ort:cpu", "--threads", 1, "--image", 32]
    report = flatout.bench(EXAMPLE[0], *flags, "--baseline", ROOT / "tests/stored/bench_1.json")
    assert "baseline" in report["findings"][0]["id"]


def test_arithmetic_answers_small_tiles_or_big(flatout):
    flags = [
        "--image",
        "6000x4000",
        "--memory",
        "6G",
        "--tile",
        "128,256,1024,2048",
        "--batch",
        "1,4",
    ]
    tiles = flatout.json("inspect", flatout.model(models.unet32()), *flags)["tiles"]
    rows = {
        (row["tile"]["width"], row["tile"]["height"], row["batch"]): row for row in tiles["options"]
    }
    assert "keeps nothing" in rows[128, 128, 1]["ruled_out"]
    assert "does not fit" in rows[2048, 2048, 4]["ruled_out"]
    assert rows[256, 256, 1]["inner_work_factor"] == 16
    for side, count, inner, whole in [(1024, 35, 1.51, 1.53), (2048, 12, 1.22, 2.10)]:
        row = rows[side, side, 1]
        assert row["columns"] * row["rows"] == count
        assert (row["inner_work_factor"], row["work_factor"]) == pytest.approx(
            (inner, whole), abs=0.006
        )
    assert tiles["chosen"]["divides_evenly"]
    assert tiles["chosen"]["work_factor"] < 1.25


def trimming_upscaler():
    net = Builder()
    x = net.node("Relu", net.conv("x", 3, 8, pads=[0] * 4))
    x = net.node("Reshape", net.conv(x, 8, 12, pads=[0] * 4), net.ints([1, 3, 2, 2, 12, 12]))
    x = net.node("Transpose", x, perm=[0, 1, 4, 2, 5, 3])
    return net.model(net.node("Reshape", x, net.ints([1, 3, 24, 24])), (1, 3, 16, 16))


@pytest.mark.parametrize("model", [EXAMPLE[0], trimming_upscaler()], ids=["unet", "upscaler"])
@pytest.mark.parametrize(("target", "batch"), [("ort:cpu", 1), ("ort:cpu", 5), ("openvino:cpu", 3)])
def test_run_with_a_plans_tiles_is_exact(flatout, model, target, batch):
    pixels = noise(133, 170)
    right, _ = flatout.run(model, pixels)
    edited_plan(flatout, model, settings=target, batch=batch, tile={"width": 90, "height": 70})
    got, report = flatout.run(model, pixels, "--plan", "plan.json")
    assert (report["target"], report["method"]) == (target, "tiled")
    np.testing.assert_allclose(got, right, atol=1e-4 * np.abs(right).max())


def test_the_exported_grid_tiles_exactly_in_ones_own_code(flatout):
    pixels = noise(601, 703, seed=1)
    right, _ = flatout.run(EXAMPLE[0], pixels)
    grid = flatout.json("inspect", EXAMPLE[0], "--image", "703x601", "--memory", "60M")["tiles"][
        "grid"
    ]
    assert min(len(grid["rows"]), len(grid["columns"])) > 1
    session, got = onnxruntime.InferenceSession(EXAMPLE[0]), np.zeros_like(right)
    for row in grid["rows"]:
        for column in grid["columns"]:
            tile = pixels.take(range(*row["input"]), 0, mode="clip").take(
                range(*column["input"]), 1, mode="clip"
            )
            made = session.run(None, {"noisy": tile.transpose(2, 0, 1)[None]})[0][0].transpose(
                1, 2, 0
            )
            got[slice(*row["put"]), slice(*column["put"])] = made[
                slice(*row["take"]), slice(*column["take"])
            ]
    np.testing.assert_allclose(got, right, atol=1e-4)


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
