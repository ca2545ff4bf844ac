"""The one reader of ``groups``."""

from __future__ import annotations

import warnings
from collections.abc import Hashable

import numpy as np

from .._tables.spelling import as_word, fold
from .._tables.table import Column, Table, as_frame
from .._typing import MatrixLike


def read_groups(groups: MatrixLike, n_rows: int) -> np.ndarray:
    """Return one sortable value for each row. Of several columns, each combination is a group."""
    if as_frame(groups) is None:
        groups = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
        if groups.ndim == 0:
            raise ValueError(f"groups must hold a value for each row; got {groups.item()!r}.")
        groups = groups.reshape(len(groups), -1)
    table = Table.of(groups)
    if table.n_rows != n_rows:
        raise ValueError(f"groups has {table.n_rows} values, but X has {n_rows} rows.")
    columns = list(map(_read_column, table.columns))
    if len(columns) == 1:
        return columns[0]
    numbered = np.column_stack([np.unique(each, return_inverse=True)[1] for each in columns])
    return np.unique(numbered, axis=0, return_inverse=True)[1].ravel()


def _read_column(column: Column) -> np.ndarray:
    """Return the values as they are, if they can serve so: a caller's splitter may read them."""
    if column.given.dtype == object:  # a tuple names a group, though it is no cell of a table
        cells = (str(each) if isinstance(each, tuple) else each for each in column.given)
        column = Column(column.name, np.fromiter(cells, object, len(column)))
    words = list(map(as_word, column.distinct))
    if None in words:
        rows = np.flatnonzero(np.array([word is None for word in words])[column.index])
        raise ValueError(
            f"groups is missing (None, NaN or blank) in {len(rows):,} rows, first in row "
            f"{rows[0]}. Give each of them its group, or a new one of its own, or drop them."
        )
    spellings: dict[str, Hashable] = {}
    firsts = [
        spellings.setdefault(fold(str(word)), cell)
        for word, cell in zip(words, column.distinct, strict=True)
    ]
    if len(spellings) < len(firsts):
        pair = next(
            each for each in zip(firsts, column.distinct, strict=True) if each[0] is not each[1]
        )
        warnings.warn(
            f"groups holds both {pair[0]!r} and {pair[1]!r}, which are taken for one group. If "
            "they are two, number the groups.",
            stacklevel=2,
        )
    elif len(set(map(type, firsts))) == 1:
        return column.given
    return np.unique(list(map(str, firsts)), return_inverse=True)[1][column.index]
