"""Changes to the input that must not change the model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import MACHINES, blobs, data_for, gaussian, output
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from slt_estimators import KernelSVC, SRMSearchCV

machines, seeds = st.sampled_from(list(MACHINES.values())), st.integers(0, 10**6)
options = st.sampled_from(
    [
        {},
        {"kernel": "linear"},
        {"kernel": "poly"},
        {"n_centers": 12},
        {"fit_intercept": False},
        {"lam": 0.01},
    ]
)


def fitted(make, options, *data):
    return make(tol=1e-9, **options).fit(*data)


@given(machines, options, seeds)
def test_row_order(make, options, seed):
    X, y = data_for(make, 40, seed, k=3)
    order = np.random.default_rng(seed).permutation(40)
    a, b = fitted(make, options, X, y), fitted(make, options, X[order], y[order])
    assert_allclose(output(a, X), output(b, X), atol=1e-6)


@given(machines, options, seeds)
def test_weights_equal_repeats(make, options, seed):
    X, y = data_for(make, 40, seed, k=3)
    weight = np.r_[1, 1, 1, np.random.default_rng(seed).integers(4, size=37)]
    a, b = (
        fitted(make, options, X, y, weight),
        fitted(make, options, X.repeat(weight, 0), y.repeat(weight)),
    )
    assert_allclose(output(a, X), output(b, X), atol=1e-6)
    assert_allclose(a.objective_, b.objective_, rtol=1e-6)
    if hasattr(a, "support_vectors_"):
        assert_array_equal(X[a.support_], a.support_vectors_)
        assert weight[a.support_].all()


@given(machines, options, seeds)
def test_sparse_equals_dense(make, options, seed):
    X, y = blobs(50, 2, 40, seed=seed)
    X[abs(X) < 1.3] = 0
    a, b = fitted(make, options, X, y), fitted(make, options, sp.csc_matrix(X), y)
    for queries in (X, sp.csr_array(X), X[:1], sp.csr_array(X[:1])):
        assert_allclose(output(a, queries), output(b, queries), atol=1e-6)


@given(machines, st.sampled_from(["rbf", "linear", "matern", "laplacian"]), seeds)
def test_shift_of_the_features(make, kernel, seed):
    X, y = data_for(make, 40, seed)
    X, options = np.round(X * 256) / 256, {"kernel": kernel, "gamma": "variance"}
    far = X + np.array([1e9, -3e4, 0])
    a, b = fitted(make, options, X, y), fitted(make, options, far, y)
    assert_allclose(output(a, X), output(b, far), atol=1e-5)


@given(seeds, st.permutations(["cat", "dog", "eel"]))
def test_label_names(seed, names):
    X, y = blobs(45, 3, seed=seed)
    a, b = fitted(KernelSVC, {}, X, y), fitted(KernelSVC, {}, X, np.array(names)[y])
    assert_array_equal(np.array(names)[a.predict(X)], b.predict(X))


def untidy_csr(X):
    """Each entry twice, in halves, with falling 64-bit column indices."""
    n, d = X.shape
    matrix = sp.csr_array(X.shape)
    matrix.data = np.tile(X[:, ::-1] / 2, 2).ravel()
    matrix.indices = np.tile(np.arange(d, dtype=np.int64)[::-1], 2 * n)
    matrix.indptr = np.arange(n + 1, dtype=np.int64) * 2 * d
    return matrix


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = [
    np.ndarray.tolist,
    np.asfortranarray,
    read_only,
    untidy_csr,
    lambda X: X.repeat(2, axis=1)[:, ::2],
    lambda X: pd.DataFrame(X).astype("Int64"),
    lambda X: pd.DataFrame(X, columns=list("abc")).astype({"a": "Float32", "b": "int8"}),
    lambda X: pl.DataFrame(X, schema=list("abc"), orient="row"),
    *[lambda X, t=t: X.astype(t) for t in ("f2", "f4", ">f8", ">i4", "i1", "u1", object)],
    *[
        lambda X, f=f: sp.csr_matrix(X.astype("i1")).asformat(f)
        for f in ("coo", "csc", "bsr", "lil", "dok")
    ],
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear"}, {"n_centers": 9}, {"kernel": "laplacian"}]
)
def test_containers(make, form, options):
    X, y = blobs(40)
    X = np.round(20 * X + 60).clip(0, 127)
    expected = output(fitted(make, options, X, y), X)
    assert_allclose(output(fitted(make, options, form(X), y), form(X)), expected, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_containers_in_a_search(form):
    X, y = blobs(40)
    X, search = (
        np.round(20 * X + 60).clip(0, 127),
        SRMSearchCV(None, {"C": [1, 4]}, cv=2, validation_fraction=0.2),
    )
    expected = output(search.fit(X, y), X)
    assert_allclose(output(search.fit(form(X), y), form(X)), expected, atol=1e-6)


def test_boolean_features(make_any):
    X, y = blobs(40, d=6)
    assert_allclose(
        output(make_any().fit(X > 0, y), X > 0), output(make_any().fit(1.0 * (X > 0), y), X > 0)
    )


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda y: y.astype(bool),
        lambda y: y.astype(object),
        lambda y: y[:, None],
        lambda y: pd.Series(y).astype("Int64"),
        lambda y: pd.Series(y).astype("boolean"),
        lambda y: pd.Series(y).astype("category"),
        lambda y: pd.DataFrame({"y": y}),
        pl.Series,
    ],
)
def test_forms_of_y(make, form):
    X, y = blobs(40)
    for model in (make(), SRMSearchCV(make(), {"gamma": [0.1, 1]})):
        expected = model.fit(X, y).predict(X)
        assert_allclose(model.fit(X, form(y)).predict(X), expected)


@pytest.mark.parametrize("dtype", ["string", "category", object])
def test_string_labels(dtype):
    X, y = blobs(40, distance=5)
    names = np.array(["no", "yes"])[y]
    assert_array_equal(KernelSVC().fit(X, pd.Series(names, dtype=dtype)).predict(X), names)


@pytest.mark.parametrize("form", [np.array, untidy_csr])
@pytest.mark.parametrize("options", [{}, {"n_centers": 9}, {"kernel": "linear"}])
def test_callers_data_is_neither_changed_nor_kept(make, form, options):
    X, y = blobs(40)
    given, labels, weight = form(X), y.copy(), np.ones(40)
    values = given.data if sp.issparse(given) else given
    before, model = values.copy(), make(**options).fit(given, labels, weight)
    expected = output(model, X)
    assert_array_equal(values, before)
    values[...], labels[...], weight[...] = 0, 0, 0
    assert_array_equal(output(model, X), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("dead", [0, 2])
def test_class_of_zero_weight(kernel, probability, dead):
    X, y = blobs(90, 3)
    X, live = gaussian(X, X) if kernel == "precomputed" else X, y != dead
    options = {"kernel": kernel, "gamma": 0.5, "probability": probability}
    a = fitted(KernelSVC, options | {"class_weight": "balanced"}, X, y, 1.0 * live)
    b = fitted(KernelSVC, options | {"class_weight": {dead: 0}}, X, y)
    kept = X[:, live] if kernel == "precomputed" else X
    expected = fitted(KernelSVC, options, kept[live], y[live]).predict(kept)
    for model in (a, b):
        assert_array_equal(model.classes_, [0, 1, 2])
        assert_array_equal(model.predict(X), expected)
    assert b.training_error_ == pytest.approx(np.mean(expected != y))
