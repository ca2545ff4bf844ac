"""Kernel matrices against stored rows that are wide and sparse, which a graph keeps so."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from .._native.operands import ABSOLUTE, DOT, Factor
from .._typing import Rows
from ._graph import Tensor, integers

#: Rows stay sparse if less than this share of their entries is stored. An entry then takes 16
#: bytes, and far more time than in a matrix product.
_DENSEST = 0.05


def stays_sparse(rows: Rows) -> bool:
    return sp.issparse(rows) and 0 < rows.size < _DENSEST * rows.shape[0] * rows.shape[1]


def sparse_measures(factor: Factor, X: Tensor, anchors: sp.csr_array) -> Tensor:
    """Return the inner products or the distances that a factor is a function of.

    Each is its value against a row of zeros, plus a correction for every stored entry.
    """
    cells = X.take(anchors.indices)
    if factor.metric == DOT:
        return _by_row(cells * anchors.data, anchors)
    if factor.metric == ABSOLUTE:
        corrections = (cells - anchors.data).apply("Abs") - cells.apply("Abs")
        to_zeros = X.apply("Abs").sum(1, keepdims=True)
    else:
        corrections = (cells * -2 + anchors.data) * anchors.data
        to_zeros = (X * X).sum(1, keepdims=True)
    return (to_zeros + _by_row(corrections, anchors)).at_least(0)


def _by_row(of_entries: Tensor, anchors: sp.csr_array) -> Tensor:
    """Sum the entries of each stored row, as differences of a running total."""
    padded = of_entries.graph.join([of_entries.take([0]) * 0, of_entries])
    totals = padded.apply("CumSum", integers(1))
    return totals.take(anchors.indptr[1:]) - totals.take(anchors.indptr[:-1])


def times_weights(X: Tensor, weights: np.ndarray) -> Tensor:
    """Return ``X @ weights``. The graph holds only the rows of weights that are not all 0."""
    used = np.flatnonzero(weights.any(axis=1))
    return X.take(used) @ weights[used] if 0 < 2 * len(used) < len(weights) else X @ weights
