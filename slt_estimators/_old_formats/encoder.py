"""Migrate an encoder and its readers. In format 2 it held two of scikit-learn's transformers."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from datetime import timedelta
from types import SimpleNamespace

import numpy as np

from .._tables.categories import CategoryReader, number_indicators
from .._tables.date_spelling import REAL_YEARS, DateSpelling
from .._tables.dates import DateReader
from .._tables.numbers import NumberReader
from .._tables.reader import Reader, Role
from .._tables.text import TextReader


def from_format_2(state: dict[str, object]) -> dict[str, object]:
    """Return the attributes of a `TableEncoder` that gives the same features."""
    old = SimpleNamespace(**state)
    by_column: dict[int, Reader] = {j: _number(old, i) for i, j in enumerate(old.numeric)}
    by_column |= {j: _category(old, i) for i, j in enumerate(old.verbal)}
    readers = [by_column[j] for j in range(len(old.names))]
    return {
        "names": _names(old.names),
        "readers": readers,
        "kinds": [reader.kind if reader.roles else "ignored" for reader in readers],
    }


def _names(spelt: list[str]) -> list[Hashable]:
    """Format 2 kept the repr of each name, and of an Arrow table's whole columns."""
    are_strings = all(each[:1] in ("'", '"') for each in spelt)
    return list(map(ast.literal_eval, spelt) if are_strings else range(len(spelt)))


def _number(old: SimpleNamespace, i: int) -> NumberReader:
    reader = NumberReader.__new__(NumberReader)
    reader.takes_words = bool(old.takes_words[i])
    reader.linear_up_to = 3.0
    reader.saturation = 6.0
    reader.roles = []
    for place in np.flatnonzero(old.varying == i):
        reader.origin = float(old.origin[place])
        reader.unit = float(old.unit[place])
        reader.mean = float(old.scaler.mean_[place])
        reader.deviation = float(old.scaler.scale_[place])
        reader.roles.append(Role.VALUE.value)
    for place in np.flatnonzero(old.ranked == i):
        reader.knots = old.knots[place]
        reader.levels = old.levels[place]
        reader.roles.append(Role.RANK.value)
    if i in old.flagged:
        reader.roles.append(Role.MISSING.value)
    return reader


def _category(old: SimpleNamespace, i: int) -> CategoryReader:
    """Frequent words had an indicator each, in order, and the rest shared the last."""
    reader = CategoryReader.__new__(CategoryReader)
    reader.words = old.one_hot.categories_[i].tolist()
    rare = old.one_hot.infrequent_categories_[i]
    shared = set() if rare is None else set(rare)
    reader.indicator = number_indicators(np.array([word not in shared for word in reader.words]))
    reader.roles = [Role.INDICATOR.value] * (reader.indicator.max() + 1)
    reader.levels = None
    return reader


def reader_to_format_4(reader: Reader) -> None:
    """Format 3 asked each batch how it was spelt, and saved only a part of the answer."""
    state = vars(reader)
    if isinstance(reader, NumberReader):
        reader.affix = "%" * state.pop("has_percent_signs", False)
    elif isinstance(reader, CategoryReader):
        reader.levels = None
    elif isinstance(reader, TextReader):
        reader.marks = ""
    elif isinstance(reader, DateReader):
        order = {True: "dmy", False: "mdy", None: None}[state.pop("is_day_first")]
        offset = state.pop("offset")
        offsets = [] if offset is None else [offset]
        seconds = np.array(state.get("knots", [reader.origin]))
        years = 1970 + seconds // timedelta(365.2425).total_seconds()
        years = years[np.isin(years, REAL_YEARS)]
        middle = int(years[0] + years[-1] + 1) // 2 if len(years) else 2000
        reader.spelling = DateSpelling(order, middle - 50, offsets, None, offsets)
        reader.limits = []
