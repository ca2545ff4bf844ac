import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import data_for, gaussian, output
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.model_selection import cross_val_score

from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    SRMSearchCV,
    kernels,
)


class Bell(kernels.Kernel):
    def __init__(self, gamma=1.0):
        self.gamma = gamma

    def __call__(self, A, B):
        return gaussian(A, B, self.gamma)


def one_pair(a, b):
    return np.exp(-0.5 * ((a - b) ** 2).sum())


@pytest.mark.parametrize("n_centers", [None, np.arange(15)])
@pytest.mark.parametrize(
    "kernel",
    [
        gaussian,
        Bell(0.5),
        RBF() * ConstantKernel(),
        kernels.PairwiseKernel(one_pair),
        "precomputed",
    ],
)
def test_every_form_gives_the_same_model(make, kernel, n_centers):
    (X, y), (T, _) = data_for(make, 40, k=3), data_for(make, 20, seed=1)
    weight, options = np.arange(40) % 3 * (np.arange(40) % 4), {"tol": 1e-9, "n_centers": n_centers}
    weight[:9] = 1
    expected = output(make(gamma=0.5, **options).fit(X, y, weight), T)
    if kernel == "precomputed":
        X, T = gaussian(X, X), gaussian(T, X)
    assert_allclose(
        output(make(kernel=kernel, **options).fit(X, y, weight), T), expected, atol=1e-6
    )


@pytest.mark.parametrize("function", [one_pair, np.dot, lambda a, b: float(a @ b)])
def test_function_of_two_rows_is_explained(function):
    with pytest.raises(ValueError, match="PairwiseKernel"):
        KernelSVC(kernel=function).fit(*data_for(KernelSVC))


def test_subclass_that_changes_the_values_is_obeyed():
    class Doubled(kernels.RBFKernel):
        def __call__(self, A, B=None):
            return 2 * super().__call__(A, B)

    X, y = data_for(KernelSVC)
    a, b = KernelSVC(kernel=Doubled(), tol=1e-9), KernelSVC(gamma=1.0, C=2, tol=1e-9)
    assert_allclose(output(a.fit(X, y), X), output(b.fit(X, y), X), atol=1e-6)
    assert a.kernel_.positive_definite is None


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A])


@pytest.mark.parametrize("container", [list, np.array, lambda words: [set(w) for w in words]])
def test_objects_as_rows(make, container):
    words = container(["aab", "ab", "abc", "ba", "cab", "xy", "yxz", "zx", "xxy", "yz"])
    y = np.repeat([0, 1], 5)
    for model in (make(kernel=shared_letters), SRMSearchCV(make(kernel=shared_letters))):
        found = model.fit(words, y).predict(container(["ba", "zyx"]))
        if make is KernelTweedieRegressor:  # its loss allows a mean of 1 a wider miss than one of 0
            found = found**0.5
        assert_allclose(found, [0, 1], atol=0.35)


def test_registered_kernel_works_in_other_processes(registry):
    class Local(kernels.Kernel):
        def __init__(self, gamma=1.0):
            self.gamma = gamma

        def __call__(self, A, B):
            return np.exp(-self.gamma * ((A[:, None] - B) ** 2).sum(axis=2))

    kernels.register_kernel("local", Local)
    assert "local" in kernels.available_kernels()
    assert kernels.get_kernel("local", gamma=2).gamma == 2
    X, y = data_for(KernelSVC)
    scores = cross_val_score(KernelSVC(kernel="local"), X, y, n_jobs=2)
    assert_allclose(scores, cross_val_score(KernelSVC(), X, y))
    search = SRMSearchCV(KernelSVC(tol=1e-9), {"kernel": ["rbf", "local"]}, n_jobs=2).fit(X, y)
    assert_allclose(*search.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: kernels.register_kernel("rbf", Bell), "built-in"),
        (lambda: kernels.register_kernel("bell", gaussian), "subclass"),
        (lambda: kernels.get_kernel("gausian"), "rbf"),
        (lambda: kernels.get_kernel("rbf", degree=2), "gamma"),
        (lambda: kernels.get_kernel("matern", nu=0), "nu"),
    ],
)
def test_registry_errors(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def by_name(A, B):
    return np.equal.outer(list(A["town"]), list(B["town"])) + np.outer(A["hours"], B["hours"])


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("towns", [["east", "west"], [3, 7]])
def test_a_function_gets_the_callers_kind_of_frame(make, library, towns):
    X, y = data_for(make)
    frame = library.DataFrame({"town": np.where(X[:, 0] > 0, *towns), "hours": X[:, 1]})
    gram = by_name(frame, frame)
    expected = output(make(kernel="precomputed", tol=1e-9).fit(gram, y), gram)
    model = pickle.loads(pickle.dumps(make(kernel=by_name, tol=1e-9).fit(frame, y)))
    assert_allclose(output(model, frame), expected, atol=1e-6)
    assert np.isfinite(SRMSearchCV(make(kernel=by_name)).fit(frame, y).best_score_)


def test_a_function_written_for_arrays_still_gets_arrays():
    X, y = data_for(KernelSVC)
    model = KernelSVC(kernel=lambda A, B: np.outer(A[:, 0], B[:, 0]))
    assert_allclose(
        output(model.fit(pd.DataFrame(X), y), pd.DataFrame(X)), output(model.fit(X, y), X)
    )


@pytest.mark.parametrize("machine", [KernelPoissonRegressor, KernelLogisticRegression])
@pytest.mark.parametrize("tol", [1e-7, 1e-9, 1e-12])
def test_a_singular_kernel_at_a_tight_tol_gives_the_fit_on_its_features(machine, tol):
    for seed in range(25):
        random = np.random.default_rng(seed)
        X = np.c_[np.eye(2)[random.integers(2, size=80)], random.normal(size=80)]
        y = random.poisson(np.exp(X @ [0, 1.5, 0.3]))
        y = y > 1 if machine is KernelLogisticRegression else y
        expected = output(machine(kernel="linear", tol=1e-10).fit(X, y), X)
        found = output(machine(kernel=lambda A, B: A @ B.T, tol=tol).fit(X, y), X)
        assert_allclose(found, expected, atol=1e-6)
