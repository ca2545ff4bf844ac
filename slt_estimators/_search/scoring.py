"""The caller's ``scoring``, and the risk that a search derives from it.

`Scorers` calls one scorer or several, as ``GridSearchCV`` does. `Metric` is the one that ranks: it
turns a score, where greater is better, into a risk.
"""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TypeAlias

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring, get_scorer, log_loss
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing

from .._conformal.class_scores import for_all_classes
from .._families.blend import Blend, families_of, scoring_of_list, shared_loss
from .._machines.spec import SQUARED, ZERO_ONE, Loss
from .._pipelines.recorder import RESPONSE_METHODS
from .._pipelines.wrappers import take_apart
from .._problems.functions.decisions import log_probabilities
from .._samples.sample import Params, Sample, as_columns
from .._typing import MatrixLike, Scorer, ScoringArgument

#: From each metric's name to its score.
Scores: TypeAlias = dict[str, float]

#: The name of the only metric, in the columns of ``cv_results_``.
SINGLE = "score"


@dataclass(frozen=True)
class Responses:
    """What a model's methods return for some rows, as far as that is known.

    Attributes
    ----------
    predictions : ndarray
    decisions : ndarray or None
    are_calibrated : bool
        Whether the decisions are log-odds or log-probabilities, and so give probabilities too.
    classes : ndarray or None
        The model's, if the rows may lack some.
    """

    predictions: np.ndarray
    decisions: np.ndarray | None = None
    are_calibrated: bool = False
    classes: np.ndarray | None = None

    def of(self, method: str) -> np.ndarray:
        if method == "predict":
            return self.predictions
        if self.decisions is not None and method == "decision_function":
            return self.decisions
        if self.decisions is None or not self.are_calibrated:
            raise NotImplementedError(f"{method} is not known for these rows.")
        logs = log_probabilities(self.decisions)
        return logs if method == "predict_log_proba" else np.exp(logs)


class KnownResponses(BaseEstimator):
    """Gives a scorer responses that are known already.

    It has all of the estimator's response methods, if only to refuse them, since a scorer that
    lists several would otherwise fall back on ``predict`` in silence.
    """

    def __init__(self, like: BaseEstimator, sample: Sample, responses: Responses) -> None:
        self.like = like
        self.sample = sample
        self.responses = responses
        if is_classifier(like):
            known = responses.classes
            self.classes_ = np.unique(as_columns(sample.y)) if known is None else known
        for name in RESPONSE_METHODS:
            if hasattr(like, name):
                setattr(self, name, self._method(name))

    def _method(self, name: str) -> Callable[[MatrixLike], np.ndarray]:
        def respond(X: MatrixLike) -> np.ndarray:
            if X is not self.sample.X:
                raise NotImplementedError("The responses are known only for the sample's rows.")
            return self.responses.of(name)

        respond.__name__ = name  # which scorers read
        return respond

    def fit(self, *arguments: object) -> None:
        raise NotImplementedError("Known responses cannot be fitted.")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.like)


def by_name(scoring: ScoringArgument) -> dict[str, str | Scorer | None]:
    if isinstance(scoring, Mapping):
        return dict(scoring)
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return {SINGLE: scoring}  # type: ignore[dict-item]


def scoring_for(estimator: BaseEstimator, scoring: ScoringArgument) -> ScoringArgument:
    """Return the caller's, or else the one by which a list of estimators competes."""
    is_list = isinstance(estimator, Blend)
    return scoring_of_list(estimator.estimators) if scoring is None and is_list else scoring


def lists_several(scoring: ScoringArgument) -> bool:
    return isinstance(scoring, Mapping | list | tuple | set)


@dataclass(frozen=True)
class Scorers:
    """Every metric of a search.

    Attributes
    ----------
    scoring : str, callable, list, dict or None
    error_score : float or "raise"
        What a scorer that fails gives.
    """

    scoring: ScoringArgument
    error_score: float | str = "raise"

    def __call__(self, fitted: BaseEstimator, sample: Sample) -> Scores:
        scores: Scores = {}
        for name, scoring in by_name(self.scoring).items():
            params = self._params_for(name, fitted, sample)
            try:
                found: float | Mapping[str, float] | None = None
                if scoring == "roc_auc" and not params:
                    found = _binary_auc(fitted, sample)
                elif scoring == "neg_log_loss" and params.keys() <= {"sample_weight"}:
                    found = _log_score_of_rare_classes(fitted, sample, params)
                if found is None:
                    found = _call(check_scoring(fitted, scoring), fitted, sample, params)
            except Exception:  # as in GridSearchCV, a scorer may fail in any way
                if isinstance(self.error_score, str):
                    raise
                message = f"Scoring failed, and gave {self.error_score}:\n{traceback.format_exc()}"
                warnings.warn(message, stacklevel=2)
                found = self.error_score
            named = found if isinstance(found, Mapping) and name == SINGLE else {name: found}
            scores |= {key: _as_score(value, key) for key, value in named.items()}
        return scores

    def _params_for(self, name: str, fitted: BaseEstimator, sample: Sample) -> Params:
        is_routed = sklearn.get_config()["enable_metadata_routing"] and sample.score_params
        if not (is_routed and lists_several(self.scoring)):
            return sample.score_params
        together = check_scoring(fitted, self.scoring)
        return process_routing(together, "score", **sample.score_params)[name].score


