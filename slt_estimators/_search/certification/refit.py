"""Fit the winner on the training rows, and certify it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from sklearn.base import BaseEstimator

from ..._certificates.theorems import Terms
from ..._meta.sample import Sample
from ..._meta.wrappers import configure
from ..._runtime.stop import Stopped
from ..fitting.paths import fit_one
from ..records.candidate import Candidate
from ..records.estimate import Context
from ..records.fit import Fit
from ..records.outcome import Outcome
from .certifier import Certificate, Certifier, uncertified

#: A fit that is too inexact for its bound is repeated with tol divided by this.
_TIGHTENING = 100
#: The limit on those repeats.
_MOST_TIGHTENINGS = 3


@dataclass(frozen=True)
class FinalFit:
    """The model that a search returns. Fitting with ``params`` gives exactly this model again."""

    params: dict[str, object]
    estimator: BaseEstimator
    certificate: Certificate
    warnings: list[Warning]


def terms_for(winner: Outcome, context: Context) -> Terms:
    """Put a regressor's default tolerance at twice its estimated error.

    Neither a risk from the held-out rows nor a bound may set it.
    """
    loss = context.metric.loss
    if (
        winner.criterion.leaves_rows_out
        and loss is not None
        and loss.power
        and 0 < winner.risk < math.inf
    ):
        return replace(context.terms, typical_miss=2 * winner.risk ** (1 / loss.power))
    return context.terms


def _certify(certifier: Certifier, fit: Fit) -> Certificate:
    try:
        return certifier.certify(fit)
    except Stopped:  # the model is worth keeping
        reason = "time_limit left no time to compute the bound."
        return Certificate(uncertified(fit.estimator, certifier.terms, reason))


def refit_and_certify(candidate: Candidate, training: Sample, certifier: Certifier) -> FinalFit:
    def finish(fit: Fit) -> FinalFit:
        return FinalFit(
            fit.candidate.shown_params, fit.estimator, _certify(certifier, fit), fit.warnings()
        )

    final = fit_one(candidate, training, finish, is_final=True)
    for _ in range(_MOST_TIGHTENINGS):
        if not final.certificate.needs_tighter_tol:
            break
        layers = candidate.layers
        params = candidate.params | {f"{layers.prefix}tol": layers.model.tol / _TIGHTENING}
        estimator = configure(candidate.estimator, params)
        candidate = replace(candidate, params=params, estimator=estimator)
        final = fit_one(candidate, training, finish, is_final=True)
    return final
