"""Bounds for kernel machines, from their training rows. The kernel must be positive definite.

An intercept b counts as the weight of a constant feature equal to 1. So with one, ``norm`` is
``sqrt(|w|^2 + b^2)``, and 1 is added to every ``K(x, x)``.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import betainc, betaln, log_ndtr, ndtr

from .._checks import check_integer, check_option, check_positive
from .._typing import ArrayLike
from ._result import (
    RiskBound,
    check_share,
    failure_probability,
    kl_inverse,
    last_true,
    lattice_weight,
    miss_rate,
    proved,
)


def _per_row(name: str, values: ArrayLike, ndim: int = 1) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if not 1 <= array.ndim <= ndim or not array.size or np.isnan(array).any():
        raise ValueError(f"{name} must hold numbers for each training row, and no NaN.")
    return array


def _rademacher_terms(j: int, trace: float, n: int, delta: float) -> tuple[float, float]:
    """The complexity of the ball of radius ``2^(j/4)``, and the deviation at its share of delta."""
    deviation = 3 * math.sqrt(math.log(2 * (j + 1) * (j + 2) / delta) / (2 * n))
    return 2 * 2 ** (j / 4) * math.sqrt(trace) / n, deviation


def rademacher_bound(
    margins: ArrayLike,
    norm: float,
    trace: float,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
) -> RiskBound:
    """The Rademacher margin bound on a binary error rate (Mohri, Rostamizadeh and Talwalkar).

    The least, over the radii ``A_j = 2^(j/4)``, of ``mean ramp(margins A_j / norm)
    + 2 A_j sqrt(trace) / n + 3 sqrt(ln(2 (j + 1) (j + 2) / delta) / (2n))``.

    Parameters
    ----------
    margins : array-like of shape (n_samples,)
        ``y f(x)`` on the training rows, for y of -1 and 1.
    norm, trace : float
        Of f, and of the Gram matrix.
    """
    margins = _per_row("margins", margins)
    best = 1.0
    check_positive("norm", norm, or_zero=True)
    check_positive("trace", trace, or_zero=True)
    delta = failure_probability(confidence_level, n_candidates)
    for j in range(2000 if norm else 0):
        terms = sum(_rademacher_terms(j, trace, len(margins), delta))
        if terms >= best:
            break
        best = min(best, (1 - margins * (2 ** (j / 4) / norm)).clip(0, 1).mean() + terms)
    return proved("rademacher", best, (margins <= 0).mean(), confidence_level)


def rademacher_regression_bound(
    residuals: ArrayLike,
    norm: float,
    trace: float,
    clip: float,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
    *,
    loss: str = "absolute",
) -> RiskBound:
    """The Rademacher bound on ``min(|y - f|, clip)``, or with ``loss="squared"`` on its square.

    ``r + 2 L A_j sqrt(trace) / n + 3 B sqrt(ln(2 (j + 1) (j + 2) / delta) / (2n))``, where L and B
    are the loss's Lipschitz constant and largest value, and ``A_j = 2^(j/4)`` is the first radius
    that holds f. ``clip`` must be fixed in advance. It says nothing of the unclipped error.
    """
    check_option("loss", loss, ("absolute", "squared"))
    check_positive("clip", clip)
    check_positive("norm", norm, or_zero=True)
    check_positive("trace", trace, or_zero=True)
    losses = np.minimum(abs(_per_row("residuals", residuals)), clip)
    power = 1 + (loss == "squared")
    j = math.ceil(4 * math.log2(max(norm, 1)))
    delta = failure_probability(confidence_level, n_candidates)
    complexity, deviation = _rademacher_terms(j, trace, len(losses), delta)
    risk = (losses**power).mean()
    top = clip**power
    upper = risk + power * top / clip * complexity + top * deviation
    return proved("rademacher", upper, risk, confidence_level, max_loss=top)


def compression_bound(
    n_support: int, n_samples: int, confidence_level: float = 0.95, n_candidates: float = 1
) -> RiskBound:
    """Campi and Garatti's (2023) bound for an SVM that its support vectors alone would rebuild.

    It is the root t in ``(s / n, 1)`` of ``delta binom.sf(s, n, t) = t n binom.pmf(s, n, t)``.

    Parameters
    ----------
    n_support : int
        s, the rows on or inside the margin of the exact optimum, or for regression on or outside
        its tube, with every copy counted. C and the kernel must not depend on the data.
    n_samples : int
    """
    check_integer("n_support", n_support, 0)
    check_share("n_support", n_support, n_samples, n_samples)
    s = n_support
    n = n_samples
    delta = failure_probability(confidence_level, n_candidates)
    log_choose = -math.log(n + 1) - betaln(s + 1, n - s + 1)

    def below_root(t: float) -> bool:
        log_right = math.log(n) + log_choose + (s + 1) * math.log(t) + (n - s) * math.log1p(-t)
        return delta * betainc(s + 1, n - s, t) <= math.exp(log_right)

    upper = 1.0 if s == n else last_true(lambda t: t < 1 and below_root(t), s / n)
    return proved("compression", upper, s / n, confidence_level)


def gibbs_bound(risk: float, divergence: float, n: int, delta: float) -> float:
    """Maurer's form of the PAC-Bayes bound, on the risk of a randomised model."""
    return kl_inverse(min(risk, 1.0), (divergence + math.log(2 * math.sqrt(n) / delta)) / n)


