"""Merge equal rows, so that an integer weight equals repeating a row.

Wherever the rows need an order, it comes from a hash of their values. So no result depends on the
order in which they were given.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._native import core
from ..._typing import Rows
from .training import TrainingSet, row_blocks, row_keys


@dataclass(frozen=True)
class MergedRows:
    """The m distinct rows of positive weight, among the caller's n.

    Attributes
    ----------
    index : ndarray of shape (m,)
        The first of the caller's rows that each stands for.
    weight, keys : ndarray of shape (m,)
        The total weight of its copies, and its hash.
    group : ndarray of shape (n,)
        Each of the caller's rows' distinct row, or -1 if its weight is zero.
    share : ndarray of shape (n,)
        Its share of that row's weight.
    """

    index: np.ndarray
    weight: np.ndarray
    keys: np.ndarray
    group: np.ndarray
    share: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    def split_among_copies(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the caller's support vectors, and their shares of ``coef``, which has m rows."""
        is_support = np.zeros(len(self) + 1, dtype=bool)  # the last is for the group -1
        coef.any(axis=1, out=is_support[:-1])
        support = is_support[self.group].nonzero()[0]
        return support, coef.take(self.group[support], axis=0) * self.share[support][:, None]

    def sum_over_copies(self, rows: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Undo `split_among_copies`."""
        total = np.zeros((len(self) + 1, coef.shape[1]))
        np.add.at(total, self.group[rows], coef)
        return total[:-1]


def merge_rows(training: TrainingSet, Y: np.ndarray) -> MergedRows:
    """Merge rows that are equal in X and Y, and sort them by hash.

    Y holds targets, of shape (n, n_targets), or class numbers, of shape (n,), which sort first.
    """
    keys = training.keys
    if Y.ndim == 2:
        keys = keys + np.uint64(3) * row_keys(Y)
    labels = np.ascontiguousarray(Y, np.intp) if Y.ndim == 1 else None
    order, suspects = core.line_up(keys.argsort(), keys, labels, training.weight)
    copies = _true_copies(training.X, Y, order, suspects) if len(suspects) else suspects
    index, weight, group, share = core.join_copies(order, copies, training.weight)
    return MergedRows(index, weight, keys[index], group, share)


def _true_copies(X: Rows, Y: np.ndarray, order: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    """Return those of the suspect places in ``order`` whose row does equal the one before."""
    copies = []
    for part in row_blocks(X, len(suspects)):
        places = suspects[part]
        rows, before = order[places], order[places - 1]
        in_x = (X[rows] != X[before]).sum(axis=1)
        in_y = (Y[rows] != Y[before]).reshape(len(rows), -1).sum(axis=1)
        copies.append(places[in_x + in_y == 0])
    return np.concatenate(copies)


def deal_folds(
    keys: np.ndarray,
    labels: np.ndarray,
    n_copies: np.ndarray,
    n_folds: int,
    n_wanted: int | None = None,
) -> np.ndarray:
    """Deal the rows' copies into folds in turn, by label and then by hash.

    Returns the share of each row that each fold holds, with shape ``(n_folds, n_rows)``; or that
    only the first ``n_wanted`` hold.
    """
    order = np.lexsort((keys, labels))
    ends = np.empty(len(keys))
    ends[order] = n_copies[order].cumsum()
    folds = np.arange(n_wanted or n_folds)[:, None]
    dealt_after = np.ceil((ends - folds) / n_folds)
    dealt_before = np.ceil((ends - n_copies - folds) / n_folds)
    return (dealt_after - dealt_before) / n_copies
