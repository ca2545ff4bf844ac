"""Arithmetic on rows that may be dense or sparse."""

from __future__ import annotations

from collections.abc import Sized
from typing import cast

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from .._native import core
from .._native.operands import DOT, LINEAR, Factor, Points
from .._typing import Rows

#: The core keeps an entry for every column of sparse rows. Beyond this many columns, the rows are
#: first narrowed to the columns in use.
WIDEST_INDEXED = 2**22
#: With at most this many rows or features, plain differences are as fast as a matrix product.
_SMALL_SIDE = 16
#: A squared distance below this share of the squared norms has lost four digits or more.
_CANCELS = 1e-4
#: Such distances are computed again this many at a time, which limits the memory.
_PAIRS_AT_ONCE = 4096


def count_columns(X: Rows) -> int:
    """Return the number of features. An object counts as one."""
    return X.shape[1] if X.ndim == 2 else 1


def count_rows(X: object) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(cast(Sized, X))


def dense(X: Rows) -> np.ndarray:
    return cast(sp.csr_array, X).toarray() if sp.issparse(X) else X


def as_rows(X: Rows) -> Rows:
    """Return a float64 matrix, dense or canonical CSR. The input is never changed."""
    if isinstance(X, np.ndarray) or not sp.issparse(X):  # the first test is the far quicker
        X = np.asarray(X, dtype=float)
    elif not (isinstance(X, sp.csr_array) and X.dtype == float and X.has_canonical_format):
        X = sp.csr_array(cast(sp.csr_array, X).tocsr(copy=True))
        X.sum_duplicates()
        X = X.astype(float, copy=False)
    if X.ndim != 2:
        raise ValueError(f"A kernel takes 2-d arrays, one row per sample; got shape {X.shape}.")
    return X


def take_rows(X: Rows, index: np.ndarray) -> Rows:
    """Return ``X[index]``. On narrow rows that lie together, ``take`` is several times as fast."""
    is_by_rows = type(X) is np.ndarray and X.flags.c_contiguous
    return X.take(index, axis=0) if is_by_rows else X[index]


def scale_columns(X: Rows, factors: np.ndarray) -> Rows:
    if isinstance(X, np.ndarray):
        return X * factors
    return sp.csr_array((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)


def keep_columns(X: sp.csr_array, columns: np.ndarray) -> sp.csr_array:
    """Return the given sorted columns of a CSR array, in time independent of its width."""
    position = np.searchsorted(columns, X.indices).clip(max=len(columns) - 1)
    found = columns[position] == X.indices
    starts = np.concatenate([[0], np.cumsum(found)])[X.indptr]
    return sp.csr_array((X.data[found], position[found], starts), shape=(X.shape[0], len(columns)))


def _narrow(A: sp.csr_array, B: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """Drop the columns that are zero throughout two CSR arrays."""
    columns = np.unique(np.concatenate([A.indices, B.indices, [0]]))
    return keep_columns(A, columns), keep_columns(B, columns)


def dense_pair(A: Rows, B: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return dense rows, for a kernel to which all-zero columns make no difference."""
    if sp.issparse(A) and sp.issparse(B):
        A, B = _narrow(A, B)
    return dense(A), dense(B)


def inner_products(A: Rows, B: Rows) -> np.ndarray:
    if not (sp.issparse(A) and sp.issparse(B)):
        with np.errstate(over="ignore", invalid="ignore"):
            return A @ B.T
    if A.shape[0] < B.shape[0]:
        return inner_products(B, A).T
    if A.shape[1] > WIDEST_INDEXED:
        A, B = _narrow(A, B)
    out = np.empty((A.shape[0], B.shape[0]))
    core.kernel_block([Factor(DOT, LINEAR)], Points.of(A), Points.of(B), out)
    return out


def squared_norms(X: Rows) -> np.ndarray:
    return Points.of(X).norms


def squared_distances(A: Rows, B: Rows) -> np.ndarray:
    """Return ``|a - b|^2`` with a small relative error, however far the rows are from 0.

    The expansion ``|a|^2 + |b|^2 - 2 <a, b>`` is used where it pays, and the entries in which it
    cancels are computed again from differences.
    """
    sparse = sp.issparse(A) or sp.issparse(B)
    if sparse:
        A = sp.csr_array(A)
        B = sp.csr_array(B)
    elif min(*A.shape, len(B)) <= _SMALL_SIDE:
        return cdist(A, B, "sqeuclidean")
    else:
        centre = B.mean(axis=0)
        A = A - centre
        B = B - centre
    norms = squared_norms(A)[:, None] + squared_norms(B)
    result = norms - 2 * inner_products(A, B)
    rows, columns = np.nonzero(result < _CANCELS * norms)
    if not sparse and len(rows) > result.size // 8:
        return cdist(A, B, "sqeuclidean")
    for start in range(0, len(rows), _PAIRS_AT_ONCE):
        i = rows[start : start + _PAIRS_AT_ONCE]
        j = columns[start : start + _PAIRS_AT_ONCE]
        result[i, j] = squared_norms(A[i] - B[j])
    return result


def absolute_distances(A: Rows, B: Rows) -> np.ndarray:
    if not (sp.issparse(A) and sp.issparse(B)):
        return cdist(dense(A), dense(B), "cityblock")
    narrow = _narrow(A, B)
    for X in narrow:
        X.indices = X.indices.astype(np.int32)
        X.indptr = X.indptr.astype(np.int32)
    return manhattan_distances(*narrow)
