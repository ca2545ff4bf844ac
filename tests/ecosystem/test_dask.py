"""Searches and fits on a real cluster of two worker processes."""

import os
import pickle

import joblib
import numpy as np
import pytest
from helpers import Network, blobs, wave
from numpy.testing import assert_allclose

from slt_estimators import KernelSVC, SRMSearchCV, kernels

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=50, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def traced(registry, tmp_path):
    """Register a kernel that notes each process that calls it, and ends one of them on request."""

    class Traced(kernels.Kernel):
        def __init__(self, gamma=1.0):
            self.gamma = gamma

        def __call__(self, A, B):
            (tmp_path / f"pid{os.getpid()}").touch()
            if self.gamma == 0.25 and (tmp_path / "doomed").exists():
                (tmp_path / "doomed").rename(tmp_path / "ended")
                os._exit(1)
            return np.exp(-self.gamma * ((A[:, None] - B) ** 2).sum(axis=2))

    kernels.register_kernel("traced", Traced)
    return tmp_path


def workers_seen(folder):
    return {path.name for path in folder.glob("pid*")} - {f"pid{os.getpid()}"}


def test_fit_with_centres_spreads_its_rows(client, traced):
    X, y = wave(20_000)
    model = Network(kernel="traced", gamma=0.5, n_centers=40)
    expected = model.fit(X, y).predict(X[:50])
    with joblib.parallel_config(backend="dask"):
        assert_allclose(model.fit(X, y).predict(X[:50]), expected, atol=1e-8)
    assert len(workers_seen(traced)) == 2


def test_search_sends_the_data_once(client):
    sent = []

    class Counted(list):
        def __reduce__(self):
            sent.append(1)
            return list, (list(self),)

    X, y = blobs(300)
    expected = SRMSearchCV().fit(X, y)
    with joblib.parallel_config(backend="dask"):
        found = SRMSearchCV().fit(Counted(X.tolist()), y)
    assert_allclose(found.cv_results_["structural_risk"], expected.cv_results_["structural_risk"])
    assert 1 <= len(sent) <= 2  # Dask may try plain pickle first
    assert pickle.loads(pickle.dumps(found)).best_params_ == expected.best_params_


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_search_equals_the_local_one(client, traced, lose_a_worker):
    X, y = blobs(500)
    search = SRMSearchCV(
        KernelSVC(kernel="traced"), {"gamma": 2.0 ** np.arange(-5, 3), "C": [1, 8]}
    )
    expected = search.fit(X, y).cv_results_["structural_risk"]
    if lose_a_worker:
        (traced / "doomed").touch()
    with joblib.parallel_config(backend="dask"):
        assert_allclose(search.fit(X, y).cv_results_["structural_risk"], expected)
    assert len(workers_seen(traced)) >= 2
    assert (traced / "ended").exists() == lose_a_worker


def test_a_search_over_centres_and_leaves_equals_the_local_one(client):
    X, y = wave(2500)
    search = SRMSearchCV(Network(n_centers="auto", cache_size=8), {"gamma": [0.25, 1]}, n_jobs=-1)
    with joblib.parallel_config(backend="sequential"):
        expected = search.fit(X, y).predict(X[:50])
    with joblib.parallel_config(backend="dask"):
        assert_allclose(search.fit(X, y).predict(X[:50]), expected, atol=1e-6)
    assert search.best_estimator_.n_centers_ < 2500
