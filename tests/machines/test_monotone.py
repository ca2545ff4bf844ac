"""``monotonic_cst`` holds at every x, and costs little where it is true."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Network
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.base import clone

from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelTweedieRegressor,
    SRMSearchCV,
    kernels,
)
from slt_estimators._problems.losses import monotone
from slt_estimators._problems.losses.logistic import Logistic
from slt_estimators._solvers.smooth.bounded import minimise_with_bounds

LEARNED = kernels.LearnedKernel(15, 200)
MACHINES = [Network, KernelLogisticRegression, KernelPoissonRegressor, KernelTweedieRegressor]
LEAVES = {"kernel": "laplacian", "gamma": 3, "n_centers": "auto", "cache_size": 0.3}


def rows(n, seed=0):
    """The truth rises in a, but falls again at the end. It falls in b, more so where c is 1."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((n, 4)), columns=list("abcd")).assign(c=np.arange(n) % 2)
    return X, np.sin(2.2 * X["a"]) - X["b"] * (0.3 + X["c"]) + 0.5 * np.sin(6 * X["d"])


def fit(make, X, f, sample_weight=None, **params):
    noisy = f + 0.1 * np.cos(1e4 * X["d"])
    y = {Network: noisy, KernelLogisticRegression: noisy > 0.3}.get(make, np.exp(noisy))
    return make(**{"monotonic_cst": {"a": 1, "b": -1}, **params}).fit(X, y, sample_weight)


def function(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def steps_along(model, X, column, values):
    return np.diff([function(model, X.assign(**{column: each})) for each in values], axis=0)


@pytest.mark.parametrize(
    "params", [{}, {"n_centers": 30}, {"kernel": LEARNED}, {"kernel": "poly"}, LEAVES]
)
@pytest.mark.parametrize("make", MACHINES)
def test_it_holds_everywhere_and_the_fit_is_good(make, params):
    model = fit(make, *rows(300), **params)
    T, truth = rows(60, seed=1)
    values = np.r_[-1e6, np.linspace(-1, 2, 31), 1e6]
    for X in (T, 7 * T - 3):
        assert steps_along(model, X, "a", values).min() > -1e-9
        assert steps_along(model, X, "b", values).max() < 1e-9
    f = function(model, T)
    is_linked = make in (KernelPoissonRegressor, KernelTweedieRegressor)
    assert np.corrcoef(np.log(f) if is_linked else f, truth)[0, 1] > 0.75


def test_a_gate_lets_an_effect_differ_between_groups():
    model = fit(Network, *rows(600), kernel=LEARNED)
    T, _ = rows(2, seed=1)
    assert_allclose(steps_along(model, T, "b", [0.1, 0.9])[0], [-0.24, -1.04], atol=0.1)


def test_the_bounded_solver_agrees_with_a_general_one():
    random = np.random.default_rng(0)
    X = np.c_[np.ones(80), random.normal(size=(80, 6))]
    Y, weight = (
        (random.normal(size=80) < X @ [0, 1, -1, 1, -1, 1, -1])[:, None] * 1.0,
        random.random(80),
    )
    is_penalised = np.arange(7) > 0

    def objective(w):
        return weight @ Logistic().values(Y, (X @ w)[:, None]) + is_penalised @ w**2 / 2

    expected = minimize(
        objective, np.zeros(7), bounds=[(None, None)] * 3 + [(0, None)] * 4, tol=1e-13
    ).x
    found = minimise_with_bounds(X, Logistic(), Y, weight, is_penalised, 3)
    assert (found[3:] == 0).any()
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("make", MACHINES)
def test_weights_equal_repeats_and_no_constraint_changes_nothing(make):
    X, f = rows(90)
    counts = np.arange(90) % 3
    repeated = X.index.repeat(counts)
    expected = function(fit(make, X.loc[repeated], f[repeated], tol=1e-8), X)
    assert_allclose(function(fit(make, X, f, counts, tol=1e-8), X), expected, atol=1e-5)
    free, zeros = (fit(make, X, f, monotonic_cst=each) for each in (None, [0] * 4))
    assert_allclose(function(zeros, X), function(free, X))


def test_dates_ordered_categories_and_missing_values():
    X, f = rows(400)
    grades = pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)
    answers = pd.CategoricalDtype(["yes", "no"], ordered=True)
    start = pd.Timestamp("2020-01-01")
    table = X.assign(
        a=pd.Series(grades.categories[(3 * X["a"]).astype(int)], dtype=grades),
        b=start + pd.to_timedelta((900 * X["b"]).round(), "D"),
        c=pd.Series(answers.categories[X["c"]], dtype=answers),
        d=X["d"].mask(X.index % 5 == 0),
    )
    signs = {"a": 1, "b": -1, "c": -1, "d": 1}
    model = Network(kernel=LEARNED, monotonic_cst=signs).fit(table, f - 3 * table["d"].isna())
    T = table[:30]
    days = start + pd.to_timedelta(np.arange(-400, 1500, 37), "D")
    for name, values in {"a": grades.categories, "b": days, "c": answers.categories}.items():
        steps = signs[name] * steps_along(model, T, name, values)
        assert steps.min() > -1e-9
        assert steps.sum(axis=0).mean() > 0.2
    assert steps_along(model, T, "d", np.linspace(-1, 2, 20)).min() > -1e-9
    assert steps_along(model, T, "d", [np.nan, -1]).min() > 2


