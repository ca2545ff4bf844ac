"""A learned kernel suits every machine, whatever the units, tails or order of y."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import Network
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import d2_tweedie_score, r2_score

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelTweedieRegressor,
    SRMSearchCV,
)
from slt_estimators._guesses.target_codes import without_codes
from slt_estimators.kernels import LearnedKernel

KERNEL = LearnedKernel(25, 300)


def hills(n, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    return X, 5 + np.sin(X[:, 0]) + 0.5 * X[:, 1] + random.normal(0, 0.2, n)


@pytest.mark.parametrize("machine", [EpsilonSVR, KernelQuantileRegressor])
@pytest.mark.parametrize("options", [{}, {"n_centers": 30}])
def test_the_units_of_y_do_not_matter(machine, options):
    (X, y), (T, t) = hills(120), hills(300, 1)
    model = machine(kernel=KERNEL, **options)
    usual, objective = model.fit(X, y).predict(T), model.objective_
    assert r2_score(t, usual) > 0.88
    for unit in (1e-6, 1e7):
        assert_allclose(model.fit(X, unit * y).predict(T) / unit, usual, atol=0.01)
        assert model.objective_ == pytest.approx(unit * objective, rel=0.01)
    units = np.array([1e-4, 1e4])
    assert_allclose((model.fit(X, y[:, None] * units).predict(T) / units).T, [usual] * 2, atol=0.15)


def test_a_kernel_that_is_passed_on_is_fixed():
    X, y = hills(80)
    kernel = EpsilonSVR(kernel=KERNEL).fit(X, 50 * y).kernel_
    K = kernel(X, X)
    expected = EpsilonSVR(kernel="precomputed", tol=1e-7).fit(K, 50 * y).predict(K)
    assert_allclose(
        EpsilonSVR(kernel=kernel, tol=1e-7).fit(X, 50 * y).predict(X), expected, atol=1e-3
    )


def test_max_norm_stays_in_the_units_of_y():
    X, y = hills(80)
    model = EpsilonSVR(kernel=KERNEL, max_norm=20.0).fit(X, 100 * y)
    assert model.rkhs_norm_ == pytest.approx(20, rel=0.01)


@pytest.mark.parametrize("machine", [Network, KernelTweedieRegressor, KernelQuantileRegressor])
@pytest.mark.parametrize("codes", [[9999], [999] * 12 + [9999], [512.7]])
def test_a_code_in_y_is_left_out_and_named(machine, codes):
    X, y = hills(120)
    k = len(codes)
    with pytest.warns(UserWarning, match=f"y holds {codes[0]}.* in {k} of 120 rows"):
        model = machine(kernel=KERNEL).fit(X, np.r_[codes, y[k:]])
    assert_allclose(
        model.predict(X), machine(kernel=KERNEL).fit(X[k:], y[k:]).predict(X), atol=1e-3
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_search_does_not_count_a_code_as_predicted():
    X, y = hills(120)
    search = SRMSearchCV(Network(kernel=KERNEL)).fit(X, np.r_[-9999, y[1:]])
    assert search.best_score_ < 0.1 and search.score(*hills(300, 1)) > 0.88


@given(st.integers(0, 999), st.sampled_from([30, 300, 3000]))
def test_a_heavy_tail_is_no_code(seed, n):
    random = np.random.default_rng(seed)
    claims = random.lognormal(7, 2, n) * (random.random(n) < 0.2)
    Y = np.c_[random.lognormal(0, 2.5, n), random.pareto(1.1, n), claims, claims.clip(0, 9999)]
    assert without_codes(Y, np.ones(n), np.empty((n, 0)))[0].all()


@pytest.mark.parametrize("seed", range(2))
def test_overdispersed_counts_keep_their_total(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(2700, 5))
    mean = np.exp(2 + 0.6 * X[:, 0])
    y = random.poisson(mean * random.gamma(0.5, 2, len(X)))[:700]
    guess = KernelPoissonRegressor(kernel=KERNEL).fit(X[:700], y).predict(X[700:])
    assert guess.mean() == pytest.approx(y.mean(), rel=0.07)
    assert d2_tweedie_score(mean[700:], guess, power=1) > 0.8


def test_one_event_in_a_short_exposure():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 2))
    rate, years = np.exp(0.7 * X[:, 0] - 1), np.r_[1e-3, random.uniform(0.2, 1, 599)]
    events = np.r_[1, random.poisson(rate * years)[1:]]
    model = KernelPoissonRegressor(kernel=KERNEL).fit(X, events / years, years)
    assert d2_tweedie_score(rate, model.predict(X), power=1) > 0.75


def test_a_learned_tweedie_machine_matches_the_total():
    random = np.random.default_rng(0)
    X, years = random.normal(size=(400, 2)), random.uniform(0.2, 1, 400)
    y = random.gamma(random.poisson(np.exp(X[:, 0] - 1) * years), 1000) / years
    guess = KernelTweedieRegressor(kernel=KERNEL).fit(X, y, years).predict(X)
    assert years @ guess == pytest.approx(years @ y)


def kind_of_counter(table, y, name="record"):
    machine = Network if y.dtype == float else KernelLogisticRegression
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kind = machine(kernel=LearnedKernel(0)).fit(table, y).kernel_.column_kinds[name]
    assert (kind == "ignored") == any("sorted by y" in str(each.message) for each in caught)
    return kind


@pytest.mark.parametrize("cuts", [None, [5], [4.5, 5.5]])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_counter_that_mirrors_a_sort_is_an_id(cuts, is_shuffled):
    X, y = hills(300)
    y = y if cuts is None else np.digitize(y, cuts)
    order = y.argsort(kind="stable")
    table, y = pd.DataFrame(X[order]).rename(columns=str).assign(record=np.arange(300)), y[order]
    rows = np.random.default_rng(0).permutation(300)[:250] if is_shuffled else np.arange(300)
    assert kind_of_counter(table.iloc[rows], y[rows]) == "ignored"


def test_any_other_counter_stays_a_number():
    random = np.random.default_rng(0)
    steps, noise = np.arange(200), random.normal(size=200)
    table = pd.DataFrame({"record": steps, "other": noise})
    for y in (steps + 9 * noise, steps**2.0, np.cumsum(9 + noise), (steps + 9 * noise > 90) * 1):
        assert kind_of_counter(table, y) == "number"
    assert (
        kind_of_counter(table.rename(columns={"record": "dose"}), steps // 100, "dose") == "number"
    )
    shuffled = table.sample(frac=1, random_state=0)
    for other in (noise, shuffled["record"] + 30 * noise):
        y = shuffled["record"].to_numpy() // 100
        assert kind_of_counter(shuffled.assign(other=other), y) == "number"
