"""Set the intervals of a search's winner."""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from ..._runtime.threads import thread_pool
from ..._typing import MatrixLike
from ..data.holdout import HoldOut
from ..data.sample import Sample, as_columns, take
from ..data.splits import CV, make_folds
from ..fitting.evaluation import Outcome
from ..fitting.paths import Fit, fit_path
from ..ranking.metric import numeric_targets
from .conformal import Intervals
from .local_scale import LocalScale
from .residuals import Predicted
from .target_space import TargetSpace

#: Where a criterion left no row out, the winner is fitted on so many folds; or on fewer, once they
#: have left out the second number of rows.
_N_FOLDS = 5
_ENOUGH_ROWS = 1000


def _predict(X: MatrixLike, fit: Fit) -> np.ndarray:
    return fit.estimator.predict(X)


def calibrate(model: BaseEstimator, winner: Outcome, holdout: HoldOut, cv: CV) -> Intervals | str:
    """Return the intervals, or the reason that there are none. The search stands without them."""
    if numeric_targets(holdout.whole) is None:
        return "y is not made of finite numbers."
    try:
        parts = winner.left_out or _by_folds(winner, holdout, cv)
        return _from_predictions(model, Predicted.joined(parts), holdout)
    except ValueError as error:  # too few rows for folds, or a y that a transformer refuses
        return f"they could not be calibrated. {error}"


def _by_folds(winner: Outcome, holdout: HoldOut, cv: CV) -> list[Predicted]:
    training = holdout.training
    is_reusable = hasattr(cv, "split") or isinstance(cv, list | tuple)
    folds = make_folds(
        cv if is_reusable else None,
        training,
        holdout.kept,
        holdout.whole.n,
        classifier=False,
        shuffles=True,
        most=_N_FOLDS,
    )
    parts: list[Predicted] = []
    for fold in folds:
        seen, unseen = training.divide(fold)
        with warnings.catch_warnings(action="ignore"):  # the refit has given them
            (found,) = fit_path([winner.candidate], seen, partial(_predict, unseen.X))
        if isinstance(found, Exception):
            raise ValueError(f"A fit on a fold failed: {found}")
        parts.append(Predicted.some_of(fold[1], found, len(fold[1])))
        if sum(len(part.rows) for part in parts) >= _ENOUGH_ROWS:
            break
    return parts


def _from_predictions(model: BaseEstimator, left_out: Predicted, holdout: HoldOut) -> Intervals:
    training = holdout.training
    space = TargetSpace(model)
    centres = space.forward(left_out.predictions)
    misses = space.misses(as_columns(training.y)[left_out.rows], centres)
    weight = training.weight[left_out.rows]
    is_usable = np.isfinite(misses).all(axis=1) & (weight > 0)
    if not is_usable.any():
        raise ValueError("No row that was left out has a finite prediction.")
    X = None if training.pairwise else take(training.X, left_out.rows[is_usable])
    with thread_pool(1):
        scale = LocalScale(X, centres[is_usable], misses[is_usable])
    scores = np.full(misses.shape, np.inf)
    scores[is_usable] = misses[is_usable] / scale.take_scales_of_rows()
    if holdout.validation is not None:
        scores = _scores(model, scale, holdout.validation)
        weight = holdout.validation.weight
    if not weight.any():
        raise ValueError("The held-out rows have no weight.")
    return Intervals(scale, scores[weight > 0], weight[weight > 0])


def _scores(model: BaseEstimator, scale: LocalScale, held: Sample) -> np.ndarray:
    space = TargetSpace(model)
    centres = space.forward(model.predict(held.X))
    return space.misses(as_columns(held.y), centres) / scale(held.X, centres)
