"""Kernel blocks and products between prepared rows, cut into pieces and shared among threads."""

from __future__ import annotations

import math
from functools import partial, reduce

import numpy as np

from .._native import core
from .._native.operands import PANEL, Routing, routed_product
from .._runtime import costs
from .._runtime.stop import checkpoint
from .._runtime.threads import parallel_map, pieces, slices
from .evaluators import KernelEvaluator, Prepared

#: A symmetric block is computed in strips of this many columns.
STRIP_WIDTH = 2 * PANEL
#: A strip is filled this many rows at a time, with a checkpoint between.
_STRIP_HEIGHT = 4096
#: The core packs each row before it uses it, which takes as long as some tens of kernel values. A
#: block of at least this many rows makes that cost small.
_ROWS_THAT_REPAY_PACKING = 1024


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

    # Each piece packs its own rows of b, so a cut between columns packs each row only once. But
    # it leaves short runs to write, which memory takes slowly. A fit on wide rows gains a quarter.
    are_few_rows = len(a) < _ROWS_THAT_REPAY_PACKING and len(b) >= min(len(a), 8 * PANEL)
    if are_few_rows and len(a) * PANEL * evaluator.cost < costs.LONGEST_PIECE:
        parts = pieces(len(b), len(a) * evaluator.cost, PANEL, multiple=PANEL)
        parallel_map(fill_columns, parts, evaluator.parallel)
    else:
        parallel_map(fill_rows, pieces(len(a), len(b) * evaluator.cost), evaluator.parallel)
    return result


def symmetric_block(
    evaluator: KernelEvaluator, a: Prepared, out: np.ndarray | None = None, mirror: bool = True
) -> np.ndarray:
    """Return ``K(a, a)``, computing one half. Without ``mirror``, only the lower half is set."""
    n = len(a)
    result = np.empty((n, n)) if out is None else out
    cost = evaluator.cost * result.itemsize / 8
    if n <= STRIP_WIDTH or (mirror and cost < costs.MIRRORED_KERNEL):
        return block(evaluator, a, a, result)

    def fill_strip(j: slice) -> None:
        for i in slices(n, _STRIP_HEIGHT, j.start):
            checkpoint()
            evaluator.fill(a[i], a[j], result[i, j])
        if mirror:
            core.mirror(result, j.start, j.stop)

    is_worth_threads = n * n * cost / 2 > 2 * costs.SHORTEST_PIECE
    parallel_map(fill_strip, slices(n, STRIP_WIDTH), evaluator.parallel and is_worth_threads)
    return result


def product(
    evaluator: KernelEvaluator,
    a: Prepared,
    b: Prepared,
    coef: np.ndarray,
    routing: Routing | None = None,
) -> np.ndarray:
    """Return ``K(a, b) @ coef`` for a vector or a matrix, holding only tiles of K.

    With a routing, the result has a column for each of its outputs.
    """
    shape = (len(a), routing.n_outputs) if routing else (len(a), *coef.shape[1:])
    if 0 in shape or len(b) == 0:
        return np.zeros(shape)
    columns = coef.reshape(len(b), -1)
    entry_cost = evaluator.cost + 2 * costs.FLOP * columns.shape[1]
    if len(a) * len(b) * entry_cost < 2 * costs.SHORTEST_PIECE:
        checkpoint()
        return evaluator.apply(a, b, columns, routing=routing).reshape(shape)
    fewest_rows = 2 * PANEL if routing else PANEL

    def product_with(j: slice) -> np.ndarray:
        def apply(i: slice) -> np.ndarray:
            return evaluator.apply(a[i], b[j], columns[j], routing=routing and routing.within(j))

        parts = pieces(len(a), (j.stop - j.start) * entry_cost, fewest_rows, multiple=PANEL)
        results = parallel_map(apply, parts, evaluator.parallel)
        return np.hstack([each.T for each in results]).T if len(parts) > 1 else results[0]

    most_columns = max(costs.LONGEST_PIECE / (PANEL * entry_cost), PANEL)
    return reduce(np.add, map(product_with, slices(len(b), most_columns))).reshape(shape)


def times_few_rows(K: np.ndarray, coef: np.ndarray, routing: Routing | None) -> np.ndarray:
    """Return `routed_product`, with a loop over the rows of K if those are the fewer.

    One row of 26 classes is then predicted 1.5 times as fast.
    """
    if routing is None or len(K) >= len(routing.ends):
        return routed_product(K, coef, routing)
    coef = np.ascontiguousarray(coef)
    starts = np.concatenate([[0], routing.ends])
    by_segment = np.zeros((len(K), *routing.outputs.shape))
    for values, out in zip(np.ascontiguousarray(K), by_segment, strict=True):
        core.sum_rows(coef, np.arange(len(coef)), values, starts, out)
    outputs = routing.outputs.ravel()
    return np.array([np.bincount(outputs, each.ravel(), routing.n_outputs) for each in by_segment])


def symmetric_product(evaluator: KernelEvaluator, a: Prepared, coef: np.ndarray) -> np.ndarray:
    """Return ``K(a, a) @ coef`` for a matrix ``coef``, computing one half of K."""
    coef = np.ascontiguousarray(coef)
    result = np.zeros(coef.shape)

    def add(i: slice, j: slice) -> np.ndarray:
        if i == j:
            return evaluator.apply(a[i], a[j], coef[j])
        return evaluator.apply(a[i], a[j], coef[j], coef[i], result[j])

    side = math.sqrt(costs.LONGEST_PIECE / 8 / evaluator.cost)
    side = min(max(min(side, len(a) / 8), 4 * PANEL), 24 * PANEL)
    parts = slices(len(a), side // PANEL * PANEL)
    for k, i in enumerate(parts):
        result[i] += sum(parallel_map(partial(add, i), parts[: k + 1], evaluator.parallel))
    return result
