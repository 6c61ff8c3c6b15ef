"""Opening the pickles of normcli 0.1, which hold a stats file as objects of private classes.

A pickle finds its classes by name, before any of normcli's code sees its contents. So importing
this module puts a blank class under each of those names that has since gone.
"""

import json
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

_PICKLED_CLASSES = {
    "normcli.options": "After Before Settings",
    "normcli.stats.model": "Choice Column ColumnGroups Distribution Groups Note Reading StatsFile "
    "Summary Sums",
    "normcli.steps.primitives": "Affine Asinh BoxCox Clip Fill Interpolate Linear Log1p Probit "
    "Range Squash Winsorize YeoJohnson",
}


class _Blank:
    """Takes whatever attributes a pickle gives it."""


def _supply_missing_classes() -> None:
    for path, names in _PICKLED_CLASSES.items():
        try:
            module = import_module(path)
        except ModuleNotFoundError:
            module = sys.modules[path] = ModuleType(path)
        for name in names.split():
            vars(module).setdefault(name, _Blank)


def as_stats_file(unpickled: Any) -> bytes:
    """The JSON of the stats file whose objects such a pickle held."""
    return json.dumps(unpickled, default=_as_json).encode()


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    fields = vars(value).get("__dict__", vars(value))  # pydantic pickles them one level down
    if fields.get("imported"):  # a file leaves out what an import does not know
        return {key: field for key, field in fields.items() if key not in ("rows", "options")}
    if fields.get("op") in ("box-cox", "yeo-johnson"):
        return {"op": fields["op"], "lambda": fields["power"], "origin": fields["origin"]}
    return fields


_supply_missing_classes()
