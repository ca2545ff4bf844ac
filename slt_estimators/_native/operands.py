"""What the core computes on: rows, a function of their inner products, and a dual problem."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

LINEAR, POLY, RBF, SIGMOID = range(4)

#: The rows of a block that is handed to ``smo`` are padded with zeros to a multiple of this.
STRIP = 32


class Profile(NamedTuple):
    """A kernel as a function of ``<a, b>``, ``|a|^2`` and ``|b|^2``."""

    kind: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    def apply(self, products: np.ndarray, summed_norms: np.ndarray) -> np.ndarray:
        """Return the kernel values for inner products and sums of two squared norms."""
        if self.kind == LINEAR:
            return products
        if self.kind == RBF:
            return np.exp(-self.gamma * np.maximum(summed_norms - 2 * products, 0))
        with np.errstate(over="ignore", invalid="ignore"):
            affine = self.gamma * products + self.coef0
            return affine**self.degree if self.kind == POLY else np.tanh(affine)


class Box(Protocol):
    """What the core reads of a dual problem."""

    @property
    def lower(self) -> np.ndarray: ...
    @property
    def upper(self) -> np.ndarray: ...
    @property
    def epsilon(self) -> float: ...
    @property
    def has_intercept(self) -> bool: ...


def is_free(problem: Box, coef: np.ndarray) -> np.ndarray:
    """Mark the support vectors that are strictly inside the box."""
    return (coef != 0) & (coef > problem.lower * (1 - 1e-8)) & (coef < problem.upper * (1 - 1e-8))


def losses(problem: Box, residual: np.ndarray) -> np.ndarray:
    """Return each row's hinge or epsilon-insensitive loss, times its C."""
    above = residual - problem.epsilon
    below = -residual - problem.epsilon
    return problem.upper * np.maximum(above, 0) - problem.lower * np.maximum(below, 0)


class Points:
    """Float64 rows and their squared norms: dense, or CSR where ``starts`` is set."""

    __slots__ = ("columns", "norms", "starts", "values", "width")

    def __init__(
        self, values: np.ndarray, norms: np.ndarray, width: int, columns: Any, starts: Any
    ) -> None:
        self.values = values
        self.norms = norms
        self.width = width
        self.columns = columns
        self.starts = starts

    @classmethod
    def of(cls, X: Any) -> Points:
        """Wrap an array, or a CSR matrix without duplicate entries."""
        if isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X, dtype=float)
            return cls(X, np.einsum("ij,ij->i", X, X), X.shape[1], None, None)
        values = np.ascontiguousarray(X.data, dtype=float)
        starts = X.indptr.astype(np.int64)
        norms = np.zeros(X.shape[0])
        filled = starts[1:] > starts[:-1]
        with np.errstate(over="ignore"):
            norms[filled] = np.add.reduceat(values[: starts[-1]] ** 2, starts[:-1][filled])
        return cls(values, norms, X.shape[1], np.ascontiguousarray(X.indices, np.int64), starts)

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, rows: slice | np.ndarray) -> Points:
        norms = self.norms[rows]
        if self.starts is None:
            values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, 0)
            return Points(values, norms, self.width, None, None)
        if isinstance(rows, slice):
            starts = self.starts[rows.start or 0 :][: len(norms) + 1]
            return Points(self.values, norms, self.width, self.columns, starts)
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(counts)])
        entries = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return Points(self.values[entries], norms, self.width, self.columns[entries], starts)

    def matrix(self) -> Any:
        """Return the rows as an array or a CSR array."""
        if self.starts is None:
            return self.values
        entries = slice(self.starts[0], self.starts[-1])
        parts = self.values[entries], self.columns[entries], self.starts - self.starts[0]
        return sp.csr_array(parts, shape=(len(self), self.width))
