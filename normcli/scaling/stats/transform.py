"""A fit as `apply` needs it: each parameter is a vector over the columns that share their steps."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Indices
from normcli.columns.names import list_name
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.model import Column, Groups, Reading, StatsFile
from normcli.scaling.steps.primitives import Fill, Step, join
from normcli.scaling.summaries.moments import Moments


class Chain(NamedTuple):
    """The steps of columns that are scaled alike.

    Each parameter has an entry for each column. With groups, a column has one for each group, and
    then one for all rows.
    """

    columns: Indices
    steps: list[Step]


def chains_of(entries: Mapping[int, Column]) -> list[Chain]:
    """The steps of some columns' entries, which are given by their numbers."""
    alike = defaultdict(list)
    for number, column in entries.items():
        if column.steps:
            alike[tuple(step.form for step in column.steps)].append(number)
    return [
        Chain(np.array(some), join([entries[at].chain for at in some])) for some in alike.values()
    ]


@dataclass(frozen=True, eq=False)
class Transform:
    """The fitted columns, numbered by their place in `names`."""

    names: list[str]
    methods: list[str]
    chains: list[Chain]
    training: Moments
    targets: Collection[str]
    indicators: Mapping[str, str]  # the name of each, by the column whose gaps it marks
    labels: Mapping[str, str]  # what each flag or class label is
    reading: Reading
    # Percentiles, warnings and an entry for each column take long, so they are made on demand.
    make_file: Callable[[], StatsFile]
    lists: Mapping[str, int] = field(default_factory=dict)
    together: Sequence[Sequence[str]] = ()
    groups: Groups | None = None
    outputs: list[str] | None = None
    is_imported: bool = False
    categories: Mapping[str, Category] = field(default_factory=dict)
    training_order: Sequence[str] = ()  # of the table's columns, where there are categories

    @classmethod
    def of(cls, file: StatsFile) -> Self:
        columns = file.numeric
        entries = list(columns.values())
        moments = [column.summary.moments.data[:9] for column in entries]
        return cls(
            names=list(columns),
            methods=[column.method for column in entries],
            chains=chains_of(dict(enumerate(entries))),
            training=Moments(np.array(moments).reshape(-1, 9).T),
            targets={name for name, column in columns.items() if column.target},
            indicators=file.indicators,
            labels={name: column.label for name, column in columns.items() if column.label},
            reading=file.reading,
            make_file=lambda: file,
            lists=file.lists,
            together=file.together,
            groups=file.groups,
            outputs=file.outputs,
            is_imported=bool(file.imported),
            categories=file.categories,
            training_order=list(file.roles),
        )

    @property
    def file(self) -> StatsFile:
        return self.make_file()

    @property
    def by(self) -> list[str]:
        """The names of the group key columns."""
        return self.groups.by if self.groups else []

    @cached_property
    def encoded(self) -> dict[str, Category]:
        return {name: one for name, one in self.categories.items() if one.is_encoded}

    @cached_property
    def fitted_names(self) -> list[str]:
        """In the training order, the numeric columns, the encoded ones and any target of words."""
        others = [name for name, one in self.categories.items() if one.is_encoded or one.target]
        if not others:
            return self.names
        places = {name: at for at, name in enumerate(self.training_order)}
        return sorted([*self.names, *others], key=lambda name: places.get(name, len(places)))

    @property
    def entries_per_column(self) -> int:
        return len(self.groups.keys) + 1 if self.groups else 1

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def chain_numbers(self) -> tuple[Indices, Indices]:
        """For each column, which chain it is in (or -1), and its place there."""
        chains, places = np.full((2, len(self.names)), -1)
        for number, chain in enumerate(self.chains):
            chains[chain.columns], places[chain.columns] = number, np.arange(len(chain.columns))
        return chains, places

    def having(self, test: Callable[[Step], bool]) -> NDArray[np.bool_]:
        """Which columns have a step that passes this test."""
        passing = [any(map(test, chain.steps)) for chain in self.chains]
        return np.array([*passing, False])[self.chain_numbers[0]]

    @cached_property
    def has_steps(self) -> NDArray[np.bool_]:
        return self.chain_numbers[0] >= 0

    @cached_property
    def fills(self) -> NDArray[np.bool_]:
        """In which columns a missing value gets a result."""
        return self.having(lambda step: isinstance(step, Fill))

    @cached_property
    def whole(self) -> NDArray[np.bool_]:
        """Which columns held only whole numbers in training."""
        summaries = (self.file.columns[name].summary for name in self.names)
        return np.array([summary.whole and summary.count > 0 for summary in summaries])

    @cached_property
    def digests(self) -> dict[str, str]:
        """A digest of the steps of each column that has any. A list has one for all positions."""
        keys = json.dumps(self.groups.keys if self.groups else []).encode()
        start, entries = blake2b(keys, digest_size=8), np.arange(self.entries_per_column)
        hashes: dict[str, Any] = defaultdict(start.copy)
        for name, chain, place in zip(self.names, *self.chain_numbers):
            owner = list_name(name) if list_name(name) in self.lists else name
            for step in self.chains[chain].steps if chain >= 0 else ():
                hashes[owner].update(" ".join([name.removeprefix(owner), *step.form]).encode())
                of_column = step.take(place * len(entries) + entries, checked=False)
                for values in of_column.parameters.values():
                    numbers = np.concatenate(values) if isinstance(values, list) else values
                    hashes[owner].update((numbers + 0.0).astype("<f8").tobytes())
        for name, category in self.encoded.items():
            hashes[name] = blake2b(
                json.dumps([category.encoding, category.levels]).encode(), digest_size=8
            )
        return {name: one.hexdigest() for name, one in hashes.items()}

    @property
    def features(self) -> list[str]:
        """The fitted columns that are not targets."""
        return [name for name in self.names if name not in self.targets]

    def is_required(self, name: str) -> bool:
        """Whether new data must have a column: a feature that `apply` changes or selects."""
        if category := self.categories.get(name):
            return category.is_encoded and not category.target
        is_used = name in self.indicators or name in (self.outputs or ())
        return name not in self.targets and bool(is_used or self.has_steps[self.numbers[name]])
