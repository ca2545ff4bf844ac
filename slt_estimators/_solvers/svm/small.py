"""The first stage of SMO, and the spans, for a batch of small problems, with no Python for each."""

from __future__ import annotations

import numpy as np

from ..._native import core
from ..._native.operands import RowSource
from ..._runtime import costs
from ..._runtime.linalg import EPS
from ..._runtime.partition import pieces, slices
from ..._runtime.threads import parallel_map
from ..stopping import Stopping, StopReason
from .batch import BatchSolution, DualBatch
from .free_set import SPAN_JITTER
from .solve import FIRST_STAGE_STEPS, FIRST_STAGE_STEPS_PER_ROW, JUST_BELOW_TOL, TRUSTED_ERROR

#: A typical problem takes this long for each entry of its Gram matrix, and a step at least so long.
_TYPICAL_ENTRY = 2.0
_SHORTEST_STEP = 100
#: A piece in which every problem takes its whole stage may last so many times the longest piece.
_WORST_CASE = 3
#: Spans are found for stacks of Gram matrices with so many entries in all.
_STACKED_ENTRIES = 2**16


def solve_small(
    source: RowSource,
    batch: DualBatch,
    stopping: Stopping,
    tols: np.ndarray,
    start: BatchSolution | None,
) -> BatchSolution:
    """Solve each problem as far as one stage goes.

    Parameters
    ----------
    source : RowSource
    batch : DualBatch
    stopping : Stopping
    tols : ndarray of shape (n_problems,)
    start : BatchSolution or None

    Returns
    -------
    BatchSolution
        Problems whose ``stop_reason`` is not ``CONVERGED`` are left for `solve_dual`.
    """
    sizes = batch.sizes
    if start is None:
        coef = np.zeros(len(batch.rows))
        values = pending = np.zeros(len(coef))
    else:
        coef, values, pending = start.start_for(batch)
    residual = batch.joined.target - values
    stages = FIRST_STAGE_STEPS + FIRST_STAGE_STEPS_PER_ROW * sizes.astype(np.int64)
    max_steps = np.minimum(stages, min(stopping.max_iter, stages.max()))
    in_source = DualBatch(batch.joined, source.positions[batch.rows], batch.starts)
    aims = JUST_BELOW_TOL * tols

    def solve(part: slice) -> np.ndarray:
        which = np.arange(part.start, part.stop)
        return core.solve_small(
            source, in_source, which, coef, residual, pending, aims, max_steps, stopping.shrinking
        )

    found = np.concatenate(parallel_map(solve, _pieces(sizes, max_steps)))
    violation, intercept, loss, duality_gap, n_steps = found.T
    values = batch.joined.target - residual
    with np.errstate(over="ignore", invalid="ignore"):
        error = 4 * EPS * abs(source.diagonal).max() * np.sqrt(batch.per_problem(coef**2))
        squared_norm = batch.per_problem(coef * values).clip(min=0)
    is_solved = (violation <= tols) & (error <= TRUSTED_ERROR * tols) & np.isfinite(squared_norm)
    return BatchSolution(
        batch,
        coef,
        values,
        n_iter=n_steps.astype(int).clip(min=1),
        kkt_violation=np.maximum(violation, error),
        intercept=intercept,
        loss=loss,
        duality_gap=duality_gap,
        squared_norm=squared_norm,
        stop_reason=np.where(is_solved, StopReason.CONVERGED, StopReason.STEP_LIMIT),
        drift=np.zeros(len(batch)),
        weights=[None] * len(batch),
        has_exact_values=is_solved,
    )


def _pieces(sizes: np.ndarray, max_steps: np.ndarray) -> list[slice]:
    typical = float(np.mean(_TYPICAL_ENTRY * sizes**2 + _SHORTEST_STEP * sizes))
    worst = float(np.max(max_steps * np.maximum(sizes, _SHORTEST_STEP), initial=1))
    length = pieces(len(sizes), typical, fewest_rows=1)[0].stop
    return slices(len(sizes), min(length, _WORST_CASE * costs.LONGEST_PIECE / worst))


def tiny_squared_spans(source: RowSource, solution: BatchSolution, kappa: float) -> np.ndarray:
    """`free_set.squared_spans` for each entry, from a stored matrix, with NaN for None.

    Raises ``LinAlgError`` if the kernel is indefinite on any problem's free rows.
    """
    batch = solution.batch
    places = np.arange(batch.sizes.max())
    exists = places < batch.sizes[:, None]
    entries = np.where(exists, batch.starts[:-1, None] + places, 0)
    is_free = batch.joined.is_free(solution.coef)[entries] & exists
    rows = source.positions[batch.rows[entries]]

    def spans_of(part: slice) -> np.ndarray:
        assert source.matrix is not None
        K = source.matrix[rows[part, :, None], rows[part, None, :]]
        coef = solution.coef[entries[part]] * exists[part]
        return _stacked_spans(K, coef, is_free[part], kappa, batch.joined.has_intercept)

    parts = slices(len(batch), _STACKED_ENTRIES / len(places) ** 2)
    return np.concatenate(parallel_map(spans_of, parts))[exists]


def _stacked_spans(
    K: np.ndarray, coef: np.ndarray, is_free: np.ndarray, kappa: float, has_intercept: bool
) -> np.ndarray:
    """Rows that are not free stay in the system, as rows of the identity."""
    own = np.arange(K.shape[1])
    diagonal = K[:, own, own]
    n_free = is_free.sum(axis=1, keepdims=True)
    ridge = kappa / np.where(is_free, abs(coef), 1)
    jitter = SPAN_JITTER * (diagonal * is_free).sum(axis=1, keepdims=True) / n_free.clip(min=1)
    columns = K * is_free[:, :, None]
    system = columns * is_free[:, None, :]
    system[:, own, own] = np.where(is_free, diagonal + ridge + jitter, 1)
    whitening = np.linalg.inv(np.linalg.cholesky(system))

    z = whitening @ columns
    q_diagonal = (whitening**2).sum(axis=1)
    bounded = diagonal - (z**2).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if has_intercept:
            border = whitening @ is_free[:, :, None]
            border_norm = (border**2).sum(axis=1)
            q_diagonal -= (whitening * border).sum(axis=1) ** 2 / border_norm
            q_diagonal *= n_free > 1  # the affine hull of no rows is empty
            bounded += (1 - (z * border).sum(axis=1)) ** 2 / border_norm
        spans = np.where(is_free, 1 / np.maximum(q_diagonal, 0) - ridge, bounded)
    spans = np.where(coef != 0, spans.clip(min=0), 0)
    has_none = has_intercept & (n_free == 0) & coef.any(axis=1, keepdims=True)
    return np.where(has_none, np.nan, np.where(np.isnan(spans), np.inf, spans))
