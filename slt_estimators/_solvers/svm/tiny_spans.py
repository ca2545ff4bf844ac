"""The spans of a batch of tiny problems, from stacks of their Gram matrices."""

from __future__ import annotations

import numpy as np

from ..._native.operands import RowSource
from ..._runtime.partition import slices
from ..._runtime.threads import parallel_map
from .batch import BatchSolution
from .free_set import SPAN_JITTER

#: Spans are found for stacks of Gram matrices that have at most this many entries in all.
_STACKED_ENTRIES = 2**16


def tiny_squared_spans(source: RowSource, solution: BatchSolution, kappa: float) -> np.ndarray:
    """`free_set.squared_spans` for each entry, from a stored matrix, with NaN for None.

    Raises ``LinAlgError`` if the kernel is indefinite on any problem's free rows.
    """
    batch = solution.batch
    places = np.arange(batch.sizes.max())
    exists = places < batch.sizes[:, None]
    entries = np.where(exists, batch.starts[:-1, None] + places, 0)
    is_free = batch.joined.is_free(solution.coef)[entries] & exists
    rows = source.positions[batch.rows[entries]]

    def spans_of(part: slice) -> np.ndarray:
        assert source.matrix is not None
        K = source.matrix[rows[part, :, None], rows[part, None, :]]
        coef = solution.coef[entries[part]] * exists[part]
        return _stacked_spans(K, coef, is_free[part], kappa, batch.joined.has_intercept)

    parts = slices(len(batch), _STACKED_ENTRIES / len(places) ** 2)
    return np.concatenate(parallel_map(spans_of, parts))[exists]


def _stacked_spans(
    K: np.ndarray, coef: np.ndarray, is_free: np.ndarray, kappa: float, has_intercept: bool
) -> np.ndarray:
    """Rows that are not free stay in the system, as rows of the identity."""
    own = np.arange(K.shape[1])
    diagonal = K[:, own, own]
    n_free = is_free.sum(axis=1, keepdims=True)
    ridge = kappa / np.where(is_free, abs(coef), 1)
    jitter = SPAN_JITTER * (diagonal * is_free).sum(axis=1, keepdims=True) / n_free.clip(min=1)
    columns = K * is_free[:, :, None]
    system = columns * is_free[:, None, :]
    system[:, own, own] = np.where(is_free, diagonal + ridge + jitter, 1)
    whitening = np.linalg.inv(np.linalg.cholesky(system))

    z = whitening @ columns
    q_diagonal = (whitening**2).sum(axis=1)
    bounded = diagonal - (z**2).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if has_intercept:
            border = whitening @ is_free[:, :, None]
            border_norm = (border**2).sum(axis=1)
            q_diagonal -= (whitening * border).sum(axis=1) ** 2 / border_norm
            q_diagonal *= n_free > 1  # the affine hull of no rows is empty
            bounded += (1 - (z * border).sum(axis=1)) ** 2 / border_norm
        spans = np.where(is_free, 1 / np.maximum(q_diagonal, 0) - ridge, bounded)
    spans = np.where(coef != 0, spans.clip(min=0), 0)
    has_none = has_intercept & (n_free == 0) & coef.any(axis=1, keepdims=True)
    return np.where(has_none, np.nan, np.where(np.isnan(spans), np.inf, spans))
