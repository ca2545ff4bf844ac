"""A search within a time limit, or on fewer rows. A simulated clock stands in for the real one."""

import pickle
import time
import warnings

import numpy as np
import pytest
from helpers import Network, blobs, gaussian, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV, bounds
from slt_estimators._machines import folds
from slt_estimators._problems.bases import choice
from slt_estimators._problems.losses.svm import SVMProblem
from slt_estimators._runtime.stop import StopSignal, checkpoint
from slt_estimators._search import schedule
from slt_estimators._search.certification import refit
from slt_estimators.kernels import LearnedKernel


class Clock:
    def __init__(self):
        self.now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """Each solve takes a second for 1,000 rows, and grows as their square. It can be stopped."""
    clock = Clock()
    solve = SVMProblem.solve

    def timed(problem, *arguments, **options):
        for _ in range(100):
            checkpoint()
            clock.now += (problem.training.n / 1000) ** 2 / 100
        return solve(problem, *arguments, **options)

    monkeypatch.setattr(time, "time", clock)
    monkeypatch.setattr(SVMProblem, "solve", timed)
    return clock


@pytest.mark.parametrize("limit", [3, 12, 60])
def test_it_ends_in_time_with_a_good_model_from_sorted_rows(clock, limit):
    X, y = blobs(12_000)
    order = y.argsort()
    search = SRMSearchCV(time_limit=limit).fit(X[order], y[order])
    assert 0.4 * limit < clock.now <= 1.2 * limit
    assert search.cv_results_["n_rows"][0] <= search.n_samples_fit_ < len(X)
    assert search.score(*blobs(2000, seed=1)) > 0.91


def test_with_time_to_spare_it_is_the_search_without_a_limit(clock):
    X, y = wave(1200)
    free, limited = (SRMSearchCV(EpsilonSVR(), time_limit=each).fit(X, y) for each in (None, 1e6))
    assert limited.cv_results_["params"] == free.cv_results_["params"]
    assert_array_equal(limited.predict(X), free.predict(X))


def test_the_middle_of_a_grid_comes_first_and_the_certificate_pays_for_all_of_it(
    clock, monkeypatch
):
    paid = []
    original = bounds.compression_bound
    monkeypatch.setattr(bounds, "compression_bound", lambda *a: paid.append(a) or original(*a))
    X, y = blobs(4000)
    search = SRMSearchCV(None, {"gamma": 2.0 ** np.arange(-20, 21)}, time_limit=2).fit(X, y)
    tried = np.log2(search.cv_results_["param_gamma"].data)
    assert 1 < len(tried) < 9
    assert abs(tried).max() <= len(tried) / 2
    _, n, _, n_ways = paid[-1]
    rung = round(4 * np.log2(4000 / n))
    assert (n, n_ways) == (search.n_samples_fit_, 41 * (rung + 1) * (rung + 2))
    assert search.risk_bound_.certified


def test_a_rare_class_is_kept_which_leaves_only_the_held_out_bound(clock):
    X, y = blobs(9000)
    y[:4] = 2
    search = SRMSearchCV(KernelSVC(gamma=0.5), {}, time_limit=4).fit(X, y)
    assert search.classes_.tolist() == [0, 1, 2]
    assert "every class" in search.risk_bound_.reason
    assert search.set_params(validation_fraction=0.1).fit(X, y).risk_bound_.certified


def test_a_precomputed_kernel_and_intervals_on_fewer_rows(clock):
    X, y = wave(2000)
    K = gaussian(X, X)
    search = SRMSearchCV(
        EpsilonSVR(kernel="precomputed"), {}, validation_fraction=0.2, time_limit=1.5
    )
    low, high = search.fit(K, y).predict_interval(K).T
    assert search.n_samples_fit_ < 1600
    assert search.interval_is_certified_
    assert np.mean((low <= y) & (y <= high)) > 0.87


