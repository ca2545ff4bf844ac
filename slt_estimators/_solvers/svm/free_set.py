"""The free support vectors. Given which rows are free, the optimum is one linear system.

That gives a Newton step to finish a fit with, and the spans that estimate leave-one-out.
"""

from __future__ import annotations

import numpy as np

from ..._gram.matrix import Gram
from ..._runtime.linalg import cholesky, inverse_diagonal, solve_factored, solve_lower
from ..._runtime.memory import MB
from ..._runtime.partition import slices
from .decomposition import Iterate
from .dual import DualProblem

#: The most of the budget that the factor takes, and its size with the temporaries of making it.
_FACTOR_SHARE = 0.6
_FACTOR_OVERHEAD = 1.5
#: Shares of the mean ``K(x, x)`` that are added to the diagonal, for copies and low ranks. A Newton
#: step needs every digit, and a span only the first few.
_NEWTON_JITTER = 1e-13
SPAN_JITTER = 1e-10
#: If a Newton step has to pin more rows, or more often, the free set is wrong and SMO should go on.
_MOST_PINNED = 256
_MOST_PINNING_ROUNDS = 8
#: Constraints that are dependent to this precision count as one.
_DEPENDENT = 1e-14
#: The spans of bounded rows are found in blocks of at most this size.
_LARGEST_BLOCK = 32 * MB
_FEWEST_BLOCK_ROWS = 16


def _factor(
    gram: Gram, free: np.ndarray, ridge: float | np.ndarray, jitter: float
) -> np.ndarray | None:
    """Factorise ``K_FF + ridge``. Return None if it is indefinite or exceeds the budget."""
    n_bytes = 8 * len(free) ** 2
    if n_bytes > _FACTOR_SHARE * gram.budget:
        return None
    gram.make_room(_FACTOR_OVERHEAD * n_bytes)
    matrix = gram.square(free)
    np.fill_diagonal(matrix, matrix.diagonal() + ridge + jitter * gram.diagonal[free].mean())
    try:
        return cholesky(matrix)
    except np.linalg.LinAlgError:
        return None


def _step_within_limits(
    factor: np.ndarray, slope: np.ndarray, least: np.ndarray, most: np.ndarray, keeps_sum: bool
) -> np.ndarray | None:
    """Solve ``K_FF step = slope``, pinning rows that would leave ``[least, most]`` to that end."""
    n = len(slope)
    constraints = np.ones((n, int(keeps_sum)))
    required = np.zeros(int(keeps_sum))
    unconstrained = solve_factored(factor, slope)
    responses = solve_factored(factor, constraints)
    pinned = np.zeros(0, dtype=int)
    for _ in range(_MOST_PINNING_ROUNDS):
        excess = constraints.T @ unconstrained - required
        multipliers = np.linalg.lstsq(constraints.T @ responses, excess, _DEPENDENT)[0]
        step = unconstrained - responses @ multipliers
        step[pinned] = required[len(required) - len(pinned) :]
        leaving = np.flatnonzero((step < least) | (step > most))
        if not len(leaving):
            return step
        if len(pinned) + len(leaving) > min(n // 2, _MOST_PINNED):
            break
        unit_vectors = (np.arange(n)[:, None] == leaving).astype(float)
        constraints = np.c_[constraints, unit_vectors]
        responses = np.c_[responses, solve_factored(factor, unit_vectors)]
        pinned = np.r_[pinned, leaving]
        required = np.r_[required, step.clip(least, most)[leaving]]
    return None


def newton_step(point: Iterate) -> None:
    """Move the free coefficients to their joint optimum, in place, if that lowers the objective."""
    problem = point.problem
    free = np.flatnonzero(problem.is_free(point.coef))
    if len(free) < 2 or (factor := _factor(point.gram, free, 0.0, _NEWTON_JITTER)) is None:
        return
    coef = point.coef[free]
    slope = point.residual[free] - problem.epsilon * np.sign(coef)
    if problem.has_intercept:
        slope -= slope.mean()
    least = np.where(coef > 0, 0, problem.lower[free]) - coef
    most = np.where(coef > 0, problem.upper[free], 0) - coef
    step = _step_within_limits(factor, slope, least, most, problem.has_intercept)
    if step is None:
        return
    if problem.has_intercept:  # the row with the most room takes up the rounding error of the sum
        roomiest = np.minimum(step - least, most - step).argmax()
        step[roomiest] -= step.sum()
        if not least[roomiest] <= step[roomiest] <= most[roomiest]:
            return
    change = point.gram.product(free, step)
    gain = step @ (slope - change[free] / 2)
    if gain > 0:
        point.coef[free] = (coef + step).clip(problem.lower[free], problem.upper[free])
        point.residual -= change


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
    factor = _factor(gram, free, ridge, SPAN_JITTER)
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
