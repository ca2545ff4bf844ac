"""What a search works out before its first fit: the rows to hold out, and how to judge a fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from .._certificates.theorems import Terms
from .._fences import Fences
from .._machines.spec import SQUARED
from .._typing import Seed
from . import diagnosis
from .copies import RowKeys
from .criteria import Context
from .evaluation import Shared
from .sample import Sample
from .scorers import Scorers
from .scoring import Scoring, numeric_targets
from .splits import CV, draw_holdout
from .wrappers import take_apart

#: Copies flatter a candidate that interpolates, which typically doubles the error on the other
#: rows. So they cannot tip the choice until they are about this share of all rows.
_HARMLESS_COPIES = 0.1


@dataclass(frozen=True)
class Division:
    """The caller's rows, divided into those to train on and those that are held out.

    Attributes
    ----------
    kept, held : ndarray
        Their indices.
    keys : RowKeys or None
        Those of the whole sample, if any rows are held out.
    """

    whole: Sample
    training: Sample
    validation: Sample | None
    kept: np.ndarray
    held: np.ndarray
    keys: RowKeys | None = None

    @classmethod
    def of(cls, whole: Sample, fraction: float | None, cv: CV, random_state: Seed) -> Division:
        """One fixed draw would be in step with sorted rows, so the data gives the default seed."""
        if fraction is None:
            return cls(whole, whole, None, np.arange(whole.n), np.arange(0))
        keys = RowKeys.of(whole)
        seed = keys.seed() if random_state is None else random_state
        kept, held = draw_holdout(whole, fraction, cv, seed)
        return cls(whole, *whole.divide((kept, held)), kept, held, keys)

    def warnings(self) -> Iterator[Warning]:
        if self.keys is not None:
            yield from diagnosis.of_copies(self.keys.first_copies(), self.kept, self.held)


def make_context(
    estimator: BaseEstimator,
    training: Sample,
    scorers: Scorers,
    main: str | None,
    confidence_level: float,
    tolerance: float | None,
) -> Context:
    spread = 1.0
    Y = numeric_targets(training) if is_regressor(estimator) else None
    if Y is not None and training.weight.any():
        spread = float(SQUARED.baseline(Y, training.weight).mean()) ** 0.5 or 1.0
    terms = Terms(confidence_level, tolerance, typical_miss=spread / 2)
    scoring = Scoring.of(scorers, main, estimator, training)
    return Context(scoring, terms, None, scoring.reads_predictions_only(training))


def guarded(shared: Shared, merges_copies: bool) -> Shared:
    """Proof the ranking against outliers in y, and against rows that were entered twice."""
    training = shared.training
    estimator = shared.context.scoring.estimator
    Y = numeric_targets(training) if is_regressor(estimator) else None
    fences = None if Y is None else Fences.around(Y, training.weight)
    if Y is not None and fences is not None and not fences.is_outside(Y).any():
        fences = None
    resamples = any(hasattr(step, "fit_resample") for step in take_apart(estimator).steps)
    if merges_copies and not resamples and training.groups is None:
        first_copy = RowKeys.of(training).first_copies()
        if np.mean(first_copy != np.arange(training.n)) > _HARMLESS_COPIES:
            training = replace(training, first_copy=first_copy)
    context = replace(shared.context, is_guarded=True, fences=fences)
    return replace(shared, training=training, context=context)
