"""Write the stored models of a new format: ``python tests/saved/make.py``.

Run it with the oldest supported scikit-learn. Files of released formats are never rewritten.
"""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import skops.io
from sklearn.metrics.pairwise import rbf_kernel

from slt_estimators import (
    CertifiedThresholdClassifier,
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
from slt_estimators import RegularizationNetworkRegressor as Network
from slt_estimators._state import FORMAT_VERSION


def untidy_table():
    """Numbers with an outlier and gaps, a flag, a constant, and words that are rare or missing."""
    random = np.random.default_rng(0)
    size = random.lognormal(size=90)
    words = random.choice(["a", "A", "b", "", None, "7"], 90)
    y = np.log(size) + (words == "a")
    words[:2] = ["rare", "rarer"]
    table = np.column_stack([size.astype(object), words, size > 1, np.ones(90), size.round()])
    table[:3, 0] = [9999, None, "?"]
    return table, y


def mixed_table(n):
    """A number, times with a zone, day-first dates, text, an ID, and a category of many values."""
    random = np.random.default_rng(0)
    size = random.random(n)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(20_000, size=n), "h")
    words = ["red", "green", "blue", "large", "small", "old", "new", "cheap", "heavy", "light"]
    texts = [" ".join(random.choice(words, 4)) for _ in range(n)]
    columns = [
        size,
        times.strftime("%Y-%m-%dT%H:%M+02:00"),
        times.strftime("%d/%m/%Y"),
        texts,
        [f"order-{i}" for i in range(n)],
        [f"shop{i}" for i in random.integers(40, size=n)],
    ]
    table = np.array(list(zip(*map(list, columns), strict=True)), dtype=object)
    table[[0, 1, 2], [0, 1, 3]] = None
    y = np.sin(40 * size) + (times.hour > 12) + ["red" in text for text in texts]
    return table, y


def cases_with_leaves():
    """A small ``cache_size`` makes a few hundred rows too many for an exact fit."""
    X = np.random.default_rng(0).random((300, 2))
    y = np.sin(25 * X[:, 0]) * np.cos(9 * X[:, 1])
    gentle = np.sin(6 * X[:, 0]) * np.cos(4 * X[:, 1])
    shades = np.array(["dark", "light", None])[np.arange(len(X)) % 3]
    table = np.column_stack([X.astype(object), shades])
    auto = {"n_centers": "auto", "cache_size": 0.05}
    rough = {"kernel": "laplacian", "gamma": 3, **auto}
    return {
        "leaves": (Network(0.1, **rough), sp.csr_array(X), y),
        "leaves_softmax": (KernelLogisticRegression(10, **rough), X, np.digitize(y, [-0.3, 0.3])),
        "leaves_learned": (Network(kernel=kernels.LearnedKernel(20), **auto), table, gentle),
    }


def cases_with_class_weights(probability=True):
    X = np.random.default_rng(0).random((60, 2))
    labels = np.digitize(X[:, 0] + 0.3 * np.sin(40 * X[:, 1]), [0.6, 0.9])
    options = {"class_weight": "balanced", "probability": probability}
    return {
        f"{make.__name__}_{len(set(y))}_{probability}": (make(**options), X, y)
        for make in (KernelSVC, RegularizationNetworkClassifier)
        for y in (labels, labels > 1)
    }


