"""Platt's (1999) sigmoids, from each class pair's left-out decision values to its log-odds."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

#: A line always rises, by at least this much for each standard deviation of the values.
_LEAST_SLOPE = 1e-3
#: Weights must equal repeated rows to about 1e-7, so the minimum is found to full precision.
_TO_ROUNDING = {"gtol": 1e-10, "ftol": 1e-15}
#: A class of fewer rows cannot place a threshold: the usual rule is ten events for each parameter.
_FEWEST_ROWS = 10
#: Its left-out values are too poor, and coupling flat lines would overturn a clear vote. So among
#: several classes, and against another small one, a row on the margin has at least these log-odds.
_LEAST_COUPLED_SLOPE = 8.0
_SMALL_CLASS = 50


class Calibration(Enum):
    """Whether the class weights count in the probabilities."""

    WEIGHTED = auto()
    UNWEIGHTED = auto()


def unit_of_weight(weight: np.ndarray) -> float:
    """Return the weight of one row: whole weights' greatest common divisor, or else the least."""
    are_whole = weight.max() < 2**53 and not (weight % 1).any()
    return float(np.gcd.reduce(weight.astype(np.int64)) if are_whole else weight.min())


@dataclass(frozen=True)
class PairValues:
    """One class pair's rows.

    Attributes
    ----------
    fitted, left_out : ndarray
        The decision values, positive for the pair's first class.
    is_first : ndarray of bool
    count, weight : ndarray
        How many rows each stands for, and its weight in the log loss.
    log_odds_at_zero : float
        What a value of 0 means, if the SVM's own threshold is trusted.
    """

    fitted: np.ndarray
    left_out: np.ndarray
    is_first: np.ndarray
    count: np.ndarray
    weight: np.ndarray
    log_odds_at_zero: float

    @property
    def class_size(self) -> np.ndarray:
        """The size of each row's own class."""
        sizes = np.bincount(self.is_first, self.count)
        return sizes[self.is_first.astype(int)]

    @property
    def values(self) -> np.ndarray:
        """Leaving out the only row of a class leaves nothing to tell it by."""
        return np.where(self.class_size > 1, self.left_out, self.fitted)

    @property
    def target(self) -> np.ndarray:
        """Platt's targets shrink towards 1/2 for a small class, which keeps a line finite."""
        doubt = 1 / (self.class_size + 2)
        return np.where(self.is_first, 1 - doubt, doubt)


def fit_sigmoids(pairs: list[PairValues]) -> np.ndarray:
    """Return each pair's slope and intercept, of shape (n_pairs, 2).

    Pairs that have a tiny class keep the SVM's own threshold, and share one slope.
    """
    is_tiny = np.array([pair.class_size.min() < _FEWEST_ROWS for pair in pairs])
    lines = np.empty((len(pairs), 2))
    for i in np.flatnonzero(~is_tiny):
        lines[i] = _fit_line(pairs[i].values, pairs[i].target, pairs[i].weight)
    if tiny := [pairs[i] for i in np.flatnonzero(is_tiny)]:
        intercepts = [pair.log_odds_at_zero for pair in tiny]
        lines[is_tiny, 1] = intercepts
        slope, _ = _fit_line(
            np.concatenate([pair.values for pair in tiny]),
            np.concatenate([pair.target for pair in tiny]),
            np.concatenate([pair.weight for pair in tiny]),
            np.repeat(intercepts, [len(pair.count) for pair in tiny]),
        )
        has_floor = np.array([len(pairs) > 1 and p.class_size.max() < _SMALL_CLASS for p in tiny])
        lines[is_tiny, 0] = np.maximum(slope, _LEAST_COUPLED_SLOPE * has_floor)
    return lines


def _fit_line(
    values: np.ndarray, target: np.ndarray, weight: np.ndarray, intercepts: np.ndarray | None = None
) -> tuple[float, float]:
    """Return the slope and the intercept of least log loss. Given ``intercepts``, the slope."""
    weight = weight / weight.sum()
    mean = weight @ values if intercepts is None else 0.0
    spread = float(np.sqrt(weight @ (values - mean) ** 2)) or 1.0
    x = (values - mean) / spread

    def log_loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        z = line[0] * x + (line[1] if intercepts is None else intercepts)
        error = weight * (expit(z) - target)
        gradient = np.array([error @ x, error.sum() if intercepts is None else 0.0])
        return weight @ ((1 - target) * z - log_expit(z)), gradient

    prior = weight @ target
    start = [1.0, np.log(prior / (1 - prior))]
    limits = [(_LEAST_SLOPE, None), (None, None)]
    slope, intercept = minimize(log_loss, start, jac=True, bounds=limits, options=_TO_ROUNDING).x
    return slope / spread, intercept - slope * mean / spread
