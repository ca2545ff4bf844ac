"""A search's prediction intervals: a band for each target, and the scores that set their size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from .._pipelines.wrappers import take_apart
from .._runtime.threads import thread_pool
from .._samples.sample import Sample, UnitKind, as_columns, take
from .._samples.subgroups import Subgroups
from .._state import Versioned
from .._typing import MatrixLike
from .band import Place, fit_band
from .local_features import AdditiveRidge, LocalFeatures, input_of
from .scores import ConformalScores, Predicted, for_each_row, in_subgroups

#: A forecast's intervals are for the rows that lie this share of the series beyond its end. That is
#: the middle of a stretch as long as one of the default folds.
_HORIZON = 1 / 12
#: The line through the scores is held above this share of their mean, so that no factor is huge.
_LEAST_SIZE = 0.25


class Bands(Versioned):
    """Saved with a search. It is fitted on construction.

    Parameters
    ----------
    model : estimator
    left_out : Predicted
        For rows of ``training``, by models that did not see them.
    training : Sample
    held_out : Sample or None
        Gives the scores. Without it, the left-out predictions do.
    subgroups : Subgroups or None
        Each gets the quantile of its own scores.
    """

    subgroups: Subgroups | None = None
    of_subgroups: Sequence[ConformalScores] = ()

    def __init__(
        self,
        model: BaseEstimator,
        left_out: Predicted,
        training: Sample,
        held_out: Sample | None,
        subgroups: Subgroups | None,
    ) -> None:
        is_usable = np.isfinite(left_out.predictions).all(axis=1) & (
            training.weight[left_out.rows] > 0
        )
        if not is_usable.any():
            raise ValueError("No row that was left out has a finite prediction.")
        rows = left_out.rows[is_usable]
        predictions = left_out.predictions[is_usable].astype(float)
        Y = as_columns(training.y)[rows].astype(float)
        # With groups or time, a column can identify a row's neighbours, and so leak their errors.
        reads_columns = not (training.pairwise or training.units.are_related)
        table = input_of(model, take(training.X, rows)) if reads_columns else None
        is_forecast = training.units.kind is UnitKind.TIME
        self.features = LocalFeatures(table, predictions)
        space = TargetSpace(model)

        def own_map(target: int, values: np.ndarray) -> np.ndarray:
            typical = np.tile(Y[0], (len(values), 1))
            typical[:, target] = values
            return space.forward(typical)[:, target]

        with thread_pool(1):
            # In a series, the level of the predictions stands for the time, and new times differ.
            blocks = [] if is_forecast else self.features.blocks(predictions, Y)
            ridge = AdditiveRidge(self.features.of(table, predictions), blocks)
            fits = [
                fit_band(ridge, predictions[:, t], y, partial(own_map, t), is_forecast)
                for t, y in enumerate(Y.T)
            ]
        self.bands = [band for band, _ in fits]
        scores = np.column_stack([each for _, each in fits])
        weight = training.weight[rows]
        if held_out is not None:
            places = self._places(model.predict(held_out.X), held_out.X, model)
            targets = zip(self.bands, places, as_columns(held_out.y).astype(float).T, strict=True)
            scores = np.column_stack([band.scores(place, y) for band, place, y in targets])
            weight = held_out.weight
            if is_forecast:
                scores *= _growth_to_come(scores, held_out, training.n)
        if not weight.any():
            raise ValueError("The held-out rows have no weight.")

        def among(is_own: np.ndarray | bool) -> ConformalScores:
            return ConformalScores(scores[is_own & (weight > 0)], weight[is_own & (weight > 0)])

        self.scores, self.subgroups = among(True), subgroups
        X = take(training.X, rows) if held_out is None else held_out.X
        self.of_subgroups = in_subgroups(subgroups, X, among)

    @property
    def subgroup_sizes(self) -> list[int]:
        return [len(each.scores) for each in self.of_subgroups[:-1]]

    def _places(self, predictions: np.ndarray, X: MatrixLike, model: BaseEstimator) -> list[Place]:
        columns = as_columns(predictions).astype(float)
        table = None if self.features.of_columns is None else input_of(model, X)
        features = self.features.of(table, columns)
        return [
            band.place(features, each) for band, each in zip(self.bands, columns.T, strict=True)
        ]

    def around(
        self,
        predictions: np.ndarray,
        X: MatrixLike,
        model: BaseEstimator,
        coverage: float,
        units: str,
    ) -> np.ndarray:
        """Return the ends, of shape (n, n_targets, 2)."""
        sizes = for_each_row(
            self.scores,
            self.subgroups,
            self.of_subgroups,
            X,
            lambda scores: scores.quantile(coverage),
            lambda scores: scores.shortfall(coverage, units),
        ).T
        targets = zip(self.bands, self._places(predictions, X, model), sizes, strict=True)
        with np.errstate(invalid="ignore"):
            return np.stack([band.ends(place, size) for band, place, size in targets], axis=1)


def _growth_to_come(scores: np.ndarray, held_out: Sample, n_training: int) -> np.ndarray:
    """Return the factors that carry the held-out rows' scores forward, to the rows after them.

    Errors grow with the time since a model's last row, and new rows lie further on than these.
    """
    n = held_out.n
    ages = held_out.units.numbered(n).argsort(kind="stable").argsort()[:, None] - (n - 1) / 2
    sizes = np.where(np.isfinite(scores), scores, 0.0)
    mean = np.maximum(sizes.mean(axis=0), np.finfo(float).tiny)
    growth = ((ages * sizes).sum(axis=0) / max((ages**2).sum(), 1)).clip(0) / mean
    next_age = n / 2 + _HORIZON * (n + n_training)
    return (1 + growth * next_age) / np.maximum(1 + growth * ages, _LEAST_SIZE)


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
