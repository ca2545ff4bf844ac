"""Columns that count the rows. In a file that is sorted by y, they foretell only its own y."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

import numpy as np

from .._copies import counts_rows, is_named_id, mirrors_sort
from .._tables.table import Column, Table
from ..kernels._learned import TableKernel

#: A counter that stays a number is worth a warning if its importance is above this.
_IMPORTANT_COUNTER = 0.2


def _counters(table: Table, kinds: Mapping[Hashable, str], rows: np.ndarray) -> Iterator[int]:
    """Yield the places of those that the caller has not spoken of. A lone column is no ID."""
    for j, column in enumerate(table.columns if len(table.columns) > 1 else ()):
        is_guessed = not ({j, column.name} & kinds.keys() or column.is_categorical)
        if is_guessed and column.numbers is not None and counts_rows(column.numbers[rows]):
            yield j


def counters_of_the_sort(
    table: Table, y: np.ndarray, weight: np.ndarray, kinds: Mapping[Hashable, str]
) -> list[Column]:
    """Return the counters that only mirror a sort by y, and so are IDs."""
    rows = np.flatnonzero(weight)
    found = []
    for j in _counters(table, kinds, rows):
        column = table.columns[j]
        others = (each.codes()[rows] for each in table.columns if each is not column)
        if mirrors_sort(column.name, column.codes()[rows], y[rows], others):
            found.append(column)
    return found


def of_mirrors(mirrors: list[Column]) -> Iterator[Warning]:
    """Name the counters that were ignored."""
    for column in mirrors:
        if not is_named_id(column.name, column.codes()):
            yield UserWarning(
                f"{column} counts rows that were sorted by y, so it is ignored as an ID. If it is "
                f"a time or a dose, pass column_kinds={{{column.name!r}: 'number'}} to "
                "LearnedKernel or TableTransformer."
            )


def of_counters(
    table: Table, kernel: TableKernel, kinds: Mapping[Hashable, str]
) -> Iterator[Warning]:
    """Name the counters that the model relies on."""
    for j in _counters(table, kinds, np.arange(table.shape[0])):
        if kernel.importances[j] > _IMPORTANT_COUNTER:
            column = table.columns[j]
            yield UserWarning(
                f"{column} seems to count the rows, and the model relies on it. If it is an ID, "
                f"pass LearnedKernel(column_kinds={{{column.name!r}: 'ignored'}}). "
                "If not, pass 'number'."
            )
