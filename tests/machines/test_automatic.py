"""``n_centers="auto"``. A small ``cache_size`` makes a few thousand rows a large table."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import Network, blobs, data_for, onnx_session, output
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss

from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
)
from slt_estimators._problems.bases import choice
from slt_estimators._problems.losses import sized, smooth
from slt_estimators.kernels import LearnedKernel

DENSE = {
    "network": (Network, {"alpha": 0.1}),
    "poisson": (KernelPoissonRegressor, {"C": 3}),
    "network_classifier": (RegularizationNetworkClassifier, {"alpha": 0.3, "probability": True}),
    "logistic": (KernelLogisticRegression, {"C": 10}),
    "softmax": (KernelLogisticRegression, {"C": 10}),
}


@pytest.fixture(autouse=True)
def few_centres(monkeypatch):
    monkeypatch.setattr(choice, "_CENTRES", 60)
    for module in (choice, sized):
        monkeypatch.setattr(module, "MOST_SVM_ROWS", 1000)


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


def test_beyond_that_no_machine_is_exact_but_with_a_linear_kernel(make, monkeypatch):
    for module in (choice, sized):
        monkeypatch.setattr(module, "MOST_SVM_ROWS", 300)
    X, y = data_for(make, 1500)
    model = make(n_centers="auto", cache_size=16).fit(X, y)
    exact = make().fit(X, y)
    assert model.n_centers_ == 60 or len(model.support_) < len(exact.support_)
    assert model.score(X, y) > 0.7
    assert model.set_params(kernel="linear").fit(X, y).n_centers_ is None


def test_only_a_kernel_that_is_learned_chooses_its_size_by_default():
    X, y = rugged("network", 1500)
    model = Network(kernel=LearnedKernel(2, 50), cache_size=16)
    assert model.fit(X, y).n_centers_ == 60
    assert not hasattr(model, "partial_fit")
    for params in ({"n_centers": None}, {"kernel": model.kernel_}, {"kernel": "rbf"}):
        assert clone(model).set_params(cache_size=20, **params).fit(X, y).n_centers_ is None


def checkerboard(n, seed=0):
    X = np.random.default_rng(seed).random((n, 2))
    return X, (10 * X).astype(int).sum(axis=1) % 2


def test_an_svm_keeps_the_detail_that_centres_would_lose_and_its_held_out_certificate():
    model = KernelSVC(C=10, gamma=200, n_centers="auto")
    scores = [model.fit(*checkerboard(n)).score(*checkerboard(5000, 1)) for n in (1000, 1100, 4000)]
    assert min(scores) > scores[0] - 0.015
    assert model.n_centers_ is None
    search = SRMSearchCV(model, {}, cv=2).fit(*checkerboard(4000))
    assert "left some of the rows out" in search.risk_bound_.reason
    assert search.set_params(validation_fraction=0.2).fit(*checkerboard(4000)).risk_bound_.certified


def test_an_svm_with_few_support_vectors_stays_exact():
    X, y = blobs(2500, distance=3)
    models = (KernelSVC(gamma=0.05, n_centers=each).fit(X, y) for each in ("auto", None))
    assert_array_equal(*(each.support_ for each in models))


def test_predictions_do_not_jump_at_the_borders_of_leaves():
    model = machine("network").fit(*rugged("network", 2000))
    line = np.linspace([0, 0.1], [1, 0.8], 20_000)
    assert model.n_leaves_ > 4
    assert abs(np.diff(model.predict(line))).max() < 0.01


def test_a_few_heavy_rows_do_not_cost_the_leaves():
    (X, y), (T, t) = rugged("network", 2000), rugged("network", 2000, 1)
    model = machine("network").fit(X, y, sample_weight=np.where(np.arange(2000) % 50, 1, 1e5))
    assert model.n_leaves_ > 4
    assert model.score(T, t) > 0.7


def test_a_leave_one_out_that_cannot_be_held_is_refused_before_any_step(monkeypatch):
    monkeypatch.setattr(smooth, "minimise", None)
    with pytest.raises(MemoryError, match="leave-one-out needs"):
        SRMSearchCV(KernelLogisticRegression(cache_size=1), criterion="loo").fit(*blobs(1000))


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
    exported = onnx_session(model, X).run(None, {"X": T[:200]})
    respond = getattr(model, "predict_proba", model.predict)
    assert_allclose(np.squeeze(exported[-1]), respond(T[:200]), atol=1e-8)


@pytest.mark.parametrize("name", DENSE)
@pytest.mark.slow
def test_leave_one_out_and_certificates_with_leaves(name):
    (X, y), (T, t) = rugged(name, 2500), rugged(name, 6000, 1)
    search = SRMSearchCV(machine(name), {}).fit(X, y)
    assert search.criterion_ == "loo"
    exact = SRMSearchCV(machine(name, n_centers=None, cache_size=200), {}).fit(X, y)
    own, of_this_sample = (each.best_score_ - each.score(T, t) for each in (search, exact))
    assert own == pytest.approx(of_this_sample, abs=0.015)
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
    assert search.set_params(estimator__n_centers=60).fit(X, y).risk_bound_.method == "pac_bayes"
