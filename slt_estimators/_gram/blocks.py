"""Kernel blocks and products between prepared rows, cut into pieces and shared among threads."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .evaluators import Evaluator
from .threads import share, slices

_SHORTEST, _LONGEST = 3e5, 1e8  # nanoseconds: worth a thread's waking, and quick to interrupt


def pieces(n: int, row_cost: float, least: int = 96) -> list[slice]:
    """Cut n rows into an even number of pieces that each take a sensible time."""
    total = n * row_cost
    if total < 2 * _SHORTEST or n < 2 * least:
        return [slice(0, n)]
    count = max(min(total / _SHORTEST, math.sqrt(total / _SHORTEST)), total / _LONGEST)
    return slices(n, math.ceil(n / (2 * math.ceil(min(count, n / least) / 2))))


def _column_pieces(n: int, evaluator: Evaluator) -> list[slice]:
    return slices(n, max(_LONGEST / (96 * evaluator.cost), 256))


def block(evaluator: Evaluator, a: Any, b: Any, out: np.ndarray | None = None) -> np.ndarray:
    """Return ``K(a, b)``."""
    result = np.empty((len(a), len(b))) if out is None else out
    if result.size and result.size * evaluator.cost < 2 * _SHORTEST:
        evaluator.fill(a, b, result)
        return result
    if len(a) >= len(b) and not (evaluator.prefers_tall_blocks and len(b) >= 192):
        tiles = [(i, slice(0, len(b))) for i in pieces(len(a), len(b) * evaluator.cost)]
    else:
        tiles = [(slice(0, len(a)), j) for j in pieces(len(b), len(a) * evaluator.cost)]
    if result.size:
        share(lambda at: evaluator.fill(a[at[0]], b[at[1]], result[at]), tiles, evaluator.parallel)
    return result


def symmetric_block(
    evaluator: Evaluator, a: Any, out: np.ndarray | None = None, mirror: bool = True
) -> np.ndarray:
    """Return ``K(a, a)``, computing one half. Without ``mirror``, only the lower half is set."""
    n = len(a)
    result = np.empty((n, n)) if out is None else out
    if mirror and (evaluator.cost < 4 or n <= 128):
        return block(evaluator, a, a, result)

    def fill(j: slice) -> None:
        for i in slices(n, 2048, j.start):
            if result.dtype == float:
                evaluator.fill(a[i], a[j], result[i, j])
            else:
                result[i, j] = block(evaluator, a[i], a[j])
        if mirror:
            for i in slices(n, 128, j.stop):
                result[j, i] = result[i, j].T

    strips = slices(n, 64 if n < 512 else 128 if n < 2048 else 256)
    share(fill, strips, evaluator.parallel and n * n * evaluator.cost > 4 * _SHORTEST)
    return result


def product(evaluator: Evaluator, a: Any, b: Any, coef: np.ndarray) -> np.ndarray:
    """Return ``K(a, b) @ coef`` for a vector or a matrix, holding only tiles of K."""
    result = np.zeros((len(a), *coef.shape[1:]))
    if result.size == 0 or len(b) == 0:
        return result
    columns, out = coef.reshape(len(b), -1), result.reshape(len(a), -1)
    cost = evaluator.cost + 0.06 * columns.shape[1]
    for j in _column_pieces(len(b), evaluator):

        def add(i: slice, j: slice = j) -> None:
            out[i] += evaluator.apply(a[i], b[j], columns[j])

        share(add, pieces(len(a), (j.stop - j.start) * cost), evaluator.parallel)
    return result


def symmetric_product(evaluator: Evaluator, a: Any, coef: np.ndarray) -> np.ndarray:
    """Return ``K(a, a) @ coef`` for a matrix ``coef``, computing one half of K."""
    coef, result = np.ascontiguousarray(coef), np.zeros(coef.shape)
    parts = slices(len(a), min(max(math.sqrt(_LONGEST / 8 / evaluator.cost), 384), 1536))
    for k, i in enumerate(parts):

        def add(j: slice, i: slice = i) -> np.ndarray:
            both_ways = (coef[i], result[j]) if j != i else ()
            return evaluator.apply(a[i], a[j], coef[j], *both_ways)

        result[i] += sum(share(add, parts[: k + 1], evaluator.parallel))
    return result
