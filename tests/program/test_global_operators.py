"""Operators that look at the whole image, streamed in several passes."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest

from builder import Builder
from global_networks import BLOCKS, WIDTH, around, instance_norm, squeeze_and_excite
from program import BINARY, native_targets
from reference import assert_exact, levels, noise, whole


def check(flatout, model, pixels, *flags):
    result, report = flatout.run(model, pixels, *flags)
    assert (report["target"], report["method"]) == ("native:cpu", "streamed")
    assert_exact(result, whole(model, pixels, multiple=2))
    return report


@pytest.mark.parametrize("block", BLOCKS)
def test_each_kind_is_exact_however_the_image_is_cut(flatout, block):
    model = around(block, block)
    assert flatout.inspect(model)["global_operators"]
    pixels = noise(45, 67) * np.linspace(0, 2, 67, dtype=np.float32)[:, None]
    check(flatout, model, pixels)
    check(flatout, model, pixels, "--tile", 16, "--threads", 3)


def test_group_norm_as_one_operator_on_every_instruction_set(flatout):
    def block(net, x):
        return net.node("GroupNormalization", x, net.he((WIDTH,), 2), net.bias(WIDTH), num_groups=3)

    for target in native_targets():
        check(flatout, around(block, opset=21), noise(45, 67), "--on", target)


def test_a_statistic_spread_over_a_fixed_size_follows_the_image(flatout):
    def model(shape):
        net = Builder()
        x = net.conv("x", 3, 8)
        size = net.ints([1, 8, *shape]) if shape[0] != "h" else net.node("Shape", x)
        spread = net.node("Resize", net.node("GlobalAveragePool", x), "", "", size)
        return net.model(net.conv(net.node("Concat", spread, x, axis=1), 16, 3), (1, 3, *shape))

    assert_exact(flatout.run(model((8, 8)), noise(45, 67))[0], whole(model("hw"), noise(45, 67)))


def test_the_work_does_not_grow_with_the_square_of_their_number(flatout):
    assert check(flatout, around(*[instance_norm] * 24), noise(64, 64))["work_factor"] < 1.5


def test_a_mean_is_that_of_the_whole_image(flatout):
    net = Builder()
    model = net.model(net.node("Sub", "x", net.node("GlobalAveragePool", "x")))
    pixels = np.full((256, 256, 3), 40, np.uint8)
    pixels[:, 128:] = 200
    assert np.array_equal(flatout.run(model, pixels, "--tile", 32)[0], (pixels > 100) * 80)


def test_a_flat_image_gets_no_pattern_from_rounding(flatout):
    net = Builder()
    x = net.conv(net.conv("x", 3, WIDTH, kernel=1), WIDTH, WIDTH, pads=[0] * 4)
    result, _ = flatout.run(net.model(instance_norm(net, x)), np.full((40, 40, 3), 0.7, np.float32))
    assert np.ptp(result, axis=(0, 1)).max() == 0


def spilling(flatout):
    """The command of a run whose activations do not fit in its memory."""
    model = flatout.model(around(instance_norm, squeeze_and_excite, instance_norm))
    return ["run", model, flatout.tiff(levels(1400, 2000)), "out.tif", "--memory", "90M"]


@pytest.mark.slow
def test_what_does_not_fit_is_spilled_and_the_cost_is_told_first(flatout):
    command = spilling(flatout)
    before = set(flatout.files())
    done = flatout.call(*command, "--depth", 32, "--json")
    assert "4 passes" in done.stderr.splitlines()[0]
    assert "MB of temporary disk" in done.stderr.splitlines()[0]
    assert json.loads(done.stdout)["peak_rss_mb"] <= 90
    pixels = levels(1400, 2000).astype(np.float32) / 255
    assert_exact(flatout.read_tiff(), whole(flatout.folder / "model.onnx", pixels))
    assert set(flatout.files()) == before | {flatout.folder / "out.tif"}


@pytest.mark.slow
def test_even_a_killed_run_leaves_no_spill(flatout):
    command = spilling(flatout)
    before = flatout.files()
    environment = {**os.environ, "TMPDIR": str(flatout.folder)}
    with subprocess.Popen(
        [BINARY, *command], cwd=flatout.folder, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        assert str(flatout.folder) in process.stderr.readline()
        while ".flatout-spill-" not in subprocess.getoutput(f"ls -l /proc/{process.pid}/fd"):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert flatout.files() == before


def test_picking_the_batch_of_a_statistic_keeps_its_other_dimensions(flatout):
    net = Builder()
    means = net.node("Reshape", net.node("GlobalAveragePool", "x"), net.ints([1, 3, 1, 1, 1]))
    first = net.node("Gather", net.node("Squeeze", means, net.ints([4])), net.ints(0))
    column = net.node("Gather", net.node("Squeeze", means, net.ints([3, 4])), net.ints(0))
    model = net.model(
        net.node("Mul", net.node("Sub", "x", first), net.node("Unsqueeze", column, net.ints([2])))
    )
    pixels = noise(20, 30)
    assert_exact(flatout.run(model, pixels, "--on", "native:cpu")[0], whole(model, pixels))
