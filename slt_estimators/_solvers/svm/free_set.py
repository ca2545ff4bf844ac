"""The Gram matrix of the free support vectors: its factor, and the spans that come from it."""

from __future__ import annotations

import numpy as np

from ..._gram.matrix import Gram
from ..._runtime.linalg import cholesky, inverse_diagonal, solve_lower
from ..._runtime.memory import MB
from ..._runtime.partition import slices
from .dual import DualProblem

#: The factor takes at most this share of the budget.
_FACTOR_SHARE = 0.6
#: Making it takes this multiple of its own size.
_FACTOR_OVERHEAD = 1.5
#: The share of the mean ``K(x, x)`` that is added to the diagonal, for copies and low ranks.
SPAN_JITTER = 1e-10
#: The spans of bounded rows are found in blocks of at most this many bytes.
_LARGEST_BLOCK = 32 * MB
#: However small the budget, a block has this many rows.
_FEWEST_BLOCK_ROWS = 16


def budget_for(n_free: int) -> float:
    """Return the least budget in which the factor of this many free rows fits."""
    return 8 * n_free**2 / _FACTOR_SHARE


def factorise(
    gram: Gram, free: np.ndarray, ridge: float | np.ndarray, jitter: float
) -> np.ndarray | None:
    """Factorise ``K_FF + ridge``. Return None if it is indefinite or exceeds the budget."""
    if budget_for(len(free)) > gram.budget:
        return None
    gram.make_room(_FACTOR_OVERHEAD * 8 * len(free) ** 2)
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
    factor = factorise(gram, free, ridge, SPAN_JITTER)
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

    block_rows = min(gram.budget / 8, _LARGEST_BLOCK) / (8 * len(free))
    for part in slices(len(bounded), max(block_rows, _FEWEST_BLOCK_ROWS)):
        rows = bounded[part]
        z = solve_lower(factor, gram.block(rows, free))
        spans[rows] -= np.einsum("ij,ij->i", z, z)
        if problem.has_intercept:
            spans[rows] += (1 - z @ border) ** 2 / border_norm
    return spans.clip(min=0)
