"""Support vector regression: one dual problem for each target, all on the same rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.dual import DualProblem
from ..bases.choice import BasisSpec
from ..bases.interface import RowCoefficients
from ..rows.training import TrainingSet
from .interface import LeftOut, drop_single
from .spans import Removal, drop_in_f
from .subproblems import Subproblems
from .svm import SupervisedSVMSolution, SVMProblem

#: tol is in y's units, and shrinks in proportion for a target of less than this standard deviation.
_SMALL_SPREAD = 0.5
#: A fit is nearly constant if its whole range is below this share of y's mean deviation.
_FLAT = 0.1


@dataclass(frozen=True)
class RegressionSolution(SupervisedSVMSolution):
    problem: RegressionProblem
    _cure = (
        "C and epsilon are in y's units: raise C, lower epsilon, or scale y. A search does that."
    )

    @property
    def _is_nearly_constant(self) -> bool:
        spread = abs(self.dual.batch.joined.target).mean()
        return bool(np.ptp(self.dual.values) < _FLAT * spread)

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        support, coef = problem.merged.split_among_copies(problem.table(self.dual.coef))
        return RowCoefficients(support, coef)

    def _values(self) -> np.ndarray:
        problem = self.problem
        group = problem.merged.group
        values = problem.table(self.dual.decisions)[group] + problem.offset
        return np.where(group[:, None] >= 0, values, problem.Y)

    def predictions(self) -> np.ndarray:
        return drop_single(self._values())

    def residuals(self) -> np.ndarray:
        """Return ``y - f``, of shape (n, n_targets)."""
        return self.problem.Y - self._values()

    def leave_one_out(self) -> LeftOut:
        """From the plain spans, since a regularised one would be in y's units."""
        problem = self.problem
        spans = problem.subproblems.squared_spans(self.dual, kappa=0.0)
        needs_folds = ~np.isfinite(self.dual.batch.per_problem(spans))
        if problem.has_intercept:
            needs_folds |= self.dual.n_free < 2
        rows = np.flatnonzero(problem.training.weight)
        removal = Removal(problem.merged.group[rows], problem.merged.share[rows])
        values = self._values()
        values[rows] -= drop_in_f(self, removal, spans, needs_folds)
        return LeftOut(drop_single(values), by_folds=bool(needs_folds.any()))


class RegressionProblem(SVMProblem[RegressionSolution]):
    """A loss that is linear on either side of a tube.

    Parameters
    ----------
    spec : BasisSpec
    training : TrainingSet
    Y : ndarray of shape (n, n_targets)
    slopes : pair of float, default=(1, 1)
        The loss for each unit by which y lies below the tube, and above it.
    """

    solution_type = RegressionSolution

    def __init__(
        self,
        spec: BasisSpec,
        training: TrainingSet,
        Y: np.ndarray,
        slopes: tuple[float, float] = (1.0, 1.0),
    ) -> None:
        super().__init__(spec, training, Y)
        self.Y = Y
        n_targets = Y.shape[1]
        rows = self.basis.reading_order(np.arange(len(self.merged)), np.array([len(self.merged)]))
        targets = np.ascontiguousarray(Y[self.merged.index[rows]].T)
        self.offset = np.median(targets, axis=1) * self.has_intercept
        spreads = targets.std(axis=1)
        self.tol_factors = np.where(spreads > 0, np.minimum(spreads / _SMALL_SPREAD, 1), 1.0)

        weight = np.tile(self.merged.weight[rows], n_targets)
        centred = (targets - self.offset[:, None]).ravel()
        below, above = slopes
        joined = DualProblem(centred, -below * weight, above * weight, 0.0, self.has_intercept)
        self.unit = DualBatch(
            joined, np.tile(rows, n_targets), len(rows) * np.arange(n_targets + 1)
        )
        self.outputs = np.arange(n_targets)
        self.columns = self.unit.per_entry(self.outputs)
        self.n_columns = n_targets
        self.subproblems = Subproblems(self.basis, self.unit, have_same_rows=True)
