"""What the problems of all SVMs share: a batch of dual problems on the merged rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from ..._lazy import cached_property
from ..._progress import Progress
from ..._runtime import costs
from ..._solvers.norm_constraint import fit_in_ball
from ..._solvers.stopping import Stopping, StopReason
from ..._solvers.svm.batch import BatchSolution, DualBatch
from ..._solvers.svm.dual import DualProblem, DualSolution
from ..._solvers.svm.operator import KernelOperator
from ..._solvers.svm.solve import FIRST_STAGE_STEPS, FIRST_STAGE_STEPS_PER_ROW
from ..bases.choice import BasisSpec
from ..bases.interface import RowCoefficients
from ..functions.expansion import Expansion
from ..rows.merging import merge_rows
from ..rows.training import TrainingSet
from .dependence import has_signal
from .interface import (
    Objective,
    Problem,
    Settings,
    Solution,
    SupervisedSolution,
    slack_ball_warning,
)
from .subproblems import Subproblems

#: ``max_norm`` is met to the solver's tol, as a relative accuracy, but to no less than this.
_FINEST_NORM = 1e-9
#: However large tol is, ``max_norm`` is met at least this accurately.
_COARSEST_NORM = 1e-3
#: The search for that norm raises C by at most this factor, and then takes the constraint to be
#: slack.
_RANGE_OF_C = 1e7
#: Refining a solution for a certificate may take this many times the steps of the fit itself.
_REFINING_EFFORT = 4
#: Each round of refining divides tol by this.
_REFINING_GAIN = 1000
#: Refining gives up once tol is this share of the distance that was asked for.
_FINEST_TOL = 1e-12
#: ``C=inf`` starts from the C at which one row can move f by this many times the targets' size.
_FIRST_HARD_C = 100
#: While some coefficient is at its bound, each round multiplies C by this.
_HARD_GROWTH = 30
#: The limit on those rounds.
_MOST_HARD_ROUNDS = 10
#: They also end once a round leaves more than this share of the loss: the rows are not separable.
_HARD_GAIN = 0.98
#: Beyond this ``K(x, x)``, the scale of the features is the likely cause of a slow fit.
_LARGE_KERNEL = 1e4
#: C is the likely cause if one row can move f by this many times the targets' size.
_LARGE_C = 1e6


@dataclass(frozen=True)
class SVMSolution(Solution):
    """The solution of each dual problem.

    Attributes
    ----------
    dual : BatchSolution
    C : ndarray of shape (n_problems,)
    binds : ndarray of shape (n_problems,)
        False where ``max_norm`` is set, but the loss is least inside that ball.
    """

    problem: SVMProblem
    dual: BatchSolution
    C: np.ndarray
    binds: np.ndarray

    @abstractmethod
    def on_rows(self) -> RowCoefficients: ...

    def on_features(self) -> np.ndarray:
        dual = self.dual
        batch = dual.batch
        is_known = np.array([each is not None for each in dual.weights])
        coef = sp.csc_array(
            (dual.coef * batch.per_entry(~is_known), batch.rows.copy(), batch.starts.copy()),
            shape=(len(self.problem.merged), len(batch)),
        )
        coef.eliminate_zeros()
        weights = self.problem.basis.feature_weights(coef)
        for i in np.flatnonzero(is_known).tolist():
            weights[:, i] = dual.weights[i]
        weights = self.problem.per_output(weights.T).T
        weights *= self.problem.units
        return weights

    @cached_property
    def expansion(self) -> Expansion:
        return self.problem.basis.expansion(self, self._intercept)

    @property
    def _intercept(self) -> np.ndarray:
        problem = self.problem
        return (problem.per_output(self.dual.intercept) + problem.offset) * problem.units

    @cached_property
    def _scale(self) -> np.ndarray:
        """The factor from the mean loss to the dual problem's own."""
        return self.C * self.problem.training.total_weight

    @cached_property
    def objective(self) -> Objective:
        per_output, units = self.problem.per_output, self.problem.units
        return Objective(
            empirical_risk=per_output(self.dual.loss / self._scale) * units,
            lam=per_output(0.5 / self._scale) / units,
            norm=per_output(self.dual.squared_norm**0.5) * units,
        )

    @property
    def duality_gap(self) -> np.ndarray:
        """For each output, in the units of the objective."""
        return self.problem.per_output(self.dual.duality_gap / self._scale) * self.problem.units

    @property
    def n_iter(self) -> np.ndarray:
        return np.maximum(self.problem.per_output(self.dual.n_iter), 1)

    @cached_property
    def _is_converged(self) -> np.ndarray:
        return self.dual.kkt_violation <= self.problem.tols(self.settings)

    @cached_property
    def converged(self) -> bool:
        return all(self._is_converged.tolist())

    def warnings(self, machine_name: str) -> list[Warning]:
        found = []
        if (max_norm := self.settings.max_norm) is not None:
            norms = self.dual.squared_norm**0.5 * self.problem.units
            is_slack = ~self.binds & self._is_converged
            found = [slack_ball_warning(max_norm, norm) for norm in norms[is_slack]]
        if self.settings.penalty == np.inf and self.dual.n_bounded.any() and not self.interrupted:
            message = (
                f"C=inf allows no loss, but {machine_name} found no f without one: the rows seem "
                f"not to be separable. The fit has C={self.C.max():.3g}. Give a finite C."
            )
            found.append(ConvergenceWarning(message))
        elif not (self.converged or self.interrupted):
            violation = self.dual.kkt_violation[~self._is_converged].max()
            message = (
                f"{machine_name} stopped after {self.dual.n_iter.max():,} steps "
                f"(max_iter={self.settings.max_iter}) with a gap of {violation:.3g} left, above "
                f"tol={self.settings.tol:g}. {self._likely_cause()}"
            )
            found.append(ConvergenceWarning(message))
        return found

    def _likely_cause(self) -> str:
        basis = self.problem.basis
        if basis.kernel.positive_definite is False:
            return "The kernel is indefinite; try 'rbf', or scale the features."
        if (largest := float(abs(basis.diagonal).max())) > _LARGE_KERNEL:
            return (
                f"Kernel values reach {largest:.1e}: scale the features, or lower gamma or degree."
            )
        if (C := float(self.C.max())) * largest > _LARGE_C * abs(
            self.dual.batch.joined.target
        ).max():
            return f"C={C:.3g} is too large for rows that f cannot all fit. Lower C, or raise tol."
        return "Scale the features and the target, lower C, or raise tol or max_iter."

    def refined(self, distance: float) -> Refinement[Self]:
        """Solve on, within a few times the effort so far, until f is this near the optimum."""
        largest_diagonal = float(self.problem.basis.diagonal.max())
        tols = self.problem.tols(self.settings)

        subproblems = self.problem.subproblems
        start = self.dual
        proved = np.full(len(tols), np.inf)
        proved_before = proved.copy()
        if len(tols) > 1:  # most are then done, with no Python for each
            first_tols = np.minimum(tols, distance) / _REFINING_GAIN**2
            start = subproblems.advanced(self.dual, self.settings.stopping(), first_tols)
            proved = start.distances_to_optimum(largest_diagonal)
            proved_before = proved + self.dual.distances_to(start, largest_diagonal)

        def refine(i: int, operator: KernelOperator) -> DualSolution:
            rough = self.dual[i]
            stopping = replace(self.settings.stopping(), tol=tols[i])
            fine = _refine(operator, start[i], stopping, distance, largest_diagonal)
            proved[i] = fine.distance_to_optimum(largest_diagonal)
            by_way_of_fine = proved[i] + rough.distance_to(fine, largest_diagonal)
            proved_before[i] = min(by_way_of_fine, rough.distance_to_optimum(largest_diagonal))
            return fine

        left = np.flatnonzero(~(proved <= distance)).tolist()
        dual = start.updated(dict(zip(left, subproblems.map(refine, left), strict=True)))
        return Refinement(replace(self, dual=dual), float(proved.max()), float(proved_before.max()))


