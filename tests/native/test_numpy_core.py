"""The compiled core against its NumPy version."""

from array import array

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import gaussian
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from slt_estimators._native import numpy_core
from slt_estimators._native.operands import (
    ABSOLUTE,
    DOT,
    EXP,
    EXPANDED,
    LINEAR,
    MATERN,
    PANEL,
    POLY,
    SIGMOID,
    SQUARED,
    UNEQUAL,
    Factor,
    Points,
    Routing,
    RowSource,
)
from slt_estimators._solvers.svm.batch import DualBatch
from slt_estimators._solvers.svm.dual import DualProblem

compiled = pytest.importorskip("slt_estimators._native.compiled")
seeds, sizes = st.integers(0, 10**6), st.sampled_from([1, 2, 7, 31, 32, 33, 100, 300])


FACTORS = [
    Factor(DOT, LINEAR),
    Factor(DOT, POLY, 0.1, 0.5, 3),
    Factor(DOT, SIGMOID, 0.3, 0.5),
    Factor(EXPANDED, EXP, 0.1),
    Factor(EXPANDED, MATERN, 0.3, degree=2),
    Factor(SQUARED, MATERN, 0.3, degree=0),
    Factor(SQUARED, MATERN, 0.3, degree=1),
    Factor(ABSOLUTE, EXP, 0.1),
    Factor(UNEQUAL, EXP),
]


@pytest.fixture(params=[16, 32, 64], autouse=True, scope="module")
def instruction_set(request):
    compiled.limit_vectors(request.param)
    yield
    compiled.limit_vectors(64)


@given(seeds, sizes, sizes, st.sampled_from([6, 11, 48, 120]))
def test_banded_norms(seed, n, n_rows, band):
    random = np.random.default_rng(seed)
    L = np.triu(np.tril(random.normal(size=(n, n))), -band) / (2 * band) + 2 * np.eye(n)
    padded = np.pad(L, ((0, 0), (band, 0)))
    factor = np.array([row[j : j + band + 1] for j, row in enumerate(padded)])
    rows = random.normal(size=(n_rows, n))
    expected = (np.linalg.solve(L, rows.T) ** 2).sum(axis=0)
    for core in (compiled, numpy_core):
        assert_allclose(core.banded_norms(factor, rows), expected, rtol=1e-11)


def random_kernel(random, width, sparse):
    factors = []
    for i in range(random.integers(1, 4)):
        factor = FACTORS[random.integers(5 if sparse else len(FACTORS))]
        first = 0 if sparse or factor.metric == EXPANDED else random.integers(width)
        starts_term = i == 0 or random.random() < 0.5
        weight = random.choice([1.0, 0.4]) if starts_term else 1.0
        if factor.metric == UNEQUAL:
            factor = factor._replace(penalties=array("d", random.random(width - first)))
        factors.append(
            factor._replace(
                first=first, width=width - first, starts_term=starts_term, weight=weight
            )
        )
    return factors


