import numpy as np
import pandas as pd
import pytest
from helpers import Network, blobs, data_for, gaussian, solve_ridge, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LinearRegression
from sklearn.metrics import f1_score, mean_absolute_error, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV, kernels
from slt_estimators._runtime import costs


def risks(search):
    return search.cv_results_["structural_risk"]


@pytest.mark.parametrize("alphas", [[0.1], [1e-3, 0.01, 0.1, 1, 10]])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"fit_intercept": False}])
def test_loo_equals_refits(options, alphas):
    X, y = wave(30)
    X, Y, weight = np.r_[X, X[:3]], np.c_[y, y**2][[*range(30), 0, 1, 2]] + 7, 1 + np.arange(33) % 3
    model = Network(gamma=0.5, **options)
    search = SRMSearchCV(model, {"alpha": alphas}).fit(X, Y, sample_weight=weight)
    assert search.criterion_ == "loo"
    for alpha, score in zip(alphas, search.cv_results_["mean_test_score"], strict=True):
        guess = cross_val_predict(
            model.set_params(alpha=alpha), X, Y, cv=LeaveOneOut(), params={"sample_weight": weight}
        )
        assert score == pytest.approx(r2_score(Y, guess, sample_weight=weight))


def test_loo_through_the_banded_reduction_equals_refits(monkeypatch):
    monkeypatch.setattr(costs, "DIAGONALISED_ROWS", 0)
    monkeypatch.delattr(np.linalg, "eigh")
    X, y = wave(250)  # more than five panels of the band, and two tiles
    weight = 1 + np.arange(250) % 3
    alphas = [1e-4, 1e-2, 0.1, 10]
    search = SRMSearchCV(Network(gamma=0.5), {"alpha": alphas}, error_score="raise")
    search.fit(X, y, sample_weight=weight)
    K = gaussian(X, X)
    for alpha, risk in zip(alphas, risks(search), strict=True):
        errors = []
        for i, others in enumerate(~np.eye(250, dtype=bool)):
            c, b = solve_ridge(K[np.ix_(others, others)], y[others], weight[others], alpha, True)
            errors.append((K[i, others] @ c + b - y[i]) ** 2)
        assert risk == pytest.approx(np.average(errors, weights=weight))


def test_loo_with_centres_equals_refits_on_those_centres():
    X, y = wave(40)
    model, alphas = Network(gamma=0.5, n_centers=np.arange(8)), [0.01, 0.1, 1, 10]
    search = SRMSearchCV(model, {"alpha": alphas}).fit(X, y)
    for alpha, risk in zip(alphas, risks(search), strict=True):
        refits = (model.set_params(alpha=alpha).fit(X, y, weight) for weight in 1 - np.eye(40))
        assert risk == pytest.approx(
            np.mean([(m.predict(X[[i]]) - y[i]) ** 2 for i, m in enumerate(refits)])
        )


def test_loo_serves_any_score_of_predictions():
    X, y = wave(30)
    model = TransformedTargetRegressor(Network(gamma=0.5), func=np.log, inverse_func=np.exp)
    search = SRMSearchCV(model, {"regressor__alpha": [1.0]}, scoring="neg_mean_absolute_error").fit(
        X, y + 3
    )
    brute = mean_absolute_error(y + 3, cross_val_predict(model, X, y + 3, cv=LeaveOneOut()))
    assert (search.criterion_, search.best_score_) == ("loo", pytest.approx(-brute))
    assert_allclose(search.predict(X), model.fit(X, y + 3).predict(X))
    X, y = blobs(300)
    search = SRMSearchCV(KernelSVC(), {"C": [1]}, scoring="f1").fit(X, y)
    brute = f1_score(y, cross_val_predict(KernelSVC(), X, y, cv=LeaveOneOut()))
    assert (search.criterion_, search.best_score_) == ("span", pytest.approx(brute, abs=0.05))


@pytest.mark.parametrize("precomputed", [False, True])
def test_cv_equals_grid_search(make, precomputed):
    X, y = data_for(make, k=3)
    model = (
        make(kernel="precomputed", tol=1e-8)
        if precomputed
        else make_pipeline(StandardScaler(), make(tol=1e-8))
    )
    prefix, X = ("", gaussian(X, X)) if precomputed else (model.steps[-1][0] + "__", X)
    grid = {prefix + "lam": [1e-4, 1e-2, 1e-3], prefix + "gamma": [0.1, 1]}
    ours, theirs = (search(model, grid, cv=3).fit(X, y) for search in (SRMSearchCV, GridSearchCV))
    for name in ("mean_test_score", "std_test_score", "split1_test_score", f"param_{prefix}lam"):
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-6)
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)
    table = pd.DataFrame(ours.cv_results_)
    assert_allclose(table.empirical_risk + table.penalty, table.structural_risk)


