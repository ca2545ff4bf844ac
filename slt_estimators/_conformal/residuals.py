"""Predictions for rows that a model did not see, kept from the search for its winner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._meta.sample import Sample, as_columns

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
    def some_of(cls, rows: np.ndarray, predictions: np.ndarray, n_training: int) -> Predicted:
        is_kept = rows * _GOLDEN_RATIO % 1 < _MOST_ROWS / n_training
        return cls(rows[is_kept], as_columns(predictions)[is_kept])

    @classmethod
    def joined(cls, parts: Sequence[Predicted]) -> Predicted:
        """Of a row that several folds left out, the first prediction counts."""
        rows, first = np.unique(np.concatenate([each.rows for each in parts]), return_index=True)
        return cls(rows, np.concatenate([each.predictions for each in parts])[first])


def can_keep_predictions(training: Sample, n_candidates: int) -> bool:
    if training.y is None or not training.n:
        return False
    n_targets = as_columns(training.y).shape[1]
    return min(training.n, _MOST_ROWS) * n_targets * n_candidates <= _MOST_KEPT
