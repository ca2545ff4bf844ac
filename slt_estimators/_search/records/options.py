"""The search's parameters, as its stages read them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from sklearn.base import BaseEstimator

from ..._meta.splits import CV
from ..._typing import ScoringArgument, Seed
from .estimate import CriterionArgument

ParamGrid = Mapping[str, Sequence[object]] | Sequence[Mapping[str, Sequence[object]]]


class Options:
    """A base of `SRMSearchCV`, which documents each of these."""

    param_grid: ParamGrid | None
    autotune: bool
    criterion: CriterionArgument
    confidence_level: float
    error_tolerance: float | None
    capacity: Callable[[BaseEstimator], float] | None
    cv: CV
    scoring: ScoringArgument
    n_jobs: int | None
    pre_dispatch: int | str
    refit: bool | str | Callable[..., int]
    return_train_score: bool
    error_score: float | str
    validation_fraction: float | None
    random_state: Seed
    verbose: int
    time_limit: float | None
    blend: bool
