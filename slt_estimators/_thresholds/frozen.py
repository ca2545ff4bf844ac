"""Find the rows that a frozen model was fitted on, which can prove nothing about it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._machines.base import KernelMachine
from .._machines.tables import hashes_of
from .._meta.sample import Sample
from .._meta.wrappers import take_apart
from ..kernels._learned import TableKernel

#: Rows that equal training rows by chance number at most this multiple of what the new rows' own
#: repeats predict.
_EXCESS_FACTOR = 1.5
#: They may exceed that by this many standard deviations of a Poisson count.
_EXCESS_DEVIATIONS = 3.0
#: If more than this share of new rows would equal a training row by chance, dropping those that do
#: would leave too unusual a sample.
_MOST_BY_CHANCE = 0.05
_CURE = "Pass only rows that it has not seen, or pass the estimator unfrozen."


class Unseen(NamedTuple):
    """Marks the rows that a model did not see, and says whether that could be checked in full."""

    rows: np.ndarray
    is_checked: bool


def unseen_rows(frozen: FrozenEstimator, sample: Sample) -> Unseen:
    """Raises a ValueError if the model has seen some rows, and they cannot be left out."""
    layers = take_apart(getattr(frozen.estimator, "best_estimator_", frozen.estimator))
    machine, X = layers.model, sample.X
    everyone = np.ones(sample.n, dtype=bool)
    if not isinstance(machine, KernelMachine) or sample.pairwise:
        return Unseen(everyone, False)
    functions = machine._expansion()
    if functions.vectors.dtype == object and not isinstance(machine.kernel_, TableKernel):
        return Unseen(everyone, False)
    for step in layers.steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    hashes = hashes_of(machine.kernel_, X)

    if machine._row_hashes is None:  # an older file knows only the rows that it stores
        stored = [functions.vectors, *([functions.leaves.vectors] if functions.leaves else [])]
        if any(np.isin(hashes, hashes_of(machine.kernel_, each)).any() for each in stored):
            raise ValueError(f"The frozen model was fitted on some of these rows. {_CURE}")
        return Unseen(everyone, False)

    # A step may transform its own training rows in another way, as TargetEncoder does.
    is_checked = not layers.steps
    training = np.sort(machine._row_hashes)
    n_matches = np.searchsorted(training, hashes, "right") - np.searchsorted(training, hashes)
    units = sample.units.one_row_each(np.arange(sample.n)) if sample.units.are_copies else everyone
    counts = np.unique(hashes[units], return_counts=True)[1]
    n = int(counts.sum())
    chance = counts @ (counts - 1) / max(n * (n - 1), 1)  # that two independent rows are equal
    expected = chance * n * len(training)
    is_same_sample = np.array_equal(training, np.sort(hashes))
    by_chance = _EXCESS_FACTOR * expected + _EXCESS_DEVIATIONS * expected**0.5
    if n_matches[units].sum() <= by_chance and not is_same_sample:
        return Unseen(everyone, is_checked and not n_matches.any())
    is_new = n_matches == 0
    if not is_new.any() or chance * len(training) > _MOST_BY_CHANCE:
        raise ValueError(
            f"The frozen model was fitted on {'many' if is_new.any() else 'all'} of these rows, so "
            f"they cannot show how it does on new ones. {_CURE}"
        )
    if sample.groups is not None:  # it has seen something of a whole group
        is_new &= ~np.isin(sample.groups, sample.groups[~is_new])
        if not is_new.any():
            raise ValueError(f"The frozen model was fitted on rows of every group. {_CURE}")
    return Unseen(is_new, is_checked)