def gibbs_error(margins: np.ndarray, mu: float) -> float:
    """The chance that a model drawn around ``mu f / norm`` gets a row wrong in any class pair."""
    return float(-np.expm1(log_ndtr(mu * margins).reshape(len(margins), -1).sum(axis=1)).mean())


def gibbs_miss_rate(residuals: np.ndarray, std: np.ndarray, tolerance: float) -> float:
    std = np.maximum(std, 1e-150)
    return float(
        (ndtr((residuals - tolerance) / std) + ndtr((-residuals - tolerance) / std)).mean()
    )


def pac_bayes_bound(
    normalized_margins: ArrayLike,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
    *,
    n_machines: int = 1,
) -> RiskBound:
    """Langford and Shawe-Taylor's PAC-Bayes margin bound on an error rate.

    Twice the least, over mu, of the largest p with
    ``kl(mean Phi(-mu g), p) <= (mu^2 / 2 + ln(2 sqrt(n) / delta)) / n``. The factor 2 turns the
    bound on a randomised classifier into one on f.

    Parameters
    ----------
    normalized_margins : array-like of shape (n_samples,) or (n_samples, n_classes - 1)
        ``g = y f(x) / (norm sqrt(K(x, x)))``. With several classes, one against each other class.
    n_machines : int, default=1
        The number of class pairs.
    """
    margins = _per_row("normalized_margins", normalized_margins, 2)
    check_integer("n_machines", n_machines, 1)
    n = len(margins)
    delta = failure_probability(confidence_level, n_candidates)
    gibbs = min(
        gibbs_bound(gibbs_error(margins, mu), n_machines * mu**2 / 2, n, delta)
        for mu in np.geomspace(0.1, 300, 40)
    )
    risk = (margins.reshape(n, -1).min(axis=1) <= 0).mean()
    return proved("pac_bayes", 2 * gibbs, risk, confidence_level)


def pac_bayes_regression_bound(
    residuals: ArrayLike,
    variances: ArrayLike,
    norm: float,
    complexity: float,
    tolerance: float,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
) -> RiskBound:
    """The PAC-Bayes bound of Reeb et al. (2018) on a network's chance of missing by ``tolerance``.

    The prior is a Gaussian process of covariance ``s2 K``, and the divergence from it is
    ``(complexity + norm^2 / s2) / 2``. The amplitude s2 is the best power of 2 times
    ``tolerance^2``, and the bound allows for that choice.

    Parameters
    ----------
    residuals : array-like of shape (n_samples,)
    variances : array-like of shape (n_samples,)
        ``alpha H_ii``, for the hat matrix ``H = K (K + alpha I)^-1``.
    norm : float
    complexity : float
        ``sum ln(1 + e / alpha) - e / (e + alpha)`` over the eigenvalues e of K.
    tolerance : float
        Fixed in advance.
    """
    residuals = _per_row("residuals", residuals)
    variances = _per_row("variances", variances)
    check_positive("tolerance", tolerance)
    check_positive("norm", norm, or_zero=True)
    check_positive("complexity", complexity, or_zero=True)
    n = len(residuals)
    delta = failure_probability(confidence_level, n_candidates)

    def at(j: int) -> float:
        s2 = 2.0**j * tolerance**2
        risk = gibbs_miss_rate(residuals, np.sqrt(s2 * variances), tolerance)
        return gibbs_bound(risk, (complexity + norm**2 / s2) / 2, n, delta * lattice_weight(j))

    middle = round(-math.log2(max(variances.mean(), 1e-100)))
    gibbs = min(at(j) for j in range(middle - 16, middle + 2))
    bound = proved("pac_bayes", 2 * gibbs, (abs(residuals) > tolerance).mean(), confidence_level)
    return replace(bound, loss=miss_rate(tolerance), tolerance=tolerance)
