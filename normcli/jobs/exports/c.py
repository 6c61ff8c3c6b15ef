"""A stats file's transform as one C99 header, which is valid C++ too."""

import hashlib
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from normcli.errors import DataError, option, quoted
from normcli.jobs.exports.symbols import (
    Signature,
    Symbol,
    Symbolic,
    missing_markers,
    refuse_categories,
    refuse_groups,
    with_float32,
)
from normcli.options import require
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.steps.arithmetic import Arithmetic, Value

_LISTS = ("column", "output")  # what the names of the inputs and of the outputs are called
_LONGEST_STRING = 4095  # that C99 promises to compile, in bytes

# No pragma holds for every compiler and flag. A fused multiply-add differs from NumPy in the last
# bit, which a quantile map turns into a whole step at a tie.
_PRODUCT = """\
// Volatile, so that the product is rounded before any sum.
static inline double {prefix}_product(double a, double b)
{{
    volatile double product = a * b;
    return product;
}}
"""

_INTERPOLATE = """\
// Linear between rising knots, and level beyond them.
static inline double {prefix}_interpolate(double x, const double *xs, const double *ys, long count)
{{
    long low = 0, high = count - 1;
    if (x != x) return x;
    if (x <= xs[low]) return ys[low];
    if (x >= xs[high]) return ys[high];
    while (high - low > 1) {{
        const long middle = low + (high - low) / 2;
        if (xs[middle] <= x) low = middle; else high = middle;
    }}
    return {prefix}_product((x - xs[low]) / (xs[high] - xs[low]), ys[high] - ys[low]) + ys[low];
}}
"""

# The guard depends on the content, so that two different headers with one prefix fail to compile
# together. Otherwise the second would be skipped, and its caller would get the first one's numbers.
_HEADER = """\
// Made by normcli. {prefix}_apply {purpose}.
// NaN stands for a missing value, and is the result outside a transform's domain.
#ifndef NORMCLI_{digest}_H
#define NORMCLI_{digest}_H

#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "{prefix}_apply needs NaN: compile without -ffast-math and -ffinite-math-only"
#endif
#if defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "{prefix}_apply needs exact arithmetic: compile without -funsafe-math-optimizations"
#endif

{body}
#endif
"""


class OnC(Symbolic):
    """Writes arithmetic as C expressions, with a statement for each result that is used twice."""

    def __init__(self, prefix: str, functions: dict[str, str]) -> None:
        """`functions` gathers, by name, the definitions of the functions that are called."""
        self._prefix, self._functions = prefix, functions
        self.statements: list[str] = []
        self._kept: dict[str, Symbol] = {}

    def text(self, x: Value) -> str:
        return x.text if isinstance(x, Symbol) else _literal(x)

    def input(self, places: Mapping[str, int], name: str) -> Symbol:
        return Symbol(f"row[{places[name]}]", self)

    def keep(self, x: Value) -> Value:
        text = self.text(x)
        if text.isidentifier():
            return x
        if text not in self._kept:
            self._kept[text] = Symbol(f"v{len(self._kept)}", self)
            self.statements.append(f"const double {self._kept[text].text} = {text};")
        return self._kept[text]

    @property
    def undefined(self) -> Value:
        return Symbol("(double)NAN", self)

    def binary(self, sign: str, a: Value, b: Value) -> Symbol:
        if sign == "*":
            return Symbol(f"{self._prefix}_product({self.text(a)}, {self.text(b)})", self)
        return Symbol(f"({self.text(a)} {'==' if sign == '=' else sign} {self.text(b)})", self)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return Symbol(f"({condition.text} ? {self.text(then)} : {self.text(otherwise)})", self)

    def call(self, name: str, x: Value) -> Value:
        return Symbol(f"{'fabs' if name == 'abs' else name}({self.text(x)})", self)

    def log1p(self, x: Value) -> Value:
        return self.call("log1p", x)

    def expm1(self, x: Value) -> Value:
        return self.call("expm1", x)

    def asinh(self, x: Value) -> Value:
        return self.call("asinh", x)

    def sinh(self, x: Value) -> Value:
        return self.call("sinh", x)

    def tanh(self, x: Value) -> Value:
        return self.call("tanh", x)

    def probit(self, p: Value) -> Value:
        return self._call_formula(Arithmetic.probit, p)

    def normal_cdf(self, z: Value) -> Value:
        return self._call_formula(Arithmetic.normal_cdf, z)

    def _call_formula(self, formula: Callable[[Arithmetic, Value], Value], x: Value) -> Value:
        """Call a long formula as a function, so that all columns share its code."""
        name = f"{self._prefix}_{formula.__name__}"
        if name not in self._functions:
            on = OnC(self._prefix, self._functions)
            result = formula(on, Symbol("x", on))
            body = _block([*on.statements, f"return {result.text};"])
            self._functions[name] = f"static inline double {name}(double x)\n{body}\n"
        return self.call(name, x)

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        name = f"{self._prefix}_interpolate"
        self._functions[name] = _INTERPOLATE.format(prefix=self._prefix)
        tables = [f"{axis}{len(self.statements)}" for axis in ("xs", "ys")]
        for table, knots in zip(tables, (xs, ys)):
            self.statements.append(f"static const double {table}[] = {_list(map(_literal, knots))}")
        return Symbol(f"{name}({self.text(x)}, {', '.join(tables)}, {len(xs)})", self)


