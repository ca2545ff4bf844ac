"""Columns of dates and times, with their trend and their cycles."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from datetime import datetime, timedelta, timezone

import numpy as np

from .._runtime.stop import stoppable
from .quantities import QuantityReader
from .reader import Role
from .table import Column
from .timestamps import EPOCH, DayOrder, as_timestamp

#: In seconds.
_DAY = 86_400.0
#: In seconds.
_WEEK = 7 * _DAY
#: The mean Gregorian year, in seconds.
_YEAR = 365.2425 * _DAY
#: A cycle is used if the training rows span this share of it. Over less, it only repeats the trend.
_LEAST_SHARE_OF_CYCLE = 0.9
#: 1 January 1970 was a Thursday.
_FIRST_MONDAY = 4 * _DAY


class DateReader(QuantityReader):
    """Reads seconds since 1970, on one clock.

    Attributes
    ----------
    offset : float or None
        That clock's lead on UTC, if the training cells had a time zone. It is their largest, so
        that a local midnight stays on its own day in summer and in winter.
    is_day_first : bool or None
        How the training cells were read, if they spelt day and month as numbers before the year.
    periods : list of float
        The cycles, in seconds. Each gives a point on a circle.
    has_weekdays : bool
        Whether the day of the week is a number too, which sets the weekend apart.
    """

    kind = "date"
    _noun = "dates"

    def __init__(self, column: Column, is_ranked: bool) -> None:
        order = DayOrder.of(column.distinct)
        self.is_day_first = (
            False if order.is_day_first is None and order.ambiguous else order.is_day_first
        )
        self.offset = max(_offsets(self._timestamps(column)), default=None)
        seconds = self._fit(column, is_ranked)
        seconds = seconds[~np.isnan(seconds)]
        span = np.ptp(seconds) if len(seconds) else 0.0
        self.periods = [
            period
            for period in (_YEAR, _WEEK, _DAY)
            if span >= _LEAST_SHARE_OF_CYCLE * period and _varies_within(period, seconds)
        ]
        self.has_weekdays = _WEEK in self.periods
        self.roles += [Role.COORDINATE.value] * (2 * len(self.periods) + self.has_weekdays)

    def _timestamps(self, column: Column) -> list[datetime | None]:
        """Return that of each distinct cell."""
        order = DayOrder.of(column.distinct)
        is_day_first = self.is_day_first if order.is_day_first is None else order.is_day_first
        if is_day_first is None and order.ambiguous:
            raise ValueError(_ambiguity(column, order.ambiguous))
        return [as_timestamp(cell, bool(is_day_first)) for cell in stoppable(column.distinct)]

    def _seconds(self, timestamp: datetime | None) -> float:
        if timestamp is None:
            return math.nan
        lead = timestamp.utcoffset()
        shift = 0.0 if lead is None or self.offset is None else self.offset - lead.total_seconds()
        wall_clock = datetime.combine(timestamp.date(), timestamp.time())
        return (wall_clock - EPOCH).total_seconds() + shift

    def _parse(self, column: Column) -> np.ndarray:
        return np.array(list(map(self._seconds, self._timestamps(column))))[column.index]

    def tidy(self, column: Column, values: np.ndarray) -> np.ndarray:
        zone = None if self.offset is None else timezone(timedelta(seconds=self.offset))

        def spelt(seconds: Hashable) -> str | None:
            if not isinstance(seconds, float):
                return None
            return (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=zone).isoformat()

        return Column(column.name, values).map(spelt)

    def features(self, values: np.ndarray) -> np.ndarray:
        cycles = []
        for period in self.periods:
            angle = 2 * np.pi * (values % period) / period
            cycles += [np.cos(angle), np.sin(angle)]
        if self.has_weekdays:
            cycles.append(((values - _FIRST_MONDAY) % _WEEK // _DAY - 3) / 2)  # of unit variance
        return np.nan_to_num(np.column_stack([super().features(values), *cycles]))

    def warnings(self, column: Column, values: np.ndarray) -> Iterator[str]:
        yield from super().warnings(column, values)
        timestamps = [each for each in self._timestamps(column) if each is not None]
        offsets = _offsets(timestamps)
        has_lost_zone = bool(self.offset) and len(offsets) < len(timestamps)
        if has_lost_zone or (self.offset is None and any(offsets)):
            yield (
                f"{column} has a time zone in training or now, but not in both, so its times are "
                "read as the clock shows them. Give it a time zone both times, or neither."
            )

    def warnings_of_training(self, column: Column, values: np.ndarray) -> Iterator[str]:
        yield from super().warnings_of_training(column, values)
        order = DayOrder.of(column.distinct)
        if order.is_day_first is None and order.ambiguous:
            yield f"{_ambiguity(column, order.ambiguous)} Here the month is taken to come first."


def _ambiguity(column: Column, cell: str) -> str:
    return (
        f"{column} holds {cell!r}, in which the day or the month may come first. Convert it to "
        "dates, as with pandas.to_datetime and a format, or write the year first."
    )


def _offsets(timestamps: Sequence[datetime | None]) -> list[float]:
    leads = (each.utcoffset() for each in timestamps if each is not None)
    return [lead.total_seconds() for lead in leads if lead is not None]


def _varies_within(period: float, seconds: np.ndarray) -> bool:
    """Daily rows have no time of day, even where summer time gives them two."""
    return len(np.unique(seconds % period)) > 2
