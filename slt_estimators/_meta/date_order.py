"""Tell whether a table is in the order of its dates, and so is a time series."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import is_pandas_like_dataframe

from .._tables.date_spelling import DateSpelling
from .._tables.kinds import kind_of
from .._tables.table import Column, Table
from .._typing import MatrixLike
from ..kernels._rows import count_rows
from .sample import take

if TYPE_CHECKING:
    import pandas as pd

#: Rows are in order if this share of the steps between different dates go the same way. That allows
#: for late entries, and for the series of several shops that are laid end to end. In a shuffled
#: table the share is a half.
_ORDERED_SHARE = 0.9
#: A few dates are in order by chance, so it takes this many steps, or else a perfect order.
_FEWEST_STEPS = 20
#: Even a perfect order says nothing in fewer rows than this.
_FEWEST_ROWS = 10
#: Parsing is slow, so a column is first judged on this many runs of adjacent rows.
_N_RUNS = 40
#: The rows in each of those runs.
_RUN_LENGTH = 5
#: It is parsed whole if this share of the steps within the runs go the same way.
_PROMISING_SHARE = 0.75


class DateOrder(NamedTuple):
    """What orders the rows, in words, and each row's time."""

    source: str
    seconds: np.ndarray


def date_order(X: MatrixLike) -> DateOrder | None:
    """Return the first column of dates, or a frame's index, that the rows follow up or down."""
    n = count_rows(X)
    if n < _FEWEST_ROWS or sp.issparse(X) or getattr(getattr(X, "dtype", 0), "kind", "O") in "biuf":
        return None
    starts = np.linspace(0, n - _RUN_LENGTH, _N_RUNS).astype(int)
    runs = starts[:, None] + np.arange(_RUN_LENGTH)
    try:
        sampled = _with_index(take(X, runs.ravel()))
    except ValueError:  # a list of texts or of images is no table
        return None
    for j, column in enumerate(sampled):
        if (
            column.numbers is not None
            or kind_of(replace(column, is_categorical=False)).kind != "date"
        ):
            continue
        ups, downs = _count_steps(_seconds(column).reshape(runs.shape))
        if max(ups, downs) < _PROMISING_SHARE * (ups + downs):
            continue
        seconds = _seconds(_with_index(X)[j])
        is_known = ~np.isnan(seconds)
        ups, downs = _count_steps(seconds[is_known])
        needed = _ORDERED_SHARE if ups + downs >= _FEWEST_STEPS else 1
        if max(ups, downs) >= max(needed * (ups + downs), 2) and 2 * is_known.sum() > n:
            source = "their index" if column.name is None else f"the column {column.name!r}"
            known = np.flatnonzero(is_known)
            return DateOrder(source, np.interp(np.arange(n), known, seconds[known]))
    return None


def _with_index(X: MatrixLike) -> list[Column]:
    columns = list(Table.of(X).columns)
    if is_pandas_like_dataframe(X):
        index = cast("pd.DataFrame", X).index
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        columns += [Column(None, np.asarray(each)) for each in levels]
    return columns


def _seconds(column: Column) -> np.ndarray:
    """Local times serve, since a few hours do not change which of two rows is in the future."""
    spelling, _ = DateSpelling.of(column.distinct)
    return column.map(lambda cell: spelling.seconds(spelling.read(cell)[0]), float)


def _count_steps(seconds: np.ndarray) -> tuple[int, int]:
    steps = np.diff(seconds)
    return int((steps > 0).sum()), int((steps < 0).sum())
