"""The criteria: each turns one fitted candidate into an estimate of its risk."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, is_classifier

from .._certificates import theorems
from .._certificates.theorems import Terms
from .._fences import Fences
from .._machines.spec import ZERO_ONE
from ..bounds import RiskBound, regression_factor
from ..bounds._vc import log_growth_of
from .capacity import (
    Capacity,
    degrees_of_freedom,
    estimated_capacity,
    margin_capacity,
    training_error,
)
from .paths import Fit
from .sample import Sample, as_columns
from .scorers import SINGLE, KnownDecisions, Scores
from .scoring import Scoring

#: A name, or a function ``(fitted, X, y) -> risk``.
Criterion = str | Callable[..., float]

#: The slope of the sigmoid that turns a left-out margin into a smooth count of errors.
_SMOOTHING = 5.0
#: Degrees of freedom within this share of n are n, but for rounding.
_INTERPOLATES = 1e-9
#: The rows' losses are kept as so many sums, which give a standard error to within 5%.
_N_BATCHES = 256

LEAVE_ONE_OUT = ("span", "loo")
#: Factors on the training error, from the number of rows and the degrees of freedom, ``df < n``.
FACTORS: dict[str, Callable[[int, float], float]] = {
    "gcv": lambda n, df: 1 / (1 - df / n) ** 2,
    "fpe": lambda n, df: (n + df) / (n - df),
    "mdl": lambda n, df: n ** (df / n),
    "vc": regression_factor,
}


def reads_leave_one_out(criterion: Criterion) -> bool:
    """Whether it asks each solution for its left-out values or its degrees of freedom."""
    return criterion in (*LEAVE_ONE_OUT, *FACTORS)


@dataclass(frozen=True)
class Context:
    """What a criterion needs beside the fit.

    Attributes
    ----------
    capacity : callable or None
        The caller's.
    scores_predictions : bool
        Whether the scorers need nothing but predicted labels or values.
    wants_training_scores : bool
    wants_predictions : bool
        Whether an estimate is to bring those for the rows that were left out.
    is_guarded : bool
        Whether the search may depart from the plain order of the scores, as ``"auto"`` does.
    fences : Fences or None
        If so, those of y, where it has outliers.
    test : Sample or None
        Rows that the candidate was not fitted on.
    """

    scoring: Scoring
    terms: Terms
    capacity: Callable[[BaseEstimator], float] | None
    scores_predictions: bool
    wants_training_scores: bool = False
    wants_predictions: bool = False
    is_guarded: bool = False
    fences: Fences | None = None
    test: Sample | None = None


@dataclass(frozen=True)
class Estimate:
    """What a criterion makes of one fit.

    Attributes
    ----------
    risk : float
        What is minimised. It may be smoothed, or proofed against outliers, where a score is not.
    scores, training_scores : dict
    standard_error : float
        That of the main score, where it is a mean over rows that were left out singly.
    batch_risks : ndarray or None
        Terms of the risk, one for each batch of rows, by which two candidates are compared.
    error_rate : float
        What the risk smooths, if it does.
    by_folds : bool
        Whether folds stood in for the criterion.
    predictions : ndarray or None
        For the rows that were left out, if they are known.
    """

    risk: float
    scores: Scores
    empirical_risk: float = math.nan
    capacity: float = math.nan
    training_scores: Scores = field(default_factory=dict)
    standard_error: float = 0.0
    batch_risks: np.ndarray | None = None
    error_rate: float = 0.0
    by_folds: bool = False
    predictions: np.ndarray | None = None


def _from_training_rows(fit: Fit, context: Context) -> Estimate:
    """Return the parts of an estimate that do not depend on the criterion."""
    scoring = context.scoring
    if context.scores_predictions:
        scores = scoring.scores_of(fit.training_predictions, fit.sample)
    elif (
        scoring.are_all_named
        and not context.wants_training_scores
        and (decisions := fit.training_decisions()) is not None
    ):
        known = KnownDecisions(fit.estimator, fit.sample, fit.training_predictions, decisions)
        scores = scoring.scorers(known, fit.sample)
    else:
        scores = scoring.scorers(fit.estimator, fit.sample)
    risk = scoring.risk_of(scoring.main_score(scores))
    if context.scores_predictions and scoring.is_plain:
        risk = scoring.risk_of_predictions(fit.training_predictions, fit.sample)
        if context.wants_training_scores:  # a fold's R2 has that fold's own variance
            scores = scoring.scorers(fit.estimator, fit.sample)
    return Estimate(math.nan, {}, risk, _size(fit, context), scores)


def _size(fit: Fit, context: Context) -> float:
    """A measure of capacity that costs nothing: the caller's, or a machine's norm."""
    if context.capacity is not None:
        return float(context.capacity(fit.estimator))
    if fit.solution is None:
        return math.nan
    return float(np.linalg.norm(fit.solution.objective.norm))


def _with_risk(estimate: Estimate, risk: float, context: Context) -> Estimate:
    return replace(estimate, risk=risk, scores={SINGLE: context.scoring.score_of(risk)})


def _with_losses(estimate: Estimate, losses: np.ndarray, sample: Sample) -> Estimate:
    share = sample.weight / sample.weight.sum()
    rows = np.arange(sample.n) if sample.first_copy is None else sample.first_copy
    batch_risks = np.bincount(rows % _N_BATCHES, share * losses)
    return replace(estimate, risk=float(share @ losses), batch_risks=batch_risks)


def _ranked_by(
    predictions: np.ndarray, estimate: Estimate, sample: Sample, context: Context
) -> Estimate:
    """Set the risk from predictions. One outlier in y would otherwise decide it alone."""
    if context.fences is not None:
        Y = as_columns(sample.y).astype(float)
        predictions = context.fences.cap_misses(Y, as_columns(predictions)).reshape(
            predictions.shape
        )
    if context.scoring.is_plain:
        return _with_losses(estimate, context.scoring.losses(predictions, sample), sample)
    return replace(estimate, risk=context.scoring.risk_of_predictions(predictions, sample))


def by_held_out_rows(fit: Fit, context: Context) -> Estimate:
    assert context.test is not None
    scoring = context.scoring
    test = context.test
    is_ranked = context.is_guarded and context.scores_predictions and test.weight.any()
    is_needed = is_ranked or (context.wants_predictions and context.scores_predictions)
    predictions = np.asarray(fit.estimator.predict(test.X)) if is_needed else None
    is_accuracy = scoring.loss == ZERO_ONE and not scoring.has_several
    if (
        predictions is not None
        and is_accuracy
        and fit.solution is not None
        and not test.score_params
    ):
        scores = scoring.scores_of(predictions, test)
    else:
        scores = scoring.scorers(fit.estimator, test)
    risk = scoring.risk_of(scoring.main_score(scores))
    estimate = replace(
        _from_training_rows(fit, context), risk=risk, scores=scores, predictions=predictions
    )
    if predictions is None or not is_ranked:
        return estimate
    return _ranked_by(predictions, estimate, test, context)


def by_leave_one_out(fit: Fit, context: Context) -> Estimate:
    scoring = context.scoring
    left_out = fit.leave_one_out()
    estimate = replace(
        _from_training_rows(fit, context),
        scores=scoring.scores_of(left_out.predictions, fit.sample),
        by_folds=left_out.by_folds,
        predictions=left_out.predictions,
    )
    if not scoring.is_plain:
        return _ranked_by(left_out.predictions, estimate, fit.sample, context)
    losses = scoring.losses(left_out.predictions, fit.sample)
    share = fit.sample.weight / fit.sample.weight.sum()
    standard_error = float(np.linalg.norm(share * (losses - share @ losses)))
    estimate = replace(estimate, standard_error=standard_error / scoring.risk_per_score)
    if left_out.margins is None:
        return _ranked_by(left_out.predictions, estimate, fit.sample, context)
    estimate = replace(estimate, error_rate=float(share @ losses))
    return _with_losses(estimate, expit(-_SMOOTHING * left_out.margins), fit.sample)


def by_factor(name: str, fit: Fit, context: Context) -> Estimate:
    n = int(np.count_nonzero(fit.sample.weight))
    estimate = _from_training_rows(fit, context)
    df = degrees_of_freedom(fit) if context.capacity is None else estimate.capacity
    factor = FACTORS[name](n, df) if df < n * (1 - _INTERPOLATES) else math.inf
    risk = math.inf if factor == math.inf else estimate.empirical_risk * factor
    return _with_risk(replace(estimate, capacity=df), risk, context)


def _from_bound(bound: RiskBound, capacity: float, fit: Fit, context: Context) -> Estimate:
    estimate = Estimate(bound.upper, {SINGLE: 1 - bound.upper}, bound.empirical_risk, capacity)
    if not context.wants_training_scores:
        return estimate
    return replace(estimate, training_scores=context.scoring.scorers(fit.estimator, fit.sample))


def by_vc(fit: Fit, context: Context) -> Estimate:
    if not is_classifier(fit.estimator):
        return by_factor("vc", fit, context)
    n = fit.sample.n
    if context.capacity is not None:
        size = _size(fit, context)
        capacity = Capacity(log_growth_of(size, n))
        risk = training_error(fit)
    else:
        capacity, risk = margin_capacity(fit) or (estimated_capacity(fit), training_error(fit))
        size = capacity.vc_dimension(n)
    terms = context.terms.split(fit.candidate.union_bound_factor)
    return _from_bound(capacity.bound(risk, n, terms), size, fit, context)


def by_theorem(name: str, fit: Fit, context: Context) -> Estimate:
    theorem = fit.candidate.theorem(name)
    assert theorem is not None
    proof = theorem.apply(fit.solution, context.terms.split(fit.candidate.union_bound_factor))
    return _from_bound(proof.bound, _size(fit, context), fit, context)


def by_function(function: Callable[..., float], fit: Fit, context: Context) -> Estimate:
    risk = float(function(fit.estimator, fit.sample.X, fit.sample.y))
    return _with_risk(_from_training_rows(fit, context), risk, context)


CRITERIA: dict[str, Callable[[Fit, Context], Estimate]] = {
    **dict.fromkeys(LEAVE_ONE_OUT, by_leave_one_out),
    **{name: partial(by_factor, name) for name in FACTORS},
    "vc": by_vc,
    **{name: partial(by_theorem, name) for name in theorems.NAMES},
    "holdout": by_held_out_rows,
    "cv": by_held_out_rows,
}


def estimate(criterion: Criterion, fit: Fit, context: Context) -> Estimate:
    if callable(criterion):
        return by_function(criterion, fit, context)
    return CRITERIA[criterion](fit, context)
