import numpy as np
import pytest
from helpers import Network, blobs, data_for, gaussian, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV, bounds, kernels
from slt_estimators.bounds._tools import lattice_weight


def svc(**options):
    return KernelSVC(**{"gamma": 0.3, **options})


@pytest.mark.parametrize(
    ("model", "k", "method"),
    [
        (svc(), 2, "compression"),
        (svc(fit_intercept=False, class_weight={0: 2}, gamma="auto", tol=0.5), 3, "compression"),
        (svc(kernel="linear", gamma="scale"), 2, "compression"),
        (svc(kernel=kernels.RBFKernel() + kernels.LinearKernel()), 2, "compression"),
        (make_pipeline(Normalizer(), svc()), 2, "compression"),
        (svc(lam=0.01), 2, "compression"),
        (svc(lam=0.01), 3, "pac_bayes"),
        (svc(max_norm=2.0), 2, "pac_bayes"),
        (svc(class_weight="balanced"), 2, "pac_bayes"),
        (svc(n_centers=10), 2, "pac_bayes"),
        (svc(kernel="poly", gamma="scale"), 2, "vc"),
        (make_pipeline(StandardScaler(), PCA(2), svc(kernel="linear")), 3, "vc"),
        (make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=2)), 3, "vc"),
        (EpsilonSVR(gamma=0.3), 2, "compression"),
        (EpsilonSVR(gamma=0.3, n_centers=10), 2, "rademacher"),
        (Network(gamma=0.3), 2, "pac_bayes"),
        (svc(gamma="scale"), 2, "gamma='scale'"),
        (Network(gamma="variance"), 2, "gamma='variance'"),
        (svc(kernel="sigmoid"), 2, "positive definite"),
        (svc(kernel=gaussian), 2, "positive definite"),
        (svc(probability=True), 2, "probability"),
        (svc(class_weight={0: 0}), 3, "zero weight"),
        (make_pipeline(StandardScaler(), svc()), 2, "StandardScaler"),
        (make_pipeline(QuantileTransformer(n_quantiles=9), svc(kernel="linear")), 2, "Quantile"),
        (make_pipeline(PCA(2), DecisionTreeClassifier()), 2, "DecisionTree"),
        (TransformedTargetRegressor(Network(gamma=0.3), transformer=StandardScaler()), 2, "Target"),
        (KNeighborsClassifier(), 2, "KNeighbors"),
    ],
)
def test_premises(model, k, method):
    """``method`` is the bound that applies, or else words of the reason that none does."""
    X, y = blobs(90, k)
    bound = SRMSearchCV(model, {}).fit(X, y).risk_bound_
    if method in ("compression", "pac_bayes", "vc", "rademacher"):
        assert (bound.certified, bound.method) == (True, method)
    else:
        assert (bound.certified, bound.informative, bound.upper) == (False, False, 1)
        assert method in bound.reason
        assert "validation_fraction" in str(bound)
    held = SRMSearchCV(model, {}, validation_fraction=0.3).fit(X, y).risk_bound_
    assert (held.certified, held.method) == (True, "holdout")


