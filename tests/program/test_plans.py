"""Plans and their settings, as `run` and `bench` take them."""

import json

import numpy as np
import pytest

import networks
from builder import Builder
from program import EXAMPLE, ROOT
from reference import noise


@pytest.mark.parametrize("calls", ["7", "2x2+1", "4+3"])
def test_padded_and_split_calls_give_the_whole_batchs_outputs(flatout, calls):
    flags = [f"--on={engine}:cpu,calls={calls}" for engine in ("ort", "openvino")]
    rows = flatout.bench(networks.text_encoder(), *flags, "--batch", 5)["results"]
    assert [row["reference"]["error"] < 1e-5 for row in rows] == [True, True]


def edited_plan(flatout, model, /, **changes):
    flatout.json("tune", flatout.model(model), "--on=ort:cpu", "--plan=plan.json", "--budget=1ms")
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
