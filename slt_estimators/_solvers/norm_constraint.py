"""Minimise the empirical risk in a ball, by finding the penalty whose solution has that radius."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

Fit = TypeVar("Fit")

#: The search for a norm raises C by at most this factor, and then takes the constraint to be slack.
RANGE_OF_C = 1e7
#: False position takes about ten trials, so this limit is met only where the norm jumps.
_MOST_TRIALS = 80
#: Until the radius is passed, each trial raises ln C by at least this, which doubles C.
_SHORTEST_STRIDE = 0.7
#: It raises ln C by at most this, a factor of 16 in C.
_LONGEST_STRIDE = 2.8
#: A trial stays this share of the bracket away from either end, so that the bracket always shrinks.
_MARGIN = 0.01
#: The search ends when the bracket on ln C is this narrow.
_CLOSED = 1e-12


def fit_in_ball(
    solve: Callable[[float], tuple[Fit, float]],
    radius: float,
    least: float,
    most: float,
    rtol: float,
) -> tuple[Fit, bool]:
    """Return the fit of largest norm within ``radius``, and whether the constraint binds.

    Parameters
    ----------
    solve : callable
        ``solve(C)`` returns a fit and its norm, which does not fall as C grows.
    radius : float
    least, most : float
        The fit at ``C = least`` must be inside the ball. No C beyond ``most`` is tried.
    rtol : float
        The share of the radius by which the norm may fall short.
    """
    aim = math.log(radius * (1 - rtol / 2))

    def attempt(log_c: float) -> tuple[Fit, float]:
        fit, norm = solve(math.exp(log_c))
        return fit, math.log(max(norm, 1e-300)) - aim

    end = math.log(most)
    low = math.log(least)
    high = math.inf
    inside, excess_at_low = attempt(low)
    excess_at_high = math.inf
    last_moved = None
    for _ in range(_MOST_TRIALS):
        if excess_at_low >= -rtol / 2 or high - low < _CLOSED:
            break
        if high < math.inf:
            position = excess_at_low / (excess_at_low - excess_at_high)
            trial = low + (high - low) * min(max(position, _MARGIN), 1 - _MARGIN)
        elif low < end:
            stride = min(max(-excess_at_low, _SHORTEST_STRIDE), _LONGEST_STRIDE)
            trial = min(low + stride, end)
        else:
            return inside, False

        # False position. The Illinois rule halves the value at an end that keeps its place.
        fit, excess = attempt(trial)
        if excess <= rtol / 2:
            low = trial
            inside = fit
            excess_at_low = excess
            if last_moved == "low":
                excess_at_high /= 2
            last_moved = "low"
        else:
            high = trial
            excess_at_high = excess
            if last_moved == "high":
                excess_at_low /= 2
            excess_at_low = min(excess_at_low, -rtol)
            last_moved = "high"
    return inside, True
