"""Smooth convex losses. Targets Y and outputs f both have shape (n, n_outputs)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, exprel, log_expit, logit, logsumexp, softmax

from ..._runtime.linalg import EPS

#: The logarithm of a mean is clipped to plus or minus this, so that the mean is positive and
#: finite.
LARGEST_LOG_MEAN = 700.0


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
    @abstractmethod
    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        """Return each row's loss, which is 0 for a perfect fit."""

    @abstractmethod
    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        """Return the gradient in f, and the Hessian."""

    @abstractmethod
    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        """Return the constant f that suits targets of this mean."""


class Logistic(SmoothLoss):
    """``ln(1 + e^f) - y f``, for y of 0 or 1."""

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        return -log_expit((2 * Y - 1) * f)[:, 0]

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        sign = 2 * Y - 1
        miss = expit(-sign * f)
        return -sign * miss, Curvature(miss * expit(sign * f))

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return logit(mean.clip(EPS, 1 - EPS))


class Softmax(SmoothLoss):
    """``ln sum(e^f) - y'f``, for y that marks one class."""

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        leads = f - (Y * f).sum(axis=1, keepdims=True)
        return np.logaddexp(0, logsumexp(np.where(Y > 0, -np.inf, leads), axis=1))

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        p = softmax(f, axis=1)
        of_others = p * (1 - Y)
        return of_others - Y * of_others.sum(axis=1, keepdims=True), Curvature(p, p)

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean) - np.log(mean).mean()


@dataclass(frozen=True)
class Tweedie(SmoothLoss):
    """Half the deviance of the mean ``e^f``, where the variance grows as this power of the mean.

    Power 1 is the Poisson loss, and power 2 the gamma loss.
    """

    power: float

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        """It is written in ``r = f - ln y``. The usual terms would cancel where y is large."""
        is_positive = Y > 0
        r = (f - np.log(np.where(is_positive, Y, 1))).clip(-LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        rising, falling = 2 - self.power, 1 - self.power
        of_positive = Y**rising * r * (exprel(rising * r) - exprel(falling * r))
        of_zero = np.exp(rising * r) / (rising or 1.0)  # power 2 allows no zero
        return np.where(is_positive, of_positive, of_zero)[:, 0]

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        f = f.clip(-LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        rising, falling = 2 - self.power, 1 - self.power
        of_mean, of_y = np.exp(rising * f), Y * np.exp(falling * f)
        return of_mean - of_y, Curvature(rising * of_mean - falling * of_y)

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)