class SupervisedSVMSolution(SVMSolution, SupervisedSolution):
    #: What to do about a fit that is nearly constant.
    _cure: ClassVar[str]

    @property
    @abstractmethod
    def _is_nearly_constant(self) -> bool: ...

    def warnings(self, machine_name: str) -> list[Warning]:
        found = super().warnings(machine_name)
        if found or self.interrupted or not self._is_nearly_constant:
            return found
        batch = self.dual.batch
        largest = batch.entries(int(batch.sizes.argmax()))
        order = self.problem.merged.keys[batch.rows[largest]].argsort()
        rows = batch.rows[largest][order]
        if has_signal(
            lambda i: self.problem.basis.gram_of(rows[i]), batch.joined.target[largest][order]
        ):
            message = (
                f"{machine_name}'s fit is nearly constant, although y depends on X. {self._cure}"
            )
            found.append(UserWarning(message))
        return found

    def degrees_of_freedom(self) -> float:
        return float(self.dual.n_free.mean())


Solved = TypeVar("Solved", bound=SVMSolution)


@dataclass(frozen=True)
class Refinement(Generic[Solved]):
    """A more exact solution, and bounds on ``|f(x) - f*(x)|`` for it and for the original."""

    solution: Solved
    distance: float
    original_distance: float


def _refine(
    operator: KernelOperator,
    best: DualSolution,
    stopping: Stopping,
    distance: float,
    largest_diagonal: float,
) -> DualSolution:
    n_iter = best.n_iter
    one_stage = FIRST_STAGE_STEPS + FIRST_STAGE_STEPS_PER_ROW * len(best.coef)
    max_iter = min(stopping.max_iter, (1 + _REFINING_EFFORT) * n_iter + one_stage)
    tol = min(stopping.tol, distance)
    proved = best.distance_to_optimum(largest_diagonal)
    while proved > distance and n_iter < max_iter and tol > _FINEST_TOL * distance:
        tol /= _REFINING_GAIN
        tighter = replace(stopping, tol=tol, max_iter=max_iter - n_iter)
        found = operator.solve(best.problem, tighter, best)
        n_iter += found.n_iter
        if found.distance_to_optimum(largest_diagonal) < proved:
            best = found
            proved = found.distance_to_optimum(largest_diagonal)
    return replace(best, n_iter=n_iter)


