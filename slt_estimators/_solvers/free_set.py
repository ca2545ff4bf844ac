"""The free support vectors. Given which rows are free, the optimum is one linear system.

That gives a Newton step to finish a fit with, and the spans that estimate leave-one-out.
"""

from __future__ import annotations

import numpy as np

from .._gram.linalg import cholesky, inverse_diagonal, solve_factored, solve_lower
from .._gram.source import Gram
from .._gram.threads import slices
from .dual import DualProblem


def _factor(
    gram: Gram, free: np.ndarray, ridge: float | np.ndarray, jitter: float
) -> np.ndarray | None:
    """Factorise ``K_FF + ridge``; None if it is indefinite or exceeds the budget."""
    if 8 * len(free) ** 2 > 0.6 * gram.budget:
        return None
    gram.make_room(1.5 * 8 * len(free) ** 2)
    matrix = gram.square(free)
    np.fill_diagonal(matrix, matrix.diagonal() + ridge + jitter * gram.diagonal[free].mean())
    try:
        return cholesky(matrix)
    except np.linalg.LinAlgError:
        return None


def newton_step(gram: Gram, problem: DualProblem, coef: np.ndarray, gradient: np.ndarray) -> None:
    """Move the free coefficients to their joint optimum, in place, if that lowers the objective.

    Rows that would leave their interval are pinned to its end, and the others solved for again.
    """
    free = np.flatnonzero(problem.free(coef))
    factor = _factor(gram, free, 0.0, 1e-13) if len(free) > 1 else None
    if factor is None:
        return
    now = coef[free]
    slope = gradient[free] - problem.epsilon * np.sign(now)
    least = np.where(now > 0, 0, problem.lower[free]) - now
    most = np.where(now > 0, problem.upper[free], 0) - now
    if problem.balanced:
        slope -= slope.mean()
    constraints, ends = np.ones((len(free), int(problem.balanced))), np.zeros(int(problem.balanced))
    unconstrained, pulls = solve_factored(factor, slope), solve_factored(factor, constraints)
    pinned = np.zeros(0, dtype=int)
    for _ in range(8):
        forces = np.linalg.lstsq(constraints.T @ pulls, constraints.T @ unconstrained - ends, 1e-14)
        step = unconstrained - pulls @ forces[0]
        step[pinned] = ends[len(ends) - len(pinned) :]
        leaving = np.flatnonzero((step < least) | (step > most))
        if not len(leaving):
            break
        if len(pinned) + len(leaving) > min(len(free) // 2, 256):
            return
        units = (np.arange(len(free))[:, None] == leaving).astype(float)
        constraints, pulls = np.c_[constraints, units], np.c_[pulls, solve_factored(factor, units)]
        pinned, ends = np.r_[pinned, leaving], np.r_[ends, step.clip(least, most)[leaving]]
    else:
        return
    if problem.balanced:
        roomiest = np.minimum(step - least, most - step).argmax()
        step[roomiest] -= step.sum()
        if not least[roomiest] <= step[roomiest] <= most[roomiest]:
            return
    change = gram.product(free, step)
    if step @ (slope - change[free] / 2) > 0:
        coef[free] = (now + step).clip(problem.lower[free], problem.upper[free])
        gradient -= change


def squared_spans(
    gram: Gram, problem: DualProblem, coef: np.ndarray, kappa: float
) -> np.ndarray | None:
    """Return each support vector's squared distance from the hull of the other free ones.

    The hull is affine with an intercept, and linear without. ``kappa`` regularises it by
    ``D_i = kappa / |c_i|`` (Chapelle, Vapnik, Bousquet and Mukherjee 2002). With Q the inverse of
    ``K_FF + D``, bordered by ones for an intercept, a free row has ``1 / Q_ii - D_i`` and a bounded
    row ``K_ii - z'Qz``, where z is its column of K, bordered likewise.

    Returns None where the spans do not exist or do not fit in memory.
    """
    is_free = problem.free(coef)
    free, bounded = np.flatnonzero(is_free), np.flatnonzero((coef != 0) & ~is_free)
    spans = np.zeros(len(coef))
    spans[bounded] = gram.diagonal[bounded]
    if not len(free):
        return None if problem.balanced and len(bounded) else spans
    ridge = kappa / abs(coef[free])
    factor = _factor(gram, free, ridge, 1e-10)
    if factor is None:
        return None
    ones = solve_lower(factor, np.ones(len(free)))
    own, total = inverse_diagonal(factor), ones @ ones
    if problem.balanced:
        own -= solve_lower(factor, ones.copy(), transposed=True) ** 2 / total
    with np.errstate(divide="ignore"):
        alone = problem.balanced and len(free) == 1
        spans[free] = np.inf if alone else 1 / np.maximum(own, 0) - ridge
    for part in slices(len(bounded), max(min(gram.budget / 8, 2**25) / (8 * len(free)), 16)):
        rows = bounded[part]
        z = solve_lower(factor, gram.block(rows, free))
        spans[rows] -= np.einsum("ij,ij->i", z, z)
        if problem.balanced:
            spans[rows] += (1 - z @ ones) ** 2 / total
    return spans.clip(min=0)
