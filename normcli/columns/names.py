"""Column names: which are usable, and which ones a name or a pattern stands for."""

import difflib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from normcli.errors import PLACE, DataError, Hint, Place, UsageError, listed, quoted
from normcli.limits import MOST_COLUMNS

_POSITION = re.compile(r"(.*)\[[0-9]+\]", re.DOTALL)
_MOST_LISTED = 8  # names in a selector, unless no pattern stands for them


def require_few_columns(count: int, place: Place) -> None:
    if count > MOST_COLUMNS:
        message = f"{PLACE}: more than {MOST_COLUMNS:,} columns, which is the limit"
        raise DataError(message, place=place)


def require_usable(
    names: Sequence[str], where: Place | str, hint: Callable[[], Hint | None] = lambda: None
) -> None:
    """Refuse too many names, or the same one twice. `hint` gives another way out."""
    place = Place(where) if isinstance(where, str) else where
    require_few_columns(len(names), place)
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        other = hint()
        raise DataError(
            f"{PLACE}: duplicate column name: {listed(twice)}; give each column a name of its own"
            + (f", or {other}" if other else ""),
            place=place,
            mend=other.mend if other else None,
        )


def _loose(name: str) -> str:
    # column_0 is what Polars calls the unnamed first column that pandas and R write.
    # NumPy writes its header as a comment, which puts "# " before the first name.
    return unicodedata.normalize("NFKC", name).strip().removeprefix("# ").casefold() or "column_0"


def match(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands: exactly, else by the only loose match on both sides."""
    exact = {name: index for index, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    taken = set(found)
    free: dict[str, list[int]] = defaultdict(list)
    unmatched: dict[str, list[int]] = defaultdict(list)
    if None in taken:
        for index, name in enumerate(names):
            if index not in taken:
                free[_loose(name)].append(index)
        for position, name in enumerate(wanted):
            if found[position] is None:
                unmatched[_loose(name)].append(position)
    for key, positions in unmatched.items():
        if len(positions) == len(free[key]) == 1:
            found[positions[0]] = free[key][0]
    return found


def compare(wanted: Sequence[str], names: Sequence[str]) -> tuple[list[int], list[str], list[str]]:
    """Where the wanted names that `match` stand, those that do not, and the names left over."""
    if wanted == names:
        return list(range(len(names))), [], []
    found = match(wanted, names)
    absent = [name for name, at in zip(wanted, found) if at is None]
    extra = [names[at] for at in sorted(set(range(len(names))) - set(found))]
    return [at for at in found if at is not None], absent, extra


def nearest(name: str, names: Sequence[str], noun: str = "columns") -> str:
    close = difflib.get_close_matches(name, names, cutoff=0.5)
    return f"nearest: {listed(close)}" if close else f"the {noun} are {listed(names, 8)}"


def position_names(name: str, length: int) -> list[str]:
    """The columns that stand for the positions of a list column."""
    return [f"{name}[{position}]" for position in range(length)]


def list_name(name: str) -> str:
    """The list of which a name such as `action[3]` is a position, or any other name itself."""
    return position[1] if name.endswith("]") and (position := _POSITION.fullmatch(name)) else name


class Names(list[str]):
    """A table's column names, indexed so that thousands of them can be looked up one by one."""

    unfolded: Collection[int] = ()  # the list columns whose names stand for their positions

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self)}

    @cached_property
    def _by_loose_name(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for index, key in enumerate(map(_loose, self)):
            found[key] = None if key in found else index
        return found

    @cached_property
    def lists(self) -> dict[str, list[int]]:
        """Where the positions of each list stand, such as `action[3]`, by the list's name."""
        found = defaultdict(list)
        for index, name in enumerate(self):
            if (owner := list_name(name)) != name:
                found[owner].append(index)
        return dict(found)

    def named(self, name: str) -> list[int]:
        """The column that `find` gives for a name, or else the positions of such a list."""
        if (index := self.find(name)) is not None and index not in self.unfolded:
            return [index]
        [found] = match([name], list(self.lists))
        return [] if found is None else list(self.lists.values())[found]

    def find(self, name: str) -> int | None:
        """Where a name stands: exactly, else by its only loose match."""
        return self._exact[name] if name in self._exact else self._by_loose_name.get(_loose(name))


def select(selectors: Iterable[str], names: Sequence[str], option: str | None) -> dict[int, bool]:
    """The columns that selectors pick, each with whether it was named and not just matched.

    A selector that picks none is an error of that `option`, if one is given.
    """
    picked: dict[int, bool] = {}
    names = names if isinstance(names, Names) else Names(names)
    for selector in selectors:
        for piece in [selector] if names.named(selector) else selector.split(","):
            if named := names.named(piece):
                picked |= dict.fromkeys(named, True)
                continue
            matches = [i for i, name in enumerate(names) if fnmatchcase(name, piece.strip())]
            for name, positions in names.lists.items():
                matches += positions if fnmatchcase(name, piece.strip()) else []
            if option and not matches:
                raise UsageError(
                    f"{option}: no column matches {quoted(piece)}; {nearest(piece, names)}"
                )
            for index in matches:
                picked.setdefault(index, False)
    return picked


def selector_of(wanted: Sequence[str], names: Sequence[str]) -> str:
    """One selector for these columns among `names`, which can be printed on a line and pasted."""

    def piece(name: str) -> str:
        if name.isprintable() and (len(wanted) == 1 or "," not in name):
            return name
        plain = re.sub(r"[,*[]|^ | $", "?", name)
        pattern = "".join(c if c.isprintable() else "[! -~]" for c in plain)
        return pattern if len(select([pattern], names, None)) == 1 else name

    if len(wanted) > _MOST_LISTED:
        pattern = os.path.commonprefix(list(wanted)) + "*"  # noqa: RUF071 (these are no paths)
        matched = {names[at] for at in select([pattern], names, None)}
        if pattern.isprintable() and matched == set(wanted):
            return pattern
    return ",".join(map(piece, wanted))


def difference(lacks: Sequence[str], adds: Sequence[str]) -> str:
    """How a table's columns differ from those that were expected, or nothing if they do not."""
    how = [f"{verb} {listed(odd)}" for verb, odd in [("lacks", lacks), ("adds", adds)] if odd]
    return f"it {' and '.join(how)}" if how else ""
