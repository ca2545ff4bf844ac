import numpy as np
import pytest
import scipy.sparse as sp
from helpers import blobs, gaussian, solve_ridge
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from slt_estimators import RegularizationNetworkClassifier as Classifier
from slt_estimators import SRMSearchCV
from slt_estimators.kernels import LearnedKernel


@pytest.mark.parametrize("probability", [False, True])
def test_check_estimator(probability):
    check_estimator(Classifier(probability=probability))


@pytest.mark.parametrize("k", [2, 4])
def test_it_solves_the_system_on_signs(k):
    X, y = blobs(40, k)
    weight = np.random.default_rng(0).uniform(0.2, 3, 40)
    model = Classifier(0.3, gamma=0.5, class_weight={0: 4}).fit(X, y, weight)
    K = gaussian(X, X)
    coef, b = solve_ridge(K, 2.0 * (y == k - 1) - 1, weight * np.where(y == 0, 4, 1), 0.3, True)
    assert_allclose(model.decision_function(X).reshape(40, -1)[:, -1], K @ coef + b)


@pytest.mark.parametrize("params", [{}, {"kernel": "linear"}, {"class_weight": {0: 0, 1: 3}}])
def test_leave_one_out_is_that_of_brute_force(params):
    X, y = blobs(60, 3)
    model = Classifier(0.3, gamma=0.5, **params)
    search = SRMSearchCV(model, {"alpha": [0.3]}, return_train_score=True).fit(X, y)
    assert search.criterion_ == "loo"
    expected = np.mean(cross_val_predict(model, X, y, cv=LeaveOneOut()) == y)
    assert search.best_score_ == pytest.approx(expected)
    assert search.cv_results_["mean_train_score"][0] == pytest.approx(search.score(X, y))


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("params", [{}, {"n_centers": 30}, {"kernel": LearnedKernel(10, 100)}])
def test_probabilities_are_calibrated_even_if_every_row_is_entered_twice(k, params):
    (X, y), (T, t) = blobs(300, k), blobs(3000, k, seed=1)
    model = Classifier(0.1, probability=True, **params).fit(np.r_[X, X], np.r_[y, y])
    p = model.predict_proba(T)
    assert_array_equal(p.argmax(axis=1), model.predict(T))
    assert p.max(axis=1).mean() == pytest.approx(model.score(T, t), abs=0.05)


def test_a_class_without_weight_is_never_predicted():
    X, y = blobs(90, 3)
    model = Classifier(fit_intercept=False, probability=True).fit(X, y, y != 1)
    assert 1 not in model.predict(10 * X)
    assert not model.predict_proba(X)[:, 1].any()


def test_sparse_and_precomputed_rows_give_the_same_model():
    X, y = blobs(60, 3)
    expected = Classifier(gamma=0.5).fit(X, y).decision_function(X)
    for kernel, rows in (("rbf", sp.csr_array(X)), ("precomputed", gaussian(X, X))):
        assert_allclose(
            Classifier(kernel=kernel, gamma=0.5).fit(rows, y).decision_function(rows), expected
        )


def test_class_weights_do_not_void_a_held_out_certificate():
    search = SRMSearchCV(Classifier(class_weight="balanced"), {"alpha": [1]}).fit(*blobs(200))
    assert not search.risk_bound_.certified
    assert search.set_params(validation_fraction=0.4).fit(*blobs(200)).risk_bound_.certified
