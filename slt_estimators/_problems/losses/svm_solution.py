"""The solution of an SVM's dual problems, and what the user should be told about it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Generic, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from ..._lazy import cached_property
from ..._solvers.stopping import Stopping
from ..._solvers.svm.batch import BatchSolution
from ..._solvers.svm.dual import DualSolution
from ..._solvers.svm.operator import KernelOperator
from ..._solvers.svm.solve import FIRST_STAGE_STEPS, FIRST_STAGE_STEPS_PER_ROW
from ..bases.interface import RowCoefficients
from ..functions.expansion import Expansion
from .interface import (
    Objective,
    Solution,
    SupervisedSolution,
    slack_ball_warning,
)
from .nu import too_small

if TYPE_CHECKING:
    from .svm import SVMProblem

#: Refining a solution for a certificate may take this many times the steps of the fit itself.
_REFINING_EFFORT = 4
#: Each round of refining divides tol by this.
_REFINING_GAIN = 1000
#: Refining gives up once tol is this share of the distance that was asked for.
_FINEST_TOL = 1e-12
#: Beyond this ``K(x, x)``, the scale of the features is the likely cause of a slow fit.
_LARGE_KERNEL = 1e4
#: C is the likely cause if one row can move f by this many times the targets' size.
_LARGE_C = 1e6


@dataclass(frozen=True)
class SVMSolution(Solution):
    """The solution of each dual problem.

    Attributes
    ----------
    dual : BatchSolution
    C : ndarray of shape (n_problems,)
    binds : ndarray of shape (n_problems,)
        False where ``max_norm`` is set, but the loss is least inside that ball, or where
        ``nu`` is too small for a pair of classes.
    """

    problem: SVMProblem
    dual: BatchSolution
    C: np.ndarray
    binds: np.ndarray

    @abstractmethod
    def on_rows(self) -> RowCoefficients: ...

    def on_features(self) -> np.ndarray:
        dual = self.dual
        batch = dual.batch
        is_known = np.array([each is not None for each in dual.weights])
        coef = sp.csc_array(
            (dual.coef * batch.per_entry(~is_known), batch.rows.copy(), batch.starts.copy()),
            shape=(len(self.problem.merged), len(batch)),
        )
        coef.eliminate_zeros()
        weights = self.problem.basis.feature_weights(coef)
        for i in np.flatnonzero(is_known).tolist():
            weights[:, i] = dual.weights[i]
        weights = self.problem.per_output(weights.T).T
        weights *= self.problem.output_scale
        return weights

    @cached_property
    def expansion(self) -> Expansion:
        return self.problem.basis.expansion(self, self._intercept)

    @property
    def _intercept(self) -> np.ndarray:
        problem = self.problem
        return (problem.per_output(self.dual.intercept) + problem.offset) * problem.output_scale

    @cached_property
    def _scale(self) -> np.ndarray:
        """The factor from the mean loss to the dual problem's own."""
        return self.C * self.problem.training.total_weight

    @cached_property
    def objective(self) -> Objective:
        per_output, scale = self.problem.per_output, self.problem.output_scale
        return Objective(
            empirical_risk=per_output(self.dual.loss / self._scale) * scale,
            lam=per_output(0.5 / self._scale) / scale,
            norm=per_output(self.dual.squared_norm**0.5) * scale,
        )

    @property
    def duality_gap(self) -> np.ndarray:
        """For each output, in the units of the objective."""
        return (
            self.problem.per_output(self.dual.duality_gap / self._scale) * self.problem.output_scale
        )

    @property
    def n_iter(self) -> np.ndarray:
        return np.maximum(self.problem.per_output(self.dual.n_iter), 1)

    @cached_property
    def _is_converged(self) -> np.ndarray:
        return self.dual.kkt_violation <= self.problem.tols(self.settings)

    @cached_property
    def converged(self) -> bool:
        return all(self._is_converged.tolist())

    def warnings(self, machine_name: str) -> list[Warning]:
        found = []
        if (max_norm := self.settings.max_norm) is not None:
            norms = self.dual.squared_norm**0.5 * self.problem.output_scale
            is_slack = ~self.binds & self._is_converged
            found = [slack_ball_warning(max_norm, norm) for norm in norms[is_slack]]
        if (nu := self.settings.nu) is not None and not self.binds.all():
            message = f"{np.sum(~self.binds)} of the class pairs got a larger nu than asked: "
            found.append(UserWarning(message + too_small(nu, self.dual)))
        if self.settings.penalty == np.inf and self.dual.n_bounded.any() and not self.interrupted:
            message = (
                f"C=inf allows no loss, but {machine_name} found no f without one: the rows seem "
                f"not to be separable. The fit has C={self.C.max():.3g}. Give a finite C."
            )
            found.append(ConvergenceWarning(message))
        elif not (self.converged or self.interrupted):
            violation = self.dual.kkt_violation[~self._is_converged].max()
            message = (
                f"{machine_name} stopped after {self.dual.n_iter.max():,} steps "
                f"(max_iter={self.settings.max_iter}) with a gap of {violation:.3g} left, above "
                f"tol={self.settings.tol:g}. {self._likely_cause()}"
            )
            found.append(ConvergenceWarning(message))
        return found

    def _likely_cause(self) -> str:
        basis = self.problem.basis
        if basis.kernel.positive_definite is False:
            return "The kernel is indefinite; try 'rbf', or scale the features."
        if (largest := float(abs(basis.diagonal).max())) > _LARGE_KERNEL:
            return (
                f"Kernel values reach {largest:.1e}: scale the features, or lower gamma or degree."
            )
        if (C := float(self.C.max())) * largest > _LARGE_C * abs(
            self.dual.batch.joined.target
        ).max():
            return f"C={C:.3g} is too large for rows that f cannot all fit. Lower C, or raise tol."
        return "Scale the features and the target, lower C, or raise tol or max_iter."

    def refined(self, distance: float) -> Refinement[Self]:
        """Solve on, within a few times the effort so far, until f is this near the optimum."""
        largest_diagonal = float(self.problem.basis.diagonal.max())
        tols = self.problem.tols(self.settings)

        subproblems = self.problem.subproblems
        start = self.dual
        proved = np.full(len(tols), np.inf)
        proved_before = proved.copy()
        if len(tols) > 1:  # most are then done, with no Python for each
            first_tols = np.minimum(tols, distance) / _REFINING_GAIN**2
            start = subproblems.advanced(self.dual, self.settings.stopping(), first_tols)
            proved = start.distances_to_optimum(largest_diagonal)
            proved_before = proved + self.dual.distances_to(start, largest_diagonal)

        def refine(i: int, operator: KernelOperator) -> DualSolution:
            rough = self.dual[i]
            stopping = replace(self.settings.stopping(), tol=tols[i])
            fine = _refine(operator, start[i], stopping, distance, largest_diagonal)
            proved[i] = fine.distance_to_optimum(largest_diagonal)
            by_way_of_fine = proved[i] + rough.distance_to(fine, largest_diagonal)
            proved_before[i] = min(by_way_of_fine, rough.distance_to_optimum(largest_diagonal))
            return fine

        left = np.flatnonzero(~(proved <= distance)).tolist()
        dual = start.updated(dict(zip(left, subproblems.map(refine, left), strict=True)))
        return Refinement(replace(self, dual=dual), float(proved.max()), float(proved_before.max()))


