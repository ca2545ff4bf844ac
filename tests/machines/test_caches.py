import gc
import pickle
import weakref

import pytest
from helpers import Network, wave
from numpy.testing import assert_allclose
from sklearn.base import clone

from slt_estimators._runtime import cache
from slt_estimators._solvers.ridge.inverses import RidgeSystem


@pytest.fixture
def factorisations(monkeypatch):
    calls = []
    original = RidgeSystem.factored
    monkeypatch.setattr(RidgeSystem, "factored", lambda *a: calls.append(1) or original(*a))
    return calls


def std(model, X):
    return model.predict(X, return_std=True)[1]


def test_repeated_calls_share_one_factor_outside_the_model(factorisations):
    X, y = wave(200)
    model = Network().fit(X, y)
    saved = pickle.dumps(model)
    factorisations.clear()
    assert_allclose([std(model, X[[i]])[0] for i in range(5)], std(model, X[:5]))
    assert len(factorisations) == 1
    assert len(pickle.dumps(model)) == len(saved)


@pytest.mark.parametrize("params", [{}, {"kernel": "linear"}, {"n_centers": 10}])
def test_a_refit_is_not_served_the_old_factor(params):
    X, y = wave(100)
    model = Network(**params).fit(X[:30], y[:30])
    std(model, X)
    model.set_params(alpha=0.1).fit(X, y)
    assert_allclose(std(model, X), std(clone(model).fit(X, y), X))


def test_factors_stay_within_the_budget_and_go_with_their_model():
    X, y = wave(300)
    models = [Network(cache_size=2).fit(X, y) for _ in range(5)]  # a factor takes 0.7 MB
    for model in models:
        std(model, X[:1])
    assert [model in cache._caches for model in models] == [False] * 3 + [True] * 2
    smoother = weakref.ref(model._smoother("return_std"))
    del models, model
    gc.collect()
    assert smoother() is None
