"""The Gram matrix of a training set, served in blocks and products within a memory budget."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._lazy import cached_property
from .._native import core
from .._native.operands import STRIP
from . import blocks
from .evaluators import Evaluator
from .threads import share, slices

#: A kernel that costs fewer nanoseconds per entry is recomputed faster than fresh memory is filled.
_CHEAP = 4.0
#: A cache of up to this many rows is small enough for the allocator to recycle, and always pays.
_RECYCLED = 2000
#: The budget's shares for the row cache, and for the block of a working set.
_CACHE_SHARE, BLOCK_SHARE = 0.75, 0.15
_NOTHING = np.empty(0)


class Gram:
    """A Gram matrix that computes what it is asked for, and keeps nothing."""

    def __init__(self, evaluator: Evaluator, points: Any, budget: float) -> None:
        self.evaluator, self.points, self.budget = evaluator, points, budget
        self.n = len(points)
        self._scratch = _NOTHING

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.evaluator.diagonal(self.points)

    @cached_property
    def largest(self) -> float:
        """The largest ``|K(x, x)|``. Asking for it refuses a kernel that overflows."""
        return float(abs(self.diagonal).max())

    @property
    def holds_all(self) -> bool:
        """Whether every row asked for so far is still at hand."""
        return False

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return ``K[rows][:, columns]``."""
        return blocks.block(self.evaluator, self.points[rows], self.points[columns])

    def square(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return ``K[rows][:, rows]``."""
        return blocks.symmetric_block(self.evaluator, self.points[rows], out)

    def working_block(self, rows: np.ndarray) -> np.ndarray:
        """Return `square` padded for the SMO core, in a buffer that the next call reuses."""
        n, width = len(rows), -(-len(rows) // STRIP) * STRIP
        if self._scratch.size < n * width:
            roomy = min(min(2 * width, self.n) ** 2 // 2, int(BLOCK_SHARE * self.budget / 8))
            self._scratch = _NOTHING
            self._scratch = np.empty(max(n * width, roomy))
        out = self._scratch[: n * width].reshape(n, width)
        out[:, n:] = 0
        self.square(rows, out[:, :n])
        return out

    def product(self, rows: np.ndarray, coef: np.ndarray, at: Any = slice(None)) -> np.ndarray:
        """Return ``K[at][:, rows] @ coef``."""
        return blocks.product(self.evaluator, self.points[at], self.points[rows], coef)

    def times(self, coef: np.ndarray) -> np.ndarray:
        """Return ``K @ coef`` for a vector that may be mostly zeros."""
        rows = np.flatnonzero(coef)
        return self.product(rows, coef[rows])

    def subset(self, rows: np.ndarray) -> Gram:
        """Return the Gram matrix of some rows. It takes over the budget."""
        self.release()
        return open_gram(self.evaluator, self.points[rows], self.budget)

    def make_room(self, size: float) -> None:
        """Drop what is held if the caller is about to allocate more bytes than are left."""
        if size + self._held > self.budget:
            self.release()

    @property
    def _held(self) -> int:
        return self._scratch.nbytes

    def release(self) -> None:
        """Give back the memory that is held."""
        self._scratch = _NOTHING


class CachedGram(Gram):
    """A Gram matrix that keeps the rows of its products, dropping the oldest when it is full."""

    def __init__(self, evaluator: Evaluator, points: Any, budget: float) -> None:
        super().__init__(evaluator, points, budget)
        self._capacity = min(self.n, int(_CACHE_SHARE * budget / (8 * self.n)))
        self.release()

    @property
    def holds_all(self) -> bool:
        return self._written <= self._capacity

    @cached_property
    def _store(self) -> np.ndarray:
        return np.empty((self._capacity, self.n))  # its pages are taken only when they are written

    @property
    def _held(self) -> int:
        return self._scratch.nbytes + 8 * self.n * min(self._written, self._capacity)

    def release(self) -> None:
        super().release()
        self.__dict__.pop("_store", None)
        self._slot = np.full(self.n, -1)
        self._owner = np.full(self._capacity, -1)
        self._written = 0

    def fill(self) -> None:
        """Compute the whole matrix at half the price of its rows, if there is room."""
        if self._capacity == self.n:
            blocks.symmetric_block(self.evaluator, self.points, self._store)
            self._slot, self._owner, self._written = np.arange(self.n), np.arange(self.n), self.n

    def _gather(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Copy the rows that are kept to ``out``, and return the positions of the others."""
        slots = self._slot[rows]
        missing = np.flatnonzero(slots < 0)
        if len(missing) < len(rows):
            slots[missing] = slots.max()
            parts = blocks.pieces(len(rows), 1.5 * len(columns))
            share(lambda i: core.gather(self._store, slots[i], columns, out[i]), parts)
        return missing

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(columns)))
        missing = self._gather(rows, columns, out)
        out[missing] = super().block(rows[missing], columns)
        return out

    def square(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        share_missing = np.count_nonzero(self._slot[rows] < 0) / len(rows)
        if share_missing > min(self.evaluator.cost / 12, 0.9):
            return super().square(rows, out)
        out = np.empty((len(rows), len(rows))) if out is None else out
        missing = self._gather(rows, rows, out)
        if len(missing) and self.evaluator.cost > 3 * _CHEAP:
            lacking = out[:, missing]
            lacking[missing] = super().square(rows[missing])
            out[missing] = lacking.T
        elif len(missing):
            out[missing] = super().block(rows[missing], rows)
        return out

    def product(self, rows: np.ndarray, coef: np.ndarray, at: Any = slice(None)) -> np.ndarray:
        kept = self._slot[rows] >= 0
        result = np.zeros(self.n)
        if kept.any():
            self._add(self._slot[rows[kept]], coef[kept], result)
        rows, coef = rows[~kept], coef[~kept]
        if not isinstance(at, slice):
            return result[at] + super().product(rows, coef, at)
        while len(rows):
            slots = self._admit(rows)
            self._add(slots, coef[: len(slots)], result)
            rows, coef = rows[len(slots) :], coef[len(slots) :]
        return result[at]

    def _admit(self, rows: np.ndarray) -> np.ndarray:
        """Store as many of the rows as fit before the end of the ring, and return their slots."""
        start = self._written % self._capacity
        slots = np.arange(start, min(start + len(rows), self._capacity))
        rows, dropped = rows[: len(slots)], self._owner[slots]
        self._slot[dropped[dropped >= 0]] = self._owner[slots] = -1
        self._compute(rows, self._store[start:][: len(rows)])
        self._slot[rows], self._owner[slots] = slots, rows
        self._written += len(slots)
        return slots

    def _compute(self, rows: np.ndarray, out: np.ndarray) -> None:
        """Write whole rows to ``out``. For a dear kernel, the kept rows give their columns."""
        kept, others = np.flatnonzero(self._slot >= 0), np.flatnonzero(self._slot < 0)
        # The saving has to repay a copy of the other rows' features.
        pays = self.evaluator.cost > 5 * _CHEAP and len(rows) * len(kept) > 48 * len(others)
        if pays and out.nbytes <= (1 - _CACHE_SHARE - BLOCK_SHARE) * self.budget:
            out[:, kept] = self.block(kept, rows).T
            out[:, others] = super().block(rows, others)
        else:
            blocks.block(self.evaluator, self.points[rows], self.points, out)

    def _add(self, slots: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
        store, parts = self._store, blocks.pieces(self.n, 0.5 * len(slots), least=1024)

        def add(j: slice) -> None:
            for i in slices(len(slots), 4096):
                core.add_rows(store, slots[i], coef[i], j.start, out[j])

        share(add, parts)


class StoredGram(Gram):
    """Some rows of a small Gram matrix that is held whole, and shared with other such views."""

    def __init__(self, whole: Gram, matrix: np.ndarray, index: np.ndarray) -> None:
        self.evaluator, self.budget, self.largest = whole.evaluator, whole.budget, whole.largest
        self._whole, self._matrix, self._index = whole, matrix, index
        self.n, self._scratch = len(index), _NOTHING

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self._whole.diagonal[self._index]

    @property
    def holds_all(self) -> bool:
        return True

    def block(
        self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        out = np.empty((len(rows), len(columns))) if out is None else out
        core.gather(self._matrix, self._index[rows], self._index[columns], out)
        return out

    def square(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self.block(rows, rows, out)

    def product(self, rows: np.ndarray, coef: np.ndarray, at: Any = slice(None)) -> np.ndarray:
        return (coef @ self._matrix[self._index[rows]])[self._index[at]]


def open_gram(evaluator: Evaluator, points: Any, budget: float, reused: bool = False) -> Gram:
    """Return the Gram matrix of prepared rows, with a row cache where that pays.

    ``reused`` says that most rows will be asked for many times.
    """
    n = len(points)
    rows_that_fit = _CACHE_SHARE * budget / (8 * n)
    if rows_that_fit >= (
        min(n, 256) if evaluator.cost > _CHEAP else n if reused or n <= _RECYCLED else np.inf
    ):
        gram = CachedGram(evaluator, points, budget)
        if n <= (3000 if evaluator.prefers_tall_blocks else 400 if reused else 0):
            gram.fill()
        return gram
    return Gram(evaluator, points, budget)
