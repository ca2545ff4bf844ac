"""Intervals ``f +- t s``, where t is a quantile of ``|y - f| / s`` on rows that f did not see.

If s did not see them either, and they are exchangeable with a new row, then the interval holds that
row's y with at least the probability asked (Papadopoulos and others 2002; Lei and others 2018).
"""

from __future__ import annotations

import math
import warnings

import numpy as np
from sklearn.base import BaseEstimator

from ..._state import Versioned
from ..._typing import MatrixLike
from .local_scale import LocalScale
from .target_space import TargetSpace

#: ``0.9 * 10`` may come out just above 9, which would ask for one more row.
_ROUNDING = 1e-12


class Intervals(Versioned):
    """Part of a fitted search, and saved with it.

    Parameters
    ----------
    scale : LocalScale
    scores : ndarray of shape (m, n_targets)
        ``|y - f| / s``.
    weight : ndarray of shape (m,)
        Positive. A new row counts as their mean.
    """

    def __init__(self, scale: LocalScale, scores: np.ndarray, weight: np.ndarray) -> None:
        order = scores.argsort(axis=0)
        self.scale = scale
        self.scores = np.take_along_axis(scores, order, axis=0)
        self.counts = (weight / weight.mean())[order].cumsum(axis=0)

    def _multipliers(self, coverage: float) -> np.ndarray | None:
        """For unweighted rows, the ``ceil((m + 1) coverage)``-th smallest score."""
        m, n_targets = self.scores.shape
        places = (self.counts < coverage * (m + 1) * (1 - _ROUNDING)).sum(axis=0)
        return None if places.max() >= m else self.scores[places, np.arange(n_targets)]

    def around(
        self, predictions: np.ndarray, X: MatrixLike, model: BaseEstimator, coverage: float
    ) -> np.ndarray:
        space = TargetSpace(model)
        centres = space.forward(predictions)
        ends = np.tile([-np.inf, np.inf], (*centres.shape, 1))
        multipliers = self._multipliers(coverage)
        if multipliers is None:
            n_needed = math.ceil(coverage / (1 - coverage) * (1 - _ROUNDING))
            warnings.warn(
                f"coverage={coverage} needs at least {n_needed:,} rows that the model did not see, "
                f"and it has {len(self.scores):,}, so the intervals are infinite. Lower coverage, "
                "or hold out more rows.",
                stacklevel=3,
            )
        else:
            steps = multipliers * self.scale(X, centres)
            is_finite = np.isfinite(steps) & np.isfinite(centres)
            steps = np.where(is_finite, steps, 0.0)
            found = np.stack([space.end(centres, -steps), space.end(centres, steps)], axis=-1)
            ends[is_finite] = np.sort(found, axis=-1)[is_finite]  # a transformer may fall
        return ends[:, 0] if ends.shape[1] == 1 else ends
