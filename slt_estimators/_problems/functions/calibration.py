"""From left-out decision values to log-odds: Platt's (1999) sigmoids, or one softmax."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit, softmax

#: A line always rises, by at least this much for each standard deviation of the values.
_LEAST_SLOPE = 1e-3
#: At this slope a softmax is as good as a step.
_STEEPEST_SLOPE = 1e3
#: Weights must equal repeated rows to about 1e-7, so the minimum is found to full precision.
_LAST_STEP = 1e-7
_MOST_STEPS = 100
_LOSS_ROUNDING = 1e-13
#: Keeps a Newton step finite where the sigmoid is flat.
_LEAST_CURVATURE = 1e-12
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
    """The rows of every class pair, laid end to end.

    Attributes
    ----------
    pair : ndarray of int
        Each row's pair.
    fitted, left_out : ndarray
        The decision values, positive for the pair's first class.
    is_first : ndarray of bool
    count, weight : ndarray
        How many rows each stands for, and its weight in the log loss.
    log_odds_at_zero : ndarray of shape (n_pairs,)
        What a value of 0 means, if the SVM's own threshold is trusted.
    """

    pair: np.ndarray
    fitted: np.ndarray
    left_out: np.ndarray
    is_first: np.ndarray
    count: np.ndarray
    weight: np.ndarray
    log_odds_at_zero: np.ndarray


def fit_sigmoids(rows: PairValues) -> np.ndarray:
    """Return each pair's slope and intercept, of shape (n_pairs, 2).

    Pairs that have a tiny class keep the SVM's own threshold, and share one slope.
    """
    side = 2 * rows.pair + rows.is_first
    class_sizes = np.bincount(side, rows.count).reshape(-1, 2)
    own_size = class_sizes.ravel()[side]
    # Leaving out the only row of a class leaves nothing to tell it by.
    values = np.where(own_size > 1, rows.left_out, rows.fitted)
    # Platt's targets shrink towards 1/2 for a small class, which keeps a line finite.
    smoothing = 1 / (own_size + 2)
    target = np.where(rows.is_first, 1 - smoothing, smoothing)

    lines = _fit_lines(rows.pair, values, target, rows.weight)
    is_tiny = class_sizes.min(axis=1) < _FEWEST_ROWS
    if is_tiny.any():
        at = np.flatnonzero(is_tiny[rows.pair])
        offsets = rows.log_odds_at_zero[rows.pair[at]]
        slope = _fit_lines(np.zeros_like(at), values[at], target[at], rows.weight[at], offsets)[
            0, 0
        ]
        has_floor = (len(lines) > 1) & (class_sizes[is_tiny].max(axis=1) < _SMALL_CLASS)
        lines[is_tiny, 0] = np.maximum(slope, _LEAST_COUPLED_SLOPE * has_floor)
        lines[is_tiny, 1] = rows.log_odds_at_zero[is_tiny]
    return lines


def _fit_lines(
    group: np.ndarray,
    values: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray | None = None,
) -> np.ndarray:
    """Return each group's slope and intercept of least log loss, by Newton's method.

    Given each row's intercept in ``offsets``, only the slope is fitted.
    """
    weight = weight / np.bincount(group, weight)[group]
    fits_intercept = offsets is None

    def mean(terms: np.ndarray) -> np.ndarray:
        return np.bincount(group, weight * terms)

    centre = mean(values) * fits_intercept
    spread = np.sqrt(mean((values - centre[group]) ** 2))
    spread[spread == 0] = 1
    x = (values - centre[group]) / spread[group]

    def log_odds(line: np.ndarray) -> np.ndarray:
        return line[0, group] * x + (line[1, group] if offsets is None else offsets)

    def log_loss(line: np.ndarray) -> np.ndarray:
        z = log_odds(line)
        return mean((1 - target) * z - log_expit(z))

    def newton_step(line: np.ndarray) -> np.ndarray:
        """The least of the quadratic model, among the lines that rise enough."""
        p = expit(log_odds(line))
        curvature = np.maximum(p * (1 - p), _LEAST_CURVATURE)
        on_intercept = mean(p - target) * fits_intercept / mean(curvature)
        pivot = mean(curvature * x) * fits_intercept / mean(curvature)
        lever = x - pivot[group]
        on_slope = mean((p - target) * lever) / (mean(curvature * lever**2) + _LEAST_CURVATURE)
        slope_step = np.maximum(-on_slope, _LEAST_SLOPE - line[0])
        return np.array([slope_step, -on_intercept - pivot * slope_step])

    line = np.array([np.ones(len(centre)), logit(mean(target)) * fits_intercept])
    loss = log_loss(line)
    for _ in range(_MOST_STEPS):
        step = newton_step(line)
        while (is_too_long := (new := log_loss(line + step)) > loss + _LOSS_ROUNDING).any():
            step[:, is_too_long] /= 2
        line += step
        loss = new
        if abs(step).max() < _LAST_STEP:
            break
    slope = line[0] / spread
    return np.column_stack([slope, line[1] - slope * centre])


def fit_temperature(
    values: np.ndarray, labels: np.ndarray, weight: np.ndarray, offsets: np.ndarray, count: float
) -> float:
    """Return the slope for which ``softmax(slope * values + offsets)`` has the least log loss.

    Parameters
    ----------
    values : ndarray of shape (n, n_classes)
    labels, weight : ndarray of shape (n,)
    offsets : ndarray of shape (n_classes,)
    count : float
        How many rows these stand for. As with Platt's targets, the labels are smoothed by about one
        row, which keeps the slope finite.
    """
    smoothing = 1 / (count + 2)
    wanted = (1 - smoothing) * values[np.arange(len(labels)), labels] + smoothing * values.mean(
        axis=1
    )
    spread = float(np.average(values.var(axis=1), weights=weight)) ** 0.5 or 1.0

    def gradient(log_slope: float) -> float:
        p = softmax(np.exp(log_slope) / spread * values + offsets, axis=1)
        return float(weight @ (np.einsum("ij,ij->i", p, values) - wanted))

    least, most = np.log([_LEAST_SLOPE, _STEEPEST_SLOPE])
    if gradient(least) >= 0:
        return _LEAST_SLOPE / spread
    return float(np.exp(brentq(gradient, least, most) if gradient(most) > 0 else most)) / spread
