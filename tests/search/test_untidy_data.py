"""The choice is sound on data as people have it, or comes with a warning."""

import warnings

import numpy as np
import pytest
from helpers import Network, blobs, data_for, wave
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import EpsilonSVR, KernelPoissonRegressor, KernelSVC, SRMSearchCV
from slt_estimators._search.criteria.criteria import LEAVE_ONE_OUT
from slt_estimators._search.ranking.results import rank
from slt_estimators._search.records import Candidate, Estimate, Outcome

NOISY = wave(150, 4, noise=0.4)
FRESH = wave(1500, 4, noise=0.4, seed=1)


@pytest.mark.parametrize("n_outliers", [1, 12])
@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"scoring": "neg_root_mean_squared_error"}])
def test_outliers_in_y(options, n_outliers):
    X, y = NOISY
    spoilt = np.where(np.arange(150) < n_outliers, -9999, y)
    clean, found = (SRMSearchCV(EpsilonSVR(), **options).fit(X, each) for each in (y, spoilt))
    assert found.best_estimator_.score(*FRESH) > clean.best_estimator_.score(*FRESH) - 0.2


def test_an_outlier_in_y_that_a_squared_loss_would_chase_is_named():
    X, y = NOISY
    with pytest.warns(UserWarning, match="y holds 9999 in row 7"):
        SRMSearchCV(Network()).fit(X, np.where(np.arange(150) == 7, 9999, y))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("n_codes", [1, 15])
def test_missing_value_codes_in_x(make, kernel, n_codes):
    X, y = data_for(make, 150)
    fresh = data_for(make, 1000, seed=1)
    spoilt = X.copy()
    spoilt[:n_codes, 1] = 9999
    clean, found = (SRMSearchCV(make(kernel=kernel)).fit(each, y) for each in (X, spoilt))
    assert found.score(*fresh) > clean.score(*fresh) - 0.07


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("code", [99, 9999])
@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"kernel": "poly", "coef0": 1}])
@pytest.mark.parametrize("machine", [EpsilonSVR, Network, KernelPoissonRegressor])
def test_one_outlier_in_x_does_not_make_a_constant_the_winner(machine, options, code):
    X = np.random.default_rng(0).normal(size=(1100, 3))
    y = 10 + X[:, 0] + X[:, 1] / 4 + np.random.default_rng(1).normal(size=1100) / 10
    X[0, 1] = code
    search = SRMSearchCV(machine(**options)).fit(X[:100], y[:100])
    assert search.score(X[100:], y[100:]) > 0.75


@pytest.mark.parametrize("model", [EpsilonSVR(), Network(), EpsilonSVR(n_centers=150)])
def test_every_row_entered_twice(model):
    X, y = (each[:100] for each in NOISY)
    once = SRMSearchCV(model).fit(X, y)
    twice = SRMSearchCV(model).fit(np.r_[X, X], np.r_[y, y])
    assert twice.score(*FRESH) > once.score(*FRESH) - 0.1
    assert twice.best_score_ == pytest.approx(once.best_score_, abs=0.15)


def test_rows_sorted_by_y():
    X, y = NOISY
    order = y.argsort()
    scores = [
        SRMSearchCV(EpsilonSVR(kernel="linear")).fit(*d).best_score_
        for d in (NOISY, (X[order], y[order]))
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.1)


def test_polynomial_svr_reports_what_it_scores():
    search = SRMSearchCV(EpsilonSVR(kernel="poly", coef0=1)).fit(*wave(100, 4, noise=0.4))
    assert search.best_score_ == pytest.approx(search.score(*FRESH), abs=0.25)


def test_the_units_of_one_target_change_nothing():
    X, y = NOISY
    grid = {"alpha": [0.01, 1, 100], "gamma": [0.03, 0.3]}
    a, b = (SRMSearchCV(Network(), grid).fit(X, np.c_[y, unit * X[:, 1] ** 2]) for unit in (1, 1e4))
    assert a.best_params_ == b.best_params_
    assert a.best_score_ == pytest.approx(b.best_score_)


