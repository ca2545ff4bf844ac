"""The kinds of term that a learned kernel sums: their values, and how those change in learning."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from scipy.spatial.distance import cdist

from .._native import core
from .._native.operands import ABSOLUTE, EXP, EXPANDED, SQUARED, Factor, Points
from .._typing import Rows
from ._base import BuiltinKernel, Term


def project(X: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Apply a matrix to the rows, or a vector of scales."""
    return X * projection if projection.ndim == 1 else X @ projection


class ProjectedTerm(BuiltinKernel):
    """``amplitude * exp(-D)``, for a distance D between rows after a linear map.

    Parameters
    ----------
    amplitude : float
    projection : ndarray of shape (n_features,) or (n_features, n_features)
        A scale for each feature, or a matrix.
    """

    _embeds = True
    #: D, as SciPy names it and as the core does.
    _scipy_metric: str
    _metric: int

    def __init__(self, amplitude: float, projection: np.ndarray) -> None:
        self.amplitude = amplitude
        self.projection = projection

    @abstractmethod
    def pulls(self, weights: np.ndarray, embedded: np.ndarray) -> np.ndarray:
        """Return, for each embedded row u_i, ``-amplitude * sum_k weights[i, k] dD[i, k]/du_i``."""

    def _embed(self, X: Rows) -> Rows:
        return project(X, self.projection)

    def _factor(self) -> Factor:
        return Factor(self._metric, EXP)

    def _terms(self) -> list[Term]:
        return [Term(self.amplitude, (self,))]

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return self.amplitude * np.exp(-cdist(A, B, self._scipy_metric))

    def _in_learning(self, width: int) -> list[Factor]:
        return [self._factor()._replace(width=width)]

    def fill(self, embedded: np.ndarray, out: np.ndarray) -> None:
        """Write ``exp(-D)`` for all pairs of embedded rows."""
        points = Points.of(embedded)
        core.kernel_block(self._in_learning(points.width), points, points, out)

    def apply(self, queries: np.ndarray, embedded: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Return the values between two sets of embedded rows, times ``coef``."""
        pair = Points.of(queries), Points.of(embedded)
        return self.amplitude * core.kernel_product(self._in_learning(pair[0].width), *pair, coef)


class GaussianTerm(ProjectedTerm):
    """D is the squared distance, so its functions are smooth."""

    _scipy_metric = "sqeuclidean"
    _metric = SQUARED

    def pulls(self, weights: np.ndarray, embedded: np.ndarray) -> np.ndarray:
        return 2 * self.amplitude * (weights @ embedded - weights.sum(axis=1)[:, None] * embedded)

    def _in_learning(self, width: int) -> list[Factor]:
        """Features of about unit size lose no digits that matter to the faster expansion."""
        return [Factor(EXPANDED, EXP, width=width)]


class LaplacianTerm(ProjectedTerm):
    """D is the sum of the absolute differences, so its functions can have corners."""

    _scipy_metric = "cityblock"
    _metric = ABSOLUTE

    def pulls(self, weights: np.ndarray, embedded: np.ndarray) -> np.ndarray:
        return -self.amplitude * core.signed_sums(weights, embedded)
