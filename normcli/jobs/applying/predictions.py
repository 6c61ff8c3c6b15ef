"""Columns of predictions, which stand for a fitted column under names of their own."""

from collections.abc import Mapping, Sequence

from normcli.columns.names import Names, list_name, nearest, position_names, select
from normcli.errors import UsageError, option, quoted
from normcli.options import require
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.model import Column, StatsFile

StandIns = Sequence[tuple[str, str]]  # selectors of predictions, each with its fitted column


def lists_for(lists: Mapping[str, int], stand_ins: StandIns) -> dict[str, int]:
    """The lists that new data should have, with their lengths: the fitted ones, or predictions."""
    pairs = stand_ins or zip(lists, lists)
    return {selector: lists[fitted] for selector, fitted in pairs if fitted in lists}


def for_predictions(
    stats: StatsFile, stand_ins: StandIns, names: Sequence[str] | None = None
) -> StatsFile:
    """A stats file of only the columns that stand in, each with the entry of its fitted column.

    The selectors choose among a table's `names`, or without those are plain names. A name beats
    a pattern. The positions of a list stand for those of a fitted list.
    """
    fitted = Names([*stats.numeric, *stats.categories])
    matched, named = dict[str, Column | Category](), dict[str, Column | Category]()
    lists: dict[str, int] = {}
    for selector, original in stand_ins:
        length, at = stats.lists.get(original), fitted.find(original)
        if at is None and not length:
            raise UsageError(
                f"{option('as_')}: the stats file has no fit of {quoted(original)}; "
                f"{nearest(original, fitted)}"
            )
        among = names or (position_names(selector, length) if length else [selector])
        for column, outright in select([selector], among, option("as_")).items():
            name, owner = among[column], list_name(among[column])
            if length and lists.get(owner) != length:
                has_list = position_names(owner, length)[-1] in among
                require(
                    has_list,
                    f"{option('as_')}: {quoted(original)} is a list, and {quoted(name)} is not",
                )
                lists[owner] = length
            source = fitted[at] if at is not None else original + name.removeprefix(owner)
            if category := stats.categories.get(source):
                require(
                    category.encoding == "ordinal",
                    f"{option('as_')}: one number stands for a level of {quoted(source)} only "
                    f"after a fit with {option('categories', {source: 'ordinal'})}",
                )
                (named if outright else matched)[name] = category.model_copy(
                    update={"target": False}
                )
            elif entry := stats.columns.get(source):
                entry = entry.model_copy(update={"target": False, "indicator": None})
                (named if outright else matched)[name] = entry
    entries = (matched | named).items()
    columns = {name: one for name, one in entries if isinstance(one, Column) and one.numeric}
    categories = {name: one for name, one in entries if isinstance(one, Category)}
    for key in stats.by:
        require(key not in columns, f"{option('as_')} picks {quoted(key)}, a {option('by')} key")
    return stats.model_copy(
        update={
            "columns": columns,
            "together": [],
            "outputs": None,
            "lists": lists,
            "categories": categories,
        }
    )
