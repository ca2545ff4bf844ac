"""Evaluate sums of kernel functions on new rows, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._gram import blocks
from .._gram.evaluators import bind, check_finite
from .._gram.memory import MB
from .._gram.threads import share, slices, team
from ..kernels._base import Kernel, is_builtin
from ..kernels._rows import as_rows

#: ``dot(part, coef)`` is ``K(chunk, basis[part]) @ coef``.
Dot = Callable[[slice, np.ndarray], np.ndarray]


def map_chunks(
    kernel: Kernel,
    basis: Any,
    X: Any,
    finish: Callable[[Dot, slice], np.ndarray],
    width: int,
    budget: float,
    n_jobs: int | None,
) -> np.ndarray:
    """Stack ``finish(dot, rows)`` over chunks of X. It may hold ``width`` numbers for each row."""
    n, m = X.shape[0], basis.shape[0]
    if m == 0:
        return finish(lambda _, coef: np.zeros((n, coef.shape[1])), slice(0, n))
    if is_builtin(kernel) and (n == 1 or (n <= 16 and n * basis.size < 200_000)):
        K = check_finite(kernel(X, basis), kernel)  # too few rows to repay preparing the basis
        return finish(lambda part, coef: K[:, part] @ coef, slice(0, n))
    with team(n_jobs):
        evaluator, points = bind(kernel, basis)

        def work(rows: slice) -> np.ndarray:
            chunk = evaluator.prepare(X[rows])

            def dot(part: slice, coef: np.ndarray) -> np.ndarray:
                return check_finite(blocks.product(evaluator, chunk, points[part], coef), kernel)

            return finish(dot, rows)

        most = _rows_per_chunk(X, width, budget)
        parts = blocks.pieces(n, m * evaluator.cost + 10 * width, 384)
        parts = parts if parts[0].stop <= most else slices(n, most)
        return np.concatenate(share(work, parts, evaluator.parallel))


def map_linear(
    kernel: Any, X: Any, finish: Callable[[Any, slice], np.ndarray], width: int, budget: float
) -> np.ndarray:
    """Stack ``finish(features, rows)`` over chunks of X, for a kernel with explicit features."""
    parts = slices(X.shape[0], _rows_per_chunk(X, width, budget))
    chunks = [
        finish(kernel._embed(as_rows(X[rows] if len(parts) > 1 else X)), rows) for rows in parts
    ]
    return check_finite(np.concatenate(chunks), kernel)


def _rows_per_chunk(X: Any, width: int, budget: float) -> float:
    row = X.nnz / X.shape[0] if sp.issparse(X) else X.size / len(X)
    return max(min(budget / 16, 12 * MB) / (8 * (row + width)), 1)
