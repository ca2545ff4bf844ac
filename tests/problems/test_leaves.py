"""One leaf's function, against a plain solver of the problem that the leaf is to solve."""

import numpy as np
import pytest
from helpers import Network, solve_ridge
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from slt_estimators import KernelLogisticRegression

OPTIONS = {"kernel": "laplacian", "gamma": 3, "n_centers": "auto", "cache_size": 0.2}
X = np.random.default_rng(0).random((900, 2))
Y = np.sin(25 * X[:, 0]) * np.cos(9 * X[:, 1])
QUERIES = np.random.default_rng(1).random((2000, 2))


def of_centres(model, rows):
    return model.kernel_(rows, model.X_fit_) @ model.dual_coef_ + model.intercept_


def leads(model, rows, leaf):
    """Return by how much each row is closer to this leaf's centres than to any others."""
    K, is_own = model.kernel_(rows, model.X_fit_), model._leaves.of_centre == leaf
    return K[:, is_own].max(axis=1) - K[:, ~is_own].max(axis=1)


def rows_and_queries(model, leaf):
    """Mark the rows that a leaf was fitted on, and return the queries that it answers alone."""
    leaves = model._leaves
    own = np.isin(X[:, 0], leaves.vectors[slice(*leaves.starts[leaf : leaf + 2]), 0])
    assert (leads(model, X[own], leaf) > -1.001 * leaves.border).all()
    assert own[leads(model, X, leaf) > 0].all()
    return own, QUERIES[leads(model, QUERIES, leaf) > 1.001 * leaves.border]


def conditioned_kernel(model, leaf, noise):
    """Return the covariance that is left once f is roughly known at the centres near the leaf."""
    kernel, centres = model.kernel_, model.X_fit_
    unspanned = np.median(1 / np.linalg.inv(kernel(centres)).diagonal())
    variance = (noise + unspanned) * len(centres) / len(X)
    near = centres[model._leaves.near[leaf]]
    inverse = np.linalg.inv(kernel(near) + variance * np.eye(len(near)))
    return lambda A, B: kernel(A, B) - kernel(A, near) @ inverse @ kernel(near, B)


@pytest.mark.parametrize("leaf", [0, 3])
def test_a_networks_leaf_is_kernel_ridge_on_what_the_centres_leave(leaf):
    model = Network(0.1, **OPTIONS).fit(X, Y)
    own, queries = rows_and_queries(model, leaf)
    kernel = conditioned_kernel(model, leaf, noise=0.1)
    residuals = (Y - of_centres(model, X))[own]
    coef, _ = solve_ridge(kernel(X[own], X[own]), residuals, np.ones(own.sum()), 0.1, False)
    added = model.predict(queries) - of_centres(model, queries)
    assert abs(added).max() > 0.1
    assert_allclose(added, kernel(queries, X[own]) @ coef, atol=1e-8)


@pytest.mark.parametrize("leaf", [0, 3])
def test_a_logistic_leaf_minimises_the_log_loss_with_the_centres_as_an_offset(leaf):
    C, labels = 10, Y > 0
    model = KernelLogisticRegression(C, tol=1e-9, **OPTIONS).fit(X, labels)
    own, queries = rows_and_queries(model, leaf)
    offset = of_centres(model, X)
    kernel = conditioned_kernel(model, leaf, noise=1 / np.mean(C * expit(offset) * expit(-offset)))
    root = np.linalg.cholesky(kernel(X[own], X[own]))

    def objective(w):
        f = offset[own] + root @ w
        loss = np.logaddexp(0, f).sum() - f[labels[own]].sum()
        return C * loss + w @ w / 2, C * root.T @ (expit(f) - labels[own]) + w

    w = minimize(objective, np.zeros(own.sum()), jac=True, tol=1e-10).x
    added = model.decision_function(queries) - of_centres(model, queries)
    assert abs(added).max() > 0.1
    assert_allclose(added, kernel(queries, X[own]) @ np.linalg.solve(root.T, w), atol=1e-5)
