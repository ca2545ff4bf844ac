"""The Tweedie losses, for counts and amounts. The mean is ``exp(f)``."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._progress import Progress
from ..._solvers.smooth.losses import LARGEST_LOG_MEAN, Tweedie
from ..bases.choice import BasisSpec
from ..functions.expansion import Expansion
from ..rows.targets import Amounts
from ..rows.training import TrainingSet
from .interface import Settings
from .smooth import SmoothProblem
from .smooth_solution import SmoothSolution


def mean_of(f: np.ndarray) -> np.ndarray:
    return np.exp(f.clip(-LARGEST_LOG_MEAN, LARGEST_LOG_MEAN))


class TweedieSolution(SmoothSolution):
    def _predict(self, f: np.ndarray) -> np.ndarray:
        return mean_of(f[:, 0])


class TweedieProblem(SmoothProblem[TweedieSolution]):
    """Only power 1 predicts the training rows' total by itself. Others fall short of it.

    ``matches_total`` moves the intercept so that they do not.
    """

    solution_type = TweedieSolution

    def __init__(
        self, spec: BasisSpec, training: TrainingSet, targets: Amounts, matches_total: bool
    ) -> None:
        super().__init__(spec, training, Tweedie(targets.power), targets.y)
        self._matches_total = matches_total and spec.has_intercept and targets.power != 1

    def solve(
        self,
        settings: Settings,
        progress: Progress,
        start: TweedieSolution | Expansion | None = None,
    ) -> TweedieSolution:
        solution = super().solve(settings, progress, start)
        if not self._matches_total:
            return solution
        predicted = solution.predictions()[self.merged.index]
        shift = np.log(self._weight @ self._Y[:, 0] / (self._weight @ predicted))
        return replace(
            solution, fit=replace(solution.fit, intercept=solution.fit.intercept + shift)
        )
