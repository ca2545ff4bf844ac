"""The solution for a smooth loss, with its approximate leave-one-out."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ..._lazy import cached_property
from ..._solvers.smooth.losses import Curvature
from ..._solvers.smooth.newton import SmoothFit, SmoothObjective
from ..._solvers.smooth.spaces import RowSpace
from ..._solvers.stopping import silent
from ..bases.interface import RowCoefficients, Sweep, left_out_shift
from ..functions.expansion import Expansion
from .interface import LeftOut, Objective, SupervisedSolution, slack_ball_warning

if TYPE_CHECKING:
    from .smooth import SmoothProblem

#: Leverages divide by the curvature, so it is held above this share of the largest.
_LEAST_CURVATURE = 1e-8


def floored(curvature: Curvature) -> np.ndarray:
    of_outputs = curvature.of_each_output()
    return np.maximum(of_outputs, _LEAST_CURVATURE * (of_outputs.max() or 1.0))


@dataclass(frozen=True)
class SmoothSolution(SupervisedSolution):
    """A subclass writes `_predict`.

    Attributes
    ----------
    fit : SmoothFit
    C : float
    binds : bool
        False if the loss is least inside ``max_norm``.
    sweep : Sweep or None
        What leaves add to the fit, if the basis has any.
    """

    problem: SmoothProblem
    fit: SmoothFit
    C: float
    binds: bool
    sweep: Sweep | None = None

    @abstractmethod
    def _predict(self, f: np.ndarray) -> np.ndarray:
        """Return what ``predict`` makes of the outputs."""

    @property
    def _objective(self) -> SmoothObjective:
        return self.problem.objective_at(self.C)

    @cached_property
    def _whole(self) -> SmoothFit:
        """The fit, but with the leaves' part in its values."""
        return (
            self.fit
            if self.sweep is None
            else replace(self.fit, values=self.fit.values + self.sweep.values)
        )

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        coef = self.fit.coordinates
        if not isinstance(problem.space, RowSpace):
            coef = -self._objective.derivatives(self.fit)[0]
        merged = problem.merged
        shares = (merged.share * (merged.group >= 0))[:, None]
        coef = problem.outputs_from(coef)[merged.group] * shares
        return RowCoefficients(np.arange(len(coef)), coef)

    def on_features(self) -> np.ndarray:
        problem = self.problem
        weights = self.fit.coordinates
        if isinstance(problem.space, RowSpace):
            weights = problem.basis.feature_weights(weights)
        return problem.outputs_from(weights)

    def on_leaves(self) -> tuple[np.ndarray, np.ndarray]:
        if self.sweep is None:
            return super().on_leaves()
        outputs_from = self.problem.outputs_from
        return outputs_from(self.sweep.coef), outputs_from(self.sweep.near_coef)

    @cached_property
    def expansion(self) -> Expansion:
        return self.problem.basis.expansion(self, self.problem.outputs_from(self.fit.intercept))

    @cached_property
    def objective(self) -> Objective:
        scale = self.C * self.problem.training.total_weight
        risk = self._objective.summed_loss(self._whole) / scale
        of_leaves = 0.0 if self.sweep is None else float(self.sweep.squared_norms.sum())
        norm = (self._objective.squared_norm(self.fit) + of_leaves) ** 0.5
        return Objective(np.array([risk]), np.array([0.5 / scale]), np.array([norm]))

    @property
    def n_iter(self) -> int:
        return max(self.fit.n_iter, 1)

    @property
    def converged(self) -> bool:
        return self.fit.converged

    def warnings(self, machine_name: str) -> list[Warning]:
        found: list[Warning] = []
        if isinstance(self.problem.space, RowSpace) and self.problem.space.is_confined:
            message = (
                f"The kernel {self.problem.basis.kernel!r} is indefinite on these rows, so f is "
                "made of those on which it is not. Use a positive definite kernel, in float64."
            )
            found.append(LinAlgWarning(message))
        if not (self.converged or self.interrupted):
            message = (
                f"{machine_name} stopped after {self.fit.n_iter:,} Newton steps (max_iter="
                f"{self.settings.max_iter}) with f still moving by {self.fit.last_step:.3g}, above "
                f"tol={self.settings.tol:g}. Scale the features, lower C, or raise max_iter."
            )
            found.append(ConvergenceWarning(message))
        elif not self.binds:
            found.append(slack_ball_warning(self.settings.max_norm, self.objective.norm.item()))
        return found

    @cached_property
    def _outputs(self) -> np.ndarray:
        """f at each of the caller's rows. It is 0 at those without weight."""
        problem = self.problem
        group = problem.merged.group
        f = problem.outputs_from(self._whole.outputs + self._objective.offset)[group]
        f *= (group >= 0)[:, None]
        unfitted = np.flatnonzero((group < 0) & (problem.training.weight > 0))
        if len(unfitted):
            f[unfitted] = self.outputs_at(unfitted)
        return f

    def predictions(self) -> np.ndarray:
        return self._predict(self._outputs)

    def predictions_at(self, rows: np.ndarray) -> np.ndarray:
        return self._predict(self.outputs_at(rows))

    @cached_property
    def _leverages(self) -> tuple[np.ndarray, np.ndarray]:
        """A Newton step is a weighted ridge fit. These are its leverages and its weights."""
        problem = self.problem
        curvature = floored(self._objective.derivatives(self._whole)[1])
        if isinstance(problem.space, RowSpace):
            problem.space.release(n_bytes=8 * len(curvature) ** 2)
        no_targets = np.zeros((len(curvature), 1))

        def of_output(weight: np.ndarray) -> np.ndarray:
            solver = problem.basis.ridge_solver(no_targets, weight, 1.0, silent)
            solver.plan([1.0], leave_one_out=True)
            ridge = solver.solve(1.0, np.arange(1), self.settings.stopping())
            return solver.leave_one_out(ridge).leverages.clip(0, 1)

        leverages = np.column_stack([of_output(weight) for weight in curvature.T])
        if self.sweep is not None:
            leverages = self.sweep.leverages(leverages)
        return leverages, curvature

    def _shift_without(self, rows: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Return how f moves at some distinct rows, if each loses this share of its weight."""
        leverages, curvature = self._leverages
        gradient = self._objective.derivatives(self._whole)[0]
        return left_out_shift((gradient / curvature)[rows], leverages[rows] * share[:, None])

    def _left_out_outputs(self) -> np.ndarray:
        """A row's copies stay in."""
        if self.out_of_fold is not None:
            return self.out_of_fold
        merged = self.problem.merged
        shift = self._shift_without(merged.group, merged.share * (merged.group >= 0))
        return self._outputs + self.problem.outputs_from(shift)

    def leave_one_out(self) -> LeftOut:
        return LeftOut(self._predict(self._left_out_outputs()))

    def degrees_of_freedom(self) -> float:
        return float(self._leverages[0].sum(axis=0).mean())
