"""A linear transform as plain numbers, for code that computes `(x - center) / scale` itself."""

from typing import Any

from normcli.errors import DataError, listed, option, quoted
from normcli.jobs.exports.symbols import refuse_categories
from normcli.scaling.stats.model import Column, StatsFile
from normcli.scaling.steps.primitives import Affine, Linear, Range

_SUMMARY = ("mean", "std", "min", "max", "count")
_OTHER_EXPORTS = "export to SQL, ONNX or C, which hold any transform"


def to_dict(stats: StatsFile) -> dict[str, dict[str, Any]]:
    """Each column's numbers by its name. A list column has a list of each, by position."""
    if stats.groups:
        raise DataError(
            f"statistics {option('by')} {listed(stats.by)} have no single centre and scale; "
            f"export to SQL, or fit without {option('by')}"
        )
    refuse_categories(stats, "centres and scales")
    columns, owners = stats.numeric, stats.list_of_position
    numbers: dict[str, dict[str, Any]] = {}
    for name in filter(columns.__contains__, stats.output_names):
        if name not in owners:
            numbers[name] = _numbers(name, columns[name], stats)
        elif (owner := owners[name]) not in numbers:
            each = [_numbers(one, columns.get(one), stats) for one in stats.positions(owner)]
            numbers[owner] = {key: [position[key] for position in each] for key in each[0]}
    return numbers


def _numbers(name: str, column: Column | None, stats: StatsFile) -> dict[str, Any]:
    """What is unknown is None: all statistics of an import, or of a position that was left out."""
    center, scale = _center_and_scale(name, column) if column else (0.0, 1.0)
    summary = vars(column.summary) if column and not stats.imported else {}
    return {"center": center, "scale": scale} | {key: summary.get(key) for key in _SUMMARY}


def _center_and_scale(name: str, column: Column) -> tuple[float, float]:
    """All of a column's steps as one."""
    refusal = f"column {quoted(name)} cannot be written as (x - center) / scale"
    if column.indicator:
        raise DataError(f"{refusal}: it has an indicator of its gaps; {_OTHER_EXPORTS}")
    center, scale = 0.0, 1.0
    for step in column.steps:
        if isinstance(step, Affine):
            center, scale = center + step.center * scale, scale * step.scale
        elif isinstance(step, Range):
            scale /= step.high - step.low
            center -= step.low * scale
        elif isinstance(step, Linear):
            scale /= step.gamma
            center -= step.beta * scale
        else:
            raise DataError(f"{refusal}: its {step.op} step is not linear; {_OTHER_EXPORTS}")
    return center, scale
