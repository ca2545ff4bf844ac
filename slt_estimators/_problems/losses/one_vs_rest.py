"""The network as a classifier: targets of 1 and -1 for each class, all on one linear system."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._lazy import cached_property
from ..._solvers.ridge.interface import LEAST_UNEXPLAINED, RidgeSolver
from ..._solvers.stopping import Report
from ..bases.choice import BasisSpec
from ..functions.calibration import CalibrationRows
from ..functions.decisions import Link, of_own_classes
from ..rows.targets import Labels
from ..rows.training import MergedRows, TrainingSet, merge_rows
from .interface import LeftOut, Settings
from .ridge import RidgeProblem, RidgeSolution

#: Left-out margins are scaled to this root mean square. Their own size falls as alpha grows, even
#: where the same rows come out right.
_TYPICAL_MARGIN = 2.0


@dataclass(frozen=True)
class OneVsRestSolution(RidgeSolution):
    problem: OneVsRestProblem

    def std_factor(self) -> float:
        """A classifier has no ``return_std``."""
        return 1.0

    def calibrate(self) -> Link:
        return self._link

    @cached_property
    def _link(self) -> Link:
        return self._calibrated() if self.problem.has_probabilities else Link(self.problem.is_live)

    @property
    def _deciding_link(self) -> Link:
        """A temperature alone changes no prediction, and so is not worth finding."""
        problem = self.problem
        moves_threshold = len(problem.classes) == 2 and problem.probabilities_decide
        return self._link if moves_threshold else Link(problem.is_live)

    def _values(self, residuals: np.ndarray) -> np.ndarray:
        """Return f at the caller's rows, given its residuals at those in the fit."""
        problem = self.problem
        f = problem.Y - residuals
        unfitted = np.flatnonzero((problem.weight == 0) & (problem.training.weight > 0))
        if len(unfitted):
            f[unfitted] = self.outputs_at(unfitted)
        return f

    def _classes(self, winners: np.ndarray) -> np.ndarray:
        problem = self.problem
        return problem.classes[np.where(problem.training.weight > 0, winners, problem.labels)]

    def predictions(self) -> np.ndarray:
        return self._classes(self._deciding_link.winners(self._values(self.residuals())))

    def leave_one_out(self) -> LeftOut:
        problem = self.problem
        link = self._deciding_link
        if (f := self.out_of_fold) is None:
            f = self._values(self._on_callers_rows(each.residuals for each in self._left_out))
        elif problem.probabilities_decide:  # the folds have done its work
            link = self._link
        scores = link.scores(f)
        if scores.ndim == 1:
            margins = scores * problem.Y[:, 0]
        else:
            is_own = problem.Y > 0
            margins = scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
        is_final = link.is_calibrated or not problem.probabilities_decide
        own = of_own_classes(scores, problem.labels) if is_final else None
        size = float(np.average(margins**2, weights=problem.weight)) ** 0.5 or 1.0
        return LeftOut(
            self._classes(link.winners(f)), margins * _TYPICAL_MARGIN / size, own_scores=own
        )

    def _without_one_copy(self, merged: MergedRows, rows: CalibrationRows) -> np.ndarray:
        """Return f at each distinct row, had one copy of it been left out."""
        Y, residuals = self.problem.Y[merged.index], self.residuals()[merged.index]
        if self.out_of_fold is not None:
            return np.where(rows.is_alone[:, None], Y - residuals, self.out_of_fold[merged.index])
        leverages = self._on_callers_rows(
            np.broadcast_to(each.leverages[:, None], each.residuals.shape)
            for each in self._left_out
        )
        left_out_share = ~rows.is_alone / (merged.share[merged.index] * rows.count)
        of_one_copy = leverages[merged.index] * left_out_share[:, None]
        return Y - residuals / np.maximum(1 - of_one_copy, LEAST_UNEXPLAINED)

    def _calibrated(self) -> Link:
        problem = self.problem
        merged = merge_rows(problem.training, problem.labels)
        rows = CalibrationRows(merged, problem.targets)
        left_out = self._without_one_copy(merged, rows)
        live = problem.is_live
        if len(live) > 2:
            slope = rows.fit_temperature(left_out[:, live], rows.offsets[live])
            return Link(live, slope, rows.offsets)
        everyone = np.arange(len(merged))
        (line,) = rows.fit_sigmoids(np.array([[1, 0]]), everyone, 0 * everyone, left_out[:, 0])
        return Link(live, float(line[0]), line[1:])


class OneVsRestProblem(RidgeProblem[OneVsRestSolution]):
    """The parameters are those of `ClassificationProblem`. Two classes have one output."""

    solution_type = OneVsRestSolution

    def __init__(
        self,
        spec: BasisSpec,
        training: TrainingSet,
        targets: Labels,
        has_probabilities: bool,
    ) -> None:
        k = len(targets.classes)
        labels = targets.y
        self.classes = targets.classes
        self.labels = labels
        self.has_probabilities = has_probabilities
        self.probabilities_decide = has_probabilities and not targets.has_class_weights
        self.targets = targets
        self.is_live = targets.is_live

        weight = training.weight * targets.class_weight[labels]
        rows = np.flatnonzero(weight)
        basis = spec.make_basis(training, rows, training.weight[rows], labels)
        signs = np.where(labels[:, None] == np.arange(k == 2, k), 1.0, -1.0)
        super().__init__(basis, training, signs, spec.has_intercept)
        self.weight = weight

    def _make_solver(
        self, path: Sequence[Settings], leave_one_out: bool, report: Report
    ) -> RidgeSolver:
        calibrates = self.has_probabilities and not self.relearns
        return super()._make_solver(path, leave_one_out or calibrates, report)
