"""Smooth convex losses. Targets Y and outputs f both have shape (n, n_outputs)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..._runtime.linalg import EPS


@dataclass(frozen=True)
class Curvature:
    """Each row's Hessian, ``diag(diagonal) - outer(diagonal, shares)``. None stands for 0."""

    diagonal: np.ndarray
    shares: np.ndarray | None = None

    def scaled(self, weight: np.ndarray) -> Curvature:
        return Curvature(weight[:, None] * self.diagonal, self.shares)

    def times(self, V: np.ndarray) -> np.ndarray:
        if self.shares is not None:
            V = V - (self.shares * V).sum(axis=1, keepdims=True)
        return self.diagonal * V

    def summed(self) -> np.ndarray:
        """Return the sum of the rows' Hessians."""
        if self.shares is None:
            return np.diag(self.diagonal.sum(axis=0))
        between = self.diagonal.T @ self.shares
        np.fill_diagonal(between, 0)  # its terms would cancel where a share is nearly 1
        return np.diag(between.sum(axis=1)) - between

    def of_each_output(self) -> np.ndarray:
        """Return what each output meets if the others yield as its gradient pushes them.

        It is exact for a row that is torn between two classes, or among all alike.
        """
        if self.shares is None:
            return self.diagonal
        rest = np.maximum(1 - self.shares, EPS)
        squares = (self.shares**2).sum(axis=1, keepdims=True) - self.shares**2
        return self.diagonal * (rest + (squares / rest).clip(0, rest))


class SmoothLoss(ABC):
    #: Whether one Newton step reaches its minimum.
    is_quadratic = False

    @abstractmethod
    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        """Return each row's loss, which is 0 for a perfect fit."""

    @abstractmethod
    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        """Return the gradient in f, and the Hessian."""

    @abstractmethod
    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        """Return the constant f that suits targets of this mean."""


class HalfSquared(SmoothLoss):
    """``(y - f)^2 / 2``."""

    is_quadratic = True

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        return ((Y - f) ** 2).sum(axis=1) / 2

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        return f - Y, Curvature(np.ones(f.shape))

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return mean
