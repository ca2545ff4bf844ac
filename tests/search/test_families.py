"""A list of estimators: their ranking, their certificate and their blend."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from helpers import Fussy, Network, blobs, wave
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelSVC,
    SRMSearchCV,
    bounds,
    plot,
    table_models,
)
from slt_estimators.kernels import LearnedKernel

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


@parametrize_with_checks([SRMSearchCV([LogisticRegression(), TREE], blend=True, cv=2)])
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_each_family_has_its_grid_and_all_are_scored_on_the_same_folds():
    X, y = wave(150)
    families = [Ridge(), Network(), DummyRegressor()]
    search = SRMSearchCV(families, [{"alpha": [1, 99]}, None, None], cv=KFold(3)).fit(X, y)
    assert is_regressor(search)
    for params, score in zip(
        *map(search.cv_results_.get, ("params", "mean_test_score")), strict=True
    ):
        assert score == pytest.approx(cross_val_score(params["estimator"], X, y, cv=3).mean())
    assert search.best_params_.keys() == {"estimator", "alpha", "gamma"}
    assert_allclose(clone(search.best_params_["estimator"]).fit(X, y).predict(X), search.predict(X))
    assert plot.StructuralRiskDisplay.from_search(search).ax_.has_data()


def test_the_certificate_pays_for_every_family(monkeypatch):
    paid = []
    original = bounds.compression_bound
    monkeypatch.setattr(bounds, "compression_bound", lambda *a: paid.append(a) or original(*a))
    X, _ = wave(200)
    families = [LogisticRegression(), KernelSVC(gamma=1), LogisticRegression(C=9)]
    search = SRMSearchCV(families, [None, {"C": [5, 9]}, None]).fit(X, X.prod(axis=1) > 0)
    assert is_classifier(search)
    assert search.risk_bound_.certified
    assert paid[-1][-1] == 3 * 2


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (SRMSearchCV([Ridge(), KernelSVC()]), r"Ridge \(regressor\), KernelSVC \(classifier\)"),
        (SRMSearchCV([]), "estimator"),
        (SRMSearchCV([TREE, KernelSVC]), "estimator"),
        (SRMSearchCV([TREE, TREE], {"max_depth": [1]}), "each of the 2 estimators"),
        (SRMSearchCV([TREE, KernelSVC(kernel="precomputed")]), "precomputed"),
        (SRMSearchCV(TREE, {}, blend=True), "a list"),
        (SRMSearchCV([TREE, KernelSVC()], blend=True), "KernelSVC has no predict_proba"),
        (SRMSearchCV([TREE], blend=True, criterion="holdout"), "criterion"),
    ],
)
def test_what_cannot_work_is_refused(search, message):
    with pytest.raises(ValueError, match=message):
        search.fit(*blobs())


def test_a_blends_weights_are_near_the_best_on_unseen_rows():
    X, y = wave(1500, noise=0.3)
    families = [DecisionTreeRegressor(random_state=0), LinearRegression(), DummyRegressor()]
    search = SRMSearchCV(families, blend=True, cv=KFold(3)).fit(X, y)
    tree, line = (cross_val_predict(each, X, y, cv=3) for each in families[:2])
    best = (y - line) @ (tree - line) / ((tree - line) ** 2).sum()
    blend = search.best_estimator_
    assert_allclose(blend.weights_, [best, 1 - best, 0], atol=0.03)
    assert blend.estimators_[2] is None
    members = [each.fit(X, y).predict(X) for each in families]
    assert_allclose(search.predict(X), blend.weights_ @ members)
    assert_allclose(clone(blend).fit(X, y).predict(X), search.predict(X))
    T, t = wave(4000, noise=0.3, seed=1)
    assert search.best_score_ == pytest.approx(search.score(T, t), abs=0.03)
    low, high = search.predict_interval(T).T
    assert np.mean((low <= t) & (t <= high)) == pytest.approx(0.9, abs=0.03)
    assert not search.risk_bound_.certified


@pytest.mark.parametrize("fraction", [None, 0.3])
def test_a_blend_of_log_odds_has_sets_a_certificate_and_is_saved(fraction):
    (X, y), (T, t) = blobs(900, 3), blobs(3000, 3, seed=1)
    families = [TREE, KernelLogisticRegression()]
    search = SRMSearchCV(families, [None, {}], blend=True, validation_fraction=fraction).fit(X, y)
    blend = search.best_estimator_
    logs = [np.log(each.predict_proba(T) + 1e-4) for each in blend.estimators_]
    assert_allclose(search.predict_proba(T), softmax(np.tensordot(blend.weights_, logs, 1), axis=1))
    assert search.predict_set(T)[np.arange(len(t)), t].mean() == pytest.approx(0.9, abs=0.04)
    assert search.risk_bound_.certified == search.set_is_certified_ == bool(fraction)
    assert 1 - search.score(T, t) < search.risk_bound_.upper
    saved = skops.io.dumps(search)
    opened = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_array_equal(opened.predict_proba(T), search.predict_proba(T))


def test_a_class_of_one_row_leaves_every_family_a_score():
    X, y = blobs(100)
    y[0] = 2
    families = [TREE, LogisticRegression()]
    search = SRMSearchCV(families, blend=True, scoring="neg_log_loss").fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.predict_proba(X).shape == (100, 3)


def test_a_family_that_fails_is_named_and_left_out():
    with pytest.warns(match="cross"):
        search = SRMSearchCV([Fussy("cross"), TREE]).fit(*blobs())
    assert isinstance(search.best_estimator_, DecisionTreeClassifier)


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_each_family_under_its_own_name(is_routed):
    X, y = wave(120, noise=1)
    weight = np.arange(120) % 4
    with sklearn.config_context(enable_metadata_routing=is_routed):
        line, scaler, network = Ridge(), StandardScaler(), Network(0.01)
        if is_routed:
            scaler.set_fit_request(sample_weight=False)
            for each in (line, network):
                each.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = SRMSearchCV([network, make_pipeline(scaler, line)], [{}, None], blend=True)
        first, second = search.fit(X, y, sample_weight=weight).best_estimator_.estimators_
    assert_allclose(first.predict(X), Network(0.01).fit(X, y, weight).predict(X))
    assert_allclose(second[-1].coef_, Ridge().fit(second[0].transform(X), y, weight).coef_)


def test_families_are_ranked_by_the_loss_that_they_share_or_else_by_r2():
    X, y = wave(200, noise=0.5)
    quantiles = [KernelQuantileRegressor(quantile=0.9, kernel=k) for k in ("rbf", "linear")]
    search = SRMSearchCV(quantiles, [{}, {}], blend=True).fit(X, y)
    assert np.mean(y <= search.predict(X)) == pytest.approx(0.9, abs=0.04)
    assert search.score(X, y) == pytest.approx(search.best_score_, abs=0.15)
    counts = SRMSearchCV([KernelPoissonRegressor(), Ridge()], [{}, {}], cv=2).fit(X, np.exp(y))
    expected = cross_val_score(KernelPoissonRegressor(), X, np.exp(y), cv=2, scoring="r2").mean()
    assert counts.cv_results_["mean_test_score"][0] == pytest.approx(expected)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_models_for_a_raw_table(task):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"size": random.normal(size=300), "shop": random.choice(["a", "b", None], 300)}
    )
    y = X["size"] + 2 * (X["shop"] == "a")
    y = np.where(y > 1, "high", "low") if task == "classification" else y
    ours, boosting, forest, linear = table_models(task)
    ours.set_params(kernel=LearnedKernel(5, 100))
    boosting[-1].set_params(max_iter=10)
    forest[-1].set_params(n_estimators=5)
    search = SRMSearchCV([ours, boosting, forest, linear], blend=True).fit(X[:200], y[:200])
    assert search.score(X[200:], y[200:]) > 0.93
    assert list(search.feature_names_in_) == ["size", "shop"]
