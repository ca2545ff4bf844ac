"""A low-rank factor of a Gram matrix, by blocked, randomly pivoted Cholesky."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf

from .._gram.matrix import Gram
from .._runtime import costs
from .._runtime.linalg import solve_lower
from .._runtime.threads import parallel_map, pieces

#: A row counts as spanned once this share of its squared length is left: about 1,000 roundings.
_SPANNED = 2e-13
#: A residual that is negative by this share of the largest ``K(x, x)`` is no rounding error.
_INDEFINITE = 1e-8
#: A pivot must be at least this share of the largest one left. A smaller one would magnify the
#: rounding errors of other rows.
_SMALLEST_PIVOT = 1e-3
#: Pivots are drawn this many at a time, so that BLAS works on matrices.
_BATCH = 160
#: Where memory is tight, a batch is at most the rank divided by this.
_TIGHT_BATCHES = 6


@dataclass(frozen=True)
class LowRank:
    """``K ~ factor @ factor.T``.

    Attributes
    ----------
    factor : ndarray of shape (n, rank)
    pivots : ndarray of shape (rank,)
        ``factor[pivots]`` is lower triangular.
    residual : ndarray of shape (n,)
        The diagonal of the difference.
    complete : bool
        Whether that difference is all rounding.
    is_indefinite : bool
        Whether K was found to be.
    """

    factor: np.ndarray
    pivots: np.ndarray
    residual: np.ndarray
    complete: bool
    is_indefinite: bool


def pivoted_cholesky(gram: Gram, max_rank: int) -> LowRank:
    """Factorise until K is exhausted or the rank is reached. The result is deterministic."""
    max_rank = min(max_rank, gram.n)
    n_bytes = 2 * 8 * gram.n * max_rank
    gram.make_room(n_bytes)
    batch = _BATCH
    if n_bytes > gram.budget:
        batch = min(batch, max(max_rank // _TIGHT_BATCHES, 1))

    factor = np.empty((gram.n, max_rank))
    residual = gram.diagonal.copy()
    pivots = np.zeros(0, dtype=int)
    random = np.random.default_rng(0)
    chance = _unspanned(residual, gram)
    while len(pivots) < max_rank and chance.any():
        rank = len(pivots)
        draws = chance / random.exponential(size=gram.n)
        draws[chance.argmax()] = np.inf
        drawn = np.argsort(-draws)[: min(batch, max_rank - rank, np.count_nonzero(chance))]
        rows, corner = _factor_corner(gram, factor[:, :rank], drawn, chance.max())
        columns = _new_columns(gram, factor[:, :rank], rows, corner)
        columns[pivots] = 0
        factor[:, rank : rank + len(rows)] = columns
        residual -= np.einsum("ij,ij->i", columns, columns)
        residual[rows] = 0
        pivots = np.concatenate([pivots, rows])
        chance = _unspanned(residual, gram)

    is_indefinite = (residual < -_INDEFINITE * gram.largest).any()
    complete = not (chance.any() or is_indefinite)
    return LowRank(
        factor[:, : len(pivots)], pivots, residual.clip(0), complete, bool(is_indefinite)
    )


def _unspanned(residual: np.ndarray, gram: Gram) -> np.ndarray:
    return np.where(residual > _SPANNED * abs(gram.diagonal), residual, 0)


def _factor_corner(
    gram: Gram, factor: np.ndarray, rows: np.ndarray, largest_residual: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that make sound pivots, and the factor of what is left of their block."""
    known = factor[rows]
    corner = gram.square(rows) - known @ known.T
    corner[0, 0] = max(corner[0, 0], largest_residual)
    floor = max(_SMALLEST_PIVOT * largest_residual, _SPANNED * gram.diagonal[rows[0]])
    corner, order, n_taken, _ = dpstrf(corner, tol=floor, lower=True)
    return rows[order[:n_taken] - 1], np.tril(corner[:n_taken, :n_taken]).copy()


def _new_columns(
    gram: Gram, factor: np.ndarray, rows: np.ndarray, corner: np.ndarray
) -> np.ndarray:
    known = factor[rows].T
    columns = gram.block(np.arange(gram.n), rows)

    def eliminate(i: slice) -> None:
        columns[i] -= factor[i] @ known

    parallel_map(eliminate, pieces(gram.n, 2 * costs.FLOP * known.size))
    solve_lower(corner, columns)
    columns[rows] = corner
    return columns
