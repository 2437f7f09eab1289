"""What `bench` measures and reports. No test here depends on how fast anything is."""

import csv
import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from PIL import Image

import networks
from builder import Builder
from program import EXAMPLE

pytestmark = pytest.mark.alone


def ids(report):
    return [finding["id"] for finding in report["findings"] if finding["id"] != "busy-machine"]


def test_alone_it_measures_every_usable_target_but_software(flatout):
    report = flatout.bench(networks.denoiser(), "--image", "48x32")
    assert {row["target"] for row in report["results"]} == {"native:cpu", "openvino:cpu", "ort:cpu"}
    assert (report["format"], report["load"], report["results"][0]["rank"]) == (1, "single", 1)
    for row in report["results"]:
        interval = row["items_per_second_interval"]
        assert 0 < interval["low"] <= row["items_per_second"] <= interval["high"]
        assert (row["status"], row["precision"], row["device_kind"]) == ("ok", "fp32", "cpu")
        assert row["shapes"] == [[1, 3, 32, 48]]
        assert row["reference"]["error"] < 1e-4
        assert row["peak_rss_mb"] > 1
        assert min(row["first_call_ms"], row["compile_ms"], row["cpu_ms_per_item"]) > 0
    assert ids(report) == []


def test_the_native_engine_stays_out_of_what_it_does_not_take_unless_asked(flatout):
    rows = flatout.bench(networks.classifier())["results"]
    assert {row["target"] for row in rows} == {"openvino:cpu", "ort:cpu"}
    assert [row["reference"]["top1_agreement"] for row in rows] == [1, 1]
    assert "native engine" in flatout.failed_bench("model.onnx", "--on", "native:cpu")[0]["error"]


def test_the_text_has_a_row_for_each_target_and_a_verdict(flatout):
    model = flatout.model(networks.classifier())
    text = flatout.call("bench", model, "--budget", "0.2", "--profile").stdout
    assert "model.onnx: 1x3x16x16, one call at a time" in text
    assert all(word in text for word in ("items/s", "openvino:cpu", "ort:cpu", "GFLOP/s of peak"))
    assert any(words in text for words in ("is the fastest", "A tie", "Undecided"))


def test_lists_and_ranges_make_a_sweep_that_counts_items(flatout):
    flags = ["--on", "ort:cpu", "--batch", "1..3,8", "--threads", "1,2", "--streams", "1,2"]
    report = flatout.bench(networks.classifier(), *flags)
    assert report["load"] == "saturated"
    settings = {(row["batch"], row["threads"], row["streams"]) for row in report["results"]}
    assert settings == {(b, t, s) for b in (1, 2, 3, 8) for t, s in [(1, 1), (2, 1), (2, 2)]}
    for row in report["results"]:
        seconds = sum(block["seconds"] for block in row["blocks"])
        assert row["items_per_second"] == pytest.approx(row["calls"] * row["batch"] / seconds)


def test_a_saturated_load_takes_a_stream_for_each_thread(flatout):
    flags = ["--load", "saturated", "--threads", 2, "--image", "16"]
    rows = flatout.bench(networks.denoiser(), *flags)["results"]
    assert [(row["streams"], row["status"]) for row in rows] == [(2, "ok")] * 3


@pytest.mark.parametrize("load", ["paced", "poisson"])
def test_a_rate_that_cannot_be_kept_shows_as_a_growing_queue(flatout, load):
    flags = ["--on", "ort:cpu", "--load", load, "--rate", "1e8"]
    report = flatout.bench(networks.classifier(), *flags)
    waits = [block["p50_ms"] for block in report["results"][0]["blocks"]]
    assert waits == sorted(waits)
    assert waits[-1] > 100
    assert ids(report) == ["cannot-keep-up"]


def test_a_paced_load_never_runs_ahead_of_its_rate(flatout):
    flags = ["--on", "ort:cpu", "--rate", "100Hz", "--batch", 2, "--trace", "trace.json"]
    assert flatout.bench(networks.classifier(), *flags)["results"][0]["items_per_second"] < 100.01
    events = json.loads((flatout.folder / "trace.json").read_text())["traceEvents"]
    gaps = np.diff([event["ts"] for event in events if event["ph"] == "X"])
    assert np.median(gaps) >= 19_990


