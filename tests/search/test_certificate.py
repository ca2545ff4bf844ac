import warnings

import numpy as np
import pytest
import sklearn
from helpers import Network, blobs, data_for, gaussian, wave
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
    bounds,
    kernels,
)
from slt_estimators._guesses.rows import RowGuesses
from slt_estimators.bounds._result import lattice_weight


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
        (KernelLogisticRegression(kernel="linear"), 3, "vc"),
        (make_pipeline(StandardScaler(), KernelLogisticRegression(kernel="poly")), 2, "vc"),
        (RegularizationNetworkClassifier(kernel="linear", probability=True), 3, "vc"),
        (KernelLogisticRegression(gamma=0.3), 2, "KernelLogisticRegression"),
        (KernelLogisticRegression(kernel="linear", monotonic_cst={0: 1}), 2, "ramps"),
        (EpsilonSVR(gamma=0.3), 2, "compression"),
        (EpsilonSVR(gamma=0.3, n_centers=10), 2, "rademacher"),
        (Network(gamma=0.3), 2, "pac_bayes"),
        (svc(gamma="scale"), 2, "gamma='scale'"),
        (Network(gamma="variance"), 2, "gamma='variance'"),
        (svc(kernel="sigmoid"), 2, "positive definite"),
        (svc(kernel=gaussian), 2, "positive definite"),
        (svc(probability=True), 2, "probability"),
        (svc(probability=True, break_ties=False), 3, "compression"),
        (svc(C=np.inf, gamma=5.0), 2, "pac_bayes"),
        (svc(kernel=kernels.MercerKernel(np.sin, [1.0] * 3)), 2, "fixed in advance"),
        (type("Cautious", (KernelSVC,), {})(gamma=0.3), 2, "Cautious"),
        (type("Pruned", (DecisionTreeClassifier,), {})(), 2, "Pruned"),
        (type("Resampling", (Pipeline,), {})([("svc", svc())]), 2, "Resampling"),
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


@pytest.mark.parametrize("make", [KernelLogisticRegression, RegularizationNetworkClassifier])
def test_a_linear_rule_has_the_vc_bound_of_its_own_training_error(make):
    X, y = blobs(600)
    search = SRMSearchCV(make(kernel="linear"), {}).fit(X, y)
    expected = bounds.vc_bound(np.mean(search.predict(X) != y), len(y), X.shape[1] + 1)
    assert search.risk_bound_.upper == pytest.approx(expected.upper)


