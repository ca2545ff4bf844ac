"""What can be promised of a threshold, and the most useful threshold that keeps each promise.

A row is *picked* if its score is above the threshold: flagged as positive, or answered. It is
*good* if it should be: it is positive, or its answer is right.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import beta

from .._runtime.linalg import ROUNDING


class Share(NamedTuple):
    """``hits`` rows out of ``total``, at each threshold. Given the total, hits are binomial."""

    hits: np.ndarray
    total: np.ndarray

    @property
    def measured(self) -> np.ndarray:
        return self.hits / np.where(self.total > 0, self.total, 1)

    def least(self, confidence: float) -> np.ndarray:
        """Return Clopper and Pearson's lower bound."""
        low = beta.ppf(1 - confidence, np.maximum(self.hits, 1), self.total - self.hits + 1)
        return np.where(self.hits > 0, low, 0.0)


@dataclass(frozen=True)
class Scored:
    """Rows that the model did not see. Only a guess may weight them."""

    scores: np.ndarray
    is_good: np.ndarray
    subgroup: np.ndarray
    weight: np.ndarray | None = None

    def among(self, rows: np.ndarray) -> Scored:
        weight = None if self.weight is None else self.weight[rows]
        return Scored(self.scores[rows], self.is_good[rows], self.subgroup[rows], weight)

    def thresholds(self) -> np.ndarray:
        """Return one just below each score, and one above all, in descending order."""
        values = np.unique(self.scores)[::-1]
        return np.r_[above(values[:1]), -above(-values)]

    def picked(self, thresholds: np.ndarray) -> Share:
        order = self.scores.argsort()
        weight = np.ones(len(order), dtype=int) if self.weight is None else self.weight[order]
        below = np.append(0, weight.cumsum())
        places = np.searchsorted(self.scores[order], thresholds, side="right")
        return Share(below[-1] - below[places], np.full(len(thresholds), below[-1]))

    def recall(self, thresholds: np.ndarray) -> Share:
        return self.among(self.is_good).picked(thresholds)

    def specificity(self, thresholds: np.ndarray) -> Share:
        false_alarms, total = self.among(~self.is_good).picked(thresholds)
        return Share(total - false_alarms, total)

    def precision(self, thresholds: np.ndarray) -> Share:
        return Share(self.recall(thresholds).hits, self.picked(thresholds).hits)


def above(scores: np.ndarray) -> np.ndarray:
    return scores + ROUNDING * (1 + abs(scores))


class PromisedMetric(NamedTuple):
    """One kind of promise.

    Attributes
    ----------
    share, use : callable
        What is promised, and what is to be as large as the promise allows.
    use_name : str
    is_good : bool
        Whether it takes good rows to prove it, or the others.
    adjective : str
        What those rows are called.
    in_order : callable or None
        For a share that is monotone in the threshold, the order statistics to test, from the safest
        on. For any other, some rows are spent on planning the tests.
    """

    share: Callable[[Scored, np.ndarray], Share]
    use: Callable[[Scored, np.ndarray], Share]
    use_name: str
    is_good: bool
    adjective: str
    in_order: Callable[[np.ndarray], np.ndarray] | None = None


PROMISES = {
    "recall": PromisedMetric(
        Scored.recall,
        Scored.specificity,
        "specificity",
        True,
        "positive ",
        lambda scores: -above(-scores),
    ),
    "precision": PromisedMetric(Scored.precision, Scored.recall, "recall", True, ""),
    "specificity": PromisedMetric(
        Scored.specificity,
        Scored.recall,
        "recall",
        False,
        "negative ",
        lambda scores: above(scores[::-1]),
    ),
    "accuracy": PromisedMetric(Scored.precision, Scored.picked, "share of rows answered", True, ""),
}


@dataclass(frozen=True)
class Promise:
    """That a share is at least ``level`` in each of ``subgroups``, with this confidence.

    A false promise needs a wrong pass in the one subgroup where it is false. So each is tested at
    the full confidence, which is an intersection-union test.
    """

    metric: PromisedMetric
    level: float
    confidence: float
    subgroups: Sequence[int] = (0,)

    @property
    def fewest_rows(self) -> int:
        """The number of rows that prove it, if there is no error among them."""
        return math.ceil(math.log(1 - self.confidence) / math.log(self.level))

    def shares(self, rows: Scored, thresholds: np.ndarray) -> Share:
        """Return what is promised, with a row for each subgroup."""
        own = (rows.among(rows.subgroup == each) for each in self.subgroups)
        return Share(*np.stack([self.metric.share(each, thresholds) for each in own], axis=1))

    def witnesses(self, rows: Scored, is_for_planning: np.ndarray, n_subgroups: int) -> np.ndarray:
        """Count the rows of each subgroup that could prove it."""
        is_tested = ~is_for_planning | (self.metric.in_order is not None)
        is_witness = is_tested & (rows.is_good == self.metric.is_good)
        return np.bincount(rows.subgroup[is_witness], minlength=n_subgroups)

    def certify(self, rows: Scored, is_for_planning: np.ndarray) -> tuple[float, int] | None:
        """Return the most useful threshold that keeps the promise, and the subgroup that set it.

        Tests in a fixed order, which stop at the first failure, need no union bound.
        """
        if self.metric.in_order is None:
            # The highest thresholds pick too few rows to pass, so start where a pass is likeliest.
            planning, rows = rows.among(is_for_planning), rows.among(~is_for_planning)
            thresholds = np.append(planning.thresholds(), -np.inf)
            start = self.shares(planning, thresholds).least(self.confidence).min(axis=0).argmax()
            thresholds = thresholds[start:]
        else:
            scores = rows.scores[rows.is_good == self.metric.is_good]
            thresholds = self.metric.in_order(np.unique(scores))
        least = self.shares(rows, thresholds).least(self.confidence)
        n_passed = int(np.logical_and.accumulate(least.min(axis=0) >= self.level).sum())
        if not n_passed:
            return None
        weakest = least[:, min(n_passed, len(thresholds) - 1)].argmin()
        return float(thresholds[n_passed - 1]), self.subgroups[int(weakest)]

    def guess(self, rows: Scored) -> float:
        """Return the most useful threshold that these rows agree with, or else the nearest."""
        thresholds = rows.thresholds()
        reached = np.minimum(self.shares(rows, thresholds).measured.min(axis=0), self.level)
        use = self.metric.use(rows, thresholds).measured
        return float(thresholds[np.lexsort([use, reached])[-1]])

    def shortfall(self, rows: Scored, units: str) -> str:
        """Say whether more data or a better model is needed. Each group has given one row."""
        share = self.shares(rows, rows.thresholds())
        is_enough = share.total.min(axis=0) >= self.fewest_rows
        if not is_enough.any():
            return (
                f"it takes at least {self.fewest_rows:,} {self.metric.adjective}{units} among the "
                f"held-out ones, and there are {share.total.max():,}. More {units} are needed."
            )
        best = share.measured.min(axis=0)[is_enough].max()
        if best > self.level:
            return f"the held-out {units} agree, but are too few to prove it. Use more {units}."
        return (
            f"the best on enough held-out {units} is {best:.1%}. "
            "A better model is needed, or a lower at_least."
        )
