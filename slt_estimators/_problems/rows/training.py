"""The training rows, and a hash of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._lazy import cached_property
from ..._native import core
from ..._runtime.partition import slices
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map
from ..._typing import Rows

#: X is converted to float64 in blocks of this many entries, since it may be a large memory map.
_ENTRIES_PER_BLOCK = 2**19
#: Short hashes take smaller blocks, since a solution is holding its memory by then.
_HASHED_AT_ONCE = 2**16


@dataclass(frozen=True)
class TrainingSet:
    """The caller's rows, validated.

    Attributes
    ----------
    X : ndarray or sparse array of shape (n, n_features)
        It may be the caller's own array, and is never changed.
    weight : ndarray of shape (n,)
        Not negative, and not all zero.
    is_gram : bool
        Whether X is a precomputed Gram matrix.
    codes : ndarray of shape (n, n_codes), optional
        What to hash in place of X's rows. Rows with equal codes must be equal.
    """

    X: Rows
    weight: np.ndarray
    is_gram: bool = False
    codes: Rows | None = None

    @property
    def n(self) -> int:
        return len(self.weight)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each row."""
        if self.codes is not None:
            return row_keys(self.codes)
        return row_keys(np.arange(self.n) if self.is_gram else self.X)


def row_blocks(X: Rows, n_rows: int, n_entries: int = _ENTRIES_PER_BLOCK) -> Iterator[slice]:
    """Cut ``n_rows`` rows of X into blocks that are cheap to convert."""
    for part in slices(n_rows, n_entries / max(X.size / X.shape[0], 1)):
        checkpoint()
        yield part


def _hashed(X: Rows, rounded: bool, n_entries: int) -> np.ndarray:
    """Return `core.row_keys`, reading X in blocks of this many entries."""
    if X.size <= n_entries and isinstance(X, np.ndarray):
        return core.row_keys(X, rounded)
    parts = row_blocks(X, X.shape[0], n_entries)
    return np.concatenate(parallel_map(lambda part: core.row_keys(X[part], rounded), parts))


def row_keys(X: Rows) -> np.ndarray:
    """Return a hash of each row. Rows that are not numbers are told apart by position."""
    if X.dtype == object or X.ndim == 1:
        X = np.arange(1.0, len(X) + 1)[:, None]
    return _hashed(X, False, _ENTRIES_PER_BLOCK)


def short_hashes(X: Rows) -> np.ndarray:
    """Return 32 bits for each row of numbers, by which a model can know its training rows again.

    The rows are rounded to float32 first, so that a trip through a text file cannot hide them.
    """
    return (_hashed(X, True, _HASHED_AT_ONCE) >> np.uint64(32)).astype(np.uint32)
