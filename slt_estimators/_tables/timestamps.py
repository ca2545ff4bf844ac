"""The timestamp that a cell holds or spells. dateutil does the parsing."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import date, datetime, time
from typing import NamedTuple

from dateutil import parser

from .spelling import as_word, fold

#: What a cell leaves out is taken from here, so that a time of day falls on this date.
EPOCH = datetime(1970, 1, 1)
#: dateutil finds a date in almost anything, such as "3-4" or "May". So text must show a year, or
#: all of a date's three parts, or a clock.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(1[6-9]|2[01])\d\d"
_LOOKS_LIKE_ONE = re.compile(
    rf"""^{_YEAR}([-/.]\d\d?[-/.]\d|[-/](0\d|1[0-2])$|\d{{4}}(t|$))
    | ^(\w+,?\ )?\d\d?([-/]\d\d?[-/]\d\d|\.\d\d?\.{_YEAR}|\.\d\d\.\d\d\b)
    | ^\d\d?/{_YEAR}$
    | \b{_MONTH}\b.*\b{_YEAR}\b | \b{_YEAR}\b.*\b{_MONTH}\b | ^\d\d?[- ]?{_MONTH}[- ]?\d\d
    | ^\d\d?:\d\d""",
    re.VERBOSE,
)
#: A day and a month in either order, and then the year.
_DAY_AND_MONTH = re.compile(r"(?:\w+,? )?(\d\d?)[-/.](\d\d?)[-/.]\d\d")
#: A larger number in a date cannot be its month.
_N_MONTHS = 12
#: Longer text is prose, even if it holds a date.
_LONGEST = 60


def as_timestamp(cell: Hashable, is_day_first: bool = False) -> datetime | None:
    if isinstance(cell, datetime):
        return cell
    if isinstance(cell, date):
        return datetime.combine(cell, time())
    if isinstance(cell, time):
        return datetime.combine(EPOCH, cell)
    text = fold(as_word(cell) or "")
    if len(text) > _LONGEST or not _LOOKS_LIKE_ONE.search(text):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())  # fifty times as fast
    with suppress(ValueError, OverflowError):
        is_day_first = is_day_first and bool(_DAY_AND_MONTH.match(text))
        return parser.parse(text.upper(), default=EPOCH, dayfirst=is_day_first)
    return None


class DayOrder(NamedTuple):
    """What text such as "03/04/2021" tells of the order of day and month.

    Attributes
    ----------
    is_day_first : bool or None
        None if no cell settles it, or if they disagree.
    ambiguous : str or None
        A cell that could be read both ways.
    """

    is_day_first: bool | None
    ambiguous: str | None

    @classmethod
    def of(cls, cells: Iterable[Hashable]) -> DayOrder:
        orders = set()
        ambiguous = None
        for cell in cells:
            if isinstance(cell, str) and (found := _DAY_AND_MONTH.match(cell.strip())):
                first, second = map(int, found.groups())
                if (first > _N_MONTHS) != (second > _N_MONTHS):
                    orders.add(first > _N_MONTHS)
                elif first != second and first <= _N_MONTHS:
                    ambiguous = cell
        return cls(orders.pop() if len(orders) == 1 else None, ambiguous)
