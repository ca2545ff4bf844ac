"""The monotone part of a function: a sum of ramps, none of which has a negative coefficient.

A *ramp* rises from 0 to 1 between two values of one feature, and is flat beyond them. A *gate* may
switch it off, outside an interval of some free feature. The kernel is kept from seeing the
constrained features, so f moves with them only through the ramps, and is monotone at every x.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._lazy import LazyRows
from ..._state import Versioned
from ..._typing import Rows
from ..rows.training import row_blocks


@dataclass(frozen=True)
class Ramps(Versioned):
    """m ramps. Part of a fitted machine, and saved with it.

    Attributes
    ----------
    is_seen : ndarray of shape (n_features,)
        Marks the features that the kernel sees. It gets 0 for the others.
    features : ndarray of shape (2, m)
        Each ramp's own feature, and its gate's.
    ends : ndarray of shape (4, m)
        Where a ramp is 0 and where it is 1, and the two ends of its gate.
    coef : ndarray of shape (m,)
    means : ndarray of shape (2, m)
        Those of the ramps and of the gates, on the training rows.
    """

    is_seen: np.ndarray
    features: np.ndarray
    ends: np.ndarray
    coef: np.ndarray
    means: np.ndarray

    def hide(self, X: Rows) -> Rows:
        """Return the rows as the kernel sees them."""
        return LazyRows(X.shape, lambda rows: X[rows] * self.is_seen)

    def factors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each ramp and each gate at each row."""
        own, gating = self.features
        start, stop, low, high = self.ends
        ramps = ((X[:, own] - start) / (stop - start)).clip(0, 1)
        return ramps, (X[:, gating] > low) & (X[:, gating] <= high)

    def centred(self, X: np.ndarray) -> np.ndarray:
        """Return the gated ramps, less about their means."""
        return np.multiply(*self.factors(X)) - self.means.prod(axis=0)

    def __call__(self, X: Rows) -> np.ndarray:
        """Return their sum, of shape (n, 1)."""
        parts = row_blocks(X, X.shape[0], X.shape[1] * 1024)
        return np.concatenate([self.centred(X[part]) @ self.coef for part in parts])[:, None]

    def with_coef(self, coef: np.ndarray) -> Ramps:
        """Return those whose coefficient is not 0."""
        kept = np.flatnonzero(coef)
        features, ends, means = (each[:, kept] for each in (self.features, self.ends, self.means))
        return Ramps(self.is_seen, features, ends, coef[kept], means)

    def shares(self, X: np.ndarray, columns: np.ndarray, n_columns: int) -> np.ndarray:
        """Return each column's Shapley value. A ramp and its gate divide their product evenly."""
        (ramps, gates), (mean_ramps, mean_gates) = self.factors(X), self.means
        of_ramps = (ramps - mean_ramps) * (gates + mean_gates)
        of_gates = (gates - mean_gates) * (ramps + mean_ramps)
        is_owner = columns[self.features.ravel(), None] == np.arange(n_columns)
        return np.hstack([of_ramps, of_gates]) * np.tile(self.coef / 2, 2) @ is_owner
