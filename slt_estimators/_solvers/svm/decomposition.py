"""Working-set decomposition: pick rows, let the compiled SMO solve that block, update the rest.

Shrinking is recursion. When few rows can still move, they become a problem of their own, and the
residual of the others is brought up to date once, on return.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._gram.matrix import Gram
from ..._native import core
from ..._native.operands import PANEL
from ..._runtime import costs
from ..._runtime.memory import WORKING_SHARE
from ..._runtime.stop import checkpoint
from ..stopping import Stopping
from .dual import Iterate
from .newton import NewtonSchedule

#: A problem that is larger than its working set by at most this factor is solved as one block.
_NEARLY_WHOLE = 1.25
#: A larger one is too, if this share of its rows is free. Working sets would pass those back and
#: forth.
_MOSTLY_FREE = 0.7
#: A working set has at most this many rows for each that can move. The spare ones soon may.
_ROWS_PER_MOVABLE_ROW = 1.1
#: A working set that cannot hold the free rows soon stops using most of its block. It is then cut
#: to this many rows for each that changed.
_ROWS_PER_CHANGED_ROW = 2
#: The most of a working set that goes to free rows. The rest goes to the worst violators.
_FREE_SHARE = 0.5
#: A working set, or a descent in float32, is solved to this share of tol. The update of the other
#: rows, or the check in float64, then rarely finds more to do.
BELOW_TOL = 0.9
#: A block is solved only to a share of the whole violation: the square of its rows over this
#: number. Precision in a large block is expensive, and soon undone.
_UNSOLVED_BLOCK_ROWS = 1800
#: That share is at most this.
_LOOSEST_BLOCK = 0.2
#: That share is multiplied by this once the block holds every row that can move.
_SETTLED_BLOCK = 0.05
#: The nanoseconds of an SMO step, for each byte in a row of the block. Times come from this model
#: and never from a clock, so that a fit can be repeated exactly.
_STEP_TIME_PER_BYTE = 0.15
#: A step never takes less time than it does on a block of this many rows.
_STEP_OVERHEAD_ROWS = 300


@dataclass
class StepCounter:
    """Counts SMO steps up to a limit, and passes progress on."""

    stopping: Stopping
    limit: int
    n_steps: int = 0
    interrupted: bool = False

    @property
    def may_continue(self) -> bool:
        return self.n_steps < self.limit and not self.interrupted

    def report(self, kkt_violation: float) -> None:
        checkpoint()
        self.interrupted |= self.stopping.report(kkt_violation, self.stopping.tol)


def descend(point: Iterate, tol: float, counter: StepCounter) -> None:
    """Take SMO steps, and Newton steps where they are slow, until the KKT violation is ``tol``.

    Also returns when the counter runs out, or when rounding leaves no step to take.
    """
    gram = point.gram
    last_used = np.zeros(gram.n)
    whole_block = None
    n_changed = gram.n
    newton = NewtonSchedule(gram)
    while counter.may_continue:
        status = core.kkt_status(point.problem, point.coef, point.residual)
        violation, is_movable, n_movable, n_free = status
        if not violation > tol:
            return
        if whole_block is None and newton.is_due(n_free):
            newton.take_step(point, violation)
            continue
        counter.report(violation)
        steps_before = counter.n_steps
        size = _working_set_size(gram, n_free, n_movable, n_changed)
        may_shrink = counter.stopping.shrinking and not gram.holds_all

        if whole_block is None and _is_solved_whole(gram, size, n_free):
            whole_block = gram.working_block(np.arange(gram.n))
        if whole_block is not None:
            changed, change = _run_smo(point, whole_block, np.arange(gram.n), tol, counter)
            core.add_rows(whole_block, changed, -change, 0, point.residual)
        elif may_shrink and n_movable < costs.SHRINKING_SHARE * gram.n:
            _descend_on_subset(point, is_movable, tol, counter)
        else:
            rows = _select_working_set(point, size, n_free, last_used, steps_before)
            looseness = min((size / _UNSOLVED_BLOCK_ROWS) ** 2, _LOOSEST_BLOCK)
            if n_movable <= size:
                looseness *= _SETTLED_BLOCK
            block_tol = max(BELOW_TOL * tol, looseness * violation)
            n_changed = _descend_on_block(point, rows, block_tol, counter, newton, n_free)
        if counter.n_steps == steps_before:
            return


def _working_set_size(gram: Gram, n_free: int, n_movable: int, n_changed: int) -> int:
    """``n_changed`` counts the rows that the last working set moved."""
    largest = _largest_working_set(gram)
    wanted = min(costs.WORKING_ROWS_PER_FREE_ROW * n_free, _ROWS_PER_MOVABLE_ROW * n_movable)
    if n_free > largest:
        wanted = min(wanted, _ROWS_PER_CHANGED_ROW * n_changed)
    smallest = max(math.sqrt(costs.ROUND_OVERHEAD / gram.evaluator.cost), PANEL)
    return int(min(max(wanted, smallest), largest))


def _is_solved_whole(gram: Gram, size: int, n_free: int) -> bool:
    """A whole block is computed only once, but its steps never get shorter as rows settle.

    Where most rows are free, the fit is 1.25 to 1.4 times as fast.
    """
    largest_set = _largest_working_set(gram)
    if gram.evaluator.cost <= costs.CHEAP_KERNEL and gram.n <= largest_set:
        return gram.n <= costs.WHOLE_GRAM_ROWS
    is_small = gram.n <= min(max(costs.WHOLE_GRAM_ROWS, _NEARLY_WHOLE * size), largest_set)
    return is_small or (n_free >= _MOSTLY_FREE * gram.n and gram.fits_whole)


def _largest_working_set(gram: Gram) -> int:
    that_fits = math.sqrt(WORKING_SHARE * gram.budget / gram.dtype.itemsize)
    return int(min(costs.LARGEST_WORKING_SET, max(that_fits, PANEL)))


def _select_working_set(
    point: Iterate, size: int, n_free: int, last_used: np.ndarray, now: int
) -> np.ndarray:
    n_kept = min(n_free, int(_FREE_SHARE * size))
    n_each_way = (size - n_kept) // 2
    return core.select_working_set(
        point.problem, point.coef, point.residual, last_used, now, n_kept, n_each_way
    )


def _descend_on_block(
    point: Iterate,
    rows: np.ndarray,
    tol: float,
    counter: StepCounter,
    newton: NewtonSchedule,
    n_free: int,
) -> int:
    """Optimise a working set until a Newton step is due, and return how many rows changed."""
    block = point.gram.working_block(rows)
    steps_before = counter.n_steps
    changed, change = _run_smo(point, block, rows, tol, counter, newton.time_between_steps(n_free))
    newton.smo_time += (counter.n_steps - steps_before) * _step_time(block)
    del block  # the product may need its memory
    point.residual -= point.gram.product(changed, change)
    return len(changed)


def _step_time(block: np.ndarray) -> float:
    return _STEP_TIME_PER_BYTE * block.itemsize * max(len(block), _STEP_OVERHEAD_ROWS)


def _run_smo(
    point: Iterate,
    block: np.ndarray,
    rows: np.ndarray,
    tol: float,
    counter: StepCounter,
    most_time: float = math.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Take a burst of steps, short enough to interrupt. Return what changed, and by how much."""
    burst = math.ceil(min(most_time, costs.LONGEST_PIECE) / _step_time(block))
    allowed = min(burst, counter.limit - counter.n_steps)
    n_steps, changed, change = core.smo(
        point.problem, block, rows, point.coef, point.residual, tol, allowed
    )
    counter.n_steps += n_steps
    return changed, change


def _descend_on_subset(
    point: Iterate, is_movable: np.ndarray, tol: float, counter: StepCounter
) -> None:
    rows = np.flatnonzero(is_movable)
    others = np.flatnonzero(~is_movable)
    inner = point.subset(rows)
    descend(inner, tol, counter)
    inner.gram.release()
    change = inner.coef - point.coef[rows]
    changed = np.flatnonzero(change)
    point.coef[rows] = inner.coef
    point.residual[rows] = inner.residual
    point.residual[others] -= point.gram.product(rows[changed], change[changed], others)
