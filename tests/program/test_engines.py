"""Each real engine, found or missing, on the devices that a machine without a GPU has."""

import os
import subprocess

import numpy as np
import openvino
import pytest

import ailments
import networks
from builder import Builder
from program import BINARY, EXAMPLE, ROOT, two_cores
from reference import noise

CLASSIC = ROOT / ".venv/wheels/pymicro_wakeword/lib/libtensorflowlite_c.so"
DELEGATE = (
    f"litert:external,library={CLASSIC},delegate={BINARY.parent.parent}/lib/libtest_delegate.so"
)
VARIABLES = ["FLATOUT_ONNXRUNTIME", "FLATOUT_OPENVINO", "FLATOUT_LITERT", "FLATOUT_TFLITE"]


@pytest.fixture
def mobilenet(corpus):
    return corpus / "models/mobilenet_v1_0.25_128_quant.tflite"


def devices(flatout):
    return {device["target"]: device for device in flatout.json("devices")["devices"]}


def test_devices_lists_what_is_found_and_how_to_get_the_rest(flatout):
    found = devices(flatout)
    for target in ("native:cpu", "ort:cpu", "openvino:cpu", "litert:cpu"):
        assert (found[target]["usable"], found[target]["device_kind"]) == (True, "cpu")
    for target in ("ort:webgpu", "litert:gpu"):
        assert (found[target]["usable"], found[target]["device_kind"]) == (True, "software")
    assert "pip install onnxruntime-gpu" in found["ort:cuda"]["install"]
    assert "(software)" in flatout.call("devices").stdout


def test_an_engine_that_crashes_when_it_is_looked_for_is_not_left_out_silently(
    flatout, monkeypatch
):
    library = flatout.folder / "crashing.so"
    source = "[[gnu::constructor]] void crash() { __builtin_abort(); }"
    subprocess.run(
        ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library],
        input=source,
        text=True,
        check=True,
    )
    monkeypatch.setenv("FLATOUT_OPENVINO", str(library))
    report = flatout.bench(networks.classifier())
    assert "ort:cpu" in [row["target"] for row in report["results"]]
    assert any(note.startswith("openvino:cpu is left out: ") for note in report["notes"])


def test_with_no_engine_installed_each_says_why_and_the_native_one_runs(flatout, monkeypatch):
    for variable in VARIABLES:
        monkeypatch.setenv(variable, "/absent/library.so")
    found = devices(flatout)
    assert [target for target, device in found.items() if device["usable"]] == ["native:cpu"]
    for target, wheel in [("ort", "onnxruntime"), ("openvino", "openvino"), ("litert", "ai-edge")]:
        assert "/absent/library.so: cannot open" in found[f"{target}:cpu"]["reason"]
        assert f"pip install {wheel}" in found[f"{target}:cpu"]["install"]
    assert [row["target"] for row in flatout.bench(networks.denoiser())["results"]] == [
        "native:cpu"
    ]
    assert "no engine here" in flatout.call("bench", flatout.model(networks.classifier())).stderr


def test_a_library_that_is_something_else_is_refused(flatout, monkeypatch):
    for variable in VARIABLES:
        monkeypatch.setenv(variable, "libm.so.6")
    found = devices(flatout)
    assert [target for target, device in found.items() if device["usable"]] == ["native:cpu"]
    assert "another interface" in found["litert:cpu"]["reason"]


def test_another_engine_is_the_reference_where_the_first_is_missing(flatout, monkeypatch):
    monkeypatch.setenv("FLATOUT_ONNXRUNTIME", "/absent/library.so")
    (row,) = flatout.bench(networks.classifier(1), "--batch", 2)["results"]
    assert (row["target"], row["reference"]["agrees"]) == ("openvino:cpu", True)


@pytest.mark.parametrize("target", ["ort:cuda", "ort:tensorrt", "openvino:npu", "ort:qnn"])
def test_asking_for_a_device_that_is_absent_is_an_error(flatout, target):
    if devices(flatout).get(target, {}).get("usable"):
        pytest.skip("this machine has it")
    rows = flatout.failed_bench(networks.classifier(), "--on", "ort:cpu", "--on", target)
    assert [(row["target"], row["status"]) for row in rows] == [
        ("ort:cpu", "ok"),
        (target, "failed"),
    ]