@pytest.mark.parametrize("fraction", [None, 0.3])
@pytest.mark.parametrize(
    ("options", "params", "certified"),
    [
        ({"cv": KFold(3)}, {"sample_weight": np.ones(80)}, True),
        ({}, {"sample_weight": np.full(80, 2)}, False),
        ({}, {"svc__sample_weight": 1 + np.arange(80)}, False),
        ({}, {"groups": np.arange(80) // 4}, False),
        ({"cv": TimeSeriesSplit(2)}, {}, False),
        ({"cv": list(KFold(2).split(range(80)))}, {}, False),
        ({"refit": False}, {}, False),
    ],
)
def test_premises_of_every_bound(options, params, certified, fraction):
    model = Pipeline([("svc", svc())])
    search = SRMSearchCV(model, {}, validation_fraction=fraction, **options).fit(*blobs(), **params)
    assert search.risk_bound_.certified == certified


@pytest.mark.parametrize(("criterion", "factor"), [("auto", 1), ("holdout", 3)])
def test_held_out_rows(criterion, factor):
    X, y = blobs(300, 3)
    search = SRMSearchCV(
        svc(), {"C": [1, 3, 9]}, criterion=criterion, validation_fraction=0.3, random_state=1
    )
    held = search.fit(X, y).validation_indices_
    alone = svc(**search.best_params_).fit(np.delete(X, held, 0), np.delete(y, held))
    assert_array_equal(search.decision_function(X), alone.decision_function(X))
    wrong = search.predict(X[held]) != y[held]
    assert (
        search.risk_bound_.upper == bounds.holdout_bound(wrong.sum(), 90, n_candidates=factor).upper
    )
    own = wrong[y[held] == 2]
    assert (
        search.class_risk_bounds_[2].upper
        == bounds.holdout_bound(own.sum(), len(own), 0.95, 3 * factor).upper
    )
    assert_array_equal(search.fit(X, np.sort(y)).validation_indices_, held)  # the draw ignores y


def test_held_out_rows_of_a_precomputed_kernel(make):
    X, y = data_for(make)
    a = SRMSearchCV(make(gamma=0.5, tol=1e-8), {}, validation_fraction=0.25).fit(X, y)
    b = SRMSearchCV(make(kernel="precomputed", tol=1e-8), {}, validation_fraction=0.25).fit(
        gaussian(X, X), y
    )
    assert_allclose(a.predict(X), b.predict(gaussian(X, X)), atol=1e-6)
    assert a.risk_bound_ == b.risk_bound_


def test_known_multiclass_value():
    X, y = load_iris(return_X_y=True)
    search = SRMSearchCV(KernelSVC(gamma=0.5, tol=1e-8), {}).fit(X, y)
    assert search.risk_bound_.upper == pytest.approx(bounds.compression_bound(41, 150).upper)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_the_whole_search_is_paid_for():
    X, y = blobs(400, distance=2.5)

    def support(search):
        margins = (2 * y - 1) * search.decision_function(X)
        return range((margins <= 1 + 1e-9).sum(), (margins <= 1.01).sum() + 1)

    search = SRMSearchCV(svc(tol=0.3), {"C": [-1, 1, 10]}).fit(X, y)
    assert search.best_estimator_.dual_gap_ < 1e-7  # it was solved on
    assert search.risk_bound_.upper in [
        bounds.compression_bound(s, 400, 0.95, 3).upper for s in support(search)
    ]
    search = SRMSearchCV().fit(X, y)
    C, gamma = (round(np.log2(search.best_params_[name])) for name in ("C", "gamma"))
    factor = 1 / (lattice_weight(gamma + 2) * lattice_weight(C))
    assert search.risk_bound_.upper in [
        bounds.compression_bound(s, 400, 0.95, factor).upper for s in support(search)
    ]


def test_every_copy_of_a_row_is_counted():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(2000, 3))
    y = X[:, 0] ^ (random.random(2000) < 0.2)
    assert SRMSearchCV(svc(), {}).fit(X, y).risk_bound_.upper > 0.4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_unfinished_fit_is_not_certified():
    bound = SRMSearchCV(svc(max_iter=3), {}).fit(*blobs(200)).risk_bound_
    assert not bound.certified
    assert "max_iter" in bound.reason


@pytest.mark.parametrize("fraction", [None, 0.3])
@pytest.mark.parametrize("tolerance", [None, 0.6])
@pytest.mark.parametrize(
    "model", [EpsilonSVR(gamma=0.5, C=4, epsilon=0.25), Network(0.1, gamma=0.5)]
)
def test_regression_bounds_the_chance_of_missing(model, tolerance, fraction):
    (X, y), (T, t) = wave(1200), wave(4000, seed=1)
    search = SRMSearchCV(model, {}, error_tolerance=tolerance, validation_fraction=fraction).fit(
        X, y
    )
    bound = search.risk_bound_
    assert bound.certified
    assert bound.informative
    assert bound.loss.endswith(f"more than {tolerance or bound.tolerance:g}")
    assert np.mean(abs(search.predict(T) - t) > bound.tolerance) <= bound.upper


def test_several_targets_share_the_confidence():
    X, y = wave(300)
    for options in ({}, {"validation_fraction": 0.3}):
        search = SRMSearchCV(Network(0.1, gamma=0.5), {}, error_tolerance=1.0, **options)
        assert search.fit(X, y).risk_bound_.upper < search.fit(X, np.c_[y, y]).risk_bound_.upper


def test_tolerance_inside_the_tube():
    bound = SRMSearchCV(EpsilonSVR(gamma=0.5), {}, error_tolerance=0.05).fit(*wave()).risk_bound_
    assert not bound.certified
    assert "error_tolerance" in bound.reason


def test_a_bound_beyond_the_budget_leaves_the_search_whole():
    search = SRMSearchCV(Network(gamma=0.5, cache_size=0.1), {"alpha": [0.1, 1]}).fit(*wave(200))
    assert (search.criterion_, search.risk_bound_.certified) == ("cv", False)
    assert "a factor of 200 rows needs 1 MB" in search.risk_bound_.reason


def test_informative_compares_with_the_majority_class():
    X, _ = blobs(400)
    bound = (
        SRMSearchCV(svc(), {}, validation_fraction=0.5).fit(X, np.arange(400) % 20 == 0).risk_bound_
    )
    assert bound.upper < 0.2
    assert not bound.informative
