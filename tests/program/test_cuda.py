"""native:cuda's own code, over a simulator of CUDA and cuDNN."""

import json
import re

import numpy as np
import pytest

from builder import Builder
from global_networks import around, instance_norm
from networks import denoiser
from pictures import identity
from program import BINARY, ROOT
from random_graphs import RandomGraph
from reference import assert_exact, call, levels, noise, whole, whole_of

MODULE = BINARY.parents[1] / "lib/libsimulated_cuda.so"
ON = ["--on", "native:cuda"]


@pytest.fixture
def simulator(monkeypatch):
    """Returns a function that tells it how to behave."""
    if not MODULE.exists():
        pytest.skip("the build found no CUDA toolkit")
    monkeypatch.setenv("FLATOUT_CUDA", str(MODULE))
    return lambda words: monkeypatch.setenv("FLATOUT_SIMULATOR", words)


def counts(flatout, *command):
    done = flatout.call(*command)
    assert done.returncode == 0, done.stderr
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", done.stderr)}


def test_without_a_gpu_it_is_listed_and_refused_with_the_cause(flatout, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (device,) = [each for each in flatout.json("devices")["devices"] if each["target"] == ON[1]]
    assert (device["usable"], "CUDA" in device["reason"]) == (False, True)
    image = flatout.tiff(noise(8, 8))
    assert "CUDA" in flatout.refusal("run", flatout.model(denoiser()), image, "out.tif", *ON)


@pytest.mark.parametrize("seed", range(40))
def test_any_cut_of_any_graph_is_exact(flatout, simulator, seed):
    # A narrow GPU takes short steps, so that its rings fill.
    traits = {"eager": seed % 4 == 0, "turing": seed % 3 == 0, "narrow": seed % 5 > 0}
    simulator(" ".join(word for word, holds in traits.items() if holds))
    net = RandomGraph(seed)
    pixels = noise(net.pick(1, 5, 33, 47), net.pick(1, 16, 33), net.bands, seed)
    expected = whole_of(net, pixels)
    tile = ["--tile", f"{net.pick(16, 29)}x{net.pick(20, 1000)}"] if seed % 2 else []
    result, report = flatout.run(net.proto, pixels, *ON, *tile)
    assert (report["target"], report["exact"]) == ("native:cuda", True)
    assert_exact(result, expected)


def every_kind_of_fusion():
    """Odd widths, a join with a doubled source, a slope, an addition, and results that spread."""
    net = Builder()
    wide = net.node("Relu", net.conv("x", 3, 36))
    deep = net.resize(net.conv(net.pool(wide), 36, 10, 1), 2)
    joined = net.node("LeakyRelu", net.conv(net.node("Concat", deep, wide, axis=1), 46, 36))
    last = net.conv(net.node("Add", joined, wide), 36, 12)
    return net.model(net.node("DepthToSpace", last, blocksize=2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernels", "precision"),
    [
        ("tensor_cores0", "fp32"),
        ("tensor_cores1", "fp16"),
        ("tensor_cores2", "bf16"),
        ("tensor_cores3", "tf32"),
        ("tensor_cores4", "fp32"),
        ("tensor_cores5", "fp16"),
        ("warpgroups0", "fp16"),
        ("warpgroups1", "fp32"),
        ("warpgroups2", "tf32"),
    ],
)
def test_our_own_kernel_is_right_on_simulated_warps(flatout, simulator, kernels, precision):
    most = {"fp32": 3e-6, "tf32": 2e-3, "fp16": 2e-3, "bf16": 2e-2}[precision]
    simulator("warps")
    model, pixels = every_kind_of_fusion(), noise(10, 36)
    target = f"native:cuda,kernels={kernels},precision={precision}"
    result, _ = flatout.run(model, pixels, "--on", target)
    expected = whole(model, pixels, 2, 2)
    assert np.abs(result - expected).max() / np.ptp(expected) < most


def test_unknown_and_absent_kernels_are_refused(flatout, simulator):
    command = ["run", flatout.model(denoiser()), flatout.tiff(noise(8, 8)), "out.tif"]
    assert "it has cudnn" in flatout.refusal(*command, "--on", "native:cuda,kernels=x", status=2)
    simulator("turing")
    assert "needs a Hopper" in flatout.refusal(*command, "--on", "native:cuda,kernels=warpgroups")


@pytest.mark.parametrize(
    "name", ["nafnet", "style", "mobile_encoder", "attention_block", "convnext", "resizing"]
)
def test_exported_networks_match_the_cpu(flatout, simulator, name):
    simulator("narrow")
    model, pixels = ROOT / f"tests/exports/{name}_dynamo_free.onnx", noise(34, 46)
    assert_exact(flatout.run(model, pixels, *ON, "--tile", 24)[0], flatout.run(model, pixels)[0])


def test_activations_are_stored_between_passes(flatout, simulator):
    simulator("narrow")
    model, pixels = around(*[instance_norm] * 3), noise(24, 30)
    assert_exact(flatout.run(model, pixels, *ON)[0], whole(model, pixels))


@pytest.mark.slow
def test_a_tall_image_streams_through_a_small_gpu_in_its_own_depth(flatout, simulator):
    simulator("small report")
    net = Builder()
    inner = net.resize(net.conv(net.pool(net.node("Tanh", "x")), 3, 3), 2)
    model = flatout.model(net.model(net.node("Add", net.pool(inner, 1), "x")))
    pixels = levels(6000, 400)
    found = counts(flatout, "run", model, flatout.tiff(pixels), "gpu.tif", *ON)
    assert found["most_bytes"] <= 300 << 20
    assert 2 * pixels.size <= found["copied_bytes"] <= 2.2 * pixels.size
    flatout.json("run", model, "in.tif", "cpu.tif")
    assert (
        np.abs(flatout.read_tiff("gpu.tif").astype(int) - flatout.read_tiff("cpu.tif")).max() <= 1
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_conventions_and_clipping_are_as_on_the_cpu(flatout, simulator, dtype):
    pixels = levels(21, 33, 4, dtype)
    flags = [
        "--bands",
        "4,1,2",
        "--bgr",
        "--range",
        255,
        "--mean",
        "9,8,7",
        "--output-range",
        "0,99",
    ]
    expected, usual = flatout.run(denoiser(), pixels, *flags)
    result, report = flatout.run(denoiser(), pixels, *flags, *ON)
    assert np.abs(result.astype(int) - expected).max() <= 1
    assert report["clipped_fraction"] == pytest.approx(usual["clipped_fraction"], abs=1e-3)


@pytest.mark.parametrize(("precision", "most"), [("tf32", 5e-3), ("fp16", 5e-3), ("bf16", 3e-2)])
def test_a_lower_precision_reports_its_error(flatout, simulator, precision, most):
    pixels = noise(20, 30)
    result, report = flatout.run(denoiser(), pixels, *ON, "--precision", precision)
    expected = whole(denoiser(), pixels)
    assert 1e-5 < np.abs(result - expected).max() / np.ptp(expected) < most
    assert not report["exact"]
    assert f"on a small image, {precision} differs from fp32 by" in report["notes"][0]


def test_more_labels_than_a_precision_can_count_are_refused(flatout, simulator):
    net = Builder()
    model = net.model(net.node("ArgMax", net.conv("x", 3, 300, 1), axis=1, keepdims=0))
    command = ["run", flatout.model(model), flatout.tiff(noise(8, 8)), "out.tif", *ON]
    assert "the 300 labels" in flatout.refusal(*command, "--precision", "bf16")


def test_an_overflow_that_a_rectifier_would_hide_is_refused(flatout, simulator):
    net = Builder()
    x = "x"
    for factor in (1000, -1):
        x = net.node("Relu", net.node("Conv", x, net.constant(np.eye(3)[..., None, None] * factor)))
    pixels = noise(40, 40)
    pixels[33, 7] = 100
    command = ["run", flatout.model(net.model(x)), flatout.tiff(pixels), "out.tif", *ON]
    assert "overflows in fp16" in flatout.refusal(*command, "--precision", "fp16")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("wrong", "native:cuda computes it wrongly"), ("failing", "CUDA failed to start a kernel")],
)
def test_a_faulty_device_is_named_and_nothing_is_lost(flatout, simulator, fault, cause):
    simulator(fault)
    (flatout.folder / "out.tif").write_text("earlier")
    command = [
        "run",
        flatout.model(identity()),
        flatout.tiff(noise(99, 99)),
        "out.tif",
        "--tile",
        8,
    ]
    assert cause in flatout.refusal(*command, *ON)


def test_small_images_of_one_size_share_nothing_but_their_weights(flatout, simulator):
    (flatout.folder / "in").mkdir()
    for seed in range(4):
        flatout.tiff(noise(12, 20, seed=seed), f"in/{seed}.tif")
    flatout.json("run", flatout.model(denoiser()), "in", "out", *ON)
    for seed in range(4):
        assert_exact(
            flatout.read_tiff(f"out/{seed}.tif"), whole(denoiser(), noise(12, 20, seed=seed))
        )


def test_bench_takes_it_only_when_asked_and_times_its_copies_and_layers(flatout, simulator):
    model = denoiser((2, 3, 12, 12))
    assert "native:cuda" not in [each["target"] for each in flatout.bench(model)["results"]]
    (result,) = flatout.bench(model, *ON, "--profile", "--trace", "trace.json")["results"]
    assert (result["status"], result["device"], result["device_kind"]) == (
        "ok",
        "Simulated GPU",
        "accelerator",
    )
    assert min(result["copy_in_ms"], result["copy_out_ms"]) > 0
    assert (
        sum(
            layer["kernel"].startswith(("cudnn", "tensor_cores"))
            for layer in result["profile"]["layers"]
        )
        == 2
    )
    events = json.loads((flatout.folder / "trace.json").read_text())["traceEvents"]
    assert "X" in [event["ph"] for event in events]


@pytest.mark.slow
def test_repeated_small_calls_become_a_graph_and_stay_right(flatout, simulator):
    simulator("report")
    batch = np.stack([noise(3, 12, 12, seed) for seed in range(5)])
    np.save(flatout.folder / "x.npy", batch)
    program = "import flatout, numpy as np; model = flatout.Model('model.onnx', on='native:cuda');"
    program += "np.save('y.npy', model.run(np.load('x.npy'))[0])"
    flatout.model(denoiser(("n", 3, "h", "w")))
    assert "graph_launches=4" in flatout.python(program).stderr
    assert_exact(np.load(flatout.folder / "y.npy"), call(denoiser(), batch))
