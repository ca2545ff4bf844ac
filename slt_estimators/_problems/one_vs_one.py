"""From one decision value for each class pair to votes, scores and probabilities.

Pairs ``(p, q)`` with ``p < q`` come in lexical order, and a positive value favours p. With only two
classes it favours q, as in ``SVC``.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from .expansion import Dot, Layout

#: Pairwise log-odds are cut off here, and probabilities there, so that coupling stays well posed.
_LARGEST_LOG_ODDS = 20
_LEAST_PROBABILITY = 1e-15


@cache
def class_pairs(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the second class of each pair."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def column_against(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return where a support vector keeps its coefficient against another class, as in ``SVC``."""
    return other - (own < other)


@dataclass(frozen=True)
class OneVsOneLayout(Layout):
    """Support vectors are grouped by class, and have a column against each other class."""

    class_sizes: np.ndarray

    def _segments(self) -> list[slice]:
        ends = [0, *self.class_sizes.cumsum().tolist()]
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    def combine(self, dot: Dot, coef: np.ndarray) -> np.ndarray:
        k = len(self.class_sizes)
        p, q = class_pairs(k)
        sums = np.concatenate([dot(part, coef[part]) for part in self._segments()], axis=1)
        from_first = sums.take(p * (k - 1) + column_against(p, q), axis=1)
        from_second = sums.take(q * (k - 1) + column_against(q, p), axis=1)
        return from_first + from_second

    def columns(self, coef: np.ndarray) -> np.ndarray:
        segments = self._segments()
        first, second = class_pairs(len(self.class_sizes))
        full = np.zeros((len(coef), len(first)))
        for column, p, q in zip(full.T, first, second, strict=True):
            column[segments[p]] = coef[segments[p], q - 1]
            column[segments[q]] = coef[segments[q], p]
        return full


def layout_for(class_sizes: np.ndarray) -> Layout:
    return Layout() if len(class_sizes) == 2 else OneVsOneLayout(class_sizes)


@dataclass(frozen=True)
class Voting:
    """How the pairs' values f, of shape (n, n_pairs), decide among k classes.

    Attributes
    ----------
    is_live : ndarray of shape (k,)
        Which classes had weight.
    break_ties : bool
        Whether `winners` follows `scores`, or the plain vote.
    prob_a, prob_b : ndarray of shape (n_pairs,)
        ``SVC``'s ``probA_`` and ``probB_``. Empty without probabilities.
    """

    is_live: np.ndarray
    break_ties: bool
    prob_a: np.ndarray
    prob_b: np.ndarray

    @property
    def is_calibrated(self) -> bool:
        return self.prob_a.size > 0

    @property
    def width(self) -> int:
        """The numbers that are held for each row."""
        return 4 * len(self.is_live) ** 2

    def _leads(self, f: np.ndarray) -> np.ndarray:
        """Return each class's lead over each other, of shape (n, k, k)."""
        k = len(self.is_live)
        first, second = class_pairs(k)
        leads = np.zeros((len(f), k, k))
        leads[:, first, second] = f
        return leads - leads.transpose(0, 2, 1)

    def scores(self, f: np.ndarray) -> np.ndarray:
        """Return the ``"ovr"`` scores: as ``SVC``'s, or log-odds or log-probabilities."""
        if len(self.is_live) == 2:
            return self.prob_b - self.prob_a * f[:, 0] if self.is_calibrated else f[:, 0]
        if self.is_calibrated:
            return _couple(self._leads(-self.prob_a * f - self.prob_b), self.is_live)
        leads = self._leads(f)
        total_lead = leads.sum(axis=2)
        return (leads > 0).sum(axis=2) + total_lead / (3 * (abs(total_lead) + 1))

    def winners(self, f: np.ndarray) -> np.ndarray:
        """Return the position of each row's class."""
        if len(self.is_live) == 2:
            scores = self.scores(f) if self.break_ties else f[:, 0]
            return (scores > 0).astype(np.intp)
        scores = self.scores(f) if self.break_ties else (self._leads(f) > 0).sum(axis=2)
        return scores.argmax(axis=1)


def _couple(log_odds: np.ndarray, is_live: np.ndarray) -> np.ndarray:
    """Return log-probabilities, by the second method of Wu, Lin and Weng (2004).

    With r the pairwise probabilities, p minimises ``sum (r_ji p_i - r_ij p_j)^2`` on the simplex.
    Classes that are not live get the smallest positive probability.
    """
    r = expit(log_odds[:, is_live][:, :, is_live].clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
    own = np.arange(r.shape[1])
    r[:, own, own] = 0
    system = -r * r.transpose(0, 2, 1)
    system[:, own, own] = (r**2).sum(axis=1)
    p = np.linalg.solve(system + 1, np.ones((len(r), len(own), 1)))[..., 0].clip(_LEAST_PROBABILITY)
    result = np.full(log_odds.shape[:2], np.log(np.finfo(float).tiny))
    result[:, is_live] = np.log(p / p.sum(axis=1, keepdims=True))
    return result
