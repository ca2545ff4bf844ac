"""The rows that a model did not see: their predictions, scores and conformal quantile."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._runtime.linalg import SUM_ROUNDING
from .._samples.sample import Sample, as_columns
from .._state import Versioned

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

    def interval_sizes(self, coverage: float, units: str) -> np.ndarray:
        """Return the quantile, with a warning if the rows are too few for one."""
        if len(self.scores) < fewest_rows(coverage):
            warnings.warn(
                f"{too_few(coverage, units)}, and it has {len(self.scores):,}, so the intervals "
                f"are infinite. Lower coverage, or hold out more {units}.",
                stacklevel=4,
            )
        return self.quantile(coverage)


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
