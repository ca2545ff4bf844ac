"""Set the intervals or the sets of a search's winner."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ..._conformal.bands import Bands
from ..._conformal.class_scores import all_classes, scores_of_own_classes
from ..._conformal.scores import Predicted, marks_kept_rows
from ..._conformal.sets import Sets
from ..._learning.learn import Learned
from ..._learning.learner import Learner
from ..._machines.folds import MOST_FLATTERED_ROWS
from ..._meta.holdout import HoldOut
from ..._pipelines.wrappers import take_apart
from ..._runtime.stop import Stopped
from ..._samples.sample import Sample, as_columns, take
from ..._samples.splits import CV
from ...kernels._learned import TableKernel
from ..fitting.paths import fit_path
from ..records import Fit, Outcome
from ..scoring import numeric_targets

Respond = Callable[[BaseEstimator, Sample], np.ndarray]

#: Where the criterion left no row out, the winner is fitted on folds until they have left out
#: this many rows, which fix a coverage of 90% to about one point.
_ENOUGH_ROWS = 1000


class Calibrator:
    """Calibrates each refit of one winner. The search stands where it cannot.

    Parameters
    ----------
    winner : Outcome
    ranked_on : HoldOut
    cv : splitter, int or None
    """

    def __init__(self, winner: Outcome, ranked_on: HoldOut, cv: CV) -> None:
        self._winner = winner
        self._ranked_on = ranked_on
        self._cv = cv
        self._left_out = winner.left_out

    def for_model(self, model: BaseEstimator, held: Sample | None) -> Bands | Sets | str | None:
        """Return a regressor's intervals or a classifier's sets, or the reason for having none."""
        try:
            if is_regressor(model):
                return self._intervals(model, held)
            return self._sets(model, held) if is_classifier(model) else None
        except ValueError as error:  # too few rows for folds, or a y that a transformer refuses
            return f"they could not be calibrated. {error}"
        except Stopped:  # the model is worth keeping
            return "time_limit left no time to calibrate them. Raise it."

    def needs_folds(self, model: BaseEstimator, held: Sample | None) -> bool:
        return not self._left_out and (held is None or is_regressor(model))

    def _responses(self, holdout: HoldOut, respond: Respond) -> Predicted:
        self._left_out = self._left_out or _by_folds(self._winner, holdout, self._cv, respond)
        found = Predicted.joined(self._left_out)
        if not holdout.training.units.are_copies:
            return found
        is_first = np.isin(found.rows, holdout.training.units.one_row_each(found.rows))
        return Predicted(found.rows[is_first], found.predictions[is_first])

    def _intervals(self, model: BaseEstimator, held: Sample | None) -> Bands | str:
        holdout = self._ranked_on
        if numeric_targets(holdout.whole) is None:
            return "y is not made of finite numbers."
        left_out = self._responses(holdout, _predict)
        return Bands(model, left_out, holdout.training, held, holdout.subgroups)

    def _sets(self, model: BaseEstimator, held: Sample | None) -> Sets | str:
        holdout = self._ranked_on
        if not (holdout.whole.has_one_target and hasattr(model, "classes_")):
            return "they need one label for each row."
        classes = all_classes(model, holdout.whole)
        if held is not None:
            own = scores_of_own_classes(model, held)
            return Sets(
                classes, held.X, as_columns(held.y)[:, 0], own, held.weight, holdout.subgroups
            )
        training = _with_kernel_of(model, self._winner, holdout.training, holdout.whole.n)
        rows, own = self._responses(replace(holdout, training=training), scores_of_own_classes)
        labels = as_columns(training.y)[rows, 0]
        X = take(training.X, rows)
        return Sets(classes, X, labels, own[:, 0], training.weight[rows], holdout.subgroups)


def _with_kernel_of(model: BaseEstimator, winner: Outcome, training: Sample, n_rows: int) -> Sample:
    """On a large table, one learned kernel is not to be followed by folds that learn five."""
    layers = take_apart(model)
    kernel = getattr(layers.model, "kernel_", None)
    is_large = n_rows > MOST_FLATTERED_ROWS
    if (
        not (isinstance(kernel, TableKernel) and is_large)
        or layers.steps
        or winner.criterion.uses_folds
    ):
        return training
    return replace(training, learner=Learner(pinned=Learned(kernel, None), relearns=False))


def _predict(model: BaseEstimator, sample: Sample) -> np.ndarray:
    return model.predict(sample.X)


def _by_folds(winner: Outcome, holdout: HoldOut, cv: CV, respond: Respond) -> list[Predicted]:
    training = holdout.training
    is_reusable = hasattr(cv, "split") or isinstance(cv, list | tuple)
    classifier = is_classifier(winner.candidate.estimator)
    folds = holdout.folds(cv if is_reusable else None, classifier, shuffles=True)
    parts: list[Predicted] = []
    for fold in folds:
        seen, unseen = training.divide(fold)
        with warnings.catch_warnings(action="ignore"):  # the refit has given them
            (found,) = fit_path([winner.candidate], seen, partial(_respond, respond, unseen))
        if isinstance(found, Exception):
            raise ValueError(f"A fit on a fold failed: {found}")
        is_kept = marks_kept_rows(fold[1], len(fold[1]))
        parts.append(Predicted(fold[1][is_kept], as_columns(found)[is_kept]))
        if sum(len(part.rows) for part in parts) >= _ENOUGH_ROWS:
            break
    return parts


def _respond(respond: Respond, unseen: Sample, fit: Fit) -> np.ndarray:
    return respond(fit.estimator, unseen)
