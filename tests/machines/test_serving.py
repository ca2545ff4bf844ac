"""One row at a time gives the answers of a batch, from rows that are kept ready."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import Network, wave
from numpy.testing import assert_allclose

from slt_estimators._tables.encoder import TableEncoder
from slt_estimators.kernels import LearnedKernel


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
    read = TableEncoder.read
    monkeypatch.setattr(
        TableEncoder, "read", lambda self, X: sizes.append(X.shape[0]) or read(self, X)
    )
    for _ in range(3):
        assert_allclose(model.predict(X[:1]), expected)
    assert sizes == [1, 60, 1, 1]


@pytest.mark.parametrize("word_dtype", ["string", "category", object])
def test_one_row_keeps_the_type_of_each_cell(word_dtype):
    X, y = table()
    X["word"] = X["word"].astype(word_dtype)
    X["key"] = 2**60 + np.arange(len(X)) % 3  # as floats these are all equal
    model = Network(kernel=LearnedKernel(3, column_kinds={"key": "category"})).fit(X, y)
    found = [model.predict(X[i : i + 1])[0] for i in range(15)]
    assert_allclose(found, model.predict(X)[:15], atol=1e-9)


def test_a_network_on_centres_saves_half_of_each_square():
    X, y = wave(400, 8)
    model = Network(n_centers=200).fit(X, y)
    bytes_of_square = 8 * 200**2
    saved = pickle.dumps(model)
    assert len(saved) < 1.2 * bytes_of_square
    grown = pickle.loads(saved).partial_fit(X, y)
    twice = Network(n_centers=200).fit(X, y).partial_fit(X, y)
    assert_allclose(grown.predict(X, return_std=True), twice.predict(X, return_std=True))