class SVMProblem(Problem[Solved]):
    """A subclass states the batch, and these attributes.

    A *table* has a row for each merged row, and a column for each dual problem that a row is in.

    Attributes
    ----------
    merged : MergedRows
    unit : DualBatch
        The dual problems at C = 1.
    subproblems : Subproblems
    columns : ndarray of shape (n_entries,)
        Each entry's column in a table.
    n_columns : int
    outputs : ndarray of shape (n_problems,)
        The output that each dual problem gives. The others are constant.
    offset : ndarray of shape (n_outputs,)
        What is added to the intercepts.
    tol_factors : ndarray of shape (n_problems,)
    units : float or ndarray of shape (n_outputs,)
        The factor from the dual problems' functions to the outputs.
    """

    solution_type: type[Solved]
    unit: DualBatch
    subproblems: Subproblems
    columns: np.ndarray
    n_columns: int
    outputs: np.ndarray
    offset: np.ndarray
    tol_factors: np.ndarray
    units: float | np.ndarray = 1.0

    def __init__(self, spec: BasisSpec, training: TrainingSet, Y: np.ndarray) -> None:
        """Y is as `merge_rows` takes it. Class numbers also group any centres."""
        self.training = training
        self.has_intercept = spec.has_intercept
        self._allowance = spec.allowance
        self.merged = merge_rows(training, Y)
        labels = Y if Y.ndim == 1 else None
        self.basis = spec.make_basis(training, self.merged.index, self.merged.weight, labels)

    def _set_batch(
        self, unit: DualBatch, columns: np.ndarray, n_columns: int, have_same_rows: bool
    ) -> None:
        """Take the dual problems at C = 1, and each entry's column in a table."""
        order = self.basis.reading_order(unit)
        if isinstance(order, np.ndarray):
            unit = DualBatch(unit.joined.subset(order), unit.rows[order], unit.starts)
        self.unit = unit
        self.columns = columns[order]
        self.n_columns = n_columns
        self._places = unit.rows * n_columns + self.columns
        self.subproblems = Subproblems(self.basis, unit, have_same_rows, self._allowance)

    def table(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """Arrange one value for each entry as a table."""
        table = np.empty(len(self.merged) * self.n_columns)
        if len(values) < len(table):
            table.fill(elsewhere)
        table[self._places] = values
        return table.reshape(-1, self.n_columns)

    def per_output(self, values: np.ndarray) -> np.ndarray:
        """Extend the dual problems' values to all outputs, with zeros."""
        if len(values) == len(self.offset):
            return values
        extended = np.zeros((len(self.offset), *values.shape[1:]), dtype=values.dtype)
        extended[self.outputs] = values
        return extended

    def tols(self, settings: Settings) -> np.ndarray:
        return settings.tol * self.tol_factors

    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        self.subproblems.plan_reuse()

    def share_kernel(self, whole: Problem, rows: np.ndarray) -> None:
        assert isinstance(whole, SVMProblem)
        self.basis.borrow(whole.basis, whole.merged.group[rows[self.merged.index]])

    def lend_kernel(self) -> bool:
        has_pairs = self.n_columns < len(self.unit)
        return self.basis.store(costs.KERNEL_SHARED_BY_PAIRS if has_pairs else costs.SHARED_KERNEL)

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        progress.set_total(len(self.unit))
        if settings.max_norm is None and settings.C(self.training.total_weight) == np.inf:
            dual, C = self._solve_without_loss(settings, progress)
            binds = np.ones(len(C), dtype=bool)
        elif settings.max_norm is None:
            C = np.full(len(self.unit), settings.C(self.training.total_weight))
            dual = self._solve_penalised(C, settings, progress, start)
            binds = np.ones(len(C), dtype=bool)
        else:
            last = start.dual if isinstance(start, SVMSolution) else None
            dual, C, binds = self._solve_in_balls(settings.max_norm, settings, progress, last)
        solution = self.solution_type(self, settings, progress.stopped, dual, C, binds)
        if not (solution.converged or progress.stopped or np.isfinite(dual.decisions).all()):
            raise ValueError("The fit overflowed. Scale the features, or lower C, gamma or degree.")
        return solution

    def _solve_penalised(
        self,
        C: np.ndarray,
        settings: Settings,
        progress: Progress,
        start: SVMSolution | Expansion | None,
    ) -> BatchSolution:
        batch = self.unit.with_penalty(C, settings.epsilon)
        last = start.dual if isinstance(start, SVMSolution) else None
        if isinstance(start, Expansion) and self._can_start_from(start):
            table = self.merged.sum_over_copies(start.support, start.coef)
            last = BatchSolution.guessed(batch, table[batch.rows, self.columns])
        stopping = settings.stopping(progress.report)
        return self.subproblems.solve(batch, stopping, self.tols(settings), last, progress)

    def _solve_without_loss(
        self, settings: Settings, progress: Progress
    ) -> tuple[BatchSolution, np.ndarray]:
        """Raise C until no coefficient is at its bound, or until that no longer lowers the loss."""
        size = float(abs(self.basis.diagonal).max()) * float(self.merged.weight.min()) or 1.0
        C = np.full(
            len(self.unit), _FIRST_HARD_C * float(abs(self.unit.joined.target).max() or 1) / size
        )
        stopping = settings.stopping(progress.report)
        tols = self.tols(settings)
        dual = None
        loss = np.full(len(C), np.inf)
        grows = np.zeros(len(C), dtype=bool)
        for _ in range(_MOST_HARD_ROUNDS):
            C = np.where(grows, _HARD_GROWTH * C, C)
            batch = self.unit.with_penalty(C, settings.epsilon)
            dual = self.subproblems.solve(batch, stopping, tols, dual)
            is_gaining = dual.loss / C < _HARD_GAIN * loss
            grows = (dual.n_bounded > 0) & is_gaining & (dual.kkt_violation <= tols)
            if not grows.any():
                break
            loss = dual.loss / C
        assert dual is not None
        return dual, C

    def _can_start_from(self, earlier: Expansion) -> bool:
        return not earlier.on_centres and earlier.coef.shape[1] == self.n_columns

    def _solve_in_balls(
        self, radius: float, settings: Settings, progress: Progress, last: BatchSolution | None
    ) -> tuple[BatchSolution, np.ndarray, np.ndarray]:
        """Return the solutions of norm ``radius``, their C, and whether each constraint binds."""
        rtol = min(max(settings.tol, _FINEST_NORM), _COARSEST_NORM)
        tols = self.tols(settings)
        radii = radius / (self.units * np.ones(len(tols)))

        def solve(i: int, operator: KernelOperator) -> tuple[DualSolution, float, bool]:
            unit = replace(self.unit[i], epsilon=settings.epsilon)
            stopping = replace(settings.stopping(progress.report), tol=tols[i])
            start = None if last is None else last[i]
            return _solve_in_ball(operator, unit, stopping, start, radii[i], rtol)

        found, C, binds = zip(*self.subproblems.map(solve, progress=progress), strict=True)
        batch = self.unit.with_penalty(np.array(C), settings.epsilon)
        return BatchSolution.of(batch, found), np.array(C), np.array(binds)


def _solve_in_ball(
    operator: KernelOperator,
    unit: DualProblem,
    stopping: Stopping,
    start: DualSolution | None,
    radius: float,
    rtol: float,
) -> tuple[DualSolution, float, bool]:
    latest: tuple[DualSolution, float] | None = None
    n_iter = 0

    def solve(C: float) -> tuple[tuple[DualSolution, float], float]:
        nonlocal latest, n_iter
        if latest is None or latest[1] >= C or _gains_from_a_wider_box(latest[0]):
            found = operator.solve(unit.scaled(C), stopping, start if latest is None else latest[0])
            n_iter += found.n_iter
            latest = (found, C)
        return latest, latest[0].squared_norm ** 0.5

    least = radius**2 / (2 * (unit.loss_at_zero or 1.0))  # its solution is always inside the ball
    (found, C), binds = fit_in_ball(solve, radius, least, _RANGE_OF_C * least, rtol)
    return replace(found, n_iter=n_iter), C, binds


def _gains_from_a_wider_box(solution: DualSolution) -> bool:
    """A solve that failed would only fail again, and a box that does not bind changes nothing."""
    return solution.stop_reason is StopReason.CONVERGED and solution.n_bounded > 0
