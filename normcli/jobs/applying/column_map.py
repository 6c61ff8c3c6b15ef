"""Where a stats file's columns stand in a table, and which columns come out."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches

from normcli.columns.lists import with_whole_lists
from normcli.columns.names import match, nearest, select
from normcli.errors import PLACE, DataError, Place, counted, listed, option
from normcli.jobs.applying.codings import find_codings, in_place
from normcli.jobs.applying.predictions import for_predictions
from normcli.options import require
from normcli.options.applying import ApplyOptions
from normcli.scaling.blocks.output_columns import Added, Header, OutputColumns
from normcli.scaling.stats.transform import Transform


def locate(transform: Transform, header: Header) -> tuple[dict[str, int], list[int]]:
    """Where the fitted columns that the table has stand in it, and where the group keys do."""
    wanted = [*transform.by, *transform.names]
    found = {name: at for name, at in zip(wanted, match(wanted, header.names)) if at is not None}
    if absent := [name for name in transform.by if name not in found]:
        raise DataError(
            f"{PLACE} lacks the {option('by')} column {listed(absent)}, so its groups "
            f"cannot be told; {nearest(absent[0], header.names)}",
            place=Place(header.label),
        )
    keys = [found.pop(name) for name in transform.by]
    return found, keys


def absence_error(
    header: Header, absent: Sequence[str], found: Collection[int], remedies: Sequence[str] = ()
) -> DataError:
    """The error for a table that lacks some fitted columns, and has others where `found` says."""
    if hint := header.hint():
        remedies = [*remedies, hint.text] if found else [hint.text]
    elif not found:
        layout = f"{option('separator')}, {option('skip_rows')} and {option('header', False)}"
        remedies = [*remedies, f"check {layout}"]
    taken = set(found)
    spare = [name for at, name in enumerate(header.names) if at not in taken]
    near = get_close_matches(absent[0], spare) if found else spare
    seen = f" (it has {listed(near)})" if near else ""
    problem = f"lacks {counted(len(absent), 'fitted column')}: {listed(absent)}{seen}"
    message = f"{PLACE} {problem}; {', or '.join(remedies)}"
    return DataError(message, place=Place(header.label), mend=hint.mend if hint else None)


class ColumnMap:
    """The columns of a table that `apply` reads, adds, drops and writes, by their numbers."""

    def __init__(
        self,
        transform: Transform,
        header: Header,
        how: ApplyOptions,
        only: Collection[str] | None = None,
    ) -> None:
        """With `only`, the output is cut to the columns of those names, and so is the work."""
        if how.as_:
            transform = Transform.of(for_predictions(transform.file, how.as_, header.names))
        if how.only_fitted:
            outputs = transform.outputs or [*transform.fitted_names, *transform.indicators.values()]
            transform = replace(transform, outputs=with_whole_lists(outputs, transform.lists))
        self.transform, self.header, self.how = transform, header, how
        self.found, self.keys = locate(transform, header)
        # For each column of the table that was fitted, its number in the transform.
        self.fitted = {at: transform.numbers[name] for name, at in self.found.items()}
        self.indicators, self.output = self._with_indicators()
        if how.suffix:
            self.output = self._with_results_beside(how.suffix)
        first = len(header.names) + len(self.output.added)
        self.codings, lacking = find_codings(transform, header, how, first)
        self._refuse_absent(lacking)
        encoded = (added for coding in self.codings for added in coding.outputs.values())
        self.output = replace(self.output, added=[*self.output.added, *encoded])
        self.output = replace(
            self.output,
            selected=self._selection(),
            is_exclusive=bool(how.only_fitted or how.keep or transform.outputs),
        )
        if only is not None:
            self._cut_to(only)

    def _refuse_absent(self, of_categories: list[str]) -> None:
        """Fail if the table lacks a required column or, if that is allowed, every fitted one."""
        transform, how, found = self.transform, self.how, self.found
        absent = [name for name in transform.names if name not in found]
        if found or self.codings:
            absent = [*filter(transform.is_required, absent), *of_categories]
            absent = [] if how.allow_missing else absent
        else:
            absent += of_categories or transform.encoded
        if not absent:
            return
        remedies = []
        labels = [name for name in absent if name in transform.labels or len(absent) == 1]
        if labels and found and not (how.inverse or transform.is_imported):
            target = option("target", labels[:1])
            remedies.append(f"if that is what a model predicts, fit with {target}")
        if not how.allow_missing:
            remedies.append(f"pass {option('allow_missing', True)} to skip what is absent")
        if how.inverse:
            targets = [name for name in transform.names if name in transform.targets]
            example = option("as_", {"prediction": (targets or absent)[0]})
            remedies.append(f"name a column of predictions, as in {example}")
        raise absence_error(self.header, absent, found.values(), remedies)

    def _scaled_columns(self) -> list[int]:
        has_steps = self.transform.has_steps.tolist()
        return sorted(at for at, number in self.fitted.items() if has_steps[number])

    def _with_indicators(self) -> tuple[dict[int, int], OutputColumns]:
        """Number each column's indicator, which is added, or on the way back read and dropped."""
        header, wanted = self.header, self.transform.indicators.items()
        names = {self.found[name]: new for name, new in wanted if name in self.found}
        header.lists.require_one_per_row(names, "indicator")
        output = OutputColumns(header, self._scaled_columns())
        if self.how.inverse:
            places = zip(names, match(list(names.values()), header.names))
            indicators = {at: place for at, place in places if place is not None}
            return indicators, replace(output, dropped=list(indicators.values()))
        indicators = {at: place for place, at in enumerate(names, len(header.names))}
        added = [Added(name, at, is_indicator=True) for at, name in names.items()]
        return indicators, replace(output, added=added)

    def _with_results_beside(self, suffix: str) -> OutputColumns:
        """Give the results new columns, after the indicators."""
        names, output = self.header.names, self.output
        beside = {at: new for new, at in enumerate(output.scaled, len(names) + len(output.added))}
        added = [*output.added, *(Added(names[at] + suffix, at) for at in output.scaled)]
        if twice := [name for name, n in Counter(new.name for new in added).items() if n > 1]:
            other = f"choose another {option('suffix')}"
            raise DataError(f"{listed(twice)} would be added twice; {other}")
        return replace(output, added=added, beside=beside)

    def _selection(self) -> list[int] | None:
        """The columns that are written, or None for all in the order of their numbers."""
        how, outputs, beside = self.how, self.transform.outputs, self.output.beside
        source = self.header.lists.source
        if outputs and (how.only_fitted or not how.inverse):
            copied = set(map(source, beside))  # their results hold the unscaled positions too
            columns = self._outputs(outputs)
            results = [
                beside.get(at, at) for at in columns if at in beside or source(at) not in copied
            ]
            results = in_place(results, self.codings, keeps_inputs=False)
            taken = {*results, *self.output.dropped, *self._replaced()}
            kept = select(how.keep, self.header.names, option("keep"))
            return [*(at for at in kept if at not in taken), *results]
        require(not how.keep, f"{option('keep')} goes with {option('only_fitted', True)}")
        if not (outputs or beside or self.codings):
            return None
        added = set(beside.values())
        order = [at for at in self.output.written() if at not in added]
        order.sort(key=source)  # a list's positions take its place
        if outputs:  # the fitted columns go back to the order that training had
            fitted = iter(self.fitted)
            order = [next(fitted) if at in self.fitted else at for at in order]
        order = [one for at in order for one in dict.fromkeys([at, beside.get(at, at)])]
        return in_place(order, self.codings, keeps_inputs=bool(how.suffix))

    def _replaced(self) -> list[int]:
        """The columns of categories whose results take their names."""
        names, added = self.header.names, self.output.added
        return [new.source for new in added if new.type and new.name == names[new.source]]

    def _outputs(self, names: list[str]) -> list[int]:
        """The stats file's `outputs`, as far as the table has them."""
        places = dict(zip(names, match(names, self.header.names))) | self.found
        places |= {coding.name: coding.inputs[0] for coding in self.codings}
        if self.how.inverse:  # back in the training order, and without the indicators
            written, trained = (
                set(names),
                with_whole_lists(self.transform.fitted_names, self.transform.lists),
            )
            names = [name for name in trained if name in written]
        else:
            marks = (new for new in self.output.added if new.is_indicator)
            places |= {new.name: self.indicators[new.source] for new in marks}
        return [at for name in names if (at := places[name]) is not None]

    def _cut_to(self, names: Collection[str]) -> None:
        output, indicators = self.output, self.indicators
        columns = output.written().items()
        selected = [at for at, n in columns if output.folded_into.get(at, (at, n))[1] in names]
        written = set(selected)
        self.codings = [coding for coding in self.codings if not written.isdisjoint(coding.outputs)]
        self.fitted = {
            at: number
            for at, number in self.fitted.items()
            if output.beside.get(at, at) in written or indicators.get(at) in written
        }
        needed = (
            self.fitted
            if self.how.inverse
            else [at for at in indicators if indicators[at] in written]
        )
        self.indicators = {at: new for at, new in indicators.items() if at in needed}
        self.output = replace(
            output,
            scaled=self._scaled_columns(),
            beside={at: new for at, new in output.beside.items() if at in self.fitted},
            dropped=list(self.indicators.values()) if self.how.inverse else [],
            selected=selected,
        )
        if not self.output.scaled:
            self.keys = []
