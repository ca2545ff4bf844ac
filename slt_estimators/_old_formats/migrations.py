"""Bring an object that was saved in an earlier format up to date, in place."""

from __future__ import annotations

from functools import singledispatch
from typing import TypeVar

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._conformal.local_features import LocalFeatures
from .._conformal.scores import ConformalScores
from .._machines.network import RegularizationNetworkRegressor
from .._problems.bases.centres import as_saved
from .._search.search import SRMSearchCV
from .._solvers.ridge.moments import Moments
from .._state import Versioned
from .._tables.encoder import TableEncoder
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._terms import GaussianTerm, LaplacianTerm
from .encoder import from_format_2
from .intervals import Intervals, LocalScale

_SAVED_WITHOUT = "it was saved by a release without them, and needs a refit. Call fit."

Part = TypeVar("Part", bound=Versioned)


@singledispatch
def migrate(saved: Versioned, version: int) -> None:
    """Most classes are saved as they always were."""


@migrate.register
def _learned_kernel(saved: LearnedKernel, version: int) -> None:
    if version < 3:
        saved.column_kinds = None


@migrate.register
def _table_kernel(saved: TableKernel, version: int) -> None:
    if version < 3:
        kinds = {"gaussian": GaussianTerm, "laplacian": LaplacianTerm}
        lists = [saved.__dict__.pop(name) for name in ("shapes", "amplitudes", "projections")]
        saved.terms = [kinds[shape](*rest) for shape, *rest in zip(*lists, strict=True)]


@migrate.register
def _encoder(saved: TableEncoder, version: int) -> None:
    if version < 3:
        saved.__dict__ = from_format_2(vars(saved))


@migrate.register
def _network(saved: RegularizationNetworkRegressor, version: int) -> None:
    if version < 3 and "factor" in (system := vars(saved).get("_system", {})):
        system.update(as_saved(system["factor"], Moments(**system["moments"])))


@migrate.register
def _search(saved: SRMSearchCV, version: int) -> None:
    has_winner = hasattr(saved, "best_estimator_")
    if version < 2:
        saved.autotune = False
        saved.pre_dispatch = "2*n_jobs"
        saved.return_train_score = False
    if version < 2 and hasattr(saved, "cv_results_"):
        saved.n_splits_ = max(sum(name.startswith("split") for name in saved.cv_results_), 1)
        saved.multimetric_ = False
        saved.score_bound_ = None
        saved._adopt_feature_names()
    if version < 2 and has_winner and is_regressor(saved):
        saved._intervals = _SAVED_WITHOUT
        saved.interval_is_certified_ = False
    if version < 3:
        saved.time_limit = None
    if version < 3 and has_winner:
        saved.n_samples_fit_ = None
    if version < 3 and has_winner and is_classifier(saved):
        saved._sets = _SAVED_WITHOUT
        saved.set_is_certified_ = False


@migrate.register
def _local_scale(saved: LocalScale, version: int) -> None:
    if version < 3:
        vars(saved).update(bumps=np.linspace(-1.6, 1.6, 5), bump_width=0.8)
    if version < 4:
        names = ("bumps", "bump_width", "of_predictions", "of_columns", "centre")
        saved.features = _split_off(saved, LocalFeatures, names)


@migrate.register
def _intervals(saved: Intervals, version: int) -> None:
    if version < 4:
        saved.scores = _split_off(saved, ConformalScores, ("scores", "counts"))


def _split_off(saved: Versioned, kind: type[Part], names: tuple[str, ...]) -> Part:
    """Move attributes into an object of the class from which format 3 inherited them."""
    part = kind.__new__(kind)
    vars(part).update({name: vars(saved).pop(name) for name in names})
    migrate(part, 3)
    return part
