"""Held-out rows, and folds."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import check_random_state

from .._checks import is_integer
from .._typing import Seed
from .sample import Sample, Split, as_columns

CV: TypeAlias = int | BaseCrossValidator | Iterable[Split] | None

#: As in ``GridSearchCV``.
N_FOLDS = 5
#: Classes are small if they average at most this many rows. Several small classes lose much
#: accuracy when a fifth of their rows is left out.
_SMALL_CLASS = 100
#: On 26 classes of 58 rows, five folds understated the accuracy by 1.7 points, and ten by 0.6.
_N_FOLDS_FOR_SMALL_CLASSES = 10
#: The splitters that treat all rows alike. Any other may stand for groups or time.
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


def treats_rows_alike(sample: Sample, cv: CV) -> bool:
    """Whether nothing stands for groups or time. Explicit folds and other splitters may."""
    return sample.groups is None and (cv is None or is_integer(cv) or type(cv) in _EXCHANGEABLE)


def draw_holdout(sample: Sample, fraction: float, cv: CV, seed: Seed) -> Split:
    """Hold out rows by one unstratified shuffle; or whole groups; or for time, the last rows."""
    units = np.arange(sample.n)
    if sample.groups is not None:
        units = np.unique(sample.groups, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    n_kept = n_units - math.ceil(round(fraction * n_units, 9))
    if n_kept < 1:
        raise ValueError(
            f"validation_fraction={fraction} leaves nothing of n_samples={sample.n} to fit on."
        )
    places = check_random_state(seed).permutation(n_units)
    if isinstance(cv, model_selection.TimeSeriesSplit):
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
    rows = np.arange(sample.n)
    if sample.groups is not None:
        n_folds = n_folds or min(N_FOLDS, len(np.unique(sample.groups)))
        return list(model_selection.GroupKFold(n_folds).split(rows, groups=sample.groups))
    if n_folds is not None:
        return list(check_cv(n_folds, sample.y, classifier=classifier).split(rows, sample.y))
    if sample.first_copy is not None:
        firsts, group = np.unique(sample.first_copy, return_inverse=True)
        distinct = replace(sample, pairwise=False).subset(firsts, firsts)
        tests = [
            np.isin(group, test)
            for _, test in default_folds(None, distinct, classifier, shuffles, most)
        ]
        return [(rows[~is_test], rows[is_test]) for is_test in tests]
    largest_class = 0
    if classifier and sample.has_one_target:
        largest_class = int(np.unique(as_columns(sample.y), return_counts=True)[1].max())
    stratify = largest_class > 1
    n_folds = min(most, largest_class if stratify else sample.n)
    if shuffles and not stratify:
        return list(model_selection.KFold(n_folds, shuffle=True, random_state=0).split(rows))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(check_cv(n_folds, sample.y, classifier=stratify).split(rows, sample.y))
