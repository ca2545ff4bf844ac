"""Solve the SVM's dual problem by whichever method suits it.

SMO runs in stages of growing length. A problem that outlasts a stage is ill-conditioned, and is
offered to the second-order methods, which may spend about as long as SMO has so far.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import norm

from ..._gram.features import Features, MatrixFeatures
from ..._gram.matrix import Gram
from ..._native import core
from ..._runtime import costs
from ..._runtime.linalg import EPS
from ..._runtime.memory import KEPT_SHARE, WORKING_SHARE
from ..pivoted_cholesky import pivoted_cholesky
from ..stopping import Stopping, StopReason
from .decomposition import StepCounter, descend
from .dual import DualProblem, DualSolution, Iterate
from .float32 import descend_in_float32
from .interior_point import N_MATRICES, TYPICAL_STEPS, interior_point
from .multipliers import solve_on_features
from .newton import newton_step

#: The SMO steps that any problem gets before a second-order method is considered.
FIRST_STAGE_STEPS = 20_000
#: It gets this many more for each row. A problem that needs no more is done sooner by SMO than by
#: any second-order method.
FIRST_STAGE_STEPS_PER_ROW = 35
#: Each later stage has this many times the steps of the last.
_STAGE_GROWTH = 4
#: SMO gains digits only at a steady rate. So once the violation is below this share of the targets'
#: size, Newton steps are tried too.
_NEWTON_FROM = 1e-4
#: Another is tried each time that the violation falls by this factor.
_GAIN_BETWEEN_NEWTON_STEPS = 100
#: The updated residual is trusted while its rounding error is below this share of tol.
TRUSTED_ERROR = 1e-2
#: SMO aims at this share of tol, so that rounding cannot leave it just above.
JUST_BELOW_TOL = 1 - 1e-3
#: Once SMO has stalled there is no other way, so second-order methods get this many times as long.
_STALLED_PATIENCE = 30
#: The steps that Newton's method on features usually takes, by which its cost is estimated.
_TYPICAL_NEWTON_STEPS = 20
#: It is always allowed this many steps, which few problems need.
_MANY_NEWTON_STEPS = 200
#: It may take more steps, as far as they fit within this many operations.
_NEWTON_FLOPS = 2e11
#: However few the features, a step takes as long as about this many operations.
_NEWTON_OVERHEAD = 2e8
#: A matrix whose rank is below this share of its order is too singular for interior points.
#: On one of higher rank, they are four times as fast as Newton's method on a factor.
_SINGULAR_RANK = 0.3
#: A factor of up to this rank is cheap enough to try at any time.
_ALWAYS_AFFORDABLE_RANK = 256
#: Beyond this ``K(x, x)``, the largest one would overstate the rounding error too much.
_UNEVEN_DIAGONAL = 1e3


def solve_dual(
    gram: Gram,
    problem: DualProblem,
    stopping: Stopping,
    start: DualSolution | None = None,
    features: Features | None = None,
) -> DualSolution:
    """Return the best point found, and in its ``stop_reason`` why the search ended there.

    Parameters
    ----------
    gram : Gram
    problem : DualProblem
    stopping : Stopping
    start : DualSolution, optional
        The solution of another problem on the same rows.
    features : Features, optional
        Those of a linear kernel.
    """
    if features is not None and _prefers_features(features, start):
        return solve_on_features(features, problem, stopping, start)
    solver = _StagedSolver(gram, problem, stopping, start, features)
    while (reason := solver.stop_reason()) is None:
        solver.run_smo_stage()
        if solver.stop_reason() is None:
            solver.try_second_order()
    return solver.result(reason)


def suits_smo(n_rows: int, n_features: int) -> bool:
    """Whether pairwise steps on the features' Gram matrix tend to beat Newton's method."""
    return n_rows <= max(costs.SMO_ROWS_PER_FEATURE * n_features, costs.SMO_ROWS)


def _prefers_features(features: Features, start: DualSolution | None) -> bool:
    if start is not None and start.weights is not None:
        return True
    return features.dim <= costs.NEWTON_FEATURES and not suits_smo(features.n, features.dim)


def _rounding_error(gram: Gram, coef: np.ndarray) -> float:
    """The size of the error that float64 makes in ``K @ coef``."""
    if gram.largest < _UNEVEN_DIAGONAL:
        return 4 * EPS * gram.largest * math.sqrt(coef @ coef)
    lengths = np.sqrt(abs(gram.diagonal))
    return 4 * EPS * math.sqrt(gram.largest) * float(norm(coef * lengths))


class _StagedSolver:
    """The state of `solve_dual`: the current point, and the best one so far."""

    def __init__(
        self,
        gram: Gram,
        problem: DualProblem,
        stopping: Stopping,
        start: DualSolution | None,
        features: Features | None,
    ) -> None:
        self.gram = gram
        self.problem = problem
        self.stopping = stopping
        self.features = features
        self.counter = StepCounter(stopping, limit=0, n_steps=stopping.n_steps_taken)
        self.point = Iterate(gram, problem, np.zeros(gram.n), problem.target.copy())
        if start is not None:
            self.point.coef = start.start_for(problem)
        self.best: DualSolution | None = None
        self.n_newton_steps = 0
        self.n_stalls = 0
        self.may_use_float32 = gram.n > costs.WHOLE_GRAM_ROWS
        self.has_tried_low_rank = False
        self.has_tried_interior_point = False
        self.is_at_rounding = False
        self.has_tried_everything = False

    def stop_reason(self) -> StopReason | None:
        if self.best is None:
            return None
        if self.best.kkt_violation <= self.stopping.tol:
            return StopReason.CONVERGED
        if self.counter.interrupted:
            return StopReason.CALLBACK
        if self.counter.n_steps >= self.stopping.max_iter:
            return StopReason.STEP_LIMIT
        if self.has_tried_everything:
            return StopReason.STALLED
        return None

    def result(self, reason: StopReason) -> DualSolution:
        assert self.best is not None
        n_iter = max(self.counter.n_steps + self.n_newton_steps, 1)
        return replace(self.best, n_iter=n_iter, stop_reason=reason)

    def run_smo_stage(self) -> None:
        limit = FIRST_STAGE_STEPS + FIRST_STAGE_STEPS_PER_ROW * self.gram.n
        if self.is_at_rounding:
            limit = self.counter.n_steps + _STAGE_GROWTH * limit
        elif self.best is not None:
            limit = max(_STAGE_GROWTH * self.counter.n_steps, limit)
        self.counter.limit = min(limit, self.stopping.max_iter)
        if self.may_use_float32 and self.counter.may_continue:
            if descend_in_float32(self.point, self.stopping.tol, self.counter):
                return self._keep_if_best()
            self.may_use_float32 = not self.counter.may_continue  # it only ran out of steps
        self.point.refresh()
        self._descend_to_tol()
        self._keep_if_best()

    def _descend_to_tol(self) -> None:
        target = self.problem.target
        aim = _NEWTON_FROM * math.sqrt(target @ target / len(target))
        while self.counter.may_continue:
            floor = max(
                JUST_BELOW_TOL * self.stopping.tol, _rounding_error(self.gram, self.point.coef)
            )
            if aim < 10 * floor:  # one more digit does not repay a Newton step
                descend(self.point, floor, self.counter)
                return
            descend(self.point, aim, self.counter)
            if self.counter.may_continue:
                newton_step(self.point)
            aim /= _GAIN_BETWEEN_NEWTON_STEPS

    def _keep_if_best(self) -> None:
        point = self.point
        error = _rounding_error(self.gram, point.coef)
        if error > TRUSTED_ERROR * self.stopping.tol:
            point.refresh()
        found = DualSolution.at(self.problem, point.coef.copy(), point.residual, 0, error)
        if (
            self.best is None
            or found.kkt_violation <= self.stopping.tol
            or found.primal_objective < self.best.primal_objective
        ):
            self.best = found

    def try_second_order(self) -> None:
        """Use the kernel's features, a factor, all of it or the free set: the first that pays."""
        has_stalled = self.counter.may_continue
        rank = self._affordable_rank(has_stalled)
        is_last_chance = self._can_afford_interior_point(has_stalled)
        if self.features is not None and self.features.dim <= max(rank, _ALWAYS_AFFORDABLE_RANK):
            self.best = solve_on_features(self.features, self.problem, self.stopping)
            self.n_newton_steps = self.best.n_iter
            self.has_tried_everything = True
        elif self.is_at_rounding:
            self.has_tried_everything = True
        elif (factor := self._exact_factor(rank, is_last_chance)) is not None:
            self._restart_from(factor)
        elif is_last_chance:
            self._restart_from_interior_point()
        else:
            self.n_stalls += has_stalled
            self.has_tried_everything = self.n_stalls > 1
            if not self.has_tried_everything and self._can_afford_newton_step():
                newton_step(self.point)

    def _affordable_rank(self, has_stalled: bool) -> int:
        """The number of features on which Newton's method takes about as long as SMO has."""
        n_steps = max(self.counter.n_steps, FIRST_STAGE_STEPS)
        if has_stalled:
            n_steps *= _STALLED_PATIENCE
        flops = n_steps * costs.FLOPS_PER_SMO_STEP
        by_time = math.sqrt(flops / (_TYPICAL_NEWTON_STEPS * self.gram.n))
        by_factor = KEPT_SHARE * self.gram.budget / (8 * self.gram.n)
        by_hessian = math.sqrt(WORKING_SHARE * self.gram.budget / 8)
        return max(int(min(by_time, by_factor, by_hessian)), 1)

    def _can_afford_interior_point(self, has_stalled: bool) -> bool:
        """Whether it takes no longer than the next stage of SMO would."""
        n = self.gram.n
        if self.has_tried_interior_point or N_MATRICES * 8 * n * n > self.gram.budget:
            return False
        n_steps = max(self.counter.n_steps, FIRST_STAGE_STEPS)
        n_steps *= _STALLED_PATIENCE if has_stalled else _STAGE_GROWTH
        return TYPICAL_STEPS * n**3 / 3 < n_steps * costs.FLOPS_PER_SMO_STEP * max(n / 1000, 1)

    def _restart_from_interior_point(self) -> None:
        self.has_tried_interior_point = True
        coef, violation = interior_point(self.gram, self.problem, self.counter)
        if violation < core.kkt_status(self.problem, self.point.coef, self.point.residual)[0]:
            self.point.coef = coef
            self.point.refresh()
            self.may_use_float32 = False
            self.is_at_rounding = True
            self._keep_if_best()

    def _can_afford_newton_step(self) -> bool:
        n_free = int(np.count_nonzero(self.problem.is_free(self.point.coef)))
        return n_free**3 < self.counter.n_steps * costs.FLOPS_PER_SMO_STEP

    def _exact_factor(self, max_rank: int, is_last_chance: bool) -> Features | None:
        """Return features for the Gram matrix, if its rank is that low. They are used only once."""
        if self.has_tried_low_rank:
            return None
        singular_rank = max(int(_SINGULAR_RANK * self.gram.n), 1)
        low_rank = pivoted_cholesky(
            self.gram, singular_rank if is_last_chance else min(max_rank, singular_rank)
        )
        if not (low_rank.complete and low_rank.pivots.size):
            return None
        self.has_tried_low_rank = True
        return MatrixFeatures(low_rank.factor, self.gram.budget)

    def _restart_from(self, factor: Features) -> None:
        limit = int(max(_MANY_NEWTON_STEPS, _NEWTON_FLOPS / (factor.dim**3 + _NEWTON_OVERHEAD)))
        stopping = replace(self.stopping, max_iter=min(limit, self.stopping.max_iter))
        found = solve_on_features(factor, self.problem, stopping)
        self.point.coef = self.problem.nearest_feasible(found.coef)
        self.is_at_rounding = found.stop_reason is not StopReason.STEP_LIMIT
        self.may_use_float32 = False
