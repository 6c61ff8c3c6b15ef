"""Whether a category has new levels, another mix of them, or more gaps than in training."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from normcli.columns.key_values import key_value
from normcli.errors import quoted
from normcli.jobs.checking.judge import Judge, psi
from normcli.jobs.checking.results import ColumnCheck
from normcli.scaling.stats.category import GAP, RECURRING_ROWS, Category, recurring
from normcli.scaling.summaries.levels import LevelCounts

_NAMED_LEVELS = 5


@dataclass
class LevelShares:
    """A level's share of the rows, now and in training."""

    level: str
    share: float
    training_share: float


@dataclass
class CategoryCheck(ColumnCheck):
    """A category's verdict. Its `psi` is that of the mix of the levels that training lists."""

    levels: list[LevelShares] = field(default_factory=list)
    other_share: float = 0.0  # of the rows in levels that training does not list
    training_other_share: float = 0.0
    new_levels: list[str] = field(default_factory=list)  # the most frequent of those that recur

    def _say(self, kind: str) -> str:
        if kind == "levels":
            examples = ", ".join(map(quoted, self.new_levels))
            what = (
                "rare in training or new" if self.training_other_share else "that training lacked"
            )
            return (
                f"{self.other_share:.1%} of the rows in levels {what}"
                + (f", such as {examples}" if examples else "")
                + (f" (was {self.training_other_share:.1%})" if self.training_other_share else "")
            )
        if kind == "values":
            moved = max(self.levels, key=lambda one: abs(one.share - one.training_share))
            return (
                f"another mix of levels, PSI {self.psi:.2f}: {quoted(moved.level)} has "
                f"{moved.share:.1%} of the rows, was {moved.training_share:.1%}"
            )
        if kind == "missing" and self.missing_change is None:
            return "every cell is empty"
        return super()._say(kind)


def check_category(category: Category, found: LevelCounts, judge: Judge) -> CategoryCheck:
    """Compare the counts of new data with those of training."""
    known, unlisted, gaps = Counter[str](), Counter[str](), 0
    for text, count in found.counts.items():
        if key_value(text) is None:
            gaps += count
        elif (level := category.trained_spellings.find(text)) is not None:
            known[level] += count
        else:
            unlisted[text] += count
    result = CategoryCheck(count=found.rows - gaps, missing_rate=gaps / found.rows)
    if category.target and not result.count:  # a heading kept for the predictions
        return CategoryCheck(absent=True)
    if not category.counted:
        result.drift = ["missing"] if gaps == found.rows >= 2 * RECURRING_ROWS else []
        return result
    trained = dict(zip(category.levels, category.counts))
    trained_gaps, others = trained.pop(GAP, 0), category.others
    if category.target and category.is_encoded and not category.largest_other:
        trained_gaps, others = others, 0
    before, now = np.array([[*trained.values()], [known[level] for level in trained]], float)
    new_rows = result.count - known.total()
    result.missing_change = gaps / found.rows - trained_gaps / category.rows
    result.other_share, result.training_other_share = new_rows / found.rows, others / category.rows
    result.levels = [
        LevelShares(level, known[level] / found.rows, count / category.rows)
        for level, count in trained.items()
    ]
    named = set(unlisted if category.is_encoded else recurring(unlisted, found.rows))
    result.new_levels = sorted(named, key=lambda text: (-unlisted[text], text))[:_NAMED_LEVELS]
    if before.any() and now.any():
        result.psi = float(psi(before, now))
        result.drift += ["values"] if judge.differ(before[None], now[None])[0] else []
    filled = category.rows - trained_gaps, result.count
    has_more = _has_grown(others, new_rows, *filled, judge)
    if category.largest_other >= RECURRING_ROWS:  # a rare level may have become a common one
        largest = max(unlisted.values(), default=0)
        has_more |= _has_grown(category.largest_other, largest, *filled, judge)
    result.drift += ["levels"] if has_more else []
    counts = np.array([[filled[0]], [category.rows], [filled[1]], [found.rows]], float)
    result.drift += ["missing"] if judge.missing_differs(*counts)[0] else []
    return result


def _has_grown(before: int, now: int, training_rows: int, rows: int, judge: Judge) -> bool:
    """Whether a share of the rows has grown materially, and beyond chance."""
    if now * training_rows <= before * rows:
        return False
    train, new = np.array([[[training_rows - before, before]], [[rows - now, now]]], float)
    return bool(judge.differ(train, new)[0])
