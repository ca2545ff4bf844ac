"""The estimator."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._certificates.premises import Kind, obstacle
from .._checks import check_fraction, check_option, invalid_parameter
from .._conformal.class_scores import all_classes, for_all_classes, scoring_model, unsaturated
from .._machines.inputs import check_labels, read_y
from .._meta.holdout import HoldOut
from .._meta.routing import make_router, make_sample
from .._notebook import Summarised
from .._pipelines.recorder import fit_on
from .._pipelines.wrappers import contributions_through, obstacle_to_contributions
from .._progress import CallbackSupportMixin, Progress, callbacks_of, with_callbacks
from .._samples.sample import Params, Sample, UnitKind, as_columns, take_columns
from .._samples.subgroups import SubgroupsArgument, listed
from .._state import VersionedEstimator
from .._typing import ArrayLike, MatrixLike, Seed
from ..bounds._result import SCOPES, assumption
from .promises import PROMISES, Promise, Scored

#: For precision and accuracy, this share of the held-out rows only plans the tests on the others.
_PLANNING_SHARE = 0.25
#: ``tradeoff_`` has at most this many thresholds, which is enough to draw it.
_MOST_POINTS = 200
#: Stands for an infinite score, so that a threshold can lie beyond it.
_HUGE = 1e300
#: Probabilities within this of 0 or 1 are ranked by a finer score. It is small, so that a usual
#: threshold is still a probability, and yet far above the rounding that thresholds allow for.
_SATURATION = 1e-4


def _has_probabilities(model: CertifiedThresholdClassifier) -> bool:
    """Under a moved threshold, the likeliest class would not be the one that is predicted."""
    return model.metric == "accuracy" and hasattr(model.estimator, "predict_proba")


def _what_is_counted(holdout: HoldOut) -> str:
    return "groups" if holdout.whole.units.kind is UnitKind.GROUP else "rows"


def _tradeoff(promise: Promise, rows: Scored) -> dict[str, np.ndarray]:
    thresholds = rows.thresholds()[::-1]
    thresholds = thresholds[:: -(-len(thresholds) // _MOST_POINTS)]
    shares = promise.shares(rows, thresholds)
    return {
        "threshold": thresholds,
        "measured": np.where(shares.total > 0, shares.measured, np.nan).min(axis=0),
        "promise": shares.least(promise.confidence).min(axis=0),
        "use": promise.metric.use(rows, thresholds).measured,
    }


class CertifiedThresholdClassifier(
    CallbackSupportMixin, Summarised, ClassifierMixin, MetaEstimatorMixin, VersionedEstimator
):
    """Give any classifier the most useful threshold that keeps a promise, such as a recall of 90%.

    The promise is for new rows from the same source. It is proved on held-out rows, and is false
    for at most ``1 - confidence_level`` of the training samples. ``print`` states it.

    Parameters
    ----------
    estimator : classifier
        A ``FrozenEstimator`` is not fitted again, and all the rows are held out. It must not have
        seen them. Our own machines know their training rows, which are then left out.
    metric : {"recall", "precision", "specificity", "accuracy"}, default="recall"
        The first three are for two classes, and move the threshold of ``predict``. ``"accuracy"``
        is for any number, and holds among the rows that `accepts` marks.
    at_least : float, default=0.9
    pos_label : label, optional
        The positive class. The default is ``classes_[1]``.
    confidence_level : float, default=0.95
    validation_fraction : float, default=0.3
        The share of the rows, or of the groups, to hold out. The estimator never sees them.
    random_state : int or RandomState, optional
        Draws the held-out rows, together with a hash of the data. None repeats one draw.
    subgroups : str, int or list, optional
        The name or the position of a column of X. The one threshold then keeps the promise among
        the rows of each of its values. Of several columns, each combination of values is a
        subgroup. See :doc:`/subgroups`.

    Attributes
    ----------
    estimator_ : classifier
    threshold_ : float
        A row is positive if its score for that class is above this. Scores are a kernel machine's
        decision values, or else probabilities if there are any. Within 0.0001 of 0 or 1, those
        are spread out by the model's log odds. For accuracy, a row is answered if its best class
        leads the next by more than this.
    certified_ : bool
        If false, a warning said why, and ``threshold_`` is a guess from the held-out rows. Where
        the cause is a subgroup with too few rows, the other subgroups have set it.
    tradeoff_ : dict of ndarray
        For some values of ``"threshold"``: the metric as ``"measured"`` on the held-out rows, the
        ``"promise"`` that each would give if it had been chosen in advance, and its ``"use"``.
        With subgroups, the first two are those of the worst one.
    validation_indices_ : ndarray
    classes_, n_features_in_, feature_names_in_

    See Also
    --------
    sklearn.model_selection.TunedThresholdClassifierCV : Maximises a score, with no guarantee.
    slt_estimators.plot.ThresholdDisplay : What other thresholds would promise.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from slt_estimators import CertifiedThresholdClassifier, KernelSVC
    >>> X, y = make_classification(1000, random_state=0)
    >>> CertifiedThresholdClassifier(KernelSVC(), at_least=0.9).fit(X, y).certified_
    True
    """

    _private_state = ("_columns", "_metric", "_positive", "_saturation", "_statement")

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        metric: str = "recall",
        at_least: float = 0.9,
        pos_label: Hashable | None = None,
        confidence_level: float = 0.95,
        validation_fraction: float = 0.3,
        random_state: Seed = None,
        subgroups: SubgroupsArgument = None,
    ) -> None:
        self._keep_arguments(locals())

    def fit(self, X: MatrixLike, y: MatrixLike, **params: object) -> Self:
        """Fit the estimator on some rows, and choose the threshold on the others.

        ``params`` go to the estimator. As in a search, weights leave no certificate, and with
        ``groups`` the promise is for a random row of a new group.
        """
        check_option("metric", self.metric, PROMISES)
        for name in ("at_least", "confidence_level", "validation_fraction"):
            check_fraction(name, getattr(self, name))
        if not (hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)):
            raise invalid_parameter("estimator", self.estimator, "a classifier")
        with self._all_or_nothing():
            self._forget()
            for warning in self._fit(X, y, params):
                warnings.warn(warning, stacklevel=2)
        return self

    @with_callbacks
    def _fit(self, X: MatrixLike, y: MatrixLike, params: Params) -> list[Warning]:
        with callbacks_of(self, X, y, params.get("sample_weight")) as callbacks:
            return self._fit_and_certify(X, y, params, Progress(callbacks=callbacks))

    def _fit_and_certify(
        self, X: MatrixLike, y: MatrixLike, params: Params, progress: Progress
    ) -> list[Warning]:
        whole = make_sample(self, self.estimator, X, y, params)
        holdout = HoldOut.of(
            whole,
            self.estimator,
            self.validation_fraction,
            self.random_state,
            subgroups=self.subgroups,
        )
        fact = obstacle(holdout.facts(), Kind.HELD_OUT)
        reason = self._fit_estimator(holdout)
        progress.finished("estimator")
        reason = fact.reason if fact else reason

        random = np.random.default_rng([holdout.seed, 1])  # another stream than the hold-out's
        units = holdout.whole.units
        counted = self.validation_indices_
        if units.are_copies or not reason:
            counted = units.one_row_each(random.permutation(counted))
        rows = self._scored(replace(whole, pairwise=False).subset(counted, counted), holdout)
        is_for_planning = random.random(len(counted)) < _PLANNING_SHARE
        promise, too_small = self._promise(rows, is_for_planning, holdout)
        proved = None if reason else promise.certify(rows, is_for_planning)
        self.certified_ = proved is not None and not too_small
        self.threshold_ = promise.guess(rows) if proved is None else proved[0]
        self.tradeoff_ = _tradeoff(promise, rows)
        progress.finished("threshold")

        claim = f"{self._subject()} is at least {100 * self.at_least:g}%"
        claim += f" in every subgroup of {holdout.subgroups}" if holdout.subgroups else ""
        if proved is None or too_small:
            if proved is not None:
                reason = f"{too_small} The other subgroups set the threshold, and have the promise."
            reason = reason or too_small or promise.shortfall(rows, _what_is_counted(holdout))
            self._statement = f"It is not certified that {claim}: {reason}"
            return [*holdout.warnings, UserWarning(self._statement)]
        (use,) = promise.metric.use(rows, np.array([self.threshold_])).measured
        unit = units.kind.value
        scope = "" if units.kind is UnitKind.ROW else f" {SCOPES[unit]}"
        setter = ""
        if holdout.subgroups:
            setter = f" The subgroup {holdout.subgroups.labels[proved[1]]} set the threshold."
        self._statement = (
            f"With {100 * self.confidence_level:g}% confidence, {claim}{scope}; the price is a "
            f"{promise.metric.use_name} of about {use:.0%}.{setter} "
            f"{assumption(unit, holdout.caveats)}"
        )
        return list(holdout.warnings)

    def _promise(
        self, rows: Scored, is_for_planning: np.ndarray, holdout: HoldOut
    ) -> tuple[Promise, str]:
        """Return the promise for the subgroups that have enough rows, and name any others."""
        promise = Promise(PROMISES[self.metric], self.at_least, self.confidence_level)
        if holdout.subgroups is None:
            return promise, ""
        labels = holdout.subgroups.labels
        counts = promise.witnesses(rows, is_for_planning, len(labels))
        is_small = counts < promise.fewest_rows
        named = listed([f"{labels[each]} has {counts[each]}" for each in np.flatnonzero(is_small)])
        adjective = promise.metric.adjective or "rightly picked "
        reason = (
            f"each needs at least {promise.fewest_rows:,} {adjective}{_what_is_counted(holdout)} "
            f"among the held-out ones, but {named}."
        )
        tested = np.flatnonzero(~is_small).tolist() or [int(counts.argmax())]
        return replace(promise, subgroups=tested), reason if named else ""

    def _fit_estimator(self, holdout: HoldOut) -> str:
        """Fit it, and set ``validation_indices_``. Return why those prove nothing, if so."""
        whole = holdout.whole
        classes, labels = check_labels(self, whole.y, whole.n)
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        self._metric = self.metric
        self._saturation = _SATURATION
        self._positive = self._place_of_positive(self.estimator.classes_ if is_frozen else classes)
        lacks_a_class = not is_frozen and len(np.unique(labels[holdout.kept])) < 2
        training = whole if is_frozen or lacks_a_class else holdout.training
        self.validation_indices_ = (
            np.flatnonzero(holdout.is_unseen) if training is whole else holdout.held
        )
        self._columns = holdout.kept if whole.pairwise and training is not whole else None
        self.estimator_ = fit_on(self.estimator, training)
        own = self.estimator_.classes_
        if self.metric != "accuracy" and not set(classes.tolist()) <= set(own.tolist()):
            raise ValueError(f"y has the classes {classes}, and the estimator {own}.")
        self.classes_ = all_classes(self.estimator_, whole)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        units = _what_is_counted(holdout)
        return f"a class has too few {units} to hold any out. More are needed." * lacks_a_class

    def _place_of_positive(self, classes: np.ndarray) -> int:
        labels = classes.tolist()
        if len(labels) < 2:
            raise ValueError(f"A classifier needs at least 2 classes; got 1 class: {labels}.")
        if self.metric == "accuracy":
            return 1
        if len(labels) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(labels)} classes, so use "
                "metric='accuracy', or pass y == label."
            )
        if self.pos_label is not None and self.pos_label not in labels:
            raise invalid_parameter("pos_label", self.pos_label, f"one of {labels}")
        return 1 if self.pos_label is None else labels.index(self.pos_label)

    def _subject(self) -> str:
        if self.metric == "accuracy":
            return "the accuracy on the rows that are answered"
        return f"the {self.metric} for {self.classes_.tolist()[self._positive]!r}"

    def _scores(self, X: MatrixLike) -> np.ndarray:
        scores = unsaturated(self.estimator_, X, self.classes_, self._saturation)
        scores = np.nan_to_num(scores.astype(float), posinf=_HUGE, neginf=-_HUGE)
        if self._metric != "accuracy":
            return scores[:, self._positive]
        second, best = np.sort(scores)[:, -2:].T
        return best - second

    def _scored(self, sample: Sample, holdout: HoldOut) -> Scored:
        X = sample.X if self._columns is None else take_columns(sample.X, self._columns)
        is_accuracy = self.metric == "accuracy"
        right = self.estimator_.predict(X) if is_accuracy else self.classes_[self._positive]
        weight = sample.weight / sample.weight.mean() if np.ptp(sample.weight) else None
        is_good = as_columns(sample.y)[:, 0] == np.ravel(right)
        subgroup = holdout.subgroups.of(X)[0] if holdout.subgroups else np.zeros(sample.n, int)
        return Scored(self._scores(X), is_good, subgroup, weight)

    def _rows(self, X: MatrixLike) -> MatrixLike:
        check_is_fitted(self)
        return X if self._columns is None else take_columns(X, self._columns)

    @available_if(lambda self: self.metric != "accuracy")
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return the distance from the threshold, which is positive for ``classes_[1]``."""
        lead = self._scores(self._rows(X)) - self.threshold_
        return lead if self._positive else -lead

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return a class for every row. For accuracy, rely only on those that `accepts` marks."""
        X = self._rows(X)
        if self._metric == "accuracy":
            return self.estimator_.predict(X)
        is_positive = self._scores(X) > self.threshold_
        return self.classes_[np.where(is_positive, self._positive, 1 - self._positive)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the estimator's probabilities. Only for ``metric="accuracy"``."""
        X = self._rows(X)
        return for_all_classes(
            "predict_proba",
            self.estimator_.predict_proba(X),
            self.estimator_.classes_,
            self.classes_,
        )

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy."""
        return super().score(X, read_y(y), sample_weight)

    def contributions(self, X: MatrixLike) -> np.ndarray:
        """Return how much each column moves each row's score. See :doc:`/explaining`.

        With the base, a row sums to the score of the positive class, which ``threshold_`` is for.
        For ``metric="accuracy"``, they are the estimator's own. So they are for a search whose
        winner has no exact method, such as a blend. Those of a blend sum to the log odds.
        """
        X = self._rows(X)
        model = scoring_model(self.estimator_)
        if obstacle_to_contributions(model) and hasattr(self.estimator_, "contributions"):
            model = self.estimator_
        found = contributions_through(model, X)
        return found if self._positive else -found

    def accepts(self, X: MatrixLike) -> np.ndarray:
        """Mark the rows that are answered. For any metric but accuracy, that is all of them."""
        is_above = self._scores(self._rows(X)) > self.threshold_
        return is_above | (self._metric != "accuracy")

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the estimator's ``fit``. ``groups`` need no request."""
        return make_router(type(self).__name__, self.estimator, None).add_self_request(self)

    def __str__(self) -> str:
        return getattr(self, "_statement", None) or repr(self)

    def _summary(self) -> dict[str, str]:
        return {"Promise": self._statement} if hasattr(self, "_statement") else {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy.deepcopy(get_tags(self.estimator).input_tags)
        tags.classifier_tags.multi_class = self.metric == "accuracy"
        tags.classifier_tags.poor_score = self.metric != "accuracy"
        return tags
