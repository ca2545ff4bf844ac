"""Held-out rows, and folds."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import BaseCrossValidator, check_cv

from .sample import Sample, Split, as_columns, take
from .units import UnitKind

CV: TypeAlias = int | BaseCrossValidator | Iterable[Split] | None

#: As in ``GridSearchCV``.
N_FOLDS = 5
#: A series gets fewer folds, so that each tests on a stretch as long as a forecast often is.
_N_FORWARD_FOLDS = 3
#: Classes are small if they average at most this many rows. Several small classes lose much
#: accuracy when a fifth of their rows is left out.
_SMALL_CLASS = 100
#: On 26 classes of 58 rows, five folds understated the accuracy by 1.7 points, and ten by 0.6.
_N_FOLDS_FOR_SMALL_CLASSES = 10


def draw_holdout(sample: Sample, fraction: float, seed: int) -> Split:
    """Hold out whole units, by one unstratified shuffle. In time, hold out the last ones."""
    units = sample.units.numbered(sample.n)
    n_units = int(units.max()) + 1
    n_kept = n_units - math.ceil(round(fraction * n_units, 9))
    if n_kept < 1:
        counted = f" ({n_units} {sample.units.kind.value}s)" * (n_units < sample.n)
        raise ValueError(
            f"validation_fraction={fraction} leaves nothing of n_samples={sample.n}{counted} to "
            "fit on."
        )
    places = np.random.RandomState(seed).permutation(n_units)
    if sample.units.kind is UnitKind.TIME:
        places.sort()
    is_held = places[units] >= n_kept
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def folds_for_classes(sample: Sample) -> int:
    """Return the number of folds for a classifier whose structure the search builds itself."""
    n_classes = len(np.unique(as_columns(sample.y))) if sample.has_one_target else 0
    are_small = n_classes > 2 and sample.n <= _SMALL_CLASS * n_classes
    return _N_FOLDS_FOR_SMALL_CLASSES if are_small else N_FOLDS


def default_folds(
    n_folds: int | None, sample: Sample, classifier: bool, shuffles: bool, most: int
) -> list[Split]:
    """Return folds that keep each unit whole."""
    if not sample.units.are_joined:
        return _folds_of_rows(n_folds, sample, classifier, shuffles, most)
    units = sample.units.numbered(sample.n)
    if sample.units.kind is UnitKind.TIME:
        return _forward_folds(n_folds or _N_FORWARD_FOLDS, units, sample, classifier)
    if sample.units.kind is UnitKind.GROUP:
        n_folds = n_folds or min(N_FOLDS, int(units.max()) + 1)
        return list(model_selection.GroupKFold(n_folds).split(units, groups=units))
    firsts = np.unique(units, return_index=True)[1]
    distinct = Sample(firsts, None if sample.y is None else take(sample.y, firsts))
    folds = _folds_of_rows(n_folds, distinct, classifier, shuffles, most)
    tests = [np.isin(units, test) for _, test in folds]
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in tests]


def _forward_folds(
    n_folds: int, times: np.ndarray, sample: Sample, classifier: bool
) -> list[Split]:
    """Test on stretches of the latest half of the rows, each after training on all before it."""
    cuts = np.quantile(times, np.linspace(0.5, 1, n_folds + 1)[:-1], method="higher").clip(1)
    stretches = itertools.pairwise([*np.unique(cuts), np.inf])
    folds = [
        (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < stop)))
        for start, stop in stretches
    ]
    if not (classifier and sample.has_one_target):
        return folds
    labels = as_columns(sample.y)[:, 0]
    usable = [fold for fold in folds if len(np.unique(labels[fold[0]])) > 1]
    if not usable:
        raise ValueError(
            f"Only the last rows have a second class, so no model can learn it from the past: "
            f"{sample.units.obstacle}"
        )
    return usable


def _folds_of_rows(
    n_folds: int | None, sample: Sample, classifier: bool, shuffles: bool, most: int
) -> list[Split]:
    rows = np.arange(sample.n)
    if n_folds is not None:
        return list(check_cv(n_folds, sample.y, classifier=classifier).split(rows, sample.y))
    largest_class = 0
    if classifier and sample.has_one_target:
        largest_class = int(np.unique(as_columns(sample.y), return_counts=True)[1].max())
    stratify = largest_class > 1
    n_folds = min(most, largest_class if stratify else sample.n)
    kind = model_selection.StratifiedKFold if stratify else model_selection.KFold
    splitter = kind(n_folds, shuffle=True, random_state=0) if shuffles else n_folds
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(check_cv(splitter, sample.y, classifier=stratify).split(rows, sample.y))
