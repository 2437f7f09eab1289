"""Writes ONNX graphs node by node, for the benchmarks and the tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """A graph whose input is named "x". Each method that adds a node returns its output's name."""

    def __init__(self, seed: int = 0, prefix: str = "") -> None:
        """A `prefix` keeps a subgraph's names apart."""
        self.prefix = prefix
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        name = f"{self.prefix}w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def ints(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.several(op, inputs, 1, **attributes)[0]

    def several(self, op: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        name = f"{self.prefix}{op.lower()}{len(self.nodes)}"
        outputs = [f"{name}_{i}" for i in range(count)]
        self.nodes.append(helper.make_node(op, inputs, outputs, name, **attributes))
        return outputs

    def he(self, shape: tuple[int, ...], fan_in: int) -> str:
        return self.constant(self.random.normal(0, np.sqrt(2 / fan_in), shape))

    def bias(self, channels: int) -> str:
        return self.constant(self.random.normal(0, 0.01, channels))

    def conv(self, x: str, before: int, after: int, kernel: Any = 3, **attributes: Any) -> str:
        """Padded to keep the size, unless the attributes say otherwise."""
        rows, columns = (int(side) for side in np.broadcast_to(kernel, 2))
        inputs = before // attributes.get("group", 1)
        if "auto_pad" not in attributes:
            reach = np.multiply([rows - 1, columns - 1], attributes.get("dilations", 1))
            attributes.setdefault("pads", [*(reach // 2).tolist(), *(reach - reach // 2).tolist()])
        weights = self.he((after, inputs, rows, columns), inputs * rows * columns)
        return self.node("Conv", x, weights, self.bias(after), **attributes)

    def transposed(
        self, x: str, before: int, after: int, kernel: int = 2, stride: int = 2, **attributes: Any
    ) -> str:
        group = attributes.get("group", 1)
        weights = self.he((before, after // group, kernel, kernel), before // group)
        attributes["strides"] = [stride, stride]
        return self.node("ConvTranspose", x, weights, self.bias(after), **attributes)

    def pool(self, x: str, side: int = 2, op: str = "MaxPool") -> str:
        return self.node(op, x, kernel_shape=[side, side], strides=[side, side])

    def resize(self, x: str, scale: float, **attributes: Any) -> str:
        return self.node("Resize", x, "", self.constant([1, 1, scale, scale]), **attributes)

    def model(
        self, output: str, shape: Sequence[int | str] = (1, 3, "h", "w"), opset: int = 13
    ) -> onnx.ModelProto:
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        made = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "net", [given], [made], self.weights)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8
        )
