"""Statistics of the training rows that depend on neither their order nor how copies are stored.

An integer weight must equal repeating a row. So equal rows are merged, and wherever an order is
needed it comes from a hash of the rows' values.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state

from .._checks import is_integer, refuse
from .._gram.threads import checkpoint, slices
from .._native import core
from .._native.operands import Points
from ..kernels._rows import as_rows


def _parts(X: Any, n: int) -> Iterator[slice]:
    """Cut n rows of X into blocks that are cheap to convert."""
    for part in slices(n, 2**19 / max(X.size / X.shape[0], 1)):
        checkpoint()
        yield part


def row_keys(X: Any) -> np.ndarray:
    """Return a hash of each row. Rows that are not numbers are told apart by position."""
    if X.dtype == object or X.ndim == 1:
        X = np.arange(1.0, len(X) + 1)[:, None]
    return np.concatenate([core.row_keys(Points.of(X[part])) for part in _parts(X, X.shape[0])])


@dataclass(frozen=True)
class MergedRows:
    """The distinct rows of positive weight.

    Attributes
    ----------
    index : ndarray
        For each, the first of the caller's rows that it stands for.
    weight, keys : ndarray
        For each, the total weight of its copies, and its hash.
    group : ndarray
        For each of the caller's rows, its distinct row, or -1 if its weight is zero.
    """

    index: np.ndarray
    weight: np.ndarray
    keys: np.ndarray
    group: np.ndarray


def merge_rows(X: Any, Y: np.ndarray, weight: np.ndarray, keys: np.ndarray) -> MergedRows:
    """Merge rows that are equal in X and Y. Sort them by hash, within classes if Y is 1-d."""
    if Y.ndim == 2:
        keys = keys + np.uint64(3) * row_keys(Y)
    order = np.flatnonzero(weight)
    order = order[keys[order].argsort()]
    if Y.ndim == 1:
        order = order[Y[order].astype(np.min_scalar_type(Y.max())).argsort(kind="stable")]
    first, sorted_keys = np.ones(len(order), dtype=bool), keys[order]
    suspects = np.flatnonzero(sorted_keys[1:] == sorted_keys[:-1]) + 1
    for part in _parts(X, len(suspects)):
        a, b = order[suspects[part]], order[suspects[part] - 1]
        first[suspects[part]] = (X[a] != X[b]).sum(axis=1) + (Y[a] != Y[b]).reshape(len(a), -1).sum(
            axis=1
        )
    starts, group = np.flatnonzero(first), np.full(len(weight), -1)
    group[order] = first.cumsum() - 1
    index = np.minimum.reduceat(order, starts)
    return MergedRows(index, np.add.reduceat(weight[order], starts), keys[index], group)


def variances(X: Any, index: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the sum of the columns' weighted variances, and that of all entries times the width.

    These are the reciprocals of ``gamma="variance"`` and ``gamma="scale"``.
    """
    share, width = weight / weight.sum(), X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            X = X[index]
            _, column = (
                np.unique(X.indices, return_inverse=True) if width > X.nnz else (0, X.indices)
            )
            shares = np.repeat(share, np.diff(X.indptr))
            means = np.bincount(column, shares * X.data)
            empty = (1 - np.bincount(column, shares)) * (np.bincount(column) < len(index))
            within = shares @ (X.data - means[column]) ** 2 + empty @ means**2
        else:
            origin, means, within = as_rows(X[index[:1]])[0], np.zeros(width), 0.0
            for part in _parts(X, len(index)):
                means += share[part] @ (X[index[part]] - origin)
            means += origin
            for part in _parts(X, len(index)):
                block = X[index[part]] - means
                within += share[part] @ np.einsum("ij,ij->i", block, block)
        mean = means.sum() / width
        between = ((means - mean) ** 2).sum() + (width - len(means)) * mean**2
        if not np.isfinite(within + between):
            raise ValueError("The variance of X overflows. Scale the features.")
        rounding = 1e-30 * means @ means
    within, total = (float(each) if each > rounding else 0.0 for each in (within, within + between))
    return within, total


def choose_centres(
    n_centers: Any, keys: np.ndarray, weight: np.ndarray, random_state: Any
) -> np.ndarray:
    """Return the centres' indices: those named, or a draw from the distinct rows with weight."""
    if is_integer(n_centers):
        seed = 0 if random_state is None else check_random_state(random_state).randint(2**31 - 1)
        rows = np.flatnonzero(weight)
        multiplier = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) | np.uint64(1)
        return rows[
            np.unique((keys[rows] + np.uint64(1)) * multiplier, return_index=True)[1][:n_centers]
        ]
    rows = np.array(n_centers)
    if rows.min() < 0 or rows.max() >= len(weight):
        raise refuse("n_centers", n_centers, f"indices of rows, from 0 to {len(weight) - 1}")
    return rows.astype(np.intp)


def deal_folds(
    keys: np.ndarray, labels: np.ndarray, copies: np.ndarray, n_folds: int
) -> np.ndarray:
    """Deal the rows' copies into folds in turn, by label and then by hash.

    Returns the share of each row that each fold holds, with shape ``(n_folds, n_rows)``.
    """
    order, ends = np.lexsort((keys, labels)), np.empty(len(keys))
    ends[order] = copies[order].cumsum()
    folds = np.arange(n_folds)[:, None]
    return (np.ceil((ends - folds) / n_folds) - np.ceil((ends - copies - folds) / n_folds)) / copies
