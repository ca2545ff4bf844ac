"""Tell whether a table is in the order of its dates, and so is a time series.

This guess only withholds a promise, so slight evidence is enough.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._tables.date_spelling import DateSpelling
from .._tables.spelling import as_number
from .._tables.table import Column
from .ids import CLEAR_Z_SCORE, has_id_name, has_time_name
from .kinds import kind_of, may_be_dates

#: Parsing is slow, so a column's kind is judged on about this many rows.
_ROWS_FOR_KIND = 200
#: Its order is judged on at most this many. They show a clear lean, and let a faint one pass.
_ROWS_FOR_ORDER = 2000
#: In one series, the rows' places explain most of the variance of their times. A weaker link is no
#: order: the customers who joined later were also born later.
_EXPLAINED_SHARE = 0.5
#: Numbers up to this, such as months and weeks, may be places in a cycle and not times.
_LONGEST_CYCLE = 53


class DateOrder(NamedTuple):
    """What orders the rows, in words, and a number for each row that rises with its time."""

    source: str
    times: np.ndarray


def holds_times(column: Column, given_kind: str | None) -> bool:
    """Whether a column holds dates, or numbers that may stand for them."""
    if given_kind in ("date", "number"):
        return given_kind == "date"
    sampled = replace(
        column.take(slice(None, None, len(column) // _ROWS_FOR_KIND + 1)), is_categorical=False
    )
    if sampled.numbers is None and (kind := kind_of(sampled).kind) != "number":
        return kind == "date"
    numbers = sampled.map(as_number, float) if sampled.numbers is None else sampled.numbers
    if not (has_time_name(column.name) or may_be_dates(numbers)) or has_id_name(column.name):
        return False
    never_repeats = len(np.unique(numbers)) == len(numbers)
    return bool((numbers > _LONGEST_CYCLE).any() or never_repeats)


def date_order(dates: list[Column], rows: np.ndarray) -> DateOrder | None:
    """Return the dates that these rows follow most closely, if chance cannot explain their order.

    A series shows in the correlation of its times with its rows' places. Many short series, laid
    end to end, show in their steps.
    """
    spread = rows[:: len(rows) // _ROWS_FOR_ORDER + 1]
    found = []
    for column in dates:
        changes = rows[np.flatnonzero(np.diff(column.codes()[rows], prepend=np.nan))]
        trend, z_score = _trend(_times(column.take(spread)))
        is_one_series = z_score > CLEAR_Z_SCORE and trend**2 > _EXPLAINED_SHARE
        if is_one_series or _lean(_times(column.take(changes[:_ROWS_FOR_ORDER]))) > CLEAR_Z_SCORE:
            found.append((trend, column))
    if not found:
        return None
    _, column = max(found, key=lambda each: each[0])
    times = _times(column)
    known = np.flatnonzero(np.isfinite(times))
    source = "their index" if column.name is None else f"the column {column.name!r}"
    return DateOrder(source, np.interp(np.arange(len(times)), known, times[known]))


def _times(column: Column) -> np.ndarray:
    """Local times serve, since a few hours do not change which of two rows is in the future."""
    if column.numbers is not None:
        return column.numbers.astype(float)
    if kind_of(replace(column, is_categorical=False)).kind == "number":
        return column.map(as_number, float)
    spelling, _ = DateSpelling.of(column.distinct)
    return column.map(lambda cell: spelling.seconds(spelling.read(cell)[0]), float)


def _trend(times: np.ndarray) -> tuple[float, float]:
    """Return the size of Spearman's correlation with the rows' places, and its z-score."""
    ranks = rankdata(times[np.isfinite(times)])
    if len(np.unique(ranks)) < 2:
        return 0.0, 0.0
    size = abs(float(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]))
    return size, size * (len(ranks) - 1) ** 0.5


def _lean(times: np.ndarray) -> float:
    """Return how far the steps up outnumber those down, or the reverse, in standard errors.

    In a shuffled file with m steps between different times, the variance of that difference is at
    most ``(m + 2) / 3``.
    """
    signs = np.sign(np.diff(times[np.isfinite(times)]))
    return float(abs(signs.sum()) / ((np.count_nonzero(signs) + 2) / 3) ** 0.5)
