import numpy as np
import pytest
import scipy.sparse as sp
from helpers import blobs, gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, minimize
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from slt_estimators import KernelOneClassSVM, SRMSearchCV


def test_check_estimator():
    check_estimator(KernelOneClassSVM())


@pytest.mark.parametrize("nu", [0.01, 0.3, 0.95])
def test_it_reaches_the_optimum_of_a_plain_qp_solver(nu):
    X, _ = blobs(30)
    weight = np.random.default_rng(0).uniform(0.2, 3, 30)
    K = gaussian(X, X)
    total = nu * weight.sum()
    oracle = minimize(
        lambda a: (a @ K @ a / 2, K @ a),
        nu * weight,
        jac=True,
        method="SLSQP",
        bounds=[(0, each) for each in weight],
        constraints=[LinearConstraint(np.ones(30), total, total)],
        options={"ftol": 1e-15, "maxiter": 1000},
    )
    model = KernelOneClassSVM(nu, gamma=0.5, tol=1e-10).fit(X, sample_weight=weight)
    assert_allclose(model.score_samples(X), K @ oracle.x, atol=1e-5)
    assert model.dual_coef_.sum() == pytest.approx(total)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(("n", "nu"), [(60, 0.5), (2500, 0.1)])
def test_it_gives_libsvms_answers(n, nu, kernel, form):
    X, T = (form(blobs(n, seed=seed)[0] + 2) for seed in (0, 1))
    params = OneClassSVM(nu=nu, kernel=kernel, gamma=0.1, tol=1e-7).get_params()
    ours, theirs = (make(**params).fit(X) for make in (KernelOneClassSVM, OneClassSVM))
    size = abs(theirs.offset_[0])
    assert_allclose(ours.decision_function(T), theirs.decision_function(T), atol=1e-4 * size)
    assert_allclose(ours.score_samples(T), theirs.score_samples(T), rtol=1e-4, atol=1e-4 * size)
    assert_allclose(ours.offset_, theirs.offset_, rtol=1e-4)
    assert len(ours.support_) == pytest.approx(len(theirs.support_), abs=2)


def test_a_precomputed_kernel_and_fit_predict():
    X, _ = blobs(300)
    model = KernelOneClassSVM(0.2, gamma=0.5, tol=1e-9)
    labels = model.fit_predict(X)
    other = KernelOneClassSVM(0.2, kernel="precomputed", tol=1e-9).fit(gaussian(X, X))
    assert_allclose(other.decision_function(gaussian(X, X)), model.decision_function(X), atol=1e-7)
    assert_array_equal(labels, model.predict(X))
    assert np.mean(model.decision_function(X) < -1e-7) <= 0.2 <= len(model.support_) / 300


@pytest.mark.parametrize("X", [blobs(20)[0], np.ones((20, 3)), np.ones((1, 3))])
@pytest.mark.parametrize("nu", [1e-12, 1.0])
def test_the_ends_of_nu_and_equal_rows(X, nu):
    model = KernelOneClassSVM(nu, gamma=0.5).fit(X)
    assert model.dual_coef_.sum() == pytest.approx(nu * len(X), rel=1e-9, abs=0)
    assert model.predict(X + 100).tolist() == [-1] * len(X)


def test_what_has_no_meaning_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="needs targets"):
        KernelOneClassSVM(kernel="learned").fit(X, y)
    with pytest.raises(ValueError, match="nu"):
        KernelOneClassSVM(1.5).fit(X)
    with pytest.raises(ValueError, match="Pass a param_grid"):
        SRMSearchCV(KernelOneClassSVM(), scoring="roc_auc").fit(X, y)


def test_a_grid_and_a_scoring_tune_it():
    X, _ = blobs(200, distance=0)
    y = np.where(np.linalg.norm(X, axis=1) < 2.2, 1, -1)
    search = SRMSearchCV(KernelOneClassSVM(0.2), {"gamma": [50, 0.05]}, scoring="roc_auc")
    assert search.fit(X, y).best_params_ == {"gamma": 0.05}


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("nu", [0.01, 0.05, 0.3])
@pytest.mark.parametrize("width", [2, 4, 9])
def test_rows_on_the_boundary_are_inliers(kernel, nu, width):
    X = np.random.default_rng(0).random((400, width)) < 0.3
    model = KernelOneClassSVM(nu, kernel=kernel).fit(X)
    assert np.mean(model.predict(X) == -1) <= nu
    assert [model.predict(row[None])[0] for row in X[:40]] == model.predict(X[:40]).tolist()
