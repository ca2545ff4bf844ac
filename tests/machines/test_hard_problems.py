"""Fits end, and are right or say why not."""

import warnings

import numpy as np
import pytest
from helpers import Network, blobs, data_for, output, wave
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression, Ridge

from slt_estimators import (
    EpsilonSVR,
    KernelPoissonRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    SRMSearchCV,
)


def least_loss(X, y, classify):
    """The least summed hinge or absolute loss of any linear function, by linear programming."""
    X, n = np.c_[(X - X.mean(axis=0)) / X.std(axis=0), np.ones(len(X))], len(X)
    limits = [(None, None)] * X.shape[1] + [(0, None)] * n
    if classify:
        rows, ends = np.c_[-(2 * y - 1)[:, None] * X, -np.eye(n)], -np.ones(n)
    else:
        rows, ends = np.r_[np.c_[X, -np.eye(n)], np.c_[-X, -np.eye(n)]], np.r_[y, -y]
    return linprog(np.r_[np.zeros(X.shape[1]), np.ones(n)], rows, ends, bounds=limits).fun


@pytest.mark.parametrize("n", [60, 500])
@pytest.mark.parametrize(
    ("scales", "C"), [([1e3, 1e6, 1e9], 1), ([1, 1, 1], 1e10), ([1e5] * 3, 1e3)]
)
@pytest.mark.parametrize("classify", [True, False])
def test_unscaled_linear_problems_are_solved(classify, scales, C, n):
    X, y = blobs(n, distance=1) if classify else wave(n, 3)
    X = (X + 3) * scales
    model = (
        KernelSVC(kernel="linear", C=C) if classify else EpsilonSVR(kernel="linear", C=C, epsilon=0)
    )
    f = output(model.fit(X, y), X)
    loss = (1 - (2 * y - 1) * f).clip(0) if classify else abs(y - f)
    assert loss.sum() == pytest.approx(least_loss(X, y, classify), rel=1e-3)


@pytest.mark.parametrize(
    "options", [{"C": 1e6, "gamma": 0.05}, {"kernel": "poly", "degree": 4, "coef0": 1, "C": 1e4}]
)
@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
def test_huge_c_is_solved(make, options):
    model = make(**options).fit(*blobs(300, d=2, distance=0.7))
    assert model.dual_gap_ < 1e-3 * model.objective_
    assert model.n_iter_ < 10**6


@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
def test_hopeless_polynomial_warns(make):
    X, y = blobs(80, distance=0.4)
    with pytest.warns(ConvergenceWarning, match="gap of .* scale the features"):
        model = make(kernel="poly", degree=7, gamma=500.0).fit(X + 5, y)
    assert np.isfinite(output(model, X + 5)).all()
    assert model.fit_status_ == 1


@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
@pytest.mark.parametrize("n", [100, 1500])
def test_indefinite_kernel_ends_at_a_stationary_point(make, n):
    assert make(kernel="sigmoid", gamma=2.0, coef0=-1, C=100).fit(*blobs(n)).fit_status_ == 0


def test_indefinite_network_says_so():
    X, y = wave()
    with pytest.warns(LinAlgWarning, match="indefinite"):
        model = Network(0.1, kernel="sigmoid", gamma=2.0).fit(X, y)
    assert_allclose(y - model.predict(X), 0.1 * model.dual_coef_, atol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"n_centers": 30}, {"kernel": "linear"}, {"max_norm": 2.0}]
)
def test_max_iter_warns(options):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        KernelSVC(max_iter=2, **options).fit(*blobs(500))


def test_unfinished_conjugate_gradients_warn():
    with pytest.warns(ConvergenceWarning, match="residual"):
        Network(1e-3, max_iter=2, cache_size=0.5).fit(*wave(500, 5))


@pytest.mark.parametrize("alpha", [0, 1e-30, 1e-14])
def test_singular_gram_matrix_averages_the_duplicates(alpha):
    X, y = wave(25, 4)
    with pytest.warns(LinAlgWarning, match="singular"):
        model = Network(alpha).fit(np.r_[X, X], np.r_[y + 1, y - 1])
    assert_allclose(model.predict(X), y, atol=1e-3)


def test_interpolation_without_a_penalty():
    X, y = wave(25, 4)
    assert_allclose(Network(0).fit(X, y).predict(X), y, atol=1e-8)


def test_linear_network_on_unscaled_and_collinear_columns():
    X, y = wave(200, 3)
    wide = X * [1, 1e9, 1e-3] + [0, 1e10, 0]
    expected = Ridge(solver="svd").fit(wide, y).predict(wide)
    assert_allclose(Network(kernel="linear").fit(wide, y).predict(wide), expected, atol=1e-6)
    twice = np.c_[X, X, np.ones(200)]
    model = Network(0, kernel="linear").fit(twice, y)
    assert_allclose(model.predict(twice), LinearRegression().fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-7, 1e7])
