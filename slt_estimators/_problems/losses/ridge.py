"""The regularization network's problem: one linear system, for any alpha and many targets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ..._lazy import cached_property
from ..._progress import Progress
from ..._runtime.linalg import EPS, SUM_ROUNDING, jittered_cholesky, solve_factored
from ..._solvers.level import fit_in_ball
from ..._solvers.ridge.interface import LeaveOneOut, Posterior, RidgeFit, RidgeSolver
from ..._solvers.smooth.losses import HalfSquared, SmoothLoss
from ..._solvers.stopping import Report, silent
from ..bases.interface import Basis, LeafFit, RowCoefficients, SavedSystem
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet
from .interface import (
    ENOUGH_ROWS,
    LeftOut,
    Objective,
    Problem,
    Settings,
    SupervisedSolution,
    drop_single,
    slack_ball_warning,
)
from .smoother import Smoother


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


#: The relative accuracy to which ``max_norm`` is met.
_NORM_ACCURACY = 1e-8
#: The search for that norm lowers alpha by at most this factor, and then takes the constraint to be
#: slack.
_RANGE_OF_ALPHA = 1e9


@dataclass(frozen=True)
class RidgeSolution(SupervisedSolution):
    problem: RidgeProblem
    solver: RidgeSolver
    parts: tuple[TargetsFit, ...]

    @cached_property
    def _fits(self) -> list[RidgeFit]:
        return [part.first for part in self.parts]

    def _by_target(self, values: Iterable[np.ndarray]) -> np.ndarray:
        """Join one array for each fit, whose last axis has that fit's targets."""
        if len(self.parts) == 1:
            return next(iter(values))
        order = np.concatenate([fit.targets for fit in self._fits]).argsort()
        return np.concatenate(list(values), axis=-1).take(order, axis=-1)

    @cached_property
    def alpha(self) -> np.ndarray:
        """The alpha that was used for each target."""
        return self._by_target(np.full(len(fit.targets), fit.alpha) for fit in self._fits)

    @property
    def n_iter(self) -> int:
        return max(fit.n_iter for fit in self._fits)

    def on_rows(self) -> RowCoefficients:
        coef = np.zeros(self.problem.Y.shape)
        coef[self.problem.basis.index] = self._by_target(map(self.solver.row_coef, self._fits))
        return RowCoefficients(np.arange(len(coef)), coef)

    def on_features(self) -> np.ndarray:
        basis = self.problem.basis

        def weights_of(fit: RidgeFit) -> np.ndarray:
            weights = self.solver.feature_weights(fit)
            if weights is None:
                return basis.feature_weights(fit.coef)
            return weights

        return self._by_target(map(weights_of, self._fits))

    def on_leaves(self) -> tuple[np.ndarray, np.ndarray]:
        sweeps = [part.sweep for part in self.parts if part.sweep is not None]
        coef = self._by_target(each.coef for each in sweeps)
        return coef, self._by_target(each.near_coef for each in sweeps)

    @cached_property
    def expansion(self) -> Expansion:
        intercept = self._by_target(fit.intercept for fit in self._fits)
        return self.problem.basis.expansion(self, intercept)

    @property
    def saved_system(self) -> SavedSystem:
        system: SavedSystem = {
            "alpha": self.alpha,
            "intercept": self.problem.has_intercept,
            "indefinite": any(fit.indefinite for fit in self._fits),
        }
        system.update(self.problem.basis.saved_system(self.solver))
        return system

    @cached_property
    def objective(self) -> Objective:
        total_weight = self.problem.total_weight
        return Objective(
            empirical_risk=self._by_target(part.loss for part in self.parts) / total_weight,
            lam=self.alpha / total_weight,
            norm=self._by_target(part.squared_norm for part in self.parts) ** 0.5,
        )

    @property
    def converged(self) -> bool:
        return all(fit.relative_residual <= self.settings.tol for fit in self._fits)

    def warnings(self, machine_name: str) -> list[Warning]:
        return [warning for part in self.parts for warning in self._warnings_of(part)]

    def _warnings_of(self, part: TargetsFit) -> Iterable[Warning]:
        fit = part.first
        if not part.binds:
            yield slack_ball_warning(self.settings.max_norm, part.squared_norm.item() ** 0.5)
        if fit.indefinite:
            yield LinAlgWarning(
                f"The kernel {self.problem.basis.kernel!r} is indefinite on these rows, so the fit "
                "solves the linear system but minimises nothing. Use a positive definite kernel, "
                "or raise alpha."
            )
        elif fit.alpha > part.alpha_asked:
            yield LinAlgWarning(
                f"With alpha={part.alpha_asked:.3g} the Gram matrix is singular to working "
                f"precision, so alpha={fit.alpha:.3g} was used. Raise alpha, drop duplicate rows, "
                "or scale the features."
            )
        if not (fit.relative_residual <= self.settings.tol or self.interrupted):
            yield ConvergenceWarning(
                f"Conjugate gradients stopped after {fit.n_iter} steps with a relative residual of "
                f"{fit.relative_residual:.3g}, above tol={self.settings.tol:g}. Raise alpha, "
                "cache_size or max_iter, scale the features, or set n_centers='auto'."
            )

    def _on_callers_rows(self, residuals: Iterable[np.ndarray]) -> np.ndarray:
        extended = np.zeros(self.problem.Y.shape)
        extended[self.problem.basis.index] = self._by_target(residuals)
        return extended

    def residuals(self) -> np.ndarray:
        """Return ``y - f``, of shape (n, n_targets)."""
        return self._on_callers_rows(part.residuals for part in self.parts)

    def predictions(self) -> np.ndarray:
        return drop_single(self.problem.Y - self.residuals())

    @property
    def _left_out(self) -> list[LeaveOneOut]:
        return [part.left_out for part in self.parts]

    def leave_one_out(self) -> LeftOut:
        if (f := self.out_of_fold) is not None:
            return LeftOut(
                drop_single(np.where(self.problem.weight[:, None] > 0, f, self.problem.Y))
            )
        residuals = self._on_callers_rows(each.residuals for each in self._left_out)
        return LeftOut(drop_single(self.problem.Y - residuals))

    def degrees_of_freedom(self) -> float:
        traces = [each.degrees_of_freedom for each in self._left_out]
        return float(np.average(traces, weights=[len(fit.targets) for fit in self._fits]))

    def std_factor(self) -> float:
        problem, settings = self.problem, self.settings
        if problem.folds is None or self.interrupted:
            return 1.0
        squares, weights = [], []
        for fold in problem.folds.fit(settings, ENOUGH_ROWS):
            fit = cast(RidgeSolution, fold.solution)
            budget = problem.basis.budget
            smoother = Smoother.of(fit.expansion, fit.saved_system, budget, settings.stopping())
            std = smoother.predictive_std(problem.training.X[fold.rows], fit.objective.value)
            errors = problem.Y[fold.rows] - fold.outputs
            squares.append(np.divide(errors, std, np.ones(std.shape), where=std > 0) ** 2)
            weights.append(fold.share * problem.weight[fold.rows])
        return float(np.average(np.vstack(squares), 0, np.concatenate(weights)).mean() ** 0.5)

    def posterior(self, alpha: float) -> Posterior:
        """Return the Gaussian process around the fit, for unweighted rows."""
        return self.problem.basis.posterior(self.solver, alpha)