def fitted_models():
    """Return small models of every layout, each with the rows that it was fitted on."""
    X = np.random.default_rng(0).random((24, 2))
    labels, y = np.array(list("abc"))[(3 * X[:, 0]).astype(int)], np.sin(4 * X[:, 0])
    left_out = ("learned", "mercer", "sigmoid")
    names = [name for name in kernels.available_kernels() if name not in left_out]
    table = np.column_stack([X.astype(object), np.array(["u", "v", None])[np.arange(24) % 3]])
    table[0, 1] = None
    untidy, untidy_y = untidy_table()
    mixed, mixed_y = mixed_table(120)
    days = np.datetime_as_string(np.arange(0, 800, 20).astype("M8[D]"))[:, None]
    composed = 2 * kernels.SigmoidKernel(0.01) * kernels.RBFKernel([1.0, 2.0])
    composed += sum(map(kernels.get_kernel, names[1:]), kernels.get_kernel(names[0]))
    cases = {
        "svc": (KernelSVC(probability=True), X, labels),
        "svc_linear": (KernelSVC(kernel="linear"), X, labels),
        "svc_centres": (KernelSVC(n_centers=6), X, labels),
        "svr_composed": (EpsilonSVR(kernel=composed), X, np.c_[y, -y]),
        "svr_sparse": (EpsilonSVR(), sp.csr_array(X), y),
        "svr_precomputed": (EpsilonSVR(kernel="precomputed"), X @ X.T, y),
        **{name: (getattr(svm, name)(), sp.csr_array(X), y > 0.5) for name in svm.__all__},
        "KernelRidge": (kernel_ridge.KernelRidge(), X, y[:, None]),
        "network": (Network(0.1), X, y),
        "network_centres": (Network(n_centers=6), X, y),
        "search": (
            SRMSearchCV(None, {"C": [1, 8], "kernel": ["rbf"]}, validation_fraction=0.4),
            X,
            labels,
        ),
        "search_automatic": (SRMSearchCV(EpsilonSVR()), X, y),
        "search_intervals": (
            SRMSearchCV(Network(), {"alpha": [0.1]}, validation_fraction=0.4),
            X,
            y,
        ),
        "network_classifier": (RegularizationNetworkClassifier(probability=True), X, labels),
        "quantile": (KernelQuantileRegressor(0.8), X, y),
        "logistic": (KernelLogisticRegression(), X, labels),
        "poisson": (KernelPoissonRegressor(n_centers=6), X, y + 1),
        "tweedie": (KernelTweedieRegressor(kernel=kernels.LearnedKernel(5)), X, y + 1),
        **cases_with_class_weights(),
        "logistic_learned": (KernelLogisticRegression(kernel=kernels.LearnedKernel(5)), X, labels),
        "threshold": (CertifiedThresholdClassifier(KernelSVC(), at_least=0.1), X, labels == "a"),
        "one_class": (KernelOneClassSVM(), X, None),
        "learned": (Network(kernel=kernels.LearnedKernel(5)), table, y),
        "learned_search": (
            SRMSearchCV(Network(kernel=kernels.LearnedKernel(5)), validation_fraction=0.3),
            untidy,
            untidy_y,
        ),
        "function": (EpsilonSVR(kernel=rbf_kernel), X, y),
        "frame": (EpsilonSVR(kernel=rbf_kernel), pd.DataFrame(X, columns=["a", "b"]), y),
        "pairwise": (Network(kernel=kernels.PairwiseKernel(np.dot)), X, y),
        "mercer": (Network(kernel=kernels.MercerKernel(np.cos, [1.0, 0.5])), X, y),
        "all_readers": (Network(kernel=kernels.LearnedKernel(5)), mixed, mixed_y),
        "all_readers_svc": (KernelSVC(kernel=kernels.LearnedKernel(5)), mixed, mixed_y > 1),
        "monotone": (Network(kernel=kernels.LearnedKernel(5), monotonic_cst={0: 1}), table, y),
        "subgroups": (
            SRMSearchCV(
                Network(kernel="poly"), {"alpha": [1]}, validation_fraction=0.6, subgroups=0
            ),
            np.c_[np.arange(90) % 2, untidy_y],
            np.sin(untidy_y),
        ),
        "trend": (Network(kernel=kernels.LearnedKernel(5)), days, np.arange(40) + y[:1]),
        **cases_with_leaves(),
    }
    return {name: (model.fit(rows, target), rows) for name, (model, rows, target) in cases.items()}


def describe(model, X):
    """Return numbers from everything that a fitted model can do."""
    found = [getattr(model, "decision_function", model.predict)(X)]
    if getattr(model, "class_weight", None):
        found += [model.predict(X), model.predict_proba(X)]
    if type(model) is Network:
        found.append(model.predict(X, return_std=True)[1])
    if hasattr(model, "partial_fit"):
        found.append(copy.deepcopy(model).partial_fit(X, X[:, 1]).predict(X))
    if getattr(model, "subgroups", None) is not None:
        found.append(model.contributions(X[:2]))
    if getattr(model, "set_is_certified_", False):
        found.append(model.predict_set(X, 0.5, per_class=False))
    if getattr(model, "interval_is_certified_", False):
        found.append(model.predict_interval(X, 0.5))
    elif isinstance(model, SRMSearchCV):
        found += [
            model.risk_bound_.upper,
            model.cv_results_["param_C"].data,
            len(str(model.risk_bound_)) > 0,
        ]
    return np.concatenate([np.ravel(each) for each in found])


if __name__ == "__main__":
    stored = {name: (m, X, describe(m, X)) for name, (m, X) in fitted_models().items()}
    stem = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    with stem.with_suffix(".pickle").open("xb") as file:
        pickle.dump(stored, file)
    del stored["frame"]  # skops does not save a DataFrame, which its kernel holds
    skops.io.dump(stored, stem.with_suffix(".skops"), compression=8)
