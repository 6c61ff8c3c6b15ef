"""List columns, each of whose positions counts as a column of its own, such as `action[3]`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from normcli.columns.names import position_names, select
from normcli.errors import UsageError, option, quoted


class ListColumn(NamedTuple):
    """A list column of a table, and the numbers that its positions have as columns."""

    name: str
    column: int
    positions: range
    is_nested: bool = False  # a row holds any number of vectors, and not just one


class ListColumns:
    """The lists of one table whose positions are columns. Those follow all its other columns."""

    def __init__(self, lists: Sequence[ListColumn] = ()) -> None:
        self.by_column = {one.column: one for one in lists}
        self.by_position = {at: one for one in lists for at in one.positions}
        self.lengths = {one.name: len(one.positions) for one in lists}
        self.names = [name for pair in self.lengths.items() for name in position_names(*pair)]

    def source(self, column: int) -> int:
        """The list that holds a position, or any other column itself."""
        return self.by_position[column].column if column in self.by_position else column

    def split(self, columns: Iterable[int]) -> tuple[list[int], list[ListColumn]]:
        """The plain ones among some columns, and the lists of which the others are positions."""
        if not self.by_position:
            return list(columns), []
        plain, lists = [], {}
        for column in columns:
            if one := self.by_position.get(column):
                lists[one.column] = one
            else:
                plain.append(column)
        return plain, list(lists.values())

    def by_height(
        self, columns: Sequence[int], together: Iterable[Sequence[int]] = ()
    ) -> list[list[int]]:
        """Places in `columns`, in sets that have equally many values: one for each nested list.

        Each set of `together`, which also holds places, is kept in one.
        """
        if not any(one.is_nested for one in self.by_column.values()):
            return [list(range(len(columns)))]
        owners = map(self.by_position.get, columns)
        keys = [one.column if one and one.is_nested else -1 for one in owners]
        for places in together:
            joined = {keys[place] for place in places}
            keys = [min(joined) if key in joined else key for key in keys]
        return [[at for at, key in enumerate(keys) if key == one] for one in sorted(set(keys))]

    def chosen_by(self, selectors: Iterable[str], names: Sequence[str]) -> set[int]:
        """The lists that some selectors pick, whole or in part. A bare `*` picks none."""
        pieces = ([p for p in selector.split(",") if p.strip() != "*"] for selector in selectors)
        return set(map(self.source, select(map(",".join, filter(None, pieces)), names, None)))

    def require_one_per_row(self, columns: Iterable[int], keyword: str) -> None:
        """Refuse an option that needs one value in each row, for a position of a nested list."""
        for one in self.split(columns)[1]:
            if one.is_nested:
                raise UsageError(
                    f"{option(keyword)} needs one value in each row, and the nested list "
                    f"{quoted(one.name)} has several"
                )


def with_whole_lists(names: Iterable[str], lengths: Mapping[str, int]) -> list[str]:
    """These columns, and among them the other positions of their lists."""
    if not lengths:
        return list(names)
    positions = {name: position_names(name, length) for name, length in lengths.items()}
    whole = {position: every for every in positions.values() for position in every}
    runs = {(run := whole.get(name, [name]))[0]: run for name in names}
    return [name for run in runs.values() for name in run]
