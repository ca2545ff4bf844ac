"""Platt's (1999) sigmoid, from a class pair's left-out decision values to its log-odds."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

#: The line always rises, by at least this much for each standard deviation of the values.
_LEAST_SLOPE = 1e-3
#: Weights must equal repeated rows to about 1e-7, so the minimum is found to full precision.
_TO_ROUNDING = {"gtol": 1e-10, "ftol": 1e-15}


def unit_of_weight(weight: np.ndarray) -> float:
    """Return the weight of one row: whole weights' greatest common divisor, or else the least."""
    are_whole = weight.max() < 2**53 and not (weight % 1).any()
    return float(np.gcd.reduce(weight.astype(np.int64)) if are_whole else weight.min())


def fit_sigmoid(
    values: np.ndarray, is_positive: np.ndarray, count: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """Return the slope and the intercept of a rising line from ``values`` to log-odds.

    Platt's targets, which shrink towards 1/2 as a class's ``count`` of rows falls, keep the line
    finite for separated or rare classes. ``weight`` weighs the log loss.
    """
    n_positive = count[is_positive].sum()
    n_negative = count[~is_positive].sum()
    target = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    weight = weight / weight.sum()
    mean = weight @ values
    spread = float(np.sqrt(weight @ (values - mean) ** 2)) or 1.0
    x = (values - mean) / spread

    def log_loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        z = line[0] * x + line[1]
        error = weight * (expit(z) - target)
        return weight @ ((1 - target) * z - log_expit(z)), np.array([error @ x, error.sum()])

    prior = weight @ target
    start = [1.0, np.log(prior / (1 - prior))]
    limits = [(_LEAST_SLOPE, None), (None, None)]
    slope, intercept = minimize(log_loss, start, jac=True, bounds=limits, options=_TO_ROUNDING).x
    return slope / spread, intercept - slope * mean / spread
