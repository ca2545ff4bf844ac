"""Tell what kind of column this is. A declared type is trusted, and otherwise the cells count."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable
from functools import partial

import numpy as np

from .._copies import FEW_VALUES, are_id_words, is_named_id
from .._runtime.stop import stoppable
from .spelling import as_number, decimal_mark_of, is_missing
from .table import LARGEST_EXACT, Column, Nested
from .text import tokens_of
from .timestamps import as_timestamp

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
_PADDED_CODE = re.compile(r"0\d+")


def kind_of(column: Column) -> str:
    """Return one of `KINDS`."""
    if column.is_categorical:
        return "category"
    if column.numbers is not None:
        return _kind_of_numbers(column, column.numbers)
    is_present = np.array([not is_missing(cell) for cell in stoppable(column.distinct)])
    cells = list(itertools.compress(column.distinct, is_present))
    counts = column.counts[is_present]

    mark = decimal_mark_of(cells) or "."
    numbers = np.array([as_number(cell, mark) for cell in stoppable(cells)])
    if _is_mostly(~np.isnan(numbers), counts) and not _are_padded_codes(cells):
        return _kind_of_numbers(column, column.map(partial(as_number, decimal_mark=mark), float))
    tried = sorted(range(len(cells)), key=lambda i: str(cells[i]))[
        :: len(cells) // _CELLS_TRIED + 1
    ]
    if _is_mostly(np.array([as_timestamp(cells[i]) is not None for i in tried]), counts[tried]):
        return "date"
    return _kind_of_words(cells, counts)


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


def _is_mostly(is_readable: np.ndarray, counts: np.ndarray) -> bool:
    if is_readable.all():
        return True
    has_few_strays = np.count_nonzero(~is_readable) <= _FEW_STRAY_WORDS
    is_common = counts[is_readable].sum() >= _READABLE_SHARE * counts.sum()
    return bool(is_readable.sum() > FEW_VALUES and (has_few_strays or is_common))


def _are_padded_codes(cells: list[Hashable]) -> bool:
    return any(isinstance(cell, str) and _PADDED_CODE.fullmatch(cell.strip()) for cell in cells)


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
    return sum(token.isalpha() for token in tokens_of(text))