@pytest.mark.parametrize("batch", [1, 2])
def test_a_fixed_batch_is_freed_where_the_outputs_prove_it_right(flatout, batch):
    rows = flatout.bench(networks.classifier(batch), "--batch", 6)["results"]
    assert [(row["status"], row["shapes"][0][0]) for row in rows] == [("ok", 6)] * 2


def test_a_class_token_is_repeated_for_a_freed_batch(flatout):
    net = Builder()
    token = net.node("Expand", net.he((1, 1, 4), 1), net.ints([1, 1, 4]))
    x = net.node("Concat", token, net.node("Reshape", "x", net.ints([1, 6, 4])), axis=1)
    rows = flatout.bench(net.model(x, (1, 24)), "--batch", 5)["results"]
    assert [row["reference"]["error"] for row in rows] == [0, 0]


def mixes_items(batch):
    net = Builder()
    return net.model(net.node("Sub", "x", net.node("ReduceMean", "x")), (batch, 8))


def test_a_fixed_batch_whose_items_would_mix_is_refused(flatout):
    rows = flatout.bench(mixes_items(1), "--on", "ort:cpu", "--batch", "1,4")["results"]
    assert [(row["batch"], row["status"]) for row in rows] == [(1, "ok"), (4, "failed")]
    assert "batch is fixed at 1, and cannot be freed" in rows[1]["error"]
    assert rows[1]["items_per_second"] is rows[1]["latency_ms"]["p50"] is rows[1]["rank"] is None


def test_a_free_batch_whose_items_mix_is_checked_as_a_whole(flatout):
    rows = flatout.bench(mixes_items("n"), "--batch", 4)["results"]
    assert [row["reference"]["agrees"] for row in rows] == [True, True]


def test_several_inputs_of_integers_with_free_sizes_and_external_weights(flatout):
    path = flatout.folder / "a folder/m.onnx"
    path.parent.mkdir()
    onnx.save(
        networks.text_encoder(), path, save_as_external_data=True, size_threshold=64, location="w"
    )
    rows = flatout.bench(path, "--shape", "length:9", "--batch", 3)["results"]
    assert [(row["status"], row["shapes"]) for row in rows] == [("ok", [[3, 9], [3, 9], []])] * 2
    assert "never overwritten" in flatout.refusal("bench", path, "--csv", path.with_name("w"))
    path.with_name("w").unlink()
    assert "weights file 'w' is missing" in flatout.refusal("bench", path)


def model_that_needs(value, kind, shape):
    net, output = networks.insisting_on(value)
    return networks.with_ports(net, [("x", kind, shape)], [output])


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2", "i8", "u1"])
def test_an_array_reaches_the_model(flatout, dtype):
    array = np.zeros((5, 2, 3), dtype, order="F")
    array[:, 1, 0] = 77
    np.save(flatout.folder / "a=b.npy", array)
    model = model_that_needs(77, TensorProto.FLOAT, [1, 2, "k"])
    (row,) = flatout.bench(model, "--on", "ort:cpu", "--input", "x=a=b.npy")["results"]
    assert (row["shapes"], row["reference"]["items"]) == ([[1, 2, 3]], 5)
    assert "out of data bounds" in flatout.failed_bench(model, "--on", "ort:cpu")[0]["error"]


@pytest.mark.parametrize(
    ("kind", "shape", "value", "ran"),
    [
        (TensorProto.UINT8, [1, 8, 8, 3], 200, [1, 8, 8, 3]),
        (TensorProto.INT8, [1, 3, 64, 64], 72, [1, 3, 64, 64]),
        (TensorProto.UINT8, ["n", 1, "h", "w"], 91, [1, 1, 20, 30]),
        (TensorProto.FLOAT, [3, "h", "w"], 1, [3, 20, 30]),
    ],
)
def test_an_image_reaches_the_model_in_its_layout_and_range(flatout, kind, shape, value, ran):
    Image.new("RGB", (30, 20), (200, 50, 20)).save(flatout.folder / "a.png")
    flags = ["--on", "ort:cpu", "--input", "a.png"]
    assert flatout.bench(model_that_needs(value, kind, shape), *flags)["results"][0]["shapes"] == [
        ran
    ]