def test_candidates_with_one_kernel_share_its_values():
    entries = []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return gaussian(A, B)

    for make, name in ((KernelSVC, "C"), (Network, "alpha")):
        entries.clear()
        SRMSearchCV(make(kernel=counted), {name: 2.0 ** np.arange(12)}, refit=False).fit(
            *blobs(600)
        )
        assert sum(entries) < 2.5 * 600**2


def test_ties_go_to_the_earlier_candidate():
    search = SRMSearchCV(KernelSVC(), {"degree": [5, 2, 3]}).fit(*blobs())
    assert search.best_params_ == {"degree": 5}
    assert_array_equal(search.cv_results_["rank_test_score"], 1)


def test_threads_change_nothing(make):
    X, y = data_for(make, 200)
    assert_array_equal(*(risks(SRMSearchCV(make(), n_jobs=n).fit(X, y)) for n in (1, 2)))


class Peeking(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.scale_ = 1 if y is None else X[y == 1].mean(axis=0)
        return self

    def transform(self, X):
        return X * self.scale_


def piped(step):
    return Pipeline([("step", step), ("svc", KernelSVC())])


@pytest.mark.parametrize(
    ("model", "options", "params", "expected"),
    [
        (KernelSVC(), {}, {}, "span"),
        (piped(StandardScaler()), {}, {}, "span"),
        (piped(VarianceThreshold()), {}, {}, "span"),
        (KernelSVC(), {"scoring": "balanced_accuracy"}, {"sample_weight": np.arange(80)}, "span"),
        (KernelSVC(), {"cv": 3}, {}, "cv"),
        (KernelSVC(), {"cv": TimeSeriesSplit(3)}, {}, "cv"),
        (KernelSVC(), {}, {"groups": np.arange(80) // 8}, "cv"),
        (piped(SelectKBest(k=2)), {}, {}, "cv"),
        (
            piped(make_column_transformer((TargetEncoder(), [0]), remainder="passthrough")),
            {},
            {},
            "cv",
        ),
        (piped(Peeking()), {}, {}, "cv"),
        (KernelSVC(), {"scoring": "roc_auc"}, {}, "cv"),
        (KernelSVC(probability=True), {"scoring": "neg_log_loss"}, {}, "cv"),
        (KernelSVC(), {"scoring": lambda model, X, y: -len(model.support_)}, {}, "cv"),
        (KernelSVC(C=1e-4), {}, {}, "cv"),
        (KernelSVC(kernel="linear"), {}, {}, "cv"),
        (KernelSVC(n_centers=10), {}, {}, "cv"),
        (KernelSVC(kernel="poly"), {}, {}, "cv"),
        (type("Moved", (KernelSVC,), {"predict": lambda _, X: 1 * (X[:, 0] > 0)})(), {}, {}, "cv"),
        (KNeighborsClassifier(), {}, {}, "cv"),
    ],
)
def test_guards_on_auto(model, options, params, expected):
    search = SRMSearchCV(model, {}, **options).fit(*blobs(), **params)
    assert search.criterion_ == expected
    assert np.isfinite(search.best_score_)


def test_groups_stay_together():
    (X, y), groups = blobs(120), np.arange(120) // 6
    search = SRMSearchCV(KernelSVC(), {"C": [1, 9]}).fit(X, y, groups=groups)
    # Equal groups are dealt in turn. GroupKFold's order among them depends on NumPy and the CPU.
    peer = GridSearchCV(KernelSVC(), {"C": [1, 9]}, cv=PredefinedSplit(groups % 5)).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])
    held = search.set_params(validation_fraction=0.3).fit(X, y, groups=groups).validation_indices_
    assert not set(groups[held]) & set(np.delete(groups, held))
    search.set_params(cv=TimeSeriesSplit(2)).fit(X, y)
    assert_array_equal(search.validation_indices_, np.arange(84, 120))


def test_a_fit_without_free_support_vectors_gets_no_easier_score():
    search = SRMSearchCV(KernelSVC(), {"C": [1e-4, 1]}).fit(*blobs(200))
    assert list(search.cv_results_["criterion"]) == ["cv", "span"]
    assert search.best_params_ == {"C": 1}


@pytest.mark.parametrize(
    ("model", "criterion", "options", "words"),
    [
        (KernelSVC(), "loo", {}, "'span', 'vc', 'compression'"),
        (Network(), "span", {}, "'loo', 'gcv'"),
        (Network(), "compression", {}, "'pac_bayes'"),
        (KNeighborsClassifier(), "vc", {}, "capacity=.*'holdout', 'cv'"),
        (KernelSVC(), "span", {"scoring": "roc_auc"}, "rankings"),
        (piped(SelectKBest(k=2)), "span", {}, "learnt from"),
        (KernelSVC(), "best", {}, "one of 'auto'"),
    ],
)
def test_inapplicable_criterion_names_the_others(model, criterion, options, words):
    with pytest.raises(ValueError, match=words):
        SRMSearchCV(model, {}, criterion=criterion, **options).fit(*blobs())


@pytest.mark.filterwarnings("ignore:.*vacuous")
@pytest.mark.parametrize(
    ("make", "criterion"),
    [
        (KernelSVC, name)
        for name in ("span", "vc", "rademacher", "pac_bayes", "compression", "holdout")
    ]
    + [
        (EpsilonSVR, name)
        for name in ("span", "gcv", "fpe", "mdl", "vc", "rademacher", "compression")
    ]
    + [
        (Network, name)
        for name in ("loo", "gcv", "fpe", "mdl", "vc", "rademacher", "pac_bayes", "cv")
    ],
)
def test_every_criterion_with_no_grid(make, criterion):
    search = SRMSearchCV(make(), criterion=criterion).fit(*data_for(make, 120, k=3))
    assert search.criterion_ == criterion
    assert risks(search)[search.best_index_] == pytest.approx(risks(search).min(), rel=1e-11)
    assert search.best_score_ == search.cv_results_["mean_test_score"][search.best_index_]
    assert search.risk_bound_.certified


@pytest.mark.parametrize(
    ("criterion", "factor"), [("gcv", 1 / 0.9**2), ("fpe", 1.1 / 0.9), ("vc", 2.465345)]
)
def test_factors_use_the_trace_of_the_hat_matrix(criterion, factor):
    X, y = wave(100, 9)
    for model in (LinearRegression(), Network(1e-9, kernel="linear")):
        search = SRMSearchCV(model, {}, criterion=criterion).fit(X, y)
        assert risks(search)[0] == pytest.approx(factor * np.mean((search.predict(X) - y) ** 2))


def ring(n=3000):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 2))
    return X, ((X**2).sum(axis=1) > 1.4) ^ (random.random(n) < 0.02)


