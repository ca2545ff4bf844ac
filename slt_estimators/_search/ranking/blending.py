"""Weigh the best candidate of each family, by their responses on rows that none of them saw."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..._families.blend import PROBABILITY_FLOOR, Blend, families_of, shared_loss
from ..._machines.spec import SQUARED
from ..._problems.losses.interface import drop_single
from ..._samples.sample import Sample, as_columns
from ..plan import Plan
from ..records import Candidate, Context, Estimate, Outcome
from ..scoring import Responses
from .results import best_index, rank

#: The weights are drawn towards equal ones, as by a Dirichlet prior that counts each family this
#: many times. Weights that are fitted freely to a few hundred rows lose to the best single model.
_PRIOR_COUNT = 0.5

#: A family with less weight than this is dropped. It would cost a fit, and change next to nothing.
_LEAST_WEIGHT = 0.03

#: From a weighted mean of responses to each row's loss.
RowLosses = Callable[[np.ndarray], np.ndarray]


def blend_of(outcomes: list[Outcome], plan: Plan) -> Outcome:
    """Return the outcome of the blend. A family that failed on any fold gets no weight."""
    context = plan.context
    training = plan.holdout.training
    estimators = list(families_of(context.metric.estimator))
    best = _best_of_each(outcomes, plan.prefers_simpler)
    if not best:
        raise ValueError(
            "blend=True needs a family that can be fitted on every fold, and none could. The "
            f"first failure was: {next((f.error for o in outcomes for f in o.failures), None)}"
        )
    for family, outcome in best.items():
        estimators[family] = outcome.candidate.estimator
    members = list(best.values())
    folds = [
        _mixable(estimates, context)
        for estimates in zip(*(o.estimates for o in members), strict=True)
    ]
    rows = np.concatenate([rows for rows, _ in folds])
    responses = np.concatenate([each for _, each in folds], axis=1)
    own = fit_weights(responses, _row_losses(training, rows, context), training.weight[rows])
    weights = np.zeros(len(estimators))
    weights[list(best)] = own
    estimates = [
        _estimate(rows, np.tensordot(own, each, 1), training, context) for rows, each in folds
    ]
    candidate = Candidate({}, Blend(estimators, weights), math.inf, family=len(estimators))
    return Outcome(candidate, members[0].criterion, estimates)


def _best_of_each(outcomes: list[Outcome], prefers_simpler: bool) -> dict[int, Outcome]:
    by_family: dict[int, list[Outcome]] = {}
    for outcome in outcomes:
        responses = [estimate.responses for estimate in outcome.estimates]
        if all(each is not None and np.isfinite(each).all() for each in responses):
            by_family.setdefault(outcome.candidate.family or 0, []).append(outcome)
    return {
        family: own[best_index(own, rank(own, prefers_simpler))]
        for family, own in by_family.items()
    }


def _mixable(estimates: tuple[Estimate, ...], context: Context) -> tuple[np.ndarray, np.ndarray]:
    """Return one fold's rows, and each family's predictions or log probabilities for them."""
    responses = np.array([each.responses for each in estimates], dtype=float)
    are_probabilities = context.classes is not None
    rows = cast(np.ndarray, estimates[0].rows)
    return rows, np.log(responses + PROBABILITY_FLOOR) if are_probabilities else responses


def _row_losses(training: Sample, rows: np.ndarray, context: Context) -> RowLosses:
    """Return the log loss, or the regressors' own. Outliers in y count as they do in ranking."""
    Y = as_columns(training.y)[rows]
    if context.classes is not None:
        is_own = context.classes == Y
        return lambda logs: -log_softmax(logs, axis=1)[is_own]
    Y = Y.astype(float)
    own_loss = shared_loss(families_of(context.metric.estimator))
    is_by_default = not isinstance(context.metric.main_scoring, str)
    loss = context.metric.loss or (own_loss if is_by_default else None) or SQUARED
    fences = context.fences

    def losses(predictions: np.ndarray) -> np.ndarray:
        capped = predictions if fences is None else fences.cap_misses(Y, predictions)
        return (loss.per_row(Y, capped) * context.metric.target_weights).mean(axis=1)

    return losses


def fit_weights(responses: np.ndarray, losses: RowLosses, weight: np.ndarray) -> np.ndarray:
    """Return the likeliest weights that sum to 1, for responses of shape (n_families, n, k).

    The log of the mean loss, times half the rows, stands for a log likelihood. So the units of y
    do not matter, and the more rows there are, the less the prior counts.
    """
    n_effective = weight.sum() ** 2 / (weight @ weight)

    def cost(logits: np.ndarray) -> float:
        log_shares = log_softmax(logits)
        risk = np.average(losses(np.tensordot(np.exp(log_shares), responses, 1)), weights=weight)
        misfit = n_effective / 2 * math.log(max(risk, np.finfo(float).tiny))
        return misfit - _PRIOR_COUNT * log_shares.sum()

    shares = np.exp(log_softmax(minimize(cost, np.zeros(len(responses)), method="L-BFGS-B").x))
    shares[shares < min(_LEAST_WEIGHT, shares.max())] = 0
    return shares / shares.sum()


def _estimate(rows: np.ndarray, mixed: np.ndarray, training: Sample, context: Context) -> Estimate:
    """Score the blend on one fold."""
    metric = context.metric
    test = training.subset(rows, rows)
    classes = context.classes
    if classes is None:
        responses = Responses(drop_single(mixed))
        left_out = mixed
    else:
        logs = log_softmax(mixed, axis=1)
        decisions = logs[:, 1] - logs[:, 0] if len(classes) == 2 else logs
        responses = Responses(classes[logs.argmax(axis=1)], decisions, True, classes)
        left_out = np.exp(logs[classes == as_columns(test.y)])[:, None]
    scores = metric.scores_of(responses, test)
    risk = metric.risk_of(metric.main_score(scores))
    return Estimate(risk, scores, predictions=left_out, rows=rows)
