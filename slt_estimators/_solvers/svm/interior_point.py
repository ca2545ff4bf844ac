"""Mehrotra's (1992) predictor-corrector method on a whole Gram matrix.

Each step is a Cholesky factorisation, and their number hardly depends on C. So it solves in seconds
the problems on which SMO would take billions of steps.

A coefficient is the difference of a positive and a negative *part*, each between 0 and its bound.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._gram.matrix import Gram
from ..._native import core
from ..._runtime.linalg import cholesky, multiply, solve_factored
from .decomposition import StepCounter
from .dual import DualProblem

#: The steps that the method usually takes, by which its cost is estimated.
TYPICAL_STEPS = 30
#: The limit on its steps.
_MOST_STEPS = 100
#: The matrices of n by n that it holds: the Gram matrix and a factor.
N_MATRICES = 2
#: A step goes this share of the way to the nearest bound.
_TO_BOUNDARY = 0.995
#: This share of the largest ``K(x, x)`` keeps a singular matrix positive definite. It damps the
#: steps, and does not move the optimum.
_DAMPING = 1e-13
#: It ends if the complementarity has not halved in this many steps.
_PATIENCE = 6
#: It also ends once the complementarity is this share of its first value.
_FINISHED = 1e-36


class _Variables(NamedTuple):
    """Each part's distances from 0 and from its bound, and the multipliers of those two limits."""

    distances: np.ndarray
    multipliers: np.ndarray
    intercept: float

    @property
    def complementarity(self) -> float:
        return float(np.mean(self.distances * self.multipliers))

    def longest_step(self, direction: _Variables) -> float:
        falls = (-direction.distances / self.distances, -direction.multipliers / self.multipliers)
        return 1 / max(falls[0].max(), falls[1].max(), _TO_BOUNDARY)

    def moved(self, direction: _Variables, length: float) -> _Variables:
        return _Variables(
            self.distances + length * direction.distances,
            self.multipliers + length * direction.multipliers,
            self.intercept + length * direction.intercept,
        )


class _Parts:
    """The problem in terms of its parts."""

    def __init__(self, K: np.ndarray, problem: DualProblem) -> None:
        self.K = K
        self.problem = problem
        self.scale = float(K.diagonal().max())
        bounds = np.concatenate([problem.upper, -problem.lower])
        exists = np.flatnonzero(bounds)
        self.bound = bounds[exists]
        self.row = exists % len(K)
        self.sign = np.where(exists < len(K), 1.0, -1.0)
        self._factor = np.empty(K.shape)

    def per_row(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.row, values, len(self.K))

    def residual(self, coef: np.ndarray) -> np.ndarray:
        return self.problem.target - multiply(self.K, coef)

    def gradient(self, parts: np.ndarray, intercept: float) -> np.ndarray:
        error = self.residual(self.per_row(self.sign * parts)) - intercept
        return self.problem.epsilon - self.sign * error[self.row]

    def start(self) -> _Variables:
        """A row's two parts start equal, or a lopsided box would put f far off at a large C."""
        narrower = np.minimum(self.problem.upper, -self.problem.lower)[self.row]
        parts = np.where(narrower > 0, narrower, self.bound) / 2
        distances = np.array([parts, self.bound - parts])
        gradient = self.gradient(parts, 0.0)
        floor = (abs(gradient).mean() or 1.0) * parts / distances
        return _Variables(distances, np.maximum([gradient, -gradient], 0) + floor, 0.0)

    def newton_system(self, at: _Variables) -> Callable[[np.ndarray], _Variables]:
        """Return the map from the products wanted of distances and multipliers to the step."""
        gradient = self.gradient(at.distances[0], at.intercept)
        excess = self.sign @ at.distances[0]
        # One over the curvature that the barrier adds at each part.
        compliance = 1 / ((at.multipliers / at.distances).sum(axis=0) + _DAMPING * self.scale)
        row_compliance = np.maximum(self.per_row(compliance), 1e-100)  # a row may have no part
        self._factor[...] = self.K
        np.fill_diagonal(self._factor, self.K.diagonal() + 1 / row_compliance)
        factor = cholesky(self._factor)
        response = solve_factored(factor, np.ones(len(self.K)))

        def step_for(products: np.ndarray) -> _Variables:
            pushes = products / at.distances
            force = pushes[0] - pushes[1] - gradient
            row_force = self.per_row(self.sign * force * compliance) / row_compliance
            change = solve_factored(factor, row_force)
            intercept = (change.sum() + excess) / response.sum() * self.problem.has_intercept
            change -= intercept * response
            change_in_f = row_force - change / row_compliance
            step = (force - self.sign * change_in_f[self.row]) * compliance
            distances = np.array([step, -step])
            multipliers = pushes - at.multipliers * (1 + distances / at.distances)
            return _Variables(distances, multipliers, intercept)

        return step_for

    def nearest_vertex(self, at: _Variables) -> np.ndarray:
        """Return coefficients in which the parts that tend to a limit are on it."""
        is_zero, is_bounded = at.distances * self.scale < at.multipliers
        parts = np.where(is_zero, 0, np.where(is_bounded, self.bound, at.distances[0]))
        slack = np.where(is_zero | is_bounded, 0, at.distances.min(axis=0))
        excess = self.sign @ parts
        if self.problem.has_intercept and slack.sum() > abs(excess):
            parts -= self.sign * excess * slack / slack.sum()
        return self.problem.nearest_feasible(self.per_row(self.sign * parts))


def interior_point(
    gram: Gram, problem: DualProblem, counter: StepCounter
) -> tuple[np.ndarray, float]:
    """Return the best coefficients and their KKT violation, which is infinite if there are none.

    It gives up on an indefinite kernel, and where rounding errors stop its progress.
    """
    gram.release()
    parts = _Parts(gram.square(np.arange(gram.n)), problem)
    at = parts.start()
    best = np.zeros(gram.n)
    least_violation = np.inf
    history = [at.complementarity]
    while least_violation > counter.stopping.tol / 2 and not counter.interrupted:
        is_stuck = len(history) > _PATIENCE and history[-1] > history[-_PATIENCE] / 2
        if is_stuck or len(history) > _MOST_STEPS or not history[-1] > _FINISHED * history[0]:
            break
        try:
            step_for = parts.newton_system(at)
        except np.linalg.LinAlgError:
            break
        affine = step_for(np.zeros(at.distances.shape))
        gain = at.moved(affine, at.longest_step(affine)).complementarity / at.complementarity
        centre = min(gain, 1) ** 3 * at.complementarity
        step = step_for(centre - affine.distances * affine.multipliers)
        at = at.moved(step, _TO_BOUNDARY * at.longest_step(step))
        history.append(at.complementarity)

        coef = parts.nearest_vertex(at)
        violation = core.kkt_status(problem, coef, parts.residual(coef))[0]
        if violation < least_violation:
            best = coef
            least_violation = violation
        counter.report(least_violation)
    return best, least_violation