def _literal(value: float) -> str:
    text = "HUGE_VAL" if math.isinf(value) else repr(abs(float(value)))
    return f"(-{text})" if math.copysign(1, value) < 0 else text


def _block(statements: Iterable[str]) -> str:
    return "{\n" + textwrap.indent("\n".join(statements), "    ") + "\n}"


def _list(items: Iterable[str]) -> str:
    return _block(textwrap.wrap(", ".join(items), 88, break_on_hyphens=False)) + ";"


def _string(text: str) -> str:
    """A literal of the text's UTF-8 bytes, in printable ASCII. `?` could begin a trigraph."""
    if "\0" in text:
        raise DataError(f"C cannot have a column named {quoted(text)}; rename it")
    escaped = re.sub(rb'["\\?]', rb"\\\g<0>", text.encode())
    return '"' + re.sub(rb"[^ -~]", lambda byte: b"\\%03o" % byte[0][0], escaped).decode() + '"'


def _declare_names(stem: str, names: Mapping[str, int]) -> str:
    """The declarations of `STEM_count` and `STEM_names`."""
    long_names, entries = "", []
    for name, index in names.items():
        entry = _string(name)
        if len(encoded := name.encode()) > _LONGEST_STRING:
            entry, letters = f"{stem}_name{index}", (f"'\\{byte:o}'" for byte in encoded + b"\0")
            long_names += f"static const char {entry}[] = {_list(letters)}\n"
        entries.append(f"{entry},")
    return (
        f"enum {{ {stem}_count = {len(names)} }};\n{long_names}"
        f"static const char *const {stem}_names[{stem}_count] = {_block(entries)};\n"
    )


def to_c(stats: StatsFile, prefix: str, inverse: bool) -> str:
    """The header for a stats file's transform, or its inverse. Its names begin with `prefix`."""
    require(
        re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix),
        f"{option('name')}: {quoted(prefix)} is not a letter followed by letters, digits and _",
    )
    refuse_groups(stats, "C")
    refuse_categories(stats, "C")
    markers, signature = with_float32(missing_markers(stats, inverse)), Signature.of(stats, inverse)
    inputs, outputs = signature.inputs, signature.outputs
    functions = {f"{prefix}_product": _PRODUCT.format(prefix=prefix)}
    statements = [
        f"double row[{prefix}_column_count];",
        f"for (long i = 0; i < {prefix}_column_count; i++) row[i] = in[i];",
        *(f"(void){prefix}_{kind}_names; // the includer need not use it" for kind in _LISTS),
    ]
    for name, column in stats.numeric.items():
        on = OnC(prefix, functions)
        if results := on.scale(partial(on.input, inputs), name, column, markers, signature):
            stores = [f"out[{outputs[output]}] = {y.text};" for output, y in results.items()]
            statements += [f"// {_string(name)}", _block([*on.statements, *stores])]
    parts = [
        *(_declare_names(f"{prefix}_{kind}", n) for kind, n in zip(_LISTS, (inputs, outputs))),
        *functions.values(),
        f"// in holds {prefix}_column_count values and out {prefix}_output_count. "
        "They may be one array of the larger size.\n"
        f"static inline void {prefix}_apply(const double *in, double *out)\n{_block(statements)}\n",
    ]
    body = "\n".join(parts)
    return _HEADER.format(
        prefix=prefix,
        purpose="undoes the scaling of one row" if inverse else "scales one row",
        digest=hashlib.sha256(body.encode()).hexdigest()[:16].upper(),
        body=body,
    )
