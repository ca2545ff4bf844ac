"""The core in plain NumPy: the fallback without a compiler, and the tests' reference."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular

from .operands import Points, Profile

_TINY = 1e-100


def rates(
    coef: np.ndarray, gradient: np.ndarray, lower: np.ndarray, upper: np.ndarray, epsilon: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return the gain of raising and the cost of lowering each coefficient, and their extremes.

    ``gradient`` is ``target - K @ coef``. A move that a bound forbids gains ``-inf`` or costs
    ``inf``. At the optimum, no gain exceeds any cost.
    """
    rise = np.where(coef >= upper, -np.inf, gradient + np.where(coef >= 0, -epsilon, epsilon))
    fall = np.where(coef <= lower, np.inf, gradient + np.where(coef <= 0, epsilon, -epsilon))
    return rise, fall, float(rise.max()), float(fall.min())


def smo(
    gram: np.ndarray,
    coef: np.ndarray,
    gradient: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    epsilon: float,
    balanced: bool,
    tol: float,
    max_steps: int,
) -> int:
    """Solve a block of the dual problem, updating ``coef`` and ``gradient``; count the steps.

    With ``balanced``, each step moves two coefficients and keeps their sum. Otherwise it moves one.
    """
    gram = gram[:, : len(coef)]
    diagonal = gram.diagonal()

    def stop(i: int, sign: int) -> float:
        return 0.0 if sign * coef[i] < 0 else (upper if sign > 0 else lower)[i]

    for step in range(max_steps):
        rise, fall, top, bottom = rates(coef, gradient, lower, upper, epsilon)
        if not (top - bottom if balanced else 2 * max(top, -bottom)) > tol:
            return step
        up = int(rise.argmax())
        if balanced:
            slope = np.maximum(top - fall, 0)
            curvature = np.maximum(diagonal[up] + diagonal - 2 * gram[up], _TINY)
            down = int((slope**2 / curvature).argmax())
            moves, length = [(up, 1), (down, -1)], slope[down] / curvature[down]
        else:
            moves = [(up, 1) if top > -bottom else (int(fall.argmin()), -1)]
            length = max(top, -bottom) / max(diagonal[moves[0][0]], _TINY)
        length = min(length, *(abs(stop(i, sign) - coef[i]) for i, sign in moves))
        stuck = True
        for i, sign in moves:
            before, end = coef[i], stop(i, sign)
            coef[i] = end if length >= abs(end - before) * (1 - 1e-12) else before + sign * length
            gradient -= (coef[i] - before) * gram[i]
            stuck &= coef[i] == before
        if stuck:
            return step
    return max_steps


def kernel_block(profile: Profile, a: Points, b: Points, out: np.ndarray) -> None:
    """Write the kernel matrix between ``a`` and ``b`` to ``out``."""
    products = a.matrix() @ b.matrix().T
    products = products.toarray() if sp.issparse(products) else products
    out[...] = profile.apply(products, a.norms[:, None] + b.norms)


def kernel_product(
    profile: Profile, a: Points, b: Points, coef: np.ndarray, back_coef: Any = None, back: Any = None
) -> np.ndarray:
    """Return ``K(a, b) @ coef`` for a 2-d ``coef``, without holding the whole matrix.

    If ``back`` is given, add ``K(b, a) @ back_coef`` to it from the same kernel values.
    """
    result = np.zeros((len(a), coef.shape[1]))
    for start in range(0, len(b), 256):
        part = slice(start, start + 256)
        tile = np.empty((len(a), len(coef[part])))
        kernel_block(profile, a, b[part], tile)
        result += tile @ coef[part]
        if back is not None:
            back[part] += tile.T @ back_coef
    return result


def add_rows(
    store: np.ndarray, rows: np.ndarray, coef: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Add ``coef @ store[rows, start:start + len(out)]`` to ``out``."""
    out += coef @ store[rows, start : start + len(out)]


def gather(store: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Write ``store[rows][:, columns]`` to ``out``."""
    out[...] = store[np.ix_(rows, columns)]


def solve_rows(factor: np.ndarray, rows: np.ndarray, transposed: bool) -> None:
    """Replace each row r by the solution of ``L x = r``, or of ``L' x = r``, for a lower L."""
    if rows.size:
        solved = solve_triangular(factor, rows.T, int(transposed), lower=True, check_finite=False)
        rows[...] = solved.T


def row_keys(points: Points) -> np.ndarray:
    """Return a 64-bit hash of each row, the same whether it is stored dense or sparse."""
    entries = sp.coo_array(points.matrix())
    x = entries.data.view(np.uint64) + entries.col.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    keys = np.zeros(len(points), dtype=np.uint64)
    np.add.at(keys, entries.row, (x ^ (x >> np.uint64(32))) * (entries.data != 0))
    return keys
