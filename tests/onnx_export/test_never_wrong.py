"""A graph equals its model inside wrappers, under options and on untidy tables, or is refused."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Network, blobs, wave
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import slt_estimators.onnx  # noqa: F401
from slt_estimators import (
    CertifiedThresholdClassifier,
    EpsilonSVR,
    KernelLogisticRegression,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
)
from slt_estimators.kernels import LearnedKernel

LOGISTIC = SRMSearchCV(KernelLogisticRegression(), {"C": [1]})
NETWORK = SRMSearchCV(Network(), {"alpha": [1]})


def run(model, X, sample=None, **options):
    graph = to_onnx(model, X[:1] if sample is None else sample, options=options or None)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    if not isinstance(X, pd.DataFrame):
        return session.run(None, {"X": X})
    feed = {}
    for each in session.get_inputs():
        cells, kind = X[[each.name]].astype(object), each.type[7:-1].replace("float", "float32")
        feed[each.name] = cells.fillna("").to_numpy() if kind == "string" else cells.to_numpy(kind)
    return session.run(None, feed)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(KernelSVC(), cv=2),
        CalibratedClassifierCV(KernelSVC(probability=True), cv=2),
        CalibratedClassifierCV(RegularizationNetworkClassifier(), cv=2),
        CalibratedClassifierCV(LOGISTIC, cv=2),
        BaggingClassifier(LOGISTIC, 2, random_state=0),
        BaggingClassifier(KernelSVC(probability=True), 3, random_state=0),
        OneVsRestClassifier(KernelLogisticRegression()),
        VotingClassifier(
            [("a", LOGISTIC), ("b", LogisticRegression())], voting="soft", flatten_transform=False
        ),
    ],
    ids=range(8),
)
def test_classifiers_inside_wrappers(model, k):
    X, y = blobs(60, k)
    X = X.astype(np.float32)
    probabilities = run(model.fit(X, y), X, zipmap=False)[1]
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        VotingRegressor([("a", NETWORK), ("b", Ridge())]),
        VotingRegressor([("a", SRMSearchCV(make_pipeline(StandardScaler(), EpsilonSVR()), {}))]),
        BaggingRegressor(NETWORK, 2, random_state=0),
        MultiOutputRegressor(NETWORK),
    ],
    ids=range(4),
)
def test_searches_inside_wrappers(model):
    X, y = wave(60)
    X = X.astype(np.float32)
    model.fit(X, np.c_[y, -y] if isinstance(model, MultiOutputRegressor) else y)
    assert_allclose(run(model, X)[0].ravel(), model.predict(X).ravel(), atol=1e-4)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("model", [KernelSVC(probability=True), LOGISTIC], ids=range(2))
def test_the_options(model, k):
    X, y = blobs(60, k)
    X = X.astype(np.float32)
    model.fit(X, np.array(list("abc"))[y])
    scores = run(model, X, raw_scores=True)[1]
    assert_allclose(scores[:, 1] if k == 2 else scores, model.decision_function(X), atol=1e-4)
    assert_array_equal(model.classes_[run(model, X, nocl=True)[0]], model.predict(X))
    assert_array_equal(run(model, X, output_class_labels=True)[2], model.classes_)
    named = pd.DataFrame(run(model, X, zipmap=True)[1])
    assert_allclose(named[model.classes_], model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "matern"])
def test_gross_training_values(kernel):
    X, y = wave(60)
    X[:2, 0] = 1e10, 1e10 + 1
    model = Network(kernel=kernel, gamma=0.3).fit(X, y)
    assert_allclose(run(model, X)[0][:, 0], model.predict(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_generated_tables_with_gaps_in_any_column_order(seed):
    random = np.random.default_rng(seed)
    n = 150
    makers = [
        lambda: random.normal(size=n).astype(np.float32),
        lambda: random.integers(9, size=n),
        lambda: random.random(n) < 0.4,
        lambda: pd.Categorical(random.random(n) < 0.4),
        lambda: pd.Categorical(random.integers(60, size=n)),
        lambda: random.choice(["red", "green", None], n),
        lambda: [f"w{i}" for i in random.integers(50, size=n)],
    ]
    X = pd.DataFrame({f"c{j}": makers[j]() for j in random.permutation(7)[:5]})
    y = sum(pd.factorize(X[name], sort=True)[0] % 3 for name in X)
    make = [Network, EpsilonSVR][seed % 2]
    model = make(kernel=LearnedKernel(5, 100), n_centers=[None, 20, "auto"][seed % 3]).fit(X, y)
    gapped = X.astype(object).mask(random.random(X.shape) < 0.1, np.nan)
    (found,) = run(model, gapped, X[random.permutation(X.columns)].dropna()[:1])
    assert_allclose(found[:, 0], model.predict(gapped), atol=1e-4)


def test_a_table_of_words_is_no_larger_than_three_pickles():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {f"c{k}": [f"w{i}" for i in random.integers(k, size=2000)] for k in (9, 30, 300)}
    )
    model = Network(kernel=LearnedKernel(1, 50)).fit(X, random.normal(size=2000))
    assert to_onnx(model, X[:1]).ByteSize() < 3 * len(pickle.dumps(model))


def test_blanks_are_gaps_and_what_would_be_wrong_is_refused():
    X = pd.DataFrame({"word": ["a", "", None] * 20, "size": np.arange(60.0) % 7})
    model = Network(kernel=LearnedKernel(1)).fit(X, np.arange(60) % 3)
    assert_allclose(run(model, X)[0][:, 0], model.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="bagged"):
        to_onnx(BaggingClassifier(KernelSVC(), 2).fit(*blobs()), blobs()[0])
    with pytest.raises(ValueError, match="fitted on the columns"):
        to_onnx(model, X[:1].rename(columns={"word": "other"}))


@pytest.mark.parametrize("probability", [False, True])
def test_a_pipeline_gives_a_tensor(probability):
    X, y = blobs(60, 3)
    model = make_pipeline(StandardScaler(), KernelSVC(probability=probability)).fit(X, y)
    assert run(model, X.astype(np.float32))[1].shape == (60, 3)


def test_names_with_punctuation_booleans_with_missing_values_and_dates():
    random = np.random.default_rng(0)
    seconds = random.integers(-(10**8), 10**8, 200).astype(float)
    seconds[:5] = np.nan
    paid = pd.Series(random.choice([True, False, None], 200), dtype=object)
    X = pd.DataFrame({"paid?": paid, "Seen (local)": pd.to_datetime(seconds, unit="s"), "2.0": 1.0})
    X = X.astype({"Seen (local)": "datetime64[s]"})
    X.loc[5, "Seen (local)"], seconds[5] = np.datetime64("9999-12-31"), 253402214400
    y = X["Seen (local)"].dt.dayofweek.fillna(0) + paid.isna()
    model = Network(kernel=LearnedKernel(5)).fit(X, y)
    served = X.assign(**{"Seen (local)": seconds, "paid?": paid.astype(float)})
    for sample in (served[:1], X[7:8].astype({"Seen (local)": str})):
        assert_allclose(run(model, served, sample)[0][:, 0], model.predict(X), atol=1e-6)


@pytest.mark.parametrize("dtype", [bool, str])
def test_a_map_of_probabilities_from_float64(dtype):
    X, y = blobs()
    model = KernelLogisticRegression().fit(X, y.astype(dtype))
    labels, maps = run(model, X, zipmap=True)
    assert_array_equal(np.array(labels).astype(dtype), model.predict(X))
    assert_allclose(pd.DataFrame(maps).sort_index(axis=1), model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear", "cosine"])
def test_a_wide_sparse_model_takes_the_size_of_its_nonzeros(kernel):
    X = sp.random(60, 20_000, 0.001, format="csr", random_state=0)
    model = EpsilonSVR(kernel=kernel, gamma=0.1, epsilon=0).fit(X, np.arange(60) % 3)
    queries = (X[:6] + X[6:12]).toarray()
    assert_allclose(run(model, queries)[0][:, 0], model.predict(queries), atol=1e-9)
    assert to_onnx(model, queries[:1]).ByteSize() < 50 * X.nnz


@pytest.mark.parametrize(
    ("estimator", "options", "k"),
    [
        (KernelSVC(), {"pos_label": "0"}, 2),
        (make_pipeline(StandardScaler(), KernelSVC(probability=True)), {"metric": "precision"}, 2),
        (LOGISTIC, {"metric": "specificity"}, 2),
        (KernelSVC(), {"metric": "accuracy"}, 2),
        (KernelLogisticRegression(), {"metric": "accuracy"}, 3),
    ],
)
def test_a_certified_threshold(estimator, options, k):
    (X, y), (T, _) = blobs(600, k), blobs(300, k, seed=1)
    model = CertifiedThresholdClassifier(estimator, **options).fit(X, y.astype(str))
    labels, second = run(model, T)
    assert_array_equal(labels, model.predict(T))
    respond = getattr(model, "decision_function", model.accepts)
    assert_allclose(second.ravel(), respond(T), atol=1e-6)


def test_a_threshold_around_another_model_is_refused():
    X, y = blobs(300)
    with pytest.raises(ValueError, match="LogisticRegression"):
        to_onnx(CertifiedThresholdClassifier(LogisticRegression(), at_least=0.6).fit(X, y), X)
