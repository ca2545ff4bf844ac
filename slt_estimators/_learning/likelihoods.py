"""How targets, classes and counts become normal observations of a Gaussian process.

Where a row's likelihood is not normal, a normal *site* stands in for it, which `update` refines.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import nnls
from scipy.special import expit, log_ndtr, softmax

from .._fences import Fences
from .._problems.losses.tweedie import Tweedie
from .evidence import Evidence, Observations

#: Weights act as precisions. Each is clipped to within this factor of their mean.
_WEIGHT_RANGE = 30.0
#: A site moves this share of the way to its update, since all of a batch's sites move at once.
_DAMPING = 0.7
#: A row far on its own side of the boundary says next to nothing. Its site keeps this precision, so
#: that its variance stays finite.
_LEAST_PRECISION = 1e-6
#: A site takes away at most this share of its row's variance, to stay finite.
_MOST_SHRINKAGE = 0.95
#: The variance of the normal noise on each class's function. With this, the largest wins about as
#: often as the softmax says, so the kernel comes out in the units of a logistic machine.
_CLASS_NOISE = 1.25**2
#: Gauss-Hermite quadrature over a row's posterior, or over the noise of its own class.
_NODES, _NODE_WEIGHTS = hermegauss(12)
#: At most this many of the commonest classes get a function, so that memory does not grow with the
#: rest.
_MOST_CLASSES = 128
#: A row has one precision for all classes. With more classes than this, that understates the
#: precision of its own class so much that the sites oscillate. Least squares then learns the better
#: kernel.
_MOST_CLASSES_WITH_SITES = 8
#: The factor that turns a kernel from least squares, in units of the noise, into one for log odds.
_LOG_ODDS_PER_NOISE = 10.0
#: Newton's steps to the mode of a row's posterior. Each moves it by 1 at most.
_STEPS_TO_MODE = 8
#: A log mean is taken to lie within this of the log of the mean of all.
_WIDEST_LOG_RATE = 20.0
#: Quadrature may find a posterior narrower than the curvature at its mode says, by this factor.
_MOST_NARROWING = 10.0
#: A row's noise is at least this share of what it was before any learning, to stay above 0.
_LEAST_DISPERSION = 1e-6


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
    factor : float
        What turns the kernel on Y into the one that suits a machine's default penalty.
    class_share : ndarray of shape (n,)
        The share of all rows that are in each row's class, or 1 where there are no classes.
    n_informative : int
        The rows that say most of the function: all, or those outside the commonest class.
    """

    has_sites = False

    def __init__(self, Y: np.ndarray, weight: np.ndarray) -> None:
        self.Y = Y
        self.precision = (weight / weight.mean()).clip(1 / _WEIGHT_RANGE, _WEIGHT_RANGE)
        self.strength = math.sqrt(Y.shape[1])
        self.factor = 1 / weight.mean()
        self.class_share = np.ones(len(Y))
        self.n_informative = len(Y)

    def observations(self, rows: np.ndarray) -> Observations:
        return Observations(self.Y[rows], self.precision[rows])

    def for_least_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """Return targets in the units of Y, and their weights."""
        return self.Y, self.precision

    def update(self, rows: np.ndarray, evidence: Evidence) -> None:
        """Take note of the posterior on a batch."""

    def kernel_factor(self) -> float:
        """Return `factor`, as far as learning has told."""
        return self.factor

    def multiple(self, rows: np.ndarray) -> float:
        """Return how many times as much all the rows tell as these do."""
        return len(self.Y) / len(rows)


