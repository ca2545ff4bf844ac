"""Solve ``(A + alpha I) x = b`` for many alphas from one orthogonal reduction, ``A = Q T Q'``.

A small matrix is diagonalised by LAPACK. A large one stops at a banded T, which serves
as well, takes less time, and can be interrupted. ``benchmarks/plumbing.py`` times the two.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dgeqrt

from ..._native import core
from ..._runtime import costs
from ..._runtime.linalg import EPS
from ..._runtime.threads import parallel_map, pieces, slices

#: T's diagonals below the main one. A wider band is reached sooner, but makes each alpha slower.
_BAND = 48
#: This many panels are applied together. BLAS nears its peak only on products that are some
#: hundreds deep.
_PANELS_AT_ONCE = 6
#: The side of the tiles in which a symmetric matrix is updated. Each on the diagonal wastes half.
_TILE = 4 * _BAND

#: V and T of the block reflector ``H = I - V T V'``.
Reflector = tuple[np.ndarray, np.ndarray]


class Reduction(ABC):
    """``A = Q T Q'``. Making it takes ``N_MATRICES`` arrays of A's size, A included."""

    N_MATRICES: int
    Q: np.ndarray

    @abstractmethod
    def solve(self, alpha: float, B: np.ndarray) -> np.ndarray:
        """Return ``(T + alpha I)^-1 B`` for a matrix B in the basis Q, or raise ``LinAlgError``."""

    @abstractmethod
    def quadratic(self, alpha: float, rows: np.ndarray) -> np.ndarray:
        """Return ``r' (T + alpha I)^-1 r`` for each row r in the basis Q."""


class Spectrum(Reduction):
    """The eigendecomposition. Alone among the reductions, it serves indefinite matrices too."""

    N_MATRICES = 4

    def __init__(self, A: np.ndarray) -> None:
        self.values, self.Q = np.linalg.eigh(A)
        rounding = len(A) * EPS * abs(self.values).max(initial=0)
        self.values[(self.values < 0) & (self.values > -rounding)] = 0

    def solve(self, alpha: float, B: np.ndarray) -> np.ndarray:
        values = self.values + alpha
        if not values.all():
            raise np.linalg.LinAlgError("Singular matrix.")
        return B / values[:, None]

    def quadratic(self, alpha: float, rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij,j->i", rows, rows, 1 / (self.values + alpha))


class BandedForm(Reduction):
    """The reduction to a banded T by Householder panels. It overwrites A.

    Attributes
    ----------
    rows : ndarray of shape (n, _BAND + 1)
        Row i is ``T[i, i - _BAND : i + 1]``, with zeros before the first column.
    """

    N_MATRICES = 2

    def __init__(self, A: np.ndarray) -> None:
        n = len(A)
        panels = slices(n, _BAND)
        links = [np.zeros((panels[0].stop, _BAND))]
        reflectors = []
        for j in panels[:-1]:
            size = min(_BAND, n - j.stop)
            packed, T, _ = dgeqrt(size, A[j.stop :, j])
            links.append(np.triu(packed[:size]))
            V = A[j.stop :, j.start : j.start + size]
            V[...] = packed[:, :size]
            V[:size] = np.tril(V[:size], -1) + np.eye(size)
            reflectors.append((V, T))
            _reflect_both_sides(A[j.stop :, j.stop :], np.ascontiguousarray(V), T)
        self.rows = np.concatenate(
            [_band_of(link, A[j, j]) for link, j in zip(links, panels, strict=True)]
        )
        self.Q = np.eye(n)
        for group in reversed(slices(len(reflectors), _PANELS_AT_ONCE)):
            V, T = _combine(reflectors[group])
            _reflect_from_left(self.Q[-len(V) :, -len(V) :], V, T)

    def _factor(self, alpha: float) -> np.ndarray:
        """Return the Cholesky factor of ``T + alpha I``, laid out like ``rows``."""
        rows = self.rows.copy()
        rows[:, -1] += alpha
        return cholesky_banded(rows.T, overwrite_ab=True, check_finite=False).T

    def solve(self, alpha: float, B: np.ndarray) -> np.ndarray:
        return cho_solve_banded((self._factor(alpha).T, False), B, check_finite=False)

    def quadratic(self, alpha: float, rows: np.ndarray) -> np.ndarray:
        factor = self._factor(alpha)
        parts = pieces(len(rows), 2 * costs.FLOP * factor.size, costs.FACTOR_BLOCK)
        return np.concatenate(parallel_map(lambda i: core.banded_norms(factor, rows[i]), parts))


def _band_of(link: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """Return `BandedForm.rows` for a block on T's diagonal, and the triangle to the left of it."""
    rows = np.arange(len(corner))[:, None]
    return np.hstack([link, corner])[rows, rows + np.arange(_BAND + 1)]


def _reflect_both_sides(A: np.ndarray, V: np.ndarray, T: np.ndarray) -> None:
    """Replace A by ``H'AH``. Tiles above the diagonal are left stale."""
    n = len(A)
    # Counted from the end, the tiles stay in place as A loses its first rows.
    strips = [slice(n - i.stop, n - i.start) for i in slices(n, _TILE)]
    VT = V @ T

    def times(i: slice) -> np.ndarray:
        return A[i, : i.stop] @ VT[: i.stop] + (VT[i.stop :].T @ A[i.stop :, i]).T

    W = np.concatenate(parallel_map(times, strips)[::-1])
    W -= V @ (VT.T @ W / 2)
    left = np.hstack([V, W])
    right = np.hstack([W, V])

    def update(i: slice) -> None:
        core.subtract_product(A[i, : i.stop], left[i], right[: i.stop].T)

    parallel_map(update, strips)


def _combine(reflectors: list[Reflector]) -> Reflector:
    """Return the product of reflectors, each of which acts on fewer last rows."""
    width = sum(len(T) for _, T in reflectors)
    V = np.zeros((len(reflectors[0][0]), width))
    T = np.zeros((width, width))
    start = 0
    for next_V, next_T in reflectors:
        own = slice(start, start + len(next_T))
        V[start:, own] = next_V
        T[own, own] = next_T
        T[:start, own] = -T[:start, :start] @ (V[start:, :start].T @ next_V) @ next_T
        start = own.stop
    return V, T


def _reflect_from_left(Q: np.ndarray, V: np.ndarray, T: np.ndarray) -> None:
    """Replace Q by ``HQ``. Its first rows and columns, one for each of V's, are the identity's."""
    width = len(T)
    rest = Q[:, width:]

    def update(j: slice) -> None:
        core.subtract_product(rest[:, j], V, T @ (V[width:].T @ rest[width:, j]))

    core.subtract_product(Q[:, :width], V, T @ V[:width].T)
    parallel_map(update, pieces(len(Q) - width, 4 * costs.FLOP * V.size, 2 * _TILE))


def _reduction_for(n: int) -> type[Spectrum] | type[BandedForm]:
    return Spectrum if n <= costs.DIAGONALISED_ROWS else BandedForm


def reduce_matrix(A: np.ndarray) -> Reduction:
    """Reduce a symmetric matrix, which may be overwritten."""
    return _reduction_for(len(A))(A)


def reduction_bytes(n: int) -> int:
    """The memory that `reduce_matrix` needs, with its input."""
    return _reduction_for(n).N_MATRICES * 8 * n * n
