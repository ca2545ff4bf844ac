"""A learned kernel takes a table as it is."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import Network
from numpy.testing import assert_allclose

from slt_estimators import KernelSVC, SRMSearchCV
from slt_estimators.kernels import LearnedKernel


def network(**params):
    return Network(kernel=LearnedKernel(15), **params)


def shop(n=120, seed=0):
    """y depends on a word, a flag, a number, and on whether that number is missing."""
    random = np.random.default_rng(seed)
    size = np.where(random.random(n) < 0.2, np.nan, random.random(n))
    columns = {
        "colour": random.choice(["red", "blue", None], n).tolist(),
        "is_new": (random.random(n) < 0.5).tolist(),
        "size": size.tolist(),
        "noise": random.integers(100, size=n).tolist(),
    }
    is_red = np.equal(np.array(columns["colour"]), "red")
    return columns, 1.0 * is_red + columns["is_new"] + np.nan_to_num(2 * size, nan=3)


@pytest.mark.parametrize(
    "container",
    [
        lambda c: pd.DataFrame(c).convert_dtypes(),
        lambda c: pd.DataFrame(c).astype({"colour": "category"}),
        lambda c: pd.DataFrame(c).to_numpy(),
        lambda c: [list(row) for row in zip(*c.values(), strict=True)],
        pl.DataFrame,
        pa.table,
    ],
    ids=["nullable", "category", "objects", "lists", "polars", "pyarrow"],
)
def test_every_container_gives_the_same_model(container):
    (X, y), (T, t) = shop(), shop(seed=1)
    expected = network().fit(pd.DataFrame(X), y).predict(pd.DataFrame(T))
    assert np.std(expected - t) < 0.15
    assert_allclose(network().fit(container(X), y).predict(container(T)), expected, atol=1e-6)


def test_an_unseen_word_a_new_gap_and_a_single_row():
    X, y = shop()
    frame = pd.DataFrame(X)
    model = network().fit(frame, y)
    odd = frame.assign(colour="green", noise=None)
    assert np.corrcoef(model.predict(odd), y)[0, 1] > 0.8
    singly = [model.predict(odd[i : i + 1])[0] for i in range(4)]
    assert_allclose(singly, model.predict(odd)[:4])


def test_thousands_of_distinct_words_give_few_features():
    X, y = shop(3000)
    frame = pd.DataFrame(X).assign(id=[f"row {i}" for i in range(3000)], town=np.arange(3000) % 900)
    frame["town"] = "town " + frame["town"].astype(str)
    model = Network(kernel=LearnedKernel(10, 100), n_centers=100).fit(frame, y)
    assert len(model.kernel_.encoder.columns) < 50
    assert model.score(frame, y) > 0.9


@pytest.mark.parametrize(
    "column",
    [pd.date_range("2020-01-01", periods=120), [[1, 2]] * 120, [{}] * 120, [np.inf] + [1.0] * 119],
    ids=["dates", "lists", "dicts", "infinity"],
)
def test_a_column_that_cannot_be_used_is_named(column):
    X, y = shop()
    with pytest.raises(ValueError, match="Column 'odd'"):
        network().fit(pd.DataFrame(X).assign(odd=column), y)


def test_words_in_a_column_of_numbers_are_named_at_prediction():
    X, y = shop()
    with pytest.raises(ValueError, match="Column 'size'"):
        network().fit(pd.DataFrame(X), y).predict(pd.DataFrame(X).assign(size="large"))


def test_sparse_rows_and_sums_are_refused():
    with pytest.raises(ValueError, match="dense table"):
        network().fit(sp.eye_array(4).tocsr(), range(4))
    with pytest.raises(ValueError, match="sum or a product"):
        Network(kernel=2 * LearnedKernel()).fit(np.eye(4), range(4))


@pytest.mark.parametrize(
    "X",
    [
        np.ones((20, 2)),
        np.full((20, 2), np.nan),
        np.array([[f"w{i}"] for i in range(20)]),
        np.ones((1, 2)),
    ],
    ids=["constant", "missing", "all distinct words", "one row"],
)
def test_a_table_that_says_nothing_gives_the_mean(X):
    y = np.arange(len(X), dtype=float)
    model = network().fit(X, y)
    assert_allclose(model.predict(X), y.mean(), atol=1e-6)
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_search_on_a_raw_table_with_copied_rows_and_three_classes():
    X, y = shop()
    frame = pd.concat([pd.DataFrame(X)] * 2)
    labels = np.tile(np.digitize(y, [1.5, 3]), 2)
    search = SRMSearchCV(KernelSVC(kernel=LearnedKernel(15), probability=True)).fit(frame, labels)
    T, t = shop(300, seed=1)
    assert search.score(pd.DataFrame(T), np.digitize(t, [1.5, 3])) > 0.88


@pytest.mark.parametrize("repeats", [30, 10**7])
def test_repeats_among_few_categories_are_evidence(repeats):
    frame = pd.DataFrame({"kind": list("abcd")})
    model = KernelSVC(kernel=LearnedKernel(10, 120)).fit(frame, [0, 1, 1, 1], repeats)
    assert model.predict(frame).tolist() == [0, 1, 1, 1]
    found = Network(kernel=LearnedKernel(10, 120)).fit(frame, [0, 3, 1, 1], repeats).predict(frame)
    assert_allclose(found, [0, 3, 1, 1], atol=0.05)


def test_copies_of_measured_rows_are_not():
    X, y = shop()
    once = network().fit(pd.DataFrame(X), y)
    thrice = network().fit(pd.concat([pd.DataFrame(X)] * 3), np.tile(y, 3))
    assert_allclose(thrice.predict(pd.DataFrame(X)), once.predict(pd.DataFrame(X)), atol=1e-6)
