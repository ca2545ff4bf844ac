"""The one-class SVM of Schölkopf and others (2001), as the dual problem of every SVM.

It minimises ``a'Ka / 2`` for ``0 <= a <= weight`` and ``sum(a) = nu * sum(weight)``. With any
feasible ``a0``, the change ``c = a - a0`` has the target ``-K a0``, the box from ``-a0`` to
``weight - a0``, and ``sum(c) = 0``. The intercept is then LIBSVM's ``-rho``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.dual import DualProblem
from ..bases.choice import BasisSpec
from ..bases.exact import ExactBasis
from ..bases.interface import RowCoefficients
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet
from .subproblems import Subproblems
from .svm import SVMProblem, SVMSolution

#: For the starting point, each row's density is estimated from its kernel values with this many
#: rows.
_DENSITY_ROWS = 256
#: A difference below this share of a weight, or of the offset, is put down to rounding.
_ROUNDING = 1e-9
#: A warning is given if the share of flagged training rows exceeds nu by more than this.
_EXCESS = 0.05
#: The excess must also be more than this many rows, which matters on small samples.
_EXCESS_ROWS = 5


@dataclass(frozen=True)
class NoveltySolution(SVMSolution):
    problem: NoveltyProblem

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        coef = problem.table(self.dual.coef) + problem.first_coef[:, None]
        return RowCoefficients(*problem.merged.split_among_copies(coef))

    def warnings(self, machine_name: str) -> list[Warning]:
        problem = self.problem
        found = super().warnings(machine_name)
        f = self.dual.decisions - self.dual.batch.joined.target
        weight = problem.merged.weight[self.dual.batch.rows]
        outside = float(np.average(f < _ROUNDING * abs(problem.offset), weights=weight))
        if not found and outside > problem.nu + max(_EXCESS, _EXCESS_ROWS / problem.training.n):
            message = (
                f"{machine_name} flags up to {outside:.0%} of its training rows, although "
                f"nu={problem.nu:g}. So many lie on the boundary, where rounding decides, as in "
                "OneClassSVM. That happens with few distinct rows or a large gamma. Lower gamma, "
                "or flag the rows whose decision_function is below -tol."
            )
            found.append(UserWarning(message))
        return found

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

        rows = self.basis.reading_order(np.arange(len(weight)), np.array([len(weight)]))
        joined = DualProblem(
            target - self.offset, -self.first_coef, weight - self.first_coef, 0.0, True
        )
        self.unit = DualBatch(joined.subset(rows), rows, np.array([0, len(rows)]))
        self.outputs = np.arange(1)
        self.tol_factors = np.ones(1)
        self.columns = self.unit.per_entry(self.outputs)
        self.n_columns = 1
        self.subproblems = Subproblems(self.basis, self.unit, have_same_rows=True)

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
    rounding = _ROUNDING * min(weight.min(), total)
    return np.where(left > weight - rounding, weight, np.where(left < rounding, 0.0, left))
