"""The criteria: each turns one fitted candidate into an estimate of its risk."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, is_classifier

from .._certificates import theorems
from .._certificates.theorems import Terms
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
from .sample import Sample
from .scoring import Scoring

#: A name, or a function ``(fitted, X, y) -> risk``.
Criterion = str | Callable[..., float]

#: The slope of the sigmoid that turns a left-out margin into a smooth count of errors.
_SMOOTHING = 5.0
#: Degrees of freedom within this share of n are n, but for rounding.
_INTERPOLATES = 1e-9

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
        Whether the scorer needs nothing but predicted labels or values.
    test : Sample or None
        Rows that the candidate was not fitted on.
    """

    scoring: Scoring
    terms: Terms
    capacity: Callable[[BaseEstimator], float] | None
    scores_predictions: bool
    test: Sample | None = None


@dataclass(frozen=True)
class Estimate:
    """``by_folds`` says that folds stood in for the criterion, and ``std`` is in score units."""

    risk: float
    score: float
    empirical_risk: float
    capacity: float = math.nan
    std: float = 0.0
    by_folds: bool = False


def _training_risk(fit: Fit, context: Context) -> float:
    scoring = context.scoring
    if context.scores_predictions:
        return scoring.risk_of_predictions(fit.training_predictions(), fit.sample)
    return scoring.risk_of(scoring.score(fit.estimator, fit.sample))


def _size(fit: Fit, context: Context) -> float:
    """A measure of capacity that costs nothing: the caller's, or a machine's norm."""
    if context.capacity is not None:
        return float(context.capacity(fit.estimator))
    if fit.solution is None:
        return math.nan
    return float(np.linalg.norm(fit.solution.objective.norm))


def by_held_out_rows(fit: Fit, context: Context) -> Estimate:
    assert context.test is not None
    score = context.scoring.score(fit.estimator, context.test)
    risk = context.scoring.risk_of(score)
    return Estimate(risk, score, _training_risk(fit, context), _size(fit, context))


def by_leave_one_out(fit: Fit, context: Context) -> Estimate:
    """The spread is the standard error of the mean loss, which only a plain risk has."""
    assert fit.solution is not None
    scoring = context.scoring
    left_out = fit.solution.leave_one_out()
    predictions = fit.in_units_of_y(left_out.predictions)
    if scoring.is_plain:
        if left_out.margins is None:
            losses = scoring.losses(predictions, fit.sample)
        else:
            losses = expit(-_SMOOTHING * left_out.margins)
        share = fit.sample.weight / fit.sample.weight.sum()
        risk = float(share @ losses)
        standard_error = float(np.linalg.norm(share * (losses - risk)))
        std = scoring.score_of(0) - scoring.score_of(standard_error)
    else:
        risk = scoring.risk_of_predictions(predictions, fit.sample)
        std = 0.0
    training_risk = _training_risk(fit, context)
    size = _size(fit, context)
    return Estimate(risk, scoring.score_of(risk), training_risk, size, std, left_out.by_folds)


def by_factor(name: str, fit: Fit, context: Context) -> Estimate:
    n = int(np.count_nonzero(fit.sample.weight))
    training_risk = _training_risk(fit, context)
    df = degrees_of_freedom(fit) if context.capacity is None else _size(fit, context)
    factor = FACTORS[name](n, df) if df < n * (1 - _INTERPOLATES) else math.inf
    risk = math.inf if factor == math.inf else training_risk * factor
    return Estimate(risk, context.scoring.score_of(risk), training_risk, df)


def _from_bound(bound: RiskBound, capacity: float) -> Estimate:
    return Estimate(bound.upper, 1 - bound.upper, bound.empirical_risk, capacity)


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
    return _from_bound(capacity.bound(risk, n, terms), size)


def by_theorem(name: str, fit: Fit, context: Context) -> Estimate:
    theorem = fit.candidate.theorem(name)
    assert theorem is not None
    proof = theorem.apply(fit.solution, context.terms.split(fit.candidate.union_bound_factor))
    return _from_bound(proof.bound, _size(fit.with_solution(proof.solution), context))


def by_function(function: Callable[..., float], fit: Fit, context: Context) -> Estimate:
    risk = float(function(fit.estimator, fit.sample.X, fit.sample.y))
    score = context.scoring.score_of(risk)
    return Estimate(risk, score, _training_risk(fit, context), _size(fit, context))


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
