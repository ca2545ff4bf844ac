"""Each quicker way to a solution, against the optimality conditions in plain float64."""

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import blobs, gaussian, solve_qp, solved, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from slt_estimators import EpsilonSVR, KernelSVC
from slt_estimators._gram.compiled import bind
from slt_estimators._gram.matrix import Gram
from slt_estimators._native import core, numpy_core
from slt_estimators._native.operands import RowSource
from slt_estimators._runtime import costs
from slt_estimators._solvers.stopping import Stopping
from slt_estimators._solvers.svm import small, solve
from slt_estimators._solvers.svm.batch import DualBatch
from slt_estimators._solvers.svm.decomposition import StepCounter
from slt_estimators._solvers.svm.dual import DualProblem
from slt_estimators._solvers.svm.interior_point import interior_point
from slt_estimators._solvers.svm.small import solve_small
from slt_estimators._solvers.svm.solve import JUST_BELOW_TOL
from slt_estimators.kernels import LaplacianKernel, MaternKernel, RBFKernel


def true_violation(model, X, solution):
    rows = X[solution.problem.merged.index[solution.dual.batch.rows]]
    dual = solution.dual[0]
    residual = dual.problem.target - model.kernel_(rows, rows) @ dual.coef
    return numpy_core.kkt_status(dual.problem, dual.coef, residual)[0]


