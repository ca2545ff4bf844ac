"""Solve the SVM's dual problem by whichever method suits it.

SMO runs in stages of growing length. A problem that outlasts a stage is ill-conditioned, and is
offered to the second-order methods, which may spend about as long as SMO has so far.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import norm

from .._gram.features import Features, MatrixFeatures
from .._gram.linalg import EPS
from .._gram.source import Gram
from .decomposition import Meter, descend
from .dual import DualProblem, DualSolution, Stopping
from .free_set import newton_step
from .multipliers import solve_on_features
from .pivoted import pivoted_cholesky

_FLOPS_PER_STEP = 1e5  # what BLAS does in the time of an SMO step and its share of the updates


def _rounding_error(gram: Gram, coef: np.ndarray) -> float:
    """The size of the error that float64 makes in ``K @ coef``."""
    return (
        4 * EPS * gram.largest * math.sqrt(coef @ coef)
        if gram.largest < 1e3
        else (4 * EPS * math.sqrt(gram.largest) * float(norm(coef * np.sqrt(abs(gram.diagonal)))))
    )


def solve_dual(
    gram: Gram,
    problem: DualProblem,
    stopping: Stopping,
    start: DualSolution | None = None,
    features: Features | None = None,
) -> DualSolution:
    """Return the best point found. It is a solution if ``violation <= stopping.tol``.

    ``features`` are those of a linear kernel. ``start`` solves another problem on the same rows.
    """
    if features is not None and _prefers_features(features, start):
        return solve_on_features(features, problem, stopping, start)
    coef = np.zeros(gram.n) if start is None else start.start_for(problem)
    gradient = problem.target - (0.0 if start is None else gram.times(coef))
    meter, best, may_factorise, stalls = Meter(stopping, 0), None, True, 0
    while True:
        meter.limit = min(max(4 * meter.steps, 20_000 + 20 * gram.n), stopping.max_iter)
        _run_stage(gram, problem, coef, gradient, meter)
        error = _rounding_error(gram, coef)
        if 100 * error > stopping.tol:
            gradient = problem.target - gram.times(coef)
        found = DualSolution.at(problem, coef.copy(), gradient, meter.steps, error)
        if found.violation <= stopping.tol:
            return found
        best = found if best is None or found.primal < best.primal else best
        if meter.stopped or meter.steps >= stopping.max_iter:
            return replace(best, n_iter=max(meter.steps, 1))
        stalled = meter.running
        rank = _affordable_rank(gram, max(meter.steps, 20_000) * (30 if stalled else 1))
        if features is not None and features.dim <= max(rank, 256):
            found = solve_on_features(features, problem, stopping)
            return replace(found, n_iter=meter.steps + found.n_iter)
        if (
            may_factorise
            and (low_rank := pivoted_cholesky(gram, rank)).complete
            and low_rank.pivots.size
        ):
            may_factorise = False
            coef = _solve_on_factor(MatrixFeatures(low_rank.factor, gram.budget), problem, stopping)
            gradient = problem.target - gram.times(coef)
        elif stalled and (stalls := stalls + 1) > 1:
            return replace(best, n_iter=max(meter.steps, 1))
        elif np.count_nonzero(problem.free(coef)) ** 3 < meter.steps * _FLOPS_PER_STEP:
            newton_step(gram, problem, coef, gradient)


def _solve_on_factor(factor: Features, problem: DualProblem, stopping: Stopping) -> np.ndarray:
    """Few problems need 200 Newton steps, so more are allowed only where they are cheap."""
    limit = min(int(max(200, 2e11 / factor.dim**3)), stopping.max_iter)
    found = solve_on_features(factor, problem, replace(stopping, max_iter=limit))
    return problem.feasible(found.coef)


def is_short(n_rows: int, n_features: int) -> bool:
    """Whether pairwise steps on the features' Gram matrix tend to beat Newton's method."""
    return n_rows <= max(8 * n_features, 3000)


def _prefers_features(features: Features, start: DualSolution | None) -> bool:
    narrow = features.dim <= 128 and not is_short(features.n, features.dim)
    return narrow or (start is not None and start.weights is not None)


def _affordable_rank(gram: Gram, steps: int) -> int:
    """The number of features on which Newton's method takes about as long as so many SMO steps."""
    by_time = math.sqrt(steps * _FLOPS_PER_STEP / (20 * gram.n))
    return max(int(min(by_time, 0.3 * gram.budget / (8 * gram.n), math.sqrt(gram.budget / 64))), 1)


def _run_stage(
    gram: Gram, problem: DualProblem, coef: np.ndarray, gradient: np.ndarray, meter: Meter
) -> None:
    """Descend to the tolerance. SMO gains digits at a steady rate, so Newton finds the last."""
    tol, aim = meter.stopping.tol, 1e-4 * math.sqrt(problem.target @ problem.target / gram.n)
    while meter.running:
        floor = max(tol * (1 - 1e-3), _rounding_error(gram, coef))
        if aim < 10 * floor:
            descend(gram, problem, coef, gradient, floor, meter)
            return
        descend(gram, problem, coef, gradient, aim, meter)
        if meter.running:
            newton_step(gram, problem, coef, gradient)
        aim /= 100
