"""A learned kernel takes a table as it is."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import Network
from numpy.testing import assert_allclose

from slt_estimators import KernelSVC, SRMSearchCV
from slt_estimators._runtime import memory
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
    assert model.kernel_.column_kinds["id"] == "ignored"
    assert model.score(frame, y) > 0.9


@pytest.mark.parametrize(
    "column",
    [[[1, 2]] * 120, [{}] * 120, [np.inf] + [1.0] * 119],
    ids=["lists", "dicts", "infinity"],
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


def test_a_category_of_many_values_is_compared_by_its_code():
    effects = np.random.default_rng(0).normal(size=150)
    which = np.random.default_rng(1).integers(150, size=1200)
    frame = pd.DataFrame({"town": which, "noise": np.cos(np.arange(1200))})
    kernel = LearnedKernel(30, 300, column_kinds={"town": "category"})
    model = Network(kernel=kernel).fit(frame[:900], effects[which[:900]])
    assert model.score(frame[900:], effects[which[900:]]) > 0.95
    assert model.feature_importances_[0] > 0.9
    K = model.kernel_(frame[900:], model.X_fit_)
    assert_allclose(K @ model.dual_coef_ + model.intercept_, model.predict(frame[900:]), atol=1e-6)


def test_dates_give_their_trend_and_cycles_and_text_its_words():
    random = np.random.default_rng(0)
    at = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(20_000, size=700), "h")
    notes = [" ".join(random.choice(["fine", "so", "it", "was", "bad"], 7)) for _ in at]
    frame = pd.DataFrame({"at": at, "note": notes})
    y = at.year + np.cos(at.dayofyear / 58) + (at.hour < 12) + (at.dayofweek > 4)
    y = y.to_numpy() + frame["note"].str.count("bad").to_numpy()
    model = Network(kernel=LearnedKernel(30)).fit(frame[:500], y[:500])
    assert model.score(frame[500:], y[500:]) > 0.85


@pytest.mark.parametrize(
    ("name", "ids"), [("customer_id", np.arange(240)), ("ref", [f"R-{i}" for i in range(240)])]
)
def test_an_id_does_no_harm_even_in_a_sorted_file_with_copies(name, ids):
    X, y = shop()
    order = y.argsort().repeat(2)
    frame = pd.DataFrame(X).iloc[order]
    model = network().fit(frame.assign(**{name: ids}), y[order])
    expected = network().fit(frame.assign(**{name: 0}), y[order]).predict(frame.assign(**{name: 0}))
    assert_allclose(model.predict(frame.assign(**{name: "new"})), expected, atol=1e-6)


def test_a_counter_that_the_model_relies_on_is_named():
    X, y = shop()
    frame = pd.DataFrame({"line": np.arange(120), "noise": X["noise"]})
    with pytest.warns(UserWarning, match="'line' seems to count the rows") as seen:
        network().fit(frame, np.sort(y) + 0.1 * y)
    assert seen[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        Network(kernel=LearnedKernel(15, column_kinds={"line": "number"})).fit(frame, np.sort(y))


@pytest.mark.parametrize("kinds", [{"absent": "text"}, {"size": "float"}, ["size"]])
def test_bad_column_kinds(kinds):
    X, y = shop()
    with pytest.raises(ValueError, match="column_kinds"):
        Network(kernel=LearnedKernel(column_kinds=kinds)).fit(pd.DataFrame(X), y)


def test_a_reused_kernel_checks_the_names_and_the_words():
    X, y = shop()
    frame = pd.DataFrame(X)
    kernel = network().fit(frame, y).kernel_
    with pytest.raises(ValueError, match=r"lacks the columns \['colour'\]"):
        Network(kernel=kernel).fit(frame.rename(columns={"colour": "shade"}), y)
    turned = Network(kernel=kernel).fit(frame.iloc[:, ::-1], y)
    assert_allclose(turned.predict(frame), Network(kernel=kernel).fit(frame, y).predict(frame))
    with pytest.warns(UserWarning, match="'colour' is missing or unknown"):
        Network(kernel=kernel).fit(frame.assign(colour=["x", "y"] * 60), y)


@pytest.mark.parametrize("searched", [False, True])
def test_the_notebook_shows_each_columns_kind_as_text(searched):
    X, y = shop()
    model = SRMSearchCV(network(), {}) if searched else network()
    html = model.fit(pd.DataFrame(X).rename(columns={"colour": "<b>"}), y)._repr_html_()
    assert re.search("Categories</th><td[^>]*>&lt;b&gt;</td>", html)


def test_many_columns_of_words_stay_narrow_and_too_many_rows_are_refused(monkeypatch):
    random = np.random.default_rng(0)
    words = np.char.add("w", random.integers(40, size=(400, 150)).astype(str))
    model = Network(kernel=LearnedKernel(1, 50)).fit(words, random.normal(size=400))
    assert len(model.kernel_.encoder.roles) < 6 * 150
    monkeypatch.setattr(memory, "_free_memory", lambda: 10 * memory.MB)
    with pytest.raises(ValueError, match=r"features of 400 rows needs.*n_centers"):
        model.fit(words, random.normal(size=400))
