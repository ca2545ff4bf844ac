"""The fit of the targets that share one alpha, with its leaves if the basis has any."""

from __future__ import annotations

import numpy as np

from ..._lazy import cached_property
from ..._runtime.linalg import EPS, SUM_ROUNDING, jittered_cholesky, solve_factored
from ..._solvers.ridge.interface import LeaveOneOut, RidgeFit, RidgeSolver
from ..bases.interface import Basis, LeafFit


class TargetsFit:
    """Fitted on construction. It is the `LeafLoss` of its own second stage.

    Attributes
    ----------
    first : RidgeFit
        The solution of the basis's linear system.
    alpha_asked : float
        The solver may have had to raise it.
    binds : bool
        False if ``max_norm`` is set, but the loss is least inside that ball.
    sweep : Sweep or None
    loss, squared_norm : ndarray of shape (n_targets,)
        Those of both stages together.
    """

    def __init__(
        self,
        basis: Basis,
        solver: RidgeSolver,
        first: RidgeFit,
        alpha_asked: float,
        weight: np.ndarray,
        wants_leverages: bool,
    ) -> None:
        self.first = first
        self.alpha_asked = alpha_asked
        self.binds = True
        self.n_outputs = len(first.targets)
        self.loss = first.loss
        self.squared_norm = first.squared_norm
        self._basis = basis
        self._solver = solver
        self._weight = weight
        self.sweep = basis.fit_leaves(self, wants_leverages)
        if self.sweep is not None:
            self.loss = weight @ self.residuals**2
            self.squared_norm = first.squared_norm + self.sweep.squared_norms

    @cached_property
    def _first_residuals(self) -> np.ndarray:
        return self._solver.residuals(self.first)

    @property
    def residuals(self) -> np.ndarray:
        return self._first_residuals - (0.0 if self.sweep is None else self.sweep.values)

    @cached_property
    def left_out(self) -> LeaveOneOut:
        """Leave-one-out values, which are exact without leaves, and estimates with them."""
        of_first = self._solver.leave_one_out(self.first)
        if self.sweep is None:
            return of_first
        leverages = self.sweep.leverages(of_first.leverages[:, None])
        return LeaveOneOut(self.residuals / np.maximum(1 - leverages, EPS), leverages[:, 0])

    @cached_property
    def _curvature(self) -> np.ndarray:
        """An alpha of 0 is raised to the rounding error of the kernel."""
        return self._weight / max(self.first.alpha, SUM_ROUNDING * self._basis.largest_diagonal)

    @property
    def noise(self) -> float:
        return 1 / self._curvature.mean()

    def minimise(self, rows: np.ndarray, gram: np.ndarray) -> LeafFit:
        targets = self._first_residuals[rows]
        curvature = self._curvature[rows, None]
        factor = jittered_cholesky(gram, 1 / curvature[:, 0])
        coef = solve_factored(factor, targets)

        def summed_loss(values: np.ndarray) -> float:
            return float(self._weight[rows] @ ((targets - values) ** 2).sum(axis=1))

        return LeafFit(coef, gram @ coef, curvature, -coef / curvature, [factor], summed_loss)