def test_vc_over_polynomial_features():
    model = Pipeline(
        [
            ("scale", StandardScaler()),
            ("poly", PolynomialFeatures()),
            ("svc", KernelSVC(kernel="linear")),
        ]
    )
    search = SRMSearchCV(model, {"poly__degree": [1, 2, 3, 4]}, criterion="vc").fit(*ring())
    assert_allclose(search.cv_results_["capacity"], [3, 6, 10, 15])
    assert search.best_index_ == 1
    assert search.risk_bound_.certified
    assert search.risk_bound_.upper == pytest.approx(risks(search)[1])


def test_vc_over_spline_knots():
    model = Pipeline([("spline", SplineTransformer()), ("fit", LinearRegression())])
    search = SRMSearchCV(model, {"spline__n_knots": [2, 3, 7, 16, 48]}, criterion="vc").fit(
        *wave(150, 1, 0.3)
    )
    assert_allclose(search.cv_results_["capacity"], [4, 5, 9, 18, 50])
    assert search.best_params_ == {"spline__n_knots": 7}


def test_vc_over_nested_balls():
    search = SRMSearchCV(KernelSVC(gamma=0.5), {"max_norm": [0.5, 2, 6, 30]}, criterion="vc").fit(
        *ring()
    )
    assert np.all(np.diff(search.cv_results_["capacity"]) > 0)
    assert search.best_params_ == {"max_norm": 6}
    assert search.risk_bound_.method == "pac_bayes"  # the radius-margin capacity is an estimate


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_vc_across_families():
    grid = [
        {"model": [DecisionTreeClassifier(random_state=0)], "model__max_leaf_nodes": [2, 16]},
        {"model": [MLPClassifier(4, solver="lbfgs", random_state=0)]},
        {"model": [KernelSVC(kernel="poly", coef0=1)], "model__degree": [2]},
    ]
    search = SRMSearchCV(Pipeline([("model", KernelSVC())]), grid, criterion="vc").fit(*ring())
    assert search.best_index_ == 3
    assert risks(search).max() < 1
    assert search.risk_bound_.certified
    assert not hasattr(grid[2]["model"][0], "support_")


