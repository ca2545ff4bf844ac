import numpy as np
import pytest
from helpers import Network, blobs, data_for, gaussian, output, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
    TweedieRegressor,
)
from sklearn.svm import SVC, SVR

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    RegularizationNetworkClassifier,
)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("gamma", [0.02, 1.0])
def test_every_row_as_a_centre_is_the_exact_fit(make, gamma, intercept):
    (X, y), (T, _) = data_for(make, 200, k=3), data_for(make, 50, seed=1)
    options, weight = (
        {"gamma": gamma, "tol": 1e-8, "fit_intercept": intercept},
        1 + np.arange(200) % 4,
    )
    exact, centred = (make(n_centers=m, **options).fit(X, y, weight) for m in (None, 1000))
    assert_allclose(output(centred, T), output(exact, T), atol=1e-4)
    assert_allclose(centred.objective_, exact.objective_, rtol=1e-6)


@pytest.mark.parametrize("n", [300, 3200])  # few rows are solved on their Gram matrix
def test_equals_a_linear_model_on_whitened_features(make, n):
    X, y = data_for(make, n)
    model = make(gamma=0.5, n_centers=20, tol=1e-8, random_state=3).fit(X, y)
    centres = X[model.support_]
    values, vectors = np.linalg.eigh(gaussian(centres, centres))
    features = gaussian(X, centres) @ vectors / np.sqrt(values)
    peers = {
        KernelSVC: SVC(kernel="linear", tol=1e-8),
        EpsilonSVR: SVR(kernel="linear", tol=1e-8),
        Network: Ridge(),
        KernelLogisticRegression: LogisticRegression(solver="newton-cholesky", tol=1e-10),
        KernelTweedieRegressor: TweedieRegressor(
            power=1.5, alpha=1 / n, solver="newton-cholesky", tol=1e-10
        ),
        KernelPoissonRegressor: PoissonRegressor(alpha=1 / n, solver="newton-cholesky", tol=1e-10),
        KernelQuantileRegressor: SVR(kernel="linear", C=0.5, epsilon=0, tol=1e-8),
        RegularizationNetworkClassifier: RidgeClassifier(),
    }
    assert_allclose(output(model, X), output(peers[make].fit(features, y), features), atol=1e-4)
    assert_allclose(
        output(model, X), gaussian(X, centres) @ model.dual_coef_.ravel() + model.intercept_
    )


@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
def test_an_expensive_kernel_is_evaluated_once_if_its_features_fit(make):
    (X, y), values, passes, objectives = data_for(make, 3200), [], [], []

    def kernel(A, B):
        values.append(len(A) * len(B))
        return gaussian(A, B)

    for cache_size in (1024, 0.5):
        values.clear()
        model = make(kernel=kernel, n_centers=30, cache_size=cache_size, tol=1e-7).fit(X, y)
        passes.append(sum(values) / (3200 * 30))
        objectives.append(model.objective_)
    assert passes[0] < 1.5 < 5 < passes[1]
    assert_allclose(*objectives, rtol=1e-7)


def test_newton_stops_where_rounding_starts():
    X, y = blobs(3200)
    with pytest.warns(ConvergenceWarning):
        model = KernelSVC(n_centers=10, tol=1e-18).fit(X, y)
    assert model.n_iter_ < 200
    assert_allclose(model.objective_, KernelSVC(n_centers=10, tol=1e-8).fit(X, y).objective_)


def test_draw_of_centres(make):
    X, y = blobs(100)
    X[50:], weight = X[:50], np.arange(100) % 50 >= 10
    draws = [make(n_centers=30, random_state=s).fit(X, y, weight).support_ for s in (1, 1, 2)]
    assert_array_equal(draws[0], draws[1])
    assert set(draws[0]) != set(draws[2])
    assert len(np.unique(X[draws[0]], axis=0)) == 30
    assert weight[draws[0]].all()


@pytest.mark.parametrize(
    "options", [{"alpha": 0.1}, {"lam": 1e-3, "fit_intercept": False}, {"max_norm": 2.0}]
)
def test_partial_fit_equals_one_fit(options):
    X, y = wave(300)
    Y, weight = (
        np.c_[y + 1e4 * ("alpha" in options), y**2],
        np.arange(300) % 3 * (np.arange(300) != 100),
    )
    model = Network(gamma=0.5, n_centers=25, **options)
    for part in (slice(100), slice(100, 101), slice(101, 300)):
        model.partial_fit(X[part], Y[part], weight[part])
    whole = Network(gamma=0.5, n_centers=model.support_, **options).fit(X, Y, weight)
    assert_allclose(model.predict(X, return_std=True), whole.predict(X, return_std=True), atol=1e-6)
    assert_allclose(model.objective_, whole.objective_, rtol=1e-6)


def test_bad_batch_loses_nothing():
    X, y = wave()
    model = Network(n_centers=10).partial_fit(X, y)
    expected = model.predict(X)
    for batch in ((X[:, :1], y), (X, np.c_[y, y]), (X, y, -np.ones(80))):
        with pytest.raises(ValueError, match=r"features|targets|negative"):
            model.partial_fit(*batch)
    assert_array_equal(model.predict(X), expected)
    assert not hasattr(Network(), "partial_fit")
