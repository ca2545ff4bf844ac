"""A low-rank kernel as an explicit feature matrix, ``K = Phi Phi'``, read in blocks of rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..kernels._rows import dense
from . import blocks
from .evaluators import Evaluator, check_finite
from .linalg import solve_lower
from .memory import MB
from .threads import checkpoint, share, slices


class Features(ABC):
    """The matrix Phi, of shape ``(n, dim)``. ``rows`` are always indices."""

    n: int
    dim: int
    budget: float

    @abstractmethod
    def block(self, rows: np.ndarray) -> np.ndarray:
        """Return a new array that holds ``Phi[rows]``."""

    @abstractmethod
    def values(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return ``Phi[rows] @ weights``."""

    @abstractmethod
    def combine(self, coef: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return ``Phi[rows].T @ coef``."""

    @abstractmethod
    def subset(self, rows: np.ndarray) -> Features:
        """Return the features of some rows."""

    def parts(self, n: int) -> list[slice]:
        """Cut n rows into blocks that fit the budget with room to work on them."""
        return slices(n, max(min(self.budget / 8, 48 * MB) / (8 * self.dim), 16))

    def stream(self, rows: np.ndarray | None = None) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each block of ``Phi[rows]``, after its position in ``rows``."""
        rows = np.arange(self.n) if rows is None else rows
        for part in self.parts(len(rows)):
            checkpoint()
            yield part, self.block(rows[part])


class MatrixFeatures(Features):
    """Features that are held in an array or a CSR array."""

    def __init__(self, matrix: Any, budget: float) -> None:
        self.matrix, self.budget = matrix, budget
        self.n, self.dim = matrix.shape

    def block(self, rows: np.ndarray) -> np.ndarray:
        return dense(self.matrix[rows])

    def values(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        matrix = self.matrix if rows is None else self.matrix[rows]
        if sp.issparse(matrix):
            return matrix @ weights
        parts = blocks.pieces(len(matrix), 0.5 * weights.size)
        return np.concatenate(share(lambda i: matrix[i] @ weights, parts))

    def combine(self, coef: np.ndarray, rows: np.ndarray) -> np.ndarray:
        parts = (self.matrix[rows[i]].T @ coef[i] for i in self.parts(len(rows)))
        return sum(parts, np.zeros((self.dim, *coef.shape[1:])))

    def subset(self, rows: np.ndarray) -> Features:
        return MatrixFeatures(self.matrix[rows], self.budget)


class CentreFeatures(Features):
    """``phi(x) = L^-1 K(centres, x)``, where ``L L'`` is the Gram matrix of the centres.

    X is the caller's own array, perhaps memory-mapped, and is only ever read in blocks.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        centres: Any,
        factor: np.ndarray,
        X: Any,
        index: np.ndarray,
        budget: float,
    ) -> None:
        self.evaluator, self.centres, self.factor = evaluator, centres, factor
        self.X, self.index, self.budget = X, index, budget
        self.n, self.dim = len(index), len(factor)

    def _prepared(self, rows: np.ndarray | None) -> Iterator[tuple[slice, Any]]:
        index = self.index if rows is None else self.index[rows]
        row_bytes = 8 * max(self.X.size / self.X.shape[0], 1)
        for part in slices(len(index), max(min(self.budget / 8, 8 * MB) / row_bytes, 256)):
            yield part, self.evaluator.prepare(self.X, index[part])

    def expansion(self, weights: np.ndarray) -> np.ndarray:
        """Return the coefficients of the centres in the function ``Phi @ weights``."""
        return solve_lower(self.factor, np.array(weights.T, order="C"), transposed=True).T

    def kernel_block(self, rows: np.ndarray) -> np.ndarray:
        """Return ``K(X[rows], centres)``, the features before they are whitened."""
        out = np.empty((len(rows), self.dim))
        for part, points in self._prepared(rows):
            blocks.block(self.evaluator, points, self.centres, out[part])
        return out

    def block(self, rows: np.ndarray) -> np.ndarray:
        return solve_lower(self.factor, self.kernel_block(rows))

    def values(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        coef = self.expansion(weights)
        out = np.empty((self.n if rows is None else len(rows), *weights.shape[1:]))
        for part, points in self._prepared(rows):
            out[part] = blocks.product(self.evaluator, points, self.centres, coef)
        return check_finite(out, self.evaluator.kernel)

    def combine(self, coef: np.ndarray, rows: np.ndarray) -> np.ndarray:
        total = np.zeros((self.dim, *coef.shape[1:]))
        for part, points in self._prepared(rows):
            total += blocks.product(self.evaluator, self.centres, points, coef[part])
        return solve_lower(self.factor, np.array(total.T, order="C")).T

    def subset(self, rows: np.ndarray) -> CentreFeatures:
        index = self.index[rows]
        return CentreFeatures(self.evaluator, self.centres, self.factor, self.X, index, self.budget)
