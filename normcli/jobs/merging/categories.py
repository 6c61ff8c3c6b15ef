"""The categories of several stats files as those of one."""

from collections import Counter
from collections.abc import Sequence

from normcli.columns.names import match
from normcli.errors import DataError, option, quoted
from normcli.jobs.fitting.categories import CategoryPlan, category_entry
from normcli.scaling.stats.category import GAP, Category, in_order
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.summaries.levels import LevelCounts
from normcli.tables.cells.column_types import common_type


def merge_categories(files: Sequence[StatsFile], labels: Sequence[str]) -> dict[str, Category]:
    """Those that every file has. One that only some have must not be encoded."""
    names = list(files[0].categories)
    for file in files[1:]:
        known = match(list(file.categories), names)
        names += [name for name, at in zip(file.categories, known) if at is None]
    of_files = [
        [
            None if at is None else [*file.categories.values()][at]
            for at in match(names, [*file.categories])
        ]
        for file in files
    ]
    merged = {}
    for name, entries in zip(names, zip(*of_files)):
        asked = [(entry.asked or entry.encoding) if entry else "none" for entry in entries]
        for encoding, label in zip(asked, labels):
            if encoding != asked[0]:
                raise DataError(
                    f"cannot merge {labels[0]} with {label}: different {option('categories')} for "
                    f"{quoted(name)} ({asked[0]} and {encoding}); fit both with the same options"
                )
        if all(entries):
            merged[name] = _merged(name, entries)
    return merged


def _merged(name: str, entries: Sequence[Category]) -> Category:
    first, rows = entries[0], sum(entry.rows for entry in entries)
    found = LevelCounts(uncounted=sum(entry.rows for entry in entries if not entry.counted))
    for entry in entries:
        counts = dict.fromkeys(entry.spellings, 0) | dict(zip(entry.levels, entry.counts))
        found.merge(LevelCounts(Counter(counts)))
    is_encoded = all(entry.is_encoded for entry in entries)
    plan = CategoryPlan(
        0,
        name,
        first.encoding if is_encoded else "none",
        named=is_encoded and any(entry.named for entry in entries),
        target=first.target,
        levels=_common_order(name, entries) if is_encoded else (),
    )
    pooled = {key: sum(getattr(one, key) for one in entries) for key in ("others", "largest_other")}
    merged = category_entry(plan, found, rows, **pooled)
    if merged.is_encoded:
        merged.type = common_type(entry.type for entry in entries)
    else:
        merged.asked = merged.asked or next((entry.asked for entry in entries if entry.asked), None)
    return merged


def _common_order(name: str, entries: Sequence[Category]) -> list[str]:
    """The order that was declared or that a recipe gave, or none if the levels are just sorted."""
    orders = {tuple(one.levels) for one in entries if one.levels != in_order(one.levels)}
    if len({tuple(level for level in order if level != GAP) for order in orders}) > 1:
        raise DataError(
            f"cannot merge {quoted(name)}: its levels are in different orders; fit every part with "
            f"one {option('recipe')}"
        )
    return list(sorted(orders, key=len)[-1]) if orders else []