@pytest.mark.parametrize("fraction", [None, 0.3])
@pytest.mark.parametrize(
    ("options", "params", "certified"),
    [
        ({"cv": KFold(3)}, {"sample_weight": np.ones(80)}, True),
        ({}, {"sample_weight": np.full(80, 2)}, False),
        ({}, {"svc__sample_weight": 1 + np.arange(80)}, False),
        ({"cv": TimeSeriesSplit(2)}, {"groups": np.arange(80) // 4}, False),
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


def test_held_out_rows_of_a_precomputed_kernel(make, monkeypatch):
    X, y = data_for(make)
    monkeypatch.setattr(RowGuesses, "seed", lambda *_: 0)  # X and its Gram matrix hash differently
    a = SRMSearchCV(make(gamma=0.5, tol=1e-8), {}, validation_fraction=0.25, random_state=0).fit(
        X, y
    )
    b = SRMSearchCV(
        make(kernel="precomputed", tol=1e-8), {}, validation_fraction=0.25, random_state=0
    ).fit(gaussian(X, X), y)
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
        optimum = clone(search.best_estimator_).set_params(tol=1e-10).fit(X, y)
        margins = (2 * y - 1) * optimum.decision_function(X)
        return range((margins <= 1 + 1e-9).sum(), (margins <= 1.01).sum() + 1)

    search = SRMSearchCV(svc(tol=0.3), {"C": [-1, 1, 10]}).fit(X, y)
    rebuilt = svc(tol=0.3).set_params(**search.best_params_).fit(X, y)
    assert search.best_params_["tol"] < 0.3  # that was too rough for the bound
    assert_array_equal(rebuilt.decision_function(X), search.decision_function(X))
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
    options = {"error_tolerance": tolerance, "validation_fraction": fraction}
    search = SRMSearchCV(model, {}, confidence_level=0.9999, **options).fit(X, y)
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
        SRMSearchCV(svc(), {}, validation_fraction=0.5, random_state=0)
        .fit(X, np.arange(400) % 20 == 0)
        .risk_bound_
    )
    assert bound.upper < 0.2
    assert not bound.informative


def test_the_draw_follows_the_data_and_the_seed():
    X, y = blobs()
    other = X.copy()
    other[-1, -1] += 1

    def draws(seed):
        search = SRMSearchCV(svc(), {}, validation_fraction=0.3, random_state=seed)
        return [tuple(search.fit(rows, y).validation_indices_) for rows in (X, X.tolist(), other)]

    first, again, changed = draws(None)
    assert first == again != changed
    seeded, again, changed = draws(3)
    assert first != seeded == again != changed
    assert draws(4)[0] != seeded


@pytest.mark.parametrize("model", [svc(), DecisionTreeClassifier(max_depth=2)])
def test_weights_routed_under_another_name(model):
    X, y = blobs()
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(Normalizer(), clone(model).set_fit_request(sample_weight="w"))
        search = SRMSearchCV(model, {}, scoring="accuracy")
        assert search.fit(X, y, w=np.ones(80)).risk_bound_.certified
        assert not search.fit(X, y, w=1 + y).risk_bound_.certified


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("options", [{"max_iter": 1}, {"tol": 0.5}])
def test_a_network_that_stopped_early_is_judged_by_its_own_predictions(options):
    X, y = wave(1000, noise=1)
    network = Network(gamma=0.5, cache_size=0.1, **options)
    search = SRMSearchCV(network, {}, criterion="rademacher", error_tolerance=1.0).fit(X, y)
    errors = search.predict(X) - y
    coef = search.best_estimator_.dual_coef_
    assert search.risk_bound_.empirical_risk == np.mean(abs(errors) > 1)
    assert search.best_estimator_.empirical_risk_ == pytest.approx(np.mean(errors**2))
    assert search.best_estimator_.rkhs_norm_**2 == pytest.approx(coef @ gaussian(X, X) @ coef)


def test_copied_rows_are_pointed_out_but_not_those_that_repeat_by_chance():
    X, y = blobs(300)
    oversampled = np.r_[np.flatnonzero(y == 0), np.resize(np.flatnonzero(y == 1)[:15], 150)]
    search = SRMSearchCV(svc(), {}, validation_fraction=0.25)
    with pytest.warns(UserWarning, match="copies.*classes' shares"):
        search.fit(X[oversampled], y[oversampled])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        search.fit(X.round(), y)


@pytest.mark.parametrize(
    "scoring", [None, "balanced_accuracy", "precision", "recall", "f1", "roc_auc"]
)
def test_score_bounds_by_their_formulas(scoring):
    X, y = blobs(400, distance=0.8)
    search = SRMSearchCV(svc(), {"C": [1, 4]}, criterion="holdout", scoring=scoring).fit(X, y)
    T = X[search.validation_indices_]
    t = y[search.validation_indices_]
    (tn, fp), (fn, tp) = confusion_matrix(t, search.predict(T))

    def low(right, total, delta=0.05 / 2):
        return beta.ppf(delta, right, total - right + 1)

    jaccard = low(tp, tp + fp + fn)
    deviation = np.sqrt(np.log(2 / 0.05) * 100 / (2 * (tp + fn) * (tn + fp)))
    expected = {
        None: low(tp + tn, 100),
        "balanced_accuracy": (low(tp, tp + fn, 0.05 / 4) + low(tn, tn + fp, 0.05 / 4)) / 2,
        "precision": low(tp, tp + fp),
        "recall": low(tp, tp + fn),
        "f1": 2 * jaccard / (1 + jaccard),
        "roc_auc": roc_auc_score(t, search.decision_function(T)) - deviation,
    }
    assert search.score_bound_ == pytest.approx(expected[scoring])


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ({}, {}),
        ({"validation_fraction": 0.3, "scoring": "matthews_corrcoef"}, {}),
        ({"validation_fraction": 0.3}, {"sample_weight": 1 + np.arange(80)}),
    ],
)
def test_no_score_bound_without_its_premises(options, params):
    assert SRMSearchCV(svc(), {}, **options).fit(*blobs(), **params).score_bound_ is None


def test_the_sentence_says_what_is_bounded():
    X, y = wave(200)
    search = SRMSearchCV(Network(), {}, validation_fraction=0.5, error_tolerance=0.5)
    sentence = str(search.fit(X, np.c_[y, -y]).risk_bound_)
    assert "missing by more than 0.5, for each target taken alone, on new data" in sentence
    sentence = str(search.set_params(error_tolerance=1e-9).fit(X, y).risk_bound_)
    assert sentence.startswith("Nothing could be certified")
