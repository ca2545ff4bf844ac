"""The core in plain NumPy: the fallback without a compiler, and the tests' reference."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from scipy.linalg import get_lapack_funcs, solve_triangular
from scipy.linalg.lapack import dtbtrs
from scipy.spatial.distance import cdist

from .._typing import Rows
from .operands import (
    ABSOLUTE,
    DOT,
    SQUARED,
    Batch,
    Factor,
    Points,
    Problem,
    Routing,
    RowSource,
    combine,
    far_norm,
    is_free,
    losses,
    mismatches,
    routed_product,
)

#: Stands in for a curvature that is not positive. It is not 0 in float32.
_TINY = 1e-20
#: As ``SLT_MOST_OVERSHOOT`` in smo.h.
_MOST_OVERSHOOT = 0.6
#: As ``SLT_MOST_EXACT_ROWS`` in smo.h.
_MOST_EXACT_ROWS = 64
#: Kernel values are computed in tiles of this side, which limits the memory.
_TILE = 256
#: The SMO steps between two chances to interrupt.
_BURST = 5000


def _rates(
    problem: Problem, coef: np.ndarray, residual: np.ndarray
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
    problem: Problem, coef: np.ndarray, residual: np.ndarray
) -> tuple[float, np.ndarray, int, int]:
    """Return the violation, the rows that could move, their count, and the count of free rows."""
    rise, fall, top, bottom = _rates(problem, coef, residual)
    movable = (rise >= bottom) | (fall <= top)
    return top - bottom, movable, int(movable.sum()), int(is_free(problem, coef).sum())


def select_working_set(
    problem: Problem,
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
    problem: Problem, coef: np.ndarray, residual: np.ndarray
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
    problem: Problem,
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
    part = problem.subset(rows)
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
    found: np.ndarray,
) -> None:
    """Run SMO on some problems of a batch, each as one block. Update ``coef`` and ``residual``.

    ``residual`` is to lack the terms of ``pending``: those coefficients whose f is not yet known.
    Each problem's row of ``found`` gets the four numbers of `intercept_and_gap`, ``|c|`` and
    ``c'Kc``. Its last number counts the steps, with any earlier ones, up to ``max_steps``.
    The steps are in the precision of the source. ``shrinking`` allows settled rows to be set
    aside, which gains nothing in NumPy.
    """
    for i in which:
        at = slice(batch.starts[i], batch.starts[i + 1])
        rows = batch.rows[at]
        gram = np.empty((len(rows), len(rows)))
        if source.matrix is not None:
            gather(source.matrix, rows, rows, gram)
        elif source.points is not None:
            kernel_block(source.factors, source.points[rows], source.points[rows], gram)
        part = batch.joined.subset(at)
        residual[at] -= gram @ pending[at]
        own = coef[at]
        found[i, 6] += _steps(part, gram, own, residual[at], tols[i], max_steps[i] - found[i, 6])
        found[i, :4] = intercept_and_gap(part, own, residual[at])
        with np.errstate(over="ignore", invalid="ignore"):
            found[i, 4:6] = np.sqrt(own @ own), own @ (part.target - residual[at])


def _steps(
    problem: Problem,
    gram: np.ndarray,
    coef: np.ndarray,
    residual: np.ndarray,
    tol: float,
    limit: int,
) -> int:
    n_steps = 0
    while n_steps < limit and _step(problem, gram, coef, residual, tol):
        n_steps += 1
    return n_steps


def _step(
    problem: Problem, gram: np.ndarray, coef: np.ndarray, residual: np.ndarray, tol: float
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


def unbeaten(
    values: np.ndarray,
    coef: np.ndarray,
    starts: np.ndarray | None,
    n_classes: int,
    pairs: np.ndarray,
    row_errors: np.ndarray,
) -> np.ndarray:
    """Return the class that wins all its pairs by more than their errors, or -1 where none does.

    The compiled version finds it from fewer than ``2 * n_classes`` pairs.

    Parameters
    ----------
    values : ndarray of shape (n, m)
        Features, or the kernel's values at support vectors that are grouped by class.
    coef : ndarray of shape (n_pairs, m) or (n_classes - 1, m)
        The features' weights, or ``SVC``'s ``dual_coef_``.
    starts : ndarray of shape (n_classes + 1,) or None
        Where each class's support vectors start. None for features.
    n_classes : int
    pairs : ndarray of shape (n_pairs, 3)
        Each pair's intercept, and the a and b of its error ``a + b * row_error``.
    row_errors : ndarray of shape (n,)
    """
    values = values.astype(float)
    n_wins = np.zeros((n_classes, len(values)))
    for pair, (p, q) in enumerate(itertools.combinations(range(n_classes), 2)):
        intercept, least_error, error_rate = pairs[pair]
        if starts is None:
            lead = values @ coef[pair]
        else:
            own, other = slice(starts[p], starts[p + 1]), slice(starts[q], starts[q + 1])
            lead = values[:, own] @ coef[q - 1, own] + values[:, other] @ coef[p, other]
        error = least_error + error_rate * row_errors
        n_wins[p] += lead + intercept > error
        n_wins[q] += lead + intercept < -error
    return np.where(n_wins.max(axis=0) == n_classes - 1, n_wins.argmax(axis=0), -1)


def mirror(A: np.ndarray, start: int, stop: int) -> None:
    """Copy the columns from ``start`` to ``stop``, below their own square, to those rows."""
    A[start:stop, stop:] = A[stop:, start:stop].T


def add_rows(
    store: np.ndarray, rows: np.ndarray, coef: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Add ``coef @ store[rows, start:start + len(out)]`` to ``out``."""
    out += coef @ store[rows, start : start + len(out)]


