"""The warning that `eps` has kept results from the deviation that a norm aims at."""

from threading import Lock

import numpy as np

from normcli.errors import MEND, Finding, counted
from normcli.scaling.summaries.moments import Moments

_MATERIAL = 0.01


class EpsWatch:
    """Counts the rows, batches or samples whose results eps shrinks. Any thread may add to it."""

    def __init__(self, eps: float) -> None:
        self.value, self._lock = eps, Lock()
        self._count, self._most = 0, 0.0

    @np.errstate(all="ignore")
    def add(self, moments: Moments) -> None:
        """Take the moments of some series. One without spread gives 0, whatever eps is."""
        deviation = np.where(moments.constant, np.nan, moments.std())
        shrinkage = 1 - deviation / np.hypot(deviation, np.sqrt(self.value))
        material = np.extract(shrinkage > _MATERIAL, shrinkage)
        with self._lock:
            self._count += len(material)
            self._most = material.max(initial=self._most)

    def findings(self, series: str | None, column: str | None = None) -> list[Finding]:
        """`series` is the word for one of them, or None if the column is a single one."""
        extent = f"of {counted(self._count, series)} by up to" if series else "by"
        message = (
            f"eps (adding {self.value:g} to so small a variance shrinks the results {extent} "
            f"{self._most:.0%}); to divide by the deviation alone, pass {MEND}"
        )
        return [Finding("eps", message, column, mend={"eps": 0})] if self._count else []
