"""Certify the winner: apply the first bound that the allow-list permits.

The kind of bound follows from the winner's parameters alone, never from the bounds' values, so the
union bound has to cover only the choice of the candidate.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from ... import bounds
from ..._certificates.premises import WEIGHTED, Case, Fact, Kind, obstacle
from ..._certificates.theorems import Certificate, Terms, Theorem, round_up, worst_target
from ..._pipelines.wrappers import Layers
from ..._runtime.memory import TooLargeError
from ..._samples.sample import Sample, as_columns
from ..._typing import MatrixLike
from ...bounds import RiskBound
from ...bounds._result import ERROR_RATE, failure_probability, miss_rate
from ..criteria.capacity import is_fixed, proved_capacity, training_error
from ..criteria.criteria import VC
from ..records import Criterion, Fit
from ..scoring import Metric, numeric_targets

_HOLD_OUT = "set validation_fraction to certify it on held-out rows."


def uncertified(estimator: BaseEstimator, terms: Terms, reason: str) -> RiskBound:
    """Return the only bound that needs no premise: the risk is at most 1."""
    tolerance = None if is_classifier(estimator) else terms.tolerance
    if is_classifier(estimator):
        loss = ERROR_RATE
    else:
        loss = "risk" if tolerance is None else miss_rate(tolerance)
    return RiskBound(
        upper=1.0,
        lower=0.0,
        empirical_risk=math.nan,
        confidence_level=terms.confidence_level,
        loss=loss,
        method="none",
        certified=False,
        informative=False,
        reason=reason,
        tolerance=tolerance,
    )


@dataclass(frozen=True)
class Certifier:
    """Certifies the winner of one search.

    Attributes
    ----------
    terms : Terms
    criterion : Criterion
    metric : Metric
    held_out : Sample or None
        One row of each unit.
    row_facts : list of Fact
        Of the caller's rows, and of those that the model was fitted on.
    """

    terms: Terms
    criterion: Criterion
    metric: Metric
    held_out: Sample | None
    row_facts: list[Fact]

    def certify(self, fit: Fit) -> Certificate:
        predicts_numbers = is_regressor(fit.estimator) and numeric_targets(fit.sample) is not None
        if not (is_classifier(fit.estimator) or predicts_numbers):
            return self._refuse(fit, "only classifiers and regressors have bounds.")
        if (
            found := obstacle([*self.row_facts, *facts_of_weights(fit)], Kind.HELD_OUT)
        ) is not None:
            return self._refuse(fit, found.reason)
        if self.held_out is None:
            certificate = self._from_training_rows(fit)
        else:
            certificate = self._from_held_out_rows(fit, self.held_out)
        bound = certificate.bound
        Y = fit.terms(self.terms).counted(as_columns(fit.sample.y))
        to_beat = _constant_risk(Y, bound.tolerance)
        if self.held_out is not None:  # or a lucky draw would make a constant model informative
            to_beat = min(to_beat, _constant_risk(as_columns(self.held_out.y), bound.tolerance))
        informative = bool(bound.certified and bound.upper < to_beat)
        bound = replace(bound, informative=informative, constant_risk=to_beat)
        return replace(certificate, bound=bound)

    def covers_intervals(self, certificate: Certificate) -> bool:
        """Split conformal needs what the hold-out bound does, and a winner chosen on other rows."""
        has_fresh_rows = self.held_out is not None and not self.criterion.uses_held_out_rows
        return has_fresh_rows and certificate.bound.certified

    def _refuse(self, fit: Fit, reason: str) -> Certificate:
        return Certificate(uncertified(fit.estimator, self.terms, reason))

    def _from_held_out_rows(self, fit: Fit, held: Sample) -> Certificate:
        terms = self.terms
        if self.criterion.uses_held_out_rows:
            terms = terms.split(fit.candidate.union_bound_factor)
        try:
            predictions = as_columns(fit.estimator.predict(held.X))
        except ValueError as error:  # a category that only the held-out rows have, for example
            return self._refuse(fit, f"{_not_computed(error)}.")
        y = as_columns(held.y)
        if is_regressor(fit.estimator):
            tolerance = terms.tolerance or round_up(terms.typical_miss)
            n_misses = (~(abs(y.astype(float) - predictions) <= tolerance)).sum(axis=0)
            confidence = terms.split(len(n_misses)).confidence
            found = [bounds.holdout_bound(count, held.n, *confidence) for count in n_misses]
            return Certificate(worst_target(found, tolerance))
        is_wrong = (y != predictions).any(axis=1)
        bound = bounds.holdout_bound(int(is_wrong.sum()), held.n, *terms.confidence)
        if y.shape[1] > 1:
            return Certificate(replace(bound, loss="chance that any of a row's labels is wrong"))
        return Certificate(
            bound,
            _class_bounds(fit, y[:, 0], is_wrong, terms),
            score_bound(fit, held, predictions[:, 0], self.metric.main_scoring, terms),
        )

    def _from_training_rows(self, fit: Fit) -> Certificate:
        terms = fit.terms(self.terms)
        facts = [*self.row_facts, *facts_of_weights(fit), *facts_of_model(fit.layers)]
        theorem = next((t for t in self._theorems(fit) if obstacle(facts, t.kind) is None), None)

        wants_vc = theorem is None or self.criterion == VC
        if wants_vc and obstacle(facts, Kind.VC) is None and (capacity := proved_capacity(fit)):
            if _has_missing_values(fit.sample.X):
                reason = "the capacity of a tree does not cover missing values"
                return self._refuse(fit, f"{reason}; {_HOLD_OUT}")
            rows = terms.counted(np.arange(fit.sample.n))
            return Certificate(capacity.bound(training_error(fit, rows), len(rows), terms))

        if theorem is None:
            found = obstacle(facts, Kind.MARGIN) or obstacle(facts, Kind.COMPRESSION)
            reason = found.reason if found else "the machine has no bound from its training rows"
            return self._refuse(fit, f"{reason}; {_HOLD_OUT}")
        try:
            return theorem.apply(fit.solution, terms)
        except (TooLargeError, np.linalg.LinAlgError) as error:
            return self._refuse(fit, f"{_not_computed(error)}; {_HOLD_OUT}")

    def _theorems(self, fit: Fit) -> list[Theorem]:
        """The machine's bounds in its order of preference, but the one that ranked comes first."""
        spec = fit.candidate.spec
        offered = () if spec is None else spec.bounds
        return sorted(offered, key=lambda theorem: theorem.name != self.criterion.name)


