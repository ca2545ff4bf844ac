"""The caller's ``scoring``: one scorer or several, called as ``GridSearchCV`` calls them."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring, log_loss
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing

from ..._conformal.class_scores import for_all_classes
from ..._meta.blend import Blend, scoring_of_list
from ..._meta.recorder import RESPONSE_METHODS
from ..._meta.sample import Params, Sample, as_columns
from ..._problems.functions.decisions import log_probabilities
from ..._typing import MatrixLike, Scorer, ScoringArgument

#: From each metric's name to its score.
Scores: TypeAlias = dict[str, float]

#: The name of the only metric, in the columns of ``cv_results_``.
SINGLE = "score"


class NotKnown(Exception):
    """A scorer asked `KnownResponses` for something else."""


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
            raise NotKnown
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
                raise NotKnown
            return self.responses.of(name)

        respond.__name__ = name  # which scorers read
        return respond

    def fit(self, *arguments: object) -> None:
        raise NotKnown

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