def _binary_auc(fitted: BaseEstimator, sample: Sample) -> float | None:
    """Return the ROC AUC by counting pairs, or None to leave anything unusual to scikit-learn.

    Its scorer checks the labels several times over, which takes as long as fitting a small fold.
    """
    if not (is_classifier(fitted) and hasattr(fitted, "decision_function")):
        return None
    y = np.asarray(sample.y)
    classes = np.unique(y)
    if y.ndim != 1 or len(classes) != 2 or not np.array_equal(classes, fitted.classes_):
        return None
    decisions = np.asarray(fitted.decision_function(sample.X))
    if decisions.shape != y.shape or not np.isfinite(decisions).all():
        return None
    is_positive = y == classes[1]
    positives, negatives = np.sort(decisions[is_positive]), np.sort(decisions[~is_positive])
    n_below, n_not_above = (negatives.searchsorted(positives, side) for side in ("left", "right"))
    return float((n_below + n_not_above).mean()) / (2 * len(negatives))


def _log_score_of_rare_classes(
    fitted: BaseEstimator, sample: Sample, params: Params
) -> float | None:
    """Return minus the log loss, if a class is so rare that the model or these rows lack it.

    scikit-learn's scorer refuses that, which would leave every candidate without a score.
    """
    labels = as_columns(sample.y)[:, 0]
    if not (is_classifier(fitted) and sample.has_one_target):
        return None
    if np.array_equal(np.unique(labels), fitted.classes_):
        return None
    classes = np.union1d(labels, fitted.classes_)
    own = fitted.predict_proba(sample.X)
    probabilities = for_all_classes("predict_proba", own, fitted.classes_, classes)
    return -log_loss(labels, probabilities, labels=classes, **params)


def _call(
    scorer: Scorer, fitted: BaseEstimator, sample: Sample, params: Params
) -> float | Mapping[str, float]:
    """Only a call can tell whether a scorer takes weights: its metric is not public."""
    try:
        return scorer(fitted, *sample.arguments, **params)
    except TypeError as error:
        if "sample_weight" not in params or "argument 'sample_weight'" not in str(error):
            raise
    warnings.warn(
        f"The scoring {scorer} does not support sample_weight, so its scores are unweighted.",
        stacklevel=2,
    )
    others = {name: value for name, value in params.items() if name != "sample_weight"}
    return scorer(fitted, *sample.arguments, **others)


def _as_score(value: object, name: str) -> float:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"scoring must return a number; got {value!r} for {name!r}.")
    return float(value)


def _default_loss(estimator: BaseEstimator, sample: Sample) -> Loss | None:
    families = families_of(estimator)
    if all(take_apart(each).machine for each in families) and (loss := shared_loss(families)):
        return loss
    if is_classifier(estimator):
        return ZERO_ONE
    return SQUARED if is_regressor(estimator) and numeric_targets(sample) is not None else None


def numeric_targets(sample: Sample) -> np.ndarray | None:
    """Return y as finite floats of shape (n, n_targets). Other regressors may take anything."""
    try:
        Y = as_columns(sample.y).astype(float)
    except (TypeError, ValueError):
        return None
    return Y if np.isfinite(Y).all() else None


def _trial_responses(sample: Sample) -> Responses:
    """Return a classifier's: the right labels, and even probabilities."""
    labels = as_columns(sample.y)[:, 0]
    k = len(np.unique(labels))
    even = np.zeros(sample.n) if k == 2 else np.full((sample.n, k), -np.log(k))
    return Responses(labels, even, are_calibrated=True)


