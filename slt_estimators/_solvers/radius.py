"""Minimise the empirical risk in a ball, by finding the penalty whose solution has that radius."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def fit_in_ball(
    solve: Callable[[float], tuple[T, float]], radius: float, least: float, most: float, rtol: float
) -> tuple[T, bool]:
    """Return the fit of largest norm within ``radius``, and whether the constraint binds.

    ``solve(C)`` returns a fit and its norm, which does not fall as C grows. The fit at
    ``C = least`` must be inside the ball, and no C beyond ``most`` is tried.
    """
    aim = math.log(radius * (1 - rtol / 2))

    def attempt(log_c: float) -> tuple[T, float]:
        fit, norm = solve(math.exp(log_c))
        return fit, math.log(max(norm, 1e-300)) - aim

    low, end = math.log(least), math.log(most)
    inside, below = attempt(low)
    high = above = math.inf
    side = 0
    for _ in range(80):
        if below >= -rtol / 2 or high - low < 1e-12:
            break
        if high == math.inf:
            if low >= end:
                return inside, False
            trial = min(low + min(max(-below, 0.7), 2.8), end)
        else:
            trial = low + (high - low) * min(max(below / (below - above), 0.01), 0.99)
        fit, excess = attempt(trial)
        # False position; the Illinois rule halves the value at an end that keeps its place.
        if excess <= rtol / 2:
            low, inside, below, above = trial, fit, excess, above / (2 if side < 0 else 1)
            side = -1
        else:
            high, above = trial, excess
            below, side = min(below / (2 if side > 0 else 1), -rtol), 1
    return inside, True
