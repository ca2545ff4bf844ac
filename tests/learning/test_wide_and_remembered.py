"""Learning on more columns than rows, in float32, and once for all of a tuner's trials."""

import numpy as np
import pandas as pd
from helpers import Network, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV

from slt_estimators import SRMSearchCV
from slt_estimators._learning import evidence, learner
from slt_estimators.kernels import LearnedKernel


def test_spectra_with_a_linear_target_are_fitted_as_well_as_by_ridge():
    random = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(120) - np.arange(0, 120, 10)[:, None]) / 15) ** 2))
    amounts = random.lognormal(0, 0.3, (400, 12))
    X = amounts @ peaks + 1e-4 * random.normal(size=(400, 120))
    y = amounts[:, 3] - amounts[:, 4] + 0.05 * random.normal(size=400)
    models = Network(kernel=LearnedKernel(20)), RidgeCV(np.logspace(-8, 2, 11))
    ours, ridge = (each.fit(X[:80], y[:80]).score(X[80:], y[80:]) for each in models)
    assert ours > ridge - 0.02


def test_float32_steps_learn_what_float64_steps_do(monkeypatch):
    X, y = wave(320, 4, noise=0.5)
    model = Network(kernel=LearnedKernel(8))
    rounded = model.fit(X, y).predict(X)
    monkeypatch.setattr(evidence, "_FEWEST_FLOAT32_ROWS", np.inf)
    learner._recently.cache_clear()
    assert 0 < abs(model.fit(X, y).predict(X) - rounded).max() < 1e-3


def test_a_tuner_learns_once_for_each_fold_and_only_from_its_training_rows(learnings):
    X, y = wave(60)
    model = Network(kernel=LearnedKernel(3))
    GridSearchCV(model, {"alpha": [1]}, cv=2, refit=False).fit(X, y)
    n_for_one_value = len(learnings)
    GridSearchCV(model, {"alpha": [0.1, 3, 9]}, cv=2, refit=False).fit(X, y)
    assert len(learnings) == n_for_one_value
    assert max(len(each.weight) for each in learnings) == 30


def test_a_remembered_kernel_is_the_same_but_reads_the_new_tables_own_words(learnings):
    X, y = wave(60)
    first = pd.DataFrame({"size": X[:, 0], "shop": np.where(X[:, 1] > 0, "a", "b")})
    second = first.replace({"a": "x", "b": "y"}).add_prefix("new_")
    model = Network(kernel=LearnedKernel(3))
    assert_allclose(model.fit(first, y).predict(first), model.fit(second, y).predict(second))
    search = SRMSearchCV(model).fit(second, y)
    assert_array_equal(search.feature_importances_, model.feature_importances_)
    n_learned = len(learnings)
    model.fit(first, y + (np.arange(60) == 0))
    assert len(learnings) > n_learned
