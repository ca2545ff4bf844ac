"""Bounds for a finite set of models, from rows that none of them was fitted on."""

from __future__ import annotations

import math

from scipy.special import betainccinv, betaincinv

from .._checks import check_integer, check_option, check_positive
from ._result import RiskBound, check_share, failure_probability, kl_inverse, proved


def holdout_bound(
    n_errors: int, n_samples: int, confidence_level: float = 0.95, n_candidates: float = 1
) -> RiskBound:
    """Clopper and Pearson's exact binomial bound on an error rate.

    The rows must be drawn without looking at X or y, so not stratified. ``n_candidates`` is 1 if
    they chose nothing. Refitting on them voids the bound.

    Examples
    --------
    >>> from slt_estimators.bounds import holdout_bound
    >>> print(holdout_bound(0, 100))
    With 95% confidence, the error rate on new data like this is at most 3% (holdout bound).
    That assumes independent rows, none made up from others as by SMOTE.
    """
    check_integer("n_errors", n_errors, 0)
    check_share("n_errors", n_errors, n_samples, n_samples)
    delta = failure_probability(confidence_level, n_candidates)
    right = n_samples - n_errors
    upper = betainccinv(n_errors + 1, right, delta) if right else 1.0
    lower = betaincinv(n_errors, right + 1, delta) if n_errors else 0.0
    return proved("holdout", upper, n_errors / n_samples, confidence_level, lower=lower)


def holdout_loss_bound(
    empirical_risk: float,
    n_samples: int,
    max_loss: float = 1.0,
    confidence_level: float = 0.95,
    n_candidates: float = 1,
    *,
    inequality: str = "chernoff",
) -> RiskBound:
    """A bound on a loss in ``[0, B]``, under the conditions of `holdout_bound`.

    ``"hoeffding"`` gives ``r + B sqrt(ln(1 / delta) / (2n))``. ``"chernoff"``, which is never
    worse, gives the largest R with ``kl(r / B, R / B) <= ln(1 / delta) / n``.
    """
    check_positive("max_loss", max_loss)
    check_share("empirical_risk", empirical_risk, max_loss, n_samples)
    check_option("inequality", inequality, ("chernoff", "hoeffding"))
    budget = -math.log(failure_probability(confidence_level, n_candidates)) / n_samples

    def above(q: float) -> float:
        return kl_inverse(q, budget) if inequality == "chernoff" else q + math.sqrt(budget / 2)

    rate = empirical_risk / max_loss
    upper = max_loss * above(rate)
    lower = max_loss * (1 - above(1 - rate))
    return proved(
        "holdout", upper, empirical_risk, confidence_level, lower=lower, max_loss=max_loss
    )
