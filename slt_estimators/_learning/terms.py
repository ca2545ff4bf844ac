"""The terms of a learned kernel on a batch of rows, and how they change as the rows move."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._native import core
from .._native.operands import EXP, EXPANDED, Factor, Points
from ..kernels._learned import FACTORS, LAPLACIAN


class Term(NamedTuple):
    """``amplitude * exp(-D)``, for the squared or the absolute distance D between embedded rows."""

    shape: str
    amplitude: float
    embedded: np.ndarray

    def _factors(self) -> list[Factor]:
        factor = FACTORS[LAPLACIAN] if self.shape == LAPLACIAN else Factor(EXPANDED, EXP)
        return [factor._replace(width=self.embedded.shape[1])]

    def fill(self, out: np.ndarray) -> None:
        """Write ``exp(-D)`` for all pairs of rows."""
        points = Points.of(self.embedded)
        core.kernel_block(self._factors(), points, points, out)

    def apply(self, others: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Return the term's values between other embedded rows and its own, times ``coef``."""
        pair = Points.of(others), Points.of(self.embedded)
        return self.amplitude * core.kernel_product(self._factors(), *pair, coef)

    def pulls(self, weights: np.ndarray) -> np.ndarray:
        """Return, for each row u_i, ``-amplitude * sum_k weights[i, k] dD[i, k]/du_i``."""
        U = self.embedded
        if self.shape == LAPLACIAN:
            return -self.amplitude * core.signed_sums(weights, U)
        return 2 * self.amplitude * (weights @ U - weights.sum(axis=1)[:, None] * U)