def test_an_array_that_does_not_fit_is_named(flatout):
    model = flatout.model(networks.text_encoder())
    for array, cause in [
        (np.ones((1, 2, 3)), "is 1x2x3, and input 'ids' is ?x?"),
        (np.full((1, 2), 0.5), "holds 0.5, and input 'ids' is int64"),
        (np.array([["a"]]), "not plain numbers"),
    ]:
        np.save(flatout.folder / "a.npy", array)
        assert cause in flatout.refusal("bench", model, "--input", "ids=a.npy")


def test_outputs_that_disagree_with_the_reference_never_win(flatout):
    report = flatout.bench(networks.denoiser(), "--image", 32, "--tolerance", "1e-12")
    assert [row["target"] for row in report["results"] if row["rank"]] == ["ort:cpu"]
    assert {row["status"] for row in report["results"][1:]} == {"wrong"}
    assert set(ids(report)) == {"wrong-output"}


def test_a_random_model_is_measured_and_not_blamed(flatout):
    net = Builder()
    report = flatout.bench(
        net.model(net.node("Add", "x", net.node("RandomNormalLike", "x")), (1, 9))
    )
    assert [(row["status"], row["reference"]) for row in report["results"]] == [("ok", None)] * 2
    assert "other outputs each time" in report["notes"][0]


def test_variants_are_compared_with_the_first_model(flatout):
    onnx.save(networks.halved(networks.classifier()), flatout.folder / "half.onnx")
    onnx.save(networks.classifier(seed=1), flatout.folder / "other.onnx")
    report = flatout.bench(networks.classifier(), "half.onnx", "other.onnx")
    rows = {(row["model"], row["target"]): row for row in report["results"]}
    for target in ("ort:cpu", "openvino:cpu"):
        assert rows["model.onnx", target]["first_model"] is None
        assert 0 < rows["half.onnx", target]["first_model"]["error"] < 0.01
        assert rows["half.onnx", target]["precision"] in ("fp16", "fp32")
        assert not rows["other.onnx", target]["first_model"]["agrees"]
    assert all(row["rank"] for row in rows.values())
    assert set(ids(report)) == {"variant-differs"}


def test_a_variant_with_more_samples_is_compared_on_the_same_items(flatout):
    def corner():
        net = Builder()
        part = net.node("Slice", "x", net.ints([0, 0]), net.ints([4, 4]), net.ints([2, 3]))
        # Three samples of this size are kept in fp32, and seven in fp16.
        return net.model(part, ("batch", 1, 2100, 2100))

    onnx.save(networks.halved(corner()), flatout.folder / "half.onnx")
    report = flatout.bench(corner(), "half.onnx", "--on", "ort:cpu", "--batch", 4)
    (half,) = [row for row in report["results"] if row["model"] == "half.onnx"]
    assert half["first_model"]["error"] < 0.001


def test_a_precision_that_did_not_run_is_not_reported(flatout):
    report = flatout.bench(networks.classifier(), "--on", "ort:cpu", "--precision", "bf16")
    assert (report["results"][0]["precision"], ids(report)) == ("fp32", ["precision-not-used"])


