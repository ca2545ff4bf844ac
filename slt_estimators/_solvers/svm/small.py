"""The first stage of SMO for a batch of small problems, with no Python for each."""

from __future__ import annotations

import sys

import numpy as np

from ..._native import core
from ..._native.operands import Points, RowSource
from ..._runtime import costs
from ..._runtime.linalg import EPS
from ..._runtime.threads import parallel_map, pieces, slices
from ..stopping import Stopping, StopReason
from .batch import BatchSolution, DualBatch
from .decomposition import BELOW_TOL
from .float32 import SAFETY, suits_float32
from .solve import FIRST_STAGE_STEPS, FIRST_STAGE_STEPS_PER_ROW, JUST_BELOW_TOL, TRUSTED_ERROR

#: The nanoseconds that a typical problem takes for each entry of its Gram matrix.
_TYPICAL_ENTRY = 2.0
#: The nanoseconds that a step takes at the least.
_SHORTEST_STEP = 100
#: If every problem in a piece of work takes all its steps, the piece may last this many times
#: `costs.LONGEST_PIECE`.
_WORST_CASE = 3
#: A batch of at most this many entries is one piece of work, however it is divided.
_ONE_PIECE_ENTRIES = 400
#: float32 is taken to err by at most this share of tol. The check then finds whether it did.
_ALLOWED_ERROR = 0.1


def solve_small(
    source: RowSource,
    batch: DualBatch,
    stopping: Stopping,
    tols: np.ndarray,
    start: BatchSolution | None,
    in_float32: Points | None = None,
) -> BatchSolution:
    """Solve each problem as far as one stage goes.

    Parameters
    ----------
    source : RowSource
    batch : DualBatch
    stopping : Stopping
    tols : ndarray of shape (n_problems,)
    start : BatchSolution or None
    in_float32 : Points, optional
        The source's points, for a first try that float64 then checks. Only without a start.

    Returns
    -------
    BatchSolution
        Problems whose ``stop_reason`` is not ``CONVERGED`` are left for `solve_dual`.
    """
    largest_diagonal = float(abs(source.diagonal).max())
    in_source = DualBatch(batch.joined, source.positions[batch.rows], batch.starts)
    stages = FIRST_STAGE_STEPS + FIRST_STAGE_STEPS_PER_ROW * batch.sizes.astype(np.int64)
    max_steps = np.minimum(stages, min(stopping.max_iter, sys.maxsize))
    target = batch.joined.target
    if start is None:
        coef, pending = np.zeros((2, len(target)))
        residual = target.copy()
    else:
        coef, values, pending = start.start_for(batch)
        residual = target - values
    run = _Run(in_source, coef, residual, pending, stopping.shrinking)

    needs_float64 = np.ones(len(batch), dtype=bool)
    if in_float32 is not None and suits_float32(batch.joined, largest_diagonal, tols.min()):
        run.take_steps(source._replace(points=in_float32), BELOW_TOL * tols, max_steps)
        needs_float64 = ~_passes_check(run, source, tols)
        run.forget_values(needs_float64)
    run.take_steps(source, JUST_BELOW_TOL * tols, max_steps, needs_float64.nonzero()[0])

    violation, intercept, loss, duality_gap, length, squared_norm, n_steps = run.facts.T
    with np.errstate(over="ignore", invalid="ignore"):
        error = 4 * EPS * largest_diagonal * length
    is_solved = (violation <= tols) & (error <= TRUSTED_ERROR * tols) & np.isfinite(squared_norm)
    return BatchSolution(
        batch,
        coef,
        values=target - run.residual,
        n_iter=np.maximum(n_steps, 1).astype(np.int64),
        kkt_violation=np.maximum(violation, error),
        intercept=intercept,
        loss=loss,
        duality_gap=duality_gap,
        squared_norm=np.maximum(squared_norm, 0),
        stop_reason=np.where(is_solved, int(StopReason.CONVERGED), int(StopReason.STEP_LIMIT)),
        drift=np.zeros(len(batch)),
        weights=[None] * len(batch),
        has_exact_values=is_solved & needs_float64,
    )


