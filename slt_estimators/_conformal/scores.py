"""The scores of rows that a model did not see, and their conformal quantile."""

from __future__ import annotations

import math
import warnings

import numpy as np

from .._state import Versioned

#: ``0.9 * 10`` may come out just above 9, which would ask for one more row.
_ROUNDING = 1e-12


class ConformalScores(Versioned):
    """Saved with a search.

    Parameters
    ----------
    scores : ndarray of shape (m, n_targets)
    weight : ndarray of shape (m,)
        Positive. A new row counts as their mean.
    """

    def __init__(self, scores: np.ndarray, weight: np.ndarray) -> None:
        order = scores.argsort(axis=0)
        self.scores = np.take_along_axis(scores, order, axis=0)
        self.counts = (weight / (weight.mean() if len(weight) else 1))[order].cumsum(axis=0)

    def quantile(self, coverage: float, otherwise: str) -> np.ndarray:
        """For unweighted rows, the ``ceil((m + 1) coverage)``-th smallest, if there is one."""
        m, n_targets = self.scores.shape
        places = (self.counts < coverage * (m + 1) * (1 - _ROUNDING)).sum(axis=0)
        if places.max() < m:
            return self.scores[places, np.arange(n_targets)]
        n_needed = math.ceil(coverage / (1 - coverage) * (1 - _ROUNDING))
        warnings.warn(
            f"coverage={coverage} needs at least {n_needed:,} rows that the model did not see, and "
            f"it has {m:,}, so {otherwise}. Lower coverage, or hold out more rows.",
            stacklevel=4,
        )
        return np.full(n_targets, np.inf)
