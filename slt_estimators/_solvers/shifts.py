"""Solve ``(A + alpha I) x = b`` for many alphas from one orthogonal reduction, ``A = Q T Q'``.

A small matrix is diagonalised. A large one stops at a block-tridiagonal T, which serves as well,
takes less time, and can be interrupted.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgeqrt

from .._gram import blocks
from .._gram.linalg import EPS
from .._gram.threads import share, slices
from .._native import core

_LARGEST_DIAGONALISED = 1200
_BAND, _TILE = 48, 192
_PANELS_AT_ONCE = 4  # BLAS nears its peak only on products that are some hundreds deep


class Shifted(ABC):
    """``T + alpha I``, factorised. Its arguments are in the basis Q."""

    @abstractmethod
    def solve(self, B: np.ndarray) -> np.ndarray:
        """Return ``(T + alpha I)^-1 B`` for a matrix B."""

    @abstractmethod
    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        """Return ``r' (T + alpha I)^-1 r`` for each row r."""


@dataclass(frozen=True)
class _ShiftedDiagonal(Shifted):
    inverse: np.ndarray

    def solve(self, B: np.ndarray) -> np.ndarray:
        return self.inverse[:, None] * B

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij,j->i", rows, rows, self.inverse)


class _ShiftedBand(Shifted):
    """A block Cholesky factor: the transposed ``inverses`` of its diagonal, and ``links`` below."""

    def __init__(self, band: Band, alpha: float) -> None:
        self.panels = slices(len(band.basis), _BAND)
        self.inverses: list[np.ndarray] = []
        self.links: list[np.ndarray] = []
        for corner, link in zip(band.corners, band.links, strict=True):
            link = link @ self.inverses[-1] if self.inverses else link
            self.links.append(link)
            shifted = corner + alpha * np.eye(len(corner)) - link @ link.T
            inverse = np.eye(len(corner))
            core.solve_rows(np.linalg.cholesky(shifted), inverse, False)
            self.inverses.append(inverse)

    def _forward(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield ``L^-1 r`` for each row r, a panel at a time."""
        solved = rows[:, :0]
        for j, inverse, link in zip(self.panels, self.inverses, self.links, strict=True):
            solved, before = rows[:, j] @ inverse, solved
            core.subtract_product(solved, before, link.T @ inverse)
            yield solved

    def solve(self, B: np.ndarray) -> np.ndarray:
        parts = list(self._forward(B.T))
        for k in reversed(range(len(parts))):
            parts[k] = parts[k] @ self.inverses[k].T
            if k:
                parts[k - 1] -= parts[k] @ self.links[k]
        return np.concatenate(parts, axis=1).T

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        def norms(i: slice) -> Any:
            return sum(np.einsum("ij,ij->i", part, part) for part in self._forward(rows[i]))

        return np.concatenate(share(norms, blocks.pieces(len(rows), 8.0 * rows.shape[1], 512)))


class Spectrum:
    """The eigendecomposition. Alone among the reductions, it serves indefinite matrices too."""

    def __init__(self, A: np.ndarray) -> None:
        self.values, self.basis = np.linalg.eigh(A)
        rounding = len(A) * EPS * abs(self.values).max(initial=0)
        self.values[(self.values < 0) & (self.values > -rounding)] = 0

    def shifted(self, alpha: float) -> Shifted:
        """Raises ``LinAlgError`` if the shifted matrix is singular."""
        values = self.values + alpha
        if not values.all():
            raise np.linalg.LinAlgError("Singular matrix.")
        return _ShiftedDiagonal(1 / values)


class Band:
    """The reduction to block-tridiagonal form by Householder panels. It overwrites A."""

    def __init__(self, A: np.ndarray) -> None:
        n, panels = len(A), slices(len(A), _BAND)
        self.links, reflectors = [np.zeros((panels[0].stop, 0))], []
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
        self.basis = np.eye(n)
        for group in reversed(slices(len(reflectors), _PANELS_AT_ONCE)):
            V, T = _combine(reflectors[group])
            _reflect_columns(self.basis[-len(V) :, -len(V) :], V, T)

    def shifted(self, alpha: float) -> Shifted:
        """Raises ``LinAlgError`` unless the shifted matrix is positive definite."""
        return _ShiftedBand(self, alpha)


def _reflect_both_sides(A: np.ndarray, V: np.ndarray, T: np.ndarray) -> None:
    """Replace A by ``H'AH``, for ``H = I - V T V'``. Tiles above the diagonal are left stale."""
    n = len(A)
    # Counted from the end, the tiles stay in place as A loses its first rows.
    strips = [slice(n - i.stop, n - i.start) for i in slices(n, _TILE)]
    scaled = V @ T

    def times(i: slice) -> np.ndarray:
        return A[i, : i.stop] @ scaled[: i.stop] + (scaled[i.stop :].T @ A[i.stop :, i]).T

    W = np.concatenate(share(times, strips)[::-1])
    W -= V @ (scaled.T @ W / 2)
    left, right = np.hstack([V, W]), np.hstack([W, V])

    def update(i: slice) -> None:
        core.subtract_product(A[i, : i.stop], left[i], right[: i.stop].T)

    share(update, strips)


def _combine(reflectors: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the V and T of a product of reflectors, each of which acts on fewer last rows."""
    V, T = reflectors[0]
    for tail, corner in reflectors[1:]:
        link = -T @ (V[-len(tail) :].T @ tail) @ corner
        V = np.hstack([V, np.pad(tail, ((len(V) - len(tail), 0), (0, 0)))])
        T = np.block([[T, link], [np.zeros_like(link.T), corner]])
    return V, T


def _reflect_columns(A: np.ndarray, V: np.ndarray, T: np.ndarray) -> None:
    """Replace A by ``HA``."""

    def update(j: slice) -> None:
        core.subtract_product(A[:, j], V, T @ (V.T @ A[:, j]))

    share(update, blocks.pieces(len(A), 0.1 * V.size, 2 * _TILE))


def reduce_matrix(A: np.ndarray) -> Spectrum | Band:
    """Reduce a symmetric matrix, which may be overwritten."""
    return Spectrum(A) if len(A) <= _LARGEST_DIAGONALISED else Band(A)


def reduction_bytes(n: int) -> int:
    """The memory that `reduce_matrix` needs, with its input."""
    return 8 * n * n * (4 if n <= _LARGEST_DIAGONALISED else 2)
