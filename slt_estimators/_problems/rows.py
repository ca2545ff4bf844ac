"""The training rows, and statistics that depend on neither their order nor how copies are stored.

An integer weight must equal repeating a row. So equal rows are merged, and wherever an order is
needed it comes from a hash of the rows' values.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._lazy import cached_property
from .._native import core
from .._native.operands import Points
from .._runtime.partition import slices
from .._runtime.stop import checkpoint
from .._runtime.threads import parallel_map
from .._typing import Rows
from ..kernels._encoder import TableEncoder
from ..kernels._rows import as_rows

#: X is converted to float64 so many entries at a time, since it may be a large memory map.
_ENTRIES_PER_BLOCK = 2**19
#: A variance below this share of the squared mean is the mean's rounding error.
_VARIANCE_ROUNDING = 1e-30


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
    encoder : TableEncoder or None
        Set if X holds a table's tidy cells, which may be words or gaps.
    cautions : sequence of Warning
        What the user should know of how it was read.
    """

    X: Rows
    weight: np.ndarray
    is_gram: bool = False
    encoder: TableEncoder | None = None
    cautions: Sequence[Warning] = ()

    @property
    def n(self) -> int:
        return len(self.weight)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each row."""
        if self.encoder is not None:
            parts = row_blocks(self.X, self.n)
            return np.concatenate([row_keys(self.encoder.codes(self.X[part])) for part in parts])
        return row_keys(np.arange(self.n) if self.is_gram else self.X)


def row_blocks(X: Rows, n_rows: int) -> Iterator[slice]:
    """Cut so many rows of X into blocks that are cheap to convert."""
    for part in slices(n_rows, _ENTRIES_PER_BLOCK / max(X.size / X.shape[0], 1)):
        checkpoint()
        yield part


def row_keys(X: Rows) -> np.ndarray:
    """Return a hash of each row. Rows that are not numbers are told apart by position."""
    if X.dtype == object or X.ndim == 1:
        X = np.arange(1.0, len(X) + 1)[:, None]
    parts = row_blocks(X, X.shape[0])
    return np.concatenate(parallel_map(lambda part: core.row_keys(Points.of(X[part])), parts))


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
        is_support = np.append(coef.any(axis=1), False)
        support = np.flatnonzero(is_support[self.group])
        return support, coef[self.group[support]] * self.share[support, None]

    def sum_over_copies(self, rows: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Undo `split_among_copies`."""
        total = np.zeros((len(self) + 1, coef.shape[1]))
        np.add.at(total, self.group[rows], coef)
        return total[:-1]


def merge_rows(training: TrainingSet, Y: np.ndarray) -> MergedRows:
    """Merge rows that are equal in X and Y, and sort them by hash.

    Y holds targets, of shape (n, n_targets), or class numbers, of shape (n,), which sort first.
    """
    X = training.X
    keys = training.keys
    if Y.ndim == 2:
        keys = keys + np.uint64(3) * row_keys(Y)
    order = np.flatnonzero(training.weight)
    order = order[keys[order].argsort()]
    if Y.ndim == 1:
        narrow_labels = Y[order].astype(np.min_scalar_type(Y.max()))  # these get a radix sort
        order = order[narrow_labels.argsort(kind="stable")]

    is_first = np.ones(len(order), dtype=bool)
    suspects = np.flatnonzero(np.diff(keys[order]) == 0) + 1
    for part in row_blocks(X, len(suspects)):
        rows = order[suspects[part]]
        before = order[suspects[part] - 1]
        differs_in_y = (Y[rows] != Y[before]).reshape(len(rows), -1).any(axis=1)
        a, b = (
            X[i] if training.encoder is None else training.encoder.codes(X[i])
            for i in (rows, before)
        )
        is_first[suspects[part]] = ((a != b).sum(axis=1) > 0) | differs_in_y

    starts = np.flatnonzero(is_first)
    index = np.minimum.reduceat(order, starts)
    weight = np.add.reduceat(training.weight[order], starts)
    group = np.full(training.n, -1)
    group[order] = is_first.cumsum() - 1
    return MergedRows(index, weight, keys[index], group, training.weight / weight[group])


def _sparse_moments(X: sp.csr_array, share: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the means of the columns that hold entries, and the sum of all columns' variances."""
    column = X.indices
    if X.shape[1] > X.nnz:
        column = np.unique(X.indices, return_inverse=True)[1]
    entry_share = np.repeat(share, np.diff(X.indptr))
    means = np.bincount(column, entry_share * X.data)
    share_of_zeros = (1 - np.bincount(column, entry_share)) * (np.bincount(column) < len(share))
    return means, entry_share @ (X.data - means[column]) ** 2 + share_of_zeros @ means**2


def _dense_moments(X: np.ndarray, index: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, float]:
    origin = as_rows(X[index[:1]])[0]
    means = np.zeros(X.shape[1])
    for part in row_blocks(X, len(index)):
        means += share[part] @ (X[index[part]] - origin)
    means += origin
    variance = 0.0
    for part in row_blocks(X, len(index)):
        block = X[index[part]] - means
        variance += share[part] @ np.einsum("ij,ij->i", block, block)
    return means, variance


def variances(X: Rows, index: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the sum of the columns' weighted variances, and that of all entries times the width.

    These are the reciprocals of ``gamma="variance"`` and ``gamma="scale"`` on the rows ``index``.
    """
    share = weight / weight.sum()
    width = X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            means, within = _sparse_moments(X[index], share)
        else:
            means, within = _dense_moments(X, index, share)
        mean = means.sum() / width
        between = ((means - mean) ** 2).sum() + (width - len(means)) * mean**2
        total = within + between
        if not np.isfinite(total):
            raise ValueError("The variance of X overflows. Scale the features.")
        rounding = _VARIANCE_ROUNDING * means @ means
    return float(within * (within > rounding)), float(total * (total > rounding))


def deal_folds(
    keys: np.ndarray, labels: np.ndarray, n_copies: np.ndarray, n_folds: int
) -> np.ndarray:
    """Deal the rows' copies into folds in turn, by label and then by hash.

    Returns the share of each row that each fold holds, with shape ``(n_folds, n_rows)``.
    """
    order = np.lexsort((keys, labels))
    ends = np.empty(len(keys))
    ends[order] = n_copies[order].cumsum()
    folds = np.arange(n_folds)[:, None]
    dealt_after = np.ceil((ends - folds) / n_folds)
    dealt_before = np.ceil((ends - n_copies - folds) / n_folds)
    return (dealt_after - dealt_before) / n_copies
