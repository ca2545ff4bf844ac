"""Support vector regression: one dual problem for each target, all on the same rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._fences import quantiles
from ..._lazy import cached_property
from ..._native import core
from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.dual import DualProblem
from ..bases.choice import BasisSpec
from ..bases.interface import RowCoefficients
from ..functions.expansion import Expansion
from ..rows.targets import Targets
from ..rows.training import TrainingSet
from .interface import LeftOut, drop_single
from .nu import solve_tube_for_nu
from .spans import drop_in_f
from .svm import SVMProblem
from .svm_solution import SupervisedSVMSolution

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
        target, values = self.dual.batch.joined.target, self.dual.values
        return bool(values.max() - values.min() < _FLAT * abs(target).sum() / len(target))

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        support, coef = problem.merged.split_among_copies(problem.table(self.dual.coef))
        return RowCoefficients(support, coef * problem.output_scale)

    @cached_property
    def _shift(self) -> np.ndarray:
        """What moves a quantile so that the right share of unseen rows lies below it.

        A flexible fit passes through many of its own rows, and so new rows lie beyond it too often.
        """
        problem = self.problem
        folds = problem.folds
        if (
            problem.quantile is None
            or folds is None
            or not problem.has_intercept
            or self.interrupted
        ):
            return np.zeros(len(problem.output_scale))
        found = list(folds.fit(self.settings))
        errors = np.vstack([problem.Y[fold.rows] - fold.outputs for fold in found])
        weight = np.concatenate([fold.share * problem.training.weight[fold.rows] for fold in found])
        return quantiles(errors, weight[:, None], problem.quantile)

    @cached_property
    def expansion(self) -> Expansion:
        return self.problem.basis.expansion(self, self._intercept + self._shift)

    def _values(self) -> np.ndarray:
        problem = self.problem
        group = problem.merged.group
        values = (problem.table(self.dual.decisions)[group] + problem.offset) * problem.output_scale
        values += self._shift
        return np.where(group[:, None] >= 0, values, problem.Y)

    def predictions(self) -> np.ndarray:
        return drop_single(self._values())

    def residuals(self) -> np.ndarray:
        """Return ``y - f``, of shape (n, n_targets)."""
        return self.problem.Y - self._values()

    def leave_one_out(self) -> LeftOut:
        """From the plain spans, since a regularised one would be in y's units."""
        problem = self.problem
        if (f := self.out_of_fold) is not None:
            has_weight = problem.training.weight[:, None] > 0
            return LeftOut(drop_single(np.where(has_weight, f + self._shift, problem.Y)))
        spans = problem.subproblems.squared_spans(self.dual, kappa=0.0)
        needs_folds = ~np.isfinite(self.dual.batch.per_problem(spans))
        if problem.has_intercept:
            needs_folds |= self.dual.n_free < 2
        rows = np.flatnonzero(problem.training.weight)
        group, share = problem.merged.group[rows], problem.merged.share[rows]
        values = self._values()
        values[rows] -= problem.output_scale * drop_in_f(self, group, share, spans, needs_folds)
        return LeftOut(drop_single(values), by_folds=bool(needs_folds.any()))


class RegressionProblem(SVMProblem[RegressionSolution]):
    """A loss that is linear on either side of a tube.

    With a learned kernel, ``output_scale`` is the noise in y. C, epsilon and tol are in its terms.

    Parameters
    ----------
    spec : BasisSpec
    training : TrainingSet
    targets : Targets
    quantile : float, optional
        Without it, the loss has slope 1 on both sides.
    """

    solution_type = RegressionSolution
    _solve_for_nu = solve_tube_for_nu
    output_scale: np.ndarray

    def __init__(
        self,
        spec: BasisSpec,
        training: TrainingSet,
        targets: Targets,
        quantile: float | None = None,
    ) -> None:
        Y = targets.y
        self.output_scale = np.ones(Y.shape[1]) if targets.noise is None else targets.noise
        self.quantile = quantile
        super().__init__(spec, training, Y)
        self.Y = Y
        n_targets = Y.shape[1]
        n = len(self.merged)
        scaled = np.ascontiguousarray((Y.take(self.merged.index, axis=0) / self.output_scale).T)
        self.offset = _medians(scaled) * self.has_intercept
        spreads = [core.moments(target[:, None], np.ones(n))[1] ** 0.5 for target in scaled]
        self.tol_factors = np.array([min(each / _SMALL_SPREAD, 1.0) or 1.0 for each in spreads])

        columns, rows = np.divmod(np.arange(n_targets * n), n)
        weight = self.merged.weight[rows]
        centred = (scaled - self.offset[:, None]).ravel()
        below, above = (1.0, 1.0) if quantile is None else (1 - quantile, quantile)
        joined = DualProblem(centred, -below * weight, above * weight, 0.0, self.has_intercept)
        self.outputs = np.arange(n_targets)
        base_batch = DualBatch(joined, rows, np.arange(0, len(rows) + 1, n))
        self._set_batch(base_batch, columns, n_targets, have_same_rows=True)


def _medians(rows: np.ndarray) -> np.ndarray:
    """Return each row's. ``np.median`` would take a tenth of a small fit's time."""
    n = rows.shape[1]
    in_order = np.sort(rows)
    return (in_order[:, (n - 1) // 2] + in_order[:, n // 2]) / 2
