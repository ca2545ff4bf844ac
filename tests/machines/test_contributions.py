"""Contributions against Shapley's definition, and against integrals taken by brute force."""

import itertools
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Network, blobs, wave
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
    kernels,
)
from slt_estimators._problems.functions.contributions import _Mixed, _Stage
from slt_estimators.kernels._terms import GaussianTerm

COMPOSED = 2 * kernels.RBFKernel([1.0, 0.2, 0.5]) * kernels.LaplacianKernel(0.3) + 1


def shapley(function, background, x):
    """Shapley's formula over all subsets, and then the base.

    Each column that a subset leaves out runs over all of its values in the background.
    """
    d = len(x)

    @cache
    def worth(kept):
        values = [[x[j]] if j in kept else background[:, j] for j in range(d)]
        rows = np.array(list(itertools.product(*values)), dtype=background.dtype)
        return function(rows).mean(axis=0)

    def share(j):
        others = [each for each in range(d) if each != j]
        return sum(
            (worth(frozenset({j, *kept})) - worth(frozenset(kept))) / (d * math.comb(d - 1, size))
            for size in range(d)
            for kept in itertools.combinations(others, size)
        )

    return np.array([*map(share, range(d)), worth(frozenset())])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", COMPOSED], ids=str)
def test_they_are_shapley_values(kernel):
    X, y = wave(10, 3)
    model = Network(0.1, kernel=kernel).fit(X, y)
    x = np.array([0.3, -1.0, 2.0])
    assert_allclose(model.contributions([x])[0], shapley(model.predict, X, x), atol=1e-9)


def test_each_class_pair_has_its_shapley_values():
    X, y = blobs(12, 3, d=4)
    model = KernelSVC(decision_function_shape="ovo").fit(X, y)
    expected = shapley(model.decision_function, model.support_vectors_, X[0] + 0.3)
    assert_allclose(model.contributions(X[:1] + 0.3)[0], expected, atol=1e-9)


def test_a_raw_table_has_the_shapley_values_of_its_columns():
    X, y = wave(12, 2)
    days = [f"2020-{month:02}-15" for month in range(1, 13)]
    table = np.column_stack([X.astype(object), np.array(["u", "v", None] * 4), days])
    table[0, 1] = None
    kernel = Network(kernel=kernels.LearnedKernel(5)).fit(table, y).kernel_
    smooth = kernel.terms[0]
    smooth.projection = smooth.projection.diagonal()  # a matrix would mix the columns
    model = Network(0.01, kernel=kernel).fit(table, y)
    x = np.array([0.3, None, "v", "2020-06-01"], dtype=object)
    assert_allclose(model.contributions(x[None])[0], shapley(model.predict, table, x), atol=1e-9)


def test_with_leaves_they_are_those_of_the_function_in_the_rows_own_leaf():
    X, _ = wave(300, 2)
    model = Network(0.1, kernel="laplacian", gamma=3, n_centers="auto", cache_size=0.05)
    model.fit(X, np.sin(3 * X).prod(axis=1))
    leaves, x = model._leaves, X[0]
    leaf = leaves.of_centre[model.kernel_([x], model.X_fit_).argmax()]
    own = slice(*leaves.starts[leaf : leaf + 2])

    def function(rows):
        to_centres = model.kernel_(rows, model.X_fit_)
        of_leaf = model.kernel_(rows, leaves.vectors[own]) @ leaves.coef[own]
        of_leaf += to_centres[:, leaves.near[leaf]] @ leaves.near_coef[leaf]
        return to_centres @ model.dual_coef_ + model.intercept_ + of_leaf[:, 0]

    assert_allclose(model.contributions([x])[0], shapley(function, model.X_fit_, x), atol=1e-9)


