"""Kernels that are a function of an inner product."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from .._checks import check_integer, check_number, check_positive, invalid_parameter
from .._native.operands import DOT, LINEAR, POLY, SIGMOID, Factor
from .._typing import ArrayLike, Rows
from ._base import BuiltinKernel
from ._rows import as_rows, dense, inner_products, squared_norms


class _InnerProductKernel(BuiltinKernel):
    def _factor(self) -> Factor:
        return Factor(DOT, LINEAR)

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return self._factor().apply(inner_products(A, B))

    def _dimension(self, n_features: int) -> float:
        return n_features


class LinearKernel(_InnerProductKernel):
    """``<a, b>``. Registered as ``"linear"``."""


class CosineKernel(_InnerProductKernel):
    """``<a, b> / (|a| |b|)``, and 0 for a row of zeros. Registered as ``"cosine"``."""

    _embeds = True

    def _embed(self, X: Rows) -> Rows:
        lengths = np.sqrt(squared_norms(X))
        if not np.isfinite(lengths).all():
            raise ValueError("The lengths of the rows overflow. Scale the features.")
        lengths[lengths == 0] = 1
        return as_rows(sp.diags(1 / lengths) @ X) if sp.issparse(X) else X / lengths[:, None]


class PolynomialKernel(_InnerProductKernel):
    """``(gamma <a, b> + coef0) ** degree``. Registered as ``"poly"``.

    It is indefinite for ``coef0 < 0``.
    """

    def __init__(self, degree: int = 3, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def positive_definite(self) -> bool | None:
        return super().positive_definite if self.coef0 >= 0 else False

    def _check(self) -> None:
        check_integer("degree", self.degree, 0)
        check_positive("gamma", self.gamma, or_zero=True)
        check_number("coef0", self.coef0)

    def _factor(self) -> Factor:
        return Factor(DOT, POLY, float(self.gamma), float(self.coef0), int(self.degree))

    def _dimension(self, n_features: int) -> float:
        degree = int(self.degree)
        return min(math.comb(n_features + degree - int(self.coef0 == 0), degree), 1e300)


class SigmoidKernel(_InnerProductKernel):
    """``tanh(gamma <a, b> + coef0)``. Registered as ``"sigmoid"``.

    It is indefinite: an SVM finds a local optimum, and no bound from the training rows applies.
    """

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def positive_definite(self) -> bool | None:
        return False

    def _check(self) -> None:
        check_positive("gamma", self.gamma, or_zero=True)
        check_number("coef0", self.coef0)

    def _factor(self) -> Factor:
        return Factor(DOT, SIGMOID, float(self.gamma), float(self.coef0))

    def _dimension(self, n_features: int) -> float:
        return math.inf


class MercerKernel(_InnerProductKernel):
    """``sum_n eigenvalues[n] * phi_n(a) * phi_n(b)``. Registered as ``"mercer"``.

    The function ``f = sum_n a_n phi_n`` then has the squared norm ``sum_n a_n^2 / eigenvalues[n]``.

    Parameters
    ----------
    basis_functions : sequence of callables, or callable
        Each maps a dense ``X`` to ``n_samples`` values. A single callable returns them all, with
        shape ``(n_samples, n_functions)``.
    eigenvalues : array-like of shape (n_functions,)
        Positive weights.
    """

    _embeds = True

    def __init__(
        self, basis_functions: Sequence[Callable] | Callable, eigenvalues: ArrayLike
    ) -> None:
        self.basis_functions = basis_functions
        self.eigenvalues = eigenvalues

    def _check(self) -> None:
        values = np.asarray(self.eigenvalues, dtype=float)
        if values.ndim != 1 or not values.size or not np.all(np.isfinite(values) & (values > 0)):
            raise invalid_parameter(
                "eigenvalues", self.eigenvalues, "a sequence of positive numbers"
            )

    def _embed(self, X: Rows) -> np.ndarray:
        X = dense(X)
        basis = self.basis_functions
        if callable(basis):
            features = np.asarray(basis(X), dtype=float)
        else:
            columns = (np.broadcast_to(np.ravel(phi(X)), len(X)) for phi in basis)
            features = np.column_stack(list(columns))
        if features.shape != (len(X), np.size(self.eigenvalues)):
            raise ValueError(
                f"basis_functions gave an array of shape {features.shape} for {len(X)} rows and "
                f"{np.size(self.eigenvalues)} eigenvalues. Give one function for each eigenvalue."
            )
        return features * np.sqrt(np.asarray(self.eigenvalues, dtype=float))

    def _dimension(self, n_features: int) -> float:
        return np.size(self.eigenvalues)
