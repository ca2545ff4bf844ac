"""Tell what kind of column this is. A declared type is trusted, and otherwise the cells count."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable
from datetime import datetime, time
from typing import NamedTuple

import numpy as np

from .._runtime.stop import stoppable
from .._tables.numbers import commonest_unit
from .._tables.spelling import as_amount, as_number, fold, has_digits, is_missing
from .._tables.table import LARGEST_EXACT, Column
from .._tables.text import tokens_of
from .._tables.timestamps import readings
from .ids import (
    FEW_VALUES,
    are_distinct_integers,
    counts_rows,
    has_id_name,
    has_time_name,
    nearly_all_differ,
)

#: A column of numbers or dates may hold this many different other words, such as "refused".
_FEW_STRAY_WORDS = 3
#: It may hold more of them, if this share of its cells can still be read.
_READABLE_SHARE = 0.9
#: Dates are recognised on about this many distinct cells, since parsing them all takes long.
_CELLS_TRIED = 500
#: A column is text only if its cells average at least this many words.
_WORDS_IN_TEXT = 1.5
#: It must also have this many distinct cells for each row. Phrases that repeat more are categories.
_DISTINCT_TEXT = 0.5
#: Cells that average more words than this are text however often they repeat.
_WORDS_IN_PROSE = 6
#: Fewer different numbers than this, among words, are a category that has lost nothing.
_SEVERAL_VALUES = 5
#: A column of which this share of the different cells are numbers may be a quantity.
_MOSTLY_NUMERALS = 0.6
#: Numbers with leading zeros are amounts if they have this many different values for each row.
_DISTINCT_AMOUNTS = 0.5
#: Those of at most this many digits, such as "07", are plainly codes.
_SHORT_CODE = 2
#: The smallest number that can be a date: January 1600, as a year and a month.
_SMALLEST_DATE = 160001
#: A Unix time from this year on cannot be told from a date with its hour, such as 2021010109.
_LAST_UNIX_YEAR = 2033
_PADDED = re.compile(r"0\d+")
#: Python writes a duration of under an hour as "0:41:07". A clock would show "00:41:07".
_TIME_OF_DAY = re.compile(r"(?!0:\d\d:)([01]?\d|2[0-4]):\d\d(:\d\d([.,]\d+)?)?")
#: A word and a number that is no year, such as "P10234" or "Room 12".
_LABEL = re.compile(r"\D+(?!(19|20)\d\d$)\d+")
_LETTERS = re.compile(r"[^\W\d_]+")


class Guess(NamedTuple):
    """A kind of column, and what to tell the user if the column could well be of another."""

    kind: str
    warning: str = ""


def kind_of(column: Column) -> Guess:
    if column.is_categorical:
        return Guess("category")
    if column.numbers is not None:
        return Guess(_kind_of_numbers(column, column.numbers))
    is_present = np.array([not is_missing(cell) for cell in stoppable(column.distinct)])
    cells = list(itertools.compress(column.distinct, is_present))
    counts = column.counts[is_present]

    amounts = list(map(as_amount, stoppable(cells)))
    if not cells:
        return Guess("ignored")
    units = ("", commonest_unit(amounts, counts))
    is_number = np.array([each.is_number and each.unit in units for each in amounts])
    if _is_mostly(cells, is_number, counts):
        if all(
            _TIME_OF_DAY.fullmatch(fold(str(each))) for each in itertools.compress(cells, is_number)
        ):
            return Guess("date")
        kind = _kind_of_numbers(column, column.map(as_number, float))
        padded = (
            each for each in cells if isinstance(each, str) and _PADDED.fullmatch(each.strip())
        )
        example = next(padded, None)
        if example is None or kind != "number":
            return Guess(kind)
        if counts_rows(column.map(as_number, float)) and is_number.all():
            return _in_doubt(column, example, "ignored")
        is_code = len(cells) <= max(FEW_VALUES, _DISTINCT_AMOUNTS * counts.sum())
        is_plain_code = is_code and len(example.strip()) <= _SHORT_CODE
        return (
            Guess("category")
            if is_plain_code
            else _in_doubt(column, example, "category" if is_code else "number")
        )

    tried = sorted(range(len(cells)), key=lambda i: str(cells[i]))[
        :: len(cells) // _CELLS_TRIED + 1
    ]
    some = [cells[i] for i in tried]
    if _is_mostly(some, np.array([bool(readings(cell)) for cell in some]), counts[tried]):
        return Guess("date")
    kind = _kind_of_words(cells, counts)
    numerals = [cell for cell, each in zip(cells, amounts, strict=True) if each.is_number]
    if len(numerals) >= max(_SEVERAL_VALUES, _MOSTLY_NUMERALS * len(cells)):
        return _in_doubt(column, cells[is_number.argmin()], kind)
    if not has_id_name(column.name) and _is_not_understood(some, counts, kind):
        return _in_doubt(column, some[len(some) // 2], kind)
    return Guess(kind)


def _in_doubt(column: Column, cell: Hashable, kind: str) -> Guess:
    warning = (
        f"{column} holds cells such as {cell!r}, which may be amounts, dates or IDs. Its kind is "
        f"taken to be {kind!r}. Convert it, or say which with column_kinds={{{column.name!r}: "
        "...} in LearnedKernel or TableTransformer."
    )
    return Guess(kind, warning)


def _is_not_understood(some: list[Hashable], counts: np.ndarray, kind: str) -> bool:
    """Whether reading these cells as words would lose most of what they say.

    A word that only one row has tells the model nothing. And where many cells share a few words,
    their digits hold an amount or a date in some spelling that is not known.
    """
    if len(counts) <= FEW_VALUES:
        return False
    if kind != "text" and 2 * np.count_nonzero(counts == 1) > counts.sum():
        return True
    texts = [fold(str(cell)) for cell in some]
    n_numeric = sum(has_digits(text) and not _LABEL.fullmatch(text) for text in texts)
    words = {word for text in texts for word in _LETTERS.findall(text)}
    return n_numeric >= _MOSTLY_NUMERALS * len(texts) and len(words) <= FEW_VALUES


def _is_mostly(cells: list[Hashable], is_readable: np.ndarray, counts: np.ndarray) -> bool:
    """A stray with a digit, such as "5+", is a level of its own. One without is a missing value."""
    if is_readable.all():
        return True
    strays = list(itertools.compress(cells, ~is_readable))
    has_few_strays = len(strays) <= _FEW_STRAY_WORDS
    if is_readable.sum() <= FEW_VALUES:
        return (
            has_few_strays
            and is_readable.sum() >= _SEVERAL_VALUES + len(strays) - 1
            and not any(map(has_digits, strays))
        )
    return bool(has_few_strays or counts[is_readable].sum() >= _READABLE_SHARE * counts.sum())


def _kind_of_numbers(column: Column, numbers: np.ndarray) -> str:
    if has_id_name(column.name) and are_distinct_integers(numbers):
        return "ignored"
    if may_be_dates(numbers) and _are_clearly_dates(column.name, numbers):
        return "date"
    floats = numbers.astype(float)
    is_long = np.isfinite(floats) & (abs(floats) >= LARGEST_EXACT)
    if is_long.any() and len(np.unique(floats[is_long])) < len(np.unique(column.index[is_long])):
        return "category"  # as floats, they would run together
    return "number"


def _as_dates(numbers: np.ndarray) -> dict[float, datetime | None]:
    """Read a sample of the distinct numbers as dates. Small ones, such as 0, are marks for gaps."""
    distinct = np.unique(numbers[numbers >= _SMALLEST_DATE])
    tried = distinct[:: len(distinct) // FEW_VALUES + 1].tolist()
    return {number: readings(number).get("ymd") for number in tried}


def may_be_dates(numbers: np.ndarray) -> bool:
    """Whether numbers could be dates such as 20210101, or Unix times, but for a few strays."""
    if numbers.itemsize < 4:  # too small a type to hold one
        return False
    if (
        not (numbers >= _SMALLEST_DATE).any()
        or len(np.unique(numbers[numbers < _SMALLEST_DATE])) > 1
    ):
        return False
    found = _as_dates(numbers)
    n_dates = sum(each is not None for each in found.values())
    return n_dates >= max(_SEVERAL_VALUES, _READABLE_SHARE * len(found))


def _are_clearly_dates(name: Hashable, numbers: np.ndarray) -> bool:
    """Few numbers spell a year and a month, but any in a wide range is a Unix time.

    So Unix times need a name that says so, or else all fall on a midnight.
    """
    dates = [each for each in _as_dates(numbers).values() if each is not None]
    unix_times = [each for each in dates if each.tzinfo is not None]  # only they have a zone
    if any(each.year >= _LAST_UNIX_YEAR for each in unix_times) or has_id_name(name):
        return False
    return has_time_name(name) or all(each.time() == time() for each in unix_times)


def _kind_of_words(cells: list[Hashable], counts: np.ndarray) -> str:
    if len(cells) <= FEW_VALUES:
        return "category"
    n_words = np.mean([_count_words(cell) for cell in stoppable(cells)])
    distinct_share = len(cells) / counts.sum()
    if n_words > _WORDS_IN_PROSE or (
        n_words >= _WORDS_IN_TEXT and distinct_share >= _DISTINCT_TEXT
    ):
        return "text"
    return "ignored" if nearly_all_differ(len(cells), counts.sum()) else "category"


def _count_words(cell: Hashable) -> int:
    """The groups of an identifier such as "4f-a9-07" are no words."""
    text = str(cell).strip()
    if text.isascii() and " " not in text:
        return 1
    return sum(not has_digits(token) and token[0].isalpha() for token in tokens_of(text))
