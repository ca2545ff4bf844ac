"""The weighted variance of the rows, from which gamma follows."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..._typing import Rows
from ...kernels._rows import as_rows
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