@pytest.mark.parametrize("params", [{}, {"kernel": LEARNED}, {"kernel": "linear"}, LEAVES])
def test_contributions_add_up_and_follow_the_constraint(params):
    X, f = rows(300)
    model = fit(Network, X, f, **params)
    parts = model.contributions(X[:40])
    assert_allclose(parts.sum(axis=1), model.predict(X[:40]))
    assert model.n_leaves_ or np.ptp(parts[:, -1]) < 1e-6
    assert np.corrcoef(parts[:, 1], X["b"][:40])[0, 1] < -0.7
    assert (model.predict(X, return_std=True)[1] > 0).all()


@pytest.mark.parametrize("kernel", ["rbf", LEARNED])
def test_a_search_keeps_it_and_only_held_out_rows_certify_it(kernel):
    X, f = rows(200)
    model = Network(kernel=kernel, monotonic_cst=[1, -1, 0, 0])
    y = f + 0.1 * np.random.default_rng(0).normal(size=200)
    assert not SRMSearchCV(model, {"alpha": [0.1]}).fit(X, y).risk_bound_.certified
    search = SRMSearchCV(model, validation_fraction=0.25).fit(X, y)
    assert search.risk_bound_.certified
    assert search.interval_is_certified_
    assert search.best_score_ > 0.8
    assert steps_along(search, X, "a", np.linspace(-1, 2, 9)).min() > -1e-9


@pytest.mark.parametrize(
    ("params", "change", "cause"),
    [
        ({"monotonic_cst": {"e": 1}}, None, "'e'"),
        ({"monotonic_cst": [1, 0]}, None, "each of the 4 columns"),
        ({"monotonic_cst": {"a": 2}}, None, "1, -1 or 0"),
        ({"max_norm": 1}, None, "max_norm"),
        ({"kernel": "sigmoid"}, None, "monotonic_cst needs a positive definite"),
        ({"kernel": LEARNED}, lambda X, y: (X.assign(a=np.where(X["c"], "u", "v")), y), "'a'"),
        ({}, lambda X, y: (sp.csr_array(X), y), "sparse"),
        ({}, lambda X, y: (X, np.c_[y, y]), "several targets"),
    ],
)
def test_what_cannot_be_met_is_named(params, change, cause):
    data = rows(50) if change is None else change(*rows(50))
    with pytest.raises(ValueError, match=cause):
        Network(**{"monotonic_cst": [1, 0, 0, 0], **params}).fit(*data)


def test_three_classes_are_refused():
    X, f = rows(50)
    with pytest.raises(ValueError, match="more than two classes"):
        KernelLogisticRegression(monotonic_cst={"a": 1}).fit(X, np.digitize(f, [0, 0.5]))


@pytest.mark.parametrize("machine", [KernelLogisticRegression, KernelPoissonRegressor])
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_the_sample_for_the_ramps_holds_the_rare_rows(monkeypatch, machine, seed):
    X = np.random.default_rng(seed).normal(size=(5000, 2))
    y = (np.random.default_rng(1).random(5000) < np.exp(1.5 * X[:, 0] - 6)).astype(int)
    whole = machine(n_centers=10, monotonic_cst=[1, 0]).fit(X, y)
    monkeypatch.setattr(monotone, "_MOST_ROWS", 300)
    sampled = clone(whole).fit(X, y)
    assert sampled.empirical_risk_ < 1.03 * whole.empirical_risk_
