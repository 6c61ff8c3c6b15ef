"""Where the encoded categories of a stats file stand in a table, and what takes their place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from normcli.columns.names import match
from normcli.errors import Finding, counted, quoted
from normcli.options.applying import ApplyOptions
from normcli.scaling.blocks.output_columns import Added, Header
from normcli.scaling.blocks.tally import Tally
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.transform import Transform

_LABEL_TYPES = {int: "Int64", float: "Float64", bool: "Boolean", str: "String"}


class Coding(NamedTuple):
    """One category on its way to numbers, or back."""

    name: str  # in the stats file
    category: Category
    inputs: list[int]  # the table's columns that are read
    outputs: dict[int, Added]  # by their numbers

    @property
    def why_invalid(self) -> tuple[str, str]:
        """What is wrong with numbers that stand for no level, and the remedy."""
        if self.category.encoding == "onehot":
            return "is in a row whose one-hot columns name no single level", "give one 1 and 0s"
        most = len(self.category.levels) - 1
        return "is the number of no level", f"give whole numbers from 0 to {most}"


def find_codings(
    transform: Transform, header: Header, how: ApplyOptions, first_output: int
) -> tuple[list[Coding], list[str]]:
    """The coding of each category that the table has, and the columns that it must have too."""
    wanted = {
        name: category.output_names(name) if how.inverse else [name]
        for name, category in transform.encoded.items()
    }
    places = iter(match([one for names in wanted.values() for one in names], header.names))
    codings, absent = [], []
    for name, names in wanted.items():
        found = dict(zip(names, places))
        inputs = [at for at in found.values() if at is not None]
        if len(inputs) == len(names):
            outputs = list(_outputs(name, transform.encoded[name], inputs[0], header, how))
            numbered = dict(enumerate(outputs, first_output))
            codings.append(Coding(name, transform.encoded[name], inputs, numbered))
            first_output += len(outputs)
        elif inputs or not transform.encoded[name].target:
            absent += [one for one, at in found.items() if at is None]
    return codings, absent


def _outputs(
    name: str, category: Category, source: int, header: Header, how: ApplyOptions
) -> Iterator[Added]:
    single = (header.names[source] if category.encoding == "ordinal" else name) + (how.suffix or "")
    if how.inverse:
        label = next((one for one in category.labels if one is not None), "")
        yield Added(single, source, type=_LABEL_TYPES[type(label)])
    elif category.encoding == "ordinal":
        yield Added(single, source, type="Int32")
    else:
        yield from (Added(new, source, type="Int8") for new in category.output_names(name))


def in_place(order: Sequence[int], codings: Sequence[Coding], keeps_inputs: bool) -> list[int]:
    """An order of columns in which each coding's outputs stand where its first input stood."""
    outputs = {coding.inputs[0]: coding.outputs for coding in codings}
    gone = {at for coding in codings for at in coding.outputs}
    gone |= set() if keeps_inputs else {at for coding in codings for at in coding.inputs}
    return [one for at in order for one in [*{at} - gone, *outputs.get(at, ())]]


def coding_findings(codings: Sequence[Coding], tally: Tally) -> Iterator[Finding]:
    """The warnings on levels that training lacked, on the way to numbers or back."""
    for coding in codings:
        column = coding.inputs[0]
        given = "all zeros" if coding.category.encoding == "onehot" else "-1"
        if rows := int(tally.counted("new-level", column)):
            texts = tally.examples[column, "new-level"]
            examples = ", ".join(quoted(text) if text else "a gap" for text in texts)
            message = (
                f"new-level ({counted(rows, 'row')} in levels that training lacked, such as "
                f"{examples}); they get {given}"
            )
            yield Finding("new-level", message, tally.names[column])
        if rows := int(tally.counted("no-level", column)):
            message = f"lossy ({counted(rows, 'row')} with {given}); their levels come back as gaps"
            yield Finding("lossy", message, coding.name)