def test_a_profile_has_each_layers_kernel_and_arithmetic(flatout):
    flags = ["--image", "128", "--profile", "--trace", "trace.json"]
    for row in flatout.bench(networks.denoiser((1, 3, 128, 128)), *flags)["results"]:
        layers = row["profile"]["layers"]
        assert all(layer["kernel"] and layer["device"] == "CPU" for layer in layers)
        flops = [1e6 * layer["gflops"] * layer["ms"] for layer in layers if layer["gflops"]]
        assert flops[0] == pytest.approx(2 * 128 * 128 * 27 * 16)
        assert row["profile"]["peak_gflops"] > 0
    events = json.loads((flatout.folder / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "process_name" for event in events) == 3
    ends = {}
    for event in (event for event in events if event["ph"] == "X"):
        assert event["ts"] >= ends.get((event["pid"], event["tid"]), 0)
        ends[event["pid"], event["tid"]] = event["ts"] + event["dur"]
    assert len(ends) == 6


def test_the_table_keeps_text_as_text(flatout):
    name = '=1+1,"a".onnx'
    onnx.save(networks.classifier(), flatout.folder / name)
    (row,) = flatout.bench(name, "--on", "ort:cpu", "--csv", "out.csv")["results"]
    (saved,) = csv.DictReader((flatout.folder / "out.csv").read_text().splitlines())
    assert saved["model"] == "'" + name
    assert float(saved["items_per_second"]) == row["items_per_second"]
    assert float(saved["reference_top1_agreement"]) == 1


def scaled_baseline(flatout, factor):
    report = flatout.bench(networks.classifier(), "--on", "ort:cpu")
    row = report["results"][0]
    row["items_per_second"] *= factor
    row["items_per_second_interval"] = dict.fromkeys(["low", "high"], row["items_per_second"])
    for block in row["blocks"]:
        block["seconds"] /= factor
    (flatout.folder / "old.json").write_text(json.dumps(report), encoding="utf-8-sig")
    return ["model.onnx", "--on", "ort:cpu", "--baseline", "old.json", "--fail-if-slower", "5%"]


def test_a_baseline_gates_on_a_slowdown(flatout):
    assert ids(flatout.bench(*scaled_baseline(flatout, 1e-4))) == ["against-baseline"]
    result = flatout.call("bench", *scaled_baseline(flatout, 1e4), "--budget", "0.3", "--json")
    assert (result.returncode, ids(json.loads(result.stdout))) == (1, ["slower-than-baseline"])
    assert "slower than the baseline" in result.stderr


def test_a_gate_that_compares_nothing_fails(flatout):
    result = flatout.call("bench", *scaled_baseline(flatout, 1), "--batch", 2, "--budget", "0.1")
    assert (result.returncode, "no row of the baseline" in result.stderr) == (1, True)
    (flatout.folder / "old.json").write_text('{"format": 1}')
    assert "old.json: is not what" in flatout.refusal(
        "bench", "model.onnx", "--baseline", "old.json"
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--batch", "0"], "--batch: '0' is not a whole number"),
        (["--batch", "8..2"], "runs backwards"),
        (["--on", "tensorrt:gpu"], "is not a target"),
        (["--on", "ort:cpu,openvino:cpu"], "an --on of its own"),
        (["--on", "openvino:cpu,thread=2"], "no option 'thread'"),
        (["--on", "litert:external"], "needs delegate=PATH"),
        (["--shape", "input=1x3x8x8"], "has no input 'input'; it has noisy"),
        (["--shape", "3x8x8"], "cannot be 3x8x8"),
        (["--load", "poisson"], "needs a --rate"),
        (["--load", "single", "--streams", 2], "takes no streams"),
        (["--threads", 1, "--streams", 2], "fewer threads than streams"),
        (["--precision", "half"], "is not a precision"),
        (["--budget", "soon"], "is not a time"),
        (["--fail-if-slower", "5%"], "needs a --baseline"),
        (["--fail-if-slower", "5"], "is not a share"),
        (["--batch", "1..9999", "--threads", "1..1024"], "over 512 rows"),
    ],
)
def test_wrong_usage_names_its_cause(flatout, flags, cause):
    assert cause in flatout.refusal("bench", EXAMPLE[0], *flags, status=2)


def test_a_gate_refuses_a_baseline_of_other_shapes(flatout):
    report = flatout.bench(networks.denoiser(), "--on", "ort:cpu", "--image", 64)
    (flatout.folder / "old.json").write_text(json.dumps(report))
    flags = ["--on", "ort:cpu", "--image", 8, "--baseline", "old.json"]
    assert flatout.bench("model.onnx", *flags, status=1)["results"][0]["status"] == "ok"


def test_a_decoder_starts_with_an_empty_cache(flatout):
    net = Builder()
    output = net.node("Mul", net.node("Concat", "past", "new", axis=1), "mask")
    names = {"new": "sequence", "past": "past_sequence", "mask": "past_sequence + sequence"}
    inputs = [(name, TensorProto.FLOAT, ["batch", size]) for name, size in names.items()]
    model = networks.with_ports(net, inputs, [output])
    assert flatout.bench(model)["results"][0]["shapes"] == [[1, 128], [1, 0], [1, 128]]
    flags = ["--shape", "sequence=1,past_sequence=7"]
    assert flatout.bench(model, *flags)["results"][0]["shapes"] == [[1, 1], [1, 7], [1, 8]]


def test_bytes_that_are_only_cast_are_not_called_int8(flatout):
    net = Builder()
    output = net.node("Tanh", net.node("Cast", "x", to=TensorProto.FLOAT))
    model = networks.with_ports(net, [("x", TensorProto.UINT8, [1, 64])], [output])
    assert {row["precision"] for row in flatout.bench(model)["results"]} == {"fp32"}
