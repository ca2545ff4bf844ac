"""The rows that a model did not see: their predictions, scores and conformal quantile."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._runtime.linalg import SUM_ROUNDING
from .._samples.sample import Sample, as_columns
from .._samples.subgroups import Subgroups, listed
from .._state import Versioned
from .._typing import MatrixLike, Result

#: The default coverage of intervals and sets. A search says whether this one is certified.
DEFAULT_COVERAGE = 0.9


def fewest_rows(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) * (1 - SUM_ROUNDING))


def too_few(coverage: float, units: str) -> str:
    """``units`` is what the scores count: "rows", or "groups" if each group gave one row."""
    n_units = fewest_rows(coverage)
    return f"coverage={coverage} needs at least {n_units:,} {units} that the model did not see"


class ConformalScores(Versioned):
    """Saved with a search.

    Parameters
    ----------
    scores : ndarray of shape (m, n_targets)
    weight : ndarray of shape (m,)
        Positive. A new row counts as their mean.
    """

    def __init__(self, scores: np.ndarray, weight: np.ndarray) -> None:
        order = scores.argsort(axis=0)
        self.scores = np.take_along_axis(scores, order, axis=0)
        self.counts = (weight / (weight.mean() if len(weight) else 1))[order].cumsum(axis=0)

    @property
    def reach(self) -> float:
        """The highest coverage whose quantile is finite, for every target."""
        finite = np.where(self.scores < np.inf, self.counts, 0)
        return (
            float(finite.max(axis=0, initial=0).min()) / (len(self.scores) + 1) * (1 + SUM_ROUNDING)
        )

    def quantile(self, coverage: float) -> np.ndarray:
        """For unweighted rows, the ``ceil((m + 1) coverage)``-th smallest, or else infinity."""
        m, n_targets = self.scores.shape
        places = (self.counts < coverage * (m + 1) * (1 - SUM_ROUNDING)).sum(axis=0)
        if places.max() < m:
            return self.scores[places, np.arange(n_targets)]
        return np.full(n_targets, np.inf)

    def shortfall(self, coverage: float, units: str) -> str | None:
        """Say why intervals of this coverage are infinite, if the rows are too few."""
        if len(self.scores) >= fewest_rows(coverage):
            return None
        return (
            f"{too_few(coverage, units)}, and it has {len(self.scores):,}, so the intervals are "
            f"infinite. Lower coverage, or hold out more {units}."
        )


def in_subgroups(
    subgroups: Subgroups | None, X: MatrixLike, make: Callable[[np.ndarray], Result]
) -> list[Result]:
    """Calibrate each subgroup on a mask of its rows. One more, without rows, serves any new one."""
    if subgroups is None:
        return []
    index, _ = subgroups.of(X)
    return [make(index == number) for number in range(len(subgroups.labels) + 1)]


def for_each_row(
    whole: Result,
    subgroups: Subgroups | None,
    parts: Sequence[Result],
    X: MatrixLike,
    sizes_of: Callable[[Result], np.ndarray],
    shortfall_of: Callable[[Result], str | None],
) -> np.ndarray:
    """Return the quantiles of each row's subgroup, or one row of them for all. Warn of any gap."""
    if subgroups is None:
        index, used, prefixes = np.zeros(1, dtype=int), [whole], [""]
    else:
        index, labels = subgroups.of(X)
        present, index = np.unique(index, return_inverse=True)
        used = [parts[min(each, len(parts) - 1)] for each in present]
        prefixes = [f"In the subgroup {labels[each]}, " for each in present]
    reasons = zip(prefixes, map(shortfall_of, used), strict=True)
    if found := [prefix + reason for prefix, reason in reasons if reason]:
        warnings.warn(listed(found, " "), stacklevel=4)
    return np.array(list(map(sizes_of, used)))[index]


#: About this many left-out rows are kept. They fix a coverage of 90% to within half a point.
_MOST_ROWS = 5000
#: All the candidates together keep at most this many predicted numbers, which is 80 MB.
_MOST_KEPT = 10**7
#: Its multiples spread evenly over [0, 1), and fall in step with no period in the rows.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Predicted(NamedTuple):
    """Some of the training rows, and their predictions, of shape (n_rows, n_targets).

    For a classifier, those are the scores of the rows' own classes.
    """

    rows: np.ndarray
    predictions: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Predicted]) -> Predicted:
        """Of a row that several folds left out, the first prediction counts."""
        rows, first = np.unique(np.concatenate([each.rows for each in parts]), return_index=True)
        return cls(rows, np.concatenate([each.predictions for each in parts])[first])


def marks_kept_rows(rows: np.ndarray, n_left_out: int) -> np.ndarray:
    """Mark the rows whose predictions are kept, given how many all the folds leave out."""
    return rows * _GOLDEN_RATIO % 1 < _MOST_ROWS / n_left_out


def can_keep_predictions(training: Sample, n_candidates: int) -> bool:
    if training.y is None or not training.n:
        return False
    n_targets = as_columns(training.y).shape[1]
    return min(training.n, _MOST_ROWS) * n_targets * n_candidates <= _MOST_KEPT
