"""An ONNX model: one double tensor in, one out, with NaN for what is missing or undefined."""

import json
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from normcli.errors import DataError, listed
from normcli.exports.symbols import Symbol, Symbolic, missing_markers
from normcli.stats.model import StatsFile
from normcli.steps.arithmetic import Value

_OPERATORS = {
    "+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "=": "Equal",
    "<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual",
}  # fmt: skip


class OnOnnx(Symbolic):
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[Any, ...], TensorProto] = {}

    def _name(self, x: Value) -> str:
        if isinstance(x, Symbol):
            return x.text
        array = np.asarray(x, np.int64 if np.asarray(x).dtype.kind == "i" else np.float64)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"k{len(self.constants)}")
        return self.constants[key].name

    def node(self, kind: str, *inputs: Value, output: str = "", **attributes: Any) -> Symbol:
        name = output or f"v{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(kind, list(map(self._name, inputs)), [name], **attributes)
        )
        return Symbol(name, self)

    @property
    def undefined(self) -> Value:
        return np.nan

    def parameter(self, value: Any) -> Value:
        return float(value)

    def binary(self, sign: str, a: Value, b: Value) -> Symbol:
        return self.node(_OPERATORS[sign], a, b)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return self.node("Where", condition, then, otherwise)

    def call(self, name: str, x: Value) -> Value:
        return self.node(name.capitalize(), x)

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        """A binary search, unrolled, in knots that are padded to a power of two."""
        x = self.clip(x, float(xs[0]), float(xs[-1]))
        rounds = max(1, (len(xs) - 1).bit_length())
        padded = np.pad(xs, (0, 2**rounds - len(xs)), constant_values=np.inf)
        at: Value = 0
        for power in reversed(range(rounds)):
            ahead = at + 2**power
            at = self.where(x >= self.node("Gather", padded, ahead), ahead, at)
        slopes = np.append(np.diff(ys) / np.diff(xs), 0.0)
        start, slope, base = (self.node("Gather", table, at) for table in (padded, slopes, ys))
        return (x - start) * slope + base


def to_onnx(stats: StatsFile, inverse: bool) -> bytes:
    if stats.groups:
        raise DataError(
            f"statistics --by {listed(stats.groups.by)} cannot be written as ONNX: a tensor of "
            "numbers holds no group keys; export --to sql, or fit without --by"
        )
    on, markers = OnOnnx(), missing_markers(stats)
    results = [
        on.scale(on.node("Gather", Symbol("input", on), [index], axis=1), column, markers, inverse)
        for index, column in enumerate(stats.numeric.values())
    ]
    on.node("Concat", *results, output="output", axis=1)
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", len(results)])
        for name in ("input", "output")
    )
    graph = helper.make_graph(on.nodes, "normcli", [source], [result], list(on.constants.values()))
    # Old versions, so that runtimes already deployed can load it.
    model = helper.make_model(
        graph, producer_name="normcli", ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
    )
    helper.set_model_props(model, {"columns": json.dumps(list(stats.numeric))})
    return bytes(model.SerializeToString())
