"""The machines give scikit-learn's answers, and satisfy the papers' identities."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import A_X, A_Y, B_X, B_Y, Network, blobs, data_for, gaussian, output, wave
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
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


@pytest.mark.parametrize(("ours", "theirs"), [(KernelSVC, SVC), (EpsilonSVR, SVR)])
def test_every_argument_is_accepted(ours, theirs):
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(("n", "k"), [(90, 2), (120, 4), (1000, 3)])
def test_classifier_matches_svc(kernel, n, k):
    (X, y), (T, _) = blobs(n, k, 5), blobs(200, k, 5, seed=1)
    options = {
        "kernel": kernel,
        "coef0": 1,
        "tol": 1e-7,
        "class_weight": {0: 2},
        "break_ties": False,
    }
    ours, theirs = (make(**options).fit(X, y) for make in (KernelSVC, SVC))
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_array_equal(ours.predict(T), theirs.predict(T))
    for name in ("dual_coef_", "intercept_", "class_weight_", *["coef_"] * (kernel == "linear")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=5e-3)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.training_error_ == pytest.approx(1 - theirs.score(X, y))
    for shape in ("ovr", "ovo"):
        found = (
            m.set_params(decision_function_shape=shape).decision_function(T) for m in (ours, theirs)
        )
        assert_allclose(*found, atol=2e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n", [60, 700])
def test_regressor_matches_svr(kernel, n):
    X, y = wave(n)
    ours, theirs = (make(kernel=kernel, C=3, tol=1e-7).fit(X, y) for make in (EpsilonSVR, SVR))
    assert_array_equal(ours.support_, theirs.support_)
    assert ours.dual_coef_.shape == theirs.dual_coef_.shape
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize("d", [3, 100])
def test_network_matches_kernel_ridge(kernel, d):
    X, y = wave(60, d)
    Y, weight = np.c_[y, y**2], np.linspace(0.5, 2, 60)
    options = {"kernel": kernel, "gamma": 1 / d, "coef0": 1, "alpha": np.array([0.1, 2])}
    ours = Network(fit_intercept=False, **options).fit(X, Y, weight)
    theirs = KernelRidge(**options).fit(X, Y, weight)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-9)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-9)


@pytest.mark.parametrize("intercept", [False, True])
def test_reported_terms_are_the_functionals(make, intercept):
    X, y = data_for(make)
    weight = np.linspace(0.5, 2, len(y))
    model = make(gamma=0.5, lam=0.003, fit_intercept=intercept, tol=1e-8).fit(X, y, weight)
    f, c = output(model, X), model.dual_coef_.ravel()
    basis = X[getattr(model, "support_", slice(None))]
    loss = {
        KernelSVC: 1 - (2 * y - 1) * f,
        EpsilonSVR: abs(y - f) - 0.1,
        Network: (y - f) ** 2,
        KernelQuantileRegressor: abs(y - f) / 2,
        KernelLogisticRegression: np.logaddexp(0, f) - y * f,
        KernelTweedieRegressor: 2 * (np.exp(f / 2) + y * np.exp(-f / 2)) - 4 * abs(y) ** 0.5,
        KernelPoissonRegressor: np.exp(f) - y * f + xlogy(y, abs(y)) - y,
        RegularizationNetworkClassifier: (2 * y - 1 - f) ** 2,
    }[make]
    risk, norm = np.average(loss.clip(0), weights=weight), np.sqrt(c @ gaussian(basis, basis) @ c)
    found = model.lam_, model.empirical_risk_, model.rkhs_norm_, model.objective_
    assert_allclose(found, [0.003, risk, norm, risk + 0.003 * norm**2])
    assert all(isinstance(value, float) for value in found)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize("k", [2, 3])
def test_a_large_precomputed_matrix_in_any_layout(make, k, layout):
    (X, y), weight = data_for(make, 700, k=k), np.arange(700) % 3
    gram = layout(gaussian(X, X, 0.5))
    found = make(kernel="precomputed", tol=1e-8).fit(gram, y, weight)
    expected = make(gamma=0.5, tol=1e-8).fit(X, y, weight)
    assert_allclose(output(found, gram), output(expected, X), atol=1e-6)


@pytest.mark.parametrize("cache_size", [0.5, 1024])
def test_linear_kernel_on_many_sparse_columns(make, cache_size):
    X = sp.random(60, 6000, 0.01, format="csr", random_state=np.random.default_rng(0))
    y, gram = np.arange(60) % 3, (X @ X.T).toarray()
    found = make(kernel="linear", tol=1e-9, cache_size=cache_size).fit(X, y)
    expected = make(kernel="precomputed", tol=1e-9).fit(gram, y)
    assert_allclose(output(found, X), output(expected, gram), atol=1e-6)


def test_lam_converts_to_c_and_alpha():
    for a, b in (
        (KernelSVC(lam=1 / 32), KernelSVC(C=2)),
        (Network(lam=1 / 32), Network(alpha=0.25)),
    ):
        assert_allclose(a.fit(B_X, B_Y).dual_coef_, b.fit(B_X, B_Y).dual_coef_)


def test_known_radii():
    network = Network(gamma=0.25, max_norm=1, fit_intercept=False).fit(A_X, A_Y)
    assert 8 * network.lam_ == pytest.approx(0.918217, abs=1e-5)
    svm = KernelSVC(gamma=0.25, max_norm=1.5, tol=1e-9).fit(B_X, B_Y)
    assert 1 / (16 * svm.lam_) == pytest.approx(0.506138, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"n_centers": 25}, {"kernel": "linear"}])
@pytest.mark.parametrize("radius", [0.05, 0.3])
def test_norm_reaches_the_radius_from_inside(make, radius, options):
    k = 2 if make is RegularizationNetworkClassifier else 3  # a middle class needs less than this
    norms = make(max_norm=radius, **options).fit(*data_for(make, k=k)).rkhs_norm_
    assert np.all((0.995 * radius <= norms) & (norms <= radius))


def test_slack_ball_is_reported(make):
    X, y = blobs(distance=6)
    with pytest.warns(UserWarning, match="does not bind"):
        model = make(kernel="linear", max_norm=1000).fit(X, y)
    assert model.rkhs_norm_ < 10


@pytest.mark.parametrize("options", [{}, {"n_centers": 20}, {"max_norm": 1.0}])
@pytest.mark.parametrize("make", [EpsilonSVR, Network])
def test_targets_are_fitted_independently(make, options):
    X, y = wave()
    Y, model = np.c_[y, 3 * X[:, 0] ** 2], make(tol=1e-8, **options)
    each = np.column_stack([model.fit(X, column).predict(X) for column in Y.T])
    assert_allclose(model.fit(X, Y).predict(X), each, atol=1e-5)
    assert model.objective_.shape == (2,)


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"cache_size": 0.04, "tol": 1e-10}])
@pytest.mark.parametrize("intercept", [False, True])
def test_basis_functions_reproduce_the_fit(options, intercept):
    (X, y), (T, _) = wave(), wave(9, seed=1)
    model = Network(0.1, fit_intercept=intercept, **options).fit(X, y + 5, np.arange(80) % 3)
    assert_allclose(model.basis_functions(T) @ (y + 5), model.predict(T), atol=1e-7)


@pytest.mark.parametrize("n_centers", [None, 40])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("kernel", "prior"), [("rbf", RBF()), ("linear", DotProduct(0))])
def test_std_is_the_gaussian_processes(kernel, prior, intercept, n_centers):
    (X, y), (T, _) = wave(40), wave(9, seed=1)
    model = Network(0.2, kernel=kernel, gamma=0.5, fit_intercept=intercept, n_centers=n_centers)
    mean, std = model.fit(X, 1000 * y).predict(2 * T, return_std=True)
    prior = prior + WhiteKernel(0.2) + ConstantKernel(1e6 * intercept + 1e-20)
    process = GaussianProcessRegressor(prior, optimizer=None).fit(X, 1000 * y)
    amplitude = 1000 * y @ process.alpha_ / (40 - intercept)
    expected = process.predict(2 * T, return_std=True)
    assert_allclose([mean, std], [expected[0], amplitude**0.5 * expected[1]], rtol=1e-4)


@pytest.mark.parametrize(("make", "k"), [(KernelSVC, 2), (KernelSVC, 3), (EpsilonSVR, 1)])
def test_warm_start_saves_steps_and_changes_no_answer(make, k):
    X, y = data_for(make, 300, k=k)
    model = make(warm_start=True, tol=1e-4).fit(X, y)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < cold_steps / 10
    for data in ((X, y), (X, y[::-1]), (X[:100], y[:100])):
        expected = make(C=0.3, tol=1e-4).fit(*data).objective_
        assert_allclose(model.set_params(C=0.3).fit(*data).objective_, expected, rtol=1e-3)


def test_the_default_arguments_of_svc_are_accepted():
    model = KernelSVC(**SVC().get_params()).fit(*blobs())
    assert_array_equal(model.predict(blobs()[0]), SVC().fit(*blobs()).predict(blobs()[0]))
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"gamma": 1e-4}, {"gamma": 1.0}])
def test_hard_margin(options):
    X, y = blobs(60, 3, distance=6)
    ours, theirs = (
        make(C=np.inf, tol=1e-6, decision_function_shape="ovo", **options).fit(X, y)
        for make in (KernelSVC, SVC)
    )
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)


def test_hard_margin_on_rows_that_cannot_be_separated():
    with pytest.warns(ConvergenceWarning, match="not to be separable"):
        KernelSVC(C=np.inf, kernel="linear").fit(*blobs(300, distance=0.5))


@pytest.mark.parametrize("seed", range(6))
def test_dual_coef_gives_the_decision_function_at_a_huge_c(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(150, 3))
    model = KernelSVC(kernel="linear", C=1e6).fit(X, random.random(150) < 0.15)
    f = X @ (model.dual_coef_ @ model.support_vectors_)[0] + model.intercept_
    assert_allclose(f, model.decision_function(X), atol=model.tol)


@pytest.mark.filterwarnings("ignore:.*nearly constant")
@pytest.mark.parametrize("gamma", [1e-5, 1e-7])
def test_predict_is_the_sign_of_a_nearly_flat_function(gamma):
    model = KernelSVC(gamma=gamma).fit(*blobs(2000, d=2, distance=0.5))
    T = np.random.default_rng(1).normal(size=(30_000, 2))
    assert np.array_equal(model.predict(T), model.decision_function(T) > 0)
