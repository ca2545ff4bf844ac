"""The core in plain NumPy: the fallback without a compiler, and the tests' reference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtbtrs
from scipy.spatial.distance import cdist

from .operands import (
    ABSOLUTE,
    DOT,
    SQUARED,
    Batch,
    Box,
    Factor,
    Points,
    Routing,
    RowSource,
    combine,
    far_norm,
    is_free,
    losses,
    mismatches,
    routed_product,
)

#: Stands in for a curvature that is not positive.
_TINY = 1e-100
#: As ``SLT_MOST_OVERSHOOT`` in smo.h.
_MOST_OVERSHOOT = 0.6
#: As ``SLT_MOST_EXACT_ROWS`` in smo.h.
_MOST_EXACT_ROWS = 64
#: Kernel values are computed in tiles of this side, which limits the memory.
_TILE = 256
#: The SMO steps between two chances to interrupt.
_BURST = 5000


def _rates(
    problem: Box, coef: np.ndarray, residual: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return the gain of raising and the cost of lowering each coefficient, and their extremes.

    ``residual`` is ``target - K @ coef``. A move that a bound forbids gains ``-inf`` or costs
    ``inf``. The *violation* ``top - bottom`` is LIBSVM's stopping measure: at the optimum it is 0
    or less.
    """
    epsilon = problem.epsilon
    rise = np.where(
        coef >= problem.upper, -np.inf, residual + np.where(coef < 0, epsilon, -epsilon)
    )
    fall = np.where(coef <= problem.lower, np.inf, residual + np.where(coef > 0, -epsilon, epsilon))
    top = float(rise.max())
    bottom = float(fall.min())
    if problem.has_intercept:
        return rise, fall, top, bottom
    return rise, fall, max(top, -bottom), -max(top, -bottom)


def kkt_status(
    problem: Box, coef: np.ndarray, residual: np.ndarray
) -> tuple[float, np.ndarray, int, int]:
    """Return the violation, the rows that could move, their count, and the count of free rows."""
    rise, fall, top, bottom = _rates(problem, coef, residual)
    movable = (rise >= bottom) | (fall <= top)
    return top - bottom, movable, int(movable.sum()), int(is_free(problem, coef).sum())


def select_working_set(
    problem: Box,
    coef: np.ndarray,
    residual: np.ndarray,
    last_used: np.ndarray,
    now: float,
    n_kept: int,
    n_each: int,
) -> np.ndarray:
    """Return the free rows that were used last, with the worst violators in each direction."""
    rise, fall, *_ = _rates(problem, coef, residual)
    chosen = np.zeros(len(coef), bool)
    recent = np.where(is_free(problem, coef), last_used, -np.inf)
    for score, count in ((recent, n_kept), (rise, n_each), (-fall, n_each)):
        score[chosen] = -np.inf
        best = np.argsort(-score, kind="stable")[:count]
        chosen[best[score[best] > -np.inf]] = True
    last_used[chosen] = now
    return np.flatnonzero(chosen)


def intercept_and_gap(
    problem: Box, coef: np.ndarray, residual: np.ndarray
) -> tuple[float, float, float, float]:
    """Return the violation, the intercept as LIBSVM finds it, the total loss and the duality gap.

    The gap ``|w|^2 + loss - target'c + epsilon |c|_1`` is summed from one non-negative term for
    each row, so that nothing cancels.
    """
    rise, _, top, bottom = _rates(problem, coef, residual)
    free = is_free(problem, coef)
    ends = [end for end in (top, bottom) if np.isfinite(end)]
    b = 0.0
    if problem.has_intercept:
        b = float(rise[free].mean()) if free.any() else sum(ends) / max(len(ends), 1)
    loss = losses(problem, residual - b)
    gap = np.maximum(loss - coef * (residual - b) + problem.epsilon * abs(coef), 0)
    return top - bottom, b, float(loss.sum()), float(gap.sum())


