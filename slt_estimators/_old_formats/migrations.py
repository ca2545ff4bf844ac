"""Bring an object that was saved in an earlier format up to date, in place."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._conformal.band import Band
from .._conformal.local_features import LocalFeatures
from .._conformal.scores import ConformalScores
from .._machines.base import KernelMachine
from .._machines.classifier import KernelClassifier
from .._machines.network import RegularizationNetworkRegressor
from .._problems.bases.centres import as_saved
from .._problems.functions.leaves import Leaves
from .._search.search import SRMSearchCV
from .._solvers.ridge.moments import Moments
from .._state import Versioned
from .._tables.encoder import TableEncoder
from .._tables.reader import Reader
from .._thresholds.classifier import CertifiedThresholdClassifier
from ..bounds import RiskBound
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._terms import GaussianTerm, LaplacianTerm
from .encoder import from_format_2, reader_to_format_4
from .intervals import BandOfFormat3, Intervals, LocalScale

_SAVED_WITHOUT = "it was saved by a release without them, and needs a refit. Call fit."

Part = TypeVar("Part", bound=Versioned)


def migrate(saved: Versioned, version: int) -> None:
    if isinstance(saved, SRMSearchCV):
        _search(saved, version)
    if version < 3:
        _to_format_3(saved)
    if version < 4:
        _to_format_4(saved)
    if version < 5:
        _to_format_5(saved)


def _to_format_3(saved: Versioned) -> None:
    state = saved.__dict__
    if isinstance(saved, LearnedKernel):
        saved.column_kinds = None
    elif isinstance(saved, TableKernel):
        kinds = {"gaussian": GaussianTerm, "laplacian": LaplacianTerm}
        lists = [state.pop(name) for name in ("shapes", "amplitudes", "projections")]
        saved.terms = [kinds[shape](*rest) for shape, *rest in zip(*lists, strict=True)]
    elif isinstance(saved, TableEncoder):
        saved.__dict__ = from_format_2(state)
    elif isinstance(saved, LocalScale):
        state.update(bumps=np.linspace(-1.6, 1.6, 5), bump_width=0.8)
    elif isinstance(saved, RegularizationNetworkRegressor) and "support_" in state:
        system = state["_system"]
        system.update(as_saved(system["factor"], Moments(**system["moments"])))


def _to_format_4(saved: Versioned) -> None:
    if isinstance(saved, KernelMachine) and saved.__sklearn_is_fitted__():
        saved._row_hashes = saved._background = None
    if isinstance(saved, KernelClassifier):
        if saved.probability == "unweighted":
            saved.probability = True
        if saved.__sklearn_is_fitted__():
            saved._probabilities_decide = saved._rule().is_calibrated
    elif isinstance(saved, RegularizationNetworkRegressor) and saved.__sklearn_is_fitted__():
        saved._std_factor = 1.0
    elif isinstance(saved, CertifiedThresholdClassifier) and hasattr(saved, "threshold_"):
        saved._saturation = 0.0
    elif isinstance(saved, Leaves):
        vars(saved)["border"] = 0.0
    elif isinstance(saved, Reader):
        reader_to_format_4(saved)
    elif isinstance(saved, LocalScale):
        names = ("bumps", "bump_width", "of_predictions", "of_columns", "centre")
        saved.features = _split_off(saved, LocalFeatures, names)
    elif isinstance(saved, Intervals):
        saved.scores = _split_off(saved, ConformalScores, ("scores", "counts"))


def _to_format_5(saved: Versioned) -> None:
    state = vars(saved)
    if isinstance(saved, TableEncoder):
        state.pop("warnings", None)
    elif isinstance(saved, SRMSearchCV | CertifiedThresholdClassifier):
        state["subgroups"] = None
    elif isinstance(saved, KernelMachine) and "monotonic_cst" in saved.get_params(deep=False):
        saved.monotonic_cst = None
    elif isinstance(saved, RiskBound):
        state["caveats"] = ""
    elif isinstance(saved, Band) and not state.pop("holds_prediction", False):
        object.__setattr__(saved, "__class__", BandOfFormat3)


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
    if version < 4:
        saved.blend = False
    if version < 3 and has_winner:
        saved.n_samples_fit_ = None
    if version < 3 and has_winner and is_classifier(saved):
        saved._sets = _SAVED_WITHOUT
        saved.set_is_certified_ = False


def _split_off(saved: Versioned, kind: type[Part], names: tuple[str, ...]) -> Part:
    """Move attributes into an object of the class from which format 3 inherited them."""
    part = kind.__new__(kind)
    vars(part).update({name: vars(saved).pop(name) for name in names})
    migrate(part, 3)
    return part
