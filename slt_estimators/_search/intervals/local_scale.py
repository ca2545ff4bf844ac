"""The scale of format 2's intervals: a smooth fit to the roots of the residuals' sizes."""

from __future__ import annotations

import numpy as np

from ..._tables.table import Table
from ..._typing import MatrixLike
from .local_features import LocalFeatures


class LocalScale(LocalFeatures):
    """No search makes these any more."""

    coef: np.ndarray
    mean: np.ndarray
    floor: np.ndarray

    def _migrate(self, version: int) -> None:
        if version < 3:
            self.bumps = np.linspace(-1.6, 1.6, 5)
            self.bump_width = 0.8

    def __call__(self, X: MatrixLike | None, predictions: np.ndarray) -> np.ndarray:
        table = (
            None
            if self.of_columns is None or X is None
            else Table.of(X).in_order_of(self.of_columns.names)
        )
        return np.maximum(self.of(table, predictions) @ self.coef + self.mean, self.floor) ** 2
