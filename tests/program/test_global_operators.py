"""Operators that look at the whole image, streamed in several passes."""

import os
import signal
import subprocess

import numpy as np
import pytest

from builder import Builder
from program import BINARY, native_targets
from reference import assert_exact, levels, noise, whole

WIDTH = 24


def squeeze_and_excite(net, x):
    means = net.node("Flatten", net.node("GlobalAveragePool", x))
    gate = net.node("Sigmoid", net.node("MatMul", means, net.he((WIDTH, WIDTH), WIDTH)))
    return net.node("Mul", x, net.node("Reshape", gate, net.ints([1, WIDTH, 1, 1])))


def efficient_attention(net, x):
    means = net.node("Reshape", net.node("GlobalAveragePool", x), net.ints([1, 1, WIDTH]))
    gate = net.node("Sigmoid", net.node("Conv", means, net.he((1, 1, 3), 3), pads=[1, 1]))
    return net.node("Mul", x, net.node("Reshape", gate, net.ints([1, WIDTH, 1, 1])))


def instance_norm(net, x):
    return net.node("InstanceNormalization", x, net.he((WIDTH,), 2), net.bias(WIDTH))


def spelled_out_norm(net, x):
    centred = net.node("Sub", x, net.node("ReduceMean", x, axes=[2, 3]))
    variance = net.node("ReduceMean", net.node("Pow", centred, net.constant(2)), axes=[2, 3])
    return net.node("Div", centred, net.node("Sqrt", net.node("Add", variance, net.constant(1e-5))))


def spelled_out_group_norm(net, x):
    groups = net.node("Reshape", x, net.ints([0, 4, -1]))
    normal = net.node("InstanceNormalization", groups, net.he((4,), 2), net.bias(4))
    return net.node("Reshape", normal, net.node("Shape", x))


def mean_of_row_means(net, x):
    return net.node("Sub", x, net.node("ReduceMean", net.node("ReduceMean", x, axes=[3]), axes=[2]))


def stretched_to_its_extremes(net, x):
    least, most = net.node("ReduceMin", x), net.node("ReduceMax", x)
    return net.node("Div", net.node("Sub", x, least), net.node("Sub", most, least))


def image_pooling_branch(net, x):
    pooled = net.conv(net.node("GlobalMaxPool", x), WIDTH, WIDTH, kernel=1)
    spread = net.node("Resize", pooled, "", "", net.node("Shape", x), mode="linear")
    return net.conv(net.node("Concat", x, spread, axis=1), 2 * WIDTH, WIDTH)


def layer_norm_as_tensorflow_spells_it(net, x):
    x = net.node("Transpose", x, perm=[0, 2, 3, 1])
    mean = net.node("ReduceMean", x, axes=[1, 2, 3])
    centred = net.node("Sub", x, mean)
    variance = net.node("ReduceMean", net.node("Mul", centred, centred), axes=[1, 2, 3])
    gain = net.node("Mul", net.node("Pow", variance, net.constant(-0.5)), net.he((WIDTH,), 2))
    offset = net.node("Sub", net.bias(WIDTH), net.node("Mul", mean, gain))
    return net.node(
        "Transpose", net.node("Add", net.node("Mul", x, gain), offset), perm=[0, 3, 1, 2]
    )


def gamma_after_attention(net, x):
    return net.node("Pow", net.node("Sigmoid", squeeze_and_excite(net, x)), net.constant(1 / 2.2))


def around(*blocks, opset=13):
    net = Builder()
    x = net.pool(net.conv("x", 3, WIDTH))
    for block in blocks:
        x = net.node("Add", x, net.conv(net.node("Relu", block(net, x)), WIDTH, WIDTH))
    x = net.node("Concat", net.resize(x, 2), "x", axis=1)
    return net.model(net.conv(x, WIDTH + 3, 3), opset=opset)


def check(flatout, model, pixels, *flags):
    result, report = flatout.run(model, pixels, *flags)
    assert (report["target"], report["method"]) == ("native:cpu", "streamed")
    assert_exact(result, whole(model, pixels, multiple=2))
    return report


BLOCKS = [
    squeeze_and_excite,
    efficient_attention,
    instance_norm,
    spelled_out_norm,
    spelled_out_group_norm,
    mean_of_row_means,
    stretched_to_its_extremes,
    image_pooling_branch,
    layer_norm_as_tensorflow_spells_it,
    gamma_after_attention,
]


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
    assert float(done.stdout.split('"peak_rss_mb":')[1].split(",")[0]) <= 90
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