def test_capacity_and_criterion_as_functions():
    X, y = ring(2000)
    grid = {"n_neighbors": [1, 100, 1900]}
    search = SRMSearchCV(
        KNeighborsClassifier(), grid, criterion="vc", capacity=lambda m: 2000 / m.n_neighbors
    ).fit(X, y)
    assert search.best_index_ == 1
    assert not search.risk_bound_.certified
    search.set_params(criterion=lambda model, X, y: 1 - model.score(X, y)).fit(X, y)
    assert search.best_index_ == 0


def test_vacuous_bounds_warn():
    with pytest.warns(UserWarning, match="vacuous.*criterion='auto'"):
        SRMSearchCV(KernelSVC(), {"C": [10, 100]}, criterion="vc").fit(*blobs(30))


def test_negative_log_likelihood_without_y():
    search = SRMSearchCV(KernelDensity(), {"bandwidth": [0.01, 0.5, 50]}).fit(wave(200)[0])
    assert search.best_params_ == {"bandwidth": 0.5}
    assert search.score(wave()[0]) == pytest.approx(search.score_samples(wave()[0]).sum())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_failed_candidates_follow_error_score(n_jobs):
    X, y = blobs()
    search = SRMSearchCV(KernelSVC(), {"C": [-1, 1], "kernel": ["chi2", "rbf"]}, n_jobs=n_jobs)
    with pytest.warns(FitFailedWarning, match="3 of 4"):
        search.fit(X, y)
    assert search.best_params_ == {"C": 1, "kernel": "rbf"}
    assert np.isnan(search.cv_results_["mean_test_score"][:3]).all()
    with pytest.warns(FitFailedWarning):
        assert (
            not search.set_params(error_score=0).fit(X, y).cv_results_["mean_test_score"][:3].any()
        )
    with pytest.raises(ValueError, match="C must be"):
        search.set_params(error_score="raise").fit(X, y)


def test_every_parameter_is_checked():
    for name in SRMSearchCV().get_params():
        wrong = -2.5 if name in ("refit", "pre_dispatch") else "wrong"
        with pytest.raises((ValueError, TypeError), match=f"(?i){name.split('_')[0]}|seed"):
            SRMSearchCV(validation_fraction=0.2).set_params(**{name: wrong}).fit(*blobs())


@pytest.mark.parametrize(
    "kernel",
    ["rbf", "laplacian", "linear", pytest.param(kernels.MaternKernel(), marks=pytest.mark.slow)],
)
def test_automatic_structure_ignores_units(make, kernel):
    (X, y), (T, t) = data_for(make, 100), data_for(make, 300, seed=1)
    scores = []
    for x_unit, y_unit in ((1, 1), (2.0**17, 2.0**-20), (2.0**-17, 2.0**20)):
        y_unit = 1 if is_classifier(make()) else y_unit
        search = SRMSearchCV(make(kernel=kernel)).fit(X * x_unit, y * y_unit)
        assert all(np.log2(v) % 1 == 0 for name, v in search.best_params_.items() if name != "tol")
        scores.append(search.score(T * x_unit, t * y_unit))
    assert np.ptp(scores) < 0.04


def test_automatic_structure_walks_past_its_first_edge():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 1))
    search = SRMSearchCV(Network()).fit(X, np.sin(40 * X[:, 0]))
    assert search.best_params_["gamma"] > 16 / X.var()
    assert search.best_score_ > 0.99


def test_automatic_structure_inside_wrappers():
    X, y = wave(150)
    frame = pd.DataFrame(X * [1000, 1], columns=["a", "b"])
    inner = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "b"])), EpsilonSVR(lam=0.1)
    )
    model = TransformedTargetRegressor(inner, transformer=StandardScaler())
    search = SRMSearchCV(model).fit(frame, 1e5 * y, sample_weight=np.ones(150))
    assert search.best_score_ > 0.9
    refitted = clone(model).set_params(**search.best_params_).fit(frame, 1e5 * y)
    assert_allclose(search.predict(frame), refitted.predict(frame))
    found = search.best_estimator_.get_params()
    assert {name: found[name] for name in search.best_params_} == search.best_params_
    with pytest.raises(ValueError, match="param_grid"):
        SRMSearchCV(KNeighborsClassifier()).fit(*blobs())


def test_centres_can_be_searched():
    search = SRMSearchCV(Network(gamma=1.0), {"n_centers": [2, 40], "alpha": [0.01, 0.1]}).fit(
        *wave(300)
    )
    assert (search.criterion_, search.best_params_["n_centers"]) == ("loo", 40)
