"""Models that can't be cut: they run whole if they fit, and are refused by name if not."""

import numpy as np
import pytest

from builder import Builder
from reference import assert_exact, noise, whole


def squeeze_and_excite(net, x):
    means = net.node("Flatten", net.node("GlobalAveragePool", x))
    gate = net.node("Sigmoid", net.node("MatMul", means, net.he((32, 32), 32)))
    return net.node("Mul", x, net.node("Reshape", gate, net.ints([1, 32, 1, 1])))


def instance_norm(net, x):
    return net.node("InstanceNormalization", x, net.constant(np.ones(32)), net.bias(32))


def spelled_out_mean(net, x):
    return net.node("Sub", x, net.node("ReduceMean", x, axes=[2, 3]))


def softmax_along_rows(net, x):
    return net.node("Softmax", x, axis=3)


def attention(net, x):
    flat = net.node("Reshape", x, net.ints([1, 32, -1]))
    scores = net.node("MatMul", flat, net.node("Transpose", flat, perm=[0, 2, 1]))
    mixed = net.node(
        "MatMul", net.node("Softmax", net.node("Mul", scores, net.constant(1e-3))), flat
    )
    return net.node("Reshape", mixed, net.node("Shape", x))


def around(block):
    net = Builder()
    x = net.resize(block(net, net.pool(net.conv("x", 3, 32))), 2)
    return net.model(net.conv(net.node("Concat", x, "x", axis=1), 35, 3))


CASES = [
    (squeeze_and_excite, "GlobalAveragePool"),
    (instance_norm, "InstanceNormalization"),
    (spelled_out_mean, "ReduceMean"),
    (softmax_along_rows, "Softmax"),
    (attention, "Reshape"),
]


@pytest.mark.parametrize(("block", "op"), CASES)
def test_it_runs_whole_whatever_the_tile(flatout, block, op):
    found = flatout.inspect(around(block))
    assert found["global_operators"] == ([] if block is attention else [op])
    assert not found["native"]
    assert op in found["reason"]
    pixels = noise(45, 67)
    result, report = flatout.run(around(block), pixels, "--tile", 16)
    assert (report["target"], report["method"]) == ("ort:cpu", "whole")
    assert_exact(result, whole(around(block), pixels, multiple=2))


@pytest.mark.slow
@pytest.mark.parametrize(("block", "op"), CASES)
def test_an_image_that_does_not_fit_is_refused_naming_the_operator(flatout, block, op):
    image = flatout.tiff(np.zeros((1500, 2000, 3), np.uint8))
    message = flatout.refusal(
        "run", flatout.model(around(block)), image, "out.tif", "--memory", "300M"
    )
    assert f"model.onnx: {op} '" in message
    assert "--memory" in message


def test_the_native_engine_says_why_it_cannot(flatout):
    model = flatout.model(around(instance_norm))
    message = flatout.refusal(
        "run", model, flatout.tiff(noise(8, 8)), "out.tif", "--on", "native:cpu"
    )
    assert "InstanceNormalization" in message
