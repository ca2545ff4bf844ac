"""The intervals of earlier formats. Those of format 2 are ``f +- t s``.

There t is a quantile of ``|y - f| / s``. No search makes these any more, but a saved one
keeps its answers.
"""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from .._conformal.band import Band
from .._conformal.bands import TargetSpace
from .._conformal.local_features import LocalFeatures
from .._conformal.scores import ConformalScores
from .._state import Versioned
from .._tables.table import Table
from .._typing import MatrixLike

#: A value is in a transformer's range if it comes back from there to within this share of its size.
_ROUND_TRIP = 1e-6
#: The bisection steps that find the edge of that range, to about the same accuracy.
_BISECTION_STEPS = 24


class LocalScale(Versioned):
    """The scale s: a smooth fit to the square roots of the residuals' sizes."""

    features: LocalFeatures
    coef: np.ndarray
    mean: np.ndarray
    floor: np.ndarray

    def __call__(self, X: MatrixLike, predictions: np.ndarray) -> np.ndarray:
        encoder = self.features.of_columns
        table = None if encoder is None else replace(Table.of(X)).arranged(encoder.names)
        roots = self.features.of(table, predictions) @ self.coef + self.mean
        return np.maximum(roots, self.floor) ** 2


class Intervals(Versioned):
    """Stands where a search of today has its `Bands`."""

    scale: LocalScale
    scores: ConformalScores

    def around(
        self,
        predictions: np.ndarray,
        X: MatrixLike,
        model: BaseEstimator,
        coverage: float,
        units: str,
    ) -> np.ndarray:
        space = TargetSpace(model)
        centres = space.forward(predictions)
        if reason := self.scores.shortfall(coverage, units):
            warnings.warn(reason, stacklevel=3)
        sizes = self.scores.quantile(coverage)
        steps = sizes * self.scale(X, centres)
        is_finite = np.isfinite(steps) & np.isfinite(centres)
        steps = np.where(is_finite, steps, 0.0)
        ends = np.stack([_end(space, centres, -steps), _end(space, centres, steps)], axis=-1)
        # The ends are sorted, because a transformer of y may be a falling function.
        return np.where(is_finite[..., None], np.sort(ends), [-np.inf, np.inf])


def _end(space: TargetSpace, centres: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return ``back(centres + steps)``, but no further out than the transformers reach.

    Below 0, the inverse of a square root would otherwise turn round and rise.
    """

    def is_in_range(share: np.ndarray | float) -> np.ndarray:
        Z = centres + share * steps
        return abs(space.forward(space.back(Z)) - Z) <= _ROUND_TRIP * (abs(Z) + 1)

    is_beyond = ~is_in_range(1.0)
    inside = np.where(is_beyond, 0.0, 1.0)
    for step in range(1, _BISECTION_STEPS + 1) if is_beyond.any() else []:
        trial = inside + is_beyond / 2**step
        inside = np.where(is_in_range(trial), trial, inside)
    return space.back(centres + inside * steps)


class BandOfFormat3(Band):
    """Its intervals need not hold the prediction."""

    def core(self, predictions: np.ndarray) -> np.ndarray:
        return np.tile([np.inf, -np.inf], (len(predictions), 1))
