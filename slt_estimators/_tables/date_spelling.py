"""How a column writes its dates. That is settled at fit, and then each cell is read on its own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np

from .._runtime.stop import stoppable
from .._state import Versioned
from .timestamps import EPOCH, ORDERS, readings

#: Years outside this range stand for "never" or "always". It ends before pandas's last timestamp.
REAL_YEARS = range(1000, 2262)
#: Years of two digits are put in the century that brings their middle closest to this year.
_USUAL_YEAR = 1995
#: An order of day and month is the column's if it spaces the dates this many times as evenly.
_MORE_EVEN = 5.0
#: In "21/03/25", the year comes first only if the last field takes more than this many values.
_MANY_YEARS = 20
#: Offsets that differ by at most this many seconds are one place's, in winter and in summer.
_SUMMER_TIME = 3600.0
#: The length of `DateSpelling.daily_offsets`, where those differ.
_DAYS_IN_LEAP_YEAR = 366


def wall_seconds(timestamp: datetime) -> float:
    """Return the seconds from 1970 to what the timestamp's own clock shows."""
    return (datetime.combine(timestamp.date(), timestamp.time()) - EPOCH).total_seconds()


def _lead(timestamp: datetime) -> float | None:
    offset = timestamp.utcoffset()
    return None if offset is None else offset.total_seconds()


@dataclass(frozen=True)
class DateSpelling(Versioned):
    """Saved with a column's reader.

    Attributes
    ----------
    order : str or None
        One of `ORDERS`, if it mattered to the training cells.
    first_year : int
        The first of the hundred years that two digits stand for.
    offsets : list of float
        The training cells' leads on UTC, in seconds.
    zone : str or None
        The name of their zone, if they all had the same.
    daily_offsets : list of float
        If they were of one place, its lead on each day of the year, or one for all days.
    """

    order: str | None
    first_year: int
    offsets: list[float]
    zone: str | None
    daily_offsets: list[float]

    @classmethod
    def of(cls, cells: Sequence[Hashable]) -> tuple[DateSpelling, Hashable]:
        """Return the spelling, and a cell whose day and month were only guessed, or else None."""
        found = [readings(cell) for cell in stoppable(cells)]
        order, guessed = _settle_order(found)
        times = [each.get(order or "mdy") or next(iter(each.values())) for each in found if each]
        times = [each for each in times if each.year in REAL_YEARS]
        years = {each.year for each in times}
        some = next((cell for cell, each in zip(cells, found, strict=True) if each), None)
        is_short = readings(some, 1500) != readings(some)
        first_year = _middle_of_short(years) if is_short else _middle(years)

        zoned = [(each, lead) for each in times if (lead := _lead(each)) is not None]
        offsets = sorted({lead for _, lead in zoned})
        names = {
            getattr(each.tzinfo, "key", getattr(each.tzinfo, "zone", None)) for each, _ in zoned
        }
        zone = names.pop() if len(names) == 1 else None
        spelling = cls(order, first_year - 50, offsets, zone, _daily_offsets(zoned, offsets))
        return spelling, None if guessed is None else cells[guessed]

    def read(self, cell: Hashable) -> tuple[datetime | None, bool]:
        """Return a cell's time, and whether that is the likelier of two."""
        found = readings(cell, self.first_year)
        if self.order in found:
            return found[self.order], False
        usual = [found[order] for order in ORDERS[:2] if order in found] or list(found.values())
        is_day_first = "." in str(cell)[:3]  # only those who put the day first write dots
        return (usual[-is_day_first], usual[0] != usual[-1]) if usual else (None, False)

    def seconds(self, timestamp: datetime | None) -> float:
        """Return the seconds since 1970 on the local clock.

        That is the training rows' clock if they were of one place, and otherwise the cell's own.
        """
        if timestamp is None:
            return math.nan
        seconds, lead = wall_seconds(timestamp), _lead(timestamp)
        if lead is None or timestamp.year not in REAL_YEARS:
            return seconds
        if self.zone is not None:
            instant = (EPOCH + timedelta(seconds=seconds - lead)).replace(tzinfo=UTC)
            return wall_seconds(instant.astimezone(ZoneInfo(self.zone)))
        if lead in self.offsets or not self.daily_offsets:
            return seconds
        return (
            seconds - lead + self.daily_offsets[_day_of_year(timestamp) % len(self.daily_offsets)]
        )

    def write(self, seconds: float) -> str:
        """Return ISO 8601 text that is read as these seconds."""
        timestamp = EPOCH + timedelta(seconds=min(seconds, wall_seconds(datetime.max) - 1))
        if self.zone is not None:
            return timestamp.replace(tzinfo=ZoneInfo(self.zone)).isoformat()
        zone = timezone(timedelta(seconds=self.offsets[0])) if self.offsets else None
        return timestamp.replace(tzinfo=zone).isoformat()


def _settle_order(found: list[dict[str, datetime]]) -> tuple[str | None, int | None]:
    """Return the order that reads most cells, and the place of a cell if it is only a guess."""
    counts = Counter(order for each in found for order in each)
    dates = {
        order: [each[order] for each in found if order in each]
        for order in ORDERS
        if counts[order] == max(counts.values(), default=0) > 0
    }
    n_years = [len({each.year for each in own}) for own in dates.values()]
    if "ymd" in dates and (len(dates) == 1 or n_years[0] > max(_MANY_YEARS, 2 * n_years[-1])):
        return "ymd", None
    dates.pop("ymd", None)
    if len(dates) < 2:
        return next(iter(dates), None), None
    differ = [i for i, each in enumerate(found) if each.get("mdy") != each.get("dmy")]
    if not differ:
        return None, None
    month_first, day_first = map(_unevenness, dates.values())
    if max(month_first, day_first) > _MORE_EVEN * min(month_first, day_first):
        return ("mdy" if month_first < day_first else "dmy"), None
    return ("dmy" if all(each.day == 1 for each in dates["dmy"]) else "mdy"), differ[0]


def _unevenness(dates: list[datetime]) -> float:
    """Return the longest step between different days, over the median one."""
    steps = np.diff(np.unique([each.toordinal() for each in dates]))
    return float(steps.max() / np.median(steps)) if len(steps) else 1.0


def _middle(years: set[int]) -> int:
    return (min(years) + max(years) + 1) // 2 if years else _USUAL_YEAR


def _middle_of_short(years: set[int]) -> int:
    """On a circle of a hundred years, the training years run from the end of the widest gap."""
    around = np.unique([year % 100 for year in years] or [_USUAL_YEAR % 100])
    gaps = np.diff(around, prepend=around[-1] - 100)
    middle = int(around[gaps.argmax()] + (101 - gaps.max()) // 2)
    return _USUAL_YEAR - 50 + (middle - _USUAL_YEAR + 50) % 100


def _day_of_year(timestamp: datetime) -> int:
    return timestamp.timetuple().tm_yday - 1


def _daily_offsets(zoned: list[tuple[datetime, float]], offsets: list[float]) -> list[float]:
    """Each day gets the offset of the nearest day that training had, in any year."""
    if len(offsets) < 2:
        return offsets
    if offsets[-1] - offsets[0] > _SUMMER_TIME:
        return []
    days, leads = np.transpose(
        sorted(dict(sorted((_day_of_year(t), lead) for t, lead in zoned)).items())
    )
    return leads[abs(np.arange(_DAYS_IN_LEAP_YEAR)[:, None] - days).argmin(axis=1)].tolist()
