"""The logistic loss for two classes, and the softmax for more."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._solvers.smooth.losses import Logistic, Softmax
from .bases.choice import BasisSpec
from .decisions import Link, of_own_classes
from .interface import LeftOut
from .rows import TrainingSet
from .smooth import SmoothProblem
from .smooth_solution import SmoothSolution
from .targets import Labels


@dataclass(frozen=True)
class LogisticSolution(SmoothSolution):
    problem: LogisticProblem

    @property
    def _link(self) -> Link:
        return log_odds_link(self.problem.targets.is_live)

    def _predict(self, f: np.ndarray) -> np.ndarray:
        targets = self.problem.targets
        winners = np.where(self.problem.training.weight > 0, self._link.winners(f), targets.y)
        return targets.classes[winners]

    def probability_scores(self) -> np.ndarray:
        return self._link.scores(self._outputs)

    def leave_one_out(self) -> LeftOut:
        f = self._left_out_outputs()
        scores = self._link.scores(f)
        own = of_own_classes(scores, self.problem.targets.y)
        return LeftOut(self._predict(f), scores=scores, own_scores=own)


def log_odds_link(is_live: np.ndarray) -> Link:
    return Link(is_live, 1.0, np.zeros(1))


class LogisticProblem(SmoothProblem[LogisticSolution]):
    """It is solved among the classes that have weight, as if the others were not there."""

    solution_type = LogisticSolution

    def __init__(self, spec: BasisSpec, training: TrainingSet, targets: Labels) -> None:
        self.targets = targets
        self._live = np.flatnonzero(targets.is_live)
        are_two = len(self._live) == 2
        Y = (targets.y[:, None] == self._live[int(are_two) :]).astype(float)
        loss = Logistic() if are_two else Softmax()
        super().__init__(spec, training, loss, Y, targets.class_weight[targets.y], targets.y)

    def outputs_from(self, solved: np.ndarray) -> np.ndarray:
        if self.targets.is_live.all():
            return solved
        outputs = np.zeros((*solved.shape[:-1], len(self.targets.classes)))
        outputs[..., self._live[-solved.shape[-1] :]] = solved
        return outputs
