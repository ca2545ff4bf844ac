"""A model depends on its data and parameters alone, and not on the rest of the process."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import Network, blobs, gaussian, wave
from numpy.testing import assert_allclose
from sklearn.base import clone

from slt_estimators import KernelLogisticRegression, KernelSVC, kernels
from slt_estimators._learning import learner
from slt_estimators._runtime import memory

LEARNED = kernels.LearnedKernel(5, 200)


@pytest.mark.parametrize(
    "model",
    [
        Network(kernel=LEARNED),
        KernelLogisticRegression(kernel=LEARNED),
        KernelSVC(C=100, gamma=2, probability=True, tol=1e-7),
        Network(0.01, n_centers="auto", cache_size=6, gamma=5),
    ],
)
def test_little_free_memory_refuses_a_fit_or_leaves_its_answer(model, monkeypatch):
    X, y = blobs(1100, d=6)
    expected = model.fit(X, y).predict(X)
    n_fitted = 0
    for megabytes in (4, 8, 30):
        monkeypatch.setattr(memory, "_free_memory", lambda free=megabytes: free * 2**20)
        learner._recently.cache_clear()
        try:
            assert_allclose(clone(model).fit(X, y).predict(X), expected, atol=1e-3)
            n_fitted += 1
        except MemoryError as error:
            assert "cache_size" in str(error)
    assert n_fitted


class Wide(kernels.Kernel):
    def __call__(self, A, B):
        return gaussian(A, B, 0.1)


class Narrow(kernels.Kernel):
    def __call__(self, A, B):
        return gaussian(A, B, 9)


def test_an_opened_model_and_the_registry_each_keep_their_own_kernel(registry):
    X, y = wave()
    kernels.register_kernel("mine", Wide)
    model = Network(kernel="mine").fit(X, y)
    saved = pickle.dumps(model)
    kernels.register_kernel("mine", Narrow)
    opened = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert type(kernels.get_kernel("mine")) is Narrow
    assert opened.kernel == "mine"
    assert_allclose(clone(opened).fit(X, y).predict(X), model.predict(X))


def test_the_first_predictions_of_many_models_in_threads():
    X, y = wave(40)
    model = Network(kernel=kernels.LearnedKernel(0)).fit(X, y)
    models = [pickle.loads(pickle.dumps(model)) for _ in range(400)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda each: each.predict(X), models))
    finally:
        sys.setswitchinterval(interval)
    assert_allclose(found, np.tile(model.predict(X), (400, 1)))