def smo(
    problem: Box,
    block: np.ndarray,
    rows: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    tol: float,
    max_steps: int,
) -> tuple[int, np.ndarray, np.ndarray]:
    """Optimise ``coef[rows]`` in place, given their padded Gram matrix. ``residual`` is left alone.

    Returns the number of steps, the rows that changed, and by how much.
    """
    part = _Box(problem.lower[rows], problem.upper[rows], problem.epsilon, problem.has_intercept)
    new = coef[rows]
    n_steps = _steps(part, block[:, : len(rows)], new, residual[rows], tol, min(max_steps, _BURST))
    change = new - coef[rows]
    coef[rows] = new
    return n_steps, rows[change != 0], change[change != 0]


def solve_small(
    source: RowSource,
    batch: Batch,
    which: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    pending: np.ndarray,
    tols: np.ndarray,
    max_steps: np.ndarray,
    shrinking: bool,
) -> np.ndarray:
    """Run SMO on some problems of a batch, each as one block. Update ``coef`` and ``residual``.

    ``residual`` is to lack the terms of ``pending``: those coefficients whose f is not yet known.
    Returns a row for each: the four numbers of `intercept_and_gap`, and the number of steps.
    The steps are in the precision of the source. ``shrinking`` allows settled rows to be set
    aside, which gains nothing in NumPy.
    """
    joined = batch.joined
    found = []
    for i in which:
        at = slice(batch.starts[i], batch.starts[i + 1])
        rows = batch.rows[at]
        gram = np.empty((len(rows), len(rows)))
        if source.matrix is not None:
            gather(source.matrix, rows, rows, gram)
        elif source.points is not None:
            kernel_block(source.factors, source.points[rows], source.points[rows], gram)
        part = _Box(joined.lower[at], joined.upper[at], joined.epsilon, joined.has_intercept)
        residual[at] -= gram @ pending[at]
        n_steps = _steps(part, gram, coef[at], residual[at], tols[i], max_steps[i])
        found.append([*intercept_and_gap(part, coef[at], residual[at]), n_steps])
    return np.array(found)


