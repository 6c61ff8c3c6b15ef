"""The fits that a merged file is made of, so that none is counted twice."""

import json
from collections.abc import Sequence
from hashlib import blake2b

from normcli.errors import Finding, option
from normcli.scaling.stats.model import StatsFile


def parts_of(file: StatsFile) -> list[str]:
    """The digest of each fit that a file holds: those that it lists, or else its own."""
    return file.parts or [_digest(file)]


def _digest(file: StatsFile) -> str:
    """It goes by what the rows were, and not by the options or the release that fitted them."""
    figures = [
        [name, one.count, one.missing, one.min, one.max, one.mean, one.sums]
        for name, one in sorted((name, column.summary) for name, column in file.numeric.items())
    ]
    groups = file.groups and [file.groups.keys, file.groups.rows.tolist()]
    levels = sorted([name, one.levels, one.counts] for name, one in file.categories.items())
    return blake2b(
        json.dumps([file.rows, figures, groups, levels]).encode(), digest_size=8
    ).hexdigest()


def without_repeats(
    files: Sequence[StatsFile], labels: Sequence[str], skip_done: bool
) -> tuple[list[int], list[Finding]]:
    """The numbers of the files to merge, and a stop for each of them that another one holds."""
    parts = [set(parts_of(file)) for file in files]
    holders: dict[str, int] = {}
    kept, stops = [], []
    for number in sorted(range(len(files)), key=lambda number: -len(parts[number])):
        files[number].require_statistics(f"merge {labels[number]}")
        if held := parts[number] & holders.keys():
            is_whole = held == parts[number]
            if is_whole and skip_done:
                continue
            what = labels[number] if is_whole else f"a part of {labels[number]}"
            remedy = f"pass {option('skip_done', True)} to leave it out"
            message = (
                f"already-merged ({labels[holders[min(held)]]} holds {what} already, so those rows "
                f"would count twice); {remedy if is_whole else 'merge only its other parts'}"
            )
            stops.append(Finding("already-merged", message, level="stop"))
        holders |= dict.fromkeys(parts[number], number)
        kept.append(number)
    return sorted(kept), stops
