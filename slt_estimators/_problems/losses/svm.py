"""What the problems of all SVMs share: a batch of dual problems on the merged rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._progress import Progress
from ..._runtime import costs
from ..._solvers.level import RANGE_OF_C, fit_in_ball
from ..._solvers.stopping import Stopping, StopReason
from ..._solvers.svm.batch import BatchSolution, DualBatch
from ..._solvers.svm.dual import DualProblem, DualSolution
from ..._solvers.svm.operator import KernelOperator
from ..bases.choice import BasisSpec
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet, merge_rows
from .interface import (
    Problem,
    Settings,
)
from .nu import solve_pairs_for_nu
from .subproblems import Subproblems
from .svm_solution import (
    Solved,
    SVMSolution,
)

#: ``max_norm`` is met to the solver's tol, as a relative accuracy, but to no less than this.
_FINEST_NORM = 1e-9
#: However large tol is, ``max_norm`` is met at least this accurately.
_COARSEST_NORM = 1e-3
#: ``C=inf`` starts from the C at which one row can move f by this many times the targets' size.
_FIRST_HARD_C = 100
#: While some coefficient is at its bound, each round multiplies C by this.
_HARD_GROWTH = 30
#: The limit on those rounds.
_MOST_HARD_ROUNDS = 10
#: They also end once a round leaves more than this share of the loss: the rows are not separable.
_HARD_GAIN = 0.98


class SVMProblem(Problem[Solved]):
    """A subclass states the batch, and these attributes.

    A *table* has a row for each merged row, and a column for each dual problem that a row is in.

    Attributes
    ----------
    merged : MergedRows
    base_batch : DualBatch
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
    output_scale : float or ndarray of shape (n_outputs,)
        The factor from the dual problems' functions to the outputs.
    """

    solution_type: type[Solved]
    base_batch: DualBatch
    subproblems: Subproblems
    columns: np.ndarray
    n_columns: int
    outputs: np.ndarray
    offset: np.ndarray
    tol_factors: np.ndarray
    output_scale: float | np.ndarray = 1.0
    _solve_for_nu = solve_pairs_for_nu

    def __init__(self, spec: BasisSpec, training: TrainingSet, Y: np.ndarray) -> None:
        """Y is as `merge_rows` takes it. Class numbers also group any centres."""
        self.training = training
        self.has_intercept = spec.has_intercept
        self._allowance = spec.allowance
        self.merged = merge_rows(training, Y)
        labels = Y if Y.ndim == 1 else None
        self.basis = spec.make_basis(training, self.merged.index, self.merged.weight, labels)

    def _set_batch(
        self, base_batch: DualBatch, columns: np.ndarray, n_columns: int, have_same_rows: bool
    ) -> None:
        """Take the dual problems at C = 1, and each entry's column in a table."""
        order = self.basis.reading_order(base_batch)
        if isinstance(order, np.ndarray):
            base_batch = DualBatch(
                base_batch.joined.subset(order), base_batch.rows[order], base_batch.starts
            )
        self.base_batch = base_batch
        self.columns = columns[order]
        self.n_columns = n_columns
        self._places = base_batch.rows * n_columns + self.columns
        self.subproblems = Subproblems(self.basis, base_batch, have_same_rows, self._allowance)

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
        has_pairs = self.n_columns < len(self.base_batch)
        return self.basis.store(costs.KERNEL_SHARED_BY_PAIRS if has_pairs else costs.SHARED_KERNEL)

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        progress.set_total(len(self.base_batch))
        last = start.dual if isinstance(start, SVMSolution) else None
        C = np.full(len(self.base_batch), settings.C(self.training.total_weight))
        binds = np.ones(len(C), dtype=bool)
        if settings.max_norm is not None:
            dual, C, binds = self._solve_in_balls(settings.max_norm, settings, progress, last)
        elif settings.nu is not None:
            dual, C, binds = self._solve_for_nu(settings, progress, last)
        elif C[0] == np.inf:
            dual, C = self._solve_without_loss(settings, progress)
        else:
            dual = self._solve_penalised(C, settings, progress, start)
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
        batch = self.base_batch.with_penalty(C, settings.epsilon)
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
            len(self.base_batch),
            _FIRST_HARD_C * float(abs(self.base_batch.joined.target).max() or 1) / size,
        )
        stopping = settings.stopping(progress.report)
        tols = self.tols(settings)
        dual = None
        loss = np.full(len(C), np.inf)
        grows = np.zeros(len(C), dtype=bool)
        for _ in range(_MOST_HARD_ROUNDS):
            C = np.where(grows, _HARD_GROWTH * C, C)
            batch = self.base_batch.with_penalty(C, settings.epsilon)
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
        radii = radius / (self.output_scale * np.ones(len(tols)))

        def solve(i: int, operator: KernelOperator) -> tuple[DualSolution, float, bool]:
            base = replace(self.base_batch[i], epsilon=settings.epsilon)
            stopping = replace(settings.stopping(progress.report), tol=tols[i])
            start = None if last is None else last[i]
            return _solve_in_ball(operator, base, stopping, start, radii[i], rtol)

        found, C, binds = zip(*self.subproblems.map(solve, progress=progress), strict=True)
        batch = self.base_batch.with_penalty(np.array(C), settings.epsilon)
        return BatchSolution.of(batch, found), np.array(C), np.array(binds)


def _solve_in_ball(
    operator: KernelOperator,
    base: DualProblem,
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
            found = operator.solve(base.scaled(C), stopping, start if latest is None else latest[0])
            n_iter += found.n_iter
            latest = (found, C)
        return latest, latest[0].squared_norm ** 0.5

    least = radius**2 / (2 * (base.loss_at_zero or 1.0))  # its solution is always inside the ball
    (found, C), binds = fit_in_ball(solve, radius, least, RANGE_OF_C * least, rtol)
    return replace(found, n_iter=n_iter), C, binds


def _gains_from_a_wider_box(solution: DualSolution) -> bool:
    """A solve that failed would only fail again, and a box that does not bind changes nothing."""
    return solution.stop_reason is StopReason.CONVERGED and solution.n_bounded > 0
