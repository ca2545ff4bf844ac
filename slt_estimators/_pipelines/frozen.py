"""Find the frozen parts of an estimator, and the rows that they were fitted on.

A part is *frozen* if ``clone`` leaves it fitted. Its own training rows can prove nothing about it.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from types import MethodType
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._guesses.copies import is_within_chance
from .._machines.base import KernelMachine
from .._machines.storage import hash_rows
from .._samples.sample import Sample
from .._typing import MatrixLike
from ..kernels._learned import TableKernel

#: Rows that equal training rows by chance number at most this multiple of what the new rows' own
#: repeats predict.
_EXCESS_FACTOR = 1.5
#: If more than this share of new rows would equal a training row by chance, dropping those that do
#: would leave too unusual a sample.
_MOST_BY_CHANCE = 0.05
CURE = "Pass only rows that it has not seen, or pass the estimator unfrozen."
ASSUMPTION = "It also assumes that the frozen model never saw these rows."

#: Returns the rows as they reach a part. Steps are run only for a part that can check them.
Input = Callable[[], MatrixLike]


def unseen_rows(estimator: object, sample: Sample) -> tuple[np.ndarray, bool]:
    """Mark the rows that no frozen part is known to have seen, and say if that is certain.

    ``estimator`` may be any nest of lists and dicts of them. A ValueError is raised if some rows
    were seen, and cannot be left out.
    """
    is_unseen = np.ones(sample.n, dtype=bool)
    is_certain = True
    for part, get_input in _frozen_parts(
        clone(estimator, safe=False), lambda: sample.X, sample, set()
    ):
        if isinstance(part, KernelMachine):
            own, is_checked = _unseen_by(part, get_input, sample)
            is_unseen &= own
            # Any wrapper but the one that freezes a machine may hand it other values.
            is_certain &= is_checked and isinstance(estimator, FrozenEstimator)
        else:
            is_certain = False
    if not is_unseen.all():  # it has seen something of a whole group, or of a row's copies
        units = sample.units.numbered(sample.n)
        is_unseen = ~np.isin(units, units[~is_unseen])
    if not is_unseen.any():
        whose = "all of these rows" if sample.groups is None else "rows of every group"
        raise ValueError(
            f"The frozen model was fitted on {whose}, so they cannot show how it does on new "
            f"ones. {CURE}"
        )
    return is_unseen, is_certain


def _frozen_parts(
    part: object, get_input: Input, sample: Sample, visited: set[int]
) -> Iterator[tuple[object, Input]]:
    """Yield whatever is fitted within a clone, however deep it lies."""
    if id(part) in visited:
        return
    visited.add(id(part))
    inner: object = ()
    if isinstance(part, Pipeline):
        for _, step in part.steps:
            yield from _frozen_parts(step, get_input, sample, visited)
            get_input = cache(partial(_output_of, step, get_input, sample))
    elif isinstance(part, KernelMachine) and part.__sklearn_is_fitted__():
        yield part, get_input
    elif isinstance(part, list | tuple | Mapping):
        inner = part.values() if isinstance(part, Mapping) else part
    elif isinstance(part, MethodType):  # such as the transform of a fitted PCA
        inner = [part.__self__]
    elif not isinstance(part, type) and (
        hasattr(part, "get_params") or hasattr(part, "predict_proba")
    ):
        if _is_fitted(part):
            yield part, get_input
        inner = getattr(part, "__dict__", {}).values()
    for each in cast(Iterable[object], inner):
        yield from _frozen_parts(each, get_input, sample, visited)


def _is_fitted(part: object) -> bool:
    """scikit-learn's own test also passes steps that learn nothing, such as ``Normalizer``."""
    names = getattr(part, "__dict__", {})
    is_fitted = any(name.endswith("_") and not name.startswith("_") for name in names)
    holds_other_model = isinstance(part, FrozenEstimator) and not isinstance(
        part.estimator, KernelMachine
    )
    return is_fitted or holds_other_model or isinstance(part, TableKernel)


def _output_of(step: BaseEstimator, get_input: Input, sample: Sample) -> MatrixLike:
    """A step that is not fitted yet is fitted on all the rows, as it may have been before."""
    if not hasattr(step, "transform"):
        return get_input()
    fitted = step if _is_fitted(step) else clone(step).fit(get_input(), sample.y)
    return fitted.transform(get_input())


def _unseen_by(machine: KernelMachine, get_input: Input, sample: Sample) -> tuple[np.ndarray, bool]:
    """Mark the rows that one of our machines has not seen, and say if all could be checked."""
    everyone = np.ones(sample.n, dtype=bool)
    found = None
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # it takes other columns
        found = None if sample.pairwise else hash_rows(machine, get_input())
    if found is None:
        return everyone, False
    hashes, training, is_complete = found
    n_matches = np.searchsorted(training, hashes, "right") - np.searchsorted(training, hashes)
    if not is_complete and n_matches.any():
        raise ValueError(f"The frozen model was fitted on some of these rows. {CURE}")

    # Rows of a few categories equal training rows by chance, as often as they equal each other.
    units = sample.units.one_row_each(np.arange(sample.n)) if sample.units.are_copies else everyone
    counts = np.unique(hashes[units], return_counts=True)[1]
    n = int(counts.sum())
    matches_per_row = len(training) * int(counts @ (counts - 1)) / max(n * (n - 1), 1)
    is_same_sample = np.array_equal(training, np.sort(hashes))
    if (
        is_within_chance(n_matches[units].sum(), n * matches_per_row, _EXCESS_FACTOR)
        and not is_same_sample
    ):
        return everyone, is_complete and not n_matches.any()
    if matches_per_row > _MOST_BY_CHANCE and not n_matches.all():
        raise ValueError(
            "The frozen model was fitted on many of these rows, so they cannot show how it does "
            f"on new ones. {CURE}"
        )
    return n_matches == 0, is_complete
