"""Which columns come out of a run that changes a table, by their numbers and their names."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from normcli.columns.lists import ListColumns
from normcli.columns.names import Names
from normcli.errors import DataError, Hint, listed


class Header(NamedTuple):
    """The columns of a table, an array or a dict, and what messages call it."""

    label: str
    names: Names  # the positions of lists come last
    lists: ListColumns
    hint: Callable[[], Hint | None]  # an option under which the names would differ

    @classmethod
    def of(
        cls,
        label: str,
        names: Sequence[str],
        lists: ListColumns,
        hint: Callable[[], Hint | None] = lambda: None,
    ) -> "Header":
        """That of some columns, to which the positions of the `lists` among them are added."""
        every = Names([*names, *lists.names])
        every.unfolded = lists.by_column.keys()
        return cls(label, every, lists, hint)


class Added(NamedTuple):
    """A new column that is derived from one of the table's, whose float type it takes."""

    name: str
    source: int
    is_indicator: bool = False  # it holds the integers 0 and 1
    type: str | None = None  # Polars' name for it, if it holds a category's numbers or labels


@dataclass(frozen=True)
class OutputColumns:
    """What becomes of each column. Added ones are numbered on from those of the header."""

    header: Header
    scaled: Sequence[int]  # the numeric columns that change
    whole_lists: Sequence[int] = ()  # the list columns whose items change, whatever their number
    added: Sequence[Added] = ()
    # Those of the `scaled` that are written as they came, each with the added one for its results.
    beside: Mapping[int, int] = field(default_factory=dict)
    dropped: Sequence[int] = ()  # read as numbers, and not written
    selected: Sequence[int] | None = None  # the only columns that are written, in their order
    is_exclusive: bool = False  # a column that the header lacks would not be written either

    def written(self) -> dict[int, str]:
        """The columns that are written, in order and by number. A taken new name is refused."""
        known = self.header.names  # a category may come back under its own name
        self._refuse_taken([n.name for n in self.added if not n.type or n.name != known[n.source]])
        names = dict(enumerate([*self.header.names, *(new.name for new in self.added)]))
        if self.selected is not None:
            return {column: names[column] for column in self.selected}
        for column in self.dropped:
            del names[column]
        return names

    @cached_property
    def folded_into(self) -> dict[int, tuple[int, str]]:
        """For each position of a list and each result beside one: the output's number and name."""
        lists, names = self.header.lists.by_position, self.header.names
        outputs = {at: (one.column, one.name) for at, one in lists.items()}
        beside: dict[str, int] = {}
        for at, new in self.beside.items():
            if at in lists:
                name = lists[at].name + self.added[new - len(names)].name.removeprefix(names[at])
                outputs[new] = beside.setdefault(name, new), name
        self._refuse_taken(beside)
        return outputs

    def names(self) -> dict[int, str]:
        """The columns that are `written`, with the positions of each list as one column again."""
        return dict(self.folded_into.get(at, (at, name)) for at, name in self.written().items())

    def _refuse_taken(self, new_names: Collection[str]) -> None:
        if taken := sorted({*new_names}.intersection(self.header.names)) if new_names else []:
            raise DataError(
                f"{self.header.label} already has {listed(taken)}, which would be added; rename "
                "that column, or see whether the table has been scaled before"
            )
