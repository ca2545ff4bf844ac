"""Tell equal rows, in any container: to seed a draw from the data, and to find copied rows."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._problems.rows import row_keys
from ..._typing import MatrixLike, Rows
from ...kernels._rows import as_rows
from .sample import Sample

#: Rows of few possible values repeat by chance, and then half of the columns tell far fewer of them
#: apart than all do. Copies are suspected if half still tell this share apart.
_TOLD_APART_BY_HALF = 0.9
#: Nobody enters every row ten times over, so fewer distinct rows than this are chance too.
_FEWEST_DISTINCT = 0.1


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
    """A hash of each row with its y, from the even columns and from the odd ones."""

    even: np.ndarray
    odd: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> RowKeys:
        X = _as_numbers(sample.X, sample.n)
        even = row_keys(X[:, ::2])
        odd = row_keys(X[:, 1::2]) if X.shape[1] > 1 else np.zeros_like(even)
        if sample.y is not None:
            odd = odd + np.uint64(3) * row_keys(_as_numbers(sample.y, sample.n))
        return cls(even, odd)

    @property
    def whole(self) -> np.ndarray:
        return self.even + np.uint64(5) * self.odd

    def seed(self) -> int:
        """Return a seed that changes with any value, and with the order of the rows."""
        return _digest(self.whole.tobytes()) % 2**32

    def first_copies(self) -> np.ndarray:
        """Return each row's first copy. Rows that may be equal by chance count as distinct."""
        _, firsts, group = np.unique(self.whole, return_index=True, return_inverse=True)
        by_half = max(len(np.unique(self.even)), len(np.unique(self.odd)))
        is_chance = by_half < _TOLD_APART_BY_HALF * len(firsts) or len(
            firsts
        ) < _FEWEST_DISTINCT * len(group)
        return np.arange(len(group)) if is_chance else firsts[group]
