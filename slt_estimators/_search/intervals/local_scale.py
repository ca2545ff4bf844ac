"""How large a regressor's errors are near a row: a smooth fit to the sizes of its residuals.

The fit is additive in the prediction and the columns. It is quick, and keeps no training row.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from scipy.linalg import eigh

from ..._fences import Fences
from ..._state import Versioned
from ..._tables.reader import Role
from ..._tables.table import Table
from ..._typing import MatrixLike
from ...kernels._encoder import TableEncoder

#: Bumps are centred at these standardised ranks, which lie within the square root of 3.
_BUMPS = np.linspace(-1.6, 1.6, 5)
_BUMP_WIDTH = 0.8
#: With more features than this, X is left out, and the scale follows the prediction alone.
_MOST_FEATURES = 128
#: Only the first so many targets' predictions are features.
_MOST_PREDICTIONS = 8
#: Leave-one-out chooses among these ridges, for each row of the fit.
_RIDGES = 4.0 ** np.arange(-5, 6)
#: The fit is to the square roots of the sizes, which are nearly normal. It never falls below this
#: share of their mean, or a row could get an interval of no width.
_LEAST_ROOT = 0.35


class LocalScale(Versioned):
    """Fitted on construction.

    Parameters
    ----------
    X : array-like or None
        The rows, unless they are a precomputed kernel.
    predictions, sizes : ndarray of shape (n, n_targets)
        The left-out predictions, and their absolute errors. All are finite.

    Attributes
    ----------
    of_rows : ndarray of shape (n, n_targets), or None once it has been taken
        Each row's scale, had it been left out.
    """

    def __init__(self, X: MatrixLike | None, predictions: np.ndarray, sizes: np.ndarray) -> None:
        self.bumps = _BUMPS
        self.bump_width = _BUMP_WIDTH
        self.of_predictions = TableEncoder(Table.of(predictions[:, :_MOST_PREDICTIONS]))
        self.of_columns = None
        with suppress(ValueError):  # sparse rows, lists of texts and images are no table
            if X is not None and 0 < (table := Table.of(X)).shape[1] <= _MOST_FEATURES:
                encoder = TableEncoder(table)
                self.of_columns = encoder if len(encoder.columns) <= _MOST_FEATURES else None

        fences = Fences.around(sizes, np.ones(len(sizes)))
        roots = np.sqrt(np.minimum(sizes, fences.median + fences.distance))
        self.mean = roots.mean(axis=0)
        self.floor = np.where(self.mean > 0, _LEAST_ROOT * self.mean, 1.0)
        features = self._features(X, predictions)
        self.centre = features.mean(axis=0)
        self.coef, residuals = _ridge_by_leave_one_out(features - self.centre, roots - self.mean)
        self.of_rows: np.ndarray | None = np.maximum(roots - residuals, self.floor) ** 2

    def take_scales_of_rows(self) -> np.ndarray:
        """Return ``of_rows`` once, so that a saved model does not hold it."""
        assert self.of_rows is not None
        scales, self.of_rows = self.of_rows, None
        return scales

    def _migrate(self, version: int) -> None:
        if version < 3:
            self.bumps = np.linspace(-1.6, 1.6, 5)
            self.bump_width = 0.8

    def _expand(self, encoder: TableEncoder, table: Table) -> np.ndarray:
        features = encoder.transform(table)
        ranks = features[:, encoder.roles == Role.RANK, None]
        bumps = np.exp(-(((ranks - self.bumps) / self.bump_width) ** 2) / 2)
        return np.hstack(
            [features[:, encoder.roles != Role.CODE], bumps.reshape(len(features), -1)]
        )

    def _features(self, X: MatrixLike | None, predictions: np.ndarray) -> np.ndarray:
        usable = np.where(np.isfinite(predictions), predictions, np.nan)
        usable = usable[:, : len(self.of_predictions.names)]
        features = self._expand(self.of_predictions, Table.of(usable))
        if self.of_columns is None or X is None:
            return features
        table = Table.of(X).in_order_of(self.of_columns.names)
        return np.hstack([features, self._expand(self.of_columns, table)])

    def __call__(self, X: MatrixLike | None, predictions: np.ndarray) -> np.ndarray:
        """Return the scale of each row and target, which is positive."""
        roots = (self._features(X, predictions) - self.centre) @ self.coef + self.mean
        return np.maximum(roots, self.floor) ** 2


def _ridge_by_leave_one_out(features: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return weights for centred data, and left-out residuals, at each target's best ridge."""
    n = len(Y)
    coef = np.zeros((features.shape[1], Y.shape[1]))
    best = Y * n / max(n - 1, 1)
    if not features.shape[1]:
        return coef, best
    spectrum, directions = eigh(features.T @ features, driver="evd")
    rotated = features @ directions
    squares = rotated**2
    along = rotated.T @ Y
    for ridge in n * _RIDGES:
        weights = along / (spectrum + ridge)[:, None]
        leverages = squares @ (1 / (spectrum + ridge)) + 1 / n
        residuals = (Y - rotated @ weights) / (1 - leverages)[:, None]
        is_better = (residuals**2).sum(axis=0) < (best**2).sum(axis=0)
        best[:, is_better] = residuals[:, is_better]
        coef[:, is_better] = directions @ weights[:, is_better]
    return coef, best
