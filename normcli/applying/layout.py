"""Where a stats file's columns stand in a table, and which columns come out."""

from collections import Counter, defaultdict
from collections.abc import Collection
from difflib import get_close_matches

from normcli.applying.predictions import for_predictions
from normcli.applying.reading import trained_schema
from normcli.columns.names import match, nearest, select
from normcli.errors import PLACE, DataError, Finding, Place, counted, listed, option, quoted
from normcli.methods.registry import UNSCALED
from normcli.options import require
from normcli.options.applying import ApplyOptions
from normcli.stats.model import StatsFile
from normcli.tables.rewrite import Added, Rewrite
from normcli.tables.table import Table


def locate(stats: StatsFile, table: Table) -> tuple[dict[str, int], list[int]]:
    """Where the fitted columns that the table has stand in it, and where the group keys do."""
    wanted = [*stats.by, *stats.numeric]
    found = {name: at for name, at in zip(wanted, match(wanted, table.names)) if at is not None}
    if absent := [name for name in stats.by if name not in found]:
        raise DataError(
            f"{PLACE} lacks the {option('by')} column {listed(absent)}, so its groups "
            f"cannot be told; {nearest(absent[0], table.names)}",
            place=Place(table.label),
        )
    keys = [found.pop(name) for name in stats.by]
    return found, keys


def refuse_absent(
    stats: StatsFile, table: Table, found: dict[str, int], allowed: bool, inverse: bool = False
) -> None:
    """Fail if the table lacks a required column or, if that is `allowed`, every fitted one."""
    absent = [name for name in (stats.required if found else stats.numeric) if name not in found]
    if not absent or (allowed and found):
        return
    remedies = [] if allowed else [f"pass {option('allow_missing', True)} to skip what is absent"]
    labels = [name for name in absent if stats.columns[name].label] or absent * (len(absent) == 1)
    if labels and found and not (inverse or stats.imported):
        target = option("target", labels[:1])
        remedies.insert(0, f"if that is what a model predicts, fit with {target}")
    if inverse:
        targets = [name for name, column in stats.numeric.items() if column.target]
        example = option("as_", {"prediction": (targets or absent)[0]})
        remedies.append(f"name a column of predictions, as in {example}")
    if hint := table.hint():
        remedies = [*remedies, hint.text] if found else [hint.text]
    elif not found:
        remedies.append(
            f"check {option('separator')}, {option('skip_rows')} and {option('header', False)}"
        )
    problem = f"lacks {counted(len(absent), 'fitted column')}: {listed(absent)}"
    taken = set(found.values())
    spare = [name for at, name in enumerate(table.names) if at not in taken]
    near = get_close_matches(absent[0], spare) if found else spare
    seen = f" (it has {listed(near)})" if near else ""
    message = f"{PLACE} {problem}{seen}; {', or '.join(remedies)}"
    raise DataError(message, place=Place(table.label), mend=hint.mend if hint else None)


