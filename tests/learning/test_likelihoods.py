"""A kernel that is learned under the machine's own likelihood."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score

from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    RegularizationNetworkClassifier,
)
from slt_estimators._learning.learn import Batches
from slt_estimators._learning.likelihoods import for_classes, for_targets
from slt_estimators.kernels import LearnedKernel
from slt_estimators.kernels._terms import LaplacianTerm

SMALL_BATCHES = LearnedKernel(30, 200)


def shifted(n, share, seed):
    y = (np.arange(n) < share * n).astype(int)
    X = np.random.default_rng(seed).normal(size=(n, 8))
    X[:, :2] += 2 * y[:, None]
    return X, y


@pytest.mark.parametrize(
    "make", [KernelLogisticRegression, KernelSVC, RegularizationNetworkClassifier]
)
@pytest.mark.parametrize("n", [200, 210, 600])
def test_a_rare_class_has_no_cliff_at_the_batch_size(make, n):
    T, t = shifted(2000, 0.5, 9)
    model = make(kernel=SMALL_BATCHES).fit(*shifted(n, 0.05, 0))
    assert roc_auc_score(t, model.decision_function(T)) > 0.92


@pytest.mark.slow
def test_probabilities_of_a_rare_class_are_calibrated():
    T, t = shifted(20_000, 0.03, 9)
    model = KernelLogisticRegression(kernel=SMALL_BATCHES)
    p = np.array([model.fit(*shifted(900, 0.03, seed)).predict_proba(T)[:, 1] for seed in range(5)])
    assert p.mean() == pytest.approx(0.03, abs=0.005)
    assert np.tile(t, (5, 1))[p > 0.3].mean() == pytest.approx(p[p > 0.3].mean(), abs=0.07)


@pytest.mark.parametrize("k", [2, 6, 15])
@pytest.mark.parametrize("signal", [0, 1])
def test_tiny_classes_are_neither_timid_nor_rash(k, signal):
    random = np.random.default_rng(0)
    y = np.arange(60 * k) % k
    X = signal * random.normal(size=(k, 100))[y] + 1.5 * random.normal(size=(len(y), 100))
    model = KernelLogisticRegression(kernel=SMALL_BATCHES).fit(X[: 10 * k], y[: 10 * k])
    loss = log_loss(y[10 * k :], model.predict_proba(X[10 * k :]))
    assert loss < (0.1 if signal else np.log(k) + 0.05)


def test_counts():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (3000, 6))
    rate = np.exp(1.5 * np.sin(3 * X[:, 0]) + X[:, 1])
    model = KernelPoissonRegressor(kernel=SMALL_BATCHES).fit(X[:500], random.poisson(rate[:500]))
    assert mean_poisson_deviance(rate[500:], model.predict(X[500:])) < 0.08
    assert model.feature_importances_[:2].sum() > 0.85


def test_rows_that_recur_are_remembered():
    """Each of 100 people has a class of their own, but for a slip now and then."""
    random = np.random.default_rng(0)
    person = random.integers(100, size=1400)
    X = random.normal(size=(100, 5))[person]
    y = (person + (random.random(1400) < 0.04)) % 2
    model = KernelLogisticRegression(kernel=LearnedKernel(30, 400)).fit(X[:400], y[:400])
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.3


def test_batches_of_neighbours_lie_close_and_hold_no_row_twice():
    random = np.random.default_rng(0)
    X = random.uniform(size=(5000, 2))
    batches = Batches(X, for_targets(X, np.ones(5000)), 100, random)
    drawn = [batches.of_neighbours(LaplacianTerm(1, np.ones(2)), 1.0, n) for n in (1, 4, 16)]
    assert all(len(set(rows)) == 100 for rows in drawn)
    assert np.ptp(X[drawn[0]], axis=0).max() < 0.4


def test_a_rare_class_is_drawn_more_readily():
    y = np.arange(5000) < 25
    batches = Batches(y[:, None], for_classes(y, np.ones(5000)), 400, np.random.default_rng(0))
    assert np.mean([y[batches.at_random()].sum() for _ in range(20)]) > 2 * 400 * y.mean()


@pytest.mark.parametrize(("n_word_columns", "n_mixed"), [(0, 4), (2, 4), (8, 0)])
def test_numbers_are_mixed_beside_words_unless_the_table_is_very_wide(n_word_columns, n_mixed):
    random = np.random.default_rng(0)
    numbers = random.exponential(size=(400, 2))
    words = random.choice([f"word_{i}" for i in range(30)], (400, n_word_columns))
    X = np.hstack([numbers.astype(object), words])
    model = KernelLogisticRegression(kernel=LearnedKernel(10)).fit(X, numbers.argmax(axis=1))
    projection = model.kernel_.terms[0].projection
    matrix = projection if projection.ndim == 2 else np.diag(projection)
    assert np.count_nonzero(np.count_nonzero(matrix, axis=1) > 1) == n_mixed


@pytest.mark.slow
def test_many_rows_of_the_common_class_do_not_make_a_rare_one_overfit():
    """The best AUC is 0.977."""
    T, t = shifted(2000, 0.5, 9)
    models = [KernelSVC(kernel="learned").fit(*shifted(3000, 0.01, seed)) for seed in range(3)]
    assert np.mean([roc_auc_score(t, model.decision_function(T)) for model in models]) > 0.95
