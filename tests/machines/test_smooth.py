"""The logistic and Poisson machines, against scikit-learn and against refits."""

import warnings

import numpy as np
import pytest
from helpers import blobs, gaussian, wave
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import LinAlgWarning
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import KernelLogisticRegression, SRMSearchCV
from slt_estimators import KernelLogisticRegression as Logistic
from slt_estimators import KernelPoissonRegressor as Poisson
from slt_estimators._machines.penalised import PenalisedMachine
from slt_estimators._machines.spec import SMOOTH_C, SQUARED, MachineSpec
from slt_estimators._machines.storage import EveryRow
from slt_estimators._problems.losses.smooth import SmoothProblem
from slt_estimators._problems.losses.tweedie import TweedieSolution
from slt_estimators._solvers.smooth.losses import Curvature, SmoothLoss


def counts(n=100, seed=0):
    X, y = wave(n, seed=seed)
    return X, np.random.default_rng(seed).poisson(2 * np.exp(y))


def roots_of(K):
    """Return features whose Gram matrix is K."""
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(values.clip(0))


@given(
    st.integers(0, 999),
    st.sampled_from([2, 3, 5]),
    st.sampled_from([0.01, 1, 100]),
    st.booleans(),
    st.sampled_from([0.02, 1024]),
)
def test_logistic_regression_on_the_kernels_features(seed, k, C, intercept, cache_size):
    X, y = blobs(60, k, seed=seed)
    weight = np.random.default_rng(seed).uniform(0.2, 3, 60)
    options = {"C": C, "fit_intercept": intercept, "class_weight": {0: 3}}
    features = roots_of(gaussian(X, X))
    peer = LogisticRegression(solver="newton-cg", tol=1e-12, **options).fit(features, y, weight)
    model = Logistic(gamma=0.5, tol=1e-7, cache_size=cache_size, **options).fit(X, y, weight)
    assert_allclose(model.predict_proba(X), peer.predict_proba(features), atol=1e-6)
    assert model.rkhs_norm_ == pytest.approx(np.linalg.norm(peer.coef_), rel=1e-5)


@pytest.mark.parametrize("k", [2, 4])
def test_a_linear_kernel_has_its_weights_even_on_unscaled_columns(k):
    X, y = blobs(3000, k)
    X = X * [1e-2, 1, 1e3] + [0, 50, 1e4]
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    model = Logistic(kernel="linear").fit(X, y)
    assert_allclose(model.coef_, peer.coef_, rtol=1e-4, atol=1e-8)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_poisson_regression_on_the_kernels_features(unit):
    X, y = counts()
    features = roots_of(gaussian(X, X))
    peer = PoissonRegressor(alpha=0.02 * unit, solver="newton-cholesky", tol=1e-12 * unit)
    model = Poisson(lam=0.01 * unit, gamma=0.5, tol=1e-7).fit(X, unit * y)
    assert_allclose(model.predict(X), peer.fit(features, unit * y).predict(features), rtol=1e-6)
    assert model.score(X, unit * y) == pytest.approx(peer.score(features, unit * y))


def test_counts_are_checked_and_predictions_stay_positive_and_finite():
    X, y = counts()
    for bad, words in [(y - 1, "never negative; got -1"), (0 * y, "0 in every row")]:
        with pytest.raises(ValueError, match=words):
            Poisson().fit(X, bad)
    far = Poisson(kernel="linear").fit(X, y).predict(1e9 * X)
    assert far.min() > 0
    assert np.isfinite(far).all()


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear"}, {"kernel": "poly"}, {"n_centers": 30}]
)
@pytest.mark.parametrize("distance", [1, 9])
def test_a_huge_C_is_solved(k, options, distance):
    X, y = blobs(300, k, distance=distance)
    mild, hard = (Logistic(C, **options).fit(X, y) for C in (1, 1e6))
    assert hard.empirical_risk_ < mild.empirical_risk_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_a_huge_C_is_solved_on_a_kernel_of_low_rank_however_it_is_rounded(seed):
    X, y = blobs(300, 2 + seed % 2, distance=9, seed=seed)
    assert Logistic(1e6, kernel="poly").fit(X, y).score(X, y) == 1


def test_an_indefinite_kernel_and_a_fit_that_was_cut_short_say_so():
    X, y = blobs(200)
    with pytest.warns(LinAlgWarning, match="indefinite"):
        assert Logistic(kernel="sigmoid", gamma=2).fit(X, y).score(X, y) > 0.85
    K = gaussian(X[:, :1], X[:, :1])
    with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
        exact, rounded = (Logistic(kernel="precomputed").fit(A, y) for A in (K, K.astype("f4")))
    assert_allclose(rounded.predict_proba(K), exact.predict_proba(K), atol=1e-3)
    with pytest.warns(ConvergenceWarning, match="1 Newton steps"):
        Logistic(max_iter=1).fit(X, y)


def test_a_warm_start_saves_steps_and_a_dead_class_is_as_good_as_gone():
    X, y = blobs(90, 3)
    model = Logistic(10, gamma=0.5, warm_start=True, tol=1e-8).fit(X, y)
    assert model.n_iter_ > 3 > model.fit(X, y).n_iter_
    dead = Logistic(gamma=0.5, class_weight={1: 0}).fit(X, y).predict_proba(X)
    assert_allclose(dead[:, ::2], Logistic(gamma=0.5).fit(X[y != 1], y[y != 1]).predict_proba(X))
    assert not dead[:, 1].any()


