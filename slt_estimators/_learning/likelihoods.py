"""How targets and classes become observations of a Gaussian process."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_ndtr

from .._fences import Fences
from .evidence import Evidence, Observations

#: Weights act as precisions, relative to their mean, and no row counts for more or less than this.
_WEIGHT_RANGE = 30.0
#: A site moves this share of the way to its update, since all of a batch's sites move at once.
_DAMPING = 0.7
#: A row far on its own side says next to nothing. Its site keeps this much, to stay finite.
_LEAST_PRECISION = 1e-6
#: Sites start near where they settle under a prior of unit variance.
_FIRST_PRECISION = 0.4
_FIRST_MEAN = 1.5
#: Only so many of the commonest classes get a target, so that memory does not grow with the rest.
_MOST_CLASSES = 128


class Gaussian:
    """Targets with normal noise.

    Parameters
    ----------
    Y : ndarray of shape (n, n_targets)
    weight : ndarray of shape (n,)

    Attributes
    ----------
    strength : float
        The evidence of all the targets, as a multiple of that of one. They are seldom independent,
        so it is the square root of their number.
    """

    def __init__(self, Y: np.ndarray, weight: np.ndarray) -> None:
        self.Y = Y
        self.precision = (weight / weight.mean()).clip(1 / _WEIGHT_RANGE, _WEIGHT_RANGE)
        self.strength = math.sqrt(Y.shape[1])

    def draw(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Return the rows of a batch. They differ in Y, or else they would have no evidence."""
        rows = random.choice(len(self.Y), size, replace=False)
        if (self.Y[rows] == self.Y[rows[0]]).all():
            rows[0] = random.choice(np.flatnonzero((self.Y[rows[0]] != self.Y).any(axis=1)))
        return rows

    def observations(self, rows: np.ndarray) -> Observations:
        return Observations(self.Y[rows], self.precision[rows])

    def update(self, rows: np.ndarray, evidence: Evidence) -> None:
        """Take note of the posterior on a batch."""


class Probit(Gaussian):
    """Two classes, as the sign of the process plus unit noise. Y is one column of 1 and -1.

    Expectation propagation (Minka, 2001) stands a normal *site* in for each row. Unlike targets of
    1 and -1, that does not make the kernel pay for rows that lie far on their own side.
    """

    def __init__(self, Y: np.ndarray, weight: np.ndarray) -> None:
        super().__init__(Y, weight)
        self._site_precision = np.full(len(Y), _FIRST_PRECISION)
        self._site_shift = self._site_precision * _FIRST_MEAN * Y[:, 0]

    def observations(self, rows: np.ndarray) -> Observations:
        own = self._site_precision[rows]
        means = self._site_shift[rows] / own
        return Observations(means[:, None], own * self.precision[rows], is_absolute=True)

    def update(self, rows: np.ndarray, evidence: Evidence) -> None:
        """Match the moments of each row's cavity, which is its leave-one-out posterior."""
        seen = self.observations(rows)
        sign = self.Y[rows, 0]
        mean = seen.Y[:, 0] - evidence.coef[:, 0] / evidence.diagonal
        variance = np.maximum(1 / evidence.diagonal - 1 / seen.precision, 0)
        spread = np.sqrt(1 + variance)
        z = sign * mean / spread
        hazard = np.exp(-(z**2) / 2 - log_ndtr(z)) / math.sqrt(2 * math.pi)
        shrinkage = (hazard * (z + hazard)).clip(0, 1)
        precision = np.maximum(shrinkage / (1 + variance * (1 - shrinkage)), _LEAST_PRECISION)
        site_mean = mean + sign * spread / (z + hazard)
        self._site_precision[rows] += _DAMPING * (precision - self._site_precision[rows])
        self._site_shift[rows] += _DAMPING * (precision * site_mean - self._site_shift[rows])


def for_targets(Y: np.ndarray, weight: np.ndarray) -> Gaussian:
    """Outliers are drawn in to their fences, and each target that varies gets unit variance."""
    Y = Y[:, Y.min(axis=0) < Y.max(axis=0)]
    fences = Fences.around(Y, np.ones(len(Y)))
    with np.errstate(over="ignore"):
        Y = ((Y - fences.median) / fences.distance).clip(-1, 1)
    return Gaussian((Y - Y.mean(axis=0)) / Y.std(axis=0), weight)


def for_classes(labels: np.ndarray, weight: np.ndarray, in_one_batch: bool) -> Gaussian:
    """Classes are targets of 0 and 1, which share one factorisation, or else a probit.

    A probit's sites hold for the rows that they were matched among, so it needs a single batch.
    """
    classes, counts = np.unique(labels, return_counts=True)
    commonest = classes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]
    indicators = (labels[:, None] == commonest).astype(float)
    if len(classes) == 2:
        return (Probit if in_one_batch else Gaussian)(2 * indicators[:, :1] - 1, weight)
    return Gaussian(indicators, weight)
