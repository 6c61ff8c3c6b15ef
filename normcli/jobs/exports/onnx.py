"""An ONNX model: one tensor in, one out, with NaN for what is missing or undefined."""

import json
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from normcli.jobs.exports.symbols import (
    Signature,
    Symbol,
    Symbolic,
    as_float32,
    missing_markers,
    refuse_categories,
    refuse_groups,
    with_float32,
)
from normcli.options import Dtype
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.steps.arithmetic import Value

_OPERATORS = {
    "+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "=": "Equal",
    "<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual",
}  # fmt: skip


class OnOnnx(Symbolic):
    """Writes arithmetic as the nodes and constants of an ONNX graph."""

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

    def binary(self, sign: str, a: Value, b: Value) -> Symbol:
        # ONNX Runtime's optimiser drops a sum with 0 and a product with 1, and tests the constant
        # as a Float32: it would drop x + 1e-60 and x * 1.00000001 too.
        if isinstance(b, float) and (rounded := as_float32(b)) != b:
            if rounded == 0 and sign in ("+", "-"):
                return self.node("Sum", a, b if sign == "+" else -b)
            if rounded == 1 and sign in ("*", "/"):
                return self.binary(sign, self.binary(sign, a, b * 2), 0.5)
        return self.node(_OPERATORS[sign], a, b)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return self.node("Where", condition, then, otherwise)

    def call(self, name: str, x: Value) -> Value:
        return self.node(name.capitalize(), x)

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        """Find each value's segment by an unrolled binary search, and interpolate in it."""
        x = self.clip(x, float(xs[0]), float(xs[-1]))
        rounds = max(1, (len(xs) - 1).bit_length())
        padded = np.pad(xs, (0, 2**rounds - len(xs)), constant_values=np.inf)
        at: Value = 0
        for power in reversed(range(rounds)):
            ahead = at + 2**power
            at = self.where(x >= self.node("Gather", padded, ahead), ahead, at)
        # A slope would overflow between knots that are very close.
        widths, rises = np.append(np.diff(xs), 1.0), np.append(np.diff(ys), 0.0)
        start, width, rise, base = (
            self.node("Gather", table, at) for table in (padded, widths, rises, ys)
        )
        return self.divide(x - start, width) * rise + base


def _within_float32(y: Symbol, on: OnOnnx) -> Value:
    """The results, with NaN for a finite one that Float32 cannot hold, which `apply` refuses."""
    size = on.call("abs", y)
    too_large = size > float(np.finfo(np.float32).max)
    return on.where(size == np.inf, y, on.where(too_large, on.undefined, y))


def to_onnx(stats: StatsFile, inverse: bool, dtype: Dtype) -> bytes:
    """The serialized model of a stats file's transform, or of its inverse.

    `dtype` is the type of its input and output. It computes in doubles, as `apply` does.
    """
    refuse_groups(stats, "ONNX")
    refuse_categories(stats, "ONNX")
    on, markers, narrow = OnOnnx(), missing_markers(stats, inverse), dtype == "float32"
    markers = list(map(as_float32, markers)) if narrow else with_float32(markers)
    given = Symbol("input", on)
    if narrow:
        given = on.node("Cast", given, to=TensorProto.DOUBLE)
    signature, found = Signature.of(stats, inverse), dict[str, Value]()
    inputs, outputs = list(signature.inputs), list(signature.outputs)

    def cell(name: str) -> Symbol:
        return on.node("Gather", given, [signature.inputs[name]], axis=1)

    for name, column in stats.numeric.items():
        found |= on.scale(cell, name, column, markers, signature)
    results = [found[name] for name in outputs]
    joined = on.node("Concat", *results, output="" if narrow else "output", axis=1)
    if narrow:
        on.node("Cast", _within_float32(joined, on), output="output", to=TensorProto.FLOAT)
    element = TensorProto.FLOAT if narrow else TensorProto.DOUBLE
    source, result = (
        helper.make_tensor_value_info(name, element, ["rows", len(columns)])
        for name, columns in (("input", inputs), ("output", outputs))
    )
    graph = helper.make_graph(on.nodes, "normcli", [source], [result], list(on.constants.values()))
    # Old versions, so that runtimes already deployed can load it.
    model = helper.make_model(
        graph, producer_name="normcli", ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
    )
    helper.set_model_props(model, {"columns": json.dumps(inputs), "outputs": json.dumps(outputs)})
    return bytes(model.SerializeToString())
