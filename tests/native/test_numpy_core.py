"""The compiled core against its NumPy version."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import gaussian
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from slt_estimators._native import numpy_core
from slt_estimators._native.operands import STRIP, Points, Profile
from slt_estimators._solvers.svm.dual import DualProblem

compiled = pytest.importorskip("slt_estimators._native.compiled")
seeds, sizes = st.integers(0, 10**6), st.sampled_from([1, 2, 7, 31, 32, 33, 100, 300])


@given(seeds, sizes, sizes, st.sampled_from([1, 5, 70]), st.integers(0, 3), st.booleans())
def test_kernel_tiles(seed, m, n, width, kind, sparse):
    random, profile = np.random.default_rng(seed), Profile(kind, 0.3, 0.5, seed % 6)
    A, B = (random.normal(size=(k, width)) * (random.random((k, width)) < 0.4) for k in (m, n))
    a, b = (Points.of(sp.csr_array(X) if sparse else X) for X in (A, B))
    coef, back_coef = random.normal(size=(n, 1 + seed % 3)), random.normal(size=(m, 1 + seed % 3))
    results = []
    for core in (compiled, numpy_core):
        block, back = np.empty((m, n)), np.zeros(coef.shape)
        core.kernel_block(profile, a, b, block)
        results.append((block, core.kernel_product(profile, a, b, coef, back_coef, back), back))
        assert_array_equal(core.row_keys(a), compiled.row_keys(Points.of(A)))
    for found, expected in zip(*results, strict=True):
        assert_allclose(found, expected, atol=1e-12 * max(abs(expected).max(), 1))


def test_exponential_is_accurate_over_its_whole_range():
    x, out = np.linspace(0, 27.5, 20_001)[:, None], np.empty((1, 20_001))
    compiled.kernel_block(Profile(2, 1.0), Points.of(np.zeros((1, 1))), Points.of(x), out)
    assert_allclose(out[0], np.exp(-(x[:, 0] ** 2)), rtol=2e-15, atol=1e-307)


@given(seeds, sizes, st.sampled_from([0, 0.2]), st.booleans())
def test_solver_steps(seed, n, epsilon, has_intercept):
    random = np.random.default_rng(seed)
    X, target, box = random.normal(size=(n, 4)), random.normal(size=n), random.random(n)
    K, problem = gaussian(X, X), DualProblem(target, -box, box, epsilon, has_intercept)
    block, found = np.pad(K, ((0, 0), (0, -n % STRIP))), []
    for core in (compiled, numpy_core):
        coef = np.zeros(n)
        _, changed, change = core.smo(problem, block, np.arange(n), coef, target, 1e-9, 12)
        assert_array_equal(coef[changed], change)
        found.append(coef)
    assert_allclose(*found, atol=1e-9)
    point, used = (problem, coef, target - K @ coef + random.normal(size=n)), random.random(n)
    assert_allclose(
        compiled.intercept_and_gap(*point), numpy_core.intercept_and_gap(*point), atol=1e-12
    )
    for ours, theirs in zip(
        compiled.kkt_status(*point), numpy_core.kkt_status(*point), strict=True
    ):
        assert_array_equal(ours, theirs)
    assert_array_equal(
        *(
            core.select_working_set(*point, used.copy(), 2.0, 3, 4)
            for core in (compiled, numpy_core)
        )
    )


@given(seeds, sizes, sizes, st.sampled_from([0, 1, 9]), st.sampled_from([np.float32, np.float64]))
def test_products_in_place_on_views_of_any_layout(seed, m, n, depth, dtype):
    random = np.random.default_rng(seed)
    whole, A, B = (
        np.asarray(random.normal(size=(a + 2, b + 2)), dtype, order)
        for a, b, order in ((m, n, "C"), (m, depth, "CF"[seed % 2]), (depth, n, "CF"[seed % 3 % 2]))
    )
    results = whole, whole.copy()
    for core, out in zip((compiled, numpy_core), results, strict=True):
        core.subtract_product(out[1:-1, 1:-1], A[1:-1, 1:-1], B[1:-1, 1:-1])
    assert_allclose(*results, atol=100 * np.finfo(dtype).eps)


FALLBACK = """
import sys, warnings
sys.modules["slt_estimators._native.compiled"] = None
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    import slt_estimators
assert sum("NumPy version" in str(w.message) for w in seen) == 1
"""
FITS = """
import numpy as np, scipy.sparse as sp, slt_estimators as slt
X = np.random.default_rng(0).normal(size=(450, 20)).clip(0.5) - 0.5
y = np.digitize(X[:, 0] - X[:, 1], [-0.1, 0.1])
for make in (slt.KernelSVC, slt.EpsilonSVR, slt.RegularizationNetworkRegressor):
    for form, centres in ((np.asarray, None), (sp.csr_array, None), (np.asarray, 30)):
        print(np.sum(make(tol=1e-7, n_centers=centres).fit(form(X), y).objective_))
"""


def test_package_works_without_the_extension():
    runs = (
        subprocess.check_output([sys.executable, "-c", start + FITS]) for start in ("", FALLBACK)
    )
    assert_allclose(*(np.array(text.split(), dtype=float) for text in runs), rtol=1e-6)
