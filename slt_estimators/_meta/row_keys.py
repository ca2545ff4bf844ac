"""Tell equal rows, in any container: to seed a draw from the data, and to find copied rows."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state

from .._copies import MOST_BUNDLES, find_first_copies, may_be_id, mix_keys
from .._lazy import cached_property
from .._problems.rows.training import row_keys
from .._runtime.stop import stoppable
from .._tables.table import Column, Nested, Table, are_records, as_frame
from .._typing import MatrixLike, Rows, Seed
from ..kernels._rows import as_rows, count_rows, dense, keep_columns


def _digest(data: bytes) -> int:
    """Return a hash that a float64 holds exactly."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest(), "little")


def _as_number(value: object) -> float:
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return float(value)
    return _digest(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())


def _as_numbers(data: MatrixLike, n: int) -> Rows:
    """Return a matrix whose rows are equal where the data's are. Numbers keep their values."""
    if sp.issparse(data):
        return as_rows(data)
    if isinstance(data, Table) or are_records(data) or as_frame(data) is not None:
        with suppress(ValueError):  # two columns of one name
            return np.column_stack(list(map(_column_as_numbers, Table.of(data).columns)))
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


@dataclass(frozen=True)
class RowKeys:
    """Rows as numbers, and a hash of each row's y."""

    X: Rows
    of_targets: np.ndarray

    @classmethod
    def of(cls, X: MatrixLike, y: MatrixLike | None) -> RowKeys:
        n = count_rows(X)
        of_targets = np.zeros(n, dtype=np.uint64) if y is None else row_keys(_as_numbers(y, n))
        return cls(_as_numbers(X, n), of_targets)

    @cached_property
    def _of_inputs(self) -> np.ndarray:
        return row_keys(self.X)

    def seed(self, random_state: Seed = None) -> int:
        """Return a seed that changes with any value, and with the order of the rows.

        A seed alone would draw the same places of every file, which on sorted files is no random
        draw at all.
        """
        data = mix_keys(self._of_inputs, self.of_targets).tobytes()
        if random_state is not None:
            data += check_random_state(random_state).bytes(8)
        return _digest(data) % 2**32

    def first_copies(self, has_classes: bool) -> np.ndarray:
        """Return each row's first copy. A copy may have an ID of its own."""
        X, keys = self.X, self._of_inputs
        if isinstance(X, np.ndarray):
            are_whole = np.flatnonzero(np.trunc(X[0].astype(float)) == X[0])
            ids = [j for j in are_whole if may_be_id(X[:, j])]
            if 0 < len(ids) < X.shape[1]:
                X = np.delete(X, ids, axis=1)
                keys = row_keys(X)
        return find_first_copies(keys, self.of_targets, has_classes, lambda rows: _dense(X[rows]))


def _dense(X: Rows) -> np.ndarray:
    """Wide sparse rows become a hash of each bundle of the columns that they use."""
    if isinstance(X, np.ndarray) or X.shape[1] <= MOST_BUNDLES:
        return dense(X).astype(float)
    used = np.union1d(X.indices, [0])
    bundles = np.array_split(used, min(MOST_BUNDLES, len(used)))
    return np.column_stack([row_keys(keep_columns(X, each)).astype(float) for each in bundles])
