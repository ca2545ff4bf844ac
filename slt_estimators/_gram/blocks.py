"""Kernel blocks and products between prepared rows, cut into pieces and shared among threads."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .._runtime import costs
from .._runtime.partition import pieces, slices
from .._runtime.threads import parallel_map
from .evaluators import KernelEvaluator, Prepared

#: The tiles in which a matrix is mirrored: both a tile and its transpose fit the CPU's cache.
_MIRROR_TILE = 128
#: The most rows that are computed at a time for one strip of a symmetric block.
_STRIP_HEIGHT = 2048


def block(
    evaluator: KernelEvaluator, a: Prepared, b: Prepared, out: np.ndarray | None = None
) -> np.ndarray:
    """Return ``K(a, b)``, of shape ``(len(a), len(b))``."""
    result = np.empty((len(a), len(b))) if out is None else out
    if not result.size:
        return result
    if result.size * evaluator.cost < 2 * costs.SHORTEST_PIECE:
        evaluator.fill(a, b, result)
        return result

    def fill_rows(i: slice) -> None:
        evaluator.fill(a[i], b, result[i])

    def fill_columns(j: slice) -> None:
        evaluator.fill(a, b[j], result[:, j])

    keeps_rows_whole = evaluator.prefers_tall_blocks and len(b) >= 2 * costs.FEWEST_ROWS_PER_PIECE
    if len(a) < len(b) or keeps_rows_whole:
        parallel_map(fill_columns, pieces(len(b), len(a) * evaluator.cost), evaluator.parallel)
    else:
        parallel_map(fill_rows, pieces(len(a), len(b) * evaluator.cost), evaluator.parallel)
    return result


def _strip_width(n: int) -> int:
    """Narrow strips waste less on the diagonal, and wide ones suit BLAS: take eight or more."""
    if n < 512:
        return 64
    return 128 if n < 2048 else 256


def symmetric_block(
    evaluator: KernelEvaluator, a: Prepared, out: np.ndarray | None = None, mirror: bool = True
) -> np.ndarray:
    """Return ``K(a, a)``, computing one half. Without ``mirror``, only the lower half is set."""
    n = len(a)
    result = np.empty((n, n)) if out is None else out
    if mirror and (evaluator.cost < costs.CHEAP_KERNEL or n <= _MIRROR_TILE):
        return block(evaluator, a, a, result)

    def fill_strip(j: slice) -> None:
        for i in slices(n, _STRIP_HEIGHT, j.start):
            if result.dtype == float:
                evaluator.fill(a[i], a[j], result[i, j])
            else:
                result[i, j] = block(evaluator, a[i], a[j])
        if mirror:
            for i in slices(n, _MIRROR_TILE, j.stop):
                result[j, i] = result[i, j].T

    is_worth_threads = n * n * evaluator.cost / 2 > 2 * costs.SHORTEST_PIECE
    parallel_map(fill_strip, slices(n, _strip_width(n)), evaluator.parallel and is_worth_threads)
    return result


def product(evaluator: KernelEvaluator, a: Prepared, b: Prepared, coef: np.ndarray) -> np.ndarray:
    """Return ``K(a, b) @ coef`` for a vector or a matrix, holding only tiles of K."""
    result = np.zeros((len(a), *coef.shape[1:]))
    if result.size == 0 or len(b) == 0:
        return result
    columns = coef.reshape(len(b), -1)
    out = result.reshape(len(a), -1)

    def add(j: slice, i: slice) -> None:
        out[i] += evaluator.apply(a[i], b[j], columns[j])

    entry_cost = evaluator.cost + 2 * costs.FLOP * columns.shape[1]
    most_columns = costs.LONGEST_PIECE / (costs.FEWEST_ROWS_PER_PIECE * evaluator.cost)
    for j in slices(len(b), max(most_columns, costs.PANEL)):
        parts = pieces(len(a), (j.stop - j.start) * entry_cost)
        parallel_map(partial(add, j), parts, evaluator.parallel)
    return result


def symmetric_product(evaluator: KernelEvaluator, a: Prepared, coef: np.ndarray) -> np.ndarray:
    """Return ``K(a, a) @ coef`` for a matrix ``coef``, computing one half of K."""
    coef = np.ascontiguousarray(coef)
    result = np.zeros(coef.shape)

    def add(i: slice, j: slice) -> np.ndarray:
        if i == j:
            return evaluator.apply(a[i], a[j], coef[j])
        return evaluator.apply(a[i], a[j], coef[j], coef[i], result[j])

    side = math.sqrt(costs.LONGEST_PIECE / 8 / evaluator.cost)
    side = min(max(side, 4 * costs.FEWEST_ROWS_PER_PIECE), 16 * costs.FEWEST_ROWS_PER_PIECE)
    parts = slices(len(a), side)
    for k, i in enumerate(parts):
        result[i] += sum(parallel_map(partial(add, i), parts[: k + 1], evaluator.parallel))
    return result
