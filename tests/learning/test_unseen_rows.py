"""What a learned model reports of itself holds on new rows, however few it was fitted on."""

import numpy as np
import pytest
from helpers import Network
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelQuantileRegressor,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
)
from slt_estimators.kernels import LearnedKernel

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KERNEL = LearnedKernel(30)


def samples(n=100, width=25, count=4):
    """Many columns say a little each, so that a kernel has much to overfit."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n + 1000, width))
        y = X @ random.normal(0, 1.3 / width**0.5, width) + random.normal(size=len(X))
        yield X[:n], y[:n], X[n:], y[n:]


@pytest.mark.parametrize("machine", [Network, EpsilonSVR])
def test_a_searchs_score_and_intervals(machine):
    found = []
    for X, y, T, t in samples(count=8):
        search = SRMSearchCV(machine(kernel=KERNEL), {}).fit(X, y)
        low, high = search.predict_interval(T).T
        found.append((search.best_score_ - search.score(T, t), np.mean((low <= t) & (t <= high))))
    optimism, coverage = np.mean(found, axis=0)
    assert optimism < 0.05 and 0.86 < coverage < 0.96


@pytest.mark.parametrize(
    ("machine", "cuts"),
    [
        (KernelSVC, [0]),
        (KernelSVC, [-0.7, 0.7]),
        (KernelLogisticRegression, [0]),
        (RegularizationNetworkClassifier, [-0.7, 0.7]),
    ],
)
def test_a_searchs_accuracy_and_sets(machine, cuts):
    found = []
    for X, y, T, t in samples():
        y, t = np.digitize(y, cuts), np.digitize(t, cuts)
        search = SRMSearchCV(machine(kernel=KERNEL), {}).fit(X, y)
        covered = search.predict_set(T)[np.arange(len(t)), t].mean()
        found.append((search.best_score_ - search.score(T, t), covered))
    optimism, coverage = np.mean(found, axis=0)
    assert optimism < 0.05 and coverage > 0.86


def test_the_spread_of_a_network():
    covered = []
    for X, y, T, t in samples():
        mean, std = Network(kernel=KERNEL).fit(X, y).predict(T, return_std=True)
        covered.append(np.mean(abs(t - mean) < 1.645 * std))
    assert 0.86 < np.mean(covered) < 0.96


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile(quantile):
    model = KernelQuantileRegressor(quantile, kernel=KERNEL)
    below = [np.mean(t <= model.fit(X, y).predict(T)) for X, y, T, t in samples()]
    assert np.mean(below) == pytest.approx(quantile, abs=0.04)


def test_a_quantile_of_many_rows_needs_one_kernel(learnings):
    ((X, y, T, t),) = samples(3200, 8, 1)
    model = KernelQuantileRegressor(0.9, C=30, kernel=LearnedKernel(0)).fit(X, y)
    assert np.mean(t <= model.predict(T)) == pytest.approx(0.9, abs=0.03)
    assert len(learnings) == 1


@pytest.mark.parametrize(
    "machine", [KernelSVC, KernelLogisticRegression, RegularizationNetworkClassifier]
)
def test_probabilities_of_pure_noise_stay_near_a_half(machine):
    model = machine(kernel=KERNEL)
    model.set_params(**{"probability": True} if "probability" in model.get_params() else {})
    losses = []
    for X, _, T, _ in samples():
        y, t = np.arange(len(X)) % 2, np.arange(len(T)) % 2
        losses.append(log_loss(t, model.fit(X, y).predict_proba(T)))
    assert np.mean(losses) < 1.06 * np.log(2)


def test_linear_data_gets_the_linear_kernel():
    search = SRMSearchCV(Network(), {"kernel": [KERNEL, "linear"]}, autotune=True)
    assert all(search.fit(X, y).best_params_["kernel"] == "linear" for X, y, *_ in samples())


def test_a_winner_is_the_machines_own_fit_and_shares_the_searchs_folds(learnings):
    ((X, y, T, _),) = samples(count=1)
    search = SRMSearchCV(Network(kernel=KERNEL)).fit(X, y)
    assert len(learnings) == 1 + 4
    own = Network(kernel=KERNEL, **search.best_params_).fit(X, y)
    assert_allclose(search.best_estimator_.predict(T, True), own.predict(T, True))


def test_copies_stay_in_one_fold():
    ((X, y, T, _),) = samples(60, count=1)
    weight = np.arange(60) % 3 + 1
    model = KernelQuantileRegressor(0.9, kernel=KERNEL, tol=1e-8)
    weighted = model.fit(X, y, weight).predict(T)
    assert_allclose(
        model.fit(X.repeat(weight, 0), y.repeat(weight)).predict(T), weighted, atol=1e-5
    )


def test_partial_fit_keeps_the_size_of_the_error_bars():
    ((X, y, T, t),) = samples(count=1)
    model = Network(kernel=KERNEL, n_centers=40).fit(X, y)
    before = model.predict(T, return_std=True)[1].mean()
    after = model.partial_fit(T[:1], t[:1]).predict(T, return_std=True)[1].mean()
    assert after == pytest.approx(before, rel=0.05)
