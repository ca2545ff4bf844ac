"""The training rows, of which equal ones are merged so that a weight equals repeating a row.

Wherever the rows need an order, it comes from a hash of their values. So no result depends on the
order in which they were given.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._lazy import cached_property
from ..._native import core
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map, slices
from ..._typing import Rows
from ...kernels._rows import take_rows

#: X is converted to float64 in blocks of this many entries, since it may be a large memory map.
_ENTRIES_PER_BLOCK = 2**19
#: Short hashes take smaller blocks, since a solution is holding its memory by then.
_HASHED_AT_ONCE = 2**16


@dataclass(frozen=True)
class TrainingSet:
    """The caller's rows, validated.

    Attributes
    ----------
    X : ndarray or sparse array of shape (n, n_features)
        It may be the caller's own array, and is never changed.
    weight : ndarray of shape (n,)
        Not negative, and not all zero.
    is_gram : bool
        Whether X is a precomputed Gram matrix.
    codes : ndarray of shape (n, n_codes), optional
        What to hash in place of X's rows. Rows with equal codes must be equal.
    """

    X: Rows
    weight: np.ndarray
    is_gram: bool = False
    codes: Rows | None = None

    @property
    def n(self) -> int:
        return len(self.weight)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each row."""
        if self.codes is not None:
            return row_keys(self.codes)
        return row_keys(np.arange(self.n) if self.is_gram else self.X)


def row_blocks(X: Rows, n_rows: int, n_entries: int = _ENTRIES_PER_BLOCK) -> Iterator[slice]:
    """Cut ``n_rows`` rows of X into blocks that are cheap to convert."""
    for part in slices(n_rows, n_entries / max(X.size / X.shape[0], 1)):
        checkpoint()
        yield part


def _hashed(X: Rows, rounded: bool, n_entries: int) -> np.ndarray:
    """Return `core.row_keys`, reading X in blocks of this many entries."""
    if X.size <= n_entries and isinstance(X, np.ndarray):
        return core.row_keys(X, rounded)
    parts = row_blocks(X, X.shape[0], n_entries)
    return np.concatenate(parallel_map(lambda part: core.row_keys(X[part], rounded), parts))


def row_keys(X: Rows) -> np.ndarray:
    """Return a hash of each row. Rows that are not numbers are told apart by position."""
    if X.dtype == object or X.ndim == 1:
        X = np.arange(1.0, len(X) + 1)[:, None]
    return _hashed(X, False, _ENTRIES_PER_BLOCK)


def short_hashes(X: Rows) -> np.ndarray:
    """Return 32 bits for each row of numbers, by which a model can know its training rows again.

    The rows are rounded to float32 first, so that a trip through a text file cannot hide them.
    """
    return (_hashed(X, True, _HASHED_AT_ONCE) >> np.uint64(32)).astype(np.uint32)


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


#: A variance below this share of the squared mean is the mean's rounding error.
_VARIANCE_ROUNDING = 1e-30


def _sparse_moments(X: sp.csr_array, share: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the means of the columns that hold entries, and the sum of all columns' variances."""
    column = X.indices
    if X.shape[1] > X.nnz:
        column = np.unique(X.indices, return_inverse=True)[1]
    entry_share = np.repeat(share, np.diff(X.indptr))
    means = np.bincount(column, entry_share * X.data)
    share_of_zeros = (1 - np.bincount(column, entry_share)) * (np.bincount(column) < len(share))
    return means, float(entry_share @ (X.data - means[column]) ** 2 + share_of_zeros @ means**2)


def _dense_moments(X: Rows, index: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The variance is the mean of that within each block of rows, plus that of their means."""

    def of_block(part: slice) -> tuple[np.ndarray, float]:
        block = np.ascontiguousarray(take_rows(X, index[part]), float)
        return core.moments(block, weight[part])

    parts = list(row_blocks(X, len(index)))
    if len(parts) == 1:
        return of_block(parts[0])
    means, within = zip(*parallel_map(of_block, parts), strict=True)
    totals = np.array([weight[part].sum() for part in parts])
    overall, between = core.moments(np.array(means), totals)
    return overall, between + float(np.average(within, weights=totals))


def variances(X: Rows, index: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the sum of the columns' weighted variances, and that of all entries times the width.

    These are the reciprocals of ``gamma="variance"`` and ``gamma="scale"`` on the rows ``index``,
    whose weights must be positive.
    """
    width = X.shape[1]
    if sp.issparse(X):
        with np.errstate(over="ignore", invalid="ignore"):
            means, within = _sparse_moments(X[index], weight / weight.sum())
    else:
        means, within = _dense_moments(X, index, weight)
    # One more entry stands for all the columns that hold nothing, whose mean is 0.
    counts = np.ones(len(means) + 1)
    counts[-1] = width - len(means)
    overall, between = core.moments(np.concatenate([means, [0.0]])[:, None], counts)
    mean = overall.item()
    total = within + width * between
    if not math.isfinite(total):
        raise ValueError("The variance of X overflows. Scale the features.")
    rounding = width * (_VARIANCE_ROUNDING * between + _VARIANCE_ROUNDING * mean * mean)
    return within * (within > rounding), total * (total > rounding)
