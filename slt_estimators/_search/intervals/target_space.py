"""The space that a model was fitted in: y after the transformers of its target wrappers."""

from __future__ import annotations

import numpy as np
from sklearn.base import BaseEstimator

from ..candidates.wrappers import take_apart
from ..data.sample import as_columns

#: A value survives the way there and back if it returns within this share of the values' size.
_ROUND_TRIP = 1e-6
#: Halvings that find the edge of a transformer's range to about that accuracy.
_HALVINGS = 24


class TargetSpace:
    """All arrays have shape (n, n_targets). What a transformer cannot map becomes NaN."""

    def __init__(self, fitted: BaseEstimator) -> None:
        self._transformers = [each.transformer_ for each in take_apart(fitted).target_wrappers]

    def _apply(self, method: str, transformers: list[BaseEstimator], Y: np.ndarray) -> np.ndarray:
        Y = np.array(as_columns(Y), dtype=float)
        for transformer in transformers:
            rows = np.isfinite(Y).all(axis=1)
            Y[~rows] = np.nan
            if rows.any():
                with np.errstate(all="ignore"):
                    Y[rows] = as_columns(getattr(transformer, method)(Y[rows]))
        return Y

    def forward(self, Y: np.ndarray) -> np.ndarray:
        return self._apply("transform", self._transformers, Y)

    def back(self, Z: np.ndarray) -> np.ndarray:
        return self._apply("inverse_transform", self._transformers[::-1], Z)

    def end(self, centres: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return ``back(centres + steps)``, but no further out than the transformers reach.

        Below 0, the inverse of a square root would otherwise turn round and rise.
        """
        is_beyond = ~self._is_in_range(centres + steps)
        if not is_beyond.any():
            return self.back(centres + steps)
        inside = np.where(is_beyond, 0.0, 1.0)
        for halving in range(1, _HALVINGS + 1):
            trial = inside + is_beyond / 2**halving
            inside = np.where(self._is_in_range(centres + trial * steps), trial, inside)
        return self.back(centres + inside * steps)

    def _is_in_range(self, Z: np.ndarray) -> np.ndarray:
        if not self._transformers:
            return np.ones(Z.shape, dtype=bool)
        return _is_close(self.forward(self.back(Z)), Z)


def _is_close(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return abs(found - wanted) <= _ROUND_TRIP * (abs(wanted) + 1)
