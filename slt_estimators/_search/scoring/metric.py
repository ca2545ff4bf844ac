"""The metric that a search ranks by: its score, where greater is better, and its risk."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import get_scorer

from ..._machines.spec import SQUARED, ZERO_ONE, Loss
from ..._meta.blend import families_of, shared_loss
from ..._meta.sample import Sample, as_columns
from ..._meta.wrappers import take_apart
from ..._typing import Scorer
from .scorers import SINGLE, KnownResponses, Responses, Scorers, Scores, by_name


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
