"""Which rows of an input a state has seen, and whether the input bears that out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Indices


class DoneRows:
    """Rows are done up to each group's last row in the state, if the input has that row too.

    An input without it may just as well be new, after a time in the state that was mistyped.
    """

    def __init__(self, ties: Sequence[int] = (), rows: Sequence[int] = ()) -> None:
        """Each group in the state has had so many `rows`, of which `ties` had its last time."""
        self._ties_to_skip = {group: count for group, count in enumerate(ties) if count}
        self._rows = np.array(rows, np.intp)
        self._dropped = np.zeros(len(rows), np.intp)
        self._is_reached = np.zeros(len(rows), bool)
        self._is_followed = np.zeros(len(rows), bool)  # its last row, by an earlier time

    def new_rows(self, groups: Indices, steps: NDArray[np.int8]) -> NDArray[np.bool_]:
        """Which rows are not done. `steps` are the signs from its group's stored time to each."""
        new, last = steps > 0, np.flatnonzero(steps == 0)
        # A download may have ended in the middle of a second, whose other rows come now.
        for row in last.tolist():
            if (group := int(groups[row])) in self._ties_to_skip:
                self._ties_to_skip[group] -= 1
                new[row] = self._ties_to_skip[group] < 0
        reached_at = np.where(self._is_reached, -1, len(groups))
        np.minimum.at(reached_at, groups[last], last)
        earlier = np.flatnonzero(steps < 0)
        self._is_followed[groups[earlier[earlier > reached_at[groups[earlier]]]]] = True
        self._is_reached[groups[last]] = True
        self._dropped += np.bincount(groups[~new], minlength=len(self._rows))
        return new

    def doubt(self) -> tuple[int, int, str] | None:
        """A group whose dropped rows cannot all be done, with their number and the reason."""
        reasons = {
            "the input lacks that row": ~self._is_reached,
            "some of them follow that row": self._is_followed,
            "the state has had fewer": self._dropped > self._rows,
        }
        for reason, holds in reasons.items():
            if len(groups := np.flatnonzero(holds & (self._dropped > 0))):
                return int(groups[0]), int(self._dropped[groups[0]]), reason
        return None