def test_a_dla_in_fp32_is_refused_rather_than_run_on_the_gpu(flatout):
    (row,) = flatout.failed_bench(networks.classifier(), "--on", "ort:tensorrt,dla=0")
    assert "only in fp16 or int8" in row["error"]


def test_webgpu_is_labelled_and_tells_its_fallback_and_copies(flatout):
    report = flatout.bench(ailments.with_fallback(), "--on", "ort:webgpu", "--profile")
    (row,) = report["results"]
    assert (row["device_kind"], row["precision"], row["status"]) == ("software", "fp32", "ok")
    assert row["fallback_nodes"] == ["Det 'det1'"]
    assert min(row["copy_in_ms"], row["copy_out_ms"]) > 0
    assert {layer["device"] for layer in row["profile"]["layers"]} == {"WebGpu", "CPU"}
    findings = {finding["id"]: finding["evidence"] for finding in report["findings"]}
    assert findings["accelerator-fallback"].pop("fallback_ms") > 0
    assert findings["accelerator-fallback"] == {"accelerator_parts": 2, "fallback_layers": 1}
    assert "software-adapter" in findings


def test_a_gpu_that_takes_no_node_is_an_error(flatout):
    net = Builder()
    (row,) = flatout.failed_bench(net.model(net.node("Det", "x"), (1, 3, 3)), "--on", "ort:webgpu")
    assert "took none of the model's nodes" in row["error"]


def test_without_an_adapter_webgpu_is_an_error(flatout, monkeypatch):
    for variable in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(variable, os.devnull)
    (row,) = flatout.failed_bench(networks.classifier(), "--on", "ort:webgpu")
    assert "Vulkan found no adapter" in row["error"]


def test_an_engines_own_options_are_passed_through(flatout):
    good = ["ort:cpu,session.intra_op.allow_spinning=0,pin=1", "openvino:cpu,ENABLE_CPU_PINNING=NO"]
    flags = [word for target in [*good, "openvino:cpu,NO_SUCH=1"] for word in ("--on", target)]
    rows = flatout.failed_bench(networks.classifier(), *flags)
    assert {row["target"] for row in rows if row["status"] == "ok"} == set(good)
    assert "NO_SUCH" in rows[2]["error"]


def test_openvino_reads_its_own_files(flatout):
    path = flatout.folder / "model.xml"
    source = openvino.Core().read_model(networks.text_encoder().SerializeToString())
    source.input("gain").tensor.set_names(set())
    openvino.save_model(source, path, compress_to_fp16=False)
    flags = ["--shape", "ids[2,5],mask[2,5]", "--streams", 2]
    (row,) = flatout.bench(path, *flags)["results"]
    assert (row["target"], row["batch"], row["reference"]["agrees"]) == ("openvino:cpu", 2, True)
    assert "which ort:cpu does not read" in flatout.refusal("bench", path, "--on", "ort:cpu")
    path.with_suffix(".bin").unlink()
    assert "'model.bin' is missing" in flatout.refusal("bench", path)


def test_a_quantised_tflite_model_runs_on_both_engines_at_a_freed_batch(flatout, mobilenet):
    rows = {
        row["target"]: row for row in flatout.bench(mobilenet, "--batch", 3, "--profile")["results"]
    }
    assert {target: row["status"] for target, row in rows.items()} == {
        "litert:cpu": "ok",
        "openvino:cpu": "ok",
    }
    assert (rows["litert:cpu"]["precision"], rows["litert:cpu"]["reference"]["error"]) == (
        "int8",
        0,
    )
    first = next(layer for layer in rows["litert:cpu"]["profile"]["layers"] if layer["gflops"])
    assert 1e6 * first["gflops"] * first["ms"] == pytest.approx(3 * 2 * 64 * 64 * 8 * 27)


