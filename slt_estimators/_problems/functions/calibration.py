"""From left-out decision values to log-odds: Platt's (1999) sigmoids, or one softmax."""

from __future__ import annotations

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit, softmax

from ..._runtime.linalg import SUM_ROUNDING
from ..rows.targets import Labels
from ..rows.training import MergedRows

#: The log odds rise by at least this much for each standard deviation of the values, so that
#: calibration never reverses their order.
_LEAST_SLOPE = 1e-3
#: At this slope a softmax is as good as a step.
_STEEPEST_SLOPE = 1e3
#: Newton's method stops at a step this small. It converges quadratically, so the minimum then has
#: full precision, which weights need if they are to equal repeated rows.
_LAST_STEP = 1e-7
#: A limit on Newton steps, far above the ten or so that are usual.
_MOST_STEPS = 100
#: The curvature is held above this, which keeps a Newton step finite where the sigmoid is flat.
_LEAST_CURVATURE = 1e-12
#: A class of fewer rows is *tiny*, and cannot place a threshold. The usual rule in logistic
#: regression is ten events for each parameter.
_FEWEST_ROWS = 10
#: A tiny class's left-out values give nearly flat lines, and coupling those would overturn a clear
#: vote. So among several classes, its line against a small class has at least this slope.
_LEAST_COUPLED_SLOPE = 8.0
#: A class of fewer rows than this counts as small for `_LEAST_COUPLED_SLOPE`.
_SMALL_CLASS = 50


class CalibrationRows:
    """The m distinct rows, as every calibration counts and weighs them.

    What is left out of a fit is one copy of a row, so that weights equal repeats.

    Attributes
    ----------
    labels : ndarray of shape (m,)
    count : ndarray of shape (m,)
        How many copies each row stands for.
    weight : ndarray of shape (m,)
        Its weight in the log loss.
    offsets : ndarray of shape (n_classes,)
        What undoes the class weights in a log-probability, or zeros if they are to count.
    """

    def __init__(
        self, merged: MergedRows, targets: Labels, keeps_class_weights: bool = False
    ) -> None:
        self._is_live = targets.is_live
        self.labels = targets.y[merged.index]
        self.count = merged.weight / _weight_of_one_copy(merged.weight)
        self._class_sizes = np.bincount(self.labels, self.count, len(self._is_live))
        self.offsets = np.zeros(len(self._is_live))
        factors = targets.class_weight
        if not keeps_class_weights:
            self.offsets[self._is_live] = -np.log(factors[self._is_live])
            factors = self._is_live
        self.weight = merged.weight * factors[self.labels]

    @property
    def is_alone(self) -> np.ndarray:
        """Marks each class's only row. Leaving it out leaves nothing to tell its class by."""
        return self._class_sizes[self.labels] <= 1

    def fit_sigmoids(
        self, pairs: np.ndarray, rows: np.ndarray, pair: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Return each class pair's slope and intercept, of shape (n_pairs, 2).

        Pairs that have a tiny class keep the machine's own threshold, and share one slope.

        Parameters
        ----------
        pairs : ndarray of shape (n_pairs, 2)
            The two classes of each.
        rows, pair, values : ndarray of shape (n_entries,)
            A row, a pair that it is in, and its left-out value, positive for the first class.
        """
        labels = self.labels[rows]
        weight = self.weight[rows]
        # Platt's targets shrink towards 1/2 for a small class, which keeps a line finite.
        smoothing = 1 / (self._class_sizes[labels] + 2)
        target = np.where(labels == pairs[pair, 0], 1 - smoothing, smoothing)
        lines = _fit_lines(pair, values, target, weight)

        sizes = self._class_sizes[pairs]
        is_tiny = sizes.min(axis=1) < _FEWEST_ROWS
        if is_tiny.any():
            at = np.flatnonzero(is_tiny[pair])
            at_zero = self.offsets[pairs] @ [1, -1]
            shared = _fit_lines(0 * at, values[at], target[at], weight[at], at_zero[pair[at]])
            has_floor = (len(lines) > 1) & (sizes[is_tiny].max(axis=1) < _SMALL_CLASS)
            lines[is_tiny, 0] = np.maximum(shared[0, 0], _LEAST_COUPLED_SLOPE * has_floor)
            lines[is_tiny, 1] = at_zero[is_tiny]
        return lines

    def fit_temperature(self, values: np.ndarray, offsets: np.ndarray) -> float:
        """Return the slope for which ``softmax(slope * values + offsets)`` has the least log loss.

        Both have a column for each class that has weight. As with Platt's targets, the labels are
        smoothed by about one row, which keeps the slope finite.
        """
        rows = np.flatnonzero(self.weight)
        values, weight = values[rows], self.weight[rows]
        columns = (self._is_live.cumsum() - 1)[self.labels[rows]]
        smoothing = 1 / (self.count[rows].sum() + 2)
        of_own_class = values[np.arange(len(rows)), columns]
        wanted = (1 - smoothing) * of_own_class + smoothing * values.mean(axis=1)
        spread = float(np.average(values.var(axis=1), weights=weight)) ** 0.5 or 1.0

        def gradient(log_slope: float) -> float:
            p = softmax(np.exp(log_slope) / spread * values + offsets, axis=1)
            return float(weight @ (np.einsum("ij,ij->i", p, values) - wanted))

        least, most = np.log([_LEAST_SLOPE, _STEEPEST_SLOPE])
        if gradient(least) >= 0:
            return _LEAST_SLOPE / spread
        return float(np.exp(brentq(gradient, least, most) if gradient(most) > 0 else most)) / spread


def _weight_of_one_copy(weight: np.ndarray) -> float:
    """Return the weight of one row: whole weights' greatest common divisor, or else the least."""
    are_whole = weight.max() < 2**53 and not (weight % 1).any()
    return float(np.gcd.reduce(weight.astype(np.int64)) if are_whole else weight.min())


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
        while (is_too_long := (new := log_loss(line + step)) > loss + SUM_ROUNDING).any():
            step[:, is_too_long] /= 2
        line += step
        loss = new
        if abs(step).max() < _LAST_STEP:
            break
    slope = line[0] / spread
    return np.column_stack([slope, line[1] - slope * centre])
