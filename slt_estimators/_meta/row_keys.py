"""Tell equal rows, in any container: to seed a draw from the data, and to find copied rows."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._copies import find_first_copies, may_be_id
from .._problems.rows.training import row_keys
from .._typing import MatrixLike, Rows
from ..kernels._rows import as_rows
from .sample import Sample


def _digest(data: bytes) -> int:
    """Return a hash that a float64 holds exactly."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest(), "little")


def _as_number(value: object) -> float:
    if isinstance(value, int | float | np.number | np.bool_):
        return float(value)
    return _digest(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())


def _as_numbers(data: MatrixLike, n: int) -> Rows:
    """Return a matrix whose rows are equal where the data's are. Numbers keep their values."""
    if sp.issparse(data):
        return as_rows(data)
    is_text = isinstance(data, list | tuple) and isinstance(data[0], str)
    try:
        array = np.asarray(data, dtype=object if is_text else None)
    except ValueError:  # rows of different lengths
        array = np.fromiter(data, dtype=object)  # type: ignore[arg-type]
    if array.dtype.kind not in "biuf":
        array = np.fromiter(map(_as_number, array.flat), dtype=float, count=array.size)
    return array.reshape(n, -1)


@dataclass(frozen=True)
class RowKeys:
    """A sample's rows as numbers, and a hash of each row's y."""

    X: Rows
    of_targets: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> RowKeys:
        X = _as_numbers(sample.X, sample.n)
        if sample.y is None:
            return cls(X, np.zeros(sample.n, dtype=np.uint64))
        return cls(X, row_keys(_as_numbers(sample.y, sample.n)))

    def seed(self) -> int:
        """Return a seed that changes with any value, and with the order of the rows."""
        even, odd = _of_halves(self.X)
        whole = even + np.uint64(5) * (odd + np.uint64(3) * self.of_targets)
        return _digest(whole.tobytes()) % 2**32

    def first_copies(self) -> np.ndarray:
        """Return each row's first copy. A copy may have an ID of its own."""
        X = self.X
        if isinstance(X, np.ndarray):
            are_whole = np.flatnonzero(np.trunc(X[0].astype(float)) == X[0])
            ids = [j for j in are_whole if may_be_id(X[:, j])]
            X = np.delete(X, ids, axis=1) if 0 < len(ids) < X.shape[1] else X
        return find_first_copies(_of_halves(X), self.of_targets)


def _of_halves(X: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return a hash of each row's even columns, and of its odd ones."""
    even = row_keys(X[:, ::2])
    return even, row_keys(X[:, 1::2]) if X.shape[1] > 1 else np.zeros_like(even)
