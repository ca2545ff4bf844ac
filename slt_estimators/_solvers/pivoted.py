"""A low-rank factor of a Gram matrix, by blocked, randomly pivoted Cholesky."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf

from .._gram.blocks import pieces
from .._gram.linalg import solve_lower
from .._gram.source import Gram
from .._gram.threads import share

#: A row counts as spanned once this share of its squared length is left.
_SPANNED = 2e-13


@dataclass(frozen=True)
class LowRank:
    """``K ~ factor @ factor.T``, where ``factor[pivots]`` is lower triangular.

    ``residual`` is the diagonal of the difference, and ``complete`` says that it is all rounding.
    """

    factor: np.ndarray
    pivots: np.ndarray
    residual: np.ndarray
    complete: bool


def pivoted_cholesky(gram: Gram, max_rank: int) -> LowRank:
    """Factorise until K is exhausted or the rank is reached. The result is deterministic."""
    n, diagonal = gram.n, gram.diagonal
    max_rank, everyone = min(max_rank, n), np.arange(n)
    batch = min(160, max(max_rank // 6, 1) if 16 * n * max_rank > gram.budget else n)
    gram.make_room(2 * 8 * n * max_rank)
    factor, residual = np.empty((n, max_rank)), diagonal.copy()
    pivots = np.zeros(0, dtype=int)
    random = np.random.default_rng(0)
    while True:
        rank = len(pivots)
        chance = np.where(residual > _SPANNED * abs(diagonal), residual, 0)
        if rank == max_rank or not chance.any():
            indefinite = (residual < -1e-8 * abs(diagonal).max()).any()
            return LowRank(
                factor[:, :rank], pivots, residual.clip(0), not (chance.any() or indefinite)
            )
        draws = chance / random.exponential(size=n)
        draws[chance.argmax()] = np.inf
        rows = np.argsort(-draws)[: min(batch, max_rank - rank, np.count_nonzero(chance))]
        known = factor[rows, :rank]
        # A pivot far below the largest one left would magnify the rounding errors of other rows.
        floor = max(1e-3 * chance.max(), _SPANNED * diagonal[rows[0]])
        corner = gram.square(rows) - known @ known.T
        corner[0, 0] = max(corner[0, 0], chance.max())
        corner, order, taken, _ = dpstrf(corner, tol=floor, lower=True)
        rows, corner = rows[order[:taken] - 1], np.tril(corner[:taken, :taken]).copy()
        known, columns = factor[rows, :rank].T, gram.block(everyone, rows)

        def eliminate(i: slice, known: np.ndarray = known, columns: np.ndarray = columns) -> None:
            columns[i] -= factor[i, : len(known)] @ known

        share(eliminate, pieces(n, 0.06 * known.size))
        solve_lower(corner, columns)
        columns[pivots], columns[rows] = 0, corner
        factor[:, rank : rank + taken] = columns
        residual -= np.einsum("ij,ij->i", columns, columns)
        residual[rows] = 0
        pivots = np.concatenate([pivots, rows])
