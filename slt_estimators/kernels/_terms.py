"""The kinds of term that a learned kernel sums: their values, and how those change in learning."""

from __future__ import annotations

from abc import abstractmethod
from array import array
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from .._native import core
from .._native.operands import ABSOLUTE, EXP, EXPANDED, SQUARED, UNEQUAL, Factor, Points, mismatches
from .._typing import Rows
from ._base import BuiltinKernel, Term


def project(X: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Apply a matrix to the rows, or a vector of scales."""
    return X * projection if projection.ndim == 1 else X @ projection


def row_sums(matrix: np.ndarray) -> np.ndarray:
    """BLAS is several times as fast at this as ``sum``."""
    return matrix @ np.ones(matrix.shape[1], matrix.dtype)


class ProjectedTerm(BuiltinKernel):
    """``amplitude * exp(-D)``, where D is a distance between rows after a linear map.

    The last features may be categories' codes. Each adds its penalty to D where two rows differ.

    Parameters
    ----------
    amplitude : float
    projection : ndarray of shape (n_mapped,) or (n_mapped, n_mapped)
        A scale for each of the other features, or a matrix.
    penalties : sequence of float
    """

    _embeds = True
    #: The distance, as SciPy names it and as the core does.
    _scipy_metric: str
    _metric: int

    def __init__(
        self, amplitude: float, projection: np.ndarray, penalties: Sequence[float] = ()
    ) -> None:
        self.amplitude = amplitude
        self.projection = projection
        self.penalties = penalties

    @abstractmethod
    def _distance_gradients(
        self, weights: np.ndarray, some: np.ndarray, mapped: np.ndarray
    ) -> np.ndarray:
        """Return, for each u_i of some mapped rows, ``sum_k weights[i, k] dD[i, k]/du_i``."""

    def _split(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return X[:, : len(self.projection)], X[:, len(self.projection) :]

    def _embed(self, X: Rows) -> np.ndarray:
        others, codes = self._split(X)
        mapped = project(others, self.projection)
        return np.hstack([mapped, codes]) if len(self.penalties) else mapped

    def _factor(self) -> Factor:
        return Factor(self._metric, EXP, width=len(self.projection))

    def _factors(self, width: int) -> list[Factor]:
        if not len(self.penalties):
            return [self._factor()]
        penalties = array("d", self.penalties)
        on_codes = Factor(UNEQUAL, EXP, first=len(self.projection), width=len(penalties))
        return [self._factor(), on_codes._replace(starts_term=False, penalties=penalties)]

    def _terms(self) -> list[Term]:
        return [Term(self.amplitude, (self,))]

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        (A, a_codes), (B, b_codes) = self._split(A), self._split(B)
        distances = cdist(A, B, self._scipy_metric) + mismatches(a_codes, b_codes, self.penalties)
        return self.amplitude * np.exp(-distances)

    def _in_learning(self, width: int) -> list[Factor]:
        return self._factors(width)

    def fill(self, some: Points, points: Points, out: np.ndarray) -> None:
        """Write ``exp(-D)`` between two sets of embedded rows, in their precision."""
        core.kernel_block(self._in_learning(points.width), some, points, out)

    def apply(self, queries: np.ndarray, embedded: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Return the values between two sets of embedded rows, times ``coef``."""
        pair = Points.of(queries), Points.of(embedded)
        return self.amplitude * core.kernel_product(self._in_learning(pair[0].width), *pair, coef)

    def gradients(self, weights: np.ndarray, embedded: np.ndarray, rows: slice) -> np.ndarray:
        """Return, for these mapped rows u_i, ``-amplitude * sum_k weights[i, k] dD/du_i``."""
        mapped = self._split(embedded)[0]
        return -self.amplitude * self._distance_gradients(weights, mapped[rows], mapped)

    def penalty_gradients(
        self, weights: np.ndarray, embedded: np.ndarray, rows: slice
    ) -> np.ndarray:
        """Return, for each penalty p, ``-amplitude * sum weights dD/dp`` from these rows to all."""
        codes = np.ascontiguousarray(self._split(embedded)[1].T)
        return -self.amplitude * np.array([np.vdot(weights, c[rows, None] != c) for c in codes])


class GaussianTerm(ProjectedTerm):
    """D is the squared distance, so its functions are smooth."""

    _scipy_metric = "sqeuclidean"
    _metric = SQUARED

    def _distance_gradients(
        self, weights: np.ndarray, some: np.ndarray, mapped: np.ndarray
    ) -> np.ndarray:
        return 2 * (row_sums(weights)[:, None] * some - weights @ mapped)

    def _in_learning(self, width: int) -> list[Factor]:
        """Features of about unit size lose no digits that matter to the faster expansion."""
        return self._factors(width) if len(self.penalties) else [Factor(EXPANDED, EXP, width=width)]


class LaplacianTerm(ProjectedTerm):
    """D is the sum of the absolute differences, so its functions can have corners."""

    _scipy_metric = "cityblock"
    _metric = ABSOLUTE

    def _distance_gradients(
        self, weights: np.ndarray, some: np.ndarray, mapped: np.ndarray
    ) -> np.ndarray:
        return core.signed_sums(weights, some, mapped)
