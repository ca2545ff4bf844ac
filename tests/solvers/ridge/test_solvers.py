import numpy as np
import pytest
from helpers import Network, gaussian, solve_ridge, wave
from numpy.testing import assert_allclose

from slt_estimators._gram.compiled import bind
from slt_estimators._gram.matrix import Gram
from slt_estimators._solvers.pivoted_cholesky import pivoted_cholesky
from slt_estimators._solvers.ridge.inverses import RidgeSystem
from slt_estimators._solvers.ridge.reduction import BandedForm, Spectrum
from slt_estimators.kernels import PolynomialKernel, RBFKernel


@pytest.mark.parametrize("reduction", [BandedForm, Spectrum])
@pytest.mark.parametrize("n", [3, 97, 450])
def test_one_reduction_serves_every_alpha(reduction, n):
    X, y = wave(n)
    K = gaussian(X, X)
    reduced = reduction(K.copy())
    for alpha in (1e-4, 3.0):
        inverse, Q = np.linalg.inv(K + alpha * np.eye(n)), reduced.Q
        solved = Q @ reduced.solve(alpha, Q.T @ y[:, None])[:, 0]
        assert_allclose(solved, inverse @ y, rtol=1e-6, atol=1e-6)
        assert_allclose(reduced.quadratic(alpha, Q), np.diag(inverse), rtol=1e-7)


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


@pytest.mark.parametrize("gamma", [0.3, 0.02, 0.002])
@pytest.mark.parametrize("alpha", [1e-6, 1e-4, 1])
@pytest.mark.slow
def test_sums_on_centres_keep_their_digits_however_the_centres_are_conditioned(gamma, alpha):
    X, y = wave(1500, 8)
    model = Network(alpha, gamma=gamma, n_centers=300, fit_intercept=False).fit(X, y)
    centres = X[model.support_]

    def by_least_squares(rounding, seed=0):
        def kernel(rows):
            K = gaussian(rows, centres, gamma)
            return K * np.random.default_rng(seed).normal(1, rounding, K.shape)

        values, vectors = np.linalg.eigh(kernel(centres))
        root = np.sqrt(values.clip(0))[:, None] * vectors.T
        stacked = np.r_[kernel(X), alpha**0.5 * root]
        return kernel(X) @ np.linalg.lstsq(stacked, np.r_[y, np.zeros(300)])[0]

    # At the worst conditioning, the last bit of K moves the oracle itself by 3e-7 to 1.5e-6.
    expected = by_least_squares(0)
    moved = [by_least_squares(np.finfo(float).eps, seed) for seed in range(4)]
    own_error = abs(np.array(moved) - expected).max()
    assert_allclose(model.predict(X), expected, atol=max(1e-6, 2 * own_error))
