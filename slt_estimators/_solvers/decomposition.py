"""Working-set decomposition: pick rows, let the compiled SMO solve that block, update the rest.

Shrinking is recursion. When few rows can still move, they become a problem of their own, and the
gradient of the others is brought up to date once, on return.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._gram.source import Gram
from .._gram.threads import checkpoint
from .._native import core
from .dual import DualProblem, Stopping

import os
P = dict(direct=400, least=192, most=1536, grow=2.0, inner=0.1, shrink=0.5, theta=1.0, sub=0.03, new=0.5)
P.update(eval(os.environ.get("P", "{}")))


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
    gram: Gram, problem: DualProblem, coef: np.ndarray, gradient: np.ndarray, tol: float, meter: Meter
) -> None:
    """Improve ``coef`` and ``gradient = target - K coef`` in place, until the gap is below tol.

    Also returns when the meter runs out, or when rounding leaves no step to take.
    """
    largest = int(min(P["most"], max(math.sqrt(0.15 * gram.budget / 8), 32)))
    if gram.n <= min(P["direct"], largest):
        _solve_block(gram.working_block(np.arange(gram.n)), problem, coef, gradient, tol, meter)
        return
    age = np.zeros(gram.n)
    while meter.running:
        rise, fall, top, bottom = problem.rates(coef, gradient)
        gap, before = top - bottom, meter.steps
        if not gap > tol:
            return
        meter.report(gap)
        urgency = np.maximum(rise - (top + bottom) / 2, (top + bottom) / 2 - fall)
        movable = urgency >= -P["theta"] * gap / 2
        n_movable = np.count_nonzero(movable)
        if meter.stopping.shrinking and not gram.holds_all and n_movable < P["shrink"] * gram.n:
            _shrink(gram, problem, coef, gradient, movable, max(tol, P["sub"] * gap), meter)
        else:
            rows = _choose(rise, fall, problem.free(coef), age, largest)
            age[rows] = meter.steps + 1
            moved = coef[rows]
            aim = max(0.9 * tol, P["inner"] * gap) if len(rows) < gram.n else tol
            _solve_block(gram.working_block(rows), problem.subset(rows), moved, gradient[rows], aim, meter)
            change = moved - coef[rows]
            coef[rows] = moved
            changed = np.flatnonzero(change)
            gradient -= gram.product(rows[changed], change[changed])
        if meter.steps == before:
            return


def _solve_block(
    block: np.ndarray,
    problem: DualProblem,
    coef: np.ndarray,
    gradient: np.ndarray,
    tol: float,
    meter: Meter,
) -> None:
    """Run SMO on a block in memory, in bursts that are short enough to interrupt."""
    burst = 1 + 10**8 // max(len(coef), 100) // (1 if core.__name__.endswith("compiled") else 100)
    while meter.running:
        allowed = min(burst, meter.limit - meter.steps)
        box = problem.lower, problem.upper
        steps = core.smo(block, coef, gradient, *box, problem.epsilon, problem.balanced, tol, allowed)
        meter.steps += steps
        if steps < allowed:
            return
        *_, top, bottom = problem.rates(coef, gradient)
        meter.report(top - bottom)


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


def _choose(
    rise: np.ndarray, fall: np.ndarray, free: np.ndarray, age: np.ndarray, largest: int
) -> np.ndarray:
    """Return the worst violators in each direction, with the free rows that were used last."""
    kept = np.flatnonzero(free)
    size = int(min(max(P["grow"] * len(kept), P["least"]), largest))
    if size >= 0.8 * len(rise) and len(rise) <= largest:
        return np.arange(len(rise))
    room = int(size * (1 - P["new"]))
    if len(kept) > room:
        kept = kept[np.argpartition(-age[kept], room)[:room]]
    chosen = np.zeros(len(rise), dtype=bool)
    chosen[kept] = True
    each = (size - len(kept)) // 2
    for cost in (-rise, fall.copy()):
        cost[chosen] = np.inf
        worst = np.argpartition(cost, each)[:each]
        chosen[worst[cost[worst] < np.inf]] = True
    return np.flatnonzero(chosen)
