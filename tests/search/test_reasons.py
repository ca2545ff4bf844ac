"""A search explains any winner, and a blend can leave Python."""

import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import skops.io
from helpers import Network, onnx_session, to_onnx, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from slt_estimators import KernelLogisticRegression, SRMSearchCV, TableTransformer, kernels

LEARNED = kernels.LearnedKernel(8, 100)


def table(n=200, names=("label", "a b", "a_b")):
    random = np.random.default_rng(0)
    size, count, shade = random.normal(size=n), random.integers(5, size=n), random.random(n)
    X = pd.DataFrame(
        dict(zip(names, [size, count, np.where(shade < 0.4, "dark", "pale")], strict=True))
    )
    return X, size + (shade < 0.4) * count / 2 + 0.2 * random.normal(size=n)


def on_table(model):
    return make_pipeline(TableTransformer(), model)


def blend_for(n_classes):
    X, y = table()
    if not n_classes:
        members = [Network(kernel=LEARNED), on_table(ExtraTreesRegressor(8)), on_table(Ridge())]
    else:
        y = np.array(["low", "mid", "top"])[np.digitize(y, [0, 1][: n_classes - 1])]
        members = [KernelLogisticRegression(kernel=LEARNED), on_table(LogisticRegression())]
        members.append(on_table(ExtraTreesClassifier(8, min_samples_leaf=5, random_state=0)))
    return SRMSearchCV(members, blend=True).fit(X, y), X


def run(model, X):
    session = onnx_session(model, X[:1])
    assert [each.name for each in session.get_inputs()] == list(X)
    types = {"tensor(string)": object, "tensor(double)": float}
    return session.run(
        None, {e.name: X[[e.name]].to_numpy(types[e.type]) for e in session.get_inputs()}
    )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_blend_explains_itself_and_exports(n_classes):
    search, X = blend_for(n_classes)
    answers = search.decision_function(X) if n_classes else search.predict(X)
    parts = search.contributions(X[:6])
    assert parts.shape[:2] == (6, 4)
    assert_allclose(parts.sum(axis=1), answers[:6], atol=1e-9)
    assert_allclose(parts[:, -1] - parts[0, -1], 0, atol=1e-9)
    assert_allclose(search.contributions(X[X.columns[::-1]][4:5])[0], parts[4], atol=1e-9)
    found = run(search, X)
    if n_classes:
        assert_array_equal(found[0], search.predict(X))
    assert_allclose(
        found[-1].squeeze(), search.predict_proba(X) if n_classes else answers, atol=1e-3
    )


class Products(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, :3] > 0).all(axis=1)


def test_sampled_contributions_are_near_the_shapley_values():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    model, rows = Products(), X[:10]

    def mean_given(columns):
        return np.array([model.predict(np.where(columns, row, X)).mean() for row in rows])

    exact = np.zeros((10, 4))
    for order in itertools.permutations(range(4)):
        for place, j in enumerate(order):
            before = np.isin(range(4), order[:place])
            exact[:, j] += mean_given(before | (np.arange(4) == j)) - mean_given(before)
    found = SRMSearchCV(model, {}).fit(X, model.predict(X)).contributions(rows)
    assert abs(found[:, :4] - exact / math.factorial(4)).mean() < 0.08
    assert_allclose(found[:, 3], 0, atol=1e-12)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.astype({"shade": "category"}),
        pd.DataFrame.convert_dtypes,
        lambda X: X.to_numpy(),
        lambda X: X.to_dict("records"),
        lambda X: pl.from_pandas(X),
        pa.Table.from_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_any_container_is_explained_and_saved(form):
    X, y = table(names=("size", "count", "shade"))
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["count"] * 50 + X.index % 7, "D")
    X.loc[::9, "size"] = np.nan
    plain, search = (SRMSearchCV(on_table(Ridge()), {}).fit(each, y) for each in (X, form(X)))
    saved = skops.io.dumps(search)
    search = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_allclose(search.contributions(form(X[:4])), plain.contributions(X[:4]), atol=1e-6)


def test_a_pipeline_that_picks_columns_by_name_and_a_kernel_without_an_exact_method():
    X, y = table()
    steps = make_column_transformer((OneHotEncoder(), ["a_b"]), remainder="passthrough")
    search = SRMSearchCV(make_pipeline(steps, Network(kernel="poly")), {}).fit(X, y)
    parts = search.contributions(X[:20])
    assert_allclose(parts.sum(axis=1), search.predict(X[:20]))
    assert np.corrcoef(parts[:, 0], X["label"][:20])[0, 1] > 0.9


def test_sparse_rows_get_a_reason():
    X, y = wave()
    search = SRMSearchCV(Ridge(), {}).fit(sp.csr_array(X), y)
    with pytest.raises(ValueError, match="dense table"):
        search.contributions(X)


@pytest.mark.parametrize("name", ["label", "variable", "scores", "features"])
def test_a_pipeline_behind_the_transformer_keeps_its_columns_names(name):
    X, y = table(names=(name, "a b", "a_b"))
    model = on_table(Ridge()).fit(X, y)
    assert_allclose(run(model, X)[0].ravel(), model.predict(X), atol=1e-4)


def test_a_member_that_cannot_be_exported_is_named():
    X, y = wave(100, 1)
    members = [Network(), IsotonicRegression(out_of_bounds="clip")]
    blend = SRMSearchCV(members, blend=True).fit(X, y).best_estimator_
    with pytest.raises(ValueError, match="member IsotonicRegression"):
        to_onnx(blend.set_params(weights=None).fit(X, y), X[:1])
