"""The times that one cell may hold or spell, whatever today's date and the host's zone."""

from __future__ import annotations

import re
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from .spelling import as_word, fold

#: A time of day without a date falls on this one.
EPOCH = datetime(1970, 1, 1)
#: The orders of day, month and year, the commonest first.
ORDERS = ("mdy", "dmy", "ymd")
#: Longer text is prose, even if it holds a date.
_LONGEST = 80
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
#: Hours ahead of UTC. Names with several meanings, such as CST, IST and BST, are left out.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    r"""(?:^|[\ t_,:])(?P<hour>\d\d?)
    (?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?=\ ?[ap]\.?m\b))
    (?:\ ?(?P<half>[ap])\.?m\b\.?)?
    (?:\ ?(?P<zone>z|utc?|gmt|msk|[a-z]{2,3}t)(?![a-z]))?
    (?:\ ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?:\ [a-z]{3,4}$)?)?
    (?:\ ?[(\[].*[)\]]$)?""",
    re.VERBOSE,
)
#: Weekdays, and the small words of a date that is written out.
_FILLER = re.compile(
    r"\b((mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|of|at|on)\b\.?|(?<=\d)(st|nd|rd|th)"
)
_IN_NUMBERS = re.compile(r"(\d+)([-/]|\. ?)(\d\d?)\2(\d+)\.?")
_YEAR = r"(?P<year>(1[6-9]|2[01])\d\d)"
_MONTH_OR_QUARTER = [
    re.compile(rf"{_YEAR}([-/]?(?P<month>\d\d)|[- ]?q(?P<quarter>[1-4]))"),
    re.compile(rf"((?P<month>\d\d?)/|q(?P<quarter>[1-4])[-/ ]){_YEAR}"),
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d|(1[6-9]|2[01]|99)\d{6}(t|$)")
#: A date and a time without separators, such as 20210101093000.
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})")
#: Seconds since 1970, from 1979 to 2096. Each three further digits make the unit 1,000 times finer.
_UNIX_TIME = re.compile(r"([3-9]\d{8}|[1-3]\d{9})(\.\d+|(\d{3}){0,3})")
#: A day with its offset from UTC, as XML writes it.
_ZONED_DAY = re.compile(r"^(\d{4}-\d\d-\d\d)(z|\+\d\d(:?\d\d)?|-\d\d:\d\d)$")
#: An ISO interval of days, as pandas writes a week. It stands for its first day.
_INTERVAL = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")
#: No zone is further from UTC than this. What looks like a larger offset ends a range of hours.
_WIDEST_OFFSET = timedelta(hours=14)


def readings(cell: Hashable, first_year: int = 1950) -> dict[str, datetime]:
    """Return what a cell means under each of `ORDERS` that can read it.

    A year of two digits is one of the hundred from ``first_year`` on.
    """
    found = getattr(cell, "start_time", cell)  # a pandas Period has one
    if isinstance(found, time):
        found = datetime.combine(EPOCH, found)
    elif isinstance(found, date) and not isinstance(found, datetime):
        found = datetime.combine(found, time())
    if isinstance(found, datetime):
        return dict.fromkeys(ORDERS, found)
    text = fold(as_word(cell) or "")
    if len(text) <= _LONGEST:
        with suppress(ValueError, OverflowError):
            found = _read(_INTERVAL.sub(r"\1", text), first_year)
            if all(
                abs(each.utcoffset() or timedelta()) <= _WIDEST_OFFSET for each in found.values()
            ):
                return found
    return {}


def has_unknown_zone(cell: Hashable) -> bool:
    """Whether a cell names a zone whose offset is not known, and so is read without one."""
    clock = _CLOCK.search(fold(cell)) if isinstance(cell, str) else None
    return bool(clock and clock["zone"] and _zone(clock) is None)


def _read(text: str, first_year: int) -> dict[str, datetime]:
    if compact := _COMPACT.fullmatch(text):
        text = compact.expand(r"\1t\2")
    elif unix := _UNIX_TIME.fullmatch(text):
        elapsed = timedelta(seconds=float(f"{unix[1]}.{unix[2].lstrip('.')}"))
        return dict.fromkeys(ORDERS, (EPOCH + elapsed).replace(tzinfo=UTC))
    text = _ZONED_DAY.sub(r"\1t00:00\2", text)
    if _ISO.match(text):
        with suppress(ValueError):
            return dict.fromkeys(ORDERS, datetime.fromisoformat(text.upper()))
    clock = _CLOCK.search(text)
    if clock is None:
        return _days(text, first_year)
    rest = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
    if not rest and clock["sign"] == "-" and not (clock["second"] or clock["zone"]):
        return {}  # a range of hours
    days = _days(rest, first_year) if rest else dict.fromkeys(ORDERS, EPOCH)
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    since_midnight = timedelta(
        0, float((clock["second"] or "0").replace(",", ".")), 0, 0, minute, hour
    )
    if since_midnight > timedelta(1) or minute > 59:
        return {}
    return {
        order: (day + since_midnight).replace(tzinfo=_zone(clock)) for order, day in days.items()
    }


def _zone(clock: re.Match[str]) -> timezone | None:
    if clock["sign"]:
        lead = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(lead if clock["sign"] == "+" else -lead)
    return timezone(timedelta(hours=_ZONES[clock["zone"]])) if clock["zone"] in _ZONES else None


def _days(text: str, first_year: int) -> dict[str, datetime]:
    found = {}
    for order, (year, month, day) in _fields(_FILLER.sub("", text).strip(" ,")).items():
        if len(year) in (2, 4) and len(day) <= 2:
            in_full = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
            with suppress(ValueError):
                found[order] = datetime(in_full, month, int(day))
    return found


def _fields(text: str) -> dict[str, tuple[str, int, str]]:
    """Return the year, the month and the day under each order. They may not make a date."""
    if numbers := _IN_NUMBERS.fullmatch(text):
        a, separator, b, c = numbers.groups()
        if len(a) == 4:
            return dict.fromkeys(ORDERS, (a, int(b), c))
        if len(c) == 1 or (separator == "." and len(b + c) < 4):  # a version, such as 1.2.10
            return {}
        return {"mdy": (c, int(a), b), "dmy": (c, int(b), a), "ymd": (a, int(b), c)}
    for pattern in _MONTH_OR_QUARTER:
        if period := pattern.fullmatch(text):
            month = int(period["month"] or 3 * int(period["quarter"]) - 2)
            return dict.fromkeys(ORDERS, (period["year"], month, "1"))
    words, digits = re.findall(r"[^\W\d_]+", text), re.findall(r"\d+", text)
    if len(words) != 1 or words[0] not in _MONTH_NUMBERS or len(digits) not in (1, 2):
        return {}
    month = _MONTH_NUMBERS[words[0]]
    first, last = [*digits, "1"][:2]
    if len(first) == 4:
        return dict.fromkeys(ORDERS, (first, month, last))
    usual = (last, month, first)
    return {"mdy": usual, "dmy": usual, "ymd": (first, month, last) if len(last) == 2 else usual}
