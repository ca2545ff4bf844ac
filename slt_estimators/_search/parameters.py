"""A search's own parameters, and their checks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags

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
from .._families.blend import Blend, families_of
from .._machines.svc import KernelSVC
from .._pipelines.wrappers import take_apart
from .._samples.splits import CV
from .._samples.subgroups import SubgroupsArgument
from .._typing import ScoringArgument, Seed
from .candidates.structure import ParamGrid
from .criteria.criteria import CRITERIA
from .records import CriterionArgument
from .scoring import by_name, lists_several


class Options:
    """A base of `SRMSearchCV`, which documents each of these."""

    estimator: BaseEstimator | Sequence[BaseEstimator] | None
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
    subgroups: SubgroupsArgument

    def _base(self) -> BaseEstimator:
        """Return the estimator, or one that stands for a whole list of them."""
        if isinstance(self.estimator, list | tuple):
            return Blend(self.estimator) if self.estimator else KernelSVC()
        return KernelSVC() if self.estimator is None else self.estimator


def check_parameters(search: Options) -> None:
    families = families_of(search._base())
    are_objects = all(hasattr(each, "fit") and not isinstance(each, type) for each in families)
    if not are_objects or search.estimator in ([], ()):
        expected = "an estimator object, a list of them, or None"
        raise invalid_parameter("estimator", search.estimator, expected)
    check_flag("blend", search.blend)
    if isinstance(search.estimator, list | tuple):
        _check_families(search, families)
    elif search.blend:
        raise ValueError("blend=True needs a list of estimators, such as table_models gives.")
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


def _check_families(search: Options, families: Sequence[BaseEstimator]) -> None:
    names = [type(take_apart(each).model).__name__ for each in families]
    tags = [get_tags(each) for each in families]
    kinds = [each.estimator_type for each in tags]
    if set(kinds) not in ({"classifier"}, {"regressor"}):
        found = ", ".join(f"{name} ({kind})" for name, kind in zip(names, kinds, strict=True))
        raise ValueError(f"The estimators must be all classifiers or all regressors; got {found}.")
    if len({each.input_tags.pairwise for each in tags}) > 1:
        raise ValueError("Either all the estimators take a precomputed kernel as X, or none does.")
    grids = search.param_grid
    if not (grids is None or (isinstance(grids, list | tuple) and len(grids) == len(families))):
        expected = f"None, or a list with a grid or None for each of the {len(families)} estimators"
        raise invalid_parameter("param_grid", grids, expected)
    if not search.blend:
        return
    if callable(search.refit):
        raise ValueError("With blend=True the blend is the winner, so refit cannot choose one.")
    if search.criterion not in ("auto", "cv"):
        expected = "'auto' or 'cv' with blend=True, whose weights come from folds"
        raise invalid_parameter("criterion", search.criterion, expected)
    for name, kind, each in zip(names, kinds, families, strict=True):
        if kind == "classifier" and not hasattr(each, "predict_proba"):
            raise ValueError(
                f"blend=True averages log odds, and {name} has no predict_proba. Pass it "
                "probability=True, or wrap it in CalibratedClassifierCV."
            )


def check_refit(search: Options, metrics: Collection[str]) -> None:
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
