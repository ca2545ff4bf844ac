"""Preconditioned conjugate gradients, for several right-hand sides at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .dual import Stopping

Operator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class LinearSolution:
    """``residual`` is the largest ``|b - A x| / |b|`` of a column; 0 after a direct solve."""

    x: np.ndarray
    residual: float = 0.0
    n_iter: int = 1


def conjugate_gradients(
    times: Operator, precondition: Operator, B: np.ndarray, stopping: Stopping
) -> LinearSolution:
    """Solve ``A X = B``. Raises ``LinAlgError`` if A turns out not to be positive definite."""
    sizes = np.linalg.norm(B, axis=0)
    sizes[sizes == 0] = 1
    X, R = np.zeros(B.shape), B / sizes
    direction, previous, n_iter = np.zeros(B.shape), np.ones(B.shape[1]), 0
    while n_iter < stopping.max_iter:
        residuals = np.linalg.norm(R, axis=0)
        live = residuals > stopping.tol / 2
        if not live.any() or stopping.report(residuals.max(), stopping.tol):
            break
        n_iter += 1
        Z = precondition(R[:, live])
        alignment = np.einsum("ij,ij->j", R[:, live], Z)
        direction[:, live] = step = Z + direction[:, live] * (alignment / previous[live])
        image = times(step)
        curvature = np.einsum("ij,ij->j", step, image)
        if not (curvature > 0).all():
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        X[:, live] += step * (alignment / curvature)
        R[:, live] -= image * (alignment / curvature)
        previous[live] = alignment
    # The recurrence drifts, so the residual that is reported is computed afresh.
    residual = float(np.linalg.norm(B / sizes - times(X), axis=0).max())
    return LinearSolution(X * sizes, residual, max(n_iter, 1))
