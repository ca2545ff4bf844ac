"""Deal the rows of a fit with a learned kernel into folds."""

from __future__ import annotations

import numpy as np

from .._learning.learner import repeats_among
from .._learning.reading import ReadTable
from .._problems.rows.targets import Targets
from .._problems.rows.training import MergedRows, deal_folds, merge_rows

#: A kernel flatters its rows if it has seen at most this many. On more, the error on rows that are
#: left out singly was mostly within a tenth of that on new ones.
MOST_FLATTERED_ROWS = 3000
#: With folds that lack a quarter of the rows, their error is close to that of the whole fit.
_N_FOLDS = 4
#: Fewer rows than this leave the folds nothing to learn from.
_FEWEST_ROWS = _N_FOLDS + 1
#: A larger table has a single fold, which holds out about this many rows.
_HELD_OF_MANY = 1000


def observations(read: ReadTable, targets: Targets) -> tuple[MergedRows, np.ndarray]:
    """Return the distinct rows, and how often each was observed. Copies count once."""
    merged = merge_rows(read.training, targets.y)
    are_repeats, _ = repeats_among(read.training, targets, merged.index, merged.weight)
    return merged, merged.weight if are_repeats else np.ones(len(merged))


def is_flattered(read: ReadTable, targets: Targets) -> bool:
    """Whether the rows are so few that a kernel which was learned from them flatters them."""
    if len(np.unique(read.training.keys[read.training.weight > 0])) > MOST_FLATTERED_ROWS:
        return False
    return bool(observations(read, targets)[1].sum() <= MOST_FLATTERED_ROWS)


def deal(
    read: ReadTable, targets: Targets, groups: np.ndarray | None, is_single: bool
) -> np.ndarray | None:
    """Return `Folds.held`, or None if some fold could not be fitted.

    Rows are dealt in the order of y, so that each fold gets its share of every class and range.
    """
    training = read.training
    merged, counts = observations(read, targets)
    n_folds = max(round(counts.sum() / _HELD_OF_MANY), _N_FOLDS) if is_single else _N_FOLDS
    n_wanted = 1 if is_single else n_folds
    if groups is not None:
        numbers = np.unique(groups, return_inverse=True)[1]
        held = (numbers % n_folds == np.arange(n_wanted)[:, None]).astype(float)
    else:
        y = targets.y[merged.index].reshape(len(merged), -1)[:, 0]
        held = deal_folds(training.keys[merged.index], y, counts, n_folds, n_wanted)[
            :, merged.group
        ]
    held *= training.weight > 0
    can_be_fitted = all(
        share.any() and targets.can_be_fitted(training.weight * (1 - share)) for share in held
    )
    return held if can_be_fitted and counts.sum() >= _FEWEST_ROWS else None