class SupervisedSVMSolution(SVMSolution, SupervisedSolution):
    #: What to do about a fit that is nearly constant.
    _cure: ClassVar[str]

    @property
    @abstractmethod
    def _is_nearly_constant(self) -> bool: ...

    def warnings(self, machine_name: str) -> list[Warning]:
        found = super().warnings(machine_name)
        if found or self.interrupted or not self._is_nearly_constant:
            return found
        batch = self.dual.batch
        largest = batch.entries(int(batch.sizes.argmax()))
        order = self.problem.merged.keys[batch.rows[largest]].argsort()
        rows = batch.rows[largest][order]
        if has_signal(
            lambda i: self.problem.basis.gram_of(rows[i]), batch.joined.target[largest][order]
        ):
            message = (
                f"{machine_name}'s fit is nearly constant, although y depends on X. {self._cure}"
            )
            found.append(UserWarning(message))
        return found

    def degrees_of_freedom(self) -> float:
        return float(self.dual.n_free.mean())


Solved = TypeVar("Solved", bound=SVMSolution)


@dataclass(frozen=True)
class Refinement(Generic[Solved]):
    """A more exact solution, and bounds on ``|f(x) - f*(x)|`` for it and for the original."""

    solution: Solved
    distance: float
    original_distance: float


def _refine(
    operator: KernelOperator,
    best: DualSolution,
    stopping: Stopping,
    distance: float,
    largest_diagonal: float,
) -> DualSolution:
    n_iter = best.n_iter
    one_stage = FIRST_STAGE_STEPS + FIRST_STAGE_STEPS_PER_ROW * len(best.coef)
    max_iter = min(stopping.max_iter, (1 + _REFINING_EFFORT) * n_iter + one_stage)
    tol = min(stopping.tol, distance)
    proved = best.distance_to_optimum(largest_diagonal)
    while proved > distance and n_iter < max_iter and tol > _FINEST_TOL * distance:
        tol /= _REFINING_GAIN
        tighter = replace(stopping, tol=tol, max_iter=max_iter - n_iter)
        found = operator.solve(best.problem, tighter, best)
        n_iter += found.n_iter
        if found.distance_to_optimum(largest_diagonal) < proved:
            best = found
            proved = found.distance_to_optimum(largest_diagonal)
    return replace(best, n_iter=n_iter)


#: The test reads this many rows, as evenly as possible from high and low targets.
_SAMPLED_ROWS = 600
#: Without dependence, the statistic has mean 0 and variance 1, and a tail no longer than that of a
#: chi-squared of one degree. It then exceeds this about once in 2,000 times.
_SIGNIFICANT = 8.0


def has_signal(gram_of: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> bool:
    """Test whether rows that are alike have targets on the same side of their mean.

    It is the Hilbert-Schmidt independence criterion, without the diagonal. ``gram_of`` takes
    positions among the targets, whose order must not depend on the rows.
    """
    is_high = targets > targets.mean()
    rows = np.concatenate(
        [np.flatnonzero(side)[: _SAMPLED_ROWS // 2] for side in (is_high, ~is_high)]
    )
    signs = is_high[rows] - is_high[rows].mean()
    K = gram_of(rows)
    terms = (K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()) * np.outer(signs, signs)
    np.fill_diagonal(terms, 0)
    return bool(terms.sum() > _SIGNIFICANT * np.sqrt(2 * np.vdot(terms, terms)))
