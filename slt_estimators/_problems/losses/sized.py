"""An SVM on many rows, whose size of fit is left to the library.

Centres miss fine detail, and an SVM has no leaves to add it. So an exact fit takes as many rows as
it can afford, and the fit on centres replaces it only by doing better on the other rows. More rows
then never make the model much worse.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..._lazy import cached_property
from ..._progress import Progress
from ..bases.choice import MOST_EXACT_ROWS, MOST_SVM_ROWS, BasisSpec
from ..functions.expansion import Expansion
from ..rows.targets import Labels, Targets
from ..rows.training import TrainingSet
from .interface import Problem, Settings, SupervisedSolution

Solved = TypeVar("Solved", bound=SupervisedSolution)

#: A first fit on this share of `MOST_SVM_ROWS` tells how many rows become support vectors.
_PILOT_SHARE = 0.2

#: The two fits are compared on this share of `MOST_SVM_ROWS`. If fewer rows than that would be
#: left over, the exact fit takes them all.
_COMPARED_SHARE = 0.2


class SizedProblem(Problem[Solved]):
    """Its solutions are those of the problem on centres, or of an exact one.

    Parameters
    ----------
    state : callable
        From a space of functions, the rows and their targets to the machine's problem.
    row_losses : callable
        From y and the predictions, both of shape (n, n_targets), to each row's losses.
    spec : BasisSpec
        With centres.
    training : TrainingSet
    targets : Targets
    """

    def __init__(
        self,
        state: Callable[[BasisSpec, TrainingSet, Targets], Problem[Solved]],
        row_losses: Callable[[np.ndarray, np.ndarray], np.ndarray],
        spec: BasisSpec,
        training: TrainingSet,
        targets: Targets,
    ) -> None:
        self.training = training
        self._state = state
        self._row_losses = row_losses
        self._targets = targets
        self._on_centres = state(spec, training, targets)
        self.basis = self._on_centres.basis
        self._exact_spec = replace(spec, kernel=self.basis.kernel, n_centers=None)

    @cached_property
    def _order(self) -> np.ndarray:
        """The rows that have weight, shuffled. Those of rare classes come first."""
        rows = np.flatnonzero(self.training.weight)
        rows = rows[self._exact_spec.shuffled(self.training)[rows].argsort(kind="stable")]
        if not isinstance(self._targets, Labels):
            return rows
        sizes = np.bincount(self._targets.y[rows])
        is_common = sizes > _PILOT_SHARE * MOST_SVM_ROWS / (2 * len(sizes))
        return rows[is_common[self._targets.y[rows]].argsort(kind="stable")]

    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        """Each of the settings may get a problem of its own, so nothing is prepared."""

    def _exact(self, n_rows: int, settings: Settings, progress: Progress) -> Solved:
        weight = np.zeros(self.training.n)
        rows = self._order[:n_rows]
        weight[rows] = self.training.weight[rows]
        training = replace(self.training, weight=weight)
        problem = self._state(self._exact_spec, training, self._targets.among(weight))
        problem.folds = self.folds
        return problem.solve(settings, progress)

    def _affordable_rows(self, settings: Settings) -> int:
        """An exact fit's time goes as the rows times the support vectors."""
        n_tried = math.ceil(_PILOT_SHARE * MOST_SVM_ROWS)
        n_support = len(self._exact(n_tried, settings, Progress()).expansion.support)
        affordable = MOST_SVM_ROWS * math.sqrt(n_tried / max(n_support, 1))
        return int(min(affordable, MOST_EXACT_ROWS / 2))

    def _risk(self, solution: Solved, rows: np.ndarray) -> float:
        targets = self._targets
        y = targets.classes[targets.y[rows]] if isinstance(targets, Labels) else targets.y[rows]
        predictions = solution.predictions_at(rows)
        losses = self._row_losses(y.reshape(len(rows), -1), predictions.reshape(len(rows), -1))
        return float((self.training.weight * targets.row_factors)[rows] @ losses.mean(axis=1))

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        n_rows = self._affordable_rows(settings)
        n_compared = math.ceil(_COMPARED_SHARE * MOST_SVM_ROWS)
        if n_rows + n_compared > len(self._order):
            return self._exact(len(self._order), settings, progress)
        exact = self._exact(n_rows, settings, progress)
        if progress.stopped:
            return exact
        self._on_centres.folds = self.folds
        on_centres = self._on_centres.solve(settings, progress)
        others = self._order[n_rows : n_rows + n_compared]
        return min(on_centres, exact, key=lambda solution: self._risk(solution, others))
