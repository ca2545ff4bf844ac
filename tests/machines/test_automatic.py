"""``n_centers="auto"``. A small ``cache_size`` makes a few thousand rows a large table."""

import pickle
import tracemalloc

import numpy as np
import onnxruntime
import pytest
import scipy.sparse as sp
from helpers import Network, data_for, output
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.base import is_classifier
from sklearn.metrics import log_loss

import slt_estimators.onnx  # noqa: F401
from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
)
from slt_estimators._problems.bases import automatic

DENSE = {
    "network": (Network, {"alpha": 0.1}),
    "poisson": (KernelPoissonRegressor, {"C": 3}),
    "network_classifier": (RegularizationNetworkClassifier, {"alpha": 0.3, "probability": True}),
    "logistic": (KernelLogisticRegression, {"C": 10}),
    "softmax": (KernelLogisticRegression, {"C": 10}),
}


@pytest.fixture(autouse=True)
def few_centres(monkeypatch):
    monkeypatch.setattr(automatic, "_CENTRES", 60)
    monkeypatch.setattr(automatic, "_MOST_SVM_ROWS", 1000)


def rugged(name, n, seed=0):
    """Far more detail than 60 centres hold."""
    random = np.random.default_rng(seed)
    X = random.random((n, 2))
    f = np.sin(25 * X[:, 0]) * np.cos(19 * X[:, 1]) + X[:, 0] + 0.2 * random.normal(size=n)
    edges = {"softmax": [0.2, 0.8], "logistic": [0.5], "network_classifier": [0.5]}.get(name)
    return X, np.exp(f) if edges is None else np.digitize(f, edges)


def machine(name, **params):
    make, own = DENSE[name]
    return make(
        **{"kernel": "laplacian", "gamma": 3, "n_centers": "auto", "cache_size": 16} | own | params
    )


def error(model, X, y):
    return log_loss(y, model.predict_proba(X)) if is_classifier(model) else 1 - model.score(X, y)


def test_it_is_exact_while_that_is_affordable(make):
    X, y = data_for(make)
    model = make(n_centers="auto").fit(X, y)
    assert (model.n_centers_, model.n_leaves_) == (None, 0)
    assert_array_equal(output(model, X), output(make().fit(X, y), X))


def test_beyond_that_every_machine_takes_centres_and_a_linear_kernel_needs_none(make):
    X, y = data_for(make, 1500)
    model = make(n_centers="auto", cache_size=16).fit(X, y)
    assert model.n_centers_ == 60
    assert model.score(X, y) > 0.7
    assert model.set_params(kernel="linear").fit(X, y).n_centers_ is None


@pytest.mark.parametrize("name", DENSE)
def test_leaves_win_back_most_of_what_centres_lose(name):
    (X, y), (T, t) = rugged(name, 2000), rugged(name, 2000, 1)
    model = machine(name).fit(X, y)
    exact, centres = (
        error(machine(name, n_centers=m, cache_size=99).fit(X, y), T, t) for m in (None, 60)
    )
    assert model.n_leaves_ > 4
    assert error(model, T, t) - exact < 0.15 * (centres - exact)
    assert_allclose(np.concatenate([output(model, T[[i]]) for i in range(5)]), output(model, T)[:5])
    assert_array_equal(output(pickle.loads(pickle.dumps(model)), T), output(model, T))
    exported = onnxruntime.InferenceSession(to_onnx(model, X).SerializeToString()).run(
        None, {"X": T[:200]}
    )
    respond = getattr(model, "predict_proba", model.predict)
    assert_allclose(np.squeeze(exported[-1]), respond(T[:200]), atol=1e-8)


@pytest.mark.parametrize("name", DENSE)
def test_leave_one_out_and_certificates_with_leaves(name):
    (X, y), (T, t) = rugged(name, 2500), rugged(name, 6000, 1)
    search = SRMSearchCV(machine(name), {}).fit(X, y)
    assert search.criterion_ == "loo"
    assert search.best_score_ == pytest.approx(search.score(T, t), abs=0.025)
    assert not search.risk_bound_.certified
    if not is_classifier(search):
        low, high = search.predict_interval(T).T
        assert np.mean((low <= t) & (t <= high)) == pytest.approx(0.9, abs=0.03)
    assert search.set_params(validation_fraction=0.2).fit(X, y).risk_bound_.certified


def test_the_reported_loss_sparse_rows_and_several_alphas():
    X, y = rugged("network", 1600)
    model = machine("network", alpha=[0.1, 1]).fit(sp.csr_array(X), np.c_[y, y])
    assert_allclose(model.empirical_risk_, ((model.predict(X) - y[:, None]) ** 2).mean(axis=0))
    assert_allclose(model.predict(X)[:, 0], machine("network").fit(X, y).predict(X), atol=1e-6)


def test_noise_gets_no_leaves():
    X, _ = rugged("network", 2000)
    model = machine("network").fit(X, np.random.default_rng(1).normal(size=2000))
    assert (model.n_centers_, model.n_leaves_) == (60, 0)


@pytest.mark.parametrize("name", ["network", "logistic"])
def test_memory_stays_within_cache_size(name):
    X, y = rugged(name, 12_000)
    tracemalloc.start()
    machine(name).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20 + 300 * len(X)


def test_an_exact_choice_keeps_the_compression_bound():
    X, y = data_for(KernelSVC, 1500)
    search = SRMSearchCV(KernelSVC(gamma=0.5, n_centers="auto"), {})
    assert search.fit(X[:900], y[:900]).risk_bound_.method == "compression"
    assert search.fit(X, y).risk_bound_.method == "pac_bayes"