class _Run:
    """The state of the core's work on a batch, whose rows are those of a source.

    Attributes
    ----------
    coef, residual, pending : ndarray of shape (n_entries,)
        ``residual`` lacks the terms of ``pending``.
    facts : ndarray of shape (n_problems, 7)
        ``found`` of ``core.solve_small``.
    """

    def __init__(
        self,
        batch: DualBatch,
        coef: np.ndarray,
        residual: np.ndarray,
        pending: np.ndarray,
        shrinking: bool,
    ) -> None:
        self.batch = batch
        self.coef = coef
        self.residual = residual
        self.pending = pending
        self.shrinking = shrinking
        self.facts = np.zeros((len(batch), 7))

    def take_steps(
        self,
        source: RowSource,
        aims: np.ndarray,
        max_steps: np.ndarray,
        which: np.ndarray | None = None,
    ) -> None:
        """Go on with all the problems, or with these."""
        chosen = np.arange(len(self.batch)) if which is None else which
        state = self.coef, self.residual, self.pending, aims, max_steps, self.shrinking, self.facts

        def solve(part: slice) -> None:
            core.solve_small(source, self.batch, chosen[part], *state)

        if len(self.coef) <= _ONE_PIECE_ENTRIES:
            solve(slice(None))
        elif len(chosen):
            parallel_map(solve, _pieces(self.batch.sizes[chosen], max_steps))

    def forget_values(self, is_forgotten: np.ndarray) -> None:
        """Have the next steps on these problems compute their residuals afresh."""
        if is_forgotten.any():
            self.pending = self.coef.copy()
            entries = self.batch.per_entry(is_forgotten)
            self.residual[entries] = self.batch.joined.target[entries]


def _passes_check(rough: _Run, source: RowSource, tols: np.ndarray) -> np.ndarray:
    """Correct a float32 run where that could matter, and mark the problems that are within tol.

    As in `descend_in_float32`, a row that is not checked has `SAFETY` times the worst error to
    spare, beside a tol each for the violation and for the intercept's shift.
    """
    batch = rough.batch
    slack = batch.joined.slack(rough.residual - batch.per_entry(rough.facts[:, 1]))
    is_near = (rough.coef != 0) | ~(slack > (SAFETY * _ALLOWED_ERROR + 2) * tols.max())
    is_near[batch.starts[:-1]] = True  # so that no problem is empty
    near = np.flatnonzero(is_near)
    part = DualBatch(batch.joined.subset(near), batch.rows[near], near.searchsorted(batch.starts))
    exact = _Run(part, rough.coef[near], part.joined.target.copy(), rough.coef[near], False)
    exact.take_steps(source, tols, np.zeros(len(batch), dtype=np.int64))

    errors = np.maximum.reduceat(abs(exact.residual - rough.residual[near]), part.starts[:-1])
    shifts = abs(exact.facts[:, 1] - rough.facts[:, 1])
    rough.residual[near] = exact.residual
    rough.facts[:, :-1] = exact.facts[:, :-1]  # all but the count of steps
    return np.max([exact.facts[:, 0], errors / _ALLOWED_ERROR, shifts], axis=0) <= tols


def _pieces(sizes: np.ndarray, max_steps: np.ndarray) -> list[slice]:
    if len(sizes) == 1:
        return [slice(0, 1)]
    counts = sizes.tolist()
    worst = max(*max_steps.tolist(), 1) * max(*counts, _SHORTEST_STEP)
    typical = _TYPICAL_ENTRY * int(sizes.dot(sizes)) + _SHORTEST_STEP * sum(counts)
    length = pieces(len(sizes), typical / len(sizes), fewest_rows=1)[0].stop
    return slices(len(sizes), min(length, _WORST_CASE * costs.LONGEST_PIECE / worst))
