"""The logistic loss for two classes, and the softmax for more."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp, softmax

from ..._lazy import cached_property
from ..._runtime.linalg import EPS
from ..._solvers.smooth.losses import Curvature, SmoothLoss
from ..bases.choice import BasisSpec
from ..functions.calibration import CalibrationRows
from ..functions.decisions import Link, of_own_classes
from ..rows.targets import Labels
from ..rows.training import TrainingSet
from .interface import LeftOut
from .smooth import SmoothProblem
from .smooth_solution import SmoothSolution


class Logistic(SmoothLoss):
    """``ln(1 + e^f) - y f``, for y of 0 or 1."""

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        return -log_expit((2 * Y - 1) * f)[:, 0]

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        sign = 2 * Y - 1
        miss = expit(-sign * f)
        return -sign * miss, Curvature(miss * expit(sign * f))

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return logit(mean.clip(EPS, 1 - EPS))


class Softmax(SmoothLoss):
    """``ln sum(e^f) - y'f``, for y that marks one class."""

    def values(self, Y: np.ndarray, f: np.ndarray) -> np.ndarray:
        leads = f - (Y * f).sum(axis=1, keepdims=True)
        return np.logaddexp(0, logsumexp(np.where(Y > 0, -np.inf, leads), axis=1))

    def derivatives(self, Y: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, Curvature]:
        p = softmax(f, axis=1)
        of_others = p * (1 - Y)
        return of_others - Y * of_others.sum(axis=1, keepdims=True), Curvature(p, p)

    def best_constant(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean) - np.log(mean).mean()


#: On few rows, the penalised fit can give log odds that are far too small. A learned kernel needs
#: no search, so its log odds are rescaled on leave-one-out values. That is done up to this many
#: rows of two classes, or the same work for more classes. On more rows the best slope is near 1.
_MOST_TEMPERED_ROWS = 3000
#: The slope is at least this. Left-out values of a handful of rows may show no signal, though the
#: fit has found some.
_LEAST_SLOPE = 0.5


@dataclass(frozen=True)
class LogisticSolution(SmoothSolution):
    problem: LogisticProblem

    def calibrate(self) -> Link:
        return self._link

    @property
    def plain_link(self) -> Link:
        """The link that takes f itself for the log odds."""
        return Link(self.problem.targets.is_live, 1.0, np.zeros(1))

    @cached_property
    def _link(self) -> Link:
        """The link that rescales the log odds, around those of the classes' shares."""
        problem = self.problem
        is_live = problem.targets.is_live
        if not problem.is_tempered or self.interrupted:
            return self.plain_link
        rows = CalibrationRows(problem.merged, problem.targets, keeps_class_weights=True)
        shift = self._shift_without(np.arange(len(rows.count)), ~rows.is_alone / rows.count)
        f = self.fit.outputs + self._objective.offset + shift
        prior = np.log(np.bincount(rows.labels, rows.weight, len(is_live))[is_live])
        if len(prior) == 2:
            f = np.c_[np.zeros(len(f)), f]
            prior -= prior[0]
        slope = max(rows.fit_temperature(f - prior, prior), _LEAST_SLOPE)
        offsets = (1 - slope) * prior[-self.fit.outputs.shape[1] :]
        return Link(is_live, slope, problem.outputs_from(offsets))

    def outputs_at(self, rows: np.ndarray) -> np.ndarray:
        """A class that a fold lacks is as unlikely as the least likely of the others."""
        f = super().outputs_at(rows)
        is_live = self.problem.targets.is_live
        return f if is_live.all() else np.where(is_live, f, f[:, is_live].min(axis=1)[:, None])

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


class LogisticProblem(SmoothProblem[LogisticSolution]):
    """The problem among the classes that have weight, as if the others were not there."""

    solution_type = LogisticSolution
    probabilities_decide = True

    def __init__(
        self, spec: BasisSpec, training: TrainingSet, targets: Labels, may_temper: bool
    ) -> None:
        self.targets = targets
        self._live = np.flatnonzero(targets.is_live)
        are_two = len(self._live) == 2
        Y = (targets.y[:, None] == self._live[int(are_two) :]).astype(float)
        loss = Logistic() if are_two else Softmax()
        super().__init__(spec, training, loss, Y, targets.class_weight[targets.y], targets.y)
        n = len(self.merged)
        is_cheap = Y.shape[1] * n**3 <= _MOST_TEMPERED_ROWS**3 and 16 * n**2 <= spec.allowance
        self.is_tempered = may_temper and spec.n_centers is None and is_cheap

    def outputs_from(self, solved: np.ndarray) -> np.ndarray:
        if self.targets.is_live.all():
            return solved
        outputs = np.zeros((*solved.shape[:-1], len(self.targets.classes)))
        outputs[..., self._live[-solved.shape[-1] :]] = solved
        return outputs
