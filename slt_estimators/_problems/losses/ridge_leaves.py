"""The network on centres and then leaves, behind the interface of any other ridge solver."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._runtime.linalg import EPS, jittered_cholesky, solve_factored
from ..._solvers.ridge.interface import LeaveOneOut, RidgeFit, RidgeSolver
from ..._solvers.ridge.on_features import FeatureSolver
from ..._solvers.stopping import Stopping
from ..bases.leaves import LeafFit, LeavesBasis, Sweep, influence_in_leaf

#: Stands in for an alpha of 0, as a share of ``K(x, x)``.
_LEAST_ALPHA = 1e-12


@dataclass(frozen=True, kw_only=True)
class RidgeFitWithLeaves(RidgeFit):
    """Its loss and its norm include the leaves'. ``residuals`` are what the two stages leave."""

    sweep: Sweep
    residuals: np.ndarray


class LeavesSolver(RidgeSolver):
    def __init__(self, basis: LeavesBasis, on_centres: FeatureSolver) -> None:
        self.on_centres = on_centres
        self.has_intercept = on_centres.has_intercept
        self.loss_at_zero = on_centres.loss_at_zero
        self._basis = basis
        self._wants_leverages = False

    def plan(self, alphas: Sequence[float] | None, leave_one_out: bool) -> None:
        self._wants_leverages = leave_one_out
        self.on_centres.plan(alphas, leave_one_out)

    def solve(self, alpha: float, targets: np.ndarray, stopping: Stopping) -> RidgeFitWithLeaves:
        first = self.on_centres.solve(alpha, targets, stopping)
        left = self.on_centres.residuals(first)
        weight = self.on_centres.weight
        precision = weight / max(first.alpha, _LEAST_ALPHA * self._basis.largest_diagonal)

        def solve(rows: np.ndarray, gram: np.ndarray, with_leverages: bool) -> LeafFit:
            factor = jittered_cholesky(gram, 1 / precision[rows])
            coef = solve_factored(factor, left[rows])
            if not with_leverages:
                return LeafFit(coef, gram @ coef)
            influence = influence_in_leaf(factor, precision[rows])[:, :, None]
            left_out = coef / (precision[rows, None] * np.maximum(1 - influence[0], EPS))
            losses = (float(weight[rows] @ (r**2).sum(axis=1)) for r in (left[rows], left_out))
            return LeafFit(coef, gram @ coef, influence, *losses)

        sweep = self._basis.sweep(solve, left.shape[1], 1 / precision.mean(), self._wants_leverages)
        residuals = left - sweep.values
        totals = {
            "squared_norm": first.squared_norm + sweep.squared_norms,
            "loss": weight @ residuals**2,
        }
        return RidgeFitWithLeaves(**vars(first) | totals, sweep=sweep, residuals=residuals)

    def residuals(self, fit: RidgeFit) -> np.ndarray:
        assert isinstance(fit, RidgeFitWithLeaves)
        return fit.residuals

    def leave_one_out(self, fit: RidgeFit) -> LeaveOneOut:
        """Here it is an estimate."""
        assert isinstance(fit, RidgeFitWithLeaves) and self._wants_leverages
        leverages = fit.sweep.leverages(self.on_centres.leave_one_out(fit).leverages[:, None])
        return LeaveOneOut(fit.residuals / np.maximum(1 - leverages, EPS), leverages[:, 0])

    def row_coef(self, fit: RidgeFit) -> np.ndarray:
        return self.on_centres.row_coef(fit)

    def feature_weights(self, fit: RidgeFit) -> np.ndarray:
        return fit.coef
