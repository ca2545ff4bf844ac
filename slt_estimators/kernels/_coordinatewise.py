"""Kernels that add or multiply one term for each feature."""

from __future__ import annotations

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from .._typing import Rows
from ._base import BuiltinKernel
from ._radial import DistanceKernel
from ._rows import absolute_distances, dense_pair


class Chi2Kernel(DistanceKernel):
    """``exp(-gamma sum_j (a[j] - b[j])^2 / (a[j] + b[j]))``, for non-negative features.

    Registered as ``"chi2"``.
    """

    _non_negative = True

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        writable = (np.require(X, requirements="W") for X in dense_pair(A, B))
        return np.exp(self.gamma * additive_chi2_kernel(*writable))


class IntersectionKernel(BuiltinKernel):
    """``sum_j min(a[j], b[j])``, for non-negative features. Registered as ``"intersection"``."""

    _non_negative = True

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return (A.sum(axis=1)[:, None] + B.sum(axis=1) - absolute_distances(A, B)) / 2


class SplineKernel(BuiltinKernel):
    """Vapnik's linear splines with a knot at every point. Registered as ``"spline"``.

    The product over the features of ``1 + ab + ab m - (|a| + |b|) m^2 / 2 + m^3 / 3``, where ``m``
    is ``min(|a|, |b|)`` if a and b have the same sign, and 0 otherwise. Scale the features to
    about [0, 1]: the product grows quickly.
    """

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        A, B = dense_pair(A, B)
        result = np.ones((len(A), len(B)))
        with np.errstate(over="ignore", invalid="ignore"):
            for a, b in zip(A.T[:, :, None], B.T, strict=True):
                ab = a * b
                m = np.minimum(abs(a), abs(b)) * (ab > 0)
                result *= 1 + ab + m * (ab / 2 - m * m / 6)
        return result
