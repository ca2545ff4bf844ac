"""Migrate an encoder of format 2, which held scikit-learn's scaler and one-hot encoder."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from types import SimpleNamespace

import numpy as np

from .._tables.categories import CategoryReader, number_indicators
from .._tables.numbers import NumberReader
from .._tables.reader import Reader, Role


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
    return reader
