"""Exported models, run in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Network, blobs, gaussian, wave
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import slt_estimators.onnx  # noqa: F401
from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelOneClassSVM,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    RegularizationNetworkClassifier,
    SRMSearchCV,
    kernel_ridge,
    kernels,
    svm,
)

LEARNED = kernels.LearnedKernel(8, 100)
COMPOSED = (
    2 * kernels.RBFKernel([1.0, 0.2, 0.5]) * kernels.MaternKernel(0.3, 2.5)
    + kernels.LinearKernel()
    + 1
)
NAMES = ["rbf", "linear", "poly", "cosine", "laplacian", "matern"]


def run(model, X, **options):
    graph = to_onnx(model, X[:1], **options)
    onnx.checker.check_model(graph)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    if isinstance(X, pd.DataFrame):
        doubles = [each.name for each in session.get_inputs() if "double" in each.type]
        X = X.astype(dict.fromkeys(doubles, float))
        return session.run(None, {name: X[[name]].to_numpy() for name in X})
    return session.run(None, {session.get_inputs()[0].name: X})


@pytest.mark.parametrize("n_centers", [None, 10])
@pytest.mark.parametrize(
    "kernel", [*NAMES, kernels.MaternKernel(nu=0.5), COMPOSED, LEARNED], ids=str
)
def test_every_kernel(kernel, n_centers):
    X, y = wave(60, 3)
    model = Network(kernel=kernel, n_centers=n_centers).fit(X, np.c_[y, y**2])
    T = np.r_[X[:5], 2 * wave(50, 3, seed=1)[0]]
    assert_allclose(run(model, T)[0], model.predict(T), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        EpsilonSVR(),
        EpsilonSVR(epsilon=50),
        EpsilonSVR(kernel="sigmoid", gamma=1e-9),
        KernelQuantileRegressor(0.8),
    ],
    ids=str,
)
def test_regressors_in_float32_far_from_the_origin(model):
    X, y = wave(60, 3)
    X = (X + 1000).astype(np.float32)
    (found,) = run(model.fit(sp.csr_array(X), y), X)
    assert found.dtype == np.float32
    assert_allclose(found[:, 0], model.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "classes", [[False, True], [3, 7], ["a", "é", "c", "d"], [1.0, 2.0, 5.0]], ids=str
)
@pytest.mark.parametrize(
    "model",
    [
        KernelSVC(),
        KernelSVC(break_ties=False, decision_function_shape="ovo"),
        KernelSVC(probability=True),
        KernelSVC(probability=True, break_ties=False, n_centers=8),
        KernelSVC(kernel="linear"),
        RegularizationNetworkClassifier(),
        RegularizationNetworkClassifier(probability=True),
    ],
    ids=str,
)
def test_classifiers(model, classes):
    X, y = blobs(120, len(classes))
    model.fit(X, np.array(classes)[y], sample_weight=y != 3)
    T = blobs(200, len(classes), seed=1)[0]
    labels, scores = run(model, T)
    assert_array_equal(labels, model.predict(T))
    assert_allclose(
        scores.squeeze(), getattr(model, "predict_proba", model.decision_function)(T), atol=1e-8
    )


def test_one_class():
    X, T = blobs(100)[0], blobs(100, seed=1)[0]
    model = KernelOneClassSVM().fit(X)
    labels, scores = run(model, T)
    assert_array_equal(labels, model.predict(T))
    assert_allclose(scores[:, 0], model.decision_function(T), atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        SRMSearchCV(make_pipeline(StandardScaler(), KernelSVC(probability=True)), {}),
        make_pipeline(StandardScaler(), SRMSearchCV(KernelSVC(probability=True), {})),
        SRMSearchCV(LogisticRegression(), {"C": [1]}),
    ],
    ids=["around a pipeline", "in a pipeline", "of another model"],
)
def test_a_search(model):
    X, y = blobs(90, 3)
    model.fit(X, y)
    options = {SRMSearchCV: {"zipmap": False}}
    labels, probabilities = run(model, X.astype(np.float32), options=options)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)


def test_a_raw_table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": np.where(random.random(150) < 0.1, np.nan, random.random(150)),
            "colour": pd.Series(random.choice(["red", "blue", None], 150), dtype=object),
            "dose": random.choice([0.1, 0.2, 0.7], 150),
            "count": random.integers(5, size=150),
            "code": pd.Categorical(random.choice([10, 20, 30], 150)),
        }
    )
    y = frame["dose"] + (frame["colour"] == "red") + frame["size"].isna() + (frame["code"] == 20)
    model = Network(kernel=LEARNED).fit(frame, y)
    frame.loc[:3, "colour"] = "green"
    typed = frame.fillna({"colour": ""}).astype(
        {"size": "float32", "dose": "float32", "code": "int64"}
    )
    assert_allclose(run(model, typed)[0][:, 0], model.predict(frame), atol=1e-4)


def test_a_category_of_many_values_in_another_letter_case():
    which = np.random.default_rng(0).integers(60, size=200)
    frame = pd.DataFrame({"town": [f"Town{i}" for i in which], "size": np.cos(np.arange(200))})
    model = Network(kernel=LEARNED).fit(frame, np.sin(which) + frame["size"])
    typed = frame.assign(town=frame["town"].str.upper().astype(object))
    assert_allclose(run(model, typed)[0][:, 0], model.predict(frame), atol=1e-8)


def test_text_is_refused_by_name():
    frame = pd.DataFrame({"note": [f"the {i % 7} of word{i % 5} is {i}" for i in range(60)]})
    kernel = kernels.LearnedKernel(2, column_kinds={"note": "text"})
    with pytest.raises(ValueError, match="'note' is of the kind 'text'"):
        to_onnx(Network(kernel=kernel).fit(frame, np.arange(60)), frame)


@pytest.mark.parametrize(("k", "class_weight"), [(2, None), (4, None), (3, {1: 0})])
def test_logistic(k, class_weight):
    X, y = blobs(90, k)
    model = KernelLogisticRegression(class_weight=class_weight).fit(X, y)
    labels, probabilities = run(model, X)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("machine", [KernelPoissonRegressor, KernelTweedieRegressor])
def test_a_log_link(machine):
    X, y = wave()
    model = machine().fit(X, np.exp(y))
    assert_allclose(run(model, X)[0][:, 0], model.predict(X))


def test_no_tensor_has_the_rows_the_support_vectors_and_the_features():
    X, y = wave(53, 7)
    graph = to_onnx(Network(kernel=kernels.LaplacianKernel() + kernels.RBFKernel()).fit(X, y), X)
    graph.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 11
    inferred = onnx.shape_inference.infer_shapes(graph).graph.value_info
    sizes = [np.prod([d.dim_value for d in each.type.tensor_type.shape.dim]) for each in inferred]
    assert max(sizes) == 11 * 53
    assert {node.domain for node in graph.graph.node} == {""}


@pytest.mark.parametrize(
    "kernel",
    [
        gaussian,
        "chi2",
        "precomputed",
        kernels.MaternKernel(nu=4),
        kernels.MercerKernel(np.sin, [1, 1]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_cannot_be_exported_says_so(kernel):
    X = np.array([[2.0, 1.0], [1.0, 2.0]])
    with pytest.raises(ValueError, match="cannot be exported to ONNX"):
        to_onnx(Network(kernel=kernel).fit(X, [0, 1]), X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", [*svm.__all__, "KernelRidge"])
def test_the_classes_with_scikit_learns_names(name, form):
    X, y = blobs(90, k=3)
    model = getattr(svm, name, kernel_ridge.KernelRidge)().fit(form(X), y)
    assert_allclose(run(model, X + 0.1)[0].ravel(), model.predict(X + 0.1), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear", LEARNED])
def test_a_monotone_model(kernel):
    X, y = wave(120, 3)
    X[:, 2] = X[:, 2] > 0
    model = Network(kernel=kernel, monotonic_cst=[0, 1, 0]).fit(X, y + X[:, 1] * (1 + X[:, 2]))
    T = np.r_[X, 3 * X]
    assert_allclose(run(model, T)[0].ravel(), model.predict(T), atol=1e-6)
