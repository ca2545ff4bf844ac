"""Solve ``(A + alpha I) x = b`` for many alphas from one orthogonal reduction, ``A = Q T Q'``.

A small matrix is diagonalised. A large one stops at a block-tridiagonal T, which serves as well,
takes less time, and can be interrupted.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dgeqrt

from .._gram.linalg import EPS, multiply
from .._gram.threads import share, slices
from .._native import core

_LARGEST_DIAGONALISED = 1200
_BAND = 64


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
    """A block Cholesky factor: ``corners`` on the diagonal, and ``links`` to their left."""

    def __init__(self, band: Band, alpha: float) -> None:
        self.panels = slices(len(band.basis), _BAND)
        self.corners: list[np.ndarray] = []
        self.links: list[np.ndarray] = []
        for corner, link in zip(band.corners, band.links, strict=True):
            link = link.copy()
            if self.corners:
                core.solve_rows(self.corners[-1], link, False)
            self.links.append(link)
            shifted = corner + alpha * np.eye(len(corner)) - link @ link.T
            self.corners.append(np.linalg.cholesky(shifted))

    def _forward(self, rows: np.ndarray) -> np.ndarray:
        out, previous = np.empty(rows.shape), slice(0, 0)
        for j, corner, link in zip(self.panels, self.corners, self.links, strict=True):
            np.subtract(rows[:, j], out[:, previous] @ link.T, out=out[:, j])
            core.solve_rows(corner, out[:, j], False)
            previous = j
        return out

    def solve(self, B: np.ndarray) -> np.ndarray:
        rows = self._forward(B.T)
        for k, j in reversed(list(enumerate(self.panels))):
            core.solve_rows(self.corners[k], rows[:, j], True)
            if k:
                rows[:, self.panels[k - 1]] -= rows[:, j] @ self.links[k]
        return rows.T

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        def norms(i: slice) -> np.ndarray:
            solved = self._forward(rows[i])
            return np.einsum("ij,ij->i", solved, solved)

        return np.concatenate(share(norms, slices(len(rows), 256)))


class Spectrum:
    """The eigendecomposition. Alone among the reductions, it serves indefinite matrices too."""

    def __init__(self, A: np.ndarray) -> None:
        self.values, self.basis = np.linalg.eigh(A)
        self.rounding = len(A) * EPS * abs(self.values).max(initial=0)
        self.values[(self.values < 0) & (self.values > -self.rounding)] = 0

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
            A[j.stop :, j.start : j.start + size] = V = np.tril(packed[:, :size], -1) + np.eye(n - j.stop, size)
            reflectors.append((j.stop, A[j.stop :, j.start : j.start + size], T))
            rest = A[j.stop :, j.stop :]
            W = multiply(rest, V @ T)
            W -= V @ (T.T @ (V.T @ W)) / 2
            _subtract_product(rest, np.c_[V, W], np.c_[W, V].T)
        self.corners = [A[j, j].copy() for j in panels]
        self.basis = np.eye(n)
        for start, V, T in reversed(reflectors):
            rest = self.basis[start:, start:]
            _subtract_product(rest, V @ T, multiply(rest.T, V).T)

    def shifted(self, alpha: float) -> Shifted:
        """Raises ``LinAlgError`` unless the shifted matrix is positive definite."""
        return _ShiftedBand(self, alpha)


def _subtract_product(A: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    def subtract(i: slice) -> None:
        rows, factor = A[i], left[i]
        for j in slices(A.shape[1], 256):
            rows[:, j] -= factor @ right[:, j]

    share(subtract, slices(len(A), 192))


def reduce_matrix(A: np.ndarray) -> Spectrum | Band:
    """Reduce a symmetric matrix, which may be overwritten."""
    return Spectrum(A) if len(A) <= _LARGEST_DIAGONALISED else Band(A)


def reduction_bytes(n: int) -> int:
    """The memory that `reduce_matrix` needs, with its input."""
    return 8 * n * n * (4 if n <= _LARGEST_DIAGONALISED else 2)
