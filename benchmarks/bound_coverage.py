"""How often each kind of certificate fails, on simulated data whose true risk is known.

    python benchmarks/bound_coverage.py [--samples 500] [--confidence 0.8]

Each population is a finite set of points with a known law of y at each, so a model's true risk is
an exact sum. Small populations give samples that are full of duplicate rows. Copies are rows that
were entered again, and the rows of a group share their noise.
"""

from __future__ import annotations

import argparse
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom, norm
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import EpsilonSVR, KernelSVC, RegularizationNetworkRegressor, SRMSearchCV

FLIPPED, NOISE = 0.02, 0.1
#: Points enough that held-out rows seldom repeat a training row, which would pass for copying.
MANY = 20_000


@dataclass(frozen=True)
class Case:
    search: SRMSearchCV
    n_rows: int
    n_classes: int = 0  # a regression
    n_points: int = 4000
    is_sorted: bool = False  # by y, and always with the same seed
    n_copies: int = 1
    group_size: int = 1


def _population(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return the points, and each one's likeliest class or mean target."""
    random, k = np.random.default_rng(0), case.n_classes
    X = random.normal(size=(case.n_points, 2))
    if not k:
        return X, np.sin(X[:, 0])
    labels = np.arange(case.n_points) % k
    return X / 2 + 2 * np.c_[np.cos(2 * np.pi * labels / k), np.sin(2 * np.pi * labels / k)], labels


def trial(case: Case, confidence: float, seed: int) -> tuple[float, Any]:
    """Return the true risk of the model that a search returns on one sample, and its bound."""
    (points, truth), random, k = _population(case), np.random.default_rng(seed + 1), case.n_classes
    rows = random.integers(case.n_points, size=case.n_rows)
    groups = np.arange(case.n_rows) // case.group_size
    if k:
        flips = (random.random(len(rows)) < FLIPPED) * random.integers(1, k, len(rows))
        y = (truth[rows] + flips[groups]) % k
    else:
        y = truth[rows] + NOISE * random.normal(size=len(rows))[groups]
    rows, y = np.tile(rows, case.n_copies), np.tile(y, case.n_copies)
    params = {"groups": groups} if case.group_size > 1 else {}
    search = clone(case.search).set_params(confidence_level=confidence, random_state=seed)
    if case.is_sorted:
        order = y.argsort(kind="stable")
        rows = rows[order]
        y = y[order]
        search.set_params(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        bound, guess = search.fit(points[rows], y, **params).risk_bound_, search.predict(points)
    if k:
        return np.where(guess == truth, FLIPPED, 1 - FLIPPED / (k - 1)).mean(), bound
    return sum(
        norm.cdf(sign * (guess - truth), bound.tolerance, NOISE) for sign in (1, -1)
    ).mean(), bound


def _cases() -> dict[str, Case]:
    svc, svr, network = (
        KernelSVC(gamma=0.25),
        EpsilonSVR(gamma=0.25),
        RegularizationNetworkRegressor(gamma=0.25),
    )
    costs, alphas = {"C": [1, 10]}, {"alpha": [0.1, 1]}
    tree, mlp = (
        DecisionTreeClassifier(random_state=0),
        MLPClassifier(2, solver="lbfgs", max_iter=20, random_state=0),
    )
    search = SRMSearchCV
    return {
        "holdout": Case(search(svc, costs, validation_fraction=0.5), 400, 2, MANY),
        "holdout, ranking on it, 3 classes": Case(
            search(svc, costs, criterion="holdout"), 400, 3, MANY
        ),
        "holdout, duplicates": Case(search(svc, costs, validation_fraction=0.5), 400, 2, 24),
        "holdout, regression": Case(search(network, alphas, validation_fraction=0.5), 300, 0, MANY),
        "holdout, sorted rows": Case(
            search(svc, costs, validation_fraction=0.5), 400, 2, MANY, is_sorted=True
        ),
        "holdout, sorted rows, constant model": Case(
            search(DummyClassifier(), {}, validation_fraction=0.25),
            4000,
            3,
            5 * MANY,
            is_sorted=True,
        ),
        "holdout, sorted rows, regression": Case(
            search(network, alphas, validation_fraction=0.5), 300, 0, MANY, is_sorted=True
        ),
        "holdout, 12 copies": Case(
            search(svc, costs, validation_fraction=0.5), 300, 2, MANY, n_copies=12
        ),
        "holdout, groups of 5": Case(
            search(svc, {}, validation_fraction=0.5), 1000, 2, MANY, group_size=5
        ),
        "holdout, groups of 5, regression": Case(
            search(network, {}, validation_fraction=0.5), 500, 0, MANY, group_size=5
        ),
        "compression, 12 copies": Case(search(svc, costs), 100, 2, MANY, n_copies=12),
        "PAC-Bayes, network, 3 copies": Case(search(network, alphas), 100, 0, MANY, n_copies=3),
        "compression": Case(search(svc, costs), 300, 2),
        "compression, no grid": Case(search(), 150, 2),
        "compression, 3 classes": Case(search(svc, costs), 300, 3),
        "compression, duplicates": Case(search(svc, costs), 300, 2, 24),
        "compression, linear": Case(search(KernelSVC(kernel="linear"), costs), 300, 2),
        "compression, SVR": Case(search(svr, {"epsilon": [0.2, 0.3]}), 300),
        "compression, SVR, duplicates": Case(search(svr, {"epsilon": [0.2]}), 300, 0, 24),
        "PAC-Bayes": Case(search(svc, costs, criterion="pac_bayes"), 500, 2),
        "PAC-Bayes, 3 classes, duplicates": Case(
            search(svc, costs, criterion="pac_bayes"), 600, 3, 24
        ),
        "PAC-Bayes, network": Case(search(network, alphas), 300),
        "PAC-Bayes, centres, duplicates": Case(
            search(clone(network).set_params(n_centers=15), alphas), 400, 0, 24
        ),
        "Rademacher": Case(search(svc, costs, criterion="rademacher"), 2000, 2),
        "Rademacher, 3 classes, duplicates": Case(
            search(svc, costs, criterion="rademacher"), 20_000, 3, 24
        ),
        "Rademacher, SVR": Case(
            search(svr, {"C": [0.1]}, criterion="rademacher", error_tolerance=1.0), 1000
        ),
        "VC, linear, 3 classes": Case(
            search(KernelSVC(kernel="linear"), {"C": [1]}, criterion="vc"), 1500, 3
        ),
        "VC, tree, duplicates": Case(
            search(tree, {"max_leaf_nodes": [2, 4, 8]}, criterion="vc"), 1500, 3, 24
        ),
        "VC, ReLU network": Case(search(mlp, {"alpha": [0.1]}, criterion="vc"), 3000, 2),
    }


CASES = _cases()


def measure(case: Case, confidence: float, n_samples: int, n_jobs: int = 1) -> dict[str, float]:
    jobs = (delayed(trial)(case, confidence, seed) for seed in range(n_samples))
    risks, found = zip(*Parallel(n_jobs)(jobs), strict=True)
    uppers = np.array([bound.upper if bound.certified else 1.0 for bound in found])
    return {
        "certified": sum(bound.certified for bound in found),
        "violations": int((np.array(risks) > uppers).sum()),
        "allowed": binom.ppf(
            0.99, n_samples, 1 - confidence
        ),  # with room for the count's own noise
        "risk": float(np.median(risks)),
        "bound": float(np.median(uppers)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--confidence", type=float, default=0.8)
    arguments, failed = parser.parse_args(), False
    print("case,certified,violations,median true risk,median bound")
    for name, case in CASES.items():
        row = measure(case, arguments.confidence, arguments.samples, -1)
        print(
            '"{}",{certified},{violations},{risk:.3f},{bound:.3f}'.format(name, **row), flush=True
        )
        failed |= row["violations"] > row["allowed"]
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