def test_finalists_correct_spans_that_overstate_the_error():
    random = np.random.default_rng(0)
    X = random.uniform(-1.7, 1.7, (1200, 5))
    y = np.exp(2 * X[:, 0]) / 7
    grid = {"gamma": [0.012, 0.05, 0.2, 0.8], "C": [1, 4, 16, 64]}
    auto, peer = (
        each(EpsilonSVR(), grid).fit(X[:200], y[:200]) for each in (SRMSearchCV, GridSearchCV)
    )
    assert auto.cv_results_["criterion"][auto.best_index_] == "cv"
    assert 1 - auto.score(X[200:], y[200:]) < 1.2 * (1 - peer.score(X[200:], y[200:]))


@pytest.mark.parametrize(("extra", "winner"), [(0.2, 1), (2.0, 0)])
def test_a_simpler_candidate_wins_only_within_the_noise(extra, winner):
    """The simpler one's risk is higher by ``extra`` standard errors."""
    noise = np.random.default_rng(0).normal(size=100)
    noise = (noise - noise.mean()) / noise.std()
    terms = [np.ones(100), 1 + noise + extra / 10]
    outcomes = [
        Outcome(
            Candidate({}, EpsilonSVR(), 1),
            LEAVE_ONE_OUT,
            [Estimate(t.sum(), {}, batch_risks=t, amplitude=amplitude)],
        )
        for t, amplitude in zip(terms, (100.0, 1.0), strict=True)
    ]
    assert rank(outcomes, prefers_simpler=True).argmin() == winner
    assert rank(outcomes, prefers_simpler=False).argmin() == 0


def test_best_score_is_fair_for_many_classes():
    search = SRMSearchCV().fit(*blobs(300, 10, 6, distance=3))
    assert search.best_score_ == pytest.approx(
        search.score(*blobs(3000, 10, 6, 3, seed=1)), abs=0.05
    )


def test_a_winner_on_the_edge_is_pointed_out():
    with pytest.warns(UserWarning, match="edge.*alpha=10 .*smaller") as seen:
        SRMSearchCV(Network(), {"alpha": [10, 100, 1000]}).fit(*wave())
    assert seen[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SRMSearchCV(Network(), {"alpha": [1e-9, 0.01, 1000]}).fit(*wave())


def test_columns_of_unlike_size_are_pointed_out(make):
    X, y = data_for(make)
    X = np.c_[X * [1, 1, 500], np.arange(80) == 3]
    with pytest.warns(UserWarning, match="Column 2.*StandardScaler"):
        SRMSearchCV(make(), {}).fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SRMSearchCV(make_pipeline(StandardScaler(), make()), {}).fit(X, y)
        SRMSearchCV(make(kernel="linear"), {}).fit(X, y)


@pytest.mark.parametrize("blend", [False, True])
def test_a_fold_whose_rows_have_no_weight_is_left_out(blend):
    X, y = NOISY
    models = [Network(), EpsilonSVR()]
    search = SRMSearchCV(models, cv=KFold(3), blend=blend)
    search.fit(X, y, sample_weight=np.arange(150) >= 50)
    assert search.n_splits_ == 2
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_sets_come_from_the_folds_that_can_be_fitted():
    X, y = blobs(400, distance=3)
    X, y = np.r_[X[y == 0], X], np.r_[y[y == 0], y]  # the first fold trains on one class
    X = X + np.random.default_rng(0).normal(size=X.shape) / 10
    search = SRMSearchCV(KernelSVC(), {}, cv=TimeSeriesSplit(3), error_score=0)
    with pytest.warns(FitFailedWarning):
        search.fit(X, y)
    fresh, labels = blobs(500, distance=3, seed=1)
    assert 0.8 < search.predict_set(fresh)[np.arange(500), labels].mean() < 0.99
