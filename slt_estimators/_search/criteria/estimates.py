"""The parts of an estimate that several criteria share."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._meta.sample import Sample, as_columns
from ...bounds._result import RiskBound
from ..records.estimate import Context, Estimate
from ..records.fit import Fit
from ..scoring.scorers import SINGLE, Responses

#: The rows' losses are kept as this many sums, which give a standard error to within 5%.
_N_BATCHES = 256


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
    rows = sample.units.numbered(sample.n) if sample.units.are_joined else np.arange(sample.n)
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
