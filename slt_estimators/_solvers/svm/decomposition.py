"""Working-set decomposition: pick rows, let the compiled SMO solve that block, update the rest.

Shrinking is recursion. When few rows can still move, they become a problem of their own, and the
residual of the others is brought up to date once, on return.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._gram.matrix import BLOCK_SHARE, Gram
from ..._native import core
from ..._native.operands import PANEL
from ..._runtime import costs
from ..._runtime.threads import checkpoint
from ..stopping import Stopping
from .dual import DualProblem

#: A problem that is at most this much larger than its working set is solved as one block.
_NEARLY_WHOLE = 1.25
#: So is a larger one with this share of free rows, which working sets would pass back and forth.
_MOSTLY_FREE = 0.7
#: The most of a working set that goes to free rows. The rest goes to the worst violators.
_FREE_SHARE = 0.7
#: A block is solved to a little below tol, so that its updates do not undo that at once.
_BELOW_TOL = 0.9
#: A block is solved to a share of the whole violation, which grows with the square of its size up
#: to a limit: precision in a large block is expensive, and soon undone.
_UNSOLVED_BLOCK_ROWS = 1800
_LOOSEST_BLOCK = 0.2
#: That share falls by this factor once the block has room for every row that can move.
_SETTLED_BLOCK = 0.05
#: An SMO step costs about a nanosecond for each row, and never less than for so many.
_STEP_OVERHEAD_ROWS = 100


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


@dataclass
class Iterate:
    """A feasible point, which is improved in place.

    Attributes
    ----------
    coef, residual : ndarray of shape (n,)
        c, and ``target - K c``.
    """

    gram: Gram
    problem: DualProblem
    coef: np.ndarray
    residual: np.ndarray

    def refresh(self) -> None:
        """Compute the residual afresh, without the rounding errors of its updates."""
        self.residual = self.problem.target - self.gram.times(self.coef)


def descend(point: Iterate, tol: float, counter: StepCounter) -> None:
    """Take SMO steps until the KKT violation is at most ``tol``.

    Also returns when the counter runs out, or when rounding leaves no step to take.
    """
    gram = point.gram
    largest_set = _largest_working_set(gram)
    last_used = np.zeros(gram.n)
    whole_block = None
    while counter.may_continue:
        status = core.kkt_status(point.problem, point.coef, point.residual)
        violation, is_movable, n_movable, n_free = status
        if not violation > tol:
            return
        counter.report(violation)
        steps_before = counter.n_steps
        wanted = max(costs.WORKING_ROWS_PER_FREE_ROW * n_free, costs.SMALLEST_WORKING_SET)
        size = int(min(wanted, largest_set))
        is_small = gram.n <= min(max(costs.WHOLE_GRAM_ROWS, _NEARLY_WHOLE * size), largest_set)
        is_mostly_free = n_free >= _MOSTLY_FREE * gram.n and gram.fits_whole
        may_shrink = counter.stopping.shrinking and not gram.holds_all

        if whole_block is None and (is_small or is_mostly_free):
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
            block_tol = max(_BELOW_TOL * tol, looseness * violation)
            changed, change = _run_smo(point, gram.working_block(rows), rows, block_tol, counter)
            point.residual -= gram.product(changed, change)
        if counter.n_steps == steps_before:
            return


def _largest_working_set(gram: Gram) -> int:
    that_fits = math.sqrt(BLOCK_SHARE * gram.budget / gram.dtype.itemsize)
    return int(min(costs.LARGEST_WORKING_SET, max(that_fits, PANEL)))


def _select_working_set(
    point: Iterate, size: int, n_free: int, last_used: np.ndarray, now: int
) -> np.ndarray:
    n_kept = min(n_free, int(_FREE_SHARE * size))
    n_each_way = (size - n_kept) // 2
    return core.select_working_set(
        point.problem, point.coef, point.residual, last_used, now, n_kept, n_each_way
    )


def _run_smo(
    point: Iterate, block: np.ndarray, rows: np.ndarray, tol: float, counter: StepCounter
) -> tuple[np.ndarray, np.ndarray]:
    """Take a burst of steps, short enough to interrupt. Return what changed, and by how much."""
    burst = int(costs.LONGEST_PIECE) // max(len(rows), _STEP_OVERHEAD_ROWS)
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
    inner = Iterate(
        point.gram.subset(rows), point.problem.subset(rows), point.coef[rows], point.residual[rows]
    )
    descend(inner, tol, counter)
    inner.gram.release()
    change = inner.coef - point.coef[rows]
    changed = np.flatnonzero(change)
    point.coef[rows] = inner.coef
    point.residual[rows] = inner.residual
    point.residual[others] -= point.gram.product(rows[changed], change[changed], others)
