import numpy as np
import pytest
import scipy.sparse as sp
from helpers import Network, wave
from numpy.testing import assert_allclose
from scipy.integrate import quad
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise

from slt_estimators import kernels
from slt_estimators._gram import blocks
from slt_estimators._gram.compiled import bind


def each_pair(function):
    return lambda A, B: np.array([[function(a, b) for b in B] for a in A])


def spline(a, b):
    def knots(u, v):
        return quad(lambda t: (u - t) * (v - t), 0, min(u, v))[0]

    return np.prod([1 + u * v + knots(u, v) for u, v in zip(a, b, strict=True)])


GAMMAS = np.linspace(0.01, 0.4, 20)
CASES = [
    ("linear", {}, pairwise.linear_kernel),
    ("cosine", {}, pairwise.cosine_similarity),
    ("poly", {"degree": 5, "gamma": 0.3, "coef0": 1.0}, pairwise.polynomial_kernel),
    ("sigmoid", {"gamma": 0.7, "coef0": -0.5}, pairwise.sigmoid_kernel),
    ("rbf", {"gamma": 0.3}, pairwise.rbf_kernel),
    ("laplacian", {"gamma": 0.3}, pairwise.laplacian_kernel),
    ("chi2", {"gamma": 0.3}, pairwise.chi2_kernel),
    ("rbf", {"gamma": GAMMAS}, lambda A, B, gamma: np.exp(-((A[:, None] - B) ** 2) @ gamma)),
    ("intersection", {}, each_pair(lambda a, b: np.minimum(a, b).sum())),
    ("spline", {}, each_pair(spline)),
    *[
        ("matern", {"gamma": 0.125, "nu": nu}, lambda A, B, gamma, nu: Matern(2.0, nu=nu)(A, B))
        for nu in (0.5, 1.5, 2.5, 3.2)
    ],
]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("name", "params", "oracle"), CASES)
def test_values(name, params, oracle, form):
    random = np.random.default_rng(0)
    A = random.random((37, 20)) * (random.random((37, 20)) < 0.25)
    A[3], B = 0, A[:19].copy()
    kernel, expected = kernels.get_kernel(name, **params), oracle(A, B, **params)
    evaluator, points = bind(kernel, form(B))
    assert_allclose(kernel(form(A), form(B)), expected, atol=1e-12)
    assert_allclose(kernel(form(A), B), expected, atol=1e-12)
    assert_allclose(blocks.block(evaluator, evaluator.prepare(A), points), expected, atol=1e-12)
    assert_allclose(kernel.diag(form(B)), np.diag(kernel(B)), atol=1e-12)
    assert kernel.positive_definite == (name != "sigmoid")


def test_spline_is_positive_definite_for_negative_input():
    X = np.random.default_rng(0).normal(size=(60, 2))
    assert np.linalg.eigvalsh(kernels.SplineKernel()(X)).min() > -1e-10


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", ["rbf", "matern"])
def test_distances_survive_clusters_far_apart(name, form):
    near = np.round(np.random.default_rng(0).normal(size=(30, 20)) * 64) / 64
    far = near + 2.0**30 * np.eye(20)[0]
    kernel = kernels.get_kernel(name, gamma=0.05)
    evaluator, points = bind(kernel, form(np.r_[near, far]))
    assert_allclose(blocks.block(evaluator, points, points)[30:, 30:], kernel(near), atol=1e-12)


def test_very_wide_sparse_rows():
    small = sp.random(40, 30, 0.2, format="csr", random_state=0)
    wide = sp.csr_array((small.data, small.indices * np.int64(2**30), small.indptr), (40, 2**36))
    y = np.arange(40.0)
    expected = Network(gamma=0.5).fit(small[:30], y[:30]).predict(small)
    model = Network(gamma=0.5).fit(wide[:30], y[:30])
    assert_allclose(model.predict(wide), expected)
    assert_allclose(model.predict(wide[[35]]), expected[35])


def test_mercer_norm_is_the_primers():
    X, y = wave(d=1)
    basis, eigenvalues = [lambda X: 1, np.sin, lambda X: X**2], np.array([1, 0.5, 0.1])
    model = Network(kernel=kernels.MercerKernel(basis, eigenvalues), fit_intercept=False).fit(X, y)
    a = np.linalg.lstsq(np.c_[np.ones(len(X)), np.sin(X), X**2], model.predict(X), rcond=None)[0]
    assert model.rkhs_norm_**2 == pytest.approx((a**2 / eigenvalues).sum())


def test_composition():
    X, _ = wave()
    rbf, linear = kernels.RBFKernel(0.3), kernels.LinearKernel()
    kernel = 2 * rbf + rbf * linear + 0.5
    assert_allclose(kernel(X, X), 2 * rbf(X) + rbf(X) * linear(X) + 0.5)
    assert_allclose(kernel.diag(X), np.diag(kernel(X)))
    assert kernel.positive_definite
    assert (kernel + kernels.SigmoidKernel()).positive_definite is False
    assert "k1__k1__k1__gamma" in kernel.get_params()
    with pytest.raises(ValueError, match="> 0"):
        -1 * rbf


@pytest.mark.parametrize("name", ["chi2", "intersection"])
def test_histogram_kernels_refuse_negative_values(name):
    with pytest.raises(ValueError, match="Negative values"):
        Network(kernel=name).fit(*wave())


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.LaplacianKernel(0.2),
        kernels.MaternKernel(0.2, nu=0.5),
        kernels.RBFKernel(0.3) + 0.1 * kernels.RBFKernel(0.02) + 2,
        kernels.RBFKernel(np.linspace(0, 1, 20)) * (kernels.LinearKernel() + 1),
        kernels.CosineKernel() * kernels.MaternKernel(0.1, nu=2.5) + kernels.PolynomialKernel(2),
    ],
)
def test_sums_products_and_scales_run_in_the_compiled_core(kernel, form):
    random = np.random.default_rng(0)
    A, B = (form(random.normal(size=(n, 20)).clip(0)) for n in (70, 130))
    evaluator, points = bind(kernel, B)
    assert type(evaluator).__name__ == "CompiledEvaluator"
    assert_allclose(blocks.block(evaluator, evaluator.prepare(A), points), kernel(A, B), atol=1e-11)
    assert_allclose(evaluator.diagonal(points), kernel(B, B).diagonal(), atol=1e-11)
