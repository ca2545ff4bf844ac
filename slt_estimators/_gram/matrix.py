"""The Gram matrix of a training set, served in blocks and products within a memory budget."""

from __future__ import annotations

import math

import numpy as np

from .._lazy import cached_property
from .._native import core
from .._native.operands import PANEL, RowSource
from .._runtime import costs
from .._runtime.memory import MAIN_SHARE, WORKING_SHARE, aligned_bytes
from .._runtime.threads import parallel_map, pieces, slices
from . import blocks
from .evaluators import KernelEvaluator, Prepared

#: Cached rows are summed this many at a time.
_ROWS_PER_SUM = 4096
#: A thread sums at least this many columns of each, since memory is fast only on long runs.
_FEWEST_SUMMED_COLUMNS = 1024

_NOTHING = np.empty(0)


class Gram:
    """A Gram matrix that computes what it is asked for, and keeps nothing.

    Parameters
    ----------
    evaluator : KernelEvaluator
    points : prepared rows
        The n rows. ``rows`` and ``columns`` in every method are positions among them.
    budget : float
        The bytes that it may hold.
    reused : bool, default=False
        Whether most rows will be asked for many times.
    dtype : type, default=float
        That of its blocks, and of the points.
    """

    _twin: Gram | None = None
    _scratch = _NOTHING

    def __init__(
        self,
        evaluator: KernelEvaluator,
        points: Prepared,
        budget: float,
        reused: bool = False,
        dtype: type = float,
    ) -> None:
        self.reused = reused
        self.dtype: np.dtype = np.dtype(dtype)
        self.evaluator = evaluator
        self.points = points
        self.budget = budget
        self.n = len(points)
        self.release()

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

    @property
    def fits_whole(self) -> bool:
        """Whether a working block may have all the rows. It then takes the cache's place."""
        return self.dtype.itemsize * (self.n + PANEL) ** 2 <= MAIN_SHARE * self.budget

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return ``K[rows][:, columns]``."""
        out = np.empty((len(rows), len(columns)), self.dtype)
        return blocks.block(self.evaluator, self.points[rows], self.points[columns], out)

    def square(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return ``K[rows][:, rows]``."""
        out = np.empty((len(rows), len(rows)), self.dtype) if out is None else out
        return blocks.symmetric_block(self.evaluator, self.points[rows], out)

    def working_block(self, rows: np.ndarray) -> np.ndarray:
        """Return `square` padded for the SMO core, in a buffer that the next call reuses."""
        dtype = self.dtype
        n = len(rows)
        width = PANEL * math.ceil(n / PANEL)
        n_bytes = n * width * dtype.itemsize
        if self._scratch.nbytes < n_bytes:
            room_to_grow = min(2 * width, self.n) ** 2 // 2 * dtype.itemsize
            room_to_grow = min(room_to_grow, int(WORKING_SHARE * self.budget))
            self._scratch = _NOTHING  # frees the old buffer first
            self.make_room(n_bytes / (1 - WORKING_SHARE))
            self._scratch = aligned_bytes(max(n_bytes, room_to_grow))
        out = self._scratch[:n_bytes].view(dtype).reshape(n, width)
        out[:, n:] = 0
        self.square(rows, out[:, :n])
        return out

    def product(
        self, rows: np.ndarray, coef: np.ndarray, at: np.ndarray | None = None
    ) -> np.ndarray:
        """Return ``K[at][:, rows] @ coef``, by default at every row."""
        queries = self.points if at is None else self.points[at]
        return blocks.product(self.evaluator, queries, self.points[rows], coef)

    def times_on_support(self, support: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Return ``K[support][:, support] @ coef``, computing one half of that block."""
        return blocks.symmetric_product(self.evaluator, self.points[support], coef[:, None])[:, 0]

    def times(self, coef: np.ndarray) -> np.ndarray:
        """Return ``K @ coef`` for a vector that may be mostly zeros."""
        rows = np.flatnonzero(coef)
        return self.product(rows, coef[rows])

    def subset(self, rows: np.ndarray) -> Gram:
        """Return the Gram matrix of some rows. It takes over the budget."""
        self.release()
        return open_gram(self.evaluator, self.points[rows], self.budget, dtype=self.dtype.type)

    def in_float32(self) -> Gram | None:
        """Return the same matrix in float32, where that is safe and pays. It shares the budget.

        Until `drop_float32`, ask this matrix only for blocks and for products ``at`` some rows.
        """
        if self._twin is None and (points := self.evaluator.in_float32(self.points)) is not None:
            self.release()
            self._twin = open_gram(self.evaluator, points, self.budget, self.reused, np.float32)
        return self._twin

    def drop_float32(self) -> None:
        self._twin = None

    def make_room(self, n_bytes: float) -> None:
        """Drop what is held if the caller is about to allocate more bytes than are left."""
        if n_bytes + self._bytes_held > self.budget:
            self.release()

    @property
    def _bytes_held(self) -> int:
        return self._scratch.nbytes + (self._twin._bytes_held if self._twin else 0)

    def release(self) -> None:
        """Give back the memory that is held."""
        self._scratch = _NOTHING
        self._twin = None


class CachedGram(Gram):
    """A Gram matrix that keeps the rows of its products, dropping the oldest when it is full."""

    @property
    def _row_bytes(self) -> int:
        return self.dtype.itemsize * self.n

    @cached_property
    def _capacity(self) -> int:
        return min(self.n, int(MAIN_SHARE * self.budget / self._row_bytes))

    def in_float32(self) -> Gram | None:
        """Rows that are kept for good are not worth computing twice, unless they are cheap."""
        is_costly = self.evaluator.cost > costs.REUSED_KERNEL
        if self._n_written == self.n or (self.reused and self._capacity == self.n and is_costly):
            return None
        return super().in_float32()

    @property
    def holds_all(self) -> bool:
        return self._n_written <= self._capacity

    @cached_property
    def _store(self) -> np.ndarray:
        """Its pages are taken only when they are written."""
        self.drop_float32()
        return np.empty((self._capacity, self.n), self.dtype)

    @property
    def _bytes_held(self) -> int:
        return super()._bytes_held + self._row_bytes * min(self._n_written, self._capacity)

    def release(self) -> None:
        super().release()
        self.__dict__.pop("_store", None)
        self._slot_of_row = np.full(self.n, -1)
        self._row_in_slot = np.full(self._capacity, -1)
        self._n_written = 0

    def fill(self) -> None:
        """Compute the whole matrix at half the cost of its rows, if there is room."""
        if self._capacity == self.n:
            blocks.symmetric_block(self.evaluator, self.points, self._store)
            self._slot_of_row = np.arange(self.n)
            self._row_in_slot = np.arange(self.n)
            self._n_written = self.n

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if (self._slot_of_row[rows] < 0).any():
            return super().block(rows, columns)
        out = np.empty((len(rows), len(columns)), self.dtype)
        _gather(self._store, self._slot_of_row[rows], columns, out)
        return out

    def square(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Read it from the cache if possible. A path of C on wide rows is 1.5 times as fast."""
        if (self._slot_of_row[rows] < 0).any():
            return super().square(rows, out)
        out = np.empty((len(rows), len(rows)), self.dtype) if out is None else out
        _gather(self._store, self._slot_of_row[rows], rows, out)
        return out

    def product(
        self, rows: np.ndarray, coef: np.ndarray, at: np.ndarray | None = None
    ) -> np.ndarray:
        is_kept = self._slot_of_row[rows] >= 0
        result = np.zeros(self.n)
        if is_kept.any():
            _add_rows(self._store, self._slot_of_row[rows[is_kept]], coef[is_kept], result)
        rows = rows[~is_kept]
        coef = coef[~is_kept]
        if at is not None:
            return result[at] + super().product(rows, coef, at)
        while len(rows):
            slots = self._admit(rows)
            _add_rows(self._store, slots, coef[: len(slots)], result)
            rows = rows[len(slots) :]
            coef = coef[len(slots) :]
        return result

    def _admit(self, rows: np.ndarray) -> np.ndarray:
        """Store as many of the rows as fit before the end of the ring, and return their slots."""
        if self._scratch.nbytes > max(self.n * self._row_bytes / 2, WORKING_SHARE * self.budget):
            self._scratch = _NOTHING
        start = self._n_written % self._capacity
        slots = np.arange(start, min(start + len(rows), self._capacity))
        rows = rows[: len(slots)]
        dropped = self._row_in_slot[slots]
        self._slot_of_row[dropped[dropped >= 0]] = -1
        self._row_in_slot[slots] = -1
        blocks.block(
            self.evaluator, self.points[rows], self.points, self._store[start:][: len(rows)]
        )
        self._slot_of_row[rows] = slots
        self._row_in_slot[slots] = rows
        self._n_written += len(slots)
        return slots


def _gather(store: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    parts = pieces(len(rows), costs.GATHERED_ENTRY * len(columns))
    parallel_map(lambda i: core.gather(store, rows[i], columns, out[i]), parts)


def _add_rows(store: np.ndarray, rows: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    def add(j: slice) -> None:
        for i in slices(len(rows), _ROWS_PER_SUM):
            core.add_rows(store, rows[i], coef[i], j.start, out[j])

    parallel_map(add, pieces(len(out), costs.STREAMED_ENTRY * len(rows), _FEWEST_SUMMED_COLUMNS))


class StoredGram(Gram):
    """Some rows of a Gram matrix that is held whole, and shared with other such views."""

    def __init__(
        self, evaluator: KernelEvaluator, source: RowSource, rows: np.ndarray, budget: float
    ) -> None:
        assert source.matrix is not None
        self.evaluator = evaluator
        self.budget = budget
        self.n = len(rows)
        self.dtype = source.matrix.dtype
        self._matrix = source.matrix
        self._index = source.positions[rows]
        self.diagonal = source.diagonal[self._index]

    @property
    def holds_all(self) -> bool:
        return True

    def in_float32(self) -> Gram | None:
        """Its values are computed already."""
        return None

    def block(
        self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        out = np.empty((len(rows), len(columns)), self.dtype) if out is None else out
        _gather(self._matrix, self._index[rows], self._index[columns], out)
        return out

    def square(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self.block(rows, rows, out)

    def product(
        self, rows: np.ndarray, coef: np.ndarray, at: np.ndarray | None = None
    ) -> np.ndarray:
        sums = np.zeros(len(self._matrix))
        _add_rows(self._matrix, self._index[rows], np.ascontiguousarray(coef), sums)
        return sums[self._index if at is None else self._index[at]]


def _is_worth_caching(
    n: int, evaluator: KernelEvaluator, rows_that_fit: float, reused: bool
) -> bool:
    if evaluator.cost > costs.CHEAP_KERNEL:
        return rows_that_fit >= min(n, costs.FACTOR_BLOCK)
    return rows_that_fit >= n and (reused or n <= costs.RECYCLED_CACHE_ROWS)


def _is_worth_filling_at_once(n: int, evaluator: KernelEvaluator, reused: bool) -> bool:
    """On 4,000 wide rows, it makes a path of C 1.3 times as fast."""
    if evaluator.prefers_tall_blocks:
        return n <= costs.WHOLE_SPARSE_GRAM_ROWS
    return reused and (n <= costs.WHOLE_GRAM_ROWS or evaluator.cost > costs.REUSED_KERNEL)


def open_gram(
    evaluator: KernelEvaluator,
    points: Prepared,
    budget: float,
    reused: bool = False,
    dtype: type = float,
) -> Gram:
    """Return a `Gram`, with a row cache where that pays."""
    rows_that_fit = MAIN_SHARE * budget / (np.dtype(dtype).itemsize * len(points))
    if not _is_worth_caching(len(points), evaluator, rows_that_fit, reused):
        return Gram(evaluator, points, budget, reused, dtype)
    gram = CachedGram(evaluator, points, budget, reused, dtype)
    if _is_worth_filling_at_once(len(points), evaluator, reused):
        gram.fill()
    return gram
