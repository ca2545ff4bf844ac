"""Refit the winner, and give it its certificate and its intervals or sets."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ..._certificates.theorems import Certificate, Terms
from ..._conformal.bands import Bands
from ..._conformal.class_scores import all_classes, scores_of_own_classes
from ..._conformal.scores import DEFAULT_COVERAGE, Predicted, fewest_rows, marks_kept_rows, too_few
from ..._conformal.sets import Sets
from ..._learning.learn import Learned
from ..._learning.learner import Learner
from ..._machines.folds import MOST_FLATTERED_ROWS
from ..._meta.holdout import HoldOut
from ..._pipelines.wrappers import configure, take_apart
from ..._runtime.stop import Stopped
from ..._samples.sample import Sample, as_columns, take
from ..._samples.splits import CV
from ..._samples.subgroups import listed
from ...kernels._learned import TableKernel
from ..fitting.paths import fit_one, fit_path
from ..records import Candidate, Context, Fit, Outcome
from ..schedule import NestedSamples, Ranking, Schedule
from ..scoring import numeric_targets
from .certifier import Certifier, uncertified

Respond = Callable[[BaseEstimator, Sample], np.ndarray]

#: Where the criterion left no row out, the winner is fitted on folds until they have left out
#: this many rows, which fix a coverage of 90% to about one point.
_ENOUGH_ROWS = 1000


class Calibrator:
    """Calibrates each refit of one winner. The search stands where it cannot.

    Parameters
    ----------
    winner : Outcome
    ranked_on : HoldOut
    cv : splitter, int or None
    """

    def __init__(self, winner: Outcome, ranked_on: HoldOut, cv: CV) -> None:
        self._winner = winner
        self._ranked_on = ranked_on
        self._cv = cv
        self._left_out = winner.left_out

    def for_model(self, model: BaseEstimator, held: Sample | None) -> Bands | Sets | str | None:
        """Return a regressor's intervals or a classifier's sets, or the reason for having none."""
        try:
            if is_regressor(model):
                return self._intervals(model, held)
            return self._sets(model, held) if is_classifier(model) else None
        except ValueError as error:  # too few rows for folds, or a y that a transformer refuses
            return f"they could not be calibrated. {error}"
        except Stopped:  # the model is worth keeping
            return "time_limit left no time to calibrate them. Raise it."

    def needs_folds(self, model: BaseEstimator, held: Sample | None) -> bool:
        return not self._left_out and (held is None or is_regressor(model))

    def _responses(self, holdout: HoldOut, respond: Respond) -> Predicted:
        self._left_out = self._left_out or _by_folds(self._winner, holdout, self._cv, respond)
        found = Predicted.joined(self._left_out)
        if not holdout.training.units.are_copies:
            return found
        is_first = np.isin(found.rows, holdout.training.units.one_row_each(found.rows))
        return Predicted(found.rows[is_first], found.predictions[is_first])

    def _intervals(self, model: BaseEstimator, held: Sample | None) -> Bands | str:
        holdout = self._ranked_on
        if numeric_targets(holdout.whole) is None:
            return "y is not made of finite numbers."
        left_out = self._responses(holdout, _predict)
        return Bands(model, left_out, holdout.training, held, holdout.subgroups)

    def _sets(self, model: BaseEstimator, held: Sample | None) -> Sets | str:
        holdout = self._ranked_on
        if not (holdout.whole.has_one_target and hasattr(model, "classes_")):
            return "they need one label for each row."
        classes = all_classes(model, holdout.whole)
        if held is not None:
            own = scores_of_own_classes(model, held)
            return Sets(
                classes, held.X, as_columns(held.y)[:, 0], own, held.weight, holdout.subgroups
            )
        training = _with_kernel_of(model, self._winner, holdout.training, holdout.whole.n)
        rows, own = self._responses(replace(holdout, training=training), scores_of_own_classes)
        labels = as_columns(training.y)[rows, 0]
        X = take(training.X, rows)
        return Sets(classes, X, labels, own[:, 0], training.weight[rows], holdout.subgroups)


def _with_kernel_of(model: BaseEstimator, winner: Outcome, training: Sample, n_rows: int) -> Sample:
    """On a large table, one learned kernel is not to be followed by folds that learn five."""
    layers = take_apart(model)
    kernel = getattr(layers.model, "kernel_", None)
    is_large = n_rows > MOST_FLATTERED_ROWS
    if (
        not (isinstance(kernel, TableKernel) and is_large)
        or layers.steps
        or winner.criterion.uses_folds
    ):
        return training
    return replace(training, learner=Learner(pinned=Learned(kernel, None), relearns=False))


def _predict(model: BaseEstimator, sample: Sample) -> np.ndarray:
    return model.predict(sample.X)


def _by_folds(winner: Outcome, holdout: HoldOut, cv: CV, respond: Respond) -> list[Predicted]:
    training = holdout.training
    is_reusable = hasattr(cv, "split") or isinstance(cv, list | tuple)
    classifier = is_classifier(winner.candidate.estimator)
    folds = holdout.folds(cv if is_reusable else None, classifier, shuffles=True)
    parts: list[Predicted] = []
    for fold in folds:
        seen, unseen = training.divide(fold)
        with warnings.catch_warnings(action="ignore"):  # the refit has given them
            (found,) = fit_path([winner.candidate], seen, partial(_respond, respond, unseen))
        if isinstance(found, Exception):  # as where the start of a series has only one class
            continue
        is_kept = marks_kept_rows(fold[1], len(fold[1]))
        parts.append(Predicted(fold[1][is_kept], as_columns(found)[is_kept]))
        if sum(len(part.rows) for part in parts) >= _ENOUGH_ROWS:
            break
    if not parts:
        raise ValueError(f"The fit failed on every fold: {found}")
    return parts


def _respond(respond: Respond, unseen: Sample, fit: Fit) -> np.ndarray:
    return respond(fit.estimator, unseen)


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
    if holdout.subgroups is None:
        return []
    sizes = zip(holdout.subgroups.labels, conformal.subgroup_sizes, strict=True)
    small = [f"{label} has {n}" for label, n in sizes if n < fewest_rows(DEFAULT_COVERAGE)]
    message = (
        f"In each subgroup, {too_few(DEFAULT_COVERAGE, 'rows or groups')}, but {listed(small)}. "
        "Such a subgroup gets infinite intervals or full sets. The others keep their coverage."
    )
    return [UserWarning(message)] if small else []
