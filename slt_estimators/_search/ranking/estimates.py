"""What a criterion is given and what it returns, and the parts that criteria share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.base import BaseEstimator

from ..._certificates.theorems import Terms
from ..._fences import Fences
from ...bounds._result import RiskBound
from ..data.sample import Sample, as_columns
from ..fitting.paths import Fit
from .metric import Metric
from .scorers import SINGLE, Responses, Scores

#: The rows' losses are kept as so many sums, which give a standard error to within 5%.
_N_BATCHES = 256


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
    ranks_by_rows : bool
        Whether a risk on unseen rows comes from each row's loss, and not from the score alone.
    fences : Fences or None
        Those of y, if it has outliers that are not to decide the ranking.
    """

    metric: Metric
    terms: Terms
    capacity: Callable[[BaseEstimator], float] | None
    scores_predictions: bool
    wants_training_scores: bool = False
    wants_predictions: bool = False
    ranks_by_rows: bool = False
    fences: Fences | None = None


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
        For the rows that were left out, if they are known. See `Predicted`.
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


def from_training_rows(fit: Fit, context: Context) -> Estimate:
    """Return the parts of an estimate that do not depend on the criterion."""
    metric = context.metric
    may_read_solution = metric.are_all_named and not context.wants_training_scores
    if context.scores_predictions:
        scores = metric.scores_of(Responses(fit.training_predictions), fit.sample)
    elif may_read_solution and (responses := fit.training_responses()) is not None:
        scores = metric.scores_of(responses, fit.sample)
    else:
        scores = metric.scorers(fit.estimator, fit.sample)
    risk = metric.risk_of(metric.main_score(scores))
    if context.scores_predictions and metric.is_plain:
        risk = metric.risk_of_predictions(fit.training_predictions, fit.sample)
        if context.wants_training_scores:  # a fold's R2 has that fold's own variance
            scores = metric.scorers(fit.estimator, fit.sample)
    return Estimate(math.nan, {}, risk, free_capacity(fit, context), scores)


def free_capacity(fit: Fit, context: Context) -> float:
    """A measure of capacity that costs nothing: the caller's, or a machine's norm."""
    if context.capacity is not None:
        return float(context.capacity(fit.estimator))
    if fit.solution is None:
        return math.nan
    return float(np.linalg.norm(fit.solution.objective.norm))


def with_risk(estimate: Estimate, risk: float, context: Context) -> Estimate:
    return replace(estimate, risk=risk, scores={SINGLE: context.metric.score_of(risk)})


def with_losses(estimate: Estimate, losses: np.ndarray, sample: Sample) -> Estimate:
    share = sample.weight / sample.weight.sum()
    rows = np.arange(sample.n) if sample.first_copy is None else sample.first_copy
    batch_risks = np.bincount(rows % _N_BATCHES, share * losses)
    return replace(estimate, risk=float(share @ losses), batch_risks=batch_risks)


def ranked_by(
    predictions: np.ndarray, estimate: Estimate, sample: Sample, context: Context
) -> Estimate:
    """Set the risk from predictions. One outlier in y would otherwise decide it alone."""
    if context.fences is not None:
        Y = as_columns(sample.y).astype(float)
        predictions = context.fences.cap_misses(Y, as_columns(predictions)).reshape(
            predictions.shape
        )
    if context.metric.is_plain:
        return with_losses(estimate, context.metric.losses(predictions, sample), sample)
    return replace(estimate, risk=context.metric.risk_of_predictions(predictions, sample))


def from_bound(bound: RiskBound, capacity: float, fit: Fit, context: Context) -> Estimate:
    estimate = Estimate(bound.upper, {SINGLE: 1 - bound.upper}, bound.empirical_risk, capacity)
    if not context.wants_training_scores:
        return estimate
    return replace(estimate, training_scores=context.metric.scorers(fit.estimator, fit.sample))
