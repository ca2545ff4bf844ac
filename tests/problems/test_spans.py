import numpy as np
import pytest
from helpers import A_X, A_Y, B_X, B_Y, blobs, solved, wave
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from slt_estimators import EpsilonSVR, KernelSVC


def spans_of(solution, kappa):
    problem = solution.problem
    spans = problem.subproblems.squared_spans(solution.dual, kappa)
    return problem.table(spans)[problem.merged.group, 0]


def count_errors(solution, model):
    a = np.bincount(model.support_, abs(model.dual_coef_[0]), 8)
    return (B_Y * model.decision_function(B_X) - a * spans_of(solution, 0) <= 0).sum()


def test_known_values_with_an_intercept():
    model = KernelSVC(C=2, gamma=0.25, tol=1e-10)
    solution = solved(model, B_X, B_Y)
    assert_allclose([model.intercept_[0], model.rkhs_norm_**2], [0.206444, 3.258489], atol=1e-5)
    assert_allclose(
        spans_of(solution, 0)[[0, 2, 3, 4]], [2, 1.064375, 1.387317, 1.446082], atol=1e-5
    )
    expected = [2.148658, 1.147456, 1.462339, 1.520517]
    assert_allclose(spans_of(solution, 0.1)[[0, 2, 3, 4]], expected, atol=1e-5)
    assert count_errors(solution, model) == 6


def test_known_values_without_an_intercept():
    model = KernelSVC(C=2, gamma=0.25, tol=1e-10, fit_intercept=False)
    solution = solved(model, B_X, B_Y)
    assert_allclose(spans_of(solution, 0)[[0, 2, 6]], [1, 0.864281, 0.864665], atol=1e-5)
    assert count_errors(solution, model) == 3


def test_known_values_for_regression():
    model = EpsilonSVR(gamma=0.25, tol=1e-10)
    solution = solved(model, A_X, A_Y)
    assert model.intercept_[0] == pytest.approx(0.110206, abs=1e-5)
    assert abs(A_Y - solution.leave_one_out().predictions).mean() == pytest.approx(
        0.436043, abs=1e-5
    )
    assert solution.degrees_of_freedom() == 4


@pytest.mark.parametrize("n_centers", [None, 120])
def test_regression_spans_track_refits_with_duplicate_rows(n_centers):
    X, y = wave(90)
    X, y = np.r_[X, X[:30]], np.r_[y, y[:30]]
    brute = cross_val_predict(EpsilonSVR(gamma=0.5), X, y, cv=LeaveOneOut())
    model = EpsilonSVR(gamma=0.5, tol=1e-6, n_centers=n_centers)
    estimate = solved(model, X, y).leave_one_out().predictions
    assert np.median(abs(estimate - brute)) < 0.005
    assert abs(y - estimate).mean() == pytest.approx(abs(y - brute).mean(), rel=0.15)


@pytest.mark.parametrize("k", [2, 4])
def test_classification_spans_track_refits(k):
    X, y = blobs(120, k)
    model = KernelSVC(C=3, gamma=0.5)
    brute = cross_val_predict(model, X, y, cv=LeaveOneOut())
    assert np.mean(solved(model, X, y).leave_one_out().predictions == brute) > 0.93


def test_folds_stand_in_without_free_support_vectors():
    model = KernelSVC(C=1e-4)
    assert solved(model, *blobs(60)).leave_one_out().by_folds
