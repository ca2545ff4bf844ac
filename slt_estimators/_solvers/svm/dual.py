"""The dual problem of every SVM::

    minimise    c'Kc / 2 - target'c + epsilon |c|_1
    subject to  lower <= c <= upper,  and sum(c) = 0 if there is an intercept.

Classification has targets of -1 and 1, epsilon 0, and a box with one side at 0: LIBSVM's alpha is
``|c|``. Regression has a symmetric box. Labels stay out of K, so one Gram matrix serves every class
pair, target and C.

The solvers keep ``residual = target - K c``, the negative gradient of the smooth part.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._gram.matrix import Gram
from ..._lazy import cached_property
from ..._native import core
from ..._native.operands import is_free, losses
from ..._runtime.linalg import SUM_ROUNDING
from ..stopping import StopReason

#: The coefficients must sum to 0. A sum below this share of their total size is rounding.
EXCESS_ROUNDING = 1e-13

#: A number for one problem, or for each of a batch.
Count = float | np.ndarray


@dataclass(frozen=True)
class DualProblem:
    """The problem on n rows.

    Attributes
    ----------
    target, lower, upper : ndarray of shape (n,)
        ``lower <= 0 <= upper``.
    epsilon : float
    has_intercept : bool
    """

    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    has_intercept: bool

    def subset(self, rows: np.ndarray | slice) -> DualProblem:
        return DualProblem(
            self.target[rows], self.lower[rows], self.upper[rows], self.epsilon, self.has_intercept
        )

    def scaled(self, factor: float | np.ndarray, epsilon: float | None = None) -> DualProblem:
        """Return the problem with its box, that is C, times ``factor``, and perhaps a new tube."""
        tube = self.epsilon if epsilon is None else epsilon
        box = self.lower * factor, self.upper * factor
        return DualProblem(self.target, *box, tube, self.has_intercept)

    def is_free(self, coef: np.ndarray) -> np.ndarray:
        """Mark the support vectors that are strictly inside the box."""
        return is_free(self, coef)

    def slack(self, errors: np.ndarray) -> np.ndarray:
        """How far each row is from any loss, given ``target - f``."""
        above = np.where(self.upper > 0, self.epsilon - errors, np.inf)
        below = np.where(self.lower < 0, self.epsilon + errors, np.inf)
        return np.minimum(above, below)

    @property
    def loss_at_zero(self) -> float:
        return float(losses(self, self.target).sum())

    def nearest_feasible(self, coef: np.ndarray) -> np.ndarray:
        """Clip to the box, and restore ``sum(c) = 0`` by shrinking the side that is in excess."""
        coef = coef.clip(self.lower, self.upper)
        excess = coef.sum()
        if self.has_intercept and abs(excess) > EXCESS_ROUNDING * abs(coef).sum():
            side = coef * excess > 0
            coef[side] *= max(1 - excess / coef[side].sum(), 0)
        return coef

    def best_intercepts(self, values: np.ndarray) -> tuple[float, float]:
        """Return the interval of b that minimises the total loss of ``values + b``."""
        residual = self.target - values
        kinks = np.concatenate([residual - self.epsilon, residual + self.epsilon])
        order = np.argsort(kinks)
        slope = np.cumsum(np.concatenate([self.upper, -self.lower])[order]) - self.upper.sum()
        rounding = SUM_ROUNDING * self.upper.sum()
        first, last = np.searchsorted(slope, [-rounding, rounding]).clip(max=len(kinks) - 1)
        return float(kinks[order[first]]), float(kinks[order[last]])


@dataclass(frozen=True)
class DualSolution:
    """A feasible point of a problem.

    Attributes
    ----------
    coef, values : ndarray of shape (n,)
        c, and the function at each row without its intercept, ``K c``. At a row with no
        coefficient and ample slack, that may have only float32's digits.
    kkt_violation : float
        LIBSVM's stopping measure, or the rounding error of ``values`` if that is larger.
    loss : float
        The sum of the losses, each times its C.
    weights : ndarray of shape (n_features,) or None
        The function in explicit features, where those were used. More accurate than ``coef``.
    drift : float
        The distance from ``weights`` to the function that ``coef`` gives.
    """

    problem: DualProblem
    coef: np.ndarray
    values: np.ndarray
    n_iter: int
    kkt_violation: float
    intercept: float
    loss: float
    duality_gap: float
    weights: np.ndarray | None = None
    drift: float = 0.0
    stop_reason: StopReason = StopReason.CONVERGED

    @classmethod
    def at(
        cls, problem: DualProblem, coef: np.ndarray, residual: np.ndarray, n_iter: int, error: float
    ) -> DualSolution:
        """Describe the point ``coef``, whose residual is known to within ``error``."""
        violation, intercept, loss, duality_gap = core.intercept_and_gap(problem, coef, residual)
        violation = np.inf if np.isnan(error) else max(violation, error)
        values = problem.target - residual
        return cls(problem, coef, values, max(n_iter, 1), violation, intercept, loss, duality_gap)

    @property
    def decisions(self) -> np.ndarray:
        return self.values + self.intercept

    @property
    def squared_norm(self) -> float:
        if self.weights is not None:
            return float(self.weights @ self.weights)
        return max(float(self.coef @ self.values), 0.0)

    @property
    def primal_objective(self) -> float:
        return self.squared_norm / 2 + self.loss

    @property
    def n_free(self) -> int:
        return int(np.count_nonzero(self.problem.is_free(self.coef)))

    @property
    def n_bounded(self) -> int:
        return int(np.count_nonzero(self.coef)) - self.n_free

    def distance_to_optimum(self, largest_diagonal: float) -> float:
        """Bound ``|f(x) - f*(x)|`` for the exact optimum f*, given ``max K(x, x)``.

        ``|w - w*|^2`` is at most the duality gap. An intercept can be off by as much again, plus
        its distance from the interval of those that are best for w.
        """
        distance = (self.duality_gap**0.5 + self.drift) * largest_diagonal**0.5
        if not self.problem.has_intercept:
            return distance
        return 2 * distance + self._intercept_error

    @cached_property
    def _intercept_error(self) -> float:
        return max(abs(self.intercept - end) for end in self.problem.best_intercepts(self.values))

    def distance_to(self, other: DualSolution, largest_diagonal: float) -> float:
        """Bound ``|f(x) - g(x)|`` for another solution g: as at some row, plus the way to x."""
        if self.weights is None and other.weights is None:
            squared_norm = abs((self.coef - other.coef) @ (self.values - other.values))
        elif self.weights is not None and other.weights is not None:
            squared_norm = ((self.weights - other.weights) ** 2).sum()
        else:
            return np.inf
        differences = abs(self.decisions - other.decisions)
        is_shared = (self.coef != 0) & (other.coef != 0)
        at_a_row = differences[is_shared].min(initial=differences.max())
        return float(at_a_row + 2 * (squared_norm * largest_diagonal) ** 0.5)

    def start_for(self, problem: DualProblem) -> np.ndarray:
        """Return a warm start for a problem with another box or tube on the same rows."""
        old = self.problem
        growth = (problem.upper - problem.lower).sum() / (old.upper - old.lower).sum()
        return problem.nearest_feasible(
            self.coef * start_factor(growth, self.n_bounded, self.n_free)
        )


def start_factor(growth: Count, n_bounded: Count, n_free: Count) -> np.ndarray:
    """Where a fair share of the support vectors are at their bounds, a start follows the box."""
    return np.where((growth < 1) | (n_bounded > n_free / 4), growth, 1.0)


@dataclass
class Iterate:
    """A feasible point, which is improved in place.

    Attributes
    ----------
    coef, residual : ndarray of shape (n,)
        c, and ``target - K c``.
    """

    gram: Gram
    problem: DualProblem
    coef: np.ndarray
    residual: np.ndarray

    def refresh(self) -> None:
        """Compute the residual afresh, without the rounding errors of its updates."""
        self.residual = self.problem.target - self.gram.times(self.coef)

    def subset(self, rows: np.ndarray) -> Iterate:
        """Return a copy of some rows, with the others held fixed. It takes over the budget."""
        return Iterate(
            self.gram.subset(rows),
            self.problem.subset(rows),
            self.coef[rows],
            self.residual[rows],
        )