@pytest.mark.parametrize(
    ("k", "options", "rtol"), [(2, {}, 0.01), (4, {}, 0.025), (3, {"kernel": "linear"}, 0.05)]
)
def test_left_out_probabilities_are_those_of_refits(k, options, rtol):
    """Several classes are taken one at a time, which is roughest where f is not local."""
    X, y = blobs(80, k)
    X, y = np.r_[X, X[:6]], np.r_[y, y[:6]]
    model = Logistic(3, gamma=0.5, **options)
    refits = cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")
    scoring = ["neg_log_loss", "roc_auc" if k == 2 else "roc_auc_ovr", "accuracy"]
    search = SRMSearchCV(model, {}, scoring=scoring, refit="neg_log_loss").fit(X, y)
    assert search.criterion_ == "loo"
    found = [search.cv_results_[f"mean_test_{name}"][0] for name in scoring]
    auc = roc_auc_score(y, refits[:, 1] if k == 2 else refits, multi_class="ovr")
    assert_allclose(found, [-log_loss(y, refits), auc, np.mean(refits.argmax(1) == y)], rtol=rtol)


def test_the_left_out_deviance_is_that_of_refits():
    X, y = counts()
    model = Poisson(0.3, gamma=0.5)
    expected = mean_poisson_deviance(y, cross_val_predict(model, X, y, cv=LeaveOneOut()))
    for scoring in ("neg_mean_poisson_deviance", ["neg_mean_poisson_deviance", "r2"]):
        search = SRMSearchCV(model, {}, scoring=scoring, refit="neg_mean_poisson_deviance").fit(
            X, y
        )
        assert search.criterion_ == "loo"
        assert -search.best_score_ == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "roc_auc"])
def test_a_search_needs_no_folds_and_certifies_on_held_out_rows(scoring):
    (X, y), (T, t) = blobs(400), blobs(4000, seed=1)
    model = make_pipeline(StandardScaler(), Logistic())
    search = SRMSearchCV(model, scoring=scoring, validation_fraction=0.25).fit(X, y)
    assert search.criterion_ == "loo"
    assert search.best_score_ == pytest.approx(search.score(T, t), abs=0.05)
    assert search.risk_bound_.certified
    assert search.risk_bound_.upper > np.mean(search.predict(T) != t)


class Gamma(SmoothLoss):
    def values(self, Y, f):
        return (Y * np.exp(-f) + f - np.log(Y) - 1)[:, 0]

    def derivatives(self, Y, f):
        return 1 - Y * np.exp(-f), Curvature(Y * np.exp(-f))

    def best_constant(self, mean):
        return np.log(mean)


class GammaProblem(SmoothProblem):
    solution_type = TweedieSolution


class KernelGamma(RegressorMixin, PenalisedMachine):
    _storage = EveryRow
    _penalty = SMOOTH_C
    __init__ = Poisson.__init__
    predict = Poisson.predict

    def _mean(self, f):
        return np.exp(f)

    def _state_problem(self, spec, training, targets):
        return GammaProblem(spec, training, Gamma(), targets.y)

    def _spec(self):
        return MachineSpec(SQUARED, self._axes, path={"C": 1}, leave_one_out="loo")


def test_a_new_smooth_loss_is_a_problem_and_a_machine():
    X, y = wave()
    peer = GammaRegressor(alpha=0.02, tol=1e-10).fit(X, np.exp(y))
    model = KernelGamma(lam=0.01, kernel="linear", tol=1e-7).fit(X, np.exp(y))
    assert_allclose(model.predict(X), peer.predict(X), rtol=1e-5)
    search = SRMSearchCV(KernelGamma()).fit(X, np.exp(y))
    assert search.criterion_ == "loo"
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("scale", "C"), [(1, 100), (10, 1), (100, 100)])
@pytest.mark.slow
def test_wide_rows_of_every_small_size_reach_the_optimum(n_classes, scale, C):
    """At some sizes the preconditioner's rank is just below the number of rows."""
    for n in range(6, 50):
        random = np.random.default_rng(n)
        X, y = scale * random.normal(size=(n + 30, 60)), random.permutation(n) % n_classes
        ours = KernelLogisticRegression(C, kernel="linear").fit(X[:n], y)
        exact = LogisticRegression(C=C, tol=1e-12, solver="newton-cholesky", max_iter=500)
        rotated = X @ np.linalg.svd(X[:n], full_matrices=False)[2].T
        with warnings.catch_warnings(action="ignore"):
            expected = exact.fit(rotated[:n], y).predict_proba(rotated[n:])
        assert_allclose(ours.predict_proba(X[n:]), expected, atol=0.02)


def test_thousands_of_classes_are_refused_at_once():
    with pytest.raises(ValueError, match="2,600 classes, and the limit is 1,000"):
        KernelLogisticRegression().fit(np.arange(6000.0)[:, None], np.arange(6000) % 2600)
