"""The scalings that are compared, each as options of `fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from normcli.options import PerColumn
from normcli.options.fitting import FIT_OPTIONS
from normcli.scaling.diagnostics.advice import PLAIN

Candidate = Mapping[str, Any]  # keywords, with `method` by selector

_USUAL: dict[str, Candidate] = {
    PLAIN: {"method": {None: PLAIN}},
    "none": {"method": {None: "none"}},
    "auto": {"method": {None: "auto"}},
    "root": {"method": {None: "root"}},
    "soft-clip": {"method": {None: PLAIN}, "squash": "soft-clip"},
    "robust soft-clip": {"method": {None: "robust"}, "squash": "soft-clip"},
    "quantile-normal": {"method": {None: "quantile-normal"}},
}


def candidates(added: PerColumn[str] | Sequence[PerColumn[str]] | None) -> dict[str, Candidate]:
    """The usual ones by name, with `standard` first, and one for each added value of `method`."""
    found = dict(_USUAL)
    for method in [added] if isinstance(added, str | Mapping) else added or []:
        given: Mapping[Any, str] = method if isinstance(method, Mapping) else {None: method}
        checked = {at: FIT_OPTIONS["method"].checked("method", one) for at, one in given.items()}
        name = " ".join(one if at is None else f"{at}={one}" for at, one in checked.items())
        found[name or PLAIN] = {"method": {None: PLAIN} | checked}
    return found


def sparing_target(candidate: Candidate, target: str) -> Candidate:
    """The same for the features. The target, which the models saw unbent, stays `standard`."""
    method = candidate["method"]
    if method == {None: PLAIN}:
        return candidate
    return {**candidate, "method": {**method, target: PLAIN}}