def sum_rows(
    store: np.ndarray, rows: np.ndarray, coef: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """Add to ``out[i]`` the rows, times their coef, from ``starts[i]`` to ``starts[i + 1]``."""
    at = slice(starts[0], starts[-1])
    out += sp.csr_array((coef[at], rows[at], starts - starts[0]), (len(out), len(store))) @ store


def signed_sums(weights: np.ndarray, some: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return, for each i, the sum over k of ``weights[i, k] * sign(some[i] - rows[k])``."""
    return np.array([each @ np.sign(row - rows) for each, row in zip(weights, some, strict=True)])


def gather(store: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Write ``store[rows][:, columns]`` to ``out``."""
    out[...] = store[np.ix_(rows, columns)]


def subtract_product(out: np.ndarray, A: np.ndarray, B: np.ndarray) -> None:
    """Subtract ``A @ B`` from ``out`` in place."""
    out -= A @ B


def factorise(A: np.ndarray) -> bool:
    """Overwrite the lower half of A with its Cholesky factor. Return whether that is finite."""
    (potrf,) = get_lapack_funcs(("potrf",), (A,))
    A[...], failed = potrf(A, lower=True, clean=False)
    return not failed and bool(np.isfinite(A.diagonal()).all())


def solve_rows(factor: np.ndarray, rows: np.ndarray, transposed: bool) -> None:
    """Replace each row r by the solution of ``L x = r``, or of ``L' x = r``, for a lower L."""
    if rows.size:
        solved = solve_triangular(factor, rows.T, int(transposed), lower=True, check_finite=False)
        rows[...] = solved.T


def banded_norms(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return ``|L^-1 r|^2`` for each row r. Row j of ``factor`` is ``L[j, j - band : j + 1]``."""
    solved, _ = dtbtrs(factor.T, rows.T, uplo="U", trans="T")
    return np.einsum("ij,ij->j", solved, solved)


def row_keys(X: Rows, rounded: bool) -> np.ndarray:
    """Return a 64-bit hash of each row, the same whether it is stored dense or sparse.

    If ``rounded``, it is that of the row in float32.
    """
    entries = sp.coo_array(X.astype(float))
    with np.errstate(over="ignore"):
        values = entries.data.astype(np.float32 if rounded else float).astype(float)
    x = values.view(np.uint64) + entries.col.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    keys = np.zeros(X.shape[0], dtype=np.uint64)
    np.add.at(keys, entries.row, (x ^ (x >> np.uint64(32))) * (values != 0))
    return keys


def line_up(
    by_key: np.ndarray, keys: np.ndarray, labels: np.ndarray | None, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sort the rows that have weight by label, and then by key. ``by_key`` sorts them all by key.

    Returns them, and the places in that list where a row has the key of the one before.
    """
    order = by_key[weight[by_key] != 0]
    if labels is not None:
        order = order[labels[order].argsort(kind="stable")]
    return order, np.flatnonzero(keys[order[1:]] == keys[order[:-1]]) + 1


def join_copies(
    order: np.ndarray, copies: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return ``index``, ``weight``, ``group`` and ``share`` of `MergedRows`.

    ``order`` lists the rows that have weight. ``copies`` are the places in that list, in rising
    order, whose row equals the one before.
    """
    is_first = np.ones(len(order), dtype=bool)
    is_first[copies] = False
    starts = np.flatnonzero(is_first)
    totals = np.add.reduceat(weight[order], starts)
    group = np.full(len(weight), -1)
    group[order] = is_first.cumsum() - 1
    return np.minimum.reduceat(order, starts), totals, group, weight / totals[group]


def moments(X: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the columns' weighted means, and the sum of their variances.

    The mean of a constant column is exact.
    """
    share = weight / weight.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        means = share @ (X - X[0]) + X[0]
        return means, float(share @ ((X - means) ** 2).sum(axis=1))


def shift_rows(X: np.ndarray, origin: np.ndarray, out: np.ndarray, norms: np.ndarray) -> None:
    """Write ``X - origin`` to ``out``, and its rows' squared norms to ``norms``."""
    np.subtract(X, origin, out=out)
    np.einsum("ij,ij->i", out, out, out=norms)


def pair_entries(
    class_starts: np.ndarray, first: np.ndarray, second: np.ndarray, weight: np.ndarray, sign: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """State the dual problems of some pairs of classes, end to end. The rows are sorted by class.

    A pair's first class has the target ``sign``, and a row's box is as wide as its weight.

    Returns
    -------
    starts : ndarray of shape (n_pairs + 1,)
    places : ndarray of shape (2, n_entries)
        Each entry's row, and the column in which ``SVC`` keeps its coefficient.
    boxes : ndarray of shape (3, n_entries)
        Each entry's target, lower bound and upper bound.
    """
    both = np.column_stack([first, second]).ravel()
    counts = np.diff(class_starts)[both]
    offsets = np.repeat(class_starts[both] - (counts.cumsum() - counts), counts)
    rows = offsets + np.arange(len(offsets))
    sizes = counts[::2] + counts[1::2]
    own = np.repeat(both, counts)
    other = np.repeat(first + second, sizes) - own
    target = np.where(own < other, sign, -sign)
    box = target * weight[rows]
    places = np.array([rows, other - (own < other)])
    return np.append(0, sizes.cumsum()), places, np.array([target, box.clip(max=0), box.clip(0)])
