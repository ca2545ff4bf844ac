"""Newton steps. Given which rows are free, the optimum is one linear system."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._gram.matrix import Gram
from ..._runtime import costs
from ..._runtime.linalg import solve_factored
from .dual import Iterate
from .free_set import factorise

#: The least damping at which a Gram matrix with copies, or of low rank, has a factor in float64.
_FLOAT64_DAMPING = 1e-13
#: The same for a matrix that was computed in float32.
_FLOAT32_DAMPING = 1e-5
#: Far from the optimum, a step is damped by this share of the curvature at which the KKT violation
#: would carry a coefficient across its box. Less sends too many rows to their bounds at once.
_DAMPING_SHARE = 0.3
#: If a Newton step has to pin more rows than this to their bounds, the free set is wrong and SMO
#: should go on.
_MOST_PINNED = 256
#: The same holds if it has to pin rows more often than this.
_MOST_PINNING_ROUNDS = 8
#: Constraints that are dependent to this precision count as one.
_DEPENDENT = 1e-14
#: The nanoseconds that a step spends in Python.
_OVERHEAD = 1e6
#: A step reads the free rows' own block this many times.
_PASSES_OVER_BLOCK = 3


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


def newton_step(point: Iterate, damping: float = _FLOAT64_DAMPING) -> bool:
    """Move the free coefficients to their joint optimum, in place, if that lowers the objective.

    ``damping`` is the share of the mean ``K(x, x)`` that is added to the diagonal. Returns whether
    they moved.
    """
    problem = point.problem
    free = np.flatnonzero(problem.is_free(point.coef))
    if len(free) < 2 or (factor := factorise(point.gram, free, 0.0, damping)) is None:
        return False
    coef = point.coef[free]
    slope = point.residual[free] - problem.epsilon * np.sign(coef)
    if problem.has_intercept:
        slope -= slope.mean()
    least = np.where(coef > 0, 0, problem.lower[free]) - coef
    most = np.where(coef > 0, problem.upper[free], 0) - coef
    step = _step_within_limits(factor, slope, least, most, problem.has_intercept)
    del factor  # the product below may fill the row cache
    if step is None:
        return False
    if problem.has_intercept:  # the row with the most room takes up the rounding error of the sum
        roomiest = np.minimum(step - least, most - step).argmax()
        step[roomiest] -= step.sum()
        if not least[roomiest] <= step[roomiest] <= most[roomiest]:
            return False
    change = point.gram.product(free, step)
    gain = step @ (slope - change[free] / 2)
    if not gain > 0:
        return False
    point.coef[free] = (coef + step).clip(problem.lower[free], problem.upper[free])
    point.residual -= change
    return True


@dataclass
class NewtonSchedule:
    """Offers a Newton step whenever SMO has taken a few times as long as one would.

    An easy problem so gets none, and one on which they fail loses a shrinking share of its time.

    Attributes
    ----------
    smo_time : float
        Nanoseconds since the last step.
    """

    gram: Gram
    smo_time: float = 0.0
    _n_failures: int = 0

    def time_between_steps(self, n_free: int) -> float:
        if n_free < 2:
            return math.inf
        gram = self.gram
        factor_time = costs.FLOP * gram.dtype.itemsize / 8 * n_free**3 / 3
        entry_time = gram.evaluator.cost if not gram.holds_all else costs.GATHERED_ENTRY
        n_entries = n_free * (gram.n + _PASSES_OVER_BLOCK * n_free)
        step_time = factor_time + n_entries * entry_time * gram.dtype.itemsize / 8 + _OVERHEAD
        return costs.SMO_TIME_PER_NEWTON_TIME * step_time * 2**self._n_failures

    def is_due(self, n_free: int) -> bool:
        return self.smo_time >= self.time_between_steps(n_free)

    def take_step(self, point: Iterate, kkt_violation: float) -> None:
        box = float(np.median(point.problem.upper - point.problem.lower))
        damping = _DAMPING_SHARE * kkt_violation / (box * self.gram.largest or math.inf)
        least = _FLOAT32_DAMPING if self.gram.dtype == np.float32 else _FLOAT64_DAMPING
        if not newton_step(point, max(damping, least)):
            self._n_failures += 1
        self.smo_time = 0.0