@given(seeds, sizes, sizes, st.sampled_from([1, 5, 70]), st.booleans(), st.booleans())
def test_kernel_tiles(seed, m, n, width, sparse, single):
    random = np.random.default_rng(seed)
    factors = random_kernel(random, width, sparse)
    A, B = (random.normal(size=(k, width)) * (random.random((k, width)) < 0.4) for k in (m, n))
    a, b = (Points.of(sp.csr_array(X) if sparse else X) for X in (A, B))
    for core in (compiled, numpy_core):
        keys = compiled.row_keys(A.astype(np.float32) if single else A, False)
        assert_array_equal(core.row_keys(a.matrix(), single), keys)
    coef, back_coef = random.normal(size=(n, 1 + seed % 8)), random.normal(size=(m, 1 + seed % 8))
    outputs = np.array([random.permutation(9)[: coef.shape[1]] for _ in range(3)])
    routing = Routing(np.array([n // 3, n // 3, n]), outputs, 9)

    def answers(core, a, b):
        block, back = np.empty((m, n), a.values.dtype), np.zeros(coef.shape)
        core.kernel_block(factors, a, b, block)
        product = core.kernel_product(factors, a, b, coef, None, back_coef, back)
        return block, product, back, core.kernel_product(factors, a, b, coef, routing)

    ours = answers(compiled, *((a.in_float32(), b.in_float32()) if single else (a, b)))
    for found, expected in zip(ours, answers(numpy_core, a, b), strict=True):
        assert_allclose(
            found, expected, atol=(2e-5 if single else 1e-12) * max(abs(expected).max(), 1)
        )


@given(seeds, sizes, st.sampled_from([3, 70]), st.booleans(), st.booleans())
def test_picked_rows_are_read_like_copies(seed, n, width, sparse, single):
    random = np.random.default_rng(seed)
    factors = random_kernel(random, width, sparse)
    X = random.normal(size=(n, width)) * (random.random((n, width)) < 0.4)
    form = sp.csr_array if sparse else np.asarray
    first, second = random.integers(n, size=90), random.integers(80, size=70)
    picked, copied = Points.of(form(X))[first][10:][second], Points.of(form(X[first[10:][second]]))
    if single:
        picked, copied = picked.in_float32(), copied.in_float32()
    for core in (compiled, numpy_core):
        blocks = np.empty((2, 70, 70), picked.values.dtype)
        core.kernel_block(factors, picked, picked, blocks[0])
        core.kernel_block(factors, copied, copied, blocks[1])
        assert_array_equal(*blocks)


@given(seeds, st.sampled_from([EXP, MATERN]))
def test_float32_keeps_five_digits_among_rows_far_from_the_origin(seed, shape):
    random = np.random.default_rng(seed)
    X = random.normal(size=(100, 8))
    X[::3] += random.uniform(0, 90)
    factors, points = [Factor(EXPANDED, shape, 0.125, degree=2, width=8)], Points.of(X)
    expected, found = np.empty((100, 100)), np.empty((100, 100), np.float32)
    numpy_core.kernel_block([factors[0]._replace(metric=SQUARED)], points, points, expected)
    for core in (compiled, numpy_core):
        core.kernel_block(factors, points.in_float32(), points.in_float32(), found)
        assert_allclose(found, expected, atol=4e-5)


def test_exponential_is_accurate_over_its_whole_range():
    x, out = np.linspace(0, 27.5, 20_001)[:, None], np.empty((1, 20_001))
    factors = [Factor(SQUARED, EXP, width=1)]
    compiled.kernel_block(factors, Points.of(np.zeros((1, 1))), Points.of(x), out)
    assert_allclose(out[0], np.exp(-(x[:, 0] ** 2)), rtol=2e-15, atol=1e-307)


@given(seeds, st.sampled_from([3, 4, 11]), sizes)
def test_votes(seed, k, n):
    values = np.random.default_rng(seed).normal(size=(k * (k - 1) // 2, n)).round(1)
    assert_allclose(compiled.tally(values, k), numpy_core.tally(values, k), atol=1e-12)


@given(seeds, sizes, st.booleans(), st.booleans())
def test_small_problems_reach_the_same_optima(seed, n, has_intercept, stored):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n + 20, 4))
    rows = np.concatenate([random.permutation(n + 20)[: n // 3 + 1], np.arange(n // 2 + 9)])
    box = random.random(len(rows))
    joined = DualProblem(random.normal(size=len(rows)), -box, box, 0.1, has_intercept)
    batch = DualBatch(joined, rows, np.array([0, n // 3 + 1, len(rows)]))
    kernel = [Factor(SQUARED, EXP, 0.5, width=4)]
    K = np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2))
    source = RowSource(
        np.arange(len(X)), np.ones(len(X)), K if stored else None, kernel, Points.of(X)
    )
    start = batch.nearest_feasible(random.normal(size=len(rows)))
    found = []
    for core in (compiled, numpy_core):
        coef, residual = start.copy(), joined.target.copy()
        limits = np.full(2, 1e-8), np.full(2, 10**6)
        facts = np.zeros((2, 7))
        core.solve_small(source, batch, np.arange(2), coef, residual, start, *limits, True, facts)
        assert_allclose(facts[:, 4] ** 2, batch.per_problem(coef**2))
        assert_allclose(facts[:, 5], batch.per_problem(coef * (joined.target - residual)))
        assert facts[:, 0].max() <= 1e-8
        found.append(np.append(residual, facts[:, 2]))
    assert_allclose(*found, atol=1e-6)


@given(seeds, sizes, st.sampled_from([0, 0.2]), st.booleans())
def test_solver_steps(seed, n, epsilon, has_intercept):
    random = np.random.default_rng(seed)
    X, target, box = random.normal(size=(n, 4)), random.normal(size=n), random.random(n)
    K, problem = gaussian(X, X), DualProblem(target, -box, box, epsilon, has_intercept)
    block, coef = np.pad(K, ((0, 0), (0, -n % PANEL))), np.zeros(n)
    for _ in range(12):
        # A full step leaves its two rows tied, and rounding would then choose between them.
        residual = target - K @ coef + 1e-3 * random.normal(size=n)
        before, reference = coef.copy(), coef.copy()
        _, changed, change = compiled.smo(problem, block, np.arange(n), coef, residual, 1e-9, 1)
        numpy_core.smo(problem, block, np.arange(n), reference, residual, 1e-9, 1)
        assert_allclose(coef, reference, atol=1e-12)
        assert_array_equal((coef - before)[changed], change)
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


@given(seeds, sizes, st.sampled_from([1, 3, 20]), st.sampled_from([np.float32, np.float64]))
def test_signed_sums(seed, n, width, dtype):
    random = np.random.default_rng(seed)
    rows = (random.integers(4, size=(n, width)) / 3).astype(dtype)
    operands = random.normal(size=(n - n // 3, n)).astype(dtype), rows[n // 3 :], rows
    expected = numpy_core.signed_sums(*operands)
    assert_allclose(compiled.signed_sums(*operands), expected, atol=1000 * np.finfo(dtype).eps)


@given(seeds, sizes, st.booleans())
def test_merging(seed, n, has_labels):
    random = np.random.default_rng(seed)
    keys = random.integers(n, size=n).astype(np.uint64)
    labels = random.integers(3, size=n) if has_labels else None
    weight = np.append(0.5, random.integers(3, size=n - 1))
    order, suspects = compiled.line_up(keys.argsort(), keys, labels, weight)
    expected = numpy_core.line_up(keys.argsort(), keys, labels, weight)
    assert_array_equal(order, expected[0])
    assert_array_equal(suspects, expected[1])
    arguments = order, suspects[::2].copy(), weight
    for ours, theirs in zip(
        compiled.join_copies(*arguments), numpy_core.join_copies(*arguments), strict=True
    ):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("core", [compiled, numpy_core])
@given(seeds, sizes, sizes)
def test_moments_and_shifts(core, seed, n, width):
    random = np.random.default_rng(seed)
    X, weight = 1e4 + random.normal(size=(n, width)), 0.1 + random.random(n)
    X[:, 0] = 0.1
    means, variance = core.moments(X, weight)
    assert means[0] == 0.1
    assert_allclose(means, np.average(X, axis=0, weights=weight))
    assert_allclose(variance, np.average((X - means) ** 2, axis=0, weights=weight).sum())
    out, norms = np.empty(X.shape), np.empty(n)
    core.shift_rows(np.asfortranarray(X), means, out, norms)
    assert_array_equal(out, X - means)
    assert_allclose(norms, (out**2).sum(axis=1))


@given(seeds, st.sampled_from([2, 3, 9]), st.sampled_from([-1.0, 1.0]))
def test_pair_entries(seed, k, sign):
    random = np.random.default_rng(seed)
    starts = np.append(0, random.integers(1, 6, size=k).cumsum())
    arguments = starts, *map(np.array, np.triu_indices(k, 1)), random.random(starts[-1]), sign
    for ours, theirs in zip(
        compiled.pair_entries(*arguments), numpy_core.pair_entries(*arguments), strict=True
    ):
        assert_array_equal(ours, theirs)


@given(seeds, sizes, sizes)
def test_sums_of_rows(seed, n, width):
    random = np.random.default_rng(seed)
    store, rows, coef = random.random((n, width)), random.integers(n, size=20), random.random(20)
    found = np.ones((2, 3, width))
    for core, out in zip((compiled, numpy_core), found, strict=True):
        core.sum_rows(store, rows, coef, np.array([2, 9, 9, 20]), out)
    assert_allclose(*found)


@given(seeds, st.sampled_from([3, 5]), sizes, st.booleans(), st.sampled_from([float, np.float32]))
def test_unbeaten_classes(seed, k, size, by_class, dtype):
    """Whole numbers give ties and leads that equal their errors, and no rounding."""
    random = np.random.default_rng(seed)
    starts = np.append(0, random.integers(4 * size, size=k).cumsum() + 1)
    n_pairs = k * (k - 1) // 2
    values = random.integers(3, size=(50, starts[-1])).astype(dtype)
    coef = random.integers(-1, 2, size=(k - 1 if by_class else n_pairs, starts[-1])).astype(dtype)
    pairs, errors = random.integers(2, size=(n_pairs, 3)) * 1.0, random.integers(2, size=50) * 1.0
    arguments = values, coef, starts if by_class else None, k, pairs, errors
    assert_array_equal(compiled.unbeaten(*arguments), numpy_core.unbeaten(*arguments))


@pytest.mark.parametrize("core", [compiled, numpy_core])
@given(seeds, sizes, sizes)
def test_factors_and_solves_within_larger_arrays(core, seed, n, n_rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    K = gaussian(X, X) + np.eye(n)
    factor = np.full((n, n + 3), np.nan)[:, 1:-2]
    factor[np.tril_indices(n)] = K[np.tril_indices(n)]
    assert core.factorise(factor)
    assert_allclose(np.tril(factor), np.linalg.cholesky(K), atol=1e-12)
    rows = random.normal(size=(n_rows, n + 2))
    solved = rows.copy()
    core.solve_rows(factor, solved[:, 1:-1], False)
    assert_allclose(solved[:, 1:-1] @ np.tril(factor).T, rows[:, 1:-1], atol=1e-10)
    assert_array_equal(solved[:, [0, -1]], rows[:, [0, -1]])
    assert not core.factorise(-K)
    assert not core.factorise(np.nan * K)