@pytest.mark.alone
@two_cores
def test_litert_really_uses_the_threads_that_it_is_given(flatout, corpus):
    model = corpus / "models/mobilenet_v1_0.75_192_quant.tflite"
    (row,) = flatout.bench(model, "--on", "litert:cpu,threads=2", "--budget", 1)["results"]
    assert row["cpu_ms_per_item"] > 1.2 * 1000 / row["items_per_second"]


def test_litert_takes_a_software_adapter_for_its_gpu_only_when_told_to(flatout, mobilenet):
    rows = flatout.failed_bench(mobilenet, "--on", "litert:gpu", "--on", "litert:gpu,software=1")
    assert (rows[0]["device_kind"], rows[0]["accelerator_parts"]) == ("software", 1)
    assert rows[0]["reference"]["agrees"]
    assert "only the software adapter" in rows[1]["error"]


def test_a_boards_own_library_stands_in_for_litert(flatout, mobilenet, monkeypatch):
    monkeypatch.setenv("FLATOUT_LITERT", "/absent/library.so")
    monkeypatch.setenv("FLATOUT_TFLITE", str(CLASSIC))
    (row,) = flatout.bench(mobilenet, "--on", "litert:cpu,threads=1", "--batch", 2)["results"]
    assert (row["status"], row["engine_version"][:2]) == ("ok", "2.")


def test_an_external_delegate_tells_what_it_left_on_the_cpu(flatout, mobilenet):
    targets = [f"{DELEGATE},from={CLASSIC}", f"{DELEGATE},takes=nothing", DELEGATE]
    rows = flatout.failed_bench(mobilenet, "--threads", 1, *(f"--on={each}" for each in targets))
    assert rows[0]["reference"]["agrees"]
    assert rows[0]["accelerator_parts"] >= 1
    assert 0 < rows[0]["fallback_layers"] == len(rows[0]["fallback_nodes"]) < 5
    assert "could not put any of it on the delegate" in rows[1]["error"]
    assert "needs from=LIBRARY" in rows[2]["error"]


def test_run_feeds_a_boards_library_bytes_and_its_delegate_only_the_users_options(flatout, corpus):
    model = corpus / "models/deeplabv3_mnv2_dm05_pascal_quant.tflite"
    pixels = np.full((40, 40, 3), 128, np.uint8)
    expected, _ = flatout.run(model, pixels, "--on", "litert:cpu")
    result, report = flatout.run(model, pixels, "--on", f"{DELEGATE},from={CLASSIC}")
    assert (result.shape, report["target"]) == ((40, 40, 1), "litert:external")
    assert np.mean(result == expected) > 0.9


def test_a_damaged_tflite_file_is_refused_before_an_engine_sees_it(flatout, mobilenet):
    (flatout.folder / "cut.tflite").write_bytes(mobilenet.read_bytes()[:200_000])
    assert "cut.tflite: is a truncated or damaged" in flatout.refusal("bench", "cut.tflite")


@pytest.mark.slow
def test_every_corpus_model_agrees_on_every_engine(flatout, corpus):
    for model in sorted((corpus / "models").iterdir()):
        rows = flatout.bench(model, "--budget", "0.05")["results"]
        assert len(rows) >= 2
        assert [row["error"] or row["status"] for row in rows] == ["ok"] * len(rows), model


@pytest.mark.parametrize("target", ["openvino:cpu", "ort:webgpu"])
def test_run_gives_the_same_image_on_any_engine_that_reads_onnx(flatout, target):
    pixels = noise(70, 90)
    right, _ = flatout.run(EXAMPLE[0], pixels)
    got, report = flatout.run(EXAMPLE[0], pixels, "--on", target, "--tile", 48)
    assert (report["target"], report["method"], report["exact"]) == (target, "tiled", True)
    np.testing.assert_allclose(got, right, atol=1e-4)


def test_run_refuses_a_target_that_reads_no_onnx(flatout):
    assert "ONNX" in flatout.refusal("run", *EXAMPLE, "out.png", "--on", "litert:cpu", status=2)
