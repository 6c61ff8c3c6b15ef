"""Columns of predictions, which stand for a fitted column under names of their own."""

from collections.abc import Sequence

from normcli.columns.names import Names, nearest, select
from normcli.errors import UsageError, option, quoted
from normcli.options import require
from normcli.stats.model import Column, StatsFile


def for_predictions(
    stats: StatsFile, stand_ins: Sequence[tuple[str, str]], names: Sequence[str] | None = None
) -> StatsFile:
    """A stats file of only the columns that stand in, each with the entry of its fitted column.

    `stand_ins` pairs selectors among a table's `names`, or without those plain names, with
    fitted columns. A name beats a pattern.
    """
    fitted, matched, named = Names(stats.numeric), dict[str, Column](), dict[str, Column]()
    for selector, original in stand_ins:
        if (at := fitted.find(original)) is None:
            raise UsageError(
                f"{option('as_')}: the stats file has no fit of {quoted(original)}; "
                f"{nearest(original, fitted)}"
            )
        entry = stats.columns[fitted[at]].model_copy(update={"target": False, "indicator": None})
        among = names or [selector]
        for column, outright in select([selector], among, option("as_")).items():
            (named if outright else matched)[among[column]] = entry
    columns = matched | named
    for key in stats.by:
        require(key not in columns, f"{option('as_')} picks {quoted(key)}, a {option('by')} key")
    return stats.model_copy(
        update={"columns": columns, "together": [], "outputs": None, "lists": {}}
    )
