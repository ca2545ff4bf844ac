"""Bounds that hold for every member of a class of known capacity."""

from __future__ import annotations

import math

from scipy.special import xlogy

from .._checks import check_integer, check_positive, invalid_parameter
from ._result import RiskBound, check_share, failure_probability, proved


def log_growth_of(vc_dimension: float, n_samples: int) -> float:
    """Return Sauer's bound ``h (ln(2n / h) + 1)`` on the log of the labellings of 2n points.

    Past ``h = 2n`` that formula falls, so it is infinite here from ``h = n``, where it is vacuous.
    """
    if not vc_dimension >= 0:
        raise invalid_parameter("vc_dimension", vc_dimension, "a number >= 0")
    if vc_dimension >= n_samples:
        return math.inf
    return float(vc_dimension - xlogy(vc_dimension, vc_dimension / (2 * n_samples)))


def _two_sides(risk: float, n: int, growth: float, delta: float) -> tuple[float, float]:
    width = 4 * (growth + math.log(4 / delta)) / n
    return risk - math.sqrt(width) / 2, risk + width / 2 * (1 + math.sqrt(1 + 4 * risk / width))


def vc_bound(
    empirical_risk: float,
    n_samples: int,
    vc_dimension: float | None = None,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
    *,
    log_growth: float | None = None,
) -> RiskBound:
    """Vapnik and Chervonenkis's two-sided bound on an error rate, as Pednault gives it.

    ``r - sqrt(E) / 2 <= R <= r + (E / 2) (1 + sqrt(1 + 4 r / E))``, where
    ``E = 4 (G + ln(4 / delta)) / n`` and ``G = h (ln(2n / h) + 1)``.

    Parameters
    ----------
    empirical_risk : float
        The training error r.
    n_samples : int
    vc_dimension : float
        h. The bound is 1 if ``h >= n``.
    log_growth : float, optional
        G itself, in place of h: see `tree_log_growth` and `relu_log_growth`.

    Examples
    --------
    >>> from slt_estimators.bounds import vc_bound
    >>> round(vc_bound(0.1, 1000, 10).upper, 3)
    0.447
    """
    check_share("empirical_risk", empirical_risk, 1, n_samples)
    if vc_dimension is not None and log_growth is None:
        log_growth = log_growth_of(vc_dimension, n_samples)
    elif vc_dimension is not None or log_growth is None or not log_growth >= 0:
        raise ValueError("Give either vc_dimension or log_growth, as a number >= 0.")
    delta = failure_probability(confidence_level, n_candidates)
    lower, upper = _two_sides(empirical_risk, n_samples, log_growth, delta)
    return proved("vc", upper, empirical_risk, confidence_level, lower=lower)


def bounded_loss_bound(
    empirical_risk: float,
    n_samples: int,
    vc_dimension: float,
    max_loss: float = 1.0,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
) -> RiskBound:
    """Vapnik's bound for a loss in ``[0, B]``: B times `vc_bound` of ``r / B``.

    ``vc_dimension`` is that of the sets ``{loss > t}``, not a count of parameters, and
    ``max_loss``, B, must be fixed in advance.
    """
    check_positive("max_loss", max_loss)
    check_share("empirical_risk", empirical_risk, max_loss, n_samples)
    unit = vc_bound(
        empirical_risk / max_loss, n_samples, vc_dimension, confidence_level, n_candidates
    )
    upper = max_loss * unit.upper
    lower = max_loss * unit.lower
    return proved("vc", upper, empirical_risk, confidence_level, lower=lower, max_loss=max_loss)


def regression_factor(n_samples: int, degrees_of_freedom: float) -> float:
    """Vapnik's factor on a training mean squared error. An estimate, not a bound.

    ``1 / (1 - sqrt(p - p ln p + ln(n) / (2n)))`` with ``p = df / n``, in Cherkassky's practical
    form. It is infinite where the denominator is not positive.
    """
    check_integer("n_samples", n_samples, 1)
    check_positive("degrees_of_freedom", degrees_of_freedom, or_zero=True)
    p = min(degrees_of_freedom / n_samples, 1.0)
    denominator = 1 - math.sqrt(p - xlogy(p, p) + math.log(n_samples) / (2 * n_samples))
    return 1 / denominator if denominator > 0 else math.inf
