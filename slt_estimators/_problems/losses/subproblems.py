"""Work on an SVM's dual problems, one for each class pair or target, within one memory budget."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._lazy import cached_property
from ..._native.operands import Points, RowSource
from ..._progress import Progress
from ..._runtime import costs
from ..._runtime.memory import KEPT_SHARE, require
from ..._runtime.threads import parallel_map, pool_size
from ..._solvers.stopping import Stopping
from ..._solvers.svm.batch import BatchSolution, DualBatch
from ..._solvers.svm.dual import DualSolution
from ..._solvers.svm.free_set import budget_for, tiny_squared_spans
from ..._solvers.svm.operator import KernelOperator
from ..._solvers.svm.small import solve_small
from ..._typing import Result
from ..bases.interface import Basis


class Subproblems:
    """Opens the kernel operator of each problem in a batch, and runs the problems side by side.

    Parameters
    ----------
    basis : Basis
    batch : DualBatch
        Only its rows are read. Every other batch that is passed in must have the same ones.
    have_same_rows : bool
        If so, the problems share one operator, in turn.
    allowance : float
        As in `BasisSpec`.
    """

    def __init__(
        self, basis: Basis, batch: DualBatch, have_same_rows: bool, allowance: float
    ) -> None:
        self._allowance = allowance
        self._basis = basis
        self._batch = batch
        self._have_same_rows = have_same_rows
        self._is_reused = False
        self._operators: dict[int, KernelOperator] = {}

    def plan_reuse(self) -> None:
        """Keep the operators for later solves, if they fit."""
        n_bytes = self._basis.operator_bytes(self._batch.sizes).sum()
        self._is_reused = self._have_same_rows or n_bytes <= KEPT_SHARE * self._basis.budget

    def _suits_threads(self) -> bool:
        """Small problems spend their time in Python, where threads only get in each other's way."""
        evaluator = self._basis.evaluator
        if self._have_same_rows or not evaluator.parallel:
            return False
        is_large = len(self._basis.index) > costs.WHOLE_GRAM_ROWS
        return is_large and self._batch.largest_size * evaluator.cost > costs.THREADED_PAIR_ROW

    def _operator(self, i: int, budget: float) -> KernelOperator:
        owner = 0 if self._have_same_rows else i
        if owner in self._operators:
            return self._operators[owner]
        rows = self._batch.rows[self._batch.entries(i)]
        operator = self._basis.operator(rows, budget, self._is_reused)
        if self._is_reused or self._have_same_rows:
            self._operators[owner] = operator
        return operator

    def map(
        self,
        work: Callable[[int, KernelOperator], Result],
        which: Sequence[int] | None = None,
        progress: Progress | None = None,
    ) -> list[Result]:
        """Return ``work(i, operator)`` for each problem i, or for those in ``which``."""
        n_problems = len(self._batch)
        has_callbacks = progress is not None and progress.callbacks is not None
        parallel = self._suits_threads() and not has_callbacks
        n_at_once = min(pool_size(), n_problems) if parallel else 1

        def run(i: int) -> Result:
            result = work(i, self._operator(i, self._basis.budget / n_at_once))
            if progress is not None and n_problems > 1:
                progress.finished("problem")
            return result

        return parallel_map(run, range(n_problems) if which is None else which, parallel)

    def solve(
        self,
        batch: DualBatch,
        stopping: Stopping,
        tols: np.ndarray,
        start: BatchSolution | None,
        progress: Progress | None = None,
    ) -> BatchSolution:
        """Solve every problem, each to its own tolerance in ``tols``."""

        def solve_one(i: int, operator: KernelOperator) -> DualSolution:
            own_start = None if start is None else start[i]
            return operator.solve(batch[i], replace(stopping, tol=tols[i]), own_start)

        is_followed = progress is not None and progress.callbacks is not None
        has_weights = start is not None and any(each is not None for each in start.weights)
        if is_followed or has_weights or self._source is None:
            return BatchSolution.of(batch, self.map(solve_one, progress=progress))

        in_float32 = self._in_float32(self._source) if start is None else None
        first = solve_small(self._source, batch, stopping, tols, start, in_float32)
        stopping.report(float(first.kkt_violation.max()), stopping.tol)
        unsolved = first.unsolved
        if progress is not None and len(batch) > 1:
            progress.finished("problem", len(batch) - len(unsolved))

        def finish(i: int, operator: KernelOperator) -> DualSolution:
            rest = replace(stopping, tol=tols[i], n_steps_taken=int(first.n_iter[i]))
            return operator.solve(batch[i], rest, first[i])

        if not unsolved:
            return first
        return first.updated(dict(zip(unsolved, self.map(finish, unsolved, progress), strict=True)))

    def _in_float32(self, source: RowSource) -> Points | None:
        """A path of solves is better served by exact values, from which the next one starts."""
        is_large = self._batch.largest_size >= costs.FLOAT32_PROBLEM_ROWS
        if source.points is None or self._is_reused or not is_large:
            return None
        return self._basis.evaluator.in_float32(source.points)

    def advanced(self, rough: BatchSolution, stopping: Stopping, tols: np.ndarray) -> BatchSolution:
        """Return a solution nearer to these tolerances, if the core can get there by itself.

        With no Python for each pair of classes, a search on 26 classes takes half the time.
        """
        if self._source is None or any(each is not None for each in rough.weights):
            return rough
        found = solve_small(self._source, rough.batch, stopping, tols, rough)
        failed = found.unsolved
        found = replace(found, n_iter=found.n_iter + rough.n_iter)
        return found.updated({i: rough[i] for i in failed})

    @cached_property
    def _source(self) -> RowSource | None:
        """Where the core gets Gram rows, if it is to solve the problems by itself."""
        return self._basis.row_source(self._batch.sizes)

    def squared_spans(
        self, solution: BatchSolution, kappa: float, trusts_low_rank: bool = True
    ) -> np.ndarray:
        """Return each entry's squared span, or NaN throughout a problem that has none."""

        # Folds would stand in for spans that do not fit, and give other answers.
        if (needed := budget_for(int(solution.n_free.max()))) <= self._allowance:
            require(
                needed, self._basis.budget, "The spans", "Lower cache_size, and folds take over."
            )
        are_tiny = len(self._batch) > 1 and self._batch.largest_size < costs.TINY_PROBLEM_ROWS
        if are_tiny and (source := self._source) is not None and source.matrix is not None:
            with suppress(np.linalg.LinAlgError):  # the problems are then taken singly
                spans = tiny_squared_spans(source, solution, kappa)
                if not trusts_low_rank and self._basis.evaluator.linear:
                    n_features = self._basis.evaluator.n_features
                    spans[self._batch.per_entry(n_features < self._batch.sizes)] = np.nan
                return spans

        def spans_of(i: int, operator: KernelOperator) -> np.ndarray:
            spans = None
            if trusts_low_rank or not operator.has_low_rank:
                spans = operator.squared_spans(solution[i], kappa)
            return np.full(len(solution[i].coef), np.nan) if spans is None else spans

        return np.concatenate(self.map(spans_of))
