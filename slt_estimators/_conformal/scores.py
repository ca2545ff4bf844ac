"""The scores of rows that a model did not see, and their conformal quantile."""

from __future__ import annotations

import math
import warnings

import numpy as np

from .._state import Versioned

#: ``0.9 * 10`` may come out just above 9, which would ask for one more row.
_ROUNDING = 1e-12
#: That of ``predict_interval`` and ``predict_set``, for which a search says if it is certified.
DEFAULT_COVERAGE = 0.9


def fewest_rows(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) * (1 - _ROUNDING))


def too_few(coverage: float, units: str) -> str:
    """``units`` is what the scores count: "rows", or "groups" if each group gave one row."""
    n_units = fewest_rows(coverage)
    return f"coverage={coverage} needs at least {n_units:,} {units} that the model did not see"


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

    @property
    def reach(self) -> float:
        """The highest coverage whose quantile is finite, for every target."""
        finite = np.where(self.scores < np.inf, self.counts, 0)
        return float(finite.max(axis=0, initial=0).min()) / (len(self.scores) + 1) * (1 + _ROUNDING)

    def quantile(self, coverage: float) -> np.ndarray:
        """For unweighted rows, the ``ceil((m + 1) coverage)``-th smallest, or else infinity."""
        m, n_targets = self.scores.shape
        places = (self.counts < coverage * (m + 1) * (1 - _ROUNDING)).sum(axis=0)
        if places.max() < m:
            return self.scores[places, np.arange(n_targets)]
        return np.full(n_targets, np.inf)

    def interval_sizes(self, coverage: float, units: str) -> np.ndarray:
        """Return the quantile, with a warning if the rows are too few for one."""
        if len(self.scores) < fewest_rows(coverage):
            warnings.warn(
                f"{too_few(coverage, units)}, and it has {len(self.scores):,}, so the intervals "
                f"are infinite. Lower coverage, or hold out more {units}.",
                stacklevel=4,
            )
        return self.quantile(coverage)
