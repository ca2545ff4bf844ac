"""The criteria: each turns one fitted candidate into an estimate of its risk."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier, is_regressor

from ..._certificates.theorems import DESCRIPTIONS
from ..._conformal.class_scores import for_all_classes, scores_of_own_classes
from ..._machines.spec import ZERO_ONE
from ..._problems.functions.decisions import log_probabilities
from ..._problems.losses.interface import LeftOut
from ..._runtime.linalg import ROUNDING
from ..._samples.sample import Sample, as_columns
from ...bounds._result import RiskBound
from ...bounds._vc import log_growth_of, regression_factor
from ..records import Context, Criterion, CriterionArgument, Estimate, Fit
from ..scoring import SINGLE, Responses
from .capacity import (
    Capacity,
    degrees_of_freedom,
    estimated_capacity,
    margin_capacity,
    training_error,
)

#: The slope of the sigmoid that turns a left-out margin into a smooth count of errors.
_SMOOTHING = 5.0

#: Factors on the training error, from the number of rows and the degrees of freedom, ``df < n``.
FACTORS: dict[str, Callable[[int, float], float]] = {
    "gcv": lambda n, df: 1 / (1 - df / n) ** 2,
    "fpe": lambda n, df: (n + df) / (n - df),
    "mdl": lambda n, df: n ** (df / n),
    "vc": regression_factor,
}


class _OnUnseenRows(Criterion):
    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        assert test is not None
        metric = context.metric
        is_ranked = context.ranks_by_rows and test.weight.any()
        is_kept = context.wants_predictions and is_regressor(metric.estimator)
        predictions = None
        if context.scores_predictions and (is_ranked or is_kept):
            predictions = np.asarray(fit.estimator.predict(test.X))

        is_accuracy = metric.loss == ZERO_ONE and not (metric.has_several or test.score_params)
        if predictions is not None and is_accuracy and fit.solution is not None:
            scores = metric.scores_of(Responses(predictions), test)
        else:
            scores = metric.scorers(fit.estimator, test)
        risk = metric.risk_of(metric.main_score(scores))
        estimate = from_training_rows(fit, context)
        estimate = replace(
            estimate, risk=risk, scores=scores, predictions=predictions if is_kept else None
        )

        if context.wants_responses:
            responses = _responses(fit, test, context.classes, predictions)
            estimate = replace(estimate, responses=responses)
        elif context.wants_predictions and context.classes is not None:
            estimate = replace(estimate, predictions=scores_of_own_classes(fit.estimator, test))
        if predictions is None or not is_ranked:
            return estimate
        return ranked_by(predictions, estimate, test, context)


def _responses(
    fit: Fit, test: Sample, classes: np.ndarray | None, predictions: np.ndarray | None
) -> np.ndarray:
    model = fit.estimator
    if classes is None:
        return model.predict(test.X) if predictions is None else predictions
    return for_all_classes("predict_proba", model.predict_proba(test.X), model.classes_, classes)


class _LeaveOneOut(Criterion):
    leaves_rows_out = True
    reads_leave_one_out = True

    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        metric = context.metric
        left_out = fit.leave_one_out()
        responses = Responses(left_out.predictions, left_out.scores, are_calibrated=True)
        scores = metric.scores_of(responses, fit.sample)
        estimate = replace(
            from_training_rows(fit, context),
            scores=scores,
            by_folds=left_out.by_folds,
            predictions=left_out.own_scores
            if is_classifier(metric.estimator)
            else left_out.predictions,
        )
        if not context.scores_predictions:
            return replace(estimate, risk=metric.risk_of(metric.main_score(scores)))
        if not metric.is_plain:
            return ranked_by(left_out.predictions, estimate, fit.sample, context)
        losses = metric.losses(left_out.predictions, fit.sample)
        share = fit.sample.weight / fit.sample.weight.sum()
        with np.errstate(over="ignore"):  # a mean of exp(700), at an outlier in X
            standard_error = float(np.linalg.norm(share * (losses - share @ losses)))
        estimate = replace(estimate, standard_error=standard_error / metric.risk_per_score)
        if (smoothed := _smoothed_errors(left_out, fit.sample)) is None:
            return ranked_by(left_out.predictions, estimate, fit.sample, context)
        estimate = replace(estimate, error_rate=float(share @ losses))
        return with_losses(estimate, smoothed, fit.sample)


def _smoothed_errors(left_out: LeftOut, sample: Sample) -> np.ndarray | None:
    """A count of errors has ties and jumps. Probabilities have half their Brier score instead."""
    if left_out.scores is not None:
        labels = as_columns(sample.y)
        misses = np.exp(log_probabilities(left_out.scores)) - (labels == np.unique(labels))
        return (misses**2).sum(axis=1) / 2
    return None if left_out.margins is None else expit(-_SMOOTHING * left_out.margins)


class _Factor(Criterion):
    reads_leave_one_out = True
    takes_capacity = True

    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        rows = np.flatnonzero(fit.sample.weight)
        units = fit.sample.units
        n = len(units.one_row_each(rows) if units.are_copies and units.are_joined else rows)
        estimate = from_training_rows(fit, context)
        df = degrees_of_freedom(fit) if context.capacity is None else estimate.capacity
        factor = FACTORS[self.name](n, df) if df < n * (1 - ROUNDING) else math.inf
        risk = math.inf if factor == math.inf else estimate.empirical_risk * factor
        return with_risk(replace(estimate, capacity=df), risk, context)


class _VCDimension(_Factor):
    def is_rate(self, classifier: bool) -> bool:
        return classifier

    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        if not is_classifier(fit.estimator):
            return super().estimate(fit, context, test)
        n = fit.n_distinct
        if context.capacity is not None:
            size = free_capacity(fit, context)
            capacity = Capacity(log_growth_of(size, n))
            risk = training_error(fit)
        else:
            capacity, risk = margin_capacity(fit) or (estimated_capacity(fit), training_error(fit))
            size = capacity.vc_dimension(n)
        terms = fit.terms(context.terms)
        return from_bound(capacity.bound(risk, n, terms), size, fit, context)


class _Bound(Criterion):
    is_bound = True

    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        theorem = fit.candidate.theorem(self.name)
        assert theorem is not None
        proof = theorem.apply(fit.solution, fit.terms(context.terms))
        return from_bound(proof.bound, free_capacity(fit, context), fit, context)


@dataclass(frozen=True)
class CallersCriterion(Criterion):
    function: Callable[..., float]

    @property
    def argument(self) -> CriterionArgument:
        return self.function

    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        risk = float(self.function(fit.estimator, fit.sample.X, fit.sample.y))
        return with_risk(from_training_rows(fit, context), risk, context)


SPANS = _LeaveOneOut("span", "leave-one-out, estimated from one fit")
LEAVE_ONE_OUT = _LeaveOneOut("loo", "leave-one-out")
VC = _VCDimension("vc", "the VC dimension")
HELD_OUT = _OnUnseenRows("holdout", "the score on held-out rows", uses_held_out_rows=True)
FOLDS = _OnUnseenRows("cv", "cross-validation", uses_folds=True)
CRITERIA: dict[str, Criterion] = {
    criterion.name: criterion
    for criterion in (
        SPANS,
        LEAVE_ONE_OUT,
        _Factor("gcv", "generalised cross-validation"),
        _Factor("fpe", "Akaike's final prediction error"),
        _Factor("mdl", "minimum description length"),
        VC,
        *(_Bound(name, text) for name, text in DESCRIPTIONS.items()),
        HELD_OUT,
        FOLDS,
    )
}


def criterion_for(argument: CriterionArgument) -> Criterion | None:
    """Return what ``criterion=`` names, or None for ``"auto"``."""
    if callable(argument):
        return CallersCriterion("callable", "your function", argument)
    return CRITERIA.get(argument)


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
    """Set the risk from predictions. One outlier, in X or in y, would otherwise decide it alone.

    A fit that has not seen an outlier in X extrapolates wildly to it, unless the fit is constant.
    The winner will have seen that row, so its prediction is moved into the range of y.
    """
    if sample.has_outlier is not None:
        Y, columns = as_columns(sample.y).astype(float), as_columns(predictions)
        in_range = columns.clip(Y.min(axis=0), Y.max(axis=0))
        columns = np.where(sample.has_outlier[:, None], in_range, columns)
        predictions = columns.reshape(predictions.shape)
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