@pytest.fixture
def float32_outcomes(monkeypatch):
    monkeypatch.setattr(costs, "SMALL_PROBLEM_ROWS", 100)
    monkeypatch.setattr(costs, "WHOLE_SPARSE_GRAM_ROWS", 100)
    outcomes = []
    descend = solve.descend_in_float32

    def recorded(*arguments):
        outcomes.append(descend(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(solve, "descend_in_float32", recorded)
    return outcomes


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
@pytest.mark.parametrize(
    "kernel", [RBFKernel(0.1), LaplacianKernel(0.1), MaternKernel(0.1) + 0.5 * RBFKernel(0.01)]
)
def test_float32_meets_tol_in_float64(float32_outcomes, kernel, make, form):
    X, y = blobs(900, d=20) if make is KernelSVC else wave(900, 20)
    X = form(X * (abs(X) > 1))
    model = make(kernel=kernel, C=20)
    solution = solved(model, X, y)
    assert float32_outcomes == [True]
    assert true_violation(model, X, solution) <= model.tol
    assert true_violation(model, X, solution) == pytest.approx(solution.dual.kkt_violation[0])


@pytest.mark.parametrize(
    ("scale", "outlier", "params"),
    [
        (1, 0, {"tol": 1e-7}),
        (1e-25, 0, {}),
        (1e25, 0, {}),
        (1, 1e5, {"gamma": 0.1}),
    ],
)
def test_float64_takes_over_where_float32_lacks_digits(float32_outcomes, scale, outlier, params):
    X, y = blobs(700, d=10)
    X = X * scale
    X[0, 0] += outlier
    model = KernelSVC(**params)
    solution = solved(model, X, y)
    assert not any(float32_outcomes)
    assert true_violation(model, X, solution) <= model.tol
    rows = X[solution.problem.merged.index[solution.dual.batch.rows]]
    exact = model.kernel_(rows, rows) @ solution.dual.coef
    assert_allclose(solution.dual.values, exact, atol=1e-9)


def test_a_few_outliers_leave_the_fit_in_float32(float32_outcomes):
    X, y = blobs(700, d=10)
    X[:20, 0] += 200
    model = KernelSVC(gamma=0.1, C=10)
    solution = solved(model, X, y)
    assert float32_outcomes == [True]
    assert true_violation(model, X, solution) <= model.tol


@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("aim", [0.9, 30])
def test_small_problems_in_float32_meet_tol_in_float64(monkeypatch, make, fit_intercept, aim):
    """An aim above tol fails the check, and float64 must then finish."""
    monkeypatch.setattr(costs, "FLOAT32_PROBLEM_ROWS", 100)
    monkeypatch.setattr(small, "BELOW_TOL", aim)
    X, y = blobs(900, 3, d=10) if make is KernelSVC else wave(600, 10)
    model = make(C=10, fit_intercept=fit_intercept)
    solution = solved(model, X, y)
    batch = solution.dual.batch
    assert (solution.dual.has_exact_values == (aim > 1)).all()
    for i in range(len(batch)):
        rows = X[solution.problem.merged.index[batch.rows[batch.entries(i)]]]
        found = solution.dual[i]
        residual = found.problem.target - model.kernel_(rows, rows) @ found.coef
        expected = numpy_core.intercept_and_gap(found.problem, found.coef, residual)
        assert expected[0] <= model.tol
        facts = found.kkt_violation, found.intercept, found.loss, found.duality_gap
        assert_allclose(facts, expected, atol=1e-8)


@pytest.mark.parametrize("outlier", [0, 1e3])
def test_newton_steps_shorten_a_slow_descent_to_the_same_optimum(
    float32_outcomes, monkeypatch, outlier
):
    X, y = wave(1000, 5)
    X[0, 0] += outlier
    model = EpsilonSVR(C=30, gamma=0.3, epsilon=0.01)
    monkeypatch.setattr(solve, "FIRST_STAGE_STEPS", 10**7)  # no second-order method takes over
    monkeypatch.setattr(costs, "SMO_TIME_PER_NEWTON_TIME", np.inf)
    plain = solved(model, X, y)
    monkeypatch.setattr(costs, "SMO_TIME_PER_NEWTON_TIME", 1.0)
    helped = solved(model, X, y)
    assert true_violation(model, X, helped) <= model.tol
    assert helped.dual.coef.sum() == pytest.approx(0, abs=1e-9)
    difference = helped.dual[0].primal_objective - plain.dual[0].primal_objective
    assert -plain.dual[0].duality_gap <= difference <= helped.dual[0].duality_gap
    assert helped.n_iter < 0.7 * plain.n_iter


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("n", [60, 1100])
def test_a_path_of_small_problems_keeps_true_values(has_intercept, n):
    """Each start takes its values from the last solution, and 1,100 rows are shrunk on the way."""
    X, y = blobs(n, d=6)
    K = gaussian(X, X)
    target = np.where(y == y[0], 1.0, -1.0)
    source = RowSource(np.arange(n), np.ones(n), K)
    found = None
    for C, cap in [(0.1, 1), (1, 1), (100, 1), (1e3, 1), (1e3, 0.01), (0.5, 1)]:
        box = C * target * np.where(np.arange(n) % 2, cap, 1)
        problem = DualProblem(target, np.minimum(box, 0), np.maximum(box, 0), 0.0, has_intercept)
        batch = DualBatch(problem, np.arange(n), np.array([0, n]))
        found = solve_small(source, batch, Stopping(1e-4, 10**6), np.array([1e-4]), found)
        assert found.has_exact_values.all()
        assert_allclose(found.values, K @ found.coef, atol=1e-8)
        assert numpy_core.kkt_status(problem, found.coef, target - K @ found.coef)[0] <= 1e-4


@pytest.mark.parametrize("order", [640, 701])
@pytest.mark.parametrize("scale", [1.0, 1e-8])
def test_a_fold_is_solved_in_place(order, scale):
    """The tiny kernel's shrunk steps cannot be taken in float32."""
    X, y = blobs(order, d=6)
    K = scale * gaussian(X, X)
    rows = np.flatnonzero(np.arange(order) % 5 != 1)
    target = np.where(y[rows] == y[0], 1.0, -1.0)
    box = 10 * target / scale
    problem = DualProblem(target, np.minimum(box, 0), np.maximum(box, 0), 0.0, True)
    batch = DualBatch(problem, np.arange(len(rows)), np.array([0, len(rows)]))
    source = RowSource(rows, K.diagonal().copy(), K)
    found = solve_small(source, batch, Stopping(1e-3, 10**6), np.array([1e-3]), None)
    values = K[np.ix_(rows, rows)] @ found.coef
    assert_allclose(found.values, values, atol=1e-9)
    assert numpy_core.kkt_status(problem, found.coef, target - values)[0] <= 1e-3


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("C", [0.001, 1, 100])
def test_a_batchs_distances_are_no_less_than_each_problems(fit_intercept, C):
    X, y = blobs(120, 5)
    rough, fine = (
        solved(KernelSVC(C=C, tol=tol, fit_intercept=fit_intercept), X, y).dual
        for tol in (0.1, 1e-6)
    )
    each = range(len(rough.batch))
    singly = np.array([rough[i].distance_to_optimum(1.0) for i in each])
    assert (rough.distances_to_optimum(1.0) >= singly - 1e-12).all()
    between = [rough[i].distance_to(fine[i], 1.0) for i in each]
    assert_allclose(rough.distances_to(fine, 1.0), between, atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "cosine", "precomputed"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_many_classes_get_the_winner_of_the_whole_vote(monkeypatch, kernel, container):
    """Some rows have no class that wins all its pairs, and one class has no weight."""
    monkeypatch.setattr(costs, "KERNEL_COST_PER_CLASS", 10)
    X, y = blobs(280, 14, d=5)
    queries = 2 * np.random.default_rng(0).normal(size=(400, 5))
    if kernel == "precomputed":
        X, queries = gaussian(X, X), gaussian(queries, X)
    model = KernelSVC(kernel=kernel, class_weight={y[0]: 0}).fit(container(X), y)
    scores = model.decision_function(container(queries))
    assert_array_equal(model.predict(container(queries)), model.classes_[scores.argmax(axis=1)])
    assert 0 < (scores.max(axis=1).round() < 13).mean() < 0.9


@pytest.mark.parametrize("k", [2, 4, 13])
def test_screened_labels_are_those_of_float64_even_on_the_boundary(monkeypatch, k):
    monkeypatch.setattr(costs, "LEAST_SCREENED_WORK", 0)
    X, y = blobs(400, k, d=10)
    model = KernelSVC(C=100).fit(X, y)

    def exact(rows):
        scores = model.decision_function(rows)
        return scores.argmax(axis=1) if k > 2 else (scores > 0).astype(int)

    near, far = X[exact(X) == 0][:80], X[exact(X) == 1][:80]
    for _ in range(30):
        middle = (near + far) / 2
        is_near = (exact(middle) == 0)[:, None]
        near, far = np.where(is_near, middle, near), np.where(is_near, far, middle)
    queries = np.vstack([near, far, X])
    assert_array_equal(model.predict(queries), exact(queries))


@pytest.mark.parametrize("make", [KernelSVC, EpsilonSVR])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_batch_gives_what_single_solves_give(monkeypatch, make, fit_intercept):
    X, y = blobs(150, 6)
    y = y if make is KernelSVC else np.c_[y, X[:, 0]]
    model = make(C=3, tol=1e-9, fit_intercept=fit_intercept)
    together = solved(model, X, y)
    spans = [together.problem.subproblems.squared_spans(together.dual, k) for k in (0, 0.1)]
    monkeypatch.setattr(costs, "SMALL_PROBLEM_ROWS", 0)
    singly = solved(model, X, y)
    assert_allclose(together.dual.decisions, singly.dual.decisions, atol=1e-7)
    for kappa, found in zip((0, 0.1), spans, strict=True):
        expected = singly.problem.subproblems.squared_spans(together.dual, kappa)
        assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_interior_point_against_a_plain_solver(epsilon, has_intercept):
    X, y = wave(30)
    box = np.random.default_rng(0).random((2, 30)) * 5
    box[:, :2] = 0
    box[0, 2:9] = 0
    problem = DualProblem(y, -box[0], box[1], epsilon, has_intercept)
    counter = StepCounter(Stopping(1e-8, 0), 0)
    coef, violation = interior_point(Gram(*bind(RBFKernel(0.5), X), 1e8), problem, counter)
    K = gaussian(X, X)
    best, _ = solve_qp(K, y, -box[0], box[1], epsilon, has_intercept)
    assert violation < 1e-8
    assert coef @ K @ coef / 2 - y @ coef + epsilon * abs(coef).sum() == pytest.approx(best)


def test_a_lopsided_box_takes_no_more_interior_steps_than_an_even_one():
    X, y = wave(300, 4)
    gram = Gram(*bind(RBFKernel(0.25), X), 1e8)
    n_steps = []
    for quantile in (0.5, 0.95):
        reports = []
        stopping = Stopping(1e-3, 0, lambda gap, tol, reports=reports: bool(reports.append(gap)))
        box = np.full(300, 1e5)
        problem = DualProblem(y, (quantile - 1) * box, quantile * box, 0.0, True)
        assert interior_point(gram, problem, StepCounter(stopping, 0))[1] <= 1e-3
        n_steps.append(len(reports))
    assert n_steps[1] <= n_steps[0] + 3


def noisy(n, d):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d))
    return X, X[:, 0] + random.normal(size=n) > 0


@pytest.mark.slow
def test_a_huge_C_on_noisy_rows_is_solved_in_few_steps():
    X, y = noisy(600, 4)
    model = KernelSVC(C=1e10)
    solution = solved(model, X, y)
    assert true_violation(model, X, solution) <= model.tol
    assert model.n_iter_[0] < 200_000


def test_a_C_beyond_float64_stops_early_and_says_so():
    with pytest.warns(ConvergenceWarning, match="C=1e.13 is too large"):
        model = KernelSVC(C=1e13).fit(*noisy(400, 1))
    assert model.n_iter_[0] < 500_000


@pytest.mark.parametrize("shrinking", [False, True])
def test_without_shrinking_a_small_problem_takes_the_steps_of_plain_smo(shrinking, monkeypatch):
    monkeypatch.setattr(costs, "WHOLE_GRAM_ROWS", 900)
    X, y = blobs(900, distance=1.0)
    K = gaussian(X, X)
    machine = KernelSVC(C=10, kernel="precomputed", shrinking=shrinking)
    solution = solved(machine, K, y)
    problem = solution.dual.batch[0]
    rows = solution.problem.merged.index[solution.dual.batch.rows]
    block = np.pad(K[np.ix_(rows, rows)], [(0, 0), (0, -900 % 64)])
    start = np.zeros(900), problem.target.copy()
    n_plain, *_ = core.smo(problem, block, np.arange(900), *start, JUST_BELOW_TOL * 1e-3, 10**6)
    is_plain = machine.n_iter_[0] == n_plain and np.array_equal(solution.dual.coef, start[0])
    assert is_plain != (shrinking and core.__name__.endswith("compiled"))


def test_a_step_limit_beyond_64_bits_is_no_limit():
    X, y = blobs(80, 3)
    unlimited = KernelSVC(max_iter=-1).fit(X, y)
    assert_array_equal(KernelSVC(max_iter=10**30).fit(X, y).dual_coef_, unlimited.dual_coef_)
