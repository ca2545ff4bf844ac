"""The dual problem of both SVMs::

    minimise    c'Kc / 2 - target'c + epsilon |c|_1
    subject to  lower <= c <= upper,  and sum(c) = 0 if there is an intercept.

Classification has targets of -1 and 1, epsilon 0, and a box with one side at 0. Regression has a
symmetric box. Labels stay out of K, so one Gram matrix serves every class pair, target and C.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._native import core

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
        return replace(self, lower=self.lower * factor, upper=self.upper * factor)

    def rates(
        self, coef: np.ndarray, gradient: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Return the core's rates of raising and lowering, and the interval they must close.

        The point is optimal if ``top <= bottom``. Their difference is LIBSVM's stopping measure.
        """
        rise, fall, top, bottom = core.rates(coef, gradient, self.lower, self.upper, self.epsilon)
        if not self.balanced:
            top = max(top, -bottom)
            bottom = -top
        return rise, fall, top, bottom

    def free(self, coef: np.ndarray) -> np.ndarray:
        """Mark the support vectors that are strictly inside the box."""
        return (coef != 0) & (coef > self.lower * (1 - 1e-8)) & (coef < self.upper * (1 - 1e-8))

    def losses(self, values: np.ndarray) -> np.ndarray:
        """Return each row's hinge or epsilon-insensitive loss at ``f = values``, times its C."""
        residual = self.target - values
        above, below = residual - self.epsilon, -residual - self.epsilon
        return self.upper * np.maximum(above, 0) - self.lower * np.maximum(below, 0)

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
    weights : ndarray or None
        The function in explicit features, where those were used. More accurate than ``coef``.
    drift : float
        The distance from ``weights`` to the function that ``coef`` gives.
    """

    problem: DualProblem
    coef: np.ndarray
    values: np.ndarray
    intercept: float
    violation: float
    n_iter: int
    weights: np.ndarray | None = None
    drift: float = 0.0

    @classmethod
    def at(
        cls,
        problem: DualProblem,
        coef: np.ndarray,
        values: np.ndarray,
        n_iter: int,
        error: float = 0.0,
    ) -> DualSolution:
        """Find the intercept as LIBSVM does, and measure the violation."""
        rise, _, top, bottom = problem.rates(coef, problem.target - values)
        intercept = 0.0
        if problem.balanced:
            free, ends = problem.free(coef), [end for end in (top, bottom) if np.isfinite(end)]
            intercept = float(rise[free].mean()) if free.any() else sum(ends) / max(len(ends), 1)
        violation = max(top - bottom, error, 0.0)
        return cls(problem, coef, values, intercept, violation, max(n_iter, 1))

    @property
    def decisions(self) -> np.ndarray:
        return self.values + self.intercept

    @property
    def squared_norm(self) -> float:
        if self.weights is not None:
            return float(self.weights @ self.weights)
        return max(float(self.coef @ self.values), 0.0)

    @property
    def loss(self) -> float:
        """The sum of the losses, each times its C."""
        return float(self.problem.losses(self.decisions).sum())

    @property
    def primal(self) -> float:
        return self.squared_norm / 2 + self.loss

    @property
    def gap(self) -> float:
        """The duality gap ``|w|^2 + sum C_i loss_i - target'c + epsilon |c|_1``.

        It is summed from one non-negative term per row, so that nothing cancels.
        """
        problem, coef, decisions = self.problem, self.coef, self.decisions
        earned = coef * (problem.target - decisions) - problem.epsilon * abs(coef)
        return float(np.maximum(problem.losses(decisions) - earned, 0).sum())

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
