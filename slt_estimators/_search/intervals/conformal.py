"""The intervals of format 2: ``f +- t s``, where t is a quantile of ``|y - f| / s``."""

from __future__ import annotations

import numpy as np
from sklearn.base import BaseEstimator

from ..._typing import MatrixLike
from .local_scale import LocalScale
from .scores import ConformalScores
from .target_space import TargetSpace


class Intervals(ConformalScores):
    """No search makes these any more."""

    scale: LocalScale

    def around(
        self, predictions: np.ndarray, X: MatrixLike, model: BaseEstimator, coverage: float
    ) -> np.ndarray:
        space = TargetSpace(model)
        centres = space.forward(predictions)
        ends = np.tile([-np.inf, np.inf], (*centres.shape, 1))
        steps = self.quantile(coverage, "the intervals are infinite") * self.scale(X, centres)
        is_finite = np.isfinite(steps) & np.isfinite(centres)
        steps = np.where(is_finite, steps, 0.0)
        found = np.stack([space.end(centres, -steps), space.end(centres, steps)], axis=-1)
        ends[is_finite] = np.sort(found, axis=-1)[is_finite]  # a transformer may fall
        return ends
