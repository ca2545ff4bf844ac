"""Data, and slow but obvious oracles."""

import importlib
import warnings

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.linear_model import PoissonRegressor, TweedieRegressor

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    RegularizationNetworkClassifier,
    RegularizationNetworkRegressor,
)
from slt_estimators._guesses.columns import guess_columns
from slt_estimators._learning.learner import Learner
from slt_estimators._machines.tunable import Tunable
from slt_estimators._problems.rows.targets import Targets
from slt_estimators._progress import Progress
from slt_estimators._tables.table import Table

Network = RegularizationNetworkRegressor
#: Every machine that has targets.
MACHINES = {
    "svc": KernelSVC,
    "svr": EpsilonSVR,
    "network": Network,
    "quantile": KernelQuantileRegressor,
    "network_classifier": RegularizationNetworkClassifier,
    "logistic": KernelLogisticRegression,
    "poisson": KernelPoissonRegressor,
    "tweedie": KernelTweedieRegressor,
}

# Two small problems on which every formula has a known value.
A_X, A_Y = np.arange(8.0)[:, None], np.array([0, 0.8, 0.9, 0.1, -0.8, -1, -0.3, 0.9])
A_WEIGHT = np.array([1, 2, 1, 1, 3, 1, 1, 2.0])
B_X, B_Y = np.array([0, 1, 2, 3, 4.5, 5, 6, 8])[:, None], np.array([-1, -1, -1, 1, -1, 1, 1, 1])


def blobs(n=80, k=2, d=3, distance=1.5, seed=0):
    y = np.arange(n) % k
    centres = np.random.default_rng(k).normal(size=(k, d))
    centres *= distance / np.linalg.norm(centres - centres.mean(axis=0), axis=1).mean()
    return np.random.default_rng(seed).normal(size=(n, d)) + centres[y], y


def wave(n=80, d=2, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] / 2 + noise * random.normal(size=n)


def data_for(make, n=80, seed=0, k=2):
    if is_classifier(make()):
        return blobs(n, k, seed=seed)
    X, y = wave(n, 3, seed=seed)
    return X, 4 * np.exp(y) if issubclass(make, KernelTweedieRegressor) else y


def output(model, X):
    """Return f."""
    winner = getattr(model, "best_estimator_", model)
    found = getattr(model, "decision_function", model.predict)(X)
    return (
        np.log(found)
        if isinstance(winner, KernelTweedieRegressor | PoissonRegressor | TweedieRegressor)
        else found
    )


def gaussian(A, B, gamma=0.5):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def solve_qp(K, target, lower, upper, epsilon, has_intercept):
    """Return the optimal dual objective and coefficients, by SLSQP on ``c = plus - minus``."""
    n = len(K)

    def objective(z):
        c = z[:n] - z[n:]
        slope = K @ c - target
        return c @ (slope - target) / 2 + epsilon * z.sum(), np.r_[slope, -slope] + epsilon

    found = minimize(
        objective,
        np.zeros(2 * n),
        jac=True,
        method="SLSQP",
        bounds=[(0, end) for end in np.r_[upper, -lower]],
        constraints=[LinearConstraint(np.r_[np.ones(n), -np.ones(n)], 0, 0)]
        if has_intercept
        else [],
        options={"ftol": 1e-14, "maxiter": 2000},
    )
    return found.fun, found.x[:n] - found.x[n:]


def solve_ridge(K, y, weight, alpha, intercept):
    """Return c and b from the bordered linear system."""
    n = len(K)
    system = np.block([[K + np.diag(alpha / weight), np.ones((n, 1))], [np.ones(n), 0]])
    if not intercept:
        return np.linalg.solve(system[:n, :n], y), 0.0
    solution = np.linalg.solve(system, np.append(y, 0))
    return solution[:n], solution[n]


def solved(machine, X, y, sample_weight=None):
    """Fit a machine, and return its solution."""
    tunable = Tunable(machine)
    stated = tunable.state_problem(X, y, sample_weight, Learner())
    solution = stated.problem.solve(tunable.settings, Progress())
    vars(machine).update(vars(tunable.fitted(stated, solution)))
    return solution


class Fussy(ClassifierMixin, BaseEstimator):
    """Warns or fails. It is here so that worker processes can import it."""

    def __init__(self, mood="calm"):
        self.mood = mood

    def fit(self, X, y):
        if self.mood == "cross":
            raise KeyError("cross")
        warnings.warn("a word from the worker", DeprecationWarning, stacklevel=1)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def read_table(X, **kinds):
    """Return the guesses about a table whose targets are noise, so that no row is a copy."""
    table = Table.of(X)
    y = np.random.default_rng(0).normal(size=(len(table), 1))
    return guess_columns(table, Targets(y), np.ones(len(table)), kinds)


def to_onnx(model, example, **options):
    """Export a model. The test stops here, as skipped, where the extra is not installed."""
    skl2onnx = pytest.importorskip("skl2onnx")
    importlib.import_module("slt_estimators.onnx")
    return skl2onnx.to_onnx(model, example, **options)


def onnx_session(model, example):
    graph = to_onnx(model, example).SerializeToString()
    return pytest.importorskip("onnxruntime").InferenceSession(graph)
