"""Probabilities, reasons and single rows, beside the usual ways to get them.

    python benchmarks/answers.py

A ratio above 1 means that we are faster. Run it on an idle machine. It prints CSV.
"""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
import shap
from catboost import CatBoostClassifier
from family import report
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from speed import best_time

from slt_estimators import KernelLogisticRegression

N_TEST = 4000
GAMMA = 0.01
C = 10


def rows(n: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(n + N_TEST, 20, n_informative=10, flip_y=0.05, random_state=0)


def logistic(n: int, n_centres: int) -> None:
    X, y = rows(n)
    models = {
        "": KernelLogisticRegression(C, gamma=GAMMA, n_centers=n_centres),
        "Nystroem and LogisticRegression": make_pipeline(
            Nystroem(gamma=GAMMA, n_components=n_centres, random_state=0),
            LogisticRegression(C=C, max_iter=1000),
        ),
        "calibrated SVC": CalibratedClassifierCV(SVC(C=C, gamma=GAMMA), ensemble=False),
    }
    seconds = {name: best_time(partial(m.fit, X[:n], y[:n])) for name, m in models.items()}
    losses = {name: log_loss(y[n:], m.predict_proba(X[n:])) for name, m in models.items()}
    for name in list(models)[1:]:
        task = f"Logistic fit beside {name}, {n:,} rows, {n_centres:,} centres"
        report(
            task, seconds[""], seconds[name], f"log loss {losses['']:.3f} and {losses[name]:.3f}"
        )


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


if __name__ == "__main__":
    print("task,ours (s),theirs (s),ratio,answers")
    logistic(10_000, 1000)
    on_a_table()
