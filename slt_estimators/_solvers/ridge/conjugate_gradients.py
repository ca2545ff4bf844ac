"""Preconditioned conjugate gradients, for several right-hand sides at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..stopping import Stopping

LinearMap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class LinearSolution:
    """The solution x of ``A x = b``, with a column for each b.

    Attributes
    ----------
    relative_residual : float
        The largest ``|b - A x| / |b|`` of a column; 0 after a direct solve.
    remainder : ndarray or None
        ``b - A x``, after an iterative one.
    """

    x: np.ndarray
    relative_residual: float = 0.0
    n_iter: int = 1
    remainder: np.ndarray | None = None


def conjugate_gradients(
    times: LinearMap, precondition: LinearMap, B: np.ndarray, stopping: Stopping
) -> LinearSolution:
    """Solve ``A X = B``. Raises ``LinAlgError`` if A turns out not to be positive definite."""
    sizes = np.linalg.norm(B, axis=0)
    sizes[sizes == 0] = 1
    X = np.zeros(B.shape)
    R = B / sizes
    directions = np.zeros(B.shape)
    last_alignment = np.ones(B.shape[1])
    n_iter = 0
    while n_iter < stopping.max_iter:
        residual_norms = np.linalg.norm(R, axis=0)
        active = residual_norms > stopping.tol / 2
        if not active.any() or stopping.report(residual_norms.max(), stopping.tol):
            break
        n_iter += 1
        Z = precondition(R[:, active])
        alignment = np.einsum("ij,ij->j", R[:, active], Z)
        direction = Z + directions[:, active] * (alignment / last_alignment[active])
        image = times(direction)
        curvature = np.einsum("ij,ij->j", direction, image)
        if not (curvature > 0).all():
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        X[:, active] += direction * (alignment / curvature)
        R[:, active] -= image * (alignment / curvature)
        directions[:, active] = direction
        last_alignment[active] = alignment
    # The recurrence drifts, so the residual that is reported is computed afresh.
    R = B / sizes - times(X)
    relative_residual = float(np.linalg.norm(R, axis=0).max())
    return LinearSolution(X * sizes, relative_residual, max(n_iter, 1), R * sizes)
