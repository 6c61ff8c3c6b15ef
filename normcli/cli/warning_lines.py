"""Findings as lines for a terminal: many folded into a few, the most important first."""

import textwrap
from collections import defaultdict
from collections.abc import Hashable, Sequence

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
from normcli.findings import joint_mend

_FOLD_ABOVE = 5
_FOLD_SHAPES_ABOVE = 3
_MOST_FLAGS = 100
_WRONG_DATA = ("sentinel", "identifier", "maybe-codes", "mixed", "invalid", "empty-rows")
_SHAPES = {"skewed": "skewed", "outliers": "squeezed by outliers", "non-normal": "non-normal"}
_ADJECTIVES = ("constant", "empty", "binary", "mixed", "mostly-missing")


def folded(findings: list[Finding]) -> tuple[list[str], Mend]:
    """Messages for the first finding of each column, and the methods that folded ones suggest."""
    first: dict[Hashable, Finding] = {}
    for finding in findings:
        first.setdefault(finding if finding.column is None else finding.column, finding)
    order = {code: rank for rank, code in enumerate([*_WRONG_DATA, None, *_SHAPES])}
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(first.values(), key=lambda one: order.get(one.code, order[None])):
        by_code[finding.code].append(finding)
    shapes = [finding for code in _SHAPES for finding in by_code.pop(code, [])]
    lines = [line for alike in by_code.values() for line in _alike(alike)]
    if len(shapes) <= _FOLD_SHAPES_ABOVE:
        return [*lines, *map(_in_full, shapes)], {}
    if advised := [one for one in shapes if "method" in one.mend]:
        lines.append(_count(advised, "skewed"))
    for code, what in _SHAPES.items():
        if rest := [one for one in shapes if one.code == code and "method" not in one.mend]:
            clip = options(joint_mend(rest))
            though = f", though {clip} would rein in the far values" if clip else ""
            lines.append(f"{_count(rest, what)}; no other method is likely to help{though}")
    return lines, joint_mend(advised) if len(advised) <= _MOST_FLAGS else {"method": "auto"}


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
