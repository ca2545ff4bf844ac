"""How a classifier's outputs f, of shape (n, n_outputs), decide among its classes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, log_softmax

from ..._gram.outputs import IsClear


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    """Return a column for each class, given calibrated scores."""
    return scores if scores.ndim == 2 else log_expit(np.column_stack([-scores, scores]))


class DecisionRule(ABC):
    """``is_live``, of shape (n_classes,), marks the classes that had weight."""

    is_live: np.ndarray

    @property
    @abstractmethod
    def is_calibrated(self) -> bool:
        """Whether the scores are log-odds, or for more than two classes log-probabilities."""

    @abstractmethod
    def uncalibrated(self) -> DecisionRule:
        """Return the rule of the same outputs without probabilities."""

    @abstractmethod
    def scores(self, f: np.ndarray) -> np.ndarray:
        """Return one score for two classes, positive for the second, or else one for each."""

    @abstractmethod
    def winners(self, f: np.ndarray) -> np.ndarray:
        """Return the position of each row's class."""

    @abstractmethod
    def linear_part(self, changes: np.ndarray) -> np.ndarray:
        """Return how changes in f move the scores, before any vote or softmax."""

    @property
    def width(self) -> int:
        """The numbers that are held for each row."""
        return 0

    @property
    def screen(self) -> IsClear | None:
        """What marks the rows whose winner a rough f settles, if any are."""
        return None


#: A class without weight scores this far below the worst of the others: a probability of 0.
BELOW_ALL = 1000.0


@dataclass(frozen=True)
class Link(DecisionRule):
    """One output for each class, or one for two classes.

    Attributes
    ----------
    is_live : ndarray of shape (n_classes,)
    slope : float or None
        With a calibration, ``slope * f + offsets`` are log-odds, or unnormalised log-probabilities.
    offsets : ndarray of shape (n_outputs,) or None
    """

    is_live: np.ndarray
    slope: float | None = None
    offsets: np.ndarray | None = None

    @property
    def is_calibrated(self) -> bool:
        return self.slope is not None

    def uncalibrated(self) -> Link:
        return Link(self.is_live)

    def scores(self, f: np.ndarray) -> np.ndarray:
        scores = f if self.slope is None else self.slope * f + self.offsets
        if len(self.is_live) == 2:
            return scores[:, 0]
        if not self.is_live.all():
            floor = scores[:, self.is_live].min(axis=1, keepdims=True) - BELOW_ALL
            scores = np.where(self.is_live, scores, floor)
        return scores if self.slope is None else log_softmax(scores, axis=1)

    def linear_part(self, changes: np.ndarray) -> np.ndarray:
        return changes if self.slope is None else self.slope * changes

    def winners(self, f: np.ndarray) -> np.ndarray:
        scores = self.scores(f)
        return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def of_own_classes(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return scores * (2 * labels - 1) if scores.ndim == 1 else scores[np.arange(len(labels)), labels]
