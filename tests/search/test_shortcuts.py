"""What a search does to save time changes none of its answers."""

import numpy as np
import pytest
from helpers import Network, blobs, gaussian, wave
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, TimeSeriesSplit

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelSVC,
    SRMSearchCV,
)
from slt_estimators._search.fitting import rounds


@pytest.mark.parametrize("cv", [StratifiedKFold(4), TimeSeriesSplit(3), GroupKFold(3)])
@pytest.mark.parametrize("gamma", [0.05, "scale"])
def test_folds_on_one_gram_matrix_score_as_separate_fits_do(cv, gamma):
    X, y = blobs(240, d=16)
    X, y = np.r_[X, X[:30]], np.r_[y, y[:30]]
    params = {"sample_weight": np.arange(270) % 4}
    if isinstance(cv, GroupKFold):
        params["groups"] = np.arange(270) // 9
    model = KernelSVC(gamma=gamma, tol=1e-9, class_weight="balanced")
    grid = {"C": [0.3, 3]}
    ours = SRMSearchCV(model, grid, cv=cv, scoring="roc_auc").fit(X, y, **params).cv_results_
    with config_context(enable_metadata_routing=True):  # or 1.6 would score without weights
        scorer = get_scorer("roc_auc").set_score_request(sample_weight=True)
        model.set_fit_request(sample_weight=True)
        search = GridSearchCV(model, grid, cv=cv, scoring=scorer)
        theirs = search.fit(X, y, **params).cv_results_
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"])


def test_the_training_rows_auc_is_read_from_the_solution():
    X, y = blobs(200)
    found = [
        SRMSearchCV(KernelSVC(), {"C": [1]}, scoring="roc_auc", return_train_score=by_scorer)
        .fit(X, y)
        .cv_results_["empirical_risk"]
        for by_scorer in (False, True)
    ]
    assert_allclose(*found)


def test_folds_compute_each_training_value_once():
    entries = []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return gaussian(A, B)

    SRMSearchCV(EpsilonSVR(kernel=counted), {"C": [1]}, cv=10, refit=False).fit(*wave(600))
    for_training_and_for_tests = (0.7 + 0.9) * 600**2
    assert sum(entries) < 1.2 * for_training_and_for_tests


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_a_pilot_finds_as_good_a_network_with_far_fewer_candidates(monkeypatch, noise):
    X, y = wave(400, 3, noise)
    whole = SRMSearchCV(Network()).fit(X, y)
    monkeypatch.setattr(rounds, "_PILOT_ROWS", 150)
    monkeypatch.setattr(rounds, "_FEWEST_PILOTED_ROWS", 300)
    piloted = SRMSearchCV(Network()).fit(X, y)
    assert len(piloted.cv_results_["params"]) < len(whole.cv_results_["params"]) / 8
    assert 1 - piloted.best_score_ < 1.25 * (1 - whole.best_score_)


@pytest.mark.parametrize("first_event", [0, 100])
@pytest.mark.parametrize(
    "machine",
    [EpsilonSVR, KernelQuantileRegressor, KernelPoissonRegressor, KernelLogisticRegression],
)
def test_a_pilot_that_sees_few_events_or_none_does_not_end_the_search(
    monkeypatch, machine, first_event
):
    X, _ = wave(200)
    y = np.zeros(200, dtype=int)
    y[first_event : first_event + 2] = 1
    whole = SRMSearchCV(machine()).fit(X, y)
    monkeypatch.setattr(rounds, "_PILOT_ROWS", 20)
    monkeypatch.setattr(rounds, "_FEWEST_PILOTED_ROWS", 40)
    piloted = SRMSearchCV(machine()).fit(X, y)
    errors = [abs(each.predict(X) - y).mean() for each in (whole, piloted)]
    assert errors[1] <= errors[0] + 2 * y.mean()


def test_small_classes_get_ten_folds_without_a_grid():
    X, y = blobs(90, 3)
    assert SRMSearchCV().fit(X, y).n_splits_ == 10
    assert SRMSearchCV(param_grid={"C": [1]}).fit(X, y).n_splits_ == 5


def test_a_saturated_sigmoid_is_not_chased_with_a_huge_C():
    X, y = wave(120, 4)
    search = SRMSearchCV(EpsilonSVR(kernel="sigmoid", coef0=12)).fit(X + 1, y)
    assert max(each["C"] for each in search.cv_results_["params"]) < 1e6