class _Box(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    has_intercept: bool


def _steps(
    problem: Box, gram: np.ndarray, coef: np.ndarray, residual: np.ndarray, tol: float, limit: int
) -> int:
    n_steps = 0
    while n_steps < limit and _step(problem, gram, coef, residual, tol):
        n_steps += 1
    return n_steps


def _step(
    problem: Box, gram: np.ndarray, coef: np.ndarray, residual: np.ndarray, tol: float
) -> bool:
    """Move two coefficients and keep their sum, or without an intercept move one."""
    rise, fall, top, bottom = _rates(problem, coef, residual)
    if not top - bottom > tol:
        return False
    up = int(rise.argmax())
    diagonal = gram.diagonal()
    if problem.has_intercept:
        slope = np.maximum(top - fall, 0)
        curvature = np.maximum(diagonal[up] + diagonal - 2 * gram[up], _TINY)
        down = int((slope**2 / curvature).argmax())
        moves = [(up, 1), (down, -1)]
        length = slope[down] / curvature[down]
        if len(coef) > _MOST_EXACT_ROWS and (both := diagonal[up] + diagonal[down]):
            length *= 1 + np.clip(2 * gram[up, down] / both, 0, _MOST_OVERSHOOT)
    else:
        moves = [(up, 1) if rise[up] == top else (int(fall.argmin()), -1)]
        length = top / max(diagonal[moves[0][0]], _TINY)
    bounds = {1: problem.upper, -1: problem.lower}
    stops = {i: 0.0 if sign * coef[i] < 0 else bounds[sign][i] for i, sign in moves}
    length = min(length, *(abs(stop - coef[i]) for i, stop in stops.items()))
    changed = False
    for i, sign in moves:
        before = coef[i]
        arrives = length >= abs(stops[i] - before) * (1 - 1e-12)
        coef[i] = stops[i] if arrives else before + sign * length
        residual -= (coef[i] - before) * gram[i]
        changed |= coef[i] != before
    return changed


def _measure(factor: Factor, a: Points, b: Points) -> np.ndarray:
    A = a.matrix()
    B = b.matrix()
    if not sp.issparse(A):
        A = A[:, factor.first : factor.first + factor.width]
        B = B[:, factor.first : factor.first + factor.width]
    if factor.penalties is not None:
        return mismatches(A, B, factor.penalties)
    is_rough = not sp.issparse(A) and A.dtype == np.float32
    is_far = is_rough and a.norms.max(initial=0) > far_norm([factor])
    if factor.metric in (SQUARED, ABSOLUTE) or is_far:
        return cdist(A, B, "cityblock" if factor.metric == ABSOLUTE else "sqeuclidean")
    # Dense sums are in float64 here, to keep within the error that the compiled runs of RUN have.
    products = sp.csr_array(A @ B.T).toarray() if sp.issparse(A) else A @ B.T.astype(float)
    if factor.metric == DOT:
        return products
    return np.maximum(a.norms[:, None] + b.norms - 2 * products, 0)


def kernel_block(factors: Sequence[Factor], a: Points, b: Points, out: np.ndarray) -> None:
    """Write the kernel matrix between ``a`` and ``b`` to ``out``, which has their precision."""
    out[...] = combine(factors, [_measure(factor, a, b) for factor in factors])


def kernel_product(
    factors: Sequence[Factor],
    a: Points,
    b: Points,
    coef: np.ndarray,
    routing: Routing | None = None,
    back_coef: np.ndarray | None = None,
    back: np.ndarray | None = None,
) -> np.ndarray:
    """Return the `routed_product` of ``K(a, b)`` and a 2-d ``coef``, without holding the matrix.

    If ``back`` is given, add ``K(b, a) @ back_coef`` to it from the same kernel values.
    """
    result = np.zeros((len(a), coef.shape[1] if routing is None else routing.n_outputs))
    for start in range(0, len(b), _TILE):
        part = slice(start, min(start + _TILE, len(b)))
        tile = np.empty((len(a), len(coef[part])))
        kernel_block(factors, a, b[part], tile)
        result += routed_product(tile, coef[part], routing and routing.within(part))
        if back is not None and back_coef is not None:
            back[part] += tile.T @ back_coef
    return result


def tally(values: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's votes and its total lead, of shape (n_classes, n), from the pairs' f.

    ``values`` has shape (n_pairs, n), and a positive one favours the pair's first class.
    """
    leads = np.zeros((n_classes, n_classes, values.shape[1]))
    leads[np.triu_indices(n_classes, 1)] = values
    leads = leads - leads.transpose(1, 0, 2)
    return (leads > 0).sum(axis=1).astype(float), leads.sum(axis=1)


def mirror(A: np.ndarray, start: int, stop: int) -> None:
    """Copy the columns from ``start`` to ``stop``, below their own square, to those rows."""
    A[start:stop, stop:] = A[stop:, start:stop].T


def add_rows(
    store: np.ndarray, rows: np.ndarray, coef: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Add ``coef @ store[rows, start:start + len(out)]`` to ``out``."""
    out += coef @ store[rows, start : start + len(out)]


def signed_sums(weights: np.ndarray, some: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return, for each i, the sum over k of ``weights[i, k] * sign(some[i] - rows[k])``."""
    return np.array([each @ np.sign(row - rows) for each, row in zip(weights, some, strict=True)])


def gather(store: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Write ``store[rows][:, columns]`` to ``out``."""
    out[...] = store[np.ix_(rows, columns)]


def subtract_product(out: np.ndarray, A: np.ndarray, B: np.ndarray) -> None:
    """Subtract ``A @ B`` from ``out`` in place."""
    out -= A @ B


def solve_rows(factor: np.ndarray, rows: np.ndarray, transposed: bool) -> None:
    """Replace each row r by the solution of ``L x = r``, or of ``L' x = r``, for a lower L."""
    if rows.size:
        solved = solve_triangular(factor, rows.T, int(transposed), lower=True, check_finite=False)
        rows[...] = solved.T


def banded_norms(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return ``|L^-1 r|^2`` for each row r. Row j of ``factor`` is ``L[j, j - band : j + 1]``."""
    solved, _ = dtbtrs(factor.T, rows.T, uplo="U", trans="T")
    return np.einsum("ij,ij->j", solved, solved)


def row_keys(points: Points) -> np.ndarray:
    """Return a 64-bit hash of each row, the same whether it is stored dense or sparse."""
    entries = sp.coo_array(points.matrix())
    x = entries.data.view(np.uint64) + entries.col.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    keys = np.zeros(len(points), dtype=np.uint64)
    np.add.at(keys, entries.row, (x ^ (x >> np.uint64(32))) * (entries.data != 0))
    return keys
