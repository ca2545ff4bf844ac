"""What tells how a regressor's errors change from row to row: its prediction, and its own input.

A fit on these features is additive. It is quick, and keeps no training row.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from .._guesses.kinds import kind_of
from .._pipelines.wrappers import take_apart
from .._state import Versioned
from .._tables.encoder import TableEncoder
from .._tables.reader import Role
from .._tables.table import Column, Table
from .._typing import MatrixLike

#: Gaussian bumps are centred at these standardised ranks. Ranks lie within the square root of 3.
_BUMPS = np.linspace(-1.6, 1.6, 5)
#: A bump's standard deviation. It equals their spacing, so that their sums are smooth.
_BUMP_WIDTH = 0.8
#: With more features than this, X is left out, and the scale follows the prediction alone.
_MOST_FEATURES = 128
#: The predictions of at most this many targets are used as features.
_MOST_PREDICTIONS = 8
#: Predictions are used only if their covariance with y is this many standard errors above 0.
_CLEAR_SIGNAL = 2.0
#: Leave-one-out chooses among these ridge penalties, each times the number of rows.
_RIDGES = 4.0 ** np.arange(-5, 6)


def input_of(model: BaseEstimator, X: MatrixLike) -> Table | None:
    """Return the rows as they reach the model at the end of a pipeline, if they are a table.

    So whatever ``predict`` takes is read as it reads it. What other wrappers pass on is not known.
    """
    layers = take_apart(model)
    last = layers.model
    holds_others = any(hasattr(each, "predict") for each in last.get_params().values())
    if holds_others or get_tags(model).input_tags.pairwise:
        return None
    for step in layers.steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    if (encoder := getattr(getattr(last, "kernel_", None), "encoder", None)) is not None:
        X = encoder.transform(X)[:, ~np.isin(encoder.roles, (Role.RANK, Role.CODE))]
    with suppress(ValueError):  # sparse rows, lists of texts and images are no table
        table = Table.of(X)
        return replace(table, columns=[_without_infinity(each) for each in table.columns])
    return None


def _without_infinity(column: Column) -> Column:
    if column.numbers is None or not np.isinf(column.numbers).any():
        return column
    return replace(column, given=np.where(np.isinf(column.numbers), np.nan, column.numbers))


class LocalFeatures(Versioned):
    """Fitted on construction, to rows and their predictions, of shape (n, n_targets)."""

    def __init__(self, table: Table | None, predictions: np.ndarray) -> None:
        self.bumps = _BUMPS
        self.bump_width = _BUMP_WIDTH
        used = predictions[:, :_MOST_PREDICTIONS]
        self.of_predictions = TableEncoder(Table.of(used), ["number"] * used.shape[1])
        self.of_columns = None
        if table is not None and 0 < len(table.columns) <= _MOST_FEATURES:
            with suppress(ValueError):  # cells that hold lists
                encoder = TableEncoder(table, [kind_of(each).kind for each in table.columns])
                self.of_columns = encoder if len(encoder.roles) <= _MOST_FEATURES else None
        self.centre = np.zeros(1)
        self.centre = self.of(table, predictions).mean(axis=0)

    def _expand(self, encoder: TableEncoder, table: Table) -> np.ndarray:
        features = encoder.transform(table)
        ranks = features[:, encoder.roles == Role.RANK, None]
        bumps = np.exp(-(((ranks - self.bumps) / self.bump_width) ** 2) / 2)
        return np.hstack(
            [features[:, encoder.roles != Role.CODE], bumps.reshape(len(features), -1)]
        )

    def blocks(self, predictions: np.ndarray, Y: np.ndarray) -> list[slice]:
        """Return where the predictions' features are, if they say anything, and the columns'.

        A nearly constant model's left-out predictions tell only the row's own y, upside down.
        """
        n_own = len(self.of_predictions.names)
        first_column = self._expand(self.of_predictions, Table.of(predictions[:1, :n_own])).shape[1]
        guess, truth = (each - each.mean(axis=0) for each in (predictions, Y))
        products = guess * truth
        with np.errstate(over="ignore"):  # a mean of exp(700), at an outlier in X
            has_signal = products.sum(axis=0) > _CLEAR_SIGNAL * np.linalg.norm(products, axis=0)
        return [slice(first_column * has_signal[:n_own].all()), slice(first_column, None)]

    def of(self, table: Table | None, predictions: np.ndarray) -> np.ndarray:
        """Return the centred features of any rows."""
        usable = np.where(np.isfinite(predictions), predictions, np.nan)
        usable = usable[:, : len(self.of_predictions.names)]
        parts = [self._expand(self.of_predictions, Table.of(usable))]
        if self.of_columns is not None:
            assert table is not None
            parts.append(self._expand(self.of_columns, table))
        return np.hstack(parts) - self.centre


class AdditiveRidge:
    """Fits some blocks of the features in turn, each to what the last one left.

    Predictions and columns are never fitted together. A left-out prediction is a smooth function of
    the columns less a little of the row's own y, which a joint fit would uncover.
    """

    def __init__(self, features: np.ndarray, blocks: list[slice]) -> None:
        self._width = features.shape[1]
        self._ridges = [(b, _Ridge(features[:, b])) for b in blocks if features[:, b].size]

    def fit(self, y: np.ndarray, least_gain: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and then the intercept, and each row's left-out prediction."""
        weights = np.append(np.zeros(self._width), y.mean())
        left = y - y.mean()
        for block, ridge in self._ridges:
            own, explained = ridge.fit(left, least_gain)
            if own[:-1].any():
                weights[:-1][block] = own[:-1]
                weights[-1] += own[-1]
                left = left - explained
        return weights, y - left


class _Ridge:
    """Ridge regression on centred features, at the ridge that leave-one-out prefers.

    One eigendecomposition serves all the six targets that a band fits. `FeatureSolver` would need
    one for each. It gives the same intervals, but makes a small search 1.3 to 1.6 times as slow.
    """

    def __init__(self, features: np.ndarray) -> None:
        self._spectrum, self._directions = eigh(features.T @ features)
        self._rotated = features @ self._directions

    def fit(self, y: np.ndarray, least_gain: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and then the intercept, and each row's left-out prediction.

        The features are used only if they lower the squared error by this share.
        """
        n = len(y)
        centred = y - y.mean()
        best = centred * n / max(n - 1, 1)
        to_beat = (1 - least_gain) * best @ best
        weights = np.zeros(len(self._spectrum))
        along = centred @ self._rotated
        squares = self._rotated**2
        for ridge in n * _RIDGES if n > 1 else []:
            leverages = squares @ (1 / (self._spectrum + ridge)) + 1 / n
            residuals = (centred - self._rotated @ (along / (self._spectrum + ridge))) / (
                1 - leverages
            )
            if residuals @ residuals < to_beat:
                best, to_beat = residuals, residuals @ residuals
                weights = along / (self._spectrum + ridge)
        return np.append(self._directions @ weights, y.mean()), y - best
