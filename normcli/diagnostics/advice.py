"""What a column looks like, and the simplest method that suits it."""

import re
from collections.abc import Iterator

import numpy as np

from normcli.diagnostics.shape import Shape
from normcli.methods.power import BoxCoxPower, YeoJohnsonPower
from normcli.stats.model import Summary
from normcli.steps.primitives import Asinh, Interpolate, Log1p, Probit, Step
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid)$|^id[\W_]|^unnamed: 0$|^$)|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(r"(?i:(^|[\W_])(index|idx|key|row|no|nr)$)")


def is_identifier(name: str, summary: Summary) -> bool:
    if not summary.whole or summary.count < 3 or summary.moments.constant:
        return False
    table = summary.table
    unique = table.equal.max() <= np.ceil(summary.count / table.size)
    if _ID_NAME.search(name) or (unique and _COUNTER_NAME.search(name)):
        return True
    # Allowing for the gaps that a random split leaves.
    dense = table.values[-1] - table.values[0] < 1.6 * summary.count
    return bool(unique and dense and summary.count >= 20)


def is_binary(summary: Summary) -> bool:
    if summary.count < 4:
        return False
    table = summary.table
    return not table.gaps.any() and table.values.tolist() in ([0, 1], [-1, 1], [1, 2])


def reshapings(summary: Summary) -> Iterator[tuple[str, Shape]]:
    """Methods from the simplest on, each with the shape that it would leave."""
    table = summary.table
    rows = table.values[None], table.weights()[None]

    def after(*steps: Step) -> Shape:
        with np.errstate(all="ignore"):
            return Shape.foreseen(summary.count, table, steps)

    if table.values[0] >= 0:  # with negative values in training, new data may pass -1
        yield "log", after(Log1p())
    yield "asinh", after(Asinh())
    yield "yeo-johnson", after(YeoJohnsonPower().most_likely(*rows).take(0))
    if table.values[0] > 0:
        yield "box-cox", after(BoxCoxPower().most_likely(*rows).take(0))
    yield "quantile-normal", after(mid_ranks(table), Probit())


def mid_ranks(table: Percentiles) -> Step:
    """A quantile map to judge a shape by. A real one puts its two ends at 5.2 deviations, which
    in a small column would pass for heavy tails."""
    return Interpolate.model_construct(
        x=table.values, y=(table.below + table.equal / 2) / table.size
    )


def choose(name: str, summary: Summary, groups: Moments | None) -> tuple[str, str]:
    """The method for `auto`, and why."""
    if not summary.count:
        return "none", "no values"
    if is_identifier(name, summary):
        return "none", "looks like a row id"
    if is_binary(summary):
        return "none", "looks like a label"
    if summary.moments.constant:
        return "standard", "constant"
    shape = Shape.within(groups) if groups else Shape.of(summary.moments, summary.table)
    if shape.near_bell():
        return "standard", "near a bell shape already"
    if groups:  # the table mixes the groups, and says nothing of the shape within them
        if shape.skewed(0.5):
            return "yeo-johnson", "skewed within its groups"
        return "quantile-normal", "far from a bell shape within its groups"
    tried = {"standard": shape}
    for method, after in reshapings(summary):
        if after.near_bell():
            if method == "quantile-normal":
                return method, "nothing smooth gives a bell shape"
            return method, "the simplest that gives a bell shape"
        tried[method] = after
    del tried["quantile-normal"]
    least = min(
        tried, key=lambda method: max(0.5, abs(np.nan_to_num(tried[method].skew, nan=np.inf)))
    )
    return least, "ties rule out a bell shape; this leaves little skew for its simplicity"
