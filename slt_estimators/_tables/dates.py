"""Columns of dates and times, with their trend and their cycles."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from datetime import datetime

import numpy as np

from .._runtime.stop import stoppable
from .date_spelling import REAL_YEARS, DateSpelling, wall_seconds
from .quantities import QuantityReader
from .reader import Role
from .table import Column
from .timestamps import has_unknown_zone

#: In seconds.
DAY = 86_400.0
#: In seconds.
WEEK = 7 * DAY
#: The mean Gregorian year, in seconds.
_YEAR = 365.2425 * DAY
#: The cycles that a date may have.
PERIODS = (_YEAR, WEEK, DAY)
#: A cycle is used if the training rows span this share of it. Over less, it only repeats the trend.
_LEAST_SHARE_OF_CYCLE = 0.9
#: A date with a trend is clipped this many times as far out. For evenly spread dates, the trend
#: then runs straight for three times their span, and levels off after seven.
_TREND_REACH = 4
#: 1 January 1970 was a Thursday.
FIRST_MONDAY = 4 * DAY
#: The start of `REAL_YEARS`, in seconds.
FIRST_REAL = wall_seconds(datetime(REAL_YEARS.start, 1, 1))
#: Their end.
LAST_REAL = wall_seconds(datetime(REAL_YEARS.stop, 1, 1))


class DateReader(QuantityReader):
    """Reads seconds since 1970, on the local clock.

    Attributes
    ----------
    spelling : DateSpelling
    limits : list of float
        What a date that stands for "always" becomes, and one that stands for "never". They lie well
        outside the training dates. It is empty if such dates stay as they are.
    periods : list of float
        The cycles, in seconds. Each gives a point on a circle.
    has_weekdays : bool
        Whether the day of the week is a number too, which sets the weekend apart.
    """

    kind = "date"
    _noun = "dates"

    def __init__(self, column: Column, is_ranked: bool) -> None:
        self.spelling, _ = DateSpelling.of(column.distinct)
        self.limits = []
        seconds = self._parse(column)
        seconds = seconds[(seconds >= FIRST_REAL) & (seconds < LAST_REAL)]
        span = float(np.ptp(seconds)) if len(seconds) else 0.0
        if len(seconds):
            margin = DAY * max(span // DAY, 1)
            ends = [seconds.min() - margin, seconds.max() + margin]
            self.limits = np.clip(ends, FIRST_REAL, LAST_REAL).tolist()
        self._fit(column, is_ranked)
        self.periods = [
            period
            for period in PERIODS
            if span >= _LEAST_SHARE_OF_CYCLE * period and _varies_within(period, seconds)
        ]
        self.has_weekdays = WEEK in self.periods
        self.roles += [Role.COORDINATE.value] * (2 * len(self.periods) + self.has_weekdays)

    def extend(self) -> None:
        """Leave later dates unclipped for several times the training span, so a trend goes on."""
        span = np.ptp(self.limits) / 3  # the limits lie one span beyond each end
        if span / self.unit <= 2 * self.linear_up_to * self.deviation:  # so none is an outlier
            self.linear_up_to *= _TREND_REACH
            self.saturation *= _TREND_REACH

    def _parse(self, column: Column) -> np.ndarray:
        spelling = self.spelling
        seconds = column.map(lambda cell: spelling.seconds(spelling.read(cell)[0]), float)
        if self.limits:
            seconds[seconds < FIRST_REAL], seconds[seconds >= LAST_REAL] = self.limits
        return seconds

    def tidy(self, column: Column, values: np.ndarray) -> np.ndarray:
        """Dates are kept as text, so that a model's ``kernel_`` reads its own stored rows.

        A bare number of seconds would be read as a Unix time in UTC, or not at all.
        """

        def spelt(seconds: Hashable) -> str | None:
            return self.spelling.write(seconds) if isinstance(seconds, float) else None

        return Column(column.name, values).map(spelt)

    def features(self, values: np.ndarray) -> np.ndarray:
        cycles = []
        for period in self.periods:
            angle = 2 * np.pi * (values % period) / period
            cycles += [np.cos(angle), np.sin(angle)]
        if self.has_weekdays:
            cycles.append(((values - FIRST_MONDAY) % WEEK // DAY - 3) / 2)  # of unit variance
        return np.nan_to_num(np.column_stack([super().features(values), *cycles]))

    def warnings(self, column: Column, values: np.ndarray) -> Iterator[str]:
        yield from super().warnings(column, values)
        found = {cell: self.spelling.read(cell) for cell in stoppable(column.distinct)}
        if guessed := [cell for cell, (_, is_guess) in found.items() if is_guess]:
            yield self._of_guess(column, guessed[0])
        offsets = {
            each.utcoffset() for each, _ in found.values() if each and each.year in REAL_YEARS
        }
        known = self.spelling.offsets
        has_lost_zone = None in offsets and (any(known) or any(map(has_unknown_zone, found)))
        if has_lost_zone if known else any(offsets):
            yield (
                f"{column} has a time zone in training or now, but no known one in both, so its "
                "times are read as the clock shows them. Give it an offset both times, or never."
            )

    def warnings_of_training(self, column: Column, values: np.ndarray) -> Iterator[str]:
        yield from super().warnings_of_training(column, values)
        if self.spelling.order and (guessed := DateSpelling.of(column.distinct)[1]) is not None:
            yield self._of_guess(column, guessed)

    def _of_guess(self, column: Column, cell: Hashable) -> str:
        return (
            f"{column} holds {cell!r}, in which the day or the month may come first. It is read as "
            f"{self.spelling.read(cell)[0]:%Y-%m-%d}. Convert it to dates, as with "
            "pandas.to_datetime and a format, or write the year first."
        )


def _varies_within(period: float, seconds: np.ndarray) -> bool:
    """Daily rows have no time of day, even where summer time gives them two."""
    return len(np.unique(seconds % period)) > 2