def _not_computed(error: Exception) -> str:
    return f"the bound could not be computed ({str(error).rstrip('.')})"


def _class_bounds(
    fit: Fit, y: np.ndarray, is_wrong: np.ndarray, terms: Terms
) -> dict[object, RiskBound]:
    classes = np.unique(np.concatenate([as_columns(fit.sample.y)[:, 0], y])).tolist()
    confidence = terms.split(len(classes)).confidence
    found = {}
    for label in classes:
        own = is_wrong[y == label]
        if len(own):
            bound = bounds.holdout_bound(int(own.sum()), len(own), *confidence)
            found[label] = replace(bound, loss=f"{ERROR_RATE} of class {label!r}")
        else:
            reason = "no held-out row has this class; raise validation_fraction."
            found[label] = uncertified(fit.estimator, terms, reason)
    return found


def _has_missing_values(X: MatrixLike) -> bool:
    try:
        values = sp.csr_array(X).data if sp.issparse(X) else np.asarray(X, dtype=float)
    except (TypeError, ValueError):
        return True
    return bool(np.isnan(values).any())


def _constant_risk(Y: np.ndarray, tolerance: float | None) -> float:
    """The risk of the best constant guess on these targets."""
    if tolerance is None:
        n_right = [np.unique(column, return_counts=True)[1].max() for column in Y.T]
    else:
        columns = np.sort(Y.astype(float), axis=0).T
        starts = np.arange(len(Y))
        n_right = [(c.searchsorted(c + 2 * tolerance, "right") - starts).max() for c in columns]
    return float(1 - min(n_right) / len(Y))


