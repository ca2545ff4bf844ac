"""Probabilities, reasons and single rows, beside the usual ways to get them.

    python benchmarks/answers.py

A ratio above 1 means that we are faster. Run it on an idle machine. It prints CSV.
"""

from __future__ import annotations

import time
from functools import partial

import numpy as np
import pandas as pd
import shap
from catboost import CatBoostClassifier
from family import report
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from speed import best_time

from slt_estimators import KernelLogisticRegression, SRMSearchCV, table_models

N_TEST = 4000
GAMMA = 0.01
C = 10
CENTRES = (300, 400, 500, 600, 700, 850, 1000, 1400, 2000)


def rows(n: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(n + N_TEST, 20, n_informative=10, flip_y=0.05, random_state=0)


def logistic(n: int) -> None:
    """Match each peer's log loss with the fewest centres that do, or else take the most."""
    X, y = rows(n)

    def test_loss(model: BaseEstimator) -> float:
        return log_loss(y[n:], model.fit(X[:n], y[:n]).predict_proba(X[n:]))

    peers = {
        f"Nystroem({count}) and LogisticRegression": make_pipeline(
            Nystroem(gamma=GAMMA, n_components=count, random_state=0),
            LogisticRegression(C=C, max_iter=1000),
        )
        for count in (500, 1000, 2000)
    }
    peers["calibrated SVC"] = CalibratedClassifierCV(SVC(C=C, gamma=GAMMA), ensemble=False)
    ladder = [KernelLogisticRegression(C, gamma=GAMMA, n_centers=count) for count in CENTRES]
    losses = {model: test_loss(model) for model in ladder}
    for name, peer in peers.items():
        goal = test_loss(peer)
        ours = next((model for model in ladder if losses[model] <= goal), ladder[-1])
        seconds = (best_time(partial(model.fit, X[:n], y[:n])) for model in (ours, peer))
        task = f"Logistic fit of {n:,} rows on {ours.n_centers:,} centres, beside {name}"
        report(task, *seconds, f"log loss {losses[ours]:.3f} and {goal:.3f}")


def on_a_table() -> None:
    X, y = rows(0)
    table = pd.DataFrame(X).rename(columns=str)
    model = KernelLogisticRegression(kernel="learned").fit(X, y)
    explainer = shap.KernelExplainer(model.decision_function, X[:64])
    calls = (
        partial(model.contributions, X[:10]),
        partial(explainer.shap_values, X[:10], silent=True),
    )
    likeness = np.corrcoef(calls[0]()[:, :-1].ravel(), calls[1]().ravel())[0, 1]
    task = "Contributions of 10 rows beside KernelExplainer, 4,000 by 20"
    report(task, *map(best_time, calls), f"correlation {likeness:.2f}")

    words = list(table.columns[:4])
    table[words] = table[words].round().astype(str)
    peer = CatBoostClassifier(cat_features=words, verbose=0, allow_writing_files=False)
    calls = (partial(each.fit(table, y).predict, table[:1]) for each in (model, peer))
    report("One row of a table beside CatBoost, 4,000 by 20", *map(best_time, calls), "")


def of_a_blend() -> None:
    X, y = rows(0)
    blend = SRMSearchCV(table_models("classification"), blend=True).fit(X[:2000], y[:2000])
    explainer = shap.PermutationExplainer(blend.decision_function, X[:100], seed=0)
    began = time.perf_counter()
    ours = blend.contributions(X[-20:])[:, :-1]
    seconds = time.perf_counter() - began
    began = time.perf_counter()
    theirs = explainer(X[-20:], silent=True).values
    difference = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    task = "Contributions of 20 rows of a blend beside PermutationExplainer, 2,000 by 20"
    report(task, seconds, time.perf_counter() - began, f"{difference:.0%} apart")


if __name__ == "__main__":
    print("task,ours (s),theirs (s),ratio,answers")
    logistic(10_000)
    on_a_table()
    of_a_blend()
