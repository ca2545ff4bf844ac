"""Nested intervals for one target, which follow its skew.

y is mapped to a scale z on which its errors are more even. There it has a centre m(x) and a spread
s(x), and ``(z - m) / s`` has a shape, which is mapped to a normal score. The interval of size t
holds every y whose score is within t of 0, so its two tails are about equal.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._fences import Fences
from .._runtime.linalg import ROUNDING
from .._state import Versioned
from .local_features import AdditiveRidge

#: The spread is fitted to the square roots of the errors' sizes, which are nearly normal. The fit
#: is held above this share of their mean, or a row could get an interval of no width.
_LEAST_ROOT = 0.35
#: A map of y is interpolated between this many of y's quantiles.
_N_KNOTS = 200
#: The shape of the errors is measured at these quantiles, and at their mirror images.
_TAILS = np.array([0.005, 0.025, 0.05, 0.1, 0.25])
#: A quantile is used only if at least this many rows lie beyond it.
_ROWS_BEYOND = 5
#: With this many rows, the shape keeps half of the asymmetry that it shows. The rest may be chance.
_HALF_TRUSTED_ROWS = 60
#: A shift of the centre, or another map of y, must gain this share. Less is likely to be chance.
_LEAST_GAIN = 0.02
#: Bands are compared by their interval scores with these shares of misses.
_COMPARED_MISSES = (0.05, 0.1, 0.2)


@dataclass(frozen=True)
class RisingLine(Versioned):
    """Straight between knots that rise strictly, and beyond them at these two slopes."""

    x: np.ndarray
    y: np.ndarray
    slopes: np.ndarray

    @classmethod
    def through(cls, x: np.ndarray, y: np.ndarray) -> RisingLine:
        """Knots that do not rise are dropped. The outer slopes are those of the outer tenths."""
        x, y = np.array([x, y])[:, np.isfinite(x) & np.isfinite(y)]
        rises = np.ones(len(x), dtype=bool)
        rises[1:] = (x[1:] > np.maximum.accumulate(x)[:-1]) & (
            y[1:] > np.maximum.accumulate(y)[:-1]
        )
        x, y = x[rises], y[rises]
        if len(x) < 2:
            return cls(np.append(x, 0)[:1], np.append(y, 0)[:1], np.ones(2))
        reach = max(len(x) // 10, 1)
        inner, outer = [reach, -1 - reach], [0, -1]
        return cls(x, y, (y[outer] - y[inner]) / (x[outer] - x[inner]))

    def __call__(self, at: np.ndarray) -> np.ndarray:
        below = self.slopes[0] * np.minimum(at - self.x[0], 0)
        return (
            np.interp(at, self.x, self.y) + below + self.slopes[1] * np.maximum(at - self.x[-1], 0)
        )

    @property
    def inverse(self) -> RisingLine:
        return RisingLine(self.y, self.x, 1 / self.slopes)


class Place(NamedTuple):
    """The centre and the spread of z at some rows, and the ends of the least interval there."""

    centre: np.ndarray
    spread: np.ndarray
    core: np.ndarray


@dataclass(frozen=True)
class Band(Versioned):
    """Saved with a search.

    Attributes
    ----------
    to_z : RisingLine
    shift, root_spread : ndarray
        The weights and the intercept of what is added to the prediction's z, and of the root of s.
    least_root : float
    to_score : RisingLine
    least : float
        0 for a target that was never negative, and otherwise minus infinity.
    is_whole : bool
        Whether it was always a whole number, as the ends then are.
    rounding : float
    """

    to_z: RisingLine
    shift: np.ndarray
    root_spread: np.ndarray
    least_root: float
    to_score: RisingLine
    least: float
    is_whole: bool
    rounding: float

    def place(self, features: np.ndarray, predictions: np.ndarray) -> Place:
        shift, root = (features @ each[:-1] + each[-1] for each in (self.shift, self.root_spread))
        spread = np.maximum(root, self.least_root) ** 2
        return Place(self.to_z(predictions) + shift, spread, self.core(predictions))

    def core(self, predictions: np.ndarray) -> np.ndarray:
        """Return the ends that even the least interval reaches, of shape (n, 2)."""
        if self.is_whole:
            return np.column_stack([np.floor(predictions), np.ceil(predictions)])
        return np.column_stack([predictions, predictions])

    def scores(self, place: Place, y: np.ndarray) -> np.ndarray:
        """Return the least size at which `ends` holds each y."""
        below, above = (np.floor(y), np.ceil(y)) if self.is_whole else (y, y)
        low, high = (
            self.to_score((self.to_z(each) - place.centre) / place.spread)
            for each in (below, above)
        )
        is_reached = (y >= self.least) & np.isfinite(place.centre)
        to_reach_down = np.where(y < place.core[:, 0], -low, 0)
        to_reach_up = np.where((y > place.core[:, 1]) & (y > self.least), high, 0)
        return np.where(is_reached, np.maximum(to_reach_down, to_reach_up).clip(0), np.inf)

    def ends(self, place: Place, size: float | np.ndarray) -> np.ndarray:
        """Return the lower and the upper ends, of shape (n, 2). They are closed."""
        steps = self.to_score.inverse(np.multiply.outer(size, [-1, 1]))
        z = place.centre[:, None] + place.spread[:, None] * steps
        ends = self.to_z.inverse(z + self.rounding * np.diff(z) * [-1, 1])
        ends += 4 * np.spacing(abs(ends)) * [-1, 1]
        if self.is_whole:  # where no whole number lies between them, this takes the two around
            ends = np.sort(np.column_stack([np.ceil(ends[:, 0]), np.floor(ends[:, 1])]))
        ends[:, 0] = np.minimum(ends[:, 0], place.core[:, 0])
        ends[:, 1] = np.maximum(ends[:, 1], place.core[:, 1])
        is_known = np.isfinite(ends).all(axis=1, keepdims=True)
        return np.where(is_known, ends.clip(self.least), [-np.inf, np.inf])


def fit_band(
    ridge: AdditiveRidge,
    predictions: np.ndarray,
    y: np.ndarray,
    own_map: Callable[[np.ndarray], np.ndarray],
    is_forecast: bool,
) -> tuple[Band, np.ndarray]:
    """Return the best band for left-out predictions, and those rows' left-out scores.

    ``own_map`` is the monotone map of y under which the model was fitted. A forecast's band is
    symmetric around it: that the last stretch came out too high says little of the next.
    """
    knots = np.unique(np.quantile(y, np.linspace(0, 1, _N_KNOTS), method="nearest"))
    own = own_map(knots)
    maps = [own * (-1 if own[-1] < own[0] else 1)]
    if knots[0] >= 0 and len(knots) > 2:
        maps += [
            np.sqrt(knots),
            np.log(knots + np.quantile(y[y > 0], _TAILS[-2]) * (knots[0] == 0)),
        ]
    fits = [_fit_on(RisingLine.through(knots, z), ridge, predictions, y, is_forecast) for z in maps]
    losses = np.array([_interval_score(band, place, y) for band, place in fits])
    losses[0] *= 1 - _LEAST_GAIN
    band, place = fits[int(losses.argmin())]
    return band, band.scores(place, y)


def _within_fences(values: np.ndarray) -> np.ndarray:
    fences = Fences.around(values[:, None], np.ones(len(values)))
    return values.clip(fences.median - fences.distance, fences.median + fences.distance)


def _fit_on(
    to_z: RisingLine,
    ridge: AdditiveRidge,
    predictions: np.ndarray,
    y: np.ndarray,
    is_forecast: bool,
) -> tuple[Band, Place]:
    errors = to_z(y) - to_z(predictions)
    shift, shifts = ridge.fit(_within_fences(errors) * (not is_forecast), _LEAST_GAIN)
    roots = np.sqrt(_within_fences(abs(errors - shifts)))
    root_spread, left_out_roots = ridge.fit(roots)
    least_root = float(_LEAST_ROOT * roots.mean()) or 1.0
    spread = np.maximum(left_out_roots, least_root) ** 2
    scaled = (errors - shifts) / spread
    to_score = _shape_of(np.r_[scaled, -scaled] if is_forecast else scaled)
    least = 0.0 if y.min() >= 0 else -np.inf
    is_whole = not (y % 1).any()
    band = Band(to_z, shift, root_spread, least_root, to_score, least, is_whole, ROUNDING)
    return band, Place(to_z(predictions) + shifts, spread, band.core(predictions))


def _shape_of(errors: np.ndarray) -> RisingLine:
    tails = _TAILS[(_TAILS * len(errors) >= _ROWS_BEYOND) | (_TAILS[-1] == _TAILS)]
    levels = np.concatenate([tails, [0.5], 1 - tails[::-1]])
    found = np.quantile(errors, levels)
    mirrored = 2 * np.median(errors) - found[::-1]
    trust = len(errors) / (len(errors) + _HALF_TRUSTED_ROWS)
    knots = found + (1 - trust) / 2 * (mirrored - found)
    if knots[0] == knots[-1]:
        return RisingLine.through(knots[:1], np.zeros(1))
    return RisingLine.through(knots, ndtri(levels))


def _interval_score(band: Band, place: Place, y: np.ndarray) -> float:
    """Return the width, plus each miss over half the share of misses (Winkler's score)."""
    scores = band.scores(place, y)
    total = np.zeros(len(y))
    for share in _COMPARED_MISSES:
        low, high = band.ends(place, float(np.quantile(scores, 1 - share))).T
        total += high - low + 2 / share * (np.maximum(low - y, 0) + np.maximum(y - high, 0))
    return float(total.mean())
