"""A low-rank kernel as an explicit feature matrix, ``K = Phi Phi'``, read in blocks of rows."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .._runtime import costs
from .._runtime.linalg import solve_lower
from .._runtime.memory import rows_per_block
from .._runtime.stop import checkpoint
from .._runtime.threads import parallel_map, pieces, slices
from .._typing import Rows
from ..kernels._rows import dense
from . import blocks
from .evaluators import WIDEST_LINEAR, KernelEvaluator, Prepared, check_finite


class Features(ABC):
    """The matrix Phi, of shape ``(n, dim)``. ``rows`` are always indices."""

    budget: float

    @property
    @abstractmethod
    def n(self) -> int: ...

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @abstractmethod
    def block(self, rows: np.ndarray) -> np.ndarray:
        """Return a new array that holds ``Phi[rows]``."""

    @abstractmethod
    def values(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return ``Phi[rows] @ weights``, for weights of shape (dim,) or (dim, n_outputs)."""

    @abstractmethod
    def combine(self, coef: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return ``Phi[rows].T @ coef``, for coef of shape (len(rows),) or with more columns."""

    @abstractmethod
    def subset(self, rows: np.ndarray) -> Features:
        """Return the features of some rows."""

    def parts(self, n_rows: int) -> list[slice]:
        """Cut rows into blocks that fit the budget with room to work on them."""
        return slices(n_rows, rows_per_block(self.dim, self.budget))

    def stream(self, rows: np.ndarray | None = None) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each block of ``Phi[rows]``, after its position in ``rows``."""
        rows = np.arange(self.n) if rows is None else rows
        for part in self.parts(len(rows)):
            checkpoint()
            yield part, self.block(rows[part])


@dataclass(frozen=True)
class MatrixFeatures(Features):
    """Features that are held in an array or a CSR array."""

    matrix: Rows
    budget: float

    @property
    def n(self) -> int:
        return self.matrix.shape[0]

    @property
    def dim(self) -> int:
        return self.matrix.shape[1]

    def block(self, rows: np.ndarray) -> np.ndarray:
        return dense(self.matrix[rows])

    def values(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        matrix = self.matrix if rows is None else self.matrix[rows]
        if sp.issparse(matrix):
            return matrix @ weights
        parts = pieces(len(matrix), costs.STREAMED_ENTRY * weights.size)
        return np.concatenate(parallel_map(lambda i: matrix[i] @ weights, parts))

    def combine(self, coef: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        if rows is None:
            if sp.issparse(self.matrix):
                return (coef.T @ self.matrix).T
            parts = pieces(self.n, costs.STREAMED_ENTRY * self.dim * math.prod(coef.shape[1:]))
            return np.sum(parallel_map(lambda i: coef[i].T @ self.matrix[i], parts), axis=0).T
        total = np.zeros((self.dim, *coef.shape[1:]))
        for i in self.parts(len(rows)):
            total += self.matrix[rows[i]].T @ coef[i]
        return total

    def subset(self, rows: np.ndarray) -> MatrixFeatures:
        return MatrixFeatures(self.matrix[rows], self.budget)


def linear_features(
    evaluator: KernelEvaluator, points: Prepared, budget: float
) -> MatrixFeatures | None:
    """Return the rows, if they are the kernel's features and four Hessians fit the budget."""
    if not evaluator.linear:
        return None
    features = MatrixFeatures(evaluator.features(points), budget)
    is_narrow = features.dim <= WIDEST_LINEAR and 4 * 8 * features.dim**2 <= budget
    return features if is_narrow else None


@dataclass(frozen=True)
class CentreFeatures(Features):
    """``phi(x) = L^-1 K(centres, x)``, where ``L L'`` is the Gram matrix of the centres.

    Attributes
    ----------
    centres : prepared rows
    factor : ndarray of shape (dim, dim)
        L.
    X : ndarray or sparse array
        The caller's own array, perhaps memory-mapped. It is only ever read in blocks.
    index : ndarray of shape (n,)
        The rows of X whose features these are.
    """

    evaluator: KernelEvaluator
    centres: Prepared
    factor: np.ndarray
    X: Rows
    index: np.ndarray
    budget: float

    @property
    def n(self) -> int:
        return len(self.index)

    @property
    def dim(self) -> int:
        return len(self.factor)

    def _prepared(self, rows: np.ndarray | None) -> Iterator[tuple[slice, Prepared]]:
        index = self.index if rows is None else self.index[rows]
        n_rows = rows_per_block(self.evaluator.entries_per_row(self.X), self.budget)
        for part in slices(len(index), n_rows):
            yield part, self.evaluator.prepare(self.X, index[part])

    def centre_coef(self, weights: np.ndarray) -> np.ndarray:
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
        coef = self.centre_coef(weights)
        n_rows = self.n if rows is None else len(rows)
        out = np.empty((n_rows, *weights.shape[1:]))
        for part, points in self._prepared(rows):
            out[part] = blocks.product(self.evaluator, points, self.centres, coef)
        return check_finite(out, self.evaluator.kernel)

    def combine(self, coef: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        total = np.zeros((self.dim, *coef.shape[1:]))
        for part, points in self._prepared(rows):
            total += blocks.product(self.evaluator, self.centres, points, coef[part])
        return solve_lower(self.factor, np.array(total.T, order="C")).T

    def subset(self, rows: np.ndarray) -> CentreFeatures:
        return replace(self, index=self.index[rows])
