"""From one decision value per class pair to votes, scores and probabilities.

Pairs ``(p, q)`` with ``p < q`` come in lexical order, and a positive value favours p. A *table*
has shape ``(n_rows, k, k)``, and ``table[i, p, q] = -table[i, q, p]`` is p's lead over q.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit


@cache
def pairs(k: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(k, 1)
    return first, second


def tabulate(values: np.ndarray, k: int) -> np.ndarray:
    table, (first, second) = np.zeros((len(values), k, k)), pairs(k)
    table[:, first, second] = values
    return table - table.transpose(0, 2, 1)


def votes(table: np.ndarray) -> np.ndarray:
    return (table > 0).sum(axis=2)


def scores(table: np.ndarray) -> np.ndarray:
    """Return the votes, with ties broken by the summed leads: ``SVC``'s ``"ovr"`` scores."""
    lead = table.sum(axis=2)
    return votes(table) + lead / (3 * (abs(lead) + 1))


def log_probabilities(log_odds: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Couple a table of pairwise log-odds, by the second method of Wu, Lin and Weng (2004).

    With r the pairwise probabilities, p minimises ``sum (r_ji p_i - r_ij p_j)^2`` on the simplex.
    Classes that are not ``live`` get the smallest positive probability.
    """
    wins = expit(log_odds[:, live][:, :, live].clip(-20, 20))
    own = np.arange(wins.shape[1])
    wins[:, own, own] = 0
    system = -wins * wins.transpose(0, 2, 1)
    system[:, own, own] = (wins**2).sum(axis=1)
    found = np.linalg.solve(system + 1, np.ones((len(wins), len(own), 1)))[..., 0].clip(1e-15)
    result = np.full(log_odds.shape[:2], np.log(np.finfo(float).tiny))
    result[:, live] = np.log(found / found.sum(axis=1, keepdims=True))
    return result


def fit_sigmoid(
    values: np.ndarray, positive: np.ndarray, count: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """Return a rising line ``(slope, intercept)`` from left-out decision values to log-odds.

    Platt's (1999) targets, which shrink towards 1/2 as a class's ``count`` falls, keep it finite
    for separated or rare classes.
    """
    n_positive, n_negative = count[positive].sum(), count[~positive].sum()
    target = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    weight = weight / weight.sum()
    mean = weight @ values
    spread = float(np.sqrt(weight @ (values - mean) ** 2)) or 1.0
    x, prior = (values - mean) / spread, weight @ target

    def log_loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        z = line[0] * x + line[1]
        error = weight * (expit(z) - target)
        return weight @ ((1 - target) * z - log_expit(z)), np.array([error @ x, error.sum()])

    start, options = [1.0, np.log(prior / (1 - prior))], {"gtol": 1e-10, "ftol": 1e-15}
    limits = [(1e-3, None), (None, None)]
    slope, intercept = minimize(log_loss, start, jac=True, bounds=limits, options=options).x
    return slope / spread, intercept - slope * mean / spread
