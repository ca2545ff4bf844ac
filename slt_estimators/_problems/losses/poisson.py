"""The Poisson loss, for counts."""

from __future__ import annotations

import numpy as np

from ..._solvers.smooth.losses import LARGEST_LOG_MEAN, Poisson
from ..bases.choice import BasisSpec
from ..rows.targets import Targets
from ..rows.training import TrainingSet
from .smooth import SmoothProblem
from .smooth_solution import SmoothSolution


def poisson_mean(f: np.ndarray) -> np.ndarray:
    return np.exp(f.clip(-LARGEST_LOG_MEAN, LARGEST_LOG_MEAN))


class PoissonSolution(SmoothSolution):
    def _predict(self, f: np.ndarray) -> np.ndarray:
        return poisson_mean(f[:, 0])


class PoissonProblem(SmoothProblem[PoissonSolution]):
    solution_type = PoissonSolution

    def __init__(self, spec: BasisSpec, training: TrainingSet, targets: Targets) -> None:
        super().__init__(spec, training, Poisson(), targets.y)
