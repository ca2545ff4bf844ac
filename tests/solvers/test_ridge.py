import numpy as np
import pytest
from helpers import A_WEIGHT, A_X, A_Y, Network, gaussian, posed, solve_ridge, wave
from numpy.testing import assert_allclose

from slt_estimators._gram.evaluators import bind
from slt_estimators._gram.source import Gram
from slt_estimators._solvers import feature_ridge
from slt_estimators._solvers.inverses import RidgeSystem
from slt_estimators._solvers.pivoted import pivoted_cholesky
from slt_estimators._solvers.shifts import Band, Spectrum
from slt_estimators.kernels import PolynomialKernel, RBFKernel


@pytest.mark.parametrize("reduction", [Band, Spectrum])
@pytest.mark.parametrize("n", [3, 97, 450])
def test_one_reduction_serves_every_alpha(reduction, n):
    X, y = wave(n)
    K = gaussian(X, X)
    reduced = reduction(K.copy())
    for alpha in (1e-4, 3.0):
        inverse, shifted, Q = (
            np.linalg.inv(K + alpha * np.eye(n)),
            reduced.shifted(alpha),
            reduced.basis,
        )
        assert_allclose(
            Q @ shifted.solve(Q.T @ y[:, None])[:, 0], inverse @ y, rtol=1e-6, atol=1e-6
        )
        assert_allclose(shifted.quadratic(Q), np.diag(inverse), rtol=1e-7)


def test_float32_factor_is_refined_to_float64():
    X, y = wave(3100)
    weight = np.linspace(0.5, 2, len(y))
    found = RidgeSystem(Gram(*bind(RBFKernel(0.5), X), 1e9), weight).refined(0.01, y[:, None])
    assert_allclose(
        found.x[:, 0], solve_ridge(gaussian(X, X), y, weight, 0.01, False)[0], atol=1e-7
    )


@pytest.mark.parametrize("intercept", [False, True])
def test_conjugate_gradients_reach_the_stated_residual(intercept):
    X, y = wave(900, 4)
    weight, K = np.linspace(0.1, 3, 900), gaussian(X, X)
    model = Network(0.01, gamma=0.5, cache_size=2, tol=1e-9, fit_intercept=intercept).fit(
        X, y, weight
    )
    c, b = solve_ridge(K, y, weight, 0.01, intercept)
    assert model.n_iter_ > 1
    assert_allclose(model.predict(X), K @ c + b, atol=1e-6)


def test_pivoted_cholesky_finds_the_rank():
    X, kernel = wave(400, 3)[0], PolynomialKernel(2, coef0=1.0)
    found = pivoted_cholesky(Gram(*bind(kernel, X), 1e9), 400)
    assert found.complete
    assert len(found.pivots) == 10
    assert_allclose(found.factor @ found.factor.T, kernel(X), atol=1e-9)
    assert not np.triu(found.factor[found.pivots], 1).any()


@pytest.mark.parametrize(("gamma", "shortcut"), [(0.3, True), (0.002, False)])
def test_sums_are_whitened_last_only_where_that_is_safe(gamma, shortcut, monkeypatch):
    X, y = wave(1500, 8)
    model = Network(1e-4, gamma=gamma, n_centers=300)
    task = posed(model, X, y)
    assert feature_ridge._may_whiten_last(task.features, 1500, 1e-4) == shortcut
    expected = model.predict(X)
    monkeypatch.setattr(feature_ridge, "_may_whiten_last", lambda *_: False)
    assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("centres", "ends", "dof"),
    [(None, [-0.571958, 1.023514], 4.000385), ([0, 3, 6], [-1.203151, 1.495145], 2.693283)],
)
def test_known_leave_one_out_values(centres, ends, dof):
    model = Network(0.5, gamma=0.25, n_centers=centres)
    task = posed(model, A_X, A_Y, A_WEIGHT)
    residuals = A_Y - task.left_out(model).predictions[:, 0]
    assert_allclose(residuals[[0, 7]], ends, atol=1e-5)
    assert task.degrees_of_freedom(model) == pytest.approx(dof, abs=1e-5)
    if centres is None:
        assert model.intercept_ == pytest.approx(0.184179, abs=1e-5)
        assert np.average(residuals**2, weights=A_WEIGHT) == pytest.approx(0.295213, abs=1e-5)
