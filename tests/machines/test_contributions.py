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
from scipy.special import logit
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import (
    CertifiedThresholdClassifier,
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    RegularizationNetworkClassifier,
    SRMSearchCV,
    kernels,
)
from slt_estimators._problems.functions import contributions
from slt_estimators._problems.functions.leaves import Closest
from slt_estimators._problems.functions.shares import Effort, MixedShares, ShareInputs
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
    expected = shapley(model.decision_function, X, X[0] + 0.3)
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
    X, _ = wave(64, 2)
    model = Network(0.1, kernel="laplacian", n_centers="auto", cache_size=0.012)
    model.fit(X, np.sin(X).prod(axis=1))
    leaves = model._leaves
    closest = Closest.of(model.kernel_(X, model.X_fit_) + leaves.offsets, leaves.of_centre)
    row = closest.shares(leaves.border)[:, 0].argmax()  # it lies within no border
    x, leaf = X[row], closest.leaves[row, 0]
    own = slice(*leaves.starts[leaf : leaf + 2])

    def function(rows):
        to_centres = model.kernel_(rows, model.X_fit_)
        of_leaf = model.kernel_(rows, leaves.vectors[own]) @ leaves.coef[own]
        of_leaf += to_centres[:, leaves.near[leaf]] @ leaves.near_coef[leaf]
        return to_centres @ model.dual_coef_ + model.intercept_ + of_leaf[:, 0]

    assert_allclose(model.contributions([x])[0], shapley(function, X, x), atol=1e-9)


def test_a_mixed_term_gets_its_integrated_gradient():
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(12, 3)), random.integers(3, size=12)]
    x, anchors, background = rows[0], rows[1:8], rows[8:]
    matrix = random.normal(size=(3, 3)) / 3
    stage = ShareInputs(anchors, background, np.arange(4), 4, lambda values: values)
    found, _ = MixedShares(GaussianTerm(1.0, matrix, [0.7]), stage).shares(
        x, Effort(12, np.float64)
    )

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
    assert model.n_leaves_ > 1
    assert np.ptp(bases) < 0.15 * model.predict(X).std()


def test_a_search_reads_through_scalers_and_samples_through_other_steps():
    X, y = wave(50, 3)
    search = SRMSearchCV(make_pipeline(StandardScaler(), Network()), {}).fit(X, y)
    assert_allclose(search.contributions(X).sum(axis=1), search.predict(X), atol=1e-9)
    sampled = SRMSearchCV(make_pipeline(StandardScaler(), PCA(), Network()), {}).fit(X, y)
    assert abs(sampled.contributions(X) - search.contributions(X)).mean() < 0.05


@pytest.mark.parametrize(
    "kernel", ["poly", "matern", "cosine", "precomputed", lambda A, B: A @ B.T]
)
def test_other_kernels_point_to_the_search(kernel):
    X, y = wave(20, 3)
    with pytest.raises(ValueError, match="SRMSearchCV"):
        Network(kernel=kernel).fit(X @ X.T, y).contributions(X @ X.T)


@pytest.mark.parametrize("kernel", [kernels.LearnedKernel(5, 100), kernels.RBFKernel(0.5)], ids=str)
def test_the_quick_quadrature_is_within_its_stated_error(kernel, monkeypatch):
    X, y = wave(500, 14)
    model = Network(kernel=kernel).fit(X, y + X[:, 1] * X[:, 2])
    quick = model.contributions(X[:8] + 0.1)
    monkeypatch.setattr(contributions, "_FEW_ENTRIES", np.inf)
    exact = model.contributions(X[:8] + 0.1)
    assert 0 < abs(quick - exact).max() < 0.002 * abs(exact[:, :-1]).sum(axis=1).min()
    assert np.ptp(quick[:, -1]) < 1e-9


@pytest.mark.parametrize("model", [Network(), EpsilonSVR(), Network(n_centers=20)], ids=str)
@pytest.mark.parametrize("n", [15, 1500])
def test_the_background_counts_a_weight_as_repeats(model, n):
    X, y = wave(n)
    weight = np.where(X[:, 0] > 0, 3, 1)
    repeated = model.fit(X.repeat(weight, 0), y.repeat(weight)).contributions(X[:4])
    assert_allclose(model.fit(X, y, weight).contributions(X[:4]), repeated, atol=5e-3)


def test_the_base_is_the_mean_answer_of_an_svm_and_of_a_stream():
    X, y = wave(3000)
    svc = KernelSVC(kernel="linear").fit(X, X[:, 0] > 1.2)
    answers = svc.decision_function(X)
    assert svc.contributions(X[:1])[0, -1] == pytest.approx(answers.mean(), abs=0.1 * answers.std())
    stream = Network(kernel="linear", n_centers=5)
    for rows in np.array_split(y.argsort(), 3):
        stream.partial_fit(X[rows], y[rows])
    assert stream.contributions(X[:1])[0, -1] == pytest.approx(y.mean(), abs=0.05)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_thresholds_add_up_to_the_score_of_its_positive_class(pos_label):
    X, y = blobs(400)
    search = SRMSearchCV(make_pipeline(StandardScaler(), KernelSVC()), {})
    model = CertifiedThresholdClassifier(search, pos_label=pos_label).fit(X, y)
    scores = model.contributions(X[:40]).sum(axis=1)
    assert_allclose(scores, (2 * pos_label - 1) * model.estimator_.decision_function(X[:40]))
    assert ((scores > model.threshold_) == (model.predict(X[:40]) == pos_label)).all()


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_threshold_on_a_blend_has_the_searchs(pos_label):
    X, y = blobs(400)
    search = SRMSearchCV([LogisticRegression(), GaussianNB()], [{}, {}], blend=True)
    model = CertifiedThresholdClassifier(search, pos_label=pos_label).fit(X, y)
    probability = model.estimator_.predict_proba(X[:10])[:, pos_label]
    assert_allclose(model.contributions(X[:10]).sum(axis=1), logit(probability))
