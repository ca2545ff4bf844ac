"""Predict among many classes from a few of their pairs.

A class that wins all its pairs wins the vote. To find it, let the classes meet in turn, with the
winner staying on. Then play the last winner against those that it has not met. That takes fewer
than 2k of the k (k - 1) / 2 pairs. Most rows have such a class, and the others get the full vote.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._gram import blocks
from ..._gram.evaluators import KernelEvaluator, Prepared, check_finite
from ..._gram.outputs import Screen
from ..._native import core
from ..._runtime import costs
from ..._runtime.linalg import ROUNDING
from ..._runtime.memory import BLOCK_SHARE
from ..._runtime.threads import parallel_map, pieces, slices
from ..._typing import Rows
from ...kernels._inner_product import LinearKernel
from .expansion import Expansion

#: The most bytes of kernel values that one thread holds, so that they stay in the CPU's cache.
_LARGEST_BLOCK = 4e6

#: From some rows to the winner of each, or -1.
Judge = Callable[[Rows], np.ndarray]


def unbeaten_classes(functions: Expansion, n_classes: int, X: Rows, budget: float) -> np.ndarray:
    """Return the class that wins all of each row's pairs, or -1 where none clearly does.

    It is -1 throughout if the full vote is as quick.
    """
    n = X.shape[0]
    if type(functions.kernel) is LinearKernel and functions.weights is not None:
        if not isinstance(X, np.ndarray):
            return np.full(n, -1)
        width = X.shape[1]
        judge, row_cost = _by_weights(functions, n_classes), 2 * n_classes * width
        is_parallel = True
    elif functions.routing is not None and functions.weights is None and len(functions.coef):
        evaluator, anchors = functions.bound()
        if evaluator.cost > costs.KERNEL_COST_PER_CLASS * n_classes:
            return np.full(n, -1)
        width = len(functions.coef) + int(evaluator.entries_per_row(X))
        judge = _by_kernel(functions, n_classes, evaluator, anchors)
        row_cost = int(width * evaluator.cost)
        is_parallel = evaluator.parallel
    else:
        return np.full(n, -1)
    most_rows = min(_LARGEST_BLOCK, BLOCK_SHARE * budget) / (4 * width)
    parts = slices(n, min(pieces(n, row_cost)[0].stop, most_rows))
    return np.concatenate(parallel_map(lambda rows: judge(X[rows]), parts, is_parallel))


def _pairs(functions: Expansion) -> np.ndarray:
    """Return ``pairs`` of ``core.unbeaten``, for values in float64.

    A pair is won only by more than rounding, since the full vote adds its terms in another order.
    """
    pairs = np.zeros((len(functions.intercept), 3))
    pairs[:, 0] = functions.intercept
    pairs[:, 1] = ROUNDING * (1 + abs(functions.intercept))
    return pairs


def _by_weights(functions: Expansion, n_classes: int) -> Judge:
    """For a linear kernel and 100 classes, this is 9 times as fast as all the pairs."""
    weights = np.ascontiguousarray(functions.linear_weights().T)
    pairs = _pairs(functions)

    def judge(X: Rows) -> np.ndarray:
        rows = np.ascontiguousarray(X, float)
        return core.unbeaten(rows, weights, None, n_classes, pairs, np.zeros(len(rows)))

    return judge


def _by_kernel(
    functions: Expansion, n_classes: int, evaluator: KernelEvaluator, anchors: Prepared
) -> Judge:
    """In float32 where its error has a bound, which a pair must then be won by."""
    assert functions.routing is not None
    starts = np.append(0, functions.routing.ends)
    coef = np.ascontiguousarray(functions.coef.T)
    pairs = _pairs(functions)
    screen = Screen.of(evaluator, anchors, functions.coef, functions.routing)
    if screen is not None:
        rough_coef = coef.astype(np.float32)
        rough_pairs = pairs + np.column_stack([0 * screen.sizes, screen.of_anchors, screen.sizes])

    def judge(X: Rows) -> np.ndarray:
        queries = evaluator.prepare(X)
        n = len(queries)
        if screen is None or (rough := evaluator.in_float32(queries)) is None:
            K = check_finite(blocks.block(evaluator, queries, anchors), functions.kernel)
            return core.unbeaten(K, coef, starts, n_classes, pairs, np.zeros(n))
        K = blocks.block(evaluator, rough, screen.anchors, np.empty((n, len(anchors)), np.float32))
        errors = evaluator.float32_errors(queries)
        assert errors is not None
        return core.unbeaten(K, rough_coef, starts, n_classes, rough_pairs, errors)

    return judge
