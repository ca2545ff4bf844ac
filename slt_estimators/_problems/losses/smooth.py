"""The problem of any smooth loss, which Newton's method solves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..._progress import Progress
from ..._runtime.linalg import jittered_cholesky
from ..._runtime.memory import require
from ..._solvers.level import RANGE_OF_C, fit_in_ball
from ..._solvers.smooth.losses import SmoothLoss
from ..._solvers.smooth.newton import SmoothFit, SmoothObjective, minimise
from ..._solvers.smooth.spaces import RowSpace, space_of
from ..._solvers.stopping import Stopping, silent
from ..bases.choice import BasisSpec
from ..bases.interface import LeafFit
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet, merge_rows
from .interface import Problem, Settings
from .smooth_solution import SmoothSolution, floored

#: The relative accuracy to which ``max_norm`` is met.
_NORM_ACCURACY = 1e-4
#: Even with ``max_iter=-1``, Newton's method ends after this many steps. It usually takes ten.
_MOST_STEPS = 1000


Solved = TypeVar("Solved", bound=SmoothSolution)


class SmoothProblem(Problem[Solved]):
    """A smooth loss. A subclass names its ``solution_type``.

    Parameters
    ----------
    spec : BasisSpec
    training : TrainingSet
    loss : SmoothLoss
    Y : ndarray of shape (n, n_outputs)
    factors : ndarray of shape (n,), optional
        On each row's loss, beside its weight. Equal rows have equal ones.
    labels : ndarray of shape (n,), optional
        A classifier's class numbers.
    """

    solution_type: type[Solved]

    def __init__(
        self,
        spec: BasisSpec,
        training: TrainingSet,
        loss: SmoothLoss,
        Y: np.ndarray,
        factors: np.ndarray | None = None,
        labels: np.ndarray | None = None,
    ) -> None:
        self.training = training
        self.has_intercept = spec.has_intercept
        factors = np.ones(training.n) if factors is None else factors
        counted = (
            training if factors.all() else replace(training, weight=training.weight * (factors > 0))
        )
        self.merged = merge_rows(counted, Y if labels is None else labels)
        self.basis = spec.make_basis(training, self.merged.index, self.merged.weight, labels)
        self.space = space_of(self.basis.coordinates(), Y.shape[1])
        self._wants_leverages = False
        self._loss = loss
        self._every_target = Y
        self._Y = Y[self.merged.index]
        self._weight = self.merged.weight * factors[self.merged.index]

    def outputs_from(self, solved: np.ndarray) -> np.ndarray:
        """Map the loss's outputs, along the last axis, to the machine's. This is linear."""
        return solved

    def objective_at(self, C: float) -> SmoothObjective:
        known = self.known_at(self.merged.index)
        return SmoothObjective(
            self.space, self._loss, self._Y, C * self._weight, self.has_intercept, known
        )

    def smooth_loss(self, settings: Settings) -> tuple[SmoothLoss, np.ndarray, float]:
        return self._loss, self._every_target, settings.C(self.training.total_weight)

    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        self._wants_leverages = leave_one_out
        if leave_one_out and isinstance(self.space, RowSpace):
            advice = "Raise cache_size, set n_centers='auto', or search with criterion='cv'."
            require(8 * self.space.size**2, self.basis.budget, "The exact leave-one-out", advice)

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        stopping = settings.stopping(progress.report)
        stopping = replace(stopping, max_iter=min(stopping.max_iter, _MOST_STEPS))
        last = start.fit if isinstance(start, SmoothSolution) else self._start_from(start)

        def solve(C: float) -> tuple[tuple[SmoothFit, float], float]:
            nonlocal last
            objective = self.objective_at(C)
            last = _minimise(objective, stopping, last)
            return (last, C), objective.squared_norm(last) ** 0.5

        if settings.max_norm is None:
            (fit, C), _ = solve(settings.C(self.training.total_weight))
            binds = True
        else:
            base = self.objective_at(1.0)
            least = settings.max_norm**2 / (2 * (base(base.best_constant()) or 1.0))  # is inside
            ball = settings.max_norm, least, RANGE_OF_C * least, _NORM_ACCURACY
            (fit, C), binds = fit_in_ball(solve, *ball)
        sweep = None
        if settings.max_norm is None and not progress.stopped:
            quietly = replace(stopping, report=silent)
            loss = _LeafLoss(self.objective_at(C), fit, quietly, self.basis.budget)
            sweep = self.basis.fit_leaves(loss, self._wants_leverages)
        return self.solution_type(self, settings, progress.stopped, fit, C, binds, sweep)

    def _start_from(self, earlier: Expansion | None) -> SmoothFit | None:
        shape = (self.training.n, self._Y.shape[1])
        if earlier is None or earlier.coef.shape != shape or not isinstance(self.space, RowSpace):
            return None
        coef = self.merged.sum_over_copies(earlier.support, earlier.coef)
        return SmoothFit(coef, self.space.values(coef), earlier.intercept * self.has_intercept)


@dataclass(frozen=True)
class _LeafLoss:
    whole: SmoothObjective
    first: SmoothFit
    stopping: Stopping
    budget: float

    @property
    def n_outputs(self) -> int:
        return len(self.first.intercept)

    @property
    def noise(self) -> float:
        return 1 / float(floored(self.whole.derivatives(self.first)[1]).mean())

    def minimise(self, rows: np.ndarray, gram: np.ndarray) -> LeafFit:
        whole = self.whole
        space = RowSpace.of_matrix(gram, self.n_outputs, self.budget)
        offset = (self.first.outputs + whole.offset)[rows]
        objective = SmoothObjective(
            space, whole.loss, whole.Y[rows], whole.weight[rows], False, offset
        )
        fit = _minimise(objective, self.stopping, None)
        gradient, hessian = objective.derivatives(fit)
        curvature = floored(hessian)
        return LeafFit(
            fit.coordinates,
            fit.values,
            curvature,
            gradient / curvature,
            (jittered_cholesky(gram, 1 / each) for each in curvature.T),
            lambda values: objective.summed_loss(replace(fit, values=values)),
        )


def _minimise(objective: SmoothObjective, stopping: Stopping, start: SmoothFit | None) -> SmoothFit:
    try:
        return minimise(objective, stopping, start)
    except np.linalg.LinAlgError:
        assert isinstance(objective.space, RowSpace)
        objective.space.confine()
        return minimise(objective, stopping)