class Classes(Gaussian, ABC):
    """Classes, by expectation propagation (Minka, 2001).

    Unlike targets of 0 and 1, that does not make the kernel pay for rows that lie far on their own
    side. A row's functions share one precision, so that one factorisation serves them all.
    """

    has_sites = True

    def __init__(
        self, Y: np.ndarray, weight: np.ndarray, class_share: np.ndarray, log_prior: np.ndarray
    ) -> None:
        super().__init__(Y, weight)
        self.n_free = max(Y.shape[1] - 1, 1)
        self.strength = math.sqrt(self.n_free)
        self.class_share = class_share
        n = len(Y)
        self.n_informative = round(n * (1 - class_share.max()))
        self._site_precision, self._site_shift = self._sites(
            Y, np.tile(log_prior, (n, 1)), np.ones(n)
        )

    @abstractmethod
    def derivatives(
        self, Y: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient in the mean of each row's log probability, and its mean curvature."""

    def _sites(
        self, Y: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the precisions, and the precisions times the means."""
        slope, curvature = self.derivatives(Y, mean, variance)
        curvature = np.maximum(curvature, _LEAST_PRECISION)
        precision = curvature / (1 - np.minimum(curvature * variance, _MOST_SHRINKAGE))
        return precision, precision[:, None] * (mean + slope / curvature[:, None])

    def observations(self, rows: np.ndarray) -> Observations:
        own = self._site_precision[rows]
        means = self._site_shift[rows] / own[:, None]
        return Observations(means, own * self.precision[rows], n_absolute=self.n_free)

    def update(self, rows: np.ndarray, evidence: Evidence) -> None:
        """Match the moments of each row's cavity, which is its leave-one-out posterior."""
        precision, shift = self._sites(self.Y[rows], *evidence.left_out())
        self._site_precision[rows] += _DAMPING * (precision - self._site_precision[rows])
        self._site_shift[rows] += _DAMPING * (shift - self._site_shift[rows])

    def multiple(self, rows: np.ndarray) -> float:
        """A row tells more the rarer its class, and a batch may hold most of the rare ones."""
        surprise = 1 - self.class_share
        return float(np.clip(surprise.sum() / surprise[rows].sum(), 1, super().multiple(rows)))


class Logit(Classes):
    """Two classes, whose log odds are one function. Y is one column of 1 and 0."""

    def __init__(self, Y: np.ndarray, weight: np.ndarray) -> None:
        share = Y.mean()
        class_share = np.where(Y[:, 0], share, 1 - share)
        super().__init__(Y, weight, class_share, np.log([share / (1 - share)]))

    def derivatives(
        self, Y: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Uncertainty about the log odds about equals a flatter logistic curve (MacKay, 1992)."""
        spread = np.sqrt(1 + math.pi / 8 * variance)[:, None]
        p = expit(mean / spread)
        return (Y - p) / spread, (p * (1 - p) / spread**2)[:, 0]


class MultinomialProbit(Classes):
    """More classes, as the largest of their functions plus noise. Y marks each row's class."""

    def __init__(self, Y: np.ndarray, weight: np.ndarray) -> None:
        shares = Y.mean(axis=0)
        super().__init__(Y, weight, Y @ shares, np.log(shares))

    def derivatives(
        self, Y: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Given the noise of its own class, a row beats each other class independently."""
        spread = np.sqrt(_CLASS_NOISE + variance)[:, None]
        leads = ((mean * Y).sum(axis=1, keepdims=True) - mean) / spread
        is_other = 1 - Y
        log_wins = np.transpose([(log_ndtr(leads + u) * is_other).sum(axis=1) for u in _NODES])
        posterior = softmax(log_wins + np.log(_NODE_WEIGHTS), axis=1)
        mean_hazard = np.zeros(Y.shape)
        second = np.zeros(len(Y))  # the Laplacian of the probability, over the probability
        for u, share in zip(_NODES, posterior.T, strict=True):
            z = leads + u
            hazard = _hazard(z) * is_other
            mean_hazard += share[:, None] * hazard
            second += share * (hazard.sum(axis=1) ** 2 - (hazard * (hazard + 2 * z)).sum(axis=1))
        slope = Y * mean_hazard.sum(axis=1, keepdims=True) - mean_hazard
        curvature = ((slope**2).sum(axis=1) - second) / self.n_free
        return slope / spread, curvature / spread[:, 0] ** 2


def _hazard(z: np.ndarray) -> np.ndarray:
    """Return the normal density over the normal distribution function."""
    return np.exp(-(z**2) / 2 - log_ndtr(z)) / math.sqrt(2 * math.pi)


class QuasiTweedie(Gaussian):
    """Amounts, by expectation propagation on the Tweedie loss. The function is the log mean.

    A row's *information* is the mean curvature of its loss, ``c = exposure * mean^(2 - power)``.
    The loss's slope then has the variance ``c * dispersion``, where the dispersion is
    ``phi + kappa * c``. Its second part is overdispersion, which real counts have. A kernel would
    otherwise learn that as a signal which no two rows share.

    Each row's loss is divided by its dispersion. A row with little exposure has a nearly flat loss,
    and so says next to nothing, either of the function or of the noise.
    """

    has_sites = True

    def __init__(self, Y: np.ndarray, weight: np.ndarray, power: float) -> None:
        mean = float(np.average(Y[:, 0], weights=weight))
        self._amounts = Y / mean
        self._exposure = weight / weight.mean()
        self._loss = Tweedie(power)
        slopes = self._exposure[:, None] * (self._amounts - 1)
        super().__init__(slopes, weight)
        self.factor /= mean ** (2 - power)
        self._information = self._exposure.copy()
        self._squared_slopes = slopes[:, 0] ** 2
        self._least_phi = _LEAST_DISPERSION * float(self._squared_slopes.mean())
        self._phi, self._kappa = float(self._squared_slopes.mean()), 0.0
        n = len(Y)
        self._site_precision, self._site_shift = self._sites(np.arange(n), np.zeros(n), np.ones(n))

    def for_least_squares(self) -> tuple[np.ndarray, np.ndarray]:
        return self._amounts, self._exposure

    def _dispersion(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self._phi + self._kappa * self._information[rows]

    def _sites(
        self, rows: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the precisions, and those times the means, that match the posteriors' moments."""
        y = self._amounts[rows]
        weight = (self._exposure[rows] / self._dispersion(rows))[:, None]
        mean, variance = mean[:, None], variance.clip(_LEAST_PRECISION)[:, None]
        mode = mean
        for _ in range(_STEPS_TO_MODE):
            slope, curvature = self._loss.derivatives(y, mode)
            precision = weight * curvature.diagonal + 1 / variance
            mode = mode - ((weight * slope + (mode - mean) / variance) / precision).clip(-1, 1)
        f = mode + _NODES / np.sqrt(precision)
        losses = self._loss.values(y.repeat(len(_NODES), axis=0), f.reshape(-1, 1)).reshape(f.shape)
        log_density = _NODES**2 / 2 - weight * losses - (f - mean) ** 2 / (2 * variance)
        shares = softmax(log_density + np.log(_NODE_WEIGHTS), axis=1)
        centre = (shares * f).sum(axis=1, keepdims=True)
        spread = (shares * (f - centre) ** 2).sum(axis=1, keepdims=True)
        own = (1 / spread.clip(1 / (_MOST_NARROWING * precision)) - 1 / variance).clip(
            _LEAST_PRECISION
        )
        return own[:, 0], (own * centre + (centre - mean) / variance)[:, 0]

    def observations(self, rows: np.ndarray) -> Observations:
        precision = self._site_precision[rows]
        return Observations((self._site_shift[rows] / precision)[:, None], precision, n_absolute=1)

    def update(self, rows: np.ndarray, evidence: Evidence) -> None:
        """Measure the noise around each row's leave-one-out posterior, and match its site there."""
        log_mean, variance = evidence.left_out()
        log_mean = log_mean[:, 0].clip(-_WIDEST_LOG_RATE, _WIDEST_LOG_RATE)
        information = self._exposure[rows] * np.exp((2 - self._loss.power) * log_mean)
        self._information[rows] = information
        slopes = information * (self._amounts[rows, 0] / np.exp(log_mean) - 1)
        # The rest of a squared slope comes from the doubt about the function.
        noise_share = 1 / (1 + variance * information / self._dispersion(rows))
        self._squared_slopes[rows] = noise_share * slopes**2
        self._fit_dispersion()
        precision, shift = self._sites(rows, log_mean, variance)
        self._site_precision[rows] += _DAMPING * (precision - self._site_precision[rows])
        self._site_shift[rows] += _DAMPING * (shift - self._site_shift[rows])

    def _fit_dispersion(self) -> None:
        """Regress the squared slopes on their variance's two parts.

        Each is weighted by its own spread, which for a rare event is far above a normal one's.
        """
        c = self._information
        variance = c * self._dispersion()
        spread = np.sqrt(2 * variance**2 + self._phi**2 * variance)
        parts = np.column_stack([c, c**2]) / spread[:, None]
        (phi, self._kappa), _ = nnls(parts, self._squared_slopes / spread)
        self._phi = max(phi, self._least_phi)

    def kernel_factor(self) -> float:
        """The machine divides no row's loss by its dispersion, so the kernel is, by their mean."""
        return self.factor / float(np.average(self._dispersion(), weights=self._information))


def within_fences(Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw outliers in to their fences, and standardise the targets that vary.

    Returns those, and the standard deviation that each target then had.
    """
    varies = Y.min(axis=0) < Y.max(axis=0)
    fences = Fences.around(Y[:, varies], np.ones(len(Y)))
    with np.errstate(over="ignore"):
        Y = ((Y[:, varies] - fences.median) / fences.distance).clip(-1, 1)
    spreads = np.zeros(len(varies))
    spreads[varies] = fences.distance * Y.std(axis=0)
    return (Y - Y.mean(axis=0)) / Y.std(axis=0), spreads


def for_targets(Y: np.ndarray, weight: np.ndarray) -> Gaussian:
    return Gaussian(within_fences(Y)[0], weight)


def for_classes(labels: np.ndarray, weight: np.ndarray) -> Gaussian:
    """The classes beyond the commonest count as one."""
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    places = np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MOST_CLASSES)[labels]
    if len(counts) == 2:
        return Logit(places[:, None].astype(float), weight)
    indicators = (places[:, None] == np.arange(places.max() + 1)).astype(float)
    if len(counts) <= _MOST_CLASSES_WITH_SITES:
        return MultinomialProbit(indicators, weight)
    least_squares = Gaussian(indicators, weight)
    least_squares.factor *= _LOG_ODDS_PER_NOISE
    return least_squares
