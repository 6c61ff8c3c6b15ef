"""Scale tabular data exactly, in flat memory, with readable JSON state.

`__all__` is the whole public surface, with `normcli.sklearn.NormScaler`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from normcli.errors import DataError, Finding, NormError, NormWarning, UsageError
from normcli.options import ReadOptions

if TYPE_CHECKING:
    from normcli.api.check import CheckResult
    from normcli.api.compare import Comparison, compare
    from normcli.api.fit import fit
    from normcli.api.merge import merge
    from normcli.api.norm import norm
    from normcli.api.stats import Stats, from_sklearn, load

__version__ = "0.3.0"
__all__ = [
    "CheckResult",
    "Comparison",
    "DataError",
    "Finding",
    "NormError",
    "NormWarning",
    "ReadOptions",
    "Stats",
    "UsageError",
    "compare",
    "fit",
    "from_sklearn",
    "load",
    "merge",
    "norm",
]
# The module of api/ that holds a name, where that is not `stats`.
_MODULES = {
    "CheckResult": "check",
    "Comparison": "compare",
    "compare": "compare",
    "fit": "fit",
    "merge": "merge",
    "norm": "norm",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `normcli --help` does not wait for Polars.
    if name in __all__:
        return getattr(import_module(f"normcli.api.{_MODULES.get(name, 'stats')}"), name)
    raise AttributeError(f"module 'normcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
