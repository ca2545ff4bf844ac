"""The one-class SVM of Schölkopf and others (2001), as the dual problem of every SVM.

It minimises ``a'Ka / 2`` for ``0 <= a <= weight`` and ``sum(a) = nu * sum(weight)``. With any
feasible ``a0``, the change ``c = a - a0`` has the target ``-K a0``, the box from ``-a0`` to
``weight - a0``, and ``sum(c) = 0``. The intercept is then LIBSVM's ``-rho``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._lazy import cached_property
from ..._runtime.linalg import ROUNDING
from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.dual import DualProblem
from ..bases.choice import BasisSpec
from ..bases.exact import ExactBasis
from ..bases.interface import RowCoefficients
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet
from .svm import SVMProblem
from .svm_solution import SVMSolution

#: For the starting point, each row's density is estimated from its kernel values with this many
#: rows.
_DENSITY_ROWS = 256


@dataclass(frozen=True)
class NoveltySolution(SVMSolution):
    problem: NoveltyProblem

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        coef = problem.table(self.dual.coef) + problem.first_coef[:, None]
        return RowCoefficients(*problem.merged.split_among_copies(coef))

    @cached_property
    def expansion(self) -> Expansion:
        """The solver leaves the boundary's rows within tol of 0. This lifts them all inside."""
        problem = self.problem
        dual = self.dual.batch.joined
        f = self.dual.decisions - dual.target
        may_be_outside = self.dual.coef >= dual.upper
        shortfall = np.clip(-f[~may_be_outside].min(initial=0.0), 0, self.settings.tol)
        lift = shortfall + ROUNDING * abs(self._intercept)
        return problem.basis.expansion(self, self._intercept + lift)

    def on_features(self) -> np.ndarray:
        problem = self.problem
        return super().on_features() + problem.basis.feature_weights(problem.first_coef[:, None])


class NoveltyProblem(SVMProblem[NoveltySolution]):
    """Solved at ``C = 1``.

    Attributes
    ----------
    first_coef : ndarray of shape (n_merged,)
        a0. It fills the boxes of the rows that seem most outlying, which most of them stay.
    """

    solution_type = NoveltySolution

    def __init__(self, spec: BasisSpec, training: TrainingSet, nu: float) -> None:
        # The rows are set apart from the origin, so a linear kernel may not move it.
        super().__init__(replace(spec, has_intercept=False), training, np.zeros(training.n, int))
        self.nu = nu
        self.has_intercept = True
        weight = self.merged.weight

        density = self._times_kernel(weight * (np.arange(len(weight)) < _DENSITY_ROWS))
        self.first_coef = _fill(weight, density.argsort(kind="stable"), nu * weight.sum())
        target = -self._times_kernel(self.first_coef)
        self.offset = np.array([np.median(target)])

        joined = DualProblem(
            target - self.offset, -self.first_coef, weight - self.first_coef, 0.0, True
        )
        self.outputs = np.arange(1)
        self.tol_factors = np.ones(1)
        base_batch = DualBatch(joined, np.arange(len(weight)), np.array([0, len(weight)]))
        self._set_batch(base_batch, base_batch.per_entry(self.outputs), 1, have_same_rows=True)

    def _times_kernel(self, coef: np.ndarray) -> np.ndarray:
        basis = self.basis
        assert isinstance(basis, ExactBasis)
        support = self.merged.index[coef != 0]
        f = Expansion(
            basis.kernel, support, basis.vectors(support), coef[coef != 0, None], np.zeros(1)
        )
        if self.training.is_gram:
            return f.evaluate(self.training.X, basis.budget, None)[self.merged.index, 0]
        return f.evaluate(self.training.X[self.merged.index], basis.budget, None)[:, 0]


def _fill(weight: np.ndarray, order: np.ndarray, total: float) -> np.ndarray:
    """Give the rows their whole weight, in this order, until the total is reached."""
    left = np.empty(len(weight))
    left[order] = total - (weight[order].cumsum() - weight[order])
    rounding = ROUNDING * min(weight.min(), total)
    return np.where(left > weight - rounding, weight, np.where(left < rounding, 0.0, left))
