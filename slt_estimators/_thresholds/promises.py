"""What can be promised of a threshold, and the most useful threshold that keeps each promise.

A row is *picked* if its score is above the threshold: flagged as positive, or answered. It is
*good* if it should be: it is positive, or its answer is right.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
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
    weight: np.ndarray | None = None

    def among(self, rows: np.ndarray) -> Scored:
        weight = None if self.weight is None else self.weight[rows]
        return Scored(self.scores[rows], self.is_good[rows], weight)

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


@dataclass(frozen=True)
class Promise(ABC):
    """That a share is at least ``level``, with this confidence."""

    level: float
    confidence: float

    #: What is given up for it, and which rows it is a share of.
    use_name = ""
    adjective = ""

    @abstractmethod
    def share(self, rows: Scored, thresholds: np.ndarray) -> Share:
        """Return what is promised."""

    @abstractmethod
    def use(self, rows: Scored, thresholds: np.ndarray) -> Share:
        """Return what is to be as large as the promise allows."""

    @abstractmethod
    def certify(self, rows: Scored, is_for_planning: np.ndarray) -> float | None:
        """Return the most useful threshold that keeps the promise, or None."""

    @property
    def fewest_rows(self) -> int:
        """The number of rows that prove it, if there is no error among them."""
        return math.ceil(math.log(1 - self.confidence) / math.log(self.level))

    def _passes(self, rows: Scored, thresholds: np.ndarray) -> np.ndarray:
        return self.share(rows, thresholds).least(self.confidence) >= self.level

    def _last_to_pass(self, rows: Scored, thresholds: np.ndarray) -> float | None:
        """Tests in a fixed order, which stop at the first failure, need no union bound."""
        n_passed = int(np.logical_and.accumulate(self._passes(rows, thresholds)).sum())
        return float(thresholds[n_passed - 1]) if n_passed else None

    def guess(self, rows: Scored) -> float:
        """Return the most useful threshold that these rows agree with, or else the nearest."""
        thresholds = rows.thresholds()
        reached = np.minimum(self.share(rows, thresholds).measured, self.level)
        return float(thresholds[np.lexsort([self.use(rows, thresholds).measured, reached])[-1]])

    def shortfall(self, rows: Scored, are_groups: bool) -> str:
        """Say whether more data or a better model is needed. Each group has given one row."""
        units = "groups" if are_groups else "rows"
        share = self.share(rows, rows.thresholds())
        is_enough = share.total >= self.fewest_rows
        if not is_enough.any():
            return (
                f"it takes at least {self.fewest_rows:,} {self.adjective}{units} among the "
                f"held-out ones, and there are {share.total.max():,}. More {units} are needed."
            )
        best = share.measured[is_enough].max()
        if best > self.level:
            return f"the held-out {units} agree, but are too few to prove it. Use more {units}."
        return (
            f"the best on enough held-out {units} is {best:.1%}. "
            "A better model is needed, or a lower at_least."
        )


class Recall(Promise):
    """The threshold is an order statistic of the positive rows' scores."""

    use_name = "specificity"
    adjective = "positive "

    def share(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.recall(thresholds)

    def use(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.specificity(thresholds)

    def certify(self, rows: Scored, is_for_planning: np.ndarray) -> float | None:
        return self._last_to_pass(rows, -above(-np.unique(rows.scores[rows.is_good])))


class Specificity(Promise):
    """The threshold is an order statistic of the negative rows' scores."""

    use_name = "recall"
    adjective = "negative "

    def share(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.specificity(thresholds)

    def use(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.recall(thresholds)

    def certify(self, rows: Scored, is_for_planning: np.ndarray) -> float | None:
        return self._last_to_pass(rows, above(np.unique(rows.scores[~rows.is_good]))[::-1])


class Precision(Promise):
    """Precision need not fall with the threshold, so the thresholds to test are fixed first."""

    use_name = "recall"

    def share(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.precision(thresholds)

    def use(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.recall(thresholds)

    def certify(self, rows: Scored, is_for_planning: np.ndarray) -> float | None:
        """The highest thresholds pick too few rows to pass, so start where a pass is likeliest."""
        planning = rows.among(is_for_planning)
        thresholds = np.append(planning.thresholds(), -np.inf)
        start = np.argmax(self.share(planning, thresholds).least(self.confidence))
        return self._last_to_pass(rows.among(~is_for_planning), thresholds[start:])


class Accuracy(Precision):
    """The precision of picking the rows that are answered rightly."""

    use_name = "share of rows answered"

    def use(self, rows: Scored, thresholds: np.ndarray) -> Share:
        return rows.picked(thresholds)


PROMISES: dict[str, type[Recall | Specificity | Precision]] = {
    "recall": Recall,
    "precision": Precision,
    "specificity": Specificity,
    "accuracy": Accuracy,
}
