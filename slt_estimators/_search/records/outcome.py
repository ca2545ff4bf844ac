"""How a candidate did."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._conformal.residuals import Predicted
from ..._jobs import Failure
from .candidate import Candidate
from .estimate import Criterion, Estimate


@dataclass(frozen=True)
class Trial:
    """One fit of a candidate, on all the training rows or on one fold.

    Attributes
    ----------
    amplitude : float
        The most that a machine's f can stray from its intercept at a typical row.
    left_out : tuple of Predicted
        For prediction intervals and sets.
    responses : Predicted or None
        For a blend.
    is_late : bool
        Whether the time ran out before it could be made.
    """

    estimate: Estimate
    fit_seconds: float = 0.0
    score_seconds: float = 0.0
    converged: bool = True
    amplitude: float = math.nan
    failure: Failure | None = None
    left_out: tuple[Predicted, ...] = ()
    responses: Predicted | None = None
    is_late: bool = False


@dataclass(frozen=True)
class Outcome:
    """A candidate's trials under one criterion. If there are finalists, one of them wins."""

    candidate: Candidate
    criterion: Criterion
    trials: list[Trial]
    is_finalist: bool = False

    def mean(self, of: Callable[[Trial], float]) -> float:
        return sum(map(of, self.trials)) / len(self.trials)

    @property
    def risk(self) -> float:
        return self.mean(lambda trial: trial.estimate.risk)

    @property
    def left_out(self) -> list[Predicted]:
        return [each for trial in self.trials for each in trial.left_out]

    @property
    def failures(self) -> list[Failure]:
        return [trial.failure for trial in self.trials if trial.failure is not None]

    @property
    def batch_risks(self) -> np.ndarray | None:
        """The terms of the risk, over the batches of every trial."""
        found = [each for t in self.trials if (each := t.estimate.batch_risks) is not None]
        return np.concatenate(found) / len(found) if len(found) == len(self.trials) else None


def comparable_risks(outcomes: list[Outcome]) -> np.ndarray:
    """Return the risks, rounded so that sums in another order still tie."""
    return np.array([float(f"{outcome.risk:.12g}") for outcome in outcomes])
