"""What the problems of all smooth losses share: Newton's method, and approximate leave-one-out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from .._lazy import cached_property
from .._progress import Progress
from .._solvers.norm_constraint import fit_in_ball
from .._solvers.smooth.losses import SmoothLoss
from .._solvers.smooth.newton import SmoothFit, SmoothObjective, minimise
from .._solvers.smooth.spaces import RowSpace, space_of
from .._solvers.stopping import Stopping, silent
from .bases.choice import BasisSpec
from .bases.interface import RowCoefficients
from .expansion import Expansion, Layout
from .interface import LeftOut, Objective, Problem, Settings, SupervisedSolution, slack_ball_warning
from .rows import TrainingSet, merge_rows

#: ``max_norm`` is met to this share, with C in this range.
_NORM_ACCURACY = 1e-4
_RANGE_OF_C = 1e7
#: Leverages divide by the curvature, so it is held above this share of the largest.
_LEAST_CURVATURE = 1e-8
#: ``1 - leverage`` is known no better than this.
_LEAST_UNEXPLAINED = 1e-12
#: Without a limit, Newton's method still ends here. It takes about ten steps.
_MOST_STEPS = 1000


@dataclass(frozen=True)
class SmoothSolution(SupervisedSolution):
    """A subclass writes `_predict`. ``binds`` is False if the loss is least inside ``max_norm``."""

    problem: SmoothProblem
    fit: SmoothFit
    C: float
    binds: bool

    @abstractmethod
    def _predict(self, f: np.ndarray) -> np.ndarray:
        """Return what ``predict`` makes of the outputs."""

    @property
    def _objective(self) -> SmoothObjective:
        return self.problem.objective_at(self.C)

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        coef = self.fit.coordinates
        if not isinstance(problem.space, RowSpace):
            coef = -self._objective.derivatives(self.fit)[0]
        merged = problem.merged
        shares = (merged.share * (merged.group >= 0))[:, None]
        coef = problem.outputs_from(coef)[merged.group] * shares
        return RowCoefficients(np.arange(len(coef)), coef, Layout())

    def on_features(self) -> np.ndarray:
        problem = self.problem
        weights = self.fit.coordinates
        if isinstance(problem.space, RowSpace):
            weights = problem.basis.feature_weights(weights)
        return problem.outputs_from(weights)

    @cached_property
    def expansion(self) -> Expansion:
        return self.problem.basis.expansion(self, self.problem.outputs_from(self.fit.intercept))

    @cached_property
    def objective(self) -> Objective:
        scale = self.C * self.problem.training.total_weight
        risk = self._objective.summed_loss(self.fit) / scale
        norm = self._objective.squared_norm(self.fit) ** 0.5
        return Objective(np.array([risk]), np.array([0.5 / scale]), np.array([norm]))

    @property
    def n_iter(self) -> int:
        return max(self.fit.n_iter, 1)

    @property
    def converged(self) -> bool:
        return self.fit.converged

    def warnings(self, machine_name: str) -> list[Warning]:
        found: list[Warning] = []
        if isinstance(self.problem.space, RowSpace) and self.problem.space.is_confined:
            message = (
                f"The kernel {self.problem.basis.kernel!r} is indefinite on these rows, so f is "
                "made of those on which it is not. Use a positive definite kernel, in float64."
            )
            found.append(LinAlgWarning(message))
        if not (self.converged or self.interrupted):
            message = (
                f"{machine_name} stopped after {self.fit.n_iter:,} Newton steps (max_iter="
                f"{self.settings.max_iter}) with f still moving by {self.fit.last_step:.3g}, above "
                f"tol={self.settings.tol:g}. Scale the features, lower C, or raise max_iter."
            )
            found.append(ConvergenceWarning(message))
        elif not self.binds:
            found.append(slack_ball_warning(self.settings.max_norm, self.objective.norm.item()))
        return found

    @cached_property
    def _outputs(self) -> np.ndarray:
        """f at each of the caller's rows. It is 0 at those without weight."""
        problem = self.problem
        group = problem.merged.group
        f = problem.outputs_from(self.fit.outputs)[group] * (group >= 0)[:, None]
        unfitted = np.flatnonzero((group < 0) & (problem.training.weight > 0))
        if len(unfitted):
            X = problem.training.X[unfitted]
            f[unfitted] = self.expansion.evaluate(X, problem.basis.budget, None)
        return f

    def predictions(self) -> np.ndarray:
        return self._predict(self._outputs)

    @cached_property
    def _leverages(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the ridge problem that a Newton step is, and its weights, for each output."""
        problem = self.problem
        curvature = self._objective.derivatives(self.fit)[1].of_each_output()
        curvature = np.maximum(curvature, _LEAST_CURVATURE * (curvature.max() or 1.0))
        if isinstance(problem.space, RowSpace):
            problem.space.release(room=8 * len(curvature) ** 2)
        no_targets = np.zeros((len(curvature), 1))

        def of_output(weight: np.ndarray) -> np.ndarray:
            solver = problem.basis.ridge_solver(no_targets, weight, 1.0, silent)
            solver.plan([1.0], leave_one_out=True)
            ridge = solver.solve(1.0, np.arange(1), self.settings.stopping())
            return solver.leave_one_out(ridge).leverages.clip(0, 1)

        return np.column_stack([of_output(weight) for weight in curvature.T]), curvature

    def _left_out_outputs(self) -> np.ndarray:
        """Take one Newton step without each row (Rad and Maleki, 2020). Its copies stay in."""
        problem = self.problem
        leverages, curvature = self._leverages
        gradient = self._objective.derivatives(self.fit)[0]
        group = problem.merged.group
        own = leverages[group] * (problem.merged.share * (group >= 0))[:, None]
        shift = (gradient / curvature)[group] * own / np.maximum(1 - own, _LEAST_UNEXPLAINED)
        return self._outputs + problem.outputs_from(shift)

    def leave_one_out(self) -> LeftOut:
        return LeftOut(self._predict(self._left_out_outputs()))

    def degrees_of_freedom(self) -> float:
        return float(self._leverages[0].sum(axis=0).mean())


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
        self._loss = loss
        self._Y = Y[self.merged.index]
        self._weight = self.merged.weight * factors[self.merged.index]

    def outputs_from(self, solved: np.ndarray) -> np.ndarray:
        """Map the loss's outputs, along the last axis, to the machine's. This is linear."""
        return solved

    def objective_at(self, C: float) -> SmoothObjective:
        return SmoothObjective(
            self.space, self._loss, self._Y, C * self._weight, self.has_intercept
        )

    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        """Its space keeps what solves can share anyway."""

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        stopping = settings.stopping(progress.report)
        stopping = replace(stopping, max_iter=min(stopping.max_iter, _MOST_STEPS))
        last = start.fit if isinstance(start, SmoothSolution) else self._start_from(start)

        def solve(C: float) -> tuple[tuple[SmoothFit, float], float]:
            nonlocal last
            objective = self.objective_at(C)
            last = self._minimise(objective, stopping, last)
            return (last, C), objective.squared_norm(last) ** 0.5

        if settings.max_norm is None:
            (fit, C), _ = solve(settings.C(self.training.total_weight))
            binds = True
        else:
            unit = self.objective_at(1.0)
            least = settings.max_norm**2 / (2 * (unit(unit.best_constant()) or 1.0))  # is inside
            ball = settings.max_norm, least, _RANGE_OF_C * least, _NORM_ACCURACY
            (fit, C), binds = fit_in_ball(solve, *ball)
        return self.solution_type(self, settings, progress.stopped, fit, C, binds)

    def _minimise(
        self, objective: SmoothObjective, stopping: Stopping, start: SmoothFit | None
    ) -> SmoothFit:
        try:
            return minimise(objective, stopping, start)
        except np.linalg.LinAlgError:
            assert isinstance(self.space, RowSpace)
            self.space.confine()
            return minimise(objective, stopping)

    def _start_from(self, earlier: Expansion | None) -> SmoothFit | None:
        shape = (self.training.n, self._Y.shape[1])
        if earlier is None or earlier.coef.shape != shape or not isinstance(self.space, RowSpace):
            return None
        coef = self.merged.sum_over_copies(earlier.support, earlier.coef)
        return SmoothFit(coef, self.space.values(coef), earlier.intercept * self.has_intercept)