Solved = TypeVar("Solved", bound=RidgeSolution)


class RidgeProblem(Problem[Solved]):
    """The squared loss.

    Parameters
    ----------
    basis : Basis
        On the rows of positive weight.
    training : TrainingSet
    Y : ndarray of shape (n, n_targets)
    has_intercept : bool
    weight_seen : float, default=0
        That of earlier rows, whose moments the basis holds.

    Attributes
    ----------
    weight : ndarray of shape (n,)
        Of each row's loss.
    """

    solution_type = cast(type[Solved], RidgeSolution)

    def __init__(
        self,
        basis: Basis,
        training: TrainingSet,
        Y: np.ndarray,
        has_intercept: bool,
        weight_seen: float = 0.0,
    ) -> None:
        self.basis = basis
        self.training = training
        self.Y = Y
        self.weight = training.weight
        self.has_intercept = has_intercept
        self.total_weight = training.total_weight + weight_seen
        self._solver: RidgeSolver | None = None

    def _alphas(self, settings: Settings) -> np.ndarray:
        n_targets = self.Y.shape[1]
        alpha = settings.penalty if settings.lam is None else settings.lam * self.total_weight
        alphas = np.asarray(alpha, float).ravel()
        if len(alphas) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} targets.")
        return alphas.repeat(n_targets // len(alphas))

    def smooth_loss(self, settings: Settings) -> tuple[SmoothLoss, np.ndarray, float]:
        least_alpha = SUM_ROUNDING * self.basis.largest_diagonal * self.total_weight
        return HalfSquared(), self.Y, 1 / max(self._alphas(settings).item(), least_alpha)

    def _make_solver(
        self, path: Sequence[Settings], leave_one_out: bool, report: Report
    ) -> RidgeSolver:
        """On features, this reads all the rows."""
        alphas: list[float] | None = np.concatenate([self._alphas(each) for each in path]).tolist()
        if any(each.max_norm is not None for each in path):
            alphas = None
        rows = self.basis.index
        least_alpha = min(alphas or [0.0])
        solver = self.basis.ridge_solver(
            self.Y[rows] - self.known_at(rows), self.weight[rows], least_alpha, report
        )
        self._wants_leverages = leave_one_out
        solver.plan(alphas, leave_one_out)
        return solver

    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        self._solver = self._make_solver(path, leave_one_out, silent)

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        """A linear system has no use for ``start``."""
        solver = self._solver or self._make_solver([settings], False, progress.report)
        stopping = settings.stopping(progress.report)
        weight = self.weight[self.basis.index]

        def fit(alpha: float, targets: np.ndarray) -> TargetsFit:
            first = solver.solve(alpha, targets, stopping)
            return TargetsFit(self.basis, solver, first, alpha, weight, self._wants_leverages)

        if settings.max_norm is None:
            alphas = self._alphas(settings)
            parts = [
                fit(alpha, (alphas == alpha).nonzero()[0])
                for alpha in dict.fromkeys(alphas.tolist())
            ]
        else:
            parts = [
                _solve_in_ball(partial(fit, targets=np.array([t])), float(loss), settings.max_norm)
                for t, loss in enumerate(solver.loss_at_zero)
            ]
        return self.solution_type(self, settings, progress.stopped, solver, tuple(parts))


def _solve_in_ball(
    fit: Callable[[float], TargetsFit], loss_at_zero: float, radius: float
) -> TargetsFit:
    def solve(inverse_alpha: float) -> tuple[TargetsFit, float]:
        found = fit(1 / inverse_alpha)
        return found, found.squared_norm.item() ** 0.5

    least = 4 * radius**2 / (loss_at_zero or 1.0)  # always inside the ball
    found, binds = fit_in_ball(solve, radius, least, _RANGE_OF_ALPHA * least, _NORM_ACCURACY)
    found.alpha_asked, found.binds = found.first.alpha, binds
    return found
