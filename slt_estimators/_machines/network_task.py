"""The regularization network's task: one linear system, for any alpha and any number of targets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from .._gram.source import Gram
from .._gram.threads import slices, team
from .._jobs import Jobs, dask_client
from .._lazy import cached_property
from .._progress import Progress
from .._solvers.feature_ridge import FeatureRidge, MomentRidge, Moments, gather_moments
from .._solvers.kernel_ridge import KernelRidge, LeaveOneOut, Posterior, RidgeFit
from .._solvers.radius import fit_in_ball
from ..kernels._base import Kernel
from .task import Centres, LeftOut, Task, drop_single, linear_features, one_or_many, store_weights


def _block_moments(shared: tuple[Kernel, Any, Centres, float], block: tuple) -> Moments:
    (kernel, basis, centres, budget), (X, Y, weight) = shared, block
    with team(None):
        return gather_moments(
            centres.features(kernel, basis, X, np.arange(len(Y)), budget), Y, weight
        )


class NetworkTask(Task):
    """Chooses the solver: on centres, on a linear kernel's features, or on the Gram matrix.

    With ``earlier``, a fitted network with centres, these rows are added to the ones it has seen.
    """

    def __init__(
        self, machine: Any, X: Any, Y: np.ndarray, sample_weight: Any, earlier: Any = None
    ) -> None:
        super().__init__(machine, X, sample_weight)
        self.Y, self.rows, self.intercept = Y, np.flatnonzero(self.weight), machine.fit_intercept
        self.fits: list[RidgeFit] = []
        self.centres: Centres | None = None
        self._seen: Moments | None = None
        self._least_alpha: float | None = None
        self._progress = Progress()
        if earlier is not None:
            self.kernel, self.centres, self.centre_basis = (
                earlier.kernel_,
                earlier._centres(),
                earlier._basis(),
            )
            self._seen = earlier._moments()
            self.total_weight += self._seen.weight
        else:
            self.choose_kernel(machine, self.rows, self.weight[self.rows])
            if machine.n_centers is not None:
                self.centres = self.factorise_centres(self.centre_rows(machine))
                self.centre_basis = self.basis(self.centres.index)
        if self.centres is None:
            self.evaluator, self.points = self.bind_rows(self.rows, centre=self.intercept)
        else:
            self.features = self.centres.features(
                self.kernel, self.centre_basis, X, self.rows, self.budget
            )

    @cached_property
    def solver(self) -> KernelRidge | MomentRidge:
        """Made on first use, when the alphas are known. With features, this reads all the rows."""
        Y, weight, progress = self.Y[self.rows], self.weight[self.rows], self._progress
        if self.centres is None:
            return exact_solver(
                self.evaluator, self.points, Y, weight, self.intercept, self.budget, progress
            )
        if dask_client() is not None:
            moments = self._gather_on_cluster(progress)
        else:
            alpha = self._least_alpha if self._seen is None else None
            moments = gather_moments(self.features, Y, weight, progress.gap, alpha or 0.0)
        if self._seen is not None:
            return MomentRidge(self._seen.merge(moments), self.intercept)
        return FeatureRidge(self.features, Y, weight, moments, self.intercept)

    def _gather_on_cluster(self, progress: Progress) -> Moments:
        """Send each block of rows to one worker, and merge the moments that come back."""
        n, row_size = len(self.rows), max(self.X.size / self.n, 1)
        workers = max(sum(dask_client().nthreads().values()), 1)
        parts = slices(n, min(math.ceil(n / (4 * workers)), max(2**20 / row_size, 1024)))
        blocks = (
            (self.X[i], self.Y[i], self.weight[i]) for i in (self.rows[part] for part in parts)
        )

        def merge(total: Moments, more: Moments) -> Moments:
            progress.gap(1 - (total.n_rows + more.n_rows) / n, 0.0)
            return total.merge(more)

        with Jobs((self.kernel, self.centre_basis, self.centres, self.budget), -1) as jobs:
            return reduce(merge, jobs.map(_block_moments, blocks))

    def start_from(self, state: dict[str, Any]) -> None:
        """A linear system has no use for a starting point."""

    def alphas(self, machine: Any) -> list[float]:
        alpha = machine.alpha if machine.lam is None else machine.lam * self.total_weight
        if np.size(alpha) not in (1, self.Y.shape[1]):
            raise ValueError(
                f"alpha has {np.size(alpha)} values, but y has {self.Y.shape[1]} targets."
            )
        return np.broadcast_to(np.ravel(alpha).astype(float), self.Y.shape[1]).tolist()

    def expect(self, machines: Sequence[Any], leave_one_out: bool) -> None:
        known = all(machine.max_norm is None for machine in machines)
        alphas = [alpha for machine in machines for alpha in self.alphas(machine)]
        self._least_alpha = min(alphas) if known else 0.0
        self.solver.expect(alphas if known else None, leave_one_out)

    def fit(self, machine: Any, progress: Progress) -> None:
        self.notes, self.stopping = [], machine._stopping(progress)
        if self._least_alpha is None:
            self._progress = progress
            self.expect([machine], leave_one_out=False)
        if machine.max_norm is None:
            alphas = self.alphas(machine)
            solved = {
                alpha: self.solver.solve(alpha, self.stopping) for alpha in dict.fromkeys(alphas)
            }
            self.fits = [solved[alpha] for alpha in alphas]
            for alpha, fit in solved.items():
                self._note_trouble(machine, alpha, fit, progress)
        else:
            self.fits = [self._fit_in_ball(machine.max_norm, t) for t in range(self.Y.shape[1])]
            for fit in self.fits:
                self._note_trouble(machine, fit.alpha, fit, progress)
        self._store(machine)

    def _fit_in_ball(self, radius: float, target: int) -> RidgeFit:
        def solve(inverse_alpha: float) -> tuple[RidgeFit, float]:
            fit = self.solver.solve(1 / inverse_alpha, self.stopping)
            return fit, float(fit.squared_norm[target]) ** 0.5

        least = 4 * radius**2 / (float(self.solver.total_loss[target]) or 1.0)
        fit, binds = fit_in_ball(solve, radius, least, 1e9 * least, 1e-8)
        if not binds:
            self.note_slack_ball(radius, float(fit.squared_norm[target]) ** 0.5)
        return fit

    def _note_trouble(self, machine: Any, alpha: float, fit: RidgeFit, progress: Progress) -> None:
        if fit.indefinite:
            self.notes.append(
                LinAlgWarning(
                    f"The kernel {self.kernel!r} is indefinite on these rows, so the fit solves "
                    "the linear system but minimises nothing. Use a positive definite kernel, or "
                    "raise alpha."
                )
            )
        elif fit.alpha > alpha:
            self.notes.append(
                LinAlgWarning(
                    f"With alpha={alpha:.3g} the Gram matrix is singular to working precision, so "
                    f"alpha={fit.alpha:.3g} was used. Raise alpha, drop duplicate rows, or scale "
                    "the features."
                )
            )
        if not fit.residual <= machine.tol and not progress.stopped:
            self.notes.append(
                ConvergenceWarning(
                    f"Conjugate gradients stopped after {fit.n_iter} steps with a relative "
                    f"residual of {fit.residual:.3g}, above tol={machine.tol:g}. Raise alpha, "
                    "cache_size or max_iter, scale the features, or set n_centers."
                )
            )

    def _own(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Take each target's column from that target's result."""
        return np.stack([each[..., target] for target, each in enumerate(columns)], axis=-1)

    def _residuals(self) -> np.ndarray:
        assert isinstance(self.solver, KernelRidge | FeatureRidge)
        distinct = {id(fit): fit for fit in self.fits}
        found = {key: self.solver.residuals(fit) for key, fit in distinct.items()}
        return self._own([found[id(fit)] for fit in self.fits])

    def _store(self, machine: Any) -> None:
        fits, solver = self.fits, self.solver
        alpha, coef = np.array([fit.alpha for fit in fits]), self._own([fit.coef for fit in fits])
        risk = self._own([fit.loss for fit in fits]) / self.total_weight
        squared_norm, lam = self._own([fit.squared_norm for fit in fits]), alpha / self.total_weight
        machine.kernel_, machine.n_iter_ = self.kernel, max(fit.n_iter for fit in fits)
        machine.lam_, machine.rkhs_norm_ = one_or_many(lam), one_or_many(squared_norm**0.5)
        machine.empirical_risk_ = one_or_many(risk)
        machine.objective_ = one_or_many(risk + lam * squared_norm)
        machine.intercept_ = self._own([fit.intercept for fit in fits])
        machine._weights = None
        machine._system = {
            "alpha": alpha,
            "intercept": solver.intercept,
            "indefinite": any(fit.indefinite for fit in fits),
        }
        if self.centres is not None:
            self._store_centres(machine, self.centres, coef)
        else:
            self._store_exact(machine, coef, alpha)
        machine.intercept_ = one_or_many(machine.intercept_)

    def _store_centres(self, machine: Any, centres: Centres, weights: np.ndarray) -> None:
        assert isinstance(self.solver, MomentRidge)
        machine.support_ = centres.index
        machine.X_fit_ = np.empty((0, 0)) if self.precomputed else self.centre_basis
        machine.dual_coef_ = drop_single(centres.spread(self.features.expansion(weights)))
        moments = self.solver.moments._asdict()
        machine._system |= {
            "spanning": centres.spanning,
            "factor": centres.factor,
            "moments": moments,
        }

    def _store_exact(self, machine: Any, coef: np.ndarray, alpha: np.ndarray) -> None:
        if isinstance(self.solver, FeatureRidge):
            weights, weight = coef, self.weight[self.rows, None]
            coef = weight * self._residuals() / np.where(alpha > 0, alpha, 1)
            for target in np.flatnonzero(alpha == 0):
                coef[:, target] = self.solver.least_coefficients(weights[:, target])
            store_weights(machine, self.evaluator, weights)
        elif self.evaluator.linear:
            store_weights(machine, self.evaluator, self.points.matrix().T @ coef)
        dual_coef = np.zeros(self.Y.shape)
        dual_coef[self.rows] = coef
        machine.X_fit_, machine.dual_coef_ = (
            self.stored_rows(np.arange(self.n)),
            drop_single(dual_coef),
        )
        machine._system["sample_weight"] = self.weight

    def _predictions(self, residuals: np.ndarray) -> np.ndarray:
        values = self.Y.copy()
        values[self.rows] -= residuals
        return values

    def fitted(self, machine: Any) -> np.ndarray:
        return self._predictions(self._residuals())

    def _leave_one_out(self) -> list[LeaveOneOut]:
        assert isinstance(self.solver, KernelRidge | FeatureRidge)
        distinct = {id(fit): fit for fit in self.fits}
        found = {
            key: self.solver.leave_one_out(fit, self.stopping) for key, fit in distinct.items()
        }
        return [found[id(fit)] for fit in self.fits]

    def left_out(self, machine: Any) -> LeftOut:
        return LeftOut(
            self._predictions(self._own([each.left_out for each in self._leave_one_out()]))
        )

    def degrees_of_freedom(self, machine: Any) -> float:
        return float(np.mean([each.dof for each in self._leave_one_out()]))

    def posterior(self, alpha: float) -> Posterior:
        """Return the Gaussian process around a fit, under the kernel as given, not shifted."""
        solver = self.solver
        shift = self.evaluator.shift if self.centres is None and self.evaluator.linear else None
        if isinstance(solver, FeatureRidge):
            return solver.posterior(alpha, self.diagonal, 0.0 if shift is None else shift)
        assert isinstance(solver, KernelRidge)
        if shift is not None:
            gram = Gram(*self.bind_rows(self.rows), self.budget)
            solver = KernelRidge(gram, self.Y, self.weight, solver.intercept)
        return solver.posterior(alpha)


def exact_solver(
    evaluator: Any,
    points: Any,
    Y: np.ndarray,
    weight: np.ndarray,
    intercept: bool,
    budget: float,
    progress: Progress,
) -> KernelRidge | FeatureRidge:
    """Work in a linear kernel's features if there are fewer of them than rows."""
    features = linear_features(evaluator, points, budget)
    if features is not None and features.dim < features.n:
        return FeatureRidge(
            features, Y, weight, gather_moments(features, Y, weight, progress.gap), intercept
        )
    return KernelRidge(Gram(evaluator, points, budget), Y, weight, intercept)
