"""Tell what kind of column this is. A declared type is trusted, and otherwise the cells count."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from .._checks import check_option, invalid_parameter
from .._copies import FEW_VALUES, are_id_words, counts_rows, is_named_id
from .._runtime.stop import stoppable
from .numbers import commonest_unit
from .spelling import as_amount, as_number, has_digits, is_missing
from .table import LARGEST_EXACT, Column, Nested
from .text import tokens_of
from .timestamps import readings

KINDS = ("number", "category", "date", "text", "ignored")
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
_PADDED = re.compile(r"0\d+")


class Guess(NamedTuple):
    """One of `KINDS`, and what to tell the user if the column could well be of another."""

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
    units = ("", commonest_unit(amounts, counts))
    is_number = np.array([each.is_number and each.unit in units for each in amounts])
    if _is_mostly(cells, is_number, counts):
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
    return Guess(kind)


def _in_doubt(column: Column, cell: Hashable, kind: str) -> Guess:
    warning = (
        f"{column} holds cells such as {cell!r}, and may or may not be a quantity. Its kind is "
        f"taken to be {kind!r}. Convert it, or say which with "
        f"LearnedKernel(column_kinds={{{column.name!r}: ...}})."
    )
    return Guess(kind, warning)


def refuse_nested(column: Column) -> None:
    """Refuse lists and the like, unless they are strays among other values."""
    cells = column.distinct if column.numbers is None else []
    nested = [place for place, cell in enumerate(cells) if isinstance(cell, Nested)]
    present = [place for place, cell in enumerate(cells) if cell is not None]
    if nested and 2 * column.counts[nested].sum() > column.counts[present].sum():
        raise ValueError(
            f"{column} holds cells such as {cells[nested[0]]}, and a learned kernel reads "
            "numbers, categories, dates and text. Spread it over columns, join its words, or "
            "ignore it with LearnedKernel(column_kinds=...)."
        )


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
    if is_named_id(column.name, numbers):
        return "ignored"
    floats = numbers.astype(float)
    is_long = np.isfinite(floats) & (abs(floats) >= LARGEST_EXACT)
    if is_long.any() and len(np.unique(floats[is_long])) < len(np.unique(column.index[is_long])):
        return "category"  # as floats, they would run together
    return "number"


def _kind_of_words(cells: list[Hashable], counts: np.ndarray) -> str:
    if len(cells) <= FEW_VALUES:
        return "category"
    n_words = np.mean([_count_words(cell) for cell in stoppable(cells)])
    distinct_share = len(cells) / counts.sum()
    if n_words > _WORDS_IN_PROSE or (
        n_words >= _WORDS_IN_TEXT and distinct_share >= _DISTINCT_TEXT
    ):
        return "text"
    return "ignored" if are_id_words(distinct_share) else "category"


def _count_words(cell: Hashable) -> int:
    """The groups of an identifier such as "4f-a9-07" are no words."""
    text = str(cell).strip()
    if text.isascii() and " " not in text:
        return 1
    return sum(not has_digits(token) and token[0].isalpha() for token in tokens_of(text))


def check_kinds(column_kinds: object) -> None:
    """Check the parameter by which a caller says how columns are to be read."""
    if not isinstance(column_kinds, Mapping | None):
        expected = "None, or a dict from columns to their kinds"
        raise invalid_parameter("column_kinds", column_kinds, expected)
    for name, kind in (column_kinds or {}).items():
        check_option(f"column_kinds[{name!r}]", kind, KINDS)
