"""Folding many warnings into a few lines for a terminal, the most important first."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Hashable

from normcli.diagnostics.codes import NO_METHOD, SOFT_CLIP
from normcli.errors import FLAG_IN_TEXT, Finding, listed

_FOLD_ABOVE = 5
_FOLD_SHAPES_ABOVE = 3
_MOST_FLAGS = 100
_WRONG_DATA = ("header", "sentinel", "totals", "identifier", "mixed", "invalid", "empty-rows")
_SHAPES = {"skewed": "skewed", "outliers": "squeezed by outliers", "non-normal": "non-normal"}
_ADJECTIVES = ("constant", "empty", "binary", "mixed", "mostly-missing")
_SUGGESTION = re.compile(r", try (-m .*)")


def folded(findings: list[Finding]) -> tuple[list[str], list[str]]:
    """Lines for the first finding of each column, and the flags that folded lines suggest."""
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
        return [*lines, *map(str, shapes)], []
    flags = {one: found[1] for one in shapes if (found := _SUGGESTION.search(one.message))}
    if flags:
        lines.append(_count(list(flags), "skewed"))
    for code, what in _SHAPES.items():
        if rest := [one for one in shapes if one.code == code and one not in flags]:
            clip = any(one.message.endswith(SOFT_CLIP) for one in rest)
            lines.append(f"{_count(rest, what)}; {NO_METHOD}" + f", {SOFT_CLIP}" * clip)
    return lines, list(flags.values()) if len(flags) <= _MOST_FLAGS else ["-m auto"]


def _count(alike: list[Finding], what: str) -> str:
    columns = "1 column is" if len(alike) == 1 else f"{len(alike):,} columns are"
    return f"{columns} {what}: {listed(finding.column or '' for finding in alike)}"


def _alike(alike: list[Finding]) -> list[str]:
    """Findings of one code, as one line if there are many."""
    example = alike[0]
    if len(alike) <= _FOLD_ABOVE:
        return list(map(str, alike))
    if example.column is None:
        return [f"{example} (and {len(alike) - 1} more like it)"]
    if example.code == "sentinel":  # each code needs its own flag
        texts = (one.message.rpartition(" pass ")[2] for one in alike)
        flags = " ".join(sorted({flag for text in texts for flag in text.split()}))
        return [f"{_count(alike, 'likely to hold a code for missing (sentinel)')}; pass {flags}"]
    verb = "are" if example.code in _ADJECTIVES else "have the warning"
    names = listed(finding.column or "" for finding in alike)
    return [f"{len(alike):,} columns {verb} {example.code}: {names} (as in {example})"]


def wrapped(line: str, width: int, end: str = "") -> str:
    """A line broken between words, but never within a flag and its value. `end` marks a break."""
    glued = FLAG_IN_TEXT.sub(lambda flag: flag[0].replace(" ", "\0"), line)
    lines = textwrap.wrap(
        glued,
        width - len(end),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return f"{end}\n".join(lines).replace("\0", " ")