def facts_of_weights(fit: Fit) -> Iterator[Fact]:
    """Whatever they were called on the way, these are the weights that reached the machine."""
    if fit.is_weighted:
        yield WEIGHTED
    elif fit.solution is not None and not fit.solution.problem.training.weight.all():
        yield Fact(Case.UNLISTED, "the machine left some of the rows out of its fit")


def facts_of_model(layers: Layers) -> Iterator[Fact]:
    def not_covered(estimator: BaseEstimator) -> str:
        return f"no bound from the training rows covers this use of {type(estimator).__name__}"

    machine = layers.machine
    if machine is None:
        yield Fact(Case.OTHER_MODEL, not_covered(layers.model))
    for container in layers.containers:
        if type(container) not in (Pipeline, TransformedTargetRegressor):
            yield Fact(Case.UNLISTED, not_covered(container))
    for step in [*layers.target_wrappers, *layers.steps]:
        if not is_fixed(step):
            reason = f"{type(step).__name__} was fitted on the same rows as the model"
            yield Fact(Case.FITTED_STEP, reason)
    if machine is not None:
        spec = machine.spec
        facts = spec.facts()
        has_unlisted_parameter = not facts.keys() >= layers.model.get_params(deep=False).keys()
        if type(layers.model) is not spec.certified_type or has_unlisted_parameter:
            yield Fact(Case.UNLISTED, not_covered(layers.model))
        yield from facts.values()


def score_bound(
    fit: Fit, held: Sample, predictions: np.ndarray, scoring: object, terms: Terms
) -> float | None:
    """Return the bound on the score that ``scoring`` names, or None if that has none.

    Each share is of a count that is binomial given its total, so Clopper and Pearson's bound holds.
    """
    y = as_columns(held.y)[:, 0]
    is_right = y == predictions

    def least_share(among: np.ndarray, n_ways: int = 1) -> float:
        if not among.any():
            return 0.0
        confidence = terms.split(n_ways).confidence
        return (
            1
            - bounds.holdout_bound(
                int((~is_right[among]).sum()), int(among.sum()), *confidence
            ).upper
        )

    own_score = getattr(type(fit.layers.model), "score", None)
    scores_accuracy = fit.layers.predicts_as_solved or own_score is ClassifierMixin.score
    if (scoring is None and scores_accuracy) or scoring == "accuracy":
        return least_share(np.ones(len(y), dtype=bool))
    classes = np.unique(np.concatenate([as_columns(fit.sample.y)[:, 0], y]))
    if scoring in ("balanced_accuracy", "recall_macro"):
        return float(np.mean([least_share(y == label, len(classes)) for label in classes]))
    if len(classes) != 2:
        return None
    if scoring == "roc_auc":
        return _least_auc(fit, held, int((y == classes[1]).sum()), terms)
    if scoring == "recall":
        return least_share(y == 1)
    if scoring == "precision":
        return least_share(predictions == 1)
    if scoring == "f1":
        jaccard = least_share((y == 1) | (predictions == 1))
        return 2 * jaccard / (1 + jaccard)
    return None


def _least_auc(fit: Fit, held: Sample, n_positive: int, terms: Terms) -> float:
    """McDiarmid's inequality: one row moves the AUC by at most one over the size of its class."""
    n_negative = held.n - n_positive
    if not (n_positive and n_negative):
        return 0.0
    log_odds = -math.log(failure_probability(*terms.confidence))
    deviation = math.sqrt(log_odds * held.n / (2 * n_positive * n_negative))
    return max(float(get_scorer("roc_auc")(fit.estimator, held.X, held.y)) - deviation, 0.0)
