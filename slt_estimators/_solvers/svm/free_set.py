"""The Gram matrix of the free support vectors: its factor, and the spans that come from it."""

from __future__ import annotations

import numpy as np

from ..._gram.matrix import Gram
from ..._native.operands import RowSource
from ..._runtime.linalg import cholesky, inverse_diagonal, solve_lower
from ..._runtime.memory import rows_per_block
from ..._runtime.threads import parallel_map, slices
from .batch import BatchSolution
from .dual import DualProblem

#: Making the factor takes this multiple of its own size.
_FACTOR_OVERHEAD = 1.5
#: The share of the mean ``K(x, x)`` that is added to the diagonal, for copies and low ranks.
_SPAN_JITTER = 1e-10


def budget_for(n_free: int) -> float:
    """Return the least budget in which the factor of this many free rows fits."""
    return _FACTOR_OVERHEAD * 8 * n_free**2


def factorise(
    gram: Gram, free: np.ndarray, ridge: float | np.ndarray, jitter: float
) -> np.ndarray | None:
    """Factorise ``K_FF + ridge``. Return None if it is indefinite or exceeds the budget."""
    if budget_for(len(free)) > gram.budget:
        return None
    gram.make_room(budget_for(len(free)))
    matrix = gram.square(free)
    np.fill_diagonal(matrix, matrix.diagonal() + ridge + jitter * gram.diagonal[free].mean())
    try:
        return cholesky(matrix)
    except np.linalg.LinAlgError:
        return None


def squared_spans(
    gram: Gram, problem: DualProblem, coef: np.ndarray, kappa: float
) -> np.ndarray | None:
    """Return each support vector's squared distance from the hull of the other free ones.

    The hull is affine with an intercept, and linear without. ``kappa`` regularises it by
    ``D_i = kappa / |c_i|`` (Chapelle, Vapnik, Bousquet and Mukherjee 2002). With Q the inverse of
    ``K_FF + D``, bordered by ones for an intercept, a free row has ``1 / Q_ii - D_i`` and a bounded
    row ``K_ii - z'Qz``, where z is its column of K, bordered likewise.

    Returns
    -------
    ndarray of shape (n,) or None
        0 off the support vectors. None where the spans do not exist or do not fit in memory.
    """
    is_free = problem.is_free(coef)
    free = np.flatnonzero(is_free)
    bounded = np.flatnonzero((coef != 0) & ~is_free)
    spans = np.zeros(len(coef))
    spans[bounded] = gram.diagonal[bounded]
    if not len(free):
        return None if problem.has_intercept and len(bounded) else spans
    ridge = kappa / abs(coef[free])
    factor = factorise(gram, free, ridge, _SPAN_JITTER)
    if factor is None:
        return None

    border = solve_lower(factor, np.ones(len(free)))
    border_norm = border @ border
    q_diagonal = inverse_diagonal(factor)
    if problem.has_intercept:
        q_diagonal -= solve_lower(factor, border.copy(), transposed=True) ** 2 / border_norm
    if problem.has_intercept and len(free) == 1:
        spans[free] = np.inf  # the affine hull of no rows is empty
    else:
        with np.errstate(divide="ignore"):
            spans[free] = 1 / np.maximum(q_diagonal, 0) - ridge

    for part in slices(len(bounded), rows_per_block(len(free), gram.budget)):
        rows = bounded[part]
        z = solve_lower(factor, gram.block(rows, free))
        spans[rows] -= np.einsum("ij,ij->i", z, z)
        if problem.has_intercept:
            spans[rows] += (1 - z @ border) ** 2 / border_norm
    return spans.clip(min=0)


#: Spans are found for stacks of Gram matrices that have at most this many entries in all.
_STACKED_ENTRIES = 2**16


def tiny_squared_spans(source: RowSource, solution: BatchSolution, kappa: float) -> np.ndarray:
    """`free_set.squared_spans` for each entry, from a stored matrix, with NaN for None.

    One call for each pair of classes would spend its time in Python. With this, probabilities for
    40 classes of 10 rows are fitted 4.3 times as fast, and for 10 classes of 30 rows 1.4 times.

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
    jitter = _SPAN_JITTER * (diagonal * is_free).sum(axis=1, keepdims=True) / n_free.clip(min=1)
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
