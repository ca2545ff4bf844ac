"""Working-set decomposition: pick rows, let the compiled SMO solve that block, update the rest.

Shrinking is recursion. When few rows can still move, they become a problem of their own, and the
gradient of the others is brought up to date once, on return.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._gram.source import BLOCK_SHARE, Gram
from .._gram.threads import checkpoint
from .._native import core
from .dual import DualProblem, Stopping

#: The rows of a working set. Descent is far quicker if it has room for all the free ones.
_FEWEST, _PER_FREE_ROW, _MOST = 224, 1.8, 3072
_SOLVED_WHOLE = 400


@dataclass
class Meter:
    """Counts SMO steps up to a limit, and passes progress on."""

    stopping: Stopping
    limit: int
    steps: int = 0
    stopped: bool = False

    @property
    def running(self) -> bool:
        return self.steps < self.limit and not self.stopped

    def report(self, gap: float) -> None:
        checkpoint()
        self.stopped |= self.stopping.report(gap, self.stopping.tol)


def descend(
    gram: Gram,
    problem: DualProblem,
    coef: np.ndarray,
    gradient: np.ndarray,
    tol: float,
    meter: Meter,
) -> None:
    """Improve ``coef`` and ``gradient = target - K coef`` in place, until the gap is below tol.

    Also returns when the meter runs out, or when rounding leaves no step to take.
    """
    largest = int(min(_MOST, max(math.sqrt(BLOCK_SHARE * gram.budget / 8), 32)))
    last_used, whole = np.zeros(gram.n), None
    while meter.running:
        gap, movable, n_movable, n_free = core.survey(problem, coef, gradient)
        if not gap > tol:
            return
        meter.report(gap)
        before, size = meter.steps, int(min(max(_PER_FREE_ROW * n_free, _FEWEST), largest))
        if whole is not None or gram.n <= min(max(_SOLVED_WHOLE, 1.25 * size), largest):
            rows = np.arange(gram.n)
            whole = gram.working_block(rows) if whole is None else whole
            changed, change = _run_smo(problem, whole, rows, coef, gradient, tol, meter)
            core.add_rows(whole, changed, -change, 0, gradient)
        elif meter.stopping.shrinking and not gram.holds_all and n_movable < 0.85 * gram.n:
            _shrink(gram, problem, coef, gradient, movable, tol, meter)
        else:
            kept = min(n_free, int(0.7 * size))
            rows = core.choose(problem, coef, gradient, last_used, before, kept, (size - kept) // 2)
            # A small block is solved well. Precision in a large one is dear, and soon undone.
            aim = max(0.9 * tol, min((size / 1800) ** 2, 0.2) * gap)
            moved = _run_smo(problem, gram.working_block(rows), rows, coef, gradient, aim, meter)
            gradient -= gram.product(*moved)
        if meter.steps == before:
            return


def _run_smo(
    problem: DualProblem,
    block: np.ndarray,
    rows: np.ndarray,
    coef: np.ndarray,
    gradient: np.ndarray,
    tol: float,
    meter: Meter,
) -> tuple[np.ndarray, np.ndarray]:
    """Take a burst of steps, short enough to interrupt. Return what changed, and by how much."""
    allowed = min(10**8 // max(len(rows), 100), meter.limit - meter.steps)
    steps, changed, change = core.smo(problem, block, rows, coef, gradient, tol, allowed)
    meter.steps += steps
    return changed, change


def _shrink(
    gram: Gram,
    problem: DualProblem,
    coef: np.ndarray,
    gradient: np.ndarray,
    movable: np.ndarray,
    tol: float,
    meter: Meter,
) -> None:
    rows, others = np.flatnonzero(movable), np.flatnonzero(~movable)
    inner_coef, inner_gradient = coef[rows], gradient[rows]
    descend(gram.subset(rows), problem.subset(rows), inner_coef, inner_gradient, tol, meter)
    change = inner_coef - coef[rows]
    changed = np.flatnonzero(change)
    coef[rows], gradient[rows] = inner_coef, inner_gradient
    gradient[others] -= gram.product(rows[changed], change[changed], others)
