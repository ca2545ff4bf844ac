"""The caller's rows with their metadata, and the ways to split them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn import model_selection
from sklearn.utils import check_random_state

from .._checks import is_integer
from ..kernels._rows import count_rows

Split = tuple[np.ndarray, np.ndarray]
CV: TypeAlias = int | model_selection.BaseCrossValidator | Iterable[Split] | None

_EXCHANGEABLE = (
    model_selection.KFold,
    model_selection.StratifiedKFold,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.ShuffleSplit,
    model_selection.StratifiedShuffleSplit,
    model_selection.LeaveOneOut,
    model_selection.LeavePOut,
)


def as_columns(values: Any) -> np.ndarray:
    values = np.asarray(values)
    return values.reshape(len(values), -1)


def take(data: Any, rows: np.ndarray) -> Any:
    """Return some rows, in the caller's own kind of container."""
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    if isinstance(data, list | tuple):
        return [data[i] for i in rows]
    return None if data is None else data[rows]


def take_columns(K: Any, columns: np.ndarray) -> Any:
    return (K.tocsr() if sp.issparse(K) else np.asarray(K))[:, columns]


@dataclass(frozen=True)
class Sample:
    """Rows, with the keyword arguments of ``fit``, of the scorer and of the splitter.

    If ``pairwise``, X's columns stand for training rows too.
    """

    X: Any
    y: Any
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    groups: Any = None
    pairwise: bool = False

    @property
    def arguments(self) -> tuple[Any, ...]:
        """X and y, as ``fit`` and scorers take them."""
        return (self.X,) if self.y is None else (self.X, self.y)

    @property
    def head(self) -> Any:
        return self.X[:1]

    @property
    def n(self) -> int:
        return count_rows(self.X)

    @property
    def weight(self) -> np.ndarray:
        """The weights of the rows in a score."""
        weight = self.score_params.get("sample_weight")
        return np.broadcast_to(np.asarray(1.0 if weight is None else weight, dtype=float), self.n)

    @property
    def is_weighted(self) -> bool:
        found = (value for name, value in self.fit_params.items() if name.endswith("weight"))
        weights = [self.weight, *(value for value in found if value is not None)]
        return any(np.any(np.asarray(weight) != 1) for weight in weights)

    def subset(self, rows: np.ndarray, training: np.ndarray) -> Sample:
        def pick(params: dict[str, Any]) -> dict[str, Any]:
            return {k: take(v, rows) if self._is_per_row(v) else v for k, v in params.items()}

        X = take_columns(take(self.X, rows), training) if self.pairwise else take(self.X, rows)
        params = pick(self.fit_params), pick(self.score_params)
        return Sample(X, take(self.y, rows), *params, take(self.groups, rows), self.pairwise)

    def divide(self, split: Split) -> tuple[Sample, Sample]:
        return self.subset(split[0], split[0]), self.subset(split[1], split[0])

    def _is_per_row(self, value: Any) -> bool:
        sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return sized and count_rows(value) == self.n


def treats_rows_alike(cv: CV) -> bool:
    """Whether ``cv`` is known not to stand for groups or time. Explicit folds may."""
    return cv is None or is_integer(cv) or type(cv) in _EXCHANGEABLE


def draw_holdout(sample: Sample, fraction: float, cv: CV, random_state: Any) -> Split:
    """Hold out rows by one shuffle that ignores X and y; or whole groups; or for time, the last."""
    n = sample.n
    random = check_random_state(0 if random_state is None else random_state)
    units = (
        np.arange(n) if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
    )
    n_units = int(units.max()) + 1
    kept = n_units - math.ceil(fraction * n_units - 1e-9)
    if kept < 1:
        raise ValueError(
            f"validation_fraction={fraction} leaves nothing of n_samples={n} to fit on."
        )
    in_order = isinstance(cv, model_selection.TimeSeriesSplit)
    held = (np.arange(n_units) if in_order else random.permutation(n_units))[units] >= kept
    return np.flatnonzero(~held), np.flatnonzero(held)


def make_folds(cv: CV, whole: Sample, kept: np.ndarray, classifier: bool) -> list[Split]:
    """Return folds of the rows that are ``kept`` for training, as positions among them."""
    y = take(whole.y, kept)
    groups = take(whole.groups, kept)
    if (
        cv is not None
        and hasattr(cv, "split")
        and not isinstance(cv, model_selection.PredefinedSplit)
    ):
        X = whole.X if len(kept) == whole.n else take(whole.X, kept)
        return list(cv.split(X, y) if groups is None else cv.split(X, y, groups))
    if cv is not None and not is_integer(cv):
        position = np.full(whole.n, -1)
        position[kept] = np.arange(len(kept))
        given = ((position[a], position[b]) for a, b in model_selection.check_cv(cv).split())
        return [(a[a >= 0], b[b >= 0]) for a, b in given if (b >= 0).any()]
    if groups is not None:
        count = cv or min(5, len(np.unique(groups)))
        return list(model_selection.GroupKFold(count).split(kept, y, groups))
    if cv is not None:
        return list(model_selection.check_cv(cv, y, classifier=classifier).split(kept, y))
    stratify = classifier and np.size(y) == len(kept)
    largest = int(np.unique(y, return_counts=True)[1].max()) if stratify else 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        count = min(5, largest if largest > 1 else len(kept))
        return list(model_selection.check_cv(count, y, classifier=largest > 1).split(kept, y))
