"""The weighted variance of the rows, from which gamma follows."""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from ..._native import core
from ..._runtime.threads import parallel_map
from ..._typing import Rows
from ...kernels._rows import take_rows
from .training import row_blocks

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
