"""The network as a classifier: targets of 1 and -1 for each class, all on one linear system."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from .._lazy import cached_property
from .._runtime.memory import require_result
from .._solvers.ridge.interface import RidgeSolver
from .._solvers.stopping import Report
from .bases.choice import BasisSpec
from .calibration import Calibration, PairValues, fit_sigmoids, fit_temperature, unit_of_weight
from .class_weights import ClassWeight, class_factors, live_classes
from .interface import LeftOut, Settings
from .learner import Targets
from .ridge import RidgeSolution, SquaredLossProblem
from .rows import TrainingSet, merge_rows

#: A fit holds about eight arrays of one number for each row and class.
_BYTES_PER_ENTRY = 64
#: A class without weight scores this far below the worst of the others: a probability of 0.
BELOW_ALL = 1000.0
#: Left-out margins are scaled to this root mean square. Their own size falls as alpha grows, even
#: where the same rows come out right.
_TYPICAL_MARGIN = 2.0
#: ``1 - leverage`` is known no better than this.
_LEAST_UNEXPLAINED = 1e-15


@dataclass(frozen=True)
class Link:
    """From the outputs f to the classes' scores.

    Attributes
    ----------
    is_live : ndarray of shape (n_classes,)
    slope : float or None
        With a calibration, ``slope * f + offsets`` are log-odds, or unnormalised log-probabilities.
    offsets : ndarray of shape (n_outputs,) or None
    """

    is_live: np.ndarray
    slope: float | None = None
    offsets: np.ndarray | None = None

    def scores(self, f: np.ndarray) -> np.ndarray:
        """Return one score for two classes, positive for the second, or else one for each."""
        scores = f if self.slope is None else self.slope * f + self.offsets
        if len(self.is_live) == 2:
            return scores[:, 0]
        if not self.is_live.all():
            floor = scores[:, self.is_live].min(axis=1, keepdims=True) - BELOW_ALL
            scores = np.where(self.is_live, scores, floor)
        return scores if self.slope is None else log_softmax(scores, axis=1)

    def winners(self, f: np.ndarray) -> np.ndarray:
        scores = self.scores(f)
        return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


@dataclass(frozen=True)
class OneVsRestSolution(RidgeSolution):
    problem: OneVsRestProblem

    @cached_property
    def link(self) -> Link:
        return self._calibrate() if self.problem.calibration else Link(self.problem.is_live)

    @property
    def _deciding_link(self) -> Link:
        """A temperature alone changes no prediction, and so is not worth finding."""
        problem = self.problem
        keeps_order = len(problem.classes) > 2 and problem.calibration is Calibration.WEIGHTED
        return Link(problem.is_live) if keeps_order else self.link

    def _values(self, residuals: np.ndarray) -> np.ndarray:
        """Return f at the caller's rows, given its residuals at those in the fit."""
        problem = self.problem
        f = problem.Y - residuals
        unfitted = np.flatnonzero((problem.weight == 0) & (problem.training.weight > 0))
        if len(unfitted):
            X = problem.training.X[unfitted]
            f[unfitted] = self.expansion.evaluate(X, problem.basis.budget, None)
        return f

    def _classes(self, winners: np.ndarray) -> np.ndarray:
        problem = self.problem
        return problem.classes[np.where(problem.training.weight > 0, winners, problem.labels)]

    def predictions(self) -> np.ndarray:
        return self._classes(self._deciding_link.winners(self._values(self.residuals())))

    def leave_one_out(self) -> LeftOut:
        problem = self.problem
        link = self._deciding_link
        f = self._values(self._on_callers_rows(each.residuals for each in self._left_out))
        scores = link.scores(f)
        if scores.ndim == 1:
            margins = scores * problem.Y[:, 0]
        else:
            is_own = problem.Y > 0
            margins = scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
        size = float(np.average(margins**2, weights=problem.weight)) ** 0.5 or 1.0
        return LeftOut(self._classes(link.winners(f)), margins * _TYPICAL_MARGIN / size)

    def _calibrate(self) -> Link:
        """What is left out is one unit of weight, so that weights equal repeats."""
        problem = self.problem
        merged = merge_rows(problem.training, problem.labels)
        is_fitted = problem.weight[merged.index] > 0
        rows = merged.index[is_fitted]
        labels = problem.labels[rows]
        count = (merged.weight / unit_of_weight(merged.weight))[is_fitted]
        leverages = self._on_callers_rows(
            np.repeat(each.leverages[:, None], each.residuals.shape[1], axis=1)
            for each in self._left_out
        )
        of_one_unit = leverages[rows] / (merged.share[rows] * count)[:, None]
        residuals = self.residuals()[rows]
        fitted = problem.Y[rows] - residuals
        left_out = problem.Y[rows] - residuals / np.maximum(1 - of_one_unit, _LEAST_UNEXPLAINED)

        live = problem.is_live
        weight = merged.weight[is_fitted]
        offsets = np.zeros(len(live))
        if problem.calibration is Calibration.UNWEIGHTED:
            offsets[live] = -np.log(problem.class_weight[live])
        else:
            weight = weight * problem.class_weight[labels]
        if len(live) == 2:
            pair = np.zeros_like(labels)
            values = PairValues(
                pair, fitted[:, 0], left_out[:, 0], labels == 1, count, weight, np.diff(offsets)
            )
            ((slope, intercept),) = fit_sigmoids(values)
            return Link(live, float(slope), np.array([intercept]))
        # Leaving out the only row of a class leaves nothing to tell it by.
        is_alone = np.bincount(labels, count)[labels] <= 1
        usable = np.where(is_alone[:, None], fitted, left_out)[:, live]
        among_live = (live.cumsum() - 1)[labels]
        slope = fit_temperature(usable, among_live, weight, offsets[live], count.sum())
        return Link(live, slope, offsets)


class OneVsRestProblem(SquaredLossProblem[OneVsRestSolution]):
    """The parameters are those of `ClassificationProblem`. Two classes have one output."""

    solution_type = OneVsRestSolution

    def __init__(
        self,
        spec: BasisSpec,
        training: TrainingSet,
        classes: np.ndarray,
        labels: np.ndarray,
        class_weight: ClassWeight,
        calibration: Calibration | None,
    ) -> None:
        k = len(classes)
        advice = "If y is a quantity, use a regressor."
        require_result(_BYTES_PER_ENTRY * k * len(labels), f"{k:,} classes", advice)
        self.classes = classes
        self.labels = labels
        self.calibration = calibration
        totals = np.bincount(labels, training.weight, k)
        self.class_weight = class_factors(class_weight, classes, totals)
        self.is_live = live_classes(classes, totals * self.class_weight)

        weight = training.weight * self.class_weight[labels]
        rows = np.flatnonzero(weight)
        targets = Targets(labels, self.class_weight)
        basis = spec.make_basis(training, rows, training.weight[rows], targets)
        signs = np.where(labels[:, None] == np.arange(k == 2, k), 1.0, -1.0)
        super().__init__(basis, training, signs, spec.has_intercept)
        self.weight = weight

    def _make_solver(
        self, path: Sequence[Settings], leave_one_out: bool, report: Report
    ) -> RidgeSolver:
        return super()._make_solver(path, leave_one_out or self.calibration is not None, report)
