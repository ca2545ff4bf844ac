import numpy as np
import pytest
import scipy.sparse as sp
from helpers import gaussian, solve_qp, wave
from numpy.testing import assert_allclose
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.utils.estimator_checks import check_estimator

from slt_estimators import KernelQuantileRegressor, SRMSearchCV
from slt_estimators.kernels import LearnedKernel


def test_check_estimator():
    check_estimator(KernelQuantileRegressor())


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("q", [0.1, 0.5, 0.8])
def test_it_reaches_the_optimum_of_a_plain_qp_solver(q, intercept):
    X, y = wave(30, noise=0.4)
    box = 3 * (weight := np.random.default_rng(0).uniform(0.2, 3, 30))
    K = gaussian(X, X)
    optimum, coef = solve_qp(K, y, (q - 1) * box, q * box, 0, intercept)
    model = KernelQuantileRegressor(q, C=3, gamma=0.5, fit_intercept=intercept, tol=1e-9)
    model.fit(X, y, weight)
    assert_allclose(model.predict(X) - model.intercept_, K @ coef, atol=1e-4)
    assert model.objective_ * box.sum() == pytest.approx(-optimum, rel=1e-6)
    loss = mean_pinball_loss(y, model.predict(X), sample_weight=weight, alpha=q)
    assert model.empirical_risk_ == pytest.approx(loss)


def test_a_linear_kernel_with_little_penalty_is_quantile_regression():
    X, y = wave(201, noise=0.5)
    ours = KernelQuantileRegressor(0.7, kernel="linear", C=1e3, tol=1e-8).fit(X, y)
    assert_allclose(
        ours.coef_[0], QuantileRegressor(quantile=0.7, alpha=0).fit(X, y).coef_, atol=1e-4
    )


@pytest.mark.parametrize(
    ("params", "form"),
    [
        ({}, sp.csr_array),
        ({"n_centers": 20}, np.asarray),
        ({"kernel": "precomputed"}, lambda X: gaussian(X, X)),
    ],
)
def test_the_share_below_is_the_quantile(params, form):
    X, y = wave(400, noise=0.5)
    residuals = y - KernelQuantileRegressor(0.9, **params).fit(form(X), y).predict(form(X))
    assert np.mean(residuals < -2e-3) <= 0.9 <= np.mean(residuals < 2e-3)


def test_the_search_ranks_by_the_pinball_loss_in_any_units():
    (X, y), (T, t) = wave(400, 1, 0.3), wave(3000, 1, 0.3, seed=1)
    search = SRMSearchCV(KernelQuantileRegressor(0.9), validation_fraction=0.1).fit(X, 1e4 * y)
    assert np.mean(1e4 * t <= search.predict(T)) == pytest.approx(0.9, abs=0.05)
    assert search.best_score_ == pytest.approx(search.score(T, 1e4 * t), abs=0.08)
    assert 300 < search.risk_bound_.tolerance < 1e4


@pytest.mark.parametrize("q", [0, 1, "median"])
def test_a_bad_quantile_is_refused(q):
    with pytest.raises(ValueError, match="quantile"):
        KernelQuantileRegressor(q).fit(*wave())


def test_a_table_kernel_that_is_passed_on_leaves_that_share_of_its_own_rows_below():
    X, y = wave(400, noise=0.5)
    kernel = KernelQuantileRegressor(kernel=LearnedKernel(10, 100)).fit(X, y).kernel_
    residuals = y - KernelQuantileRegressor(0.9, kernel=kernel).fit(X, y).predict(X)
    assert np.mean(residuals < -2e-3) <= 0.9 <= np.mean(residuals < 2e-3)
