"""The benchmarks' workloads: generated and bundled data, or a folder of files.

A file is ``NAME.npz`` with arrays ``X`` and ``y``, or ``NAME.svm`` or ``NAME.svm.gz`` in svmlight
format. Names in `SETTINGS` get the settings of the manual's table, and others get defaults.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, normalize

#: For a file: each workload's name, machine, training rows, parameters and positive classes.
SETTINGS: dict[str, list[tuple[str, str, int, dict[str, Any], Any]]] = {
    "spam": [("spam", "svc", 3600, {"C": 10, "gamma": 1 / 57}, None)],
    "letter": [
        ("letter", "svc", 16000, {"C": 10, "gamma": 0.125}, None),
        ("letter_binary", "svc", 16000, {"C": 10, "gamma": 0.125}, list("ABCDEFGHIJKLM")),
    ],
    "shuttle": [("shuttle", "svc", 43500, {"C": 100, "gamma": 0.1}, None)],
    "fashion": [
        ("fashion", "svc", 10000, {"C": 10, "gamma": 0.01}, None),
        ("fashion_binary", "svc", 10000, {"C": 10, "gamma": 0.01}, [2, 6]),
    ],
    "a9a": [("a9a", "svc", 16000, {"C": 1, "gamma": 0.05}, None)],
    "news_sport": [("news", "svc", 1500, {"C": 10, "gamma": 0.5}, None)],
    "kin40k": [
        ("kin40k", "svr", 15000, {"C": 1, "gamma": 0.2}, None),
        ("kin40k_network", "network", 10000, {"alpha": 0.01, "gamma": 0.2}, None),
    ],
    "california": [("california", "svr", 16000, {"C": 10, "gamma": 0.25}, None)],
}


@dataclass(frozen=True)
class Workload:
    name: str
    machine: str
    params: dict[str, Any]
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def workload(
    name: str,
    machine: str,
    X: Any,
    y: np.ndarray,
    n: int,
    params: dict[str, Any],
    scale: bool = True,
) -> Workload:
    """Shuffle, keep up to 4,000 test rows, and standardise on the n training rows."""
    rows = np.random.RandomState(0).permutation(len(y))[: n + 4000]
    X, y = X[rows], y[rows]
    if sp.issparse(X):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    elif scale:
        X = StandardScaler().fit(X[:n]).transform(X)
    if machine != "svc":
        y = (y - y[:n].mean()) / y[:n].std()
    return Workload(name, machine, params, X[:n], y[:n], X[n:], y[n:])


def read(path: Path) -> tuple[Any, np.ndarray]:
    if path.suffix != ".npz":
        return datasets.load_svmlight_file(str(path))
    with np.load(path) as file:
        return file["X"].astype(float), file["y"]


def from_folder(folder: Path, names: list[str]) -> Iterator[Workload]:
    for path in sorted(
        path for end in ("npz", "svm", "svm.gz") for path in folder.glob(f"*.{end}")
    ):
        stem = path.name.partition(".")[0]
        if names and stem not in names:
            continue
        X, y = read(path)
        if stem == "fashion":
            X = X / 255
        elif stem == "news_sport":
            X = TfidfTransformer().fit_transform(X)
        machine = "svr" if y.dtype.kind == "f" and len(np.unique(y)) > 30 else "svc"
        default = [(stem, machine, min(len(y) * 3 // 4, 16000), {}, None)]
        for name, machine, n, params, positive in SETTINGS.get(stem, default):
            target = y if positive is None else np.isin(y, positive)
            yield workload(name, machine, X, target, n, params, scale=stem != "fashion")


def embeddings(
    name: str,
    k: int,
    per_class: int,
    width: int,
    noise: float,
    params: dict[str, object],
    dtype: type = float,
) -> Workload:
    """Unit vectors around one centre for each of k classes, with 2,000 test rows."""
    random = np.random.default_rng(0)
    n = k * per_class
    y = np.arange(n + 2000) % k
    X = random.normal(size=(k, width))[y] + noise * random.normal(size=(len(y), width))
    X = normalize(X).astype(dtype)
    return Workload(name, "svc", params, X[:n], y[:n], X[n:], y[n:])


def shapes() -> Iterator[Workload]:
    """Everyday shapes of data that the real sets lack."""
    noisy = datasets.make_classification(18000, 48, n_informative=16, flip_y=0.12, random_state=1)
    clean = datasets.make_classification(
        12000, 16, n_informative=12, n_clusters_per_class=16, random_state=1
    )
    yield workload("noisy", "svc", *noisy, 14000, {"C": 3, "gamma": 0.025})
    yield workload("small", "svc", *clean, 1000, {})
    yield embeddings("embeddings", 10, 500, 768, 8, {"C": 10}, np.float32)
    yield embeddings("many_classes", 100, 10, 128, 2, {"C": 10})
    yield embeddings("many_classes_linear", 100, 10, 128, 2, {"C": 10, "kernel": "linear"})
    rows = workload("precomputed", "svc", *clean, 8000, {"C": 10, "kernel": "precomputed"})
    yield replace(rows, X=rbf_kernel(rows.X), X_test=rbf_kernel(rows.X_test, rows.X))


def generated() -> Iterator[Workload]:
    clean = datasets.make_classification(9000, 30, n_informative=12, random_state=0)
    noisy = datasets.make_classification(9000, 10, n_informative=5, flip_y=0.3, random_state=0)
    wide = datasets.make_classification(3000, 2000, n_informative=30, random_state=0)
    friedman = datasets.make_friedman1(9000, noise=1.0, random_state=0)
    words = sp.random(4000, 20_000, 0.003, format="csr", random_state=np.random.default_rng(0))
    topic = words @ np.random.default_rng(1).normal(size=20_000) > 0
    digits = datasets.load_digits(return_X_y=True)
    yield workload("polynomial", "svc", *clean, 5000, {"kernel": "poly", "coef0": 1})
    yield workload("linear", "svc", *clean, 5000, {"kernel": "linear"})
    yield workload("noisy_labels", "svc", *noisy, 5000, {"C": 10})
    yield workload("wide", "svc", *wide, 2000, {})
    yield workload("sparse_linear", "svc", words, topic, 3000, {"kernel": "linear"})
    yield workload("friedman", "svr", *friedman, 5000, {"C": 10})
    yield workload("friedman_linear", "svr", *friedman, 5000, {"kernel": "linear"})
    yield workload("friedman_network", "network", *friedman, 5000, {"gamma": 0.1})
    yield workload("digits", "svc", *digits, 1200, {})
    yield workload("digits_linear", "svc", *digits, 1200, {"kernel": "linear"})
    yield workload("digits_150", "svc", *digits, 150, {})
    yield workload("iris", "svc", *datasets.load_iris(return_X_y=True), 140, {})
    yield workload("cancer_150", "svc", *datasets.load_breast_cancer(return_X_y=True), 150, {})
    yield workload("diabetes_150", "svr", *datasets.load_diabetes(return_X_y=True), 150, {})
