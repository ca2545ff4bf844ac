"""Descend on a float32 Gram matrix, and check the optimality conditions in float64.

float32 doubles the rate of kernel blocks and of SMO steps, and the rows that the cache holds. The
coefficients stay in float64, so only the residual is rough. It is computed again in float64 for
every support vector, and for every other row that is anywhere near to violating its condition.
"""

from __future__ import annotations

import math

import numpy as np

from ..._gram.evaluators import FLOAT32_RANGE
from ..._native import core
from .decomposition import BELOW_TOL, StepCounter, descend
from .dual import DualProblem, Iterate

_EPS = float(np.finfo(np.float32).eps)
#: float32 is tried only if tol is at least this many times its rounding error in the targets.
_ROOM_OVER_TARGETS = 50
#: tol must also be this many times its rounding error in the largest ``c K(x, x)``.
_ROOM_OVER_BOX = 5
#: A row is checked unless its slack exceeds the support vectors' worst error by this factor.
SAFETY = 100
#: Each check corrects the residual, and the descent goes on from there. This is the limit on
#: checks.
_MOST_CHECKS = 3


def suits_float32(problem: DualProblem, largest_diagonal: float, tol: float) -> bool:
    size = float(abs(problem.target).max())
    largest_term = largest_diagonal * float(max(problem.upper.max(), -problem.lower.min()))
    least_tol = _EPS * max(_ROOM_OVER_TARGETS * size, _ROOM_OVER_BOX * largest_term)
    return tol > least_tol and 1 / FLOAT32_RANGE < size < FLOAT32_RANGE


def descend_in_float32(point: Iterate, tol: float, counter: StepCounter) -> bool:
    """Improve ``point.coef``, and return whether float64 finds that it is within ``tol``.

    Only then is ``point.residual`` valid. It is right to float64 except at rows with no coefficient
    and ample slack, which have no part in the intercept, the loss or the duality gap.
    """
    is_precise = suits_float32(point.problem, point.gram.largest, tol)
    if not is_precise or (gram := point.gram.in_float32()) is None:
        return False
    rough = Iterate(gram, point.problem, point.coef, point.residual)
    rough.refresh()
    point.residual = rough.residual
    check = _Check(point)
    for _ in range(_MOST_CHECKS):
        descend(rough, BELOW_TOL * tol, counter)
        if not counter.may_continue:
            break
        check.correct_residual()
        if core.kkt_status(point.problem, point.coef, point.residual)[0] <= tol:
            return math.isfinite(check.error)
    point.gram.drop_float32()
    return False


class _Check:
    """The float64 residual of the rows that have been checked, as of the last check."""

    def __init__(self, point: Iterate) -> None:
        self.point = point
        self.error = 0.0
        self._is_checked = np.zeros(point.gram.n, dtype=bool)
        self._coef = np.zeros(point.gram.n)
        self._residual = point.problem.target.copy()

    def correct_residual(self) -> None:
        point = self.point
        support = np.flatnonzero(point.coef)
        if self._is_checked.any():
            self._follow_changes()
            self._compute(np.flatnonzero((point.coef != 0) & ~self._is_checked), support)
        elif len(support):
            self._residual[support] -= point.gram.times_on_support(support, point.coef[support])
            self._is_checked[support] = True
        self._coef = point.coef.copy()
        errors = abs(self._residual - point.residual)[support]
        self.error = float(errors.max(initial=self.error))
        point.residual[self._is_checked] = self._residual[self._is_checked]

        near = np.flatnonzero((self._slack() <= SAFETY * self.error) & ~self._is_checked)
        self._compute(near, support)
        point.residual[near] = self._residual[near]

    def _follow_changes(self) -> None:
        change = self.point.coef - self._coef
        changed = np.flatnonzero(change)
        rows = np.flatnonzero(self._is_checked)
        self._residual[rows] -= self.point.gram.product(changed, change[changed], rows)

    def _compute(self, rows: np.ndarray, support: np.ndarray) -> None:
        self._residual[rows] -= self.point.gram.product(support, self.point.coef[support], rows)
        self._is_checked[rows] = True

    def _slack(self) -> np.ndarray:
        """How far each row without a coefficient is from any loss, and from any violation."""
        problem = self.point.problem
        violation, intercept, *_ = core.intercept_and_gap(problem, self._coef, self.point.residual)
        return problem.slack(self.point.residual - intercept) - abs(violation)
