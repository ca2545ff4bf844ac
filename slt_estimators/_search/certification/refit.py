"""Refit the winner, and give it its certificate and its intervals or sets."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from sklearn.base import BaseEstimator

from ..._certificates.theorems import Certificate, Terms
from ..._conformal.bands import Bands
from ..._conformal.scores import DEFAULT_COVERAGE, fewest_rows, too_few
from ..._conformal.sets import Sets
from ..._meta.holdout import HoldOut
from ..._pipelines.wrappers import configure
from ..._runtime.stop import Stopped
from ..._samples.subgroups import listed
from ..fitting.nested_samples import NestedSamples
from ..fitting.paths import fit_one
from ..records import Candidate, Context, Fit, Outcome
from ..schedule import Ranking, Schedule
from .calibration import Calibrator
from .certifier import Certifier, uncertified

#: A fit that is too inexact for its bound is repeated with tol divided by this.
_TIGHTENING = 100
#: The limit on those repeats.
_MOST_TIGHTENINGS = 3


@dataclass(frozen=True)
class Refit:
    """The model that a search returns. Fitting with ``params`` gives exactly this model again.

    Attributes
    ----------
    holdout : HoldOut
        Its training rows are those that the model was fitted on.
    seconds : float
        What the fit and its certificate took.
    conformal : Bands, Sets, str or None
        The intervals or the sets, or the reason that there are none.
    is_certified : bool
        Whether a theorem covers those too.
    """

    params: dict[str, object]
    estimator: BaseEstimator
    certificate: Certificate
    warnings: list[Warning]
    holdout: HoldOut
    seconds: float
    conformal: Bands | Sets | str | None = None
    is_certified: bool = False


def _terms_for(winner: Outcome, context: Context) -> Terms:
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


def _fit_and_certify(candidate: Candidate, holdout: HoldOut, certifier: Certifier) -> Refit:
    began = time.perf_counter()
    training = holdout.training

    def finish(fit: Fit) -> Refit:
        model = fit.candidate.shown_params, fit.estimator, _certify(certifier, fit), fit.warnings()
        return Refit(*model, holdout, time.perf_counter() - began)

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


def refit_winner(
    winner: Outcome,
    ranking: Ranking,
    schedule: Schedule,
    calibrator: Calibrator,
    holdout: HoldOut,
    level: int,
) -> Refit:
    context = ranking.plan.context
    facts = [*holdout.facts(), *schedule.samples.facts(level)]
    certifier = Certifier(
        _terms_for(winner, context),
        ranking.criterion,
        context.metric,
        holdout.fresh_rows(True),
        facts,
    )
    candidate = winner.candidate
    if schedule.has_limit:
        n_ways = candidate.union_bound_factor * NestedSamples.union_bound_factor(level)
        candidate = replace(candidate, union_bound_factor=n_ways)
    model = _fit_and_certify(candidate, holdout, certifier)
    # A few groups would give infinite intervals. An estimate from all their rows is of more use.
    is_too_few = len(holdout.counted) < min(fewest_rows(DEFAULT_COVERAGE), len(holdout.held))
    is_certified = certifier.covers_intervals(model.certificate) and not is_too_few
    held = holdout.fresh_rows(is_certified)
    with schedule.calibrating(calibrator.needs_folds(model.estimator, held)):
        conformal = calibrator.for_model(model.estimator, held)
    if isinstance(conformal, Sets):
        parts = conformal.of_subgroups[:-1] or [conformal]
        is_certified &= min(each.of_all.reach for each in parts) >= DEFAULT_COVERAGE
    if holdout.whole.units.is_guessed_series and len(holdout.held) and not level:
        # No certificate is at stake, and the latest rows are the ones that a forecast needs most.
        whole = replace(holdout.whole, learner=holdout.training.learner)
        with suppress(Stopped):  # the earlier fit is worth keeping
            model = _fit_and_certify(candidate, replace(holdout, training=whole), certifier)
    is_certified &= not isinstance(conformal, str)
    found = [] if conformal is None or isinstance(conformal, str) else _of_small(conformal, holdout)
    return replace(
        model,
        conformal=conformal,
        is_certified=is_certified and not found,
        warnings=model.warnings + found,
    )


def _of_small(conformal: Bands | Sets, holdout: HoldOut) -> list[Warning]:
    """Name the subgroups that have too few rows for the default coverage."""
    labels = holdout.subgroups.labels if holdout.subgroups else []
    sizes = zip(labels, conformal.subgroup_sizes, strict=True)
    small = [f"{label} has {n}" for label, n in sizes if n < fewest_rows(DEFAULT_COVERAGE)]
    message = (
        f"In each subgroup, {too_few(DEFAULT_COVERAGE, 'rows or groups')}, but {listed(small)}. "
        "Such a subgroup gets infinite intervals or full sets. The others keep their coverage."
    )
    return [UserWarning(message)] if small else []
