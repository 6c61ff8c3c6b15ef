"""Findings as lines for a terminal: many folded into a few, the most important first."""

import textwrap
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from normcli.errors import (
    Finding,
    Mend,
    flags_for,
    listed,
    options,
    printable,
    shell_word,
    text_and_flags,
)
from normcli.findings import ASK_COMPARE, joint_mend

_FOLD_ABOVE = 5
_FOLD_SHAPES_ABOVE = 3
_MOST_FLAGS = 100
_WRONG_DATA = ("sentinel", "identifier", "maybe-codes", "mixed", "invalid", "empty-rows")
_SHAPES = {"skewed": "skewed", "outliers": "squeezed by outliers", "non-normal": "non-normal"}
_ADJECTIVES = ("constant", "empty", "binary", "mixed", "mostly-missing")


class Folded(NamedTuple):
    """What to print of some findings, in this order."""

    messages: list[str]
    mend: Mend  # the methods that folded findings suggest
    rest: list[str]  # on shapes for which no flag is advised


def folded(findings: list[Finding]) -> Folded:
    """Messages for the first finding of each column."""
    first: dict[Hashable, Finding] = {}
    for finding in findings:
        first.setdefault(finding if finding.column is None else finding.column, finding)
    order = {code: rank for rank, code in enumerate([*_WRONG_DATA, None])}
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(first.values(), key=lambda one: order.get(one.code, order[None])):
        by_code[finding.code].append(finding)
    shapes = [finding for code in _SHAPES for finding in by_code.pop(code, [])]
    lines = [line for alike in by_code.values() for line in _alike(alike)]
    advised = [one for one in shapes if "method" in one.mend]
    clipped = [one for one in shapes if "squash" in one.mend]
    mend: Mend = {}
    if len(advised) <= _FOLD_SHAPES_ABOVE:
        lines += map(_in_full, advised)
    else:
        mend = joint_mend(advised) if len(advised) <= _MOST_FLAGS else {"method": "auto"}
    if len(clipped) <= _FOLD_SHAPES_ABOVE:
        lines += map(_in_full, clipped)
    else:
        lines.append(f"{_count(clipped, 'squeezed by outliers')}; try {options(clipped[0].mend)}")
    if mend:
        lines.append(_count(advised, "skewed"))
    if len(rest := [one for one in shapes if not one.mend]) <= 1:
        return Folded(lines, mend, list(map(_in_full, rest)))
    kinds = " or ".join(dict.fromkeys(_SHAPES[one.code] for one in rest))
    return Folded(lines, mend, [f"{_count(rest, kinds)}; {ASK_COMPARE}"])


def _in_full(finding: Finding) -> str:
    return finding.heading + finding.unspelled


def _count(alike: list[Finding], what: str) -> str:
    columns = "1 column is" if len(alike) == 1 else f"{len(alike):,} columns are"
    return f"{columns} {what}: {listed(finding.column or '' for finding in alike)}"


def _alike(alike: list[Finding]) -> list[str]:
    """Findings of one code, as one line if there are many."""
    code, example = alike[0].code, _in_full(alike[0])
    if code == "maybe-codes" and len(alike) > 1:
        mend = {"exclude": [",".join(joint_mend(alike[:_MOST_FLAGS])["exclude"])]}
        columns = _count(alike, "scaled, though their whole numbers may be codes (maybe-codes)")
        return [f"{columns}; leave out those that are, as with {options(mend)}"]
    if len(alike) <= _FOLD_ABOVE:
        return list(map(_in_full, alike))
    if alike[0].column is None:
        return [f"{example} (and {len(alike) - 1} more like it)"]
    if code == "sentinel":  # each code needs its own flag
        columns = _count(alike, "likely to hold a code for missing (sentinel)")
        return [f"{columns}; pass {options(joint_mend(alike))}"]
    verb = "are" if code in _ADJECTIVES else "have the warning"
    names = listed(finding.column or "" for finding in alike)
    return [f"{len(alike):,} columns {verb} {code}: {names} (as in {example})"]


def wrapped(message: str, width: int | None) -> str:
    """A message, safe to print and with its flags spelled, broken between words if it has a width.

    A flag stays on one line with its value.
    """
    return _broken(list(map(printable, text_and_flags(message))), width, "")


def command_line(arguments: Sequence[str], mend: Mend, width: int | None) -> str:
    """The `try:` line: a command to paste, which has these arguments and the mend's flags."""
    words = list(map(shell_word, arguments))
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words[end:end] = (flag for item in mend.items() for flag in flags_for(*item))
    pieces = [piece for word in words for piece in (" ", word)]
    return _broken(["try: normcli ", *pieces[1:]], width, " \\")


def _broken(pieces: list[str], width: int | None, line_end: str) -> str:
    """The pieces, joined and broken into lines, but never within one at an odd place."""
    if width is None:
        return "".join(pieces)
    glued = (piece.replace(" ", "\0") if at % 2 else piece for at, piece in enumerate(pieces))
    lines = textwrap.wrap(
        "".join(glued),
        width - len(line_end),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return f"{line_end}\n".join(lines).replace("\0", " ")
