"""Tuning with no grid, or with a part of one."""

import numpy as np
import pytest
from helpers import Network, blobs, data_for, output, wave
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV, bounds, search_space
from slt_estimators.kernels import LaplacianKernel, LinearKernel, RBFKernel


def in_millions(X):
    return 1e6 * X


@pytest.mark.parametrize("wrap", [lambda m: CalibratedClassifierCV(m, cv=2), OneVsRestClassifier])
def test_a_machine_inside_wrappers_is_tuned_in_the_units_that_reach_it(wrap):
    model = wrap(make_pipeline(FunctionTransformer(in_millions), KernelSVC()))
    search = SRMSearchCV(model, cv=2).fit(*blobs(90, 3, distance=3))
    assert search.best_params_.keys() == search_space(model).keys()
    assert search.best_params_["estimator__kernelsvc__gamma"] < 1e-10
    assert search.score(*blobs(300, 3, distance=3, seed=1)) > 0.85


def test_two_machines_need_a_grid():
    with pytest.raises(ValueError, match=r"holds 2 that can be fitted. Pass a param_grid"):
        SRMSearchCV(VotingClassifier([("a", KernelSVC()), ("b", KernelSVC())])).fit(*blobs())


def test_each_part_of_a_composed_kernel_is_tuned():
    X, y = wave(150)
    kernel = RBFKernel() + 0.1 * LaplacianKernel() + LinearKernel()
    search = SRMSearchCV(Network(kernel=kernel)).fit(X / 1000, y)
    tuned = {"kernel__k1__k1__gamma", "kernel__k1__k2__k1__gamma", "kernel__k1__k2__k2__value"}
    assert search.best_params_.keys() == tuned | {"alpha"}
    assert all(len(set(search.cv_results_[f"param_{name}"])) > 1 for name in tuned)
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    ("grid", "tuned"),
    [
        ({"kernel": ["rbf", "laplacian"]}, {"gamma", "C", "epsilon"}),
        ({"kernel": ["linear"], "epsilon": [0.1]}, {"C"}),
        ({"lam": [1e-3], "gamma": [0.5]}, {"epsilon"}),
        ({"kernel": [RBFKernel()], "C": [1.0]}, {"kernel__gamma", "epsilon"}),
    ],
)
def test_autotune_tunes_what_the_grid_leaves_out(grid, tuned):
    search = SRMSearchCV(EpsilonSVR(), grid, autotune=True).fit(*wave())
    assert search.best_params_.keys() == grid.keys() | tuned
    for name, values in grid.items():
        assert set(map(repr, search.cv_results_[f"param_{name}"].tolist())) == set(
            map(repr, values)
        )


def test_autotune_leaves_other_models_alone_and_shares_the_confidence():
    X, y = blobs(300, distance=3)
    grid = {"model": [KernelSVC(), DecisionTreeClassifier(max_depth=1)]}
    search = SRMSearchCV(Pipeline([("model", KernelSVC())]), grid, autotune=True).fit(X, y)
    assert sum(len(params) == 1 for params in search.cv_results_["params"]) == 1
    alone, of_two = (
        SRMSearchCV(None, {"degree": d}, autotune=True).fit(X, y) for d in ([3], [3, 4])
    )
    assert alone.best_params_ == of_two.best_params_
    assert alone.risk_bound_.upper < of_two.risk_bound_.upper < bounds.holdout_bound(150, 300).upper


@pytest.mark.parametrize("options", [{}, {"lam": 0.1}, {"kernel": "linear"}])
def test_best_params_rebuild_the_winner_exactly(make, options):
    X, y = data_for(make, 450)
    y = y if make is KernelSVC else 1e4 * y
    search = SRMSearchCV(make(**options)).fit(X, y)
    rebuilt = clone(search.estimator).set_params(**search.best_params_).fit(X, y)
    assert rebuilt.get_params() == search.best_estimator_.get_params()
    assert_array_equal(output(rebuilt, X), output(search, X))


def test_a_huge_grid_is_refused():
    grid = dict.fromkeys(("C", "gamma", "coef0", "tol", "lam"), np.arange(1, 10_000))
    with pytest.raises(ValueError, match=r"limit is 100,000.*autotune"):
        SRMSearchCV(None, grid).fit(*blobs())
