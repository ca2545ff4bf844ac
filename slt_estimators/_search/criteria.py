"""The criteria: each turns one fitted candidate into an estimate of its risk."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from ..bounds import RiskBound, regression_factor
from ..bounds._vc import log_growth_of
from . import theorems
from .capacity import Capacity, degrees_of_freedom, estimated_capacity, uses_margin
from .paths import Fit
from .sample import Sample
from .scoring import Scoring

#: The slope of the sigmoid that turns a left-out margin into a smooth count of errors.
_SMOOTHING = 5.0

#: Factors on the training error, from the number of rows and the degrees of freedom, ``df < n``.
FACTORS: dict[str, Callable[[int, float], float]] = {
    "gcv": lambda n, df: 1 / (1 - df / n) ** 2,
    "fpe": lambda n, df: (n + df) / (n - df),
    "mdl": lambda n, df: n ** (df / n),
    "vc": regression_factor,
}


@dataclass(frozen=True)
class Context:
    """What a criterion needs beside the fit. ``test`` holds the rows that it was not fitted on."""

    scoring: Scoring
    terms: theorems.Terms
    capacity: Callable[[Any], float] | None
    replays: bool
    test: Sample | None = None


@dataclass(frozen=True)
class Estimate:
    risk: float
    score: float
    empirical_risk: float
    capacity: float = math.nan
    std: float = 0.0
    by_folds: bool = False


def _training_risk(fit: Fit, context: Context) -> float:
    scoring = context.scoring
    if context.replays:
        return scoring.risk_of_predictions(fit.training_predictions(), fit.sample)
    return scoring.risk_of(scoring.score(fit.estimator, fit.sample))


def _size(fit: Fit, context: Context) -> float:
    """A measure of capacity that costs nothing: the caller's, or a machine's norm."""
    if context.capacity is not None:
        return float(context.capacity(fit.estimator))
    return math.nan if fit.task is None else float(np.linalg.norm(fit.layers.model.rkhs_norm_))


def held_out(fit: Fit, context: Context) -> Estimate:
    assert context.test is not None
    score = context.scoring.score(fit.estimator, context.test)
    return Estimate(
        context.scoring.risk_of(score), score, _training_risk(fit, context), _size(fit, context)
    )


def left_out(fit: Fit, context: Context) -> Estimate:
    """The spread is the standard error of the mean loss, which only a plain risk has."""
    scoring, sample, found = context.scoring, fit.sample, fit.task.left_out(fit.layers.model)
    predictions, std = fit.in_callers_terms(found.predictions), 0.0
    if not scoring.is_plain:
        risk = scoring.risk_of_predictions(predictions, sample)
    else:
        smooth = found.margins is not None
        losses = (
            expit(-_SMOOTHING * found.margins) if smooth else scoring.losses(predictions, sample)
        )
        share = sample.weight / sample.weight.sum()
        risk = float(share @ losses)
        std = scoring.score_of(0) - scoring.score_of(float(np.linalg.norm(share * (losses - risk))))
    training = _training_risk(fit, context)
    return Estimate(
        risk, scoring.score_of(risk), training, _size(fit, context), std, found.by_folds
    )


def by_factor(name: str, fit: Fit, context: Context) -> Estimate:
    n, training = int(np.count_nonzero(fit.sample.weight)), _training_risk(fit, context)
    df = degrees_of_freedom(fit) if context.capacity is None else _size(fit, context)
    factor = FACTORS[name](n, df) if df < n * (1 - 1e-9) else math.inf
    risk = math.inf if factor == math.inf else training * factor
    return Estimate(risk, context.scoring.score_of(risk), training, df)


def _from_bound(bound: RiskBound, capacity: float) -> Estimate:
    return Estimate(bound.upper, 1 - bound.upper, bound.empirical_risk, capacity)


def by_vc(fit: Fit, context: Context) -> Estimate:
    if not is_classifier(fit.estimator):
        return by_factor("vc", fit, context)
    n, risk = fit.sample.n, theorems.training_error(fit)
    if context.capacity is not None:
        size = _size(fit, context)
        capacity = Capacity(log_growth_of(size, n))
    else:
        capacity = estimated_capacity(fit)
        size = capacity.vc_dimension(n)
        if uses_margin(fit):
            risk = float((fit.task.margins().min(axis=1) < 1 - fit.layers.model.tol).mean())
    return _from_bound(theorems.vc(fit, capacity, risk, context.terms), size)


def by_theorem(name: str, fit: Fit, context: Context) -> Estimate:
    return _from_bound(theorems.BY_NAME[name](fit, context.terms), _size(fit, context))


def by_function(function: Callable[..., float], fit: Fit, context: Context) -> Estimate:
    risk = float(function(fit.estimator, fit.sample.X, fit.sample.y))
    return Estimate(
        risk, context.scoring.score_of(risk), _training_risk(fit, context), _size(fit, context)
    )


CRITERIA: dict[str, Callable[[Fit, Context], Estimate]] = {
    "span": left_out,
    "loo": left_out,
    **{name: partial(by_factor, name) for name in FACTORS},
    "vc": by_vc,
    **{name: partial(by_theorem, name) for name in theorems.BY_NAME},
    "holdout": held_out,
    "cv": held_out,
}
