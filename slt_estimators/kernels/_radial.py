"""Kernels that are a function of a distance."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln, kve

from .._checks import check_positive, invalid_parameter
from .._native.operands import ABSOLUTE, EXP, MATERN, SQUARED, Factor
from .._typing import ArrayLike, Rows
from ._base import BuiltinKernel, is_builtin
from ._rows import absolute_distances, count_rows, scale_columns, squared_distances


class DistanceKernel(BuiltinKernel):
    """A kernel that falls from 1 as a distance, times ``gamma``, grows."""

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def diag(self, A: Rows) -> np.ndarray:
        return np.ones(count_rows(A)) if is_builtin(self) else super().diag(A)

    def _check(self) -> None:
        check_positive("gamma", self.gamma, or_zero=True)


class RBFKernel(DistanceKernel):
    """``exp(-gamma |a - b|^2)``. Registered as ``"rbf"``.

    Parameters
    ----------
    gamma : float or array-like of shape (n_features,), default=1.0
        With one value per feature, the kernel is ``exp(-sum_j gamma[j] (a[j] - b[j])^2)``.
    """

    def __init__(self, gamma: ArrayLike = 1.0) -> None:
        self.gamma = gamma  # type: ignore[assignment]

    @property
    def _embeds(self) -> bool:  # type: ignore[override]
        return not isinstance(self.gamma, float) and np.ndim(self.gamma) > 0

    def _check(self) -> None:
        if isinstance(self.gamma, float):
            return super()._check()
        if np.ndim(self.gamma) > 1:
            raise invalid_parameter("gamma", self.gamma, "a number, or one number for each feature")
        for value in np.ravel(np.asarray(self.gamma, dtype=object)):
            check_positive("gamma", value, or_zero=True)

    def _embed(self, X: Rows) -> Rows:
        if not self._embeds:
            return X
        if np.size(self.gamma) != X.shape[1]:
            raise ValueError(
                f"gamma has {np.size(self.gamma)} values, but X has {X.shape[1]} features."
            )
        return scale_columns(X, np.sqrt(np.asarray(self.gamma, dtype=float)))

    def _factor(self) -> Factor:
        return Factor(SQUARED, EXP, 1.0 if self._embeds else float(self.gamma))

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return np.exp(squared_distances(A, B) * -self._factor().gamma)


class LaplacianKernel(DistanceKernel):
    """``exp(-gamma sum_j |a[j] - b[j]|)``. Registered as ``"laplacian"``."""

    def _factor(self) -> Factor:
        return Factor(ABSOLUTE, EXP, float(self.gamma))

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return np.exp(absolute_distances(A, B) * -self.gamma)


class MaternKernel(DistanceKernel):
    """``2^(1 - nu) / Gamma(nu) * z^nu * K_nu(z)``, with ``z = 2 sqrt(nu gamma) |a - b|``.

    Registered as ``"matern"``.

    Parameters
    ----------
    gamma : float, default=1.0
        ``1 / (2 length_scale^2)``, so that the kernel tends to `RBFKernel` as ``nu`` grows.
    nu : float, default=1.5
        Smoothness, at most 30. The values 0.5, 1.5 and 2.5 are much the fastest.
    """

    def __init__(self, gamma: float = 1.0, nu: float = 1.5) -> None:
        self.gamma = gamma
        self.nu = nu

    def _check(self) -> None:
        super()._check()
        check_positive("nu", self.nu)
        if self.nu > 30:
            raise invalid_parameter("nu", self.nu, "at most 30 (use RBFKernel for the limit)")

    def _factor(self) -> Factor | None:
        if self.nu not in (0.5, 1.5, 2.5):
            return None
        return Factor(SQUARED, MATERN, float(4 * self.nu * self.gamma), degree=int(self.nu))

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        if factor := self._factor():
            return factor.apply(squared_distances(A, B))
        nu = self.nu
        z = np.sqrt(squared_distances(A, B) * (4 * nu * self.gamma)).clip(max=1e4)
        with np.errstate(divide="ignore", invalid="ignore"):
            log = (1 - nu) * np.log(2) - gammaln(nu) + nu * np.log(z) + np.log(kve(nu, z)) - z
        return np.exp(np.fmin(log, 0))  # the Bessel function overflows only where the kernel is 1
