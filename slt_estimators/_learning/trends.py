"""Find the dates along which the targets have a steady trend.

Every other term of a learned kernel is bounded, so its forecasts go flat. A trend gets a linear
term. Part of a season rises too, so the line must rule that out, and prove itself as a forecast.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple, cast

import numpy as np

from .._tables.dates import PERIODS, DateReader
from .._tables.encoder import TableEncoder
from .._tables.reader import Role

#: The line must win each forecast of the stretch between two of these quantiles of the dates.
_CUTS = (1 / 2, 4 / 6, 5 / 6, 1.0)
#: Its rival is the mean of this share of the rows, just before that stretch.
_RECENT_SHARE = 1 / 6
#: With fewer different dates than this, each stretch would have only one or two.
_FEWEST_DATES = 18
#: A line rules out a season if its squared errors are smaller by this many times their mean.
#: That is a likelihood ratio of about 7.
_CLEAR_LEAD = 4.0
#: The ridge on the other features, for each row. It leaves the line whatever both could explain.
_RIDGE = 0.01
#: Beside more features than this, no line is looked for. The ridge takes time as their cube.
_MOST_FEATURES = 1000


class Trend(NamedTuple):
    """A date's feature, and each target's slope in it."""

    feature: int
    slopes: np.ndarray


def find_trends(
    encoder: TableEncoder, features: np.ndarray, Y: np.ndarray, weight: np.ndarray
) -> list[Trend]:
    """Return the trend of each date that has one."""
    is_date = np.array([kind == "date" for kind in encoder.kinds])[encoder.columns]
    times = np.flatnonzero(is_date & (encoder.roles == Role.VALUE))
    if not len(times) or features.shape[1] > min(_MOST_FEATURES, len(features) / 2):
        return []
    X, Y = (each - np.average(each, axis=0, weights=weight) for each in (features, Y))
    weighted = X.T * weight / weight.sum()
    covariance = weighted @ X
    found = []
    for time in times[[len(np.unique(features[:, each])) >= _FEWEST_DATES for each in times]]:
        ridges = np.full(X.shape[1], _RIDGE)
        ridges[time] = 0
        coef = np.linalg.solve(covariance + np.diag(ridges), weighted @ Y)
        series = Y - X @ coef + np.outer(X[:, time], coef[time])
        reader = cast(DateReader, encoder.readers[encoder.columns[time]])
        seconds = X[:, time] * reader.deviation * reader.unit
        longer_cycles = (period for period in PERIODS if np.ptp(seconds) < period)
        is_season = any(_may_be_season(seconds / each, series, weight) for each in longer_cycles)
        if not is_season and _line_forecasts_better(seconds, series, weight):
            found.append(Trend(int(time), coef[time]))
    return found


def _line_forecasts_better(times: np.ndarray, Y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether a line through the past beats its latest level, on every stretch that follows."""
    for start, stop in itertools.pairwise(_CUTS):
        recent, now, end = np.quantile(np.unique(times), [start - _RECENT_SHARE, start, stop])
        past, future = times <= now, (now < times) & (times <= end)
        latest = past & (times >= recent)
        slopes, intercepts = np.polyfit(times[past], Y[past], 1, w=weight[past] ** 0.5)
        line = np.outer(times[future], slopes) + intercepts
        level = np.average(Y[latest], axis=0, weights=weight[latest])
        by_line, by_level = (weight[future] @ (Y[future] - each) ** 2 for each in (line, level))
        if by_line.sum() >= by_level.sum():
            return False
    return True


def _may_be_season(turns: np.ndarray, Y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether part of one cycle fits as well as a line, and would soon leave the line behind.

    ``turns`` are the times, in cycles. The two are compared half their span beyond the last.
    """
    last = turns.max()
    at = np.append(turns, [last, last + np.ptp(turns) / 2])
    root = weight[:, None] ** 0.5

    def fit(*columns: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the squared error, and the rise from the last time to the one beyond."""
        design = np.column_stack([np.ones(len(at)), *columns])
        fitted = design @ np.linalg.lstsq(root * design[:-2], root * Y, rcond=None)[0]
        return float(((root * (fitted[:-2] - Y)) ** 2).sum()), fitted[-1] - fitted[-2]

    of_line, line_rise = fit(at / np.ptp(turns))
    of_cycle, cycle_rise = fit(np.cos(2 * np.pi * at), np.sin(2 * np.pi * at))
    fits_as_well = of_cycle < of_line * (1 + _CLEAR_LEAD / len(Y))
    return fits_as_well and bool(2 * cycle_rise @ line_rise < line_rise @ line_rise)
