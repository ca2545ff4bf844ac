"""One row at a time gives the answers of a batch, from rows that are kept ready."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import Network, wave
from numpy.testing import assert_allclose

from slt_estimators.kernels import LearnedKernel
from slt_estimators.kernels._encoder import TableEncoder


def table(n=120, seed=0):
    X, y = wave(n, 2, seed=seed)
    codes = pd.Series(np.arange(n) % 3)
    columns = {
        "a": X[:, 0],
        "b": X[:, 1].astype(np.float32),
        "whole": codes.astype("Int64").mask(codes.index % 7 == 0),
        "real": pd.Series(X[:, 1], dtype="Float64").mask(codes.index % 5 == 0),
        "flag": codes > 0,
        "code": codes.astype("category"),
        "word": codes.map({0: "u", 1: "v"}),
        "day": pd.date_range("2020-01-01", periods=n, tz="Europe/Oslo"),
    }
    return pd.DataFrame(columns), y + codes


@pytest.mark.parametrize("options", [{}, {"n_centers": "auto", "cache_size": 2}])
def test_single_rows_from_threads_after_loading(options):
    X, y = table(600)
    model = Network(kernel=LearnedKernel(3, 60), **options).fit(X, y)
    expected = model.predict(X)[:40]
    loaded = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda i: loaded.predict(X[i : i + 1])[0], range(40)))
    assert_allclose(found, expected, atol=1e-9)


def test_the_stored_rows_are_read_once_for_each_fit(monkeypatch):
    X, y = table()
    model = Network(kernel=LearnedKernel(3)).fit(X, y)
    model.predict(X[:1])
    model.set_params(kernel=model.kernel_).fit(X[60:], y[60:])
    expected = Network(kernel=model.kernel_).fit(X[60:], y[60:]).predict(X[:1])
    sizes = []
    transform = TableEncoder.transform
    monkeypatch.setattr(
        TableEncoder, "transform", lambda self, X: sizes.append(len(X)) or transform(self, X)
    )
    for _ in range(3):
        assert_allclose(model.predict(X[:1]), expected)
    assert sizes == [60, 1, 1, 1]
