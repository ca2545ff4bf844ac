"""Solve ``(A + alpha I) x = b`` for many alphas from one orthogonal reduction, ``A = Q T Q'``.

A small matrix is diagonalised by LAPACK. A large one stops at a block-tridiagonal T, which serves
as well, takes less time, and can be interrupted. ``benchmarks/plumbing.py`` times the two.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dgeqrt

from ..._native import core
from ..._runtime import costs
from ..._runtime.linalg import EPS
from ..._runtime.partition import pieces, slices
from ..._runtime.threads import parallel_map

#: The width of T's blocks. A wider band is reached sooner, but makes each alpha slower.
_BAND = 48
#: BLAS nears its peak only on products that are some hundreds deep.
_PANELS_AT_ONCE = 4
_TILE = _PANELS_AT_ONCE * _BAND

#: V and T of the block reflector ``H = I - V T V'``.
Reflector = tuple[np.ndarray, np.ndarray]


class Shifted(ABC):
    """``T + alpha I``, factorised. Its arguments are in the basis Q."""

    @abstractmethod
    def solve(self, B: np.ndarray) -> np.ndarray:
        """Return ``(T + alpha I)^-1 B`` for a matrix B."""

    @abstractmethod
    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        """Return ``r' (T + alpha I)^-1 r`` for each row r."""


class Reduction(ABC):
    """``A = Q T Q'``. Making it takes ``N_MATRICES`` arrays of A's size, A included."""

    N_MATRICES: int
    Q: np.ndarray

    @abstractmethod
    def shifted(self, alpha: float) -> Shifted:
        """Factorise ``T + alpha I``, or raise ``LinAlgError``."""


@dataclass(frozen=True)
class _ShiftedDiagonal(Shifted):
    inverse: np.ndarray

    def solve(self, B: np.ndarray) -> np.ndarray:
        return self.inverse[:, None] * B

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij,j->i", rows, rows, self.inverse)


class Spectrum(Reduction):
    """The eigendecomposition. Alone among the reductions, it serves indefinite matrices too."""

    N_MATRICES = 4

    def __init__(self, A: np.ndarray) -> None:
        self.values, self.Q = np.linalg.eigh(A)
        rounding = len(A) * EPS * abs(self.values).max(initial=0)
        self.values[(self.values < 0) & (self.values > -rounding)] = 0

    def shifted(self, alpha: float) -> Shifted:
        values = self.values + alpha
        if not values.all():
            raise np.linalg.LinAlgError("Singular matrix.")
        return _ShiftedDiagonal(1 / values)


class _ShiftedBand(Shifted):
    """A block Cholesky factor: the transposed ``inverses`` of its diagonal, and ``links`` below."""

    def __init__(self, band: Band, alpha: float) -> None:
        self.panels = slices(len(band.Q), _BAND)
        self.inverses: list[np.ndarray] = []
        self.links: list[np.ndarray] = []
        for corner, link in zip(band.corners, band.links, strict=True):
            if self.inverses:
                link = link @ self.inverses[-1]
            schur_complement = corner + alpha * np.eye(len(corner)) - link @ link.T
            inverse = np.eye(len(corner))
            core.solve_rows(np.linalg.cholesky(schur_complement), inverse, False)
            self.links.append(link)
            self.inverses.append(inverse)

    def _forward(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield ``L^-1 r`` for each row r, a panel at a time."""
        previous = rows[:, :0]
        for j, inverse, link in zip(self.panels, self.inverses, self.links, strict=True):
            solved = rows[:, j] @ inverse
            core.subtract_product(solved, previous, link.T @ inverse)
            yield solved
            previous = solved

    def solve(self, B: np.ndarray) -> np.ndarray:
        parts = list(self._forward(B.T))
        for k in reversed(range(len(parts))):
            parts[k] = parts[k] @ self.inverses[k].T
            if k:
                parts[k - 1] -= parts[k] @ self.links[k]
        return np.concatenate(parts, axis=1).T

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        result = np.zeros(len(rows))

        def add_squares(i: slice) -> None:
            for solved in self._forward(rows[i]):
                result[i] += np.einsum("ij,ij->i", solved, solved)

        row_cost = 2 * 2 * _BAND * costs.FLOP * rows.shape[1]
        parallel_map(add_squares, pieces(len(rows), row_cost, 2 * costs.PANEL))
        return result


class Band(Reduction):
    """The reduction to block-tridiagonal form by Householder panels. It overwrites A.

    Attributes
    ----------
    corners, links : list of ndarray
        T's blocks on the diagonal, and those to the left of them.
    """

    N_MATRICES = 2

    def __init__(self, A: np.ndarray) -> None:
        n = len(A)
        panels = slices(n, _BAND)
        self.links = [np.zeros((panels[0].stop, 0))]
        reflectors = []
        for j in panels[:-1]:
            size = min(_BAND, n - j.stop)
            packed, T, _ = dgeqrt(size, A[j.stop :, j])
            self.links.append(np.ascontiguousarray(np.triu(packed[:size])))
            V = np.tril(packed[:, :size], -1) + np.eye(n - j.stop, size)
            stored = A[j.stop :, j.start : j.start + size]
            stored[...] = V
            reflectors.append((stored, T))
            _reflect_both_sides(A[j.stop :, j.stop :], V, T)
        self.corners = [A[j, j].copy() for j in panels]
        self.Q = np.eye(n)
        for group in reversed(slices(len(reflectors), _PANELS_AT_ONCE)):
            V, T = _combine(reflectors[group])
            _reflect_columns(self.Q[-len(V) :, -len(V) :], V, T)

    def shifted(self, alpha: float) -> Shifted:
        return _ShiftedBand(self, alpha)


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
    V, T = reflectors[0]
    for next_V, next_T in reflectors[1:]:
        link = -T @ (V[-len(next_V) :].T @ next_V) @ next_T
        V = np.hstack([V, np.pad(next_V, ((len(V) - len(next_V), 0), (0, 0)))])
        T = np.block([[T, link], [np.zeros_like(link.T), next_T]])
    return V, T


def _reflect_columns(A: np.ndarray, V: np.ndarray, T: np.ndarray) -> None:
    """Replace A by ``HA``."""

    def update(j: slice) -> None:
        core.subtract_product(A[:, j], V, T @ (V.T @ A[:, j]))

    parallel_map(update, pieces(len(A), 4 * costs.FLOP * V.size, 2 * _TILE))


def _reduction_for(n: int) -> type[Spectrum] | type[Band]:
    return Spectrum if n <= costs.DIAGONALISED_ROWS else Band


def reduce_matrix(A: np.ndarray) -> Reduction:
    """Reduce a symmetric matrix, which may be overwritten."""
    return _reduction_for(len(A))(A)


def reduction_bytes(n: int) -> int:
    """The memory that `reduce_matrix` needs, with its input."""
    return _reduction_for(n).N_MATRICES * 8 * n * n
