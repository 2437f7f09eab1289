"""Small models of the kinds that people measure."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from builder import Builder


def classifier(batch="n", seed=0):
    """With a number for `batch`, it is also baked into a Reshape, as exporters do."""
    net = Builder(seed)
    x = net.node("Relu", net.conv(net.node("Relu", net.conv("x", 3, 16)), 16, 16))
    x = net.node("GlobalMaxPool", x)
    x = net.node("Reshape", x, net.ints([batch if isinstance(batch, int) else -1, 16]))
    x = net.node("Gemm", x, net.he((16, 10), 16), net.bias(10))
    return net.model(x, (batch, 3, 16, 16))


def denoiser(shape=(1, 3, "h", "w")):
    net = Builder()
    return net.model(net.conv(net.node("Relu", net.conv("x", 3, 16)), 16, 3), shape)


def halved(model):
    """Changes its weights and ports to float16."""
    for weights in model.graph.initializer:
        if weights.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(numpy_helper.from_array(values, weights.name))
    for port in [*model.graph.input, *model.graph.output]:
        port.type.tensor_type.elem_type = TensorProto.FLOAT16
    return model


def with_ports(net, inputs, outputs):
    """`inputs` are (name, type, shape); `outputs` are names of floats."""
    graph = helper.make_graph(
        net.nodes,
        "net",
        [helper.make_tensor_value_info(*port) for port in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        net.weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def text_encoder():
    net = Builder()
    words = net.node("Gather", net.he((50, 8), 1), "ids")
    mask = net.node("Unsqueeze", net.node("Cast", "mask", to=TensorProto.FLOAT), net.ints([2]))
    hidden = net.node("MatMul", net.node("Mul", words, mask), net.he((8, 8), 8))
    pooled = net.node("Mul", net.node("ReduceMean", hidden, axes=[1], keepdims=0), "gain")
    shape = ["batch", "length"]
    inputs = [("ids", TensorProto.INT64, shape), ("mask", TensorProto.INT32, shape)]
    return with_ports(net, [*inputs, ("gain", TensorProto.FLOAT, [])], [hidden, pooled])


def insisting_on(value):
    """Fails unless the greatest of its input is `value`, rounded."""
    net = Builder()
    greatest = net.node("ReduceMax", net.node("Cast", "x", to=TensorProto.FLOAT), keepdims=0)
    away = net.node("Abs", net.node("Sub", net.node("Round", greatest), net.constant(value)))
    index = net.node("Cast", away, to=TensorProto.INT64)
    return net, net.node("Gather", net.constant(np.ones((1, 2))), index)


def endless():
    """At batch 1 its loop makes no turn, and at any other it makes 1e12."""
    net = Builder()
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Sin", ["a"], ["b"])],
        "body",
        [
            helper.make_tensor_value_info("i", TensorProto.INT64, []),
            helper.make_tensor_value_info("go", TensorProto.BOOL, []),
            helper.make_tensor_value_info("a", TensorProto.FLOAT, None),
        ],
        [
            helper.make_tensor_value_info("on", TensorProto.BOOL, []),
            helper.make_tensor_value_info("b", TensorProto.FLOAT, None),
        ],
    )
    batch = net.node("Gather", net.node("Shape", "x"), net.ints(0))
    turns = net.node("Mul", net.node("Sub", batch, net.ints(1)), net.ints(10**12))
    return net.model(net.node("Loop", turns, net.constant(True, bool), "x", body=body), ("n", 4))
