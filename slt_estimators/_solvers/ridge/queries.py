"""What a fitted network's system says of new rows."""

from __future__ import annotations

import numpy as np

from .inverses import Inverse
from .on_gram import GramSolver


class QueryWeights:
    """Each method takes ``k = K(rows, x)`` for some queries x, as columns: (n_rows, n_queries)."""

    def __init__(self, inverse: Inverse, solver: GramSolver) -> None:
        self._inverse = inverse
        self._u = None
        if solver.has_intercept:
            self._u = inverse.solve(np.ones((len(solver.weight), 1))).x[:, 0]

    def weights(self, columns: np.ndarray) -> np.ndarray:
        """Return ``P k + u / sum(u)``: each training target's weight in each prediction."""
        weights = self._inverse.solve(columns).x
        if self._u is None:
            return weights
        return weights + np.outer(self._u, (1 - weights.sum(axis=0)) / self._u.sum())

    def explained(self, columns: np.ndarray) -> np.ndarray:
        """Return the part of each ``K(x, x)`` that the rows explain."""
        explained = self._inverse.quadratic(columns)
        if self._u is None:
            return explained
        return explained - (1 - self._u @ columns) ** 2 / self._u.sum()