def test_units_of_the_target(scale):
    X, y = wave()
    expected = EpsilonSVR(tol=1e-6).fit(X, y).predict(X)
    model = EpsilonSVR(C=scale, epsilon=0.1 * scale).fit(X, scale * (y + 1e4))
    assert_allclose(model.predict(X) / scale - 1e4, expected, atol=5e-3)


@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear"}, {"n_centers": 5}, {"kernel": "poly"}]
)
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_constant_features_give_a_constant(make, options, value):
    X, y = np.full((30, 2), value), np.r_[np.zeros(10), np.ones(20)]
    means = (Network, KernelPoissonRegressor, KernelTweedieRegressor)
    expected = {EpsilonSVR: 0.9, **dict.fromkeys(means, 2 / 3)}.get(make, 1)
    assert_allclose(make(**options).fit(X, y).predict(X), expected, atol=1e-3)
    assert np.ptp(SRMSearchCV(make(**options)).fit(X, y).predict(X)) < 1e-5


@pytest.mark.parametrize("make", [EpsilonSVR, Network])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"n_centers": 5}])
def test_constant_target(make, options):
    X, _ = wave()
    for model in (make(**options), SRMSearchCV(make(**options))):
        assert_allclose(model.fit(X, np.full(80, 7.0)).predict(X), 7)


X, Y = blobs(20)


def with_value(array, value):
    array = array.astype(float if value is not None else object)
    array.flat[3] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((with_value(X, np.nan), Y), "NaN"),
        ((with_value(X, np.inf), Y), "infinity"),
        ((X, with_value(Y, np.nan)), "NaN"),
        ((X, with_value(Y, None)), "NaN"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X, Y[:-1]), "inconsistent"),
        ((X * 1e200, Y), "overflow"),
        ((X, Y, -np.ones(20)), "[Nn]egative"),
        ((X, Y, np.ones(19)), "sample_weight"),
        ((X, Y, np.zeros(20)), "zero"),
    ],
)
def test_bad_data(make, arguments, words):
    with pytest.raises(ValueError, match=words):
        make().fit(*arguments)
    with pytest.raises(ValueError, match=words):
        SRMSearchCV(make()).fit(*arguments[:2], sample_weight=(*arguments, None)[2])


def test_single_class():
    with pytest.raises(ValueError, match="1 class"):
        KernelSVC().fit(X, np.ones(20))


def test_every_parameter_is_checked(make_any):
    for name in make_any().get_params():
        for value in ("wrong", -2.5, np.nan):
            if (name, value) != ("coef0", -2.5):
                with pytest.raises(ValueError, match=name):
                    make_any(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lam": 0.1, "max_norm": 1.0}, "only one"),
        ({"n_centers": [25]}, "n_centers"),
        ({"n_centers": 10, "kernel": "sigmoid", "gamma": 2.0}, "positive definite"),
        ({"gamma": [1.0, 2.0]}, "3 features"),
        ({"kernel": "poly", "degree": 400, "gamma": 1e3}, "overflow"),
        ({"kernel": "poly", "degree": 400, "gamma": 1e3, "n_centers": 5}, "overflow"),
    ],
)
def test_bad_combinations(make, options, words):
    with pytest.raises(ValueError, match=words):
        make(**options).fit(X, Y)


def test_asymmetric_precomputed_matrix(make_any):
    with pytest.raises(ValueError, match="symmetric"):
        make_any(kernel="precomputed").fit(np.triu(X @ X.T), Y)


def test_overflow_in_a_prediction_is_refused(make_any):
    model = make_any(kernel="poly").fit(X, Y)
    for rows in (X[:1], X):
        with pytest.raises(ValueError, match="overflow"):
            model.predict(rows * 1e120)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("searched", [False, True])
def test_failed_refit_keeps_the_previous_model(make, error, searched):
    def broken(A, B):
        raise error

    X, y = data_for(make)
    model = SRMSearchCV(make(), {"gamma": [1.0]}) if searched else make()
    name = "estimator__kernel" if searched else "kernel"
    with pytest.raises(error):
        model.set_params(**{name: broken}).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    expected = model.set_params(**{name: "rbf"}).fit(X, y).predict(X)
    with pytest.raises(error):
        model.set_params(**{name: broken}).fit(X[:30, :2], y[:30])
    assert_array_equal(model.predict(X), expected)


def test_refit_drops_stale_attributes():
    model = Network(n_centers=5).fit(X, Y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not hasattr(model.set_params(n_centers=None).fit(X, Y), "support_")


def test_a_quantity_given_as_classes_is_pointed_out():
    with pytest.warns(UserWarning, match="regression target"):
        KernelSVC().fit(blobs(40)[0], np.arange(40) // 4 * 4 + np.arange(40) % 3)


def test_an_exact_fit_of_too_many_rows_is_refused(make):
    with pytest.raises(ValueError, match=r"limit of 500,000.*n_centers"):
        make().fit(*blobs(500_001, d=1))
