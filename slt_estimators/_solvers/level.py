"""Find the penalty at which a quantity that rises with it reaches a given level.

That turns a constraint into a penalty. The quantity is a norm for ``max_norm``, and one over the
share of support vectors for ``nu``. The search is by secants, on logarithmic scales.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

Fit = TypeVar("Fit")

#: A search raises C by at most this factor, and then takes the level to be out of reach.
RANGE_OF_C = 1e7
#: A search takes under ten trials, so this limit is met only where the quantity jumps.
_MOST_TRIALS = 80
#: One trial changes the penalty's logarithm by at most this, which is a factor of 16.
_LONGEST_STRIDE = 2.8


def find_level(
    measure: Callable[[np.ndarray], np.ndarray],
    level: float,
    first: np.ndarray,
    limits: tuple[np.ndarray | float, np.ndarray | float],
    rtol: float,
    slope: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Try penalties until each of several quantities is just below the level.

    Parameters
    ----------
    measure : callable
        From a penalty for each problem to its quantity. A NaN ends that problem's search.
    level : float
    first : ndarray of shape (n_problems,)
    limits : tuple
        The least and the greatest penalties to try.
    rtol : float
        The share of the level by which a quantity may fall short.
    slope : float or ndarray
        A guess of how fast the quantity's logarithm rises with the penalty's.

    Returns
    -------
    is_reached, first, slope : ndarray of shape (n_problems,)
        Whether the level lies within the limits, and where a finer search should start.
    """
    aim = math.log(level * (1 - rtol / 2))
    least, most = map(np.log, limits)
    at = np.log(first)
    slopes = slope * np.ones(len(at))
    low, high = np.full(len(at), -np.inf), np.full(len(at), np.inf)
    last, last_excess = at, high
    for _ in range(_MOST_TRIALS):
        with np.errstate(divide="ignore", invalid="ignore"):
            excess = np.log(measure(np.exp(at))) - aim
            secants = (excess - last_excess) / (at - last)
            low, high = np.where(excess < 0, at, low), np.where(excess > 0, at, high)
            middle = (low + high) / 2
        is_near = abs(excess) <= rtol / 2
        is_beyond = ~is_near & ((low >= most) | (high <= least))
        is_done = is_near | is_beyond | np.isnan(excess) | (high - low < rtol)
        # On a flat stretch the secant says nothing, so the strides grow.
        has_secant = (secants > 0) & (secants < np.inf)
        slopes = np.where(has_secant, secants, np.where(at == last, slopes, slopes / 4))
        trial = at - (excess / slopes).clip(-_LONGEST_STRIDE, _LONGEST_STRIDE)
        # Within a bracket, bisection takes over from a secant that leaves it or gains little.
        is_gaining = (low < trial) & (trial < high) & (abs(excess) < abs(last_excess) / 2)
        trial = np.where(np.isfinite(middle) & ~is_gaining, middle, trial).clip(least, most)
        if is_done.all():
            break
        last, last_excess, at = at, excess, np.where(is_done, at, trial)
    return (
        ~is_beyond,
        np.exp((at - is_near * np.nan_to_num(excess / slopes)).clip(least, most)),
        slopes,
    )


def fit_in_ball(
    solve: Callable[[float], tuple[Fit, float]],
    radius: float,
    least: float,
    most: float,
    rtol: float,
) -> tuple[Fit, bool]:
    """Return the fit of largest norm within ``radius``, and whether the constraint binds.

    ``solve(C)`` returns a fit and its norm. The fit at ``C = least`` must be inside the ball.
    """
    inside: Fit | None = None

    def norm_at(C: np.ndarray) -> np.ndarray:
        nonlocal inside
        fit, norm = solve(C.item())
        if inside is None or norm <= radius:
            inside = fit
        return np.array([norm])

    binds, *_ = find_level(norm_at, radius, np.array([least]), (least, most), rtol)
    return cast(Fit, inside), bool(binds.item())