class Layout(Rewrite):
    """The columns of a table that `apply` reads, adds, drops and writes, by their numbers."""

    def __init__(
        self,
        stats: StatsFile,
        table: Table,
        how: ApplyOptions,
        only: Collection[str] | None = None,
    ) -> None:
        """With `only`, the output is cut to the columns of those names, and so is the work."""
        if how.as_:
            stats = for_predictions(stats, how.as_, table.names)
        if how.only_fitted:
            stats = stats.model_copy(update={"outputs": stats.with_whole_lists(stats.output_names)})
        self.stats, self.table, self.how = stats, table, how
        self.found, self.keys = locate(stats, table)
        refuse_absent(stats, table, self.found, how.allow_missing, how.inverse)
        self.fitted = {at: stats.columns[name] for name, at in self.found.items()}
        self._place_indicators()
        if how.suffix:
            self._add_results(how.suffix)
        self.selected = self._selection()
        if only is not None:
            self._cut_to(only)
        self.columns = sorted(at for at, column in self.fitted.items() if column.steps)
        self._choose_consulted()
        self.schema = trained_schema(stats, table, self.found, scaled=how.inverse)

    def _choose_consulted(self) -> None:
        """Find the columns that pass unscaled, but whose new values are looked at all the same."""
        fitted = {} if self.how.inverse or self.stats.imported else self.fitted
        # Those that were to be scaled, but had no value in training.
        self.empty = [
            at for at, c in fitted.items() if c.method != UNSCALED and not c.summary.count
        ]
        self.labels = [at for at, column in fitted.items() if column.label and not column.steps]
        marked = () if self.how.inverse else self.indicators
        self.consulted = sorted({*self.empty, *self.labels, *marked}.difference(self.columns))

    def _place_indicators(self) -> None:
        """Number each column's indicator, which is added, or on the way back read and dropped."""
        names = {at: column.indicator for at, column in self.fitted.items() if column.indicator}
        self.table.lists.require_one_per_row(names, "indicator")
        if self.how.inverse:
            places = zip(names, match(list(names.values()), self.table.names))
            self.indicators = {at: place for at, place in places if place is not None}
            self.dropped = list(self.indicators.values())
        else:
            self.indicators = {at: place for place, at in enumerate(names, len(self.table.names))}
            self.added = [Added(name, at, is_flag=True) for at, name in names.items()]

    def _add_results(self, suffix: str) -> None:
        """Give the results new columns, after the indicators."""
        names, scaled = self.table.names, [at for at, column in self.fitted.items() if column.steps]
        self.beside = {at: new for new, at in enumerate(scaled, len(names) + len(self.added))}
        self.added = [*self.added, *(Added(names[at] + suffix, at) for at in scaled)]
        if twice := [name for name, n in Counter(new.name for new in self.added).items() if n > 1]:
            other = f"choose another {option('suffix')}"
            raise DataError(f"{listed(twice)} would be added twice; {other}")

    def _selection(self) -> list[int] | None:
        """The columns that are written, or None for all in the order of their numbers."""
        how, outputs = self.how, self.stats.outputs
        if outputs and (how.only_fitted or not how.inverse):
            source = self.table.lists.source
            copied = set(map(source, self.beside))  # their results hold the unscaled positions too
            own = (
                at for at in self._outputs(outputs) if at in self.beside or source(at) not in copied
            )
            results = [self.beside.get(at, at) for at in own]
            taken = {*results, *self.dropped}
            kept = select(how.keep, self.table.names, option("keep"))
            return [*(at for at in kept if at not in taken), *results]
        require(not how.keep, f"{option('keep')} goes with {option('only_fitted', True)}")
        if not (outputs or self.beside):
            return None
        added = set(self.beside.values())
        order = [at for at in self.written_columns() if at not in added]
        order.sort(key=self.table.lists.source)  # a list's positions take its place
        if outputs:  # the fitted columns go back to the order that training had
            fitted = iter(self.fitted)
            order = [next(fitted) if at in self.fitted else at for at in order]
        return [one for at in order for one in dict.fromkeys([at, self.beside.get(at, at)])]

    def _outputs(self, names: list[str]) -> list[int]:
        """The stats file's `outputs`, as far as the table has them."""
        places = dict(zip(names, match(names, self.table.names))) | self.found
        if self.how.inverse:  # back in the training order, and without the indicators
            written = set(names)
            names = [n for n in self.stats.with_whole_lists(self.stats.numeric) if n in written]
        else:
            places |= {new.name: self.indicators[new.source] for new in self.added if new.is_flag}
        return [at for name in names if (at := places[name]) is not None]

    def _cut_to(self, names: Collection[str]) -> None:
        columns = self.written_columns().items()
        self.selected = [at for at, n in columns if self.folded_into.get(at, (at, n))[1] in names]
        written = set(self.selected)
        self.fitted = {
            at: column
            for at, column in self.fitted.items()
            if self.beside.get(at, at) in written or self.indicators.get(at) in written
        }
        self.beside = {at: new for at, new in self.beside.items() if at in self.fitted}
        if self.how.inverse:
            self._place_indicators()
        else:  # the added columns keep their numbers
            self.indicators = {at: new for at, new in self.indicators.items() if new in written}
        if not any(column.steps for column in self.fitted.values()):
            self.keys = []

    def alike_columns(self) -> list[list[int]]:
        """The `columns` in sets whose steps differ only in their parameters, and can be joined."""
        alike = defaultdict(list)
        for at in self.columns:
            fields = (value for step in self.fitted[at].steps for value in vars(step).values())
            alike[tuple(value for value in fields if isinstance(value, str))].append(at)
        return list(alike.values())

    def absent_indicators(self) -> list[Finding]:
        """A warning for each column whose filled gaps an inverse cannot restore."""
        return [
            Finding(
                "lossy",
                f"lossy (the input lacks {quoted(column.indicator)}); gaps that were filled stay "
                "filled",
                self.table.names[at],
            )
            for at, column in self.fitted.items()
            if self.how.inverse and column.indicator and column.fills and at not in self.indicators
        ]
