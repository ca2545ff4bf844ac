"""The point that the descent methods pass between them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._gram.matrix import Gram
from .dual import DualProblem


@dataclass
class Iterate:
    """A feasible point, which is improved in place.

    Attributes
    ----------
    coef, residual : ndarray of shape (n,)
        c, and ``target - K c``.
    rounds_blocks : bool
        Whether SMO may work on float32 copies of its working sets' blocks. The residual is updated
        from the Gram matrix itself, and so keeps its precision.
    """

    gram: Gram
    problem: DualProblem
    coef: np.ndarray
    residual: np.ndarray
    rounds_blocks: bool = False

    def refresh(self) -> None:
        """Compute the residual afresh, without the rounding errors of its updates."""
        self.residual = self.problem.target - self.gram.times(self.coef)

    def subset(self, rows: np.ndarray) -> Iterate:
        """Return a copy of some rows, with the others held fixed. It takes over the budget."""
        return Iterate(
            self.gram.subset(rows),
            self.problem.subset(rows),
            self.coef[rows],
            self.residual[rows],
            self.rounds_blocks,
        )