@pytest.mark.parametrize("limit", [1e-6, 0.02, 0.3])
@pytest.mark.parametrize("scoring", [None, ["accuracy", "f1"]])
def test_with_no_time_to_rank_the_likeliest_candidate_is_fitted_on_few_rows(clock, limit, scoring):
    search = SRMSearchCV(time_limit=limit, scoring=scoring, refit="f1" if scoring else True)
    with pytest.warns(UserWarning, match="no time to rank"):
        search.fit(*blobs(2000, distance=3))  # so far apart that any 45 rows show the border
    assert clock.now <= max(1.2 * limit, 0.005)  # the last resort is never stopped
    assert search.n_samples_fit_ <= 500
    assert np.isnan(search.best_score_)
    assert search.score(*blobs(500, distance=3, seed=1)) > 0.95


def test_a_refit_that_runs_late_retreats_to_fewer_rows(clock, monkeypatch):
    original = refit._fit_and_certify

    def slowly(candidate, holdout, certifier):
        for _ in range(holdout.training.n):
            checkpoint()
            clock.now += 0.02
        return original(candidate, holdout, certifier)

    monkeypatch.setattr(refit, "_fit_and_certify", slowly)
    search = SRMSearchCV(KernelSVC(), {"C": [1, 2]}, time_limit=10).fit(*blobs(3000))
    assert clock.now <= 12
    assert search.n_samples_fit_ < search.cv_results_["n_rows"][0]


def test_a_worker_with_another_clock_has_the_same_time_left(clock):
    sent = pickle.dumps(StopSignal(clock.now + 5))
    clock.now += 3600
    assert pickle.loads(sent).seconds_left == 5


def test_a_limit_must_be_positive():
    with pytest.raises(ValueError, match="time_limit"):
        SRMSearchCV(time_limit=0).fit(*blobs())


def test_another_librarys_fit_is_not_started_if_it_would_overrun(clock):
    class Slow(LogisticRegression):
        def fit(self, X, y):
            clock.now += (len(X) / 1000) ** 2
            return super().fit(X, y)

    search = SRMSearchCV(Slow(), {"C": [1, 2]}, time_limit=30).fit(*blobs(50_000))
    assert clock.now <= 36
    assert search.n_samples_fit_ > 2000


def test_a_learned_kernel_is_learned_once_and_ranked_on_fewer_rows(monkeypatch, learnings):
    for module in (schedule, folds):
        monkeypatch.setattr(module, "MOST_FLATTERED_ROWS", 300)
    monkeypatch.setattr(schedule, "_RANKED_ROWS", 200)
    X, y = wave(600)
    model = Network(kernel=LearnedKernel(10, 100))
    search = SRMSearchCV(model).fit(X, y)
    assert (len(learnings), search.n_samples_fit_) == (1, 600)
    assert search.cv_results_["n_rows"].max() <= 200
    assert_allclose(model.set_params(**search.best_params_).fit(X, y).predict(X), search.predict(X))


def test_too_many_rows_are_refused_before_any_fold(clock, monkeypatch):
    for module in (choice, schedule):
        monkeypatch.setattr(module, "MOST_EXACT_ROWS", 900)
    with pytest.raises(ValueError, match="n_centers='auto'"):
        SRMSearchCV(cv=5).fit(*blobs(1000))
    with pytest.raises(ValueError, match="n_centers='auto'"):
        SRMSearchCV([KernelSVC(n_centers=20), KernelSVC()]).fit(*blobs(1000))
    assert clock.now == 0


@pytest.mark.parametrize("options", [{}, {"n_centers": 50}])
def test_a_nearly_constant_fit_warns_only_where_there_is_signal(options):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 3))
    is_late = random.random(2000) < 0.3 * (X[:, 0] > 0.5)
    with pytest.warns(UserWarning, match="nearly constant.*KernelLogisticRegression"):
        KernelSVC(C=0.3, **options).fit(X, is_late)
    with pytest.warns(UserWarning, match="nearly constant.*scale y"):
        EpsilonSVR(**options).fit(X, 1e6 * X[:, 0])
    with warnings.catch_warnings(action="error"):
        KernelSVC(C=0.3, **options).fit(X, random.permutation(is_late))
        KernelSVC(class_weight="balanced", **options).fit(X, is_late)