def test_a_mixed_term_gets_its_integrated_gradient():
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(12, 3)), random.integers(3, size=12)]
    x, anchors, background = rows[0], rows[1:8], rows[8:]
    matrix = random.normal(size=(3, 3)) / 3
    stage = _Stage(anchors, background, np.arange(4), 4)
    found = _Mixed(GaussianTerm(1.0, matrix, [0.7]), stage).shares(x)

    def value(start, t):
        mapped = (start[:3] + t[:3] * (x - start)[:3] - anchors[:, :3]) @ matrix
        differs = (1 - t[3]) * (start[3] != anchors[:, 3]) + t[3] * (x[3] != anchors[:, 3])
        return np.exp(-(mapped**2).sum(axis=1) - 0.7 * differs)

    for j, nudge in enumerate(np.eye(4) / 400):
        times = np.linspace(1 / 400, 1 - 1 / 400, 200)
        steps = [value(b, t + nudge) - value(b, t - nudge) for b in background for t in times]
        assert_allclose(found[j], np.sum(steps, axis=0) / len(background), atol=1e-4)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        KernelSVC(),
        KernelSVC(decision_function_shape="ovo"),
        KernelSVC(probability=True, n_centers=9),
        RegularizationNetworkClassifier(probability=True),
        KernelLogisticRegression(kernel=kernels.LearnedKernel(5)),
    ],
    ids=str,
)
def test_a_classifier_sums_to_its_decision_values(model, k):
    X, y = blobs(80, k)
    found = model.fit(X, y).contributions(X[:9])
    assert_allclose(found.sum(axis=1), model.decision_function(X[:9]), atol=1e-9)
    if k == 2 or getattr(model, "decision_function_shape", "") == "ovo":
        assert_allclose(np.ptp(found[:, -1], axis=0), 0, atol=1e-9)


def test_a_raw_table_has_one_for_each_of_its_own_columns():
    random = np.random.default_rng(0)
    shop = random.integers(50, size=300)
    X = pd.DataFrame({"size": random.normal(size=300), "shop": [f"s{i}" for i in shop], "one": 1})
    model = Network(kernel=kernels.LearnedKernel(20)).fit(X, X["size"] + shop % 2)
    found = model.contributions(X)
    assert_allclose(found[:, 0], X["size"] - X["size"].mean(), atol=0.15)
    assert np.corrcoef(found[:, 1], shop % 2)[0, 1] > 0.97
    assert not found[:, 2].any()
    assert np.ptp(found[:, 3]) < 1e-7


def test_wide_sparse_rows_counts_and_leaves_have_a_steady_base():
    X, y = wave(1500, 2)
    counts = KernelPoissonRegressor().fit(X[:50], np.exp(y[:50]))
    assert_allclose(np.exp(counts.contributions(X[:5]).sum(axis=1)), counts.predict(X[:5]))
    wide = sp.random(40, 300, 0.1, format="csr", random_state=0)
    assert np.ptp(EpsilonSVR().fit(wide, y[:40]).contributions(wide)[:, -1]) < 1e-9
    model = Network(0.01, kernel="laplacian", gamma=3, n_centers="auto", cache_size=2)
    model.fit(X, np.sin(6 * X).prod(axis=1))
    bases = model.contributions(X[:60])[:, -1]
    assert 1 < len(np.unique(bases.round(7))) <= model.n_leaves_


def test_a_search_reads_through_scalers_and_nothing_else():
    X, y = wave(50, 3)
    search = SRMSearchCV(make_pipeline(StandardScaler(), Network()), {}).fit(X, y)
    assert_allclose(search.contributions(X).sum(axis=1), search.predict(X), atol=1e-9)
    with pytest.raises(ValueError, match=r"through PCA.*SHAP"):
        SRMSearchCV(make_pipeline(PCA(), Network()), {}).fit(X, y).contributions(X)


@pytest.mark.parametrize(
    "kernel", ["poly", "matern", "cosine", "precomputed", lambda A, B: A @ B.T]
)
def test_other_kernels_point_to_shap(kernel):
    X, y = wave(20, 3)
    with pytest.raises(ValueError, match="SHAP"):
        Network(kernel=kernel).fit(X @ X.T, y).contributions(X @ X.T)
