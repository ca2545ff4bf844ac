"""Checks of a search's own parameters."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import check_scoring

from .._checks import (
    check_flag,
    check_fraction,
    check_integer,
    check_jobs_and_verbosity,
    check_option,
    check_positive,
    invalid_parameter,
    is_integer,
)
from .criteria.criteria import CRITERIA
from .scoring.scorers import by_name, lists_several

if TYPE_CHECKING:
    from .search import SRMSearchCV


def check_parameters(search: SRMSearchCV) -> None:
    if not hasattr(search._base(), "fit") or isinstance(search.estimator, type):
        raise invalid_parameter("estimator", search.estimator, "an estimator object, or None")
    if not callable(search.criterion):
        check_option("criterion", search.criterion, ["auto", *CRITERIA])
    check_fraction("confidence_level", search.confidence_level)
    if search.validation_fraction is not None:
        check_fraction("validation_fraction", search.validation_fraction)
    if search.error_tolerance is not None:
        check_positive("error_tolerance", search.error_tolerance)
    if not (search.capacity is None or callable(search.capacity)):
        raise invalid_parameter(
            "capacity", search.capacity, "a function of a fitted model, or None"
        )
    if not (isinstance(search.error_score, Real) or search.error_score == "raise"):
        raise invalid_parameter("error_score", search.error_score, "a number or 'raise'")
    if isinstance(search.cv, str) or not (
        search.cv is None or hasattr(search.cv, "split") or np.iterable(search.cv)
    ):
        check_integer("cv", search.cv, 2)
    if not (is_integer(search.pre_dispatch) or isinstance(search.pre_dispatch, str)):
        raise invalid_parameter("pre_dispatch", search.pre_dispatch, "an int or an expression")
    if search.time_limit is not None:
        check_positive("time_limit", search.time_limit)
    check_flag("autotune", search.autotune)
    check_flag("return_train_score", search.return_train_score)
    check_jobs_and_verbosity(search.n_jobs, search.verbose)
    check_scoring(search._base(), search.scoring)
    if lists_several(search.scoring):
        check_refit(search, by_name(search.scoring))
    elif not (callable(search.refit) or isinstance(search.refit, str)):
        check_flag("refit", search.refit)


def check_refit(search: SRMSearchCV, metrics: Collection[str]) -> None:
    if not (search.refit is False or callable(search.refit) or search.refit in metrics):
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key, a "
            f"function or False; got {search.refit!r}. The keys are {list(metrics)}."
        )


def checked_index(index: object, n_candidates: int) -> int:
    if not is_integer(index):
        raise TypeError(f"best_index_ returned is not an integer: refit gave {index!r}.")
    if not 0 <= index < n_candidates:
        raise IndexError(f"best_index_ index out of range: refit gave {index} of {n_candidates}.")
    return index
