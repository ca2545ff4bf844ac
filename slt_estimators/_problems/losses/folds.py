"""Fits that each lack some rows, and whose learned kernel has not seen those rows either.

A learned kernel has seen every row, so leaving one out of the last fit hides little. On small or
wide tables the error on such rows is as little as half of that on new ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._progress import Progress

if TYPE_CHECKING:
    from .interface import Problem, Settings, Solution

#: The size of ``return_std`` is taken from as many folds as it takes to hold out this many
#: rows. They fix it to about 4%.
ENOUGH_ROWS = 300


class Fold(NamedTuple):
    """A fit, the rows that it lacks, the share of each one's weight that it lacks, and f there."""

    solution: Solution
    rows: np.ndarray
    share: np.ndarray
    outputs: np.ndarray


@dataclass
class Folds:
    """Those of one problem.

    Attributes
    ----------
    held : ndarray of shape (n_folds, n)
        The share of each row that each fold holds out. For a row that has weight they sum to 1,
        if the folds relearn.
    state : callable
        From the share of each row that is kept, to the problem on those rows.
    relearns : bool
        False for the single fold of a large table, which has the kernel of the whole.
    keeps_problems : bool
        Whether other settings will follow, so that the problems are worth their memory.
    """

    held: np.ndarray
    state: Callable[[np.ndarray], Problem]
    relearns: bool
    keeps_problems: bool = False
    _last: dict[int, Solution] = field(default_factory=dict)

    def fit(self, settings: Settings, enough_rows: float = math.inf) -> Iterator[Fold]:
        """Yield one fold after another, until they have held out ``enough_rows``."""
        for k, share in enumerate(self.held):
            last = self._last.get(k)
            problem = self.state(1 - share) if last is None else last.problem
            solution = problem.solve(settings, Progress(), last)
            if self.keeps_problems:
                self._last[k] = solution
            rows = np.flatnonzero(share)
            yield Fold(solution, rows, share[rows], solution.outputs_at(rows))
            if (enough_rows := enough_rows - len(rows)) <= 0:
                return

    def outputs(self, settings: Settings) -> np.ndarray:
        """Return f at each row, from the fits that lack it. It is 0 at rows without weight."""
        parts = [(fold.rows, fold.share[:, None] * fold.outputs) for fold in self.fit(settings)]
        outputs = np.zeros((self.held.shape[1], parts[0][1].shape[1]))
        for rows, part in parts:
            outputs[rows] += part
        return outputs
