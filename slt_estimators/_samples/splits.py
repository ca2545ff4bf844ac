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

from .sample import Sample, Split, UnitKind, as_columns, take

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


def draw_holdout(
    sample: Sample, fraction: float, seed: int, has_classes: bool, may_be_held: np.ndarray
) -> np.ndarray:
    """Mark whole units, drawn by one unstratified shuffle. In time, mark the last ones."""
    units = sample.units.numbered(sample.n)
    eligible = np.unique(units[may_be_held])
    n_kept = len(eligible) - math.ceil(round(fraction * len(eligible), 9))
    if n_kept < 1 and may_be_held.all():
        counted = f" ({len(eligible)} {sample.units.kind.value}s)" * (len(eligible) < sample.n)
        raise ValueError(
            f"validation_fraction={fraction} leaves nothing of n_samples={sample.n}{counted} to "
            "fit on."
        )
    if sample.units.kind is UnitKind.TIME:
        is_late = np.isin(units, eligible[n_kept:])
        strata = sample.strata(has_classes)
        if np.ptp(strata[~is_late]) or not strata.any():
            return is_late  # otherwise the past has only one class, or no event, to learn from
    places = np.random.RandomState(seed).permutation(len(eligible))
    return np.isin(units, eligible[places >= n_kept])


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
    labels = sample.strata(classifier)
    if sample.units.kind is UnitKind.GROUP:
        return _folds_of_groups(n_folds, units, labels)
    if sample.units.kind is UnitKind.TIME:
        folds = _forward_folds(n_folds or _N_FORWARD_FOLDS, units)
        # A fold whose past has one class, or no event, cannot be fitted.
        # If all are so, time is left aside.
        usable = [fold for fold in folds if np.ptp(labels[fold[0]]) or not labels.any()]
        return usable or _folds_of_rows(n_folds, sample, classifier, shuffles, most)
    firsts = np.unique(units, return_index=True)[1]
    distinct = Sample(firsts, None if sample.y is None else take(sample.y, firsts))
    folds = _folds_of_rows(n_folds, distinct, classifier, shuffles, most)
    return [_split_at(np.isin(units, test)) for _, test in folds]


def _split_at(is_test: np.ndarray) -> Split:
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _most_folds(class_sizes: np.ndarray) -> int:
    """Return how many folds can each test two classes, which a score such as the AUC needs."""
    sizes = np.sort(class_sizes[class_sizes > 1])
    return int(sizes[-2:].min(initial=class_sizes.sum()))


def _folds_of_groups(n_folds: int | None, groups: np.ndarray, labels: np.ndarray) -> list[Split]:
    """Deal the groups in turn: first those that have the rarest class, and of them the largest.

    ``StratifiedGroupKFold`` can leave a fold without a class that has a group for every fold.
    """
    n_groups = int(groups.max()) + 1
    if n_groups < (n_folds or 2):
        raise ValueError(
            f"Folds keep each group whole, so they need at least {n_folds or 2} groups to train "
            f"and test on; got {n_groups}."
        )
    groups_per_class = np.bincount(np.unique([labels, groups], axis=1)[0])
    n_folds = n_folds or min(N_FOLDS, n_groups, _most_folds(groups_per_class))
    rarest = np.full(n_groups, len(groups_per_class))
    np.minimum.at(rarest, groups, groups_per_class.argsort().argsort()[labels])
    turns = np.lexsort((-np.bincount(groups), rarest)).argsort()
    return [_split_at(turns[groups] % n_folds == fold) for fold in range(n_folds)]


def _forward_folds(n_folds: int, times: np.ndarray) -> list[Split]:
    """Test on stretches of the latest half of the rows, each after training on all before it."""
    cuts = np.quantile(times, np.linspace(0.5, 1, n_folds + 1)[:-1], method="higher").clip(1)
    return [
        (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < stop)))
        for start, stop in itertools.pairwise([*np.unique(cuts), np.inf])
    ]


def _folds_of_rows(
    n_folds: int | None, sample: Sample, classifier: bool, shuffles: bool, most: int
) -> list[Split]:
    rows = np.arange(sample.n)
    if n_folds is not None:
        return list(check_cv(n_folds, sample.y, classifier=classifier).split(rows, sample.y))
    strata = sample.strata(classifier)
    sizes = np.bincount(strata)
    is_stratified = 1 < len(sizes) < sample.n
    kind = model_selection.StratifiedKFold if is_stratified else model_selection.KFold
    splitter = kind(
        min(most, _most_folds(sizes)), shuffle=shuffles, random_state=0 if shuffles else None
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(rows, strata))
