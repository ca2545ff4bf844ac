"""The space that a model was fitted in: y after the transformers of its target wrappers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator

from .._meta.sample import as_columns
from .._meta.wrappers import take_apart
from .._typing import MatrixLike


class TargetSpace:
    """All arrays have shape (n, n_targets). What a transformer cannot map becomes NaN."""

    def __init__(self, fitted: BaseEstimator) -> None:
        self._transformers = [each.transformer_ for each in take_apart(fitted).target_wrappers]

    def forward(self, Y: np.ndarray) -> np.ndarray:
        return self._through([each.transform for each in self._transformers], Y)

    def back(self, Z: np.ndarray) -> np.ndarray:
        return self._through([each.inverse_transform for each in self._transformers[::-1]], Z)

    def _through(
        self, steps: list[Callable[[np.ndarray], MatrixLike]], Y: np.ndarray
    ) -> np.ndarray:
        Y = np.array(as_columns(Y), dtype=float)
        for step in steps:
            rows = np.isfinite(Y).all(axis=1)
            Y[~rows] = np.nan
            if rows.any():
                with np.errstate(all="ignore"):
                    Y[rows] = as_columns(step(Y[rows]))
        return Y
