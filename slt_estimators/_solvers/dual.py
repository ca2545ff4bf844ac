"""The dual problem of both SVMs::

    minimise    c'Kc / 2 - target'c + epsilon |c|_1
    subject to  lower <= c <= upper,  and sum(c) = 0 if there is an intercept.

Classification has targets of -1 and 1, epsilon 0, and a box with one side at 0. Regression has a
symmetric box. Labels stay out of K, so one Gram matrix serves every class pair, target and C.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._native import core
from .._native.operands import is_free, losses

#: Called with the distance from the optimum and the tolerance; returns True to stop the solver.
Report = Callable[[float, float], bool]


def silent(gap: float, tol: float) -> bool:
    return False


@dataclass(frozen=True)
class Stopping:
    """When a solver ends, and whom it tells of its progress."""

    tol: float
    max_iter: int
    report: Report = silent
    shrinking: bool = True


@dataclass(frozen=True)
class DualProblem:
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    balanced: bool

    def subset(self, rows: np.ndarray) -> DualProblem:
        parts = self.target[rows], self.lower[rows], self.upper[rows]
        return DualProblem(*parts, self.epsilon, self.balanced)

    def scaled(self, factor: float | np.ndarray) -> DualProblem:
        """Return the problem with its box, that is C, multiplied by ``factor``."""
        box = self.lower * factor, self.upper * factor
        return DualProblem(self.target, *box, self.epsilon, self.balanced)

    def free(self, coef: np.ndarray) -> np.ndarray:
        """Mark the support vectors that are strictly inside the box."""
        return is_free(self, coef)

    @property
    def loss_at_zero(self) -> float:
        return float(losses(self, self.target).sum())

    def feasible(self, coef: np.ndarray) -> np.ndarray:
        """Return a feasible point near ``coef``."""
        coef = coef.clip(self.lower, self.upper)
        excess = coef.sum()
        if self.balanced and abs(excess) > 1e-13 * abs(coef).sum():
            side = coef * excess > 0
            coef[side] *= max(1 - excess / coef[side].sum(), 0)
        return coef

    def best_intercepts(self, values: np.ndarray) -> tuple[float, float]:
        """Return the interval of b that minimises the total loss of ``values + b``."""
        residual = self.target - values
        kinks = np.concatenate([residual - self.epsilon, residual + self.epsilon])
        order = np.argsort(kinks)
        slope = np.cumsum(np.concatenate([self.upper, -self.lower])[order]) - self.upper.sum()
        rounding = 1e-12 * self.upper.sum()
        ends = np.searchsorted(slope, [-rounding, rounding]).clip(max=len(kinks) - 1)
        return float(kinks[order[ends[0]]]), float(kinks[order[ends[1]]])


@dataclass(frozen=True)
class DualSolution:
    """A feasible point of a problem.

    Attributes
    ----------
    values : ndarray
        The function at each row, without the intercept.
    violation : float
        The remaining gap in the optimality conditions, or the rounding error if that is larger.
    loss : float
        The sum of the losses, each times its C.
    gap : float
        The duality gap.
    weights : ndarray or None
        The function in explicit features, where those were used. More accurate than ``coef``.
    drift : float
        The distance from ``weights`` to the function that ``coef`` gives.
    """

    problem: DualProblem
    coef: np.ndarray
    values: np.ndarray
    n_iter: int
    violation: float
    intercept: float
    loss: float
    gap: float
    weights: np.ndarray | None = None
    drift: float = 0.0

    @classmethod
    def at(
        cls, problem: DualProblem, coef: np.ndarray, gradient: np.ndarray, n_iter: int, error: float
    ) -> DualSolution:
        """Describe the point where ``gradient = target - K coef``, to within ``error``."""
        violation, intercept, loss, gap = core.measure(problem, coef, gradient)
        worst = max(violation, error) if error >= 0 else np.inf
        return cls(
            problem, coef, problem.target - gradient, max(n_iter, 1), worst, intercept, loss, gap
        )

    @property
    def decisions(self) -> np.ndarray:
        return self.values + self.intercept

    @property
    def squared_norm(self) -> float:
        if self.weights is not None:
            return float(self.weights @ self.weights)
        return max(float(self.coef @ self.values), 0.0)

    @property
    def primal(self) -> float:
        return self.squared_norm / 2 + self.loss

    def slack(self, largest_diagonal: float) -> float:
        """Bound the distance ``|f(x) - f*(x)|`` to the exact optimum, given ``max K(x, x)``."""
        distance = (self.gap**0.5 + self.drift) * largest_diagonal**0.5
        if not self.problem.balanced:
            return distance
        ends = self.problem.best_intercepts(self.values)
        return 2 * distance + max(abs(self.intercept - end) for end in ends)

    def start_for(self, problem: DualProblem) -> np.ndarray:
        """Return a warm start for a problem with another box or tube on the same rows."""
        old, coef = self.problem, self.coef
        ratio = (problem.upper - problem.lower).sum() / (old.upper - old.lower).sum()
        bounded = np.count_nonzero(coef) - (free := np.count_nonzero(old.free(coef)))
        # Where most support vectors are at their bounds, they stay there as the box grows.
        return problem.feasible(coef * ratio if ratio < 1 or bounded > free / 4 else coef)
