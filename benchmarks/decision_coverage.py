"""How often certified thresholds and prediction sets fail, on simulated, untidy samples.

    python benchmarks/decision_coverage.py [--samples 300]

Each sample has 2,000 rows that are sorted by class, with a rare class and a column of whole numbers
in which 9999 stands for a missing value. A tree's scores are full of ties. The rare class may be
entered four times, or each row may become a group of three that are nearly alike. Or a third column
may give three subgroups, whose classes lie ever closer; the worst subgroup then counts. The truth
is measured on 100,000 more rows. Thresholds ask for 80% at a confidence of 80%, and sets for 90%.
It prints CSV.
"""

from __future__ import annotations

import argparse
import itertools
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import CertifiedThresholdClassifier, KernelLogisticRegression, SRMSearchCV

LEVEL = 0.8
MODELS = {
    "logistic": KernelLogisticRegression(gamma=0.2, n_centers=20),
    "tree": DecisionTreeClassifier(min_samples_leaf=30, random_state=0),
}
ROWS = ("independent", "oversampled", "grouped", "subgroups")
METRICS = ("recall", "specificity", "precision", "accuracy")


def sample(n: int, seed: int, has_subgroups: bool) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    y = np.sort(random.random(n) < 0.15)
    subgroup = random.choice(3, n, p=[0.5, 0.3, 0.2]) * has_subgroups
    distance = np.array([2.6, 2.2, 1.8])[subgroup] if has_subgroups else 1.8
    X = random.normal(size=(n, 2)) + (distance * y)[:, None]
    X[:, 1] = np.where(random.random(n) < 0.03, 9999, X[:, 1].round())
    return np.column_stack([X, subgroup]), y


def trial(model: BaseEstimator, rows: str, seed: int) -> list[float]:
    """Return each metric's true value, or NaN if it was not certified, and the sets' coverages."""
    subgroups = 2 if rows == "subgroups" else None
    X, y = sample(2000, seed + 1, subgroups is not None)
    T, t = sample(100_000, 0, subgroups is not None)
    members = T[:, 2] == np.unique(T[:, 2])[:, None]
    params = {}
    if rows == "oversampled":
        X, y = X.repeat(1 + 3 * y, axis=0), y.repeat(1 + 3 * y)
    elif rows == "grouped":
        params["groups"] = np.arange(len(y)).repeat(3)
        X, y = X.repeat(3, axis=0), y.repeat(3)
        X[:, 0] += 1e-3 * np.random.default_rng(seed).normal(size=len(y))
    warnings.simplefilter("ignore")
    found = []
    for metric in METRICS:
        certified = CertifiedThresholdClassifier(
            model, metric=metric, at_least=LEVEL, confidence_level=LEVEL, subgroups=subgroups
        ).fit(X, y, **params)
        guess = certified.predict(T)
        among = {"recall": t, "specificity": ~t, "precision": guess}.get(metric)
        among = certified.accepts(T) if among is None else among
        worst = min(np.mean((guess == t)[among & each]) for each in members)
        found.append(worst if certified.certified_ else np.nan)
    search = SRMSearchCV(model, {}, cv=2, validation_fraction=0.3, subgroups=subgroups)
    search.fit(X, y, **params)
    is_covered = search.predict_set(T, per_class=False)[np.arange(len(t)), t.astype(int)]
    is_rare_covered = search.predict_set(T)[:, 1]
    hardest = members[-1]
    return [*found, is_covered[hardest].mean(), is_rare_covered[hardest & t].mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=300)
    n_samples = parser.parse_args().samples
    print("model", "rows", *METRICS, "sets cover", '"per class, the rare one"', sep=",")
    for rows, (name, model) in itertools.product(ROWS, MODELS.items()):
        *values, overall, rare = np.array(
            Parallel(-1)(delayed(trial)(model, rows, seed) for seed in range(n_samples))
        ).T
        cells = [f"{np.sum(each < LEVEL)} of {np.isfinite(each).sum()}" for each in values]
        print(
            name, rows, *cells, f"{overall.mean():.1%}", f"{rare.mean():.1%}", sep=",", flush=True
        )


if __name__ == "__main__":
    main()
