"""What is drawn independently: a row, a row with all its copies, or a group. In time, nothing is.

Every split keeps a *unit* whole, and every theorem counts units.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np


class UnitKind(Enum):
    """The values are those of ``RiskBound.unit``."""

    ROW = "row"
    COPIES = "distinct row"
    GROUP = "group"
    TIME = "time"


@dataclass(frozen=True)
class Units:
    """The units of one sample.

    Attributes
    ----------
    kind : UnitKind
    index : ndarray of shape (n,) or None
        A number for each row's unit. In time, later units have higher ones. None makes each row a
        unit, in the order of the rows.
    are_joined : bool
        Whether a ranking has to keep the units whole. A few copies cannot tip one, and are left to
        the usual folds.
    obstacle : str
        Why no theorem applies, if none does.
    is_guessed_series : bool
        Whether that is the order of their dates, and not anything that the caller said.
    are_dated_groups : bool
        Whether they are groups whose rows have dates.
    """

    kind: UnitKind = UnitKind.ROW
    index: np.ndarray | None = None
    are_joined: bool = False
    obstacle: str = ""
    is_guessed_series: bool = False
    are_dated_groups: bool = False

    @property
    def are_copies(self) -> bool:
        return self.kind is UnitKind.COPIES

    @property
    def are_related(self) -> bool:
        """Whether different rows say something of each other, as in a group or in time."""
        return self.kind in (UnitKind.GROUP, UnitKind.TIME)

    def take(self, rows: np.ndarray) -> Units:
        return self if self.index is None else replace(self, index=self.index[rows])

    def numbered(self, n_rows: int) -> np.ndarray:
        """Return each row's unit, counted from 0 with none skipped."""
        if self.index is None:
            return np.arange(n_rows)
        return np.unique(self.index, return_inverse=True)[1]

    def one_row_each(self, rows: np.ndarray) -> np.ndarray:
        """Return the first of these rows in each unit, sorted."""
        if self.index is None:
            return np.sort(rows)
        return np.sort(rows[np.unique(self.index[rows], return_index=True)[1]])

    def distinct_rows(self) -> np.ndarray | None:
        """Return one row for each set of copies, or None if there are no copies."""
        if self.index is None or not self.are_copies:
            return None
        return self.one_row_each(np.arange(len(self.index)))
