"""The steps. Each is monotonic, and has a forward and an inverse formula."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from normcli.options import SquashKind
from normcli.scaling.steps.arithmetic import Arithmetic, Value
from normcli.scaling.steps.fields import Knots, Model, Parameter, check

_EDGE = 1e-7  # the share at which a normal quantile map stops, as in scikit-learn
_EDGE_Z = 5.1993375  # a hair inside the normal quantile there
_SATURATED = 1 - 1e-7
_CLIP_LIMIT = 3.0  # of a hard or soft clip
_TAPER_FROM = 3.0  # deviations
_SIGMOID_REACH = 700.0  # exp overflows soon after


class _Step(Model):
    """A monotonic formula. Its parameters are numbers, or lists with an entry for each group."""

    op: str
    bends: ClassVar[bool] = False  # whether it changes a histogram's shape, and not just its axis
    holds_to_range: ClassVar[bool] = False  # whether it is level beyond the training range
    floor: ClassVar[float | None] = None  # its domain is what lies above this

    def forward(self, x: Value, on: Arithmetic) -> Value:
        raise NotImplementedError

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        raise NotImplementedError

    def flat(self, y: Value, on: Arithmetic) -> Value:
        """Which results many inputs share, so that the inverse cannot tell them apart."""
        return False

    @property
    def form(self) -> tuple[str, ...]:
        """What steps must share to be joined: all but their parameters."""
        return tuple(value for value in vars(self).values() if isinstance(value, str))

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, str)}

    @classmethod
    def joined(cls, steps: Sequence[Self]) -> Self:
        """One step with the parameters of all of these, group after group."""
        names = steps[0].parameters
        merged = {name: cls._join([getattr(step, name) for step in steps]) for name in names}
        return steps[0].model_copy(update=merged)

    def take(self, at: Any, checked: bool = True) -> Self:
        """The step of one group, or of an array of groups. Plain parameters serve them all."""
        fields = {name: _take(value, at) for name, value in vars(self).items()}
        return type(self)(**fields) if checked else self.model_copy(update=fields)

    @staticmethod
    def _join(values: list[Any]) -> Any:
        return np.hstack(values)

    def group_counts(self) -> set[int | None]:
        """How many groups each parameter serves; None for a single value."""
        return {None if isinstance(v, float) else len(v) for v in self.parameters.values()}


def _take(value: Any, at: Any) -> Any:
    if isinstance(value, list) and np.ndim(at):
        return [value[one] for one in at]
    if isinstance(value, float) and np.ndim(at):
        return np.full(len(at), value)
    return value if isinstance(value, str | float) else value[at]


class Affine(_Step):
    """(x - center) / scale."""

    op: Literal["affine"] = "affine"
    center: Parameter
    scale: Parameter

    @model_validator(mode="after")
    def _usable(self) -> Self:
        least = self.scale if isinstance(self.scale, float) else self.scale.min()
        return check(self, least > 0, "scale must be above 0")

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.affine(x, on.parameter(self.center), on.parameter(self.scale))

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return y * on.parameter(self.scale) + on.parameter(self.center)


class Range(_Step):
    """Maps 0..1 to low..high, with both ends exact."""

    op: Literal["range"] = "range"
    low: Parameter
    high: Parameter

    @model_validator(mode="after")
    def _usable(self) -> Self:
        return check(self, np.all(self.low < self.high), "low must be below high")

    def forward(self, x: Value, on: Arithmetic) -> Value:
        stretched = x * on.parameter(self.high - self.low) + on.parameter(self.low)
        return on.where(x == 1.0, on.parameter(self.high), stretched)

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return on.divide(y - on.parameter(self.low), on.parameter(self.high - self.low))


class Linear(_Step):
    """x * gamma + beta."""

    op: Literal["linear"] = "linear"
    gamma: Parameter
    beta: Parameter

    @model_validator(mode="after")
    def _usable(self) -> Self:
        return check(self, np.all(self.gamma != 0), "gamma must not be 0")

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return x * on.parameter(self.gamma) + on.parameter(self.beta)

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return on.divide(y - on.parameter(self.beta), on.parameter(self.gamma))


class Fill(_Step):
    """A missing value becomes this one. The inverse cannot tell which were missing."""

    op: Literal["fill"] = "fill"
    value: Parameter

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.fill(x, on.parameter(self.value))

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return y


class _Limits(_Step):
    holds_to_range = True
    low: Parameter
    high: Parameter

    @model_validator(mode="after")
    def _usable(self) -> Self:
        return check(self, np.all(self.low <= self.high), "low must not be above high")

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.clip(x, on.parameter(self.low), on.parameter(self.high))

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return y

    def flat(self, y: Value, on: Arithmetic) -> Value:
        slack = 1e-6 * (self.high - self.low)  # the result may have been stored as Float32
        return (y <= on.parameter(self.low + slack)) | (y >= on.parameter(self.high - slack))


class Clip(_Limits):
    """Holds a result to the range that the training data had."""

    op: Literal["clip"] = "clip"


class Winsorize(_Limits):
    """Holds a value between two of the training percentiles."""

    op: Literal["winsorize"] = "winsorize"
    bends = True


class Log1p(_Step):
    op: Literal["log1p"] = "log1p"
    bends = True
    floor = -1.0

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.log1p(on.only(x > self.floor, x))

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return on.expm1(y)


class Asinh(_Step):
    op: Literal["asinh"] = "asinh"
    bends = True

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.asinh(x)

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return on.sinh(y)


class Root(_Step):
    """The eighth root of |x| + unit, less that of the unit, with the sign of x."""

    op: Literal["root"] = "root"
    bends = True
    unit: Parameter

    @model_validator(mode="after")
    def _usable(self) -> Self:
        return check(self, np.all(self.unit > 0), "unit must be above 0")

    def forward(self, x: Value, on: Arithmetic) -> Value:
        root = on.call("abs", x) + on.parameter(self.unit)
        for _ in range(3):
            root = on.call("sqrt", root)
        return on.signed(x, root - self._at_zero(on))

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        size = on.keep(on.call("abs", y) + self._at_zero(on))
        for _ in range(3):
            size = on.keep(size * size)
        return on.signed(y, size - on.parameter(self.unit))

    def _at_zero(self, on: Arithmetic) -> Value:
        return on.parameter(np.sqrt(np.sqrt(np.sqrt(self.unit))))


class Taper(_Step):
    """3 * asinh(z / 3), which draws far scores in. It has no limit, so none of them merge."""

    op: Literal["taper"] = "taper"
    bends = True

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.asinh(on.keep(on.divide(x, _TAPER_FROM))) * _TAPER_FROM

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        return on.sinh(on.keep(on.divide(y, _TAPER_FROM))) * _TAPER_FROM


def _nonzero(power: Any) -> Any:
    """The power, with 0 replaced by one so small that expm1(power * u) / power is exactly u."""
    return np.where(power == 0, 2.0**-100, power)


def _bend(u: Value, power: Value, on: Arithmetic) -> Value:
    return on.divide(on.expm1(u * power), power)


def _unbend(y: Value, power: Value, on: Arithmetic) -> Value:
    product = on.keep(y * power)
    return on.divide(on.log1p(on.only(product > -1.0, product)), power)


class BoxCox(_Step):
    """The transform of x / exp(origin). That differs from the transform of x by a shift and a
    factor, which standardising removes, and keeps the digits that a large power would lose."""

    op: Literal["box-cox"] = "box-cox"
    bends = True
    floor = 0.0
    power: Parameter = Field(serialization_alias="lambda", validation_alias="lambda")
    origin: Parameter

    def forward(self, x: Value, on: Arithmetic) -> Value:
        u = on.call("log", on.only(x > self.floor, x)) - on.parameter(self.origin)
        return _bend(u, on.parameter(_nonzero(self.power)), on)

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        u = _unbend(y, on.parameter(_nonzero(self.power)), on)
        return on.call("exp", u + on.parameter(self.origin))


class YeoJohnson(_Step):
    """The Yeo-Johnson transform, with an origin as in Box-Cox on sign(x) * log(1 + |x|)."""

    op: Literal["yeo-johnson"] = "yeo-johnson"
    bends = True
    power: Parameter = Field(serialization_alias="lambda", validation_alias="lambda")
    origin: Parameter

    def _sides(self, on: Arithmetic) -> list[Value]:
        """The constants of the curve's two halves, which meet at 0.

        The half that holds the origin is `near`, and `sign` mirrors it to be the positive one.
        """
        sign = np.where(self.origin < 0, -1.0, 1.0)
        near = _nonzero(np.where(sign > 0, self.power, 2 - self.power))
        origin = abs(self.origin)
        at_zero, slope = np.expm1(-near * origin) / near, np.exp(-near * origin)
        return [on.parameter(p) for p in (sign, origin, near, _nonzero(2 - near), at_zero, slope)]

    def forward(self, x: Value, on: Arithmetic) -> Value:
        sign, origin, near, far, at_zero, slope = self._sides(on)
        is_near = x * sign >= 0.0
        u = on.log1p(on.keep(on.call("abs", x))) - on.where(is_near, origin, 0.0)
        bent = on.keep(_bend(u, on.where(is_near, near, far), on))
        return on.where(is_near, bent, at_zero - bent * slope) * sign

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        sign, origin, near, far, at_zero, slope = self._sides(on)
        is_near = y * sign >= at_zero
        bent = on.where(is_near, y * sign, on.divide(at_zero - y * sign, slope))
        u = _unbend(bent, on.where(is_near, near, far), on) + on.where(is_near, origin, 0.0)
        return on.expm1(u) * on.where(is_near, 1.0, -1.0) * sign


class Interpolate(_Step):
    """Maps a value to the share of the training data below it, linearly between knots."""

    op: Literal["interpolate"] = "interpolate"
    holds_to_range = True
    bends = True
    x: Knots
    y: Knots

    @model_validator(mode="after")
    def _usable(self) -> Self:
        xs, ys = self._join([self.x]), self._join([self.y])
        alike = len(xs) == len(ys) and all(len(x) == len(y) > 0 for x, y in zip(xs, ys))
        rising = all((knots[1:] > knots[:-1]).all() for knots in xs + ys)
        return check(self, alike and rising, "x and y must be equally long and rising")

    @staticmethod
    def _join(values: list[Any]) -> Any:
        return [knots for v in values for knots in (v if isinstance(v, list) else [v])]

    def group_counts(self) -> set[int | None]:
        return {len(knots) if isinstance(knots, list) else None for knots in (self.x, self.y)}

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.interpolate(x, self.x, self.y)

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        # The slack is for the rounding of a gamma and a beta that came after.
        return on.interpolate(on.only(on.call("abs", y - 0.5) <= 0.5 + 1e-6, y), self.y, self.x)

    def flat(self, y: Value, on: Arithmetic) -> Value:
        return abs(y - 0.5) >= 0.5 - 1e-9


class Probit(_Step):
    """Maps a share to its standard normal quantile, within -5.1993 to 5.1993."""

    op: Literal["probit"] = "probit"
    bends = True

    def forward(self, x: Value, on: Arithmetic) -> Value:
        return on.probit(on.keep(on.clip(x, _EDGE, 1 - _EDGE)))

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        share = on.normal_cdf(on.keep(on.clip(y, -_EDGE_Z, _EDGE_Z)))
        return on.where(y <= -_EDGE_Z, 0.0, on.where(y >= _EDGE_Z, 1.0, share))


def _inside_bounds(y: Value, bound: float, on: Arithmetic) -> Value:
    """A squashed value, with the nearest float inside for one that has rounded to ±bound."""
    nearest = math.nextafter(bound, 0.0)
    return on.keep(on.clip(on.only(on.call("abs", y) <= bound, y), -nearest, nearest))


class Squash(_Step):
    op: Literal["squash"] = "squash"
    bends = True
    kind: SquashKind

    def forward(self, x: Value, on: Arithmetic) -> Value:
        if self.kind == "sigmoid":
            x = on.clip(x, -_SIGMOID_REACH, _SIGMOID_REACH)
            return on.divide(1.0, on.call("exp", x * -1.0) + 1.0)
        if self.kind == "hard-sigmoid":
            return on.clip(x * 0.2 + 0.5, 0.0, 1.0)
        if self.kind == "tanh":
            return on.tanh(x)
        if self.kind == "soft-clip":
            x = on.keep(on.clip(x, -1e150, 1e150))
            share = on.keep(on.divide(on.negligible_as_zero(x), _CLIP_LIMIT))
            x = on.keep(on.divide(x, on.call("sqrt", share * share + 1.0)))
        if "clip" in self.kind:  # rounding may take a soft clip past its limit
            return on.clip(x, -_CLIP_LIMIT, _CLIP_LIMIT)
        x = on.keep(on.clip(x, -1e300, 1e300))
        return on.divide(x, on.call("abs", x) + 1.0)

    def inverse(self, y: Value, on: Arithmetic) -> Value:
        if self.kind == "hard-sigmoid":
            return (on.only(on.call("abs", y - 0.5) <= 0.5, y) - 0.5) * 5.0
        if self.kind == "hard-clip":
            return on.only(on.call("abs", y) <= _CLIP_LIMIT, y)
        if self.kind == "soft-clip":
            y = _inside_bounds(y, _CLIP_LIMIT, on)
            room = on.call("sqrt", (_CLIP_LIMIT - y) * (y + _CLIP_LIMIT))
            return on.divide(y * _CLIP_LIMIT, room)
        y = _inside_bounds(y, 1.0, on)
        if self.kind == "sigmoid":
            y = on.keep(on.clip(on.only(y >= 0.0, y), math.exp(-_SIGMOID_REACH), 1.0))
            return on.call("log", on.divide(y, 1.0 - y))
        if self.kind == "tanh":
            return (on.log1p(y) - on.log1p(on.keep(y * -1.0))) * 0.5
        return on.divide(y, 1.0 - on.call("abs", y))

    def flat(self, y: Value, on: Arithmetic) -> Value:
        limit = _CLIP_LIMIT if "clip" in self.kind else 1.0
        return abs(2 * y - 1 if "sigmoid" in self.kind else y) >= limit * _SATURATED


Step = Annotated[
    Affine | Range | Linear | Clip | Log1p | Asinh | BoxCox | YeoJohnson | Interpolate | Probit
    | Root | Taper | Squash | Fill | Winsorize,
    Field(discriminator="op"),
]  # fmt: skip


def run(steps: Sequence[Step], x: Value, on: Arithmetic, inverse: bool = False) -> Value:
    for step in reversed(steps) if inverse else steps:
        x = step.inverse(on.keep(x), on) if inverse else step.forward(on.keep(x), on)
    return x


def join(chains: Sequence[Sequence[Step]]) -> list[Step]:
    """Chains of the same steps, each for one group or several, as one chain for all."""
    return [steps[0].joined(steps) for steps in zip(*chains, strict=True)]
