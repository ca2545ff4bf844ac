"""The guesses about a fit's rows: which are copies, and whether they are in date order."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import is_pandas_like_dataframe
from sklearn.utils import check_random_state

from .._fences import SAMPLED_ROWS, Fences
from .._lazy import cached_property
from .._problems.rows.training import row_blocks, row_keys
from .._runtime.stop import stoppable
from .._tables.spelling import fold
from .._tables.table import Column, Nested, Table
from .._typing import MatrixLike, Rows, Seed
from ..kernels._rows import as_rows, count_rows, dense, keep_columns
from .copies import MOST_BUNDLES, find_first_copies, mix_keys
from .date_order import DateOrder, date_order, holds_times
from .ids import possible_ids

if TYPE_CHECKING:
    import pandas as pd


def _digest(data: bytes) -> int:
    """Return a hash that a float64 holds exactly."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest(), "little")


def _as_number(value: object) -> float:
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return float(value)
    if isinstance(value, str):
        value = fold(value)
    return _digest(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())


def _as_numbers(data: MatrixLike, n: int) -> Rows:
    """Return a matrix whose rows are equal where the data's are. Numbers keep their values."""
    if sp.issparse(data):
        return as_rows(data)
    if isinstance(data, Table):
        return np.column_stack(list(map(_column_as_numbers, data.columns)))
    is_text = isinstance(data, list | tuple) and isinstance(data[0], str)
    try:
        array = np.asarray(data, dtype=object if is_text else None)
    except ValueError:  # rows of different lengths
        array = np.fromiter(data, dtype=object)  # type: ignore[arg-type]
    if not array.size:  # the estimator will say what is wrong with that
        return np.arange(n)[:, None]
    array = array.reshape(n, -1)
    if array.dtype.kind in "biufc":
        return array.real
    return np.column_stack([_column_as_numbers(Column(0, cells)) for cells in array.T])


def _column_as_numbers(column: Column) -> np.ndarray:
    if column.numbers is not None:
        return column.numbers
    if any(isinstance(cell, Nested) for cell in column.distinct):
        return np.fromiter(map(_as_number, stoppable(column.given)), float, len(column))
    return column.map(_as_number, float)


def readings_of_copies(
    X: Rows, of_targets: np.ndarray, has_classes: bool
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield some columns, and each row's first copy when those columns are set aside.

    A copy may have IDs of its own. So the first reading sets no column aside, and each later one
    adds a possible ID. If even the last would have no equal rows, there are no readings.
    """
    ids = possible_ids(X)[: X.shape[1] - 1] if isinstance(X, np.ndarray) else []

    def without(columns: list[int]) -> Rows:
        return np.delete(X, columns, axis=1) if columns else X

    if len(np.unique(mix_keys(row_keys(without(ids)), of_targets))) == len(of_targets):
        return
    for n_ids in range(len(ids) + 1):
        others = without(ids[:n_ids])
        read = partial(_dense, others)
        yield ids[:n_ids], find_first_copies(row_keys(others), of_targets, has_classes, read)


@dataclass(frozen=True)
class RowGuesses:
    """What a search or a threshold guesses of its rows. Each guess is made when first asked for.

    Attributes
    ----------
    X, y
        As the caller holds them.
    has_classes : bool
        Whether y is one column of labels.
    column_kinds : mapping
        What the caller has said of some columns.
    """

    X: MatrixLike
    y: MatrixLike | None = None
    has_classes: bool = False
    column_kinds: Mapping[Hashable, str] = field(default_factory=dict)

    @cached_property
    def _table(self) -> Table | None:
        with suppress(ValueError):  # sparse rows, texts and images are no table
            return Table.of(self.X)
        return None

    @cached_property
    def _numbers(self) -> Rows:
        has_names = self._table is not None and self._table.columns and not self._table.is_array
        return _as_numbers(self._table if has_names else self.X, count_rows(self.X))

    @cached_property
    def of_targets(self) -> np.ndarray:
        """A hash of each row's y."""
        n = count_rows(self.X)
        return np.zeros(n, dtype=np.uint64) if self.y is None else row_keys(_as_numbers(self.y, n))

    def _given_kind(self, place: int, column: Column) -> str | None:
        return self.column_kinds.get(column.name, self.column_kinds.get(place))

    @cached_property
    def first_copy(self) -> np.ndarray:
        """Each row's first copy, under the reading that finds the most copies."""
        X = self._numbers
        columns = enumerate(self._table.columns if self._table and self.column_kinds else ())
        ignored = [j for j, each in columns if self._given_kind(j, each) == "ignored"]
        if 0 < len(ignored) < X.shape[1]:
            X = np.delete(X, ignored, axis=1)
        found = (each for _, each in readings_of_copies(X, self.of_targets, self.has_classes))
        return min(found, key=lambda each: len(np.unique(each)), default=np.arange(X.shape[0]))

    @cached_property
    def has_outlier(self) -> np.ndarray | None:
        """Mark the rows that hold an outlier in some column of X. None, if there is no such row."""
        if not isinstance(X := self._numbers, np.ndarray):
            return None
        some = X[:: len(X) // SAMPLED_ROWS + 1].astype(float)
        with np.errstate(over="ignore", invalid="ignore"):
            fences = Fences.around(some, np.ones(len(some)))
            parts = [fences.is_outside(X[part]).any(axis=1) for part in row_blocks(X, len(X))]
        return np.concatenate(parts) if any(map(np.any, parts)) else None

    @cached_property
    def dates(self) -> list[Column]:
        """The columns, and the levels of a frame's index, that may hold each row's time."""
        columns = list(self._table.columns if self._table else ())
        if is_pandas_like_dataframe(self.X):
            index = cast("pd.DataFrame", self.X).index
            levels = map(index.get_level_values, range(index.nlevels))
            columns += [Column(each.name, np.asarray(each)) for each in levels]
        pairs = stoppable(enumerate(columns))
        return [each for j, each in pairs if holds_times(each, self._given_kind(j, each))]

    @cached_property
    def date_order(self) -> DateOrder | None:
        """The dates that the rows follow, if there are any."""
        return date_order(self.dates, np.unique(self.first_copy)) if self.dates else None

    def seed(self, random_state: Seed = None) -> int:
        """Return a seed that changes with any value, and with the order of the rows.

        A seed alone would draw the same places of every file, which on sorted files is no random
        draw at all.
        """
        data = mix_keys(row_keys(self._numbers), self.of_targets).tobytes()
        if random_state is not None:
            data += check_random_state(random_state).bytes(8)
        return _digest(data) % 2**32


def _dense(X: Rows, rows: np.ndarray) -> np.ndarray:
    """Wide sparse rows become a hash of each bundle of the columns that they use."""
    X = X[rows]
    if isinstance(X, np.ndarray) or X.shape[1] <= MOST_BUNDLES:
        return dense(X).astype(float)
    used = np.union1d(X.indices, [0])
    bundles = np.array_split(used, min(MOST_BUNDLES, len(used)))
    return np.column_stack([row_keys(keep_columns(X, each)).astype(float) for each in bundles])
