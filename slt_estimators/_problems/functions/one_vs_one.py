"""From one decision value for each class pair to votes, scores and probabilities.

Pairs ``(p, q)`` with ``p < q`` come in lexical order, and a positive value favours p. With only two
classes it favours q, as in ``SVC``.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from ..._gram.outputs import IsClear
from ..._native import core
from ..._native.operands import Routing
from .decisions import DecisionRule

#: Pairwise log odds are clipped to this size, so that the linear system that couples them is not
#: singular.
LARGEST_LOG_ODDS = 20
#: Coupled probabilities are held above this, so that their logarithms are finite.
LEAST_PROBABILITY = 1e-15


@cache
def class_pairs(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the second class of each pair."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def column_against(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return where a support vector keeps its coefficient against another class, as in ``SVC``."""
    return other - (own < other)


@cache
def pair_of_column(n_classes: int) -> np.ndarray:
    """Return the pair that each class is in with each other, laid out as by `column_against`."""
    first, second = class_pairs(n_classes)
    pairs = np.empty((n_classes, n_classes - 1), dtype=np.intp)
    pairs[first, column_against(first, second)] = np.arange(len(first))
    pairs[second, column_against(second, first)] = np.arange(len(first))
    return pairs


def pair_routing(class_sizes: np.ndarray) -> Routing | None:
    """Support vectors are grouped by class, and have a column against each other class."""
    k = len(class_sizes)
    if k == 2:
        return None
    return Routing(class_sizes.cumsum(dtype=np.intp), pair_of_column(k), k * (k - 1) // 2)


@dataclass(frozen=True)
class Voting(DecisionRule):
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

    def uncalibrated(self) -> Voting:
        return Voting(self.is_live, self.break_ties, np.empty(0), np.empty(0))

    @property
    def width(self) -> int:
        return (4 if self.is_calibrated else 1) * len(self.is_live) ** 2

    @property
    def screen(self) -> IsClear | None:
        return None if self.is_calibrated else self.is_clear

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
        votes, total_lead = self._tally(f)
        return (votes + total_lead / (3 * (abs(total_lead) + 1))).T.copy()

    def linear_part(self, changes: np.ndarray) -> np.ndarray:
        """For more than two classes, that is each one's mean lead over the others."""
        k = len(self.is_live)
        changes = -self.prob_a * changes if self.is_calibrated else changes
        return changes if k == 2 else self._leads(changes).sum(axis=2) / (k - 1)

    def _tally(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return core.tally(np.ascontiguousarray(f.T), len(self.is_live))

    def winners(self, f: np.ndarray) -> np.ndarray:
        if len(self.is_live) == 2:
            scores = self.scores(f) if self.break_ties else f[:, 0]
            return (scores > 0).astype(np.intp)
        scores = self.scores(f) if self.break_ties else self._tally(f)[0].T
        return scores.argmax(axis=1)

    def is_clear(self, f: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Mark the rows in which one class wins all its pairs, by more than each pair's error."""
        k = len(self.is_live)
        if k == 2:
            return abs(f[:, 0]) > errors[:, 0]
        votes, _ = self._tally(f)
        pairs = pair_of_column(k)[votes.argmax(axis=0)]
        is_beyond_error = np.take_along_axis(abs(f) > errors, pairs, axis=1)
        return (votes.max(axis=0) == k - 1) & is_beyond_error.all(axis=1)


def _couple(log_odds: np.ndarray, is_live: np.ndarray) -> np.ndarray:
    """Return log-probabilities, by the second method of Wu, Lin and Weng (2004).

    With r the pairwise probabilities, p minimises ``sum (r_ji p_i - r_ij p_j)^2`` on the simplex.
    Classes that are not live get the smallest positive probability.
    """
    r = expit(log_odds[:, is_live][:, :, is_live].clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
    own = np.arange(r.shape[1])
    r[:, own, own] = 0
    system = -r * r.transpose(0, 2, 1)
    system[:, own, own] = (r**2).sum(axis=1)
    p = np.linalg.solve(system + 1, np.ones((len(r), len(own), 1)))[..., 0].clip(LEAST_PROBABILITY)
    result = np.full(log_odds.shape[:2], np.log(np.finfo(float).tiny))
    result[:, is_live] = np.log(p / p.sum(axis=1, keepdims=True))
    return result
