"""The one-class SVM and the network classifier beside scikit-learn, and ``return_std``.

    python benchmarks/family.py

A ratio above 1 means that we are faster. Run it on an idle machine. It prints CSV.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from datasets import embeddings
from sklearn.datasets import make_classification
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.svm import SVC, OneClassSVM
from speed import best_time

from slt_estimators import (
    KernelOneClassSVM,
    RegularizationNetworkClassifier,
    RegularizationNetworkRegressor,
)


def report(task: str, ours: float, theirs: float, agreement: str) -> None:
    print(f'"{task}",{ours:.3g},{theirs:.3g},{theirs / ours:.1f},"{agreement}"', flush=True)


def one_class() -> None:
    for n, width, nu in ((10_000, 10, 0.05), (10_000, 50, 0.5), (30_000, 20, 0.1)):
        X = make_classification(n + 2000, width, n_informative=8, random_state=0)[0]
        models = [make(nu=nu, cache_size=1024) for make in (KernelOneClassSVM, OneClassSVM)]
        seconds = [best_time(partial(model.fit, X[:n])) for model in models]
        same = np.mean(models[0].predict(X[n:]) == models[1].predict(X[n:]))
        task = f"Fit beside OneClassSVM, {n:,} by {width}, nu={nu}"
        report(task, *seconds, f"{same:.1%} equal labels")


def many_classes() -> None:
    work = embeddings("", 500, 4, 128, 1.2, {})
    models = [RegularizationNetworkClassifier(), SVC(cache_size=1024)]
    fits = [best_time(partial(model.fit, work.X, work.y)) for model in models]
    predictions = [best_time(partial(model.predict, work.X_test)) for model in models]
    scores = "accuracy {:.3f} and {:.3f}".format(
        *(m.score(work.X_test, work.y_test) for m in models)
    )
    report("Fit beside SVC, 500 classes of 4 rows", *fits, scores)
    report("Predict beside SVC, 2,000 rows", *predictions, scores)


def one_rows_spread() -> None:
    X = np.random.default_rng(0).normal(size=(2000, 8))
    models = [
        RegularizationNetworkRegressor(0.1, gamma=0.125),
        GaussianProcessRegressor(RBF(2.0), alpha=0.1, optimizer=None),
    ]
    calls = [partial(model.fit(X, X[:, 0]).predict, X[:1], return_std=True) for model in models]
    task = "return_std of one row beside GaussianProcessRegressor, 2,000 rows"
    report(task, *map(best_time, calls), "")


if __name__ == "__main__":
    print("task,ours (s),scikit-learn (s),ratio,answers")
    one_class()
    many_classes()
    one_rows_spread()