@dataclass(frozen=True)
class Metric:
    """The main metric has ``risk = (perfect_score - score) * risk_per_score``.

    Attributes
    ----------
    scorers : Scorers
    main : str or None
        The main metric's name. None stands for the first.
    estimator : estimator
    loss : Loss or None
        The estimator's own loss, if the risk is the mean of that.
    target_weights : ndarray of shape (n_targets,) or (1,)
        The weight of each target's loss in the risk. R2 counts each target in its own units.
    """

    scorers: Scorers
    main: str | None
    estimator: BaseEstimator
    loss: Loss | None
    target_weights: np.ndarray
    perfect_score: float
    risk_per_score: float = 1.0

    @classmethod
    def of(
        cls, scorers: Scorers, main: str | None, estimator: BaseEstimator, sample: Sample
    ) -> Metric:
        other = cls(scorers, main, estimator, None, np.ones(1), perfect_score=0.0)
        scoring = other.main_scoring
        loss = _default_loss(estimator, sample)
        if loss is None or sample.score_params.keys() - {"sample_weight"}:
            pass
        elif scoring is None or scoring in loss.same_scorers:
            weight = sample.weight if sample.weight.any() else np.ones(sample.n)
            baselines = loss.baseline(as_columns(sample.y), weight)
            mean = float(baselines.mean()) or 1.0
            weights = mean / np.where(baselines > 0, baselines, mean)
            return cls(scorers, main, estimator, loss, weights, 1.0, risk_per_score=mean)
        elif scoring == loss.negated_scorer:
            return replace(other, loss=loss)
        is_out_of_one = isinstance(scoring, str) and not scoring.startswith("neg_")
        return replace(other, perfect_score=float(is_out_of_one))

    @property
    def main_scoring(self) -> str | Scorer | None:
        named = by_name(self.scorers.scoring)
        return named.get(self.main or SINGLE, next(iter(named.values())))

    @property
    def is_plain(self) -> bool:
        """Whether the risk is the mean of the estimator's own loss."""
        return self.loss is not None

    @property
    def has_several(self) -> bool:
        return list(by_name(self.scorers.scoring)) != [SINGLE]

    @property
    def are_all_named(self) -> bool:
        """Whether the scorers are scikit-learn's, which only call one response method on X."""
        return all(isinstance(each, str) for each in by_name(self.scorers.scoring).values())

    def main_score(self, scores: Scores) -> float:
        return scores.get(self.main or SINGLE, next(iter(scores.values())))

    def risk_of(self, score: float) -> float:
        return (self.perfect_score - score) * self.risk_per_score

    def score_of(self, risk: float) -> float:
        return self.perfect_score - risk / self.risk_per_score

    def losses(self, predictions: np.ndarray, sample: Sample) -> np.ndarray:
        """Return each row's loss, for a plain scoring."""
        assert self.loss is not None
        by_target = self.loss.per_row(as_columns(sample.y), as_columns(predictions))
        return (by_target * self.target_weights).mean(axis=1)

    def scores_of(self, responses: Responses, sample: Sample) -> Scores:
        """Return every metric's score of known responses."""
        if self.is_plain and not self.has_several:
            return {SINGLE: self.score_of(self.risk_of_predictions(responses.predictions, sample))}
        return self.scorers(KnownResponses(self.estimator, sample, responses), sample)

    def risk_of_predictions(self, predictions: np.ndarray, sample: Sample) -> float:
        if self.is_plain:
            return float(np.average(self.losses(predictions, sample), weights=sample.weight))
        return self.risk_of(self.main_score(self.scores_of(Responses(predictions), sample)))

    def reads_predictions_only(self, sample: Sample) -> bool:
        """Whether every scorer can do with predicted labels or values. Tried on perfect ones."""
        if sample.y is None:
            return False
        perfect = np.squeeze(as_columns(sample.y))
        if self._can_score(Responses(perfect), sample):
            return True
        has_zeros = is_regressor(self.estimator) and not np.all(perfect)  # a deviance refuses them
        return has_zeros and self._can_score(Responses(np.ones(perfect.shape)), sample)

    def reads_responses_only(self, sample: Sample) -> bool:
        """Whether every scorer can do with a classifier's labels, decisions and probabilities."""
        return self._can_score(_trial_responses(sample), sample)

    def check_it_can_work(self, sample: Sample) -> None:
        """Refuse a named score that fails on these targets, however good a model is."""
        name = self.main_scoring
        if not (isinstance(name, str) and sample.has_one_target and is_classifier(self.estimator)):
            return
        known = KnownResponses(self.estimator, sample, _trial_responses(sample))
        try:
            get_scorer(name)(known, sample.X, sample.y)
        except AttributeError:  # a candidate may have a method that the estimator lacks
            return
        except ValueError as error:
            raise ValueError(
                f"scoring={name!r} cannot score y for any model: {error} "
                "Pass sklearn.metrics.make_scorer(metric, pos_label=..., average=...), or "
                "a score for these classes."
            ) from None

    def _can_score(self, responses: Responses, sample: Sample) -> bool:
        try:
            replace(self, scorers=Scorers(self.scorers.scoring)).scores_of(responses, sample)
        except Exception:  # a caller's scorer may ask the stand-in for anything
            return False
        return True
