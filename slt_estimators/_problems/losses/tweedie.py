"""The Tweedie losses, for counts and amounts. The mean is ``exp(f)``."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import exprel

from ..._progress import Progress
from ..._solvers.smooth.losses import Curvature, SmoothLoss
from ..bases.choice import BasisSpec
from ..functions.expansion import Expansion
from ..rows.targets import Amounts
from ..rows.training import TrainingSet
from .interface import Settings
from .smooth import SmoothProblem
from .smooth_solution import SmoothSolution

#: The logarithm of a mean is clipped to plus or minus this, so that the mean is positive and
#: finite.
LARGEST_LOG_MEAN = 700.0


@dataclass(frozen=True)
class Tweedie(SmoothLoss):
    """Half the deviance of the mean ``e^f``, where the variance grows as this power of the mean.

    Power 1 is the Poisson loss, and power 2 the gamma loss.
    """

    power: float

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        """Uses ``r = f - ln y``, since the usual formula loses its digits where y is large."""
        is_positive = Y > 0
        r = (f - np.log(np.where(is_positive, Y, 1))).clip(-LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        rising, falling = 2 - self.power, 1 - self.power
        of_positive = Y**rising * r * (exprel(rising * r) - exprel(falling * r))
        of_zero = np.exp(rising * r) / (rising or 1.0)  # power 2 allows no zero
        return np.where(is_positive, of_positive, of_zero)[:, 0]

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        f = f.clip(-LARGEST_LOG_MEAN, LARGEST_LOG_MEAN)
        rising, falling = 2 - self.power, 1 - self.power
        of_mean, of_y = np.exp(rising * f), Y * np.exp(falling * f)
        return of_mean - of_y, Curvature(rising * of_mean - falling * of_y)

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)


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
