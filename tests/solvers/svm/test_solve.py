import numpy as np
import pytest
from helpers import gaussian, solve_qp, wave
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from slt_estimators._gram.compiled import bind
from slt_estimators._gram.features import MatrixFeatures
from slt_estimators._gram.matrix import open_gram
from slt_estimators._solvers.stopping import Stopping, StopReason
from slt_estimators._solvers.svm.dual import DualProblem
from slt_estimators._solvers.svm.multipliers import solve_on_features
from slt_estimators._solvers.svm.solve import solve_dual
from slt_estimators.kernels import RBFKernel


@st.composite
def problems(draw, sizes=(2, 24)):
    random, n = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(*sizes))
    X = random.normal(size=(n, draw(st.integers(1, 4))))
    box, has_intercept = (
        draw(st.sampled_from([0.01, 1, 30])) * random.uniform(0.2, 2, n),
        draw(st.booleans()),
    )
    target = X[:, 0] + random.normal(size=n)
    if draw(st.booleans()):
        return X, DualProblem(target, -box, box, draw(st.sampled_from([0, 0.3])), has_intercept)
    target = np.where(target > np.median(target), 1.0, -1.0)
    return X, DualProblem(
        target, np.minimum(target * box, 0), np.maximum(target * box, 0), 0, has_intercept
    )


def objective(K, problem, c):
    return c @ K @ c / 2 - problem.target @ c + problem.epsilon * abs(c).sum()


def assert_optimal(K, problem, found, tol):
    c, residual = found.coef, problem.target - K @ found.coef - found.intercept
    assert np.all((problem.lower <= c) & (c <= problem.upper))
    assert abs(c.sum()) < 1e-7 if problem.has_intercept else found.intercept == 0
    gain = residual - problem.epsilon * np.where(c >= 0, 1, -1)
    cost = residual + problem.epsilon * np.where(c <= 0, 1, -1)
    assert gain[c < problem.upper].max(initial=0) <= tol
    assert cost[c > problem.lower].min(initial=0) >= -tol
    assert found.duality_gap == pytest.approx(
        found.primal_objective + objective(K, problem, c), abs=1e-6
    )


def by_decomposition(X, problem, stopping, start=None, budget=1e9):
    return solve_dual(open_gram(*bind(RBFKernel(0.5), X), budget), problem, stopping, start)


def by_multipliers(X, problem, stopping):
    return solve_on_features(MatrixFeatures(X, 1e9), problem, stopping)


def reference(K, p):
    return solve_qp(K, p.target, p.lower, p.upper, p.epsilon, p.has_intercept)


@given(problems())
def test_decomposition_against_a_qp_solver(case):
    X, problem = case
    K, found = gaussian(X, X), by_decomposition(X, problem, Stopping(1e-8, 10**7))
    assert objective(K, problem, found.coef) == pytest.approx(reference(K, problem)[0], abs=1e-5)
    assert_optimal(K, problem, found, 1e-8)


@given(problems())
def test_multipliers_against_a_qp_solver(case):
    X, problem = case
    K, found = X @ X.T, solve_on_features(MatrixFeatures(X, 1e9), problem, Stopping(1e-8, 10**7))
    assert objective(K, problem, found.coef) == pytest.approx(reference(K, problem)[0], abs=1e-5)
    assert_optimal(K, problem, found, 1e-6)


@given(problems((100, 700)), st.sampled_from([2e4, 1e6, 1e9]), st.booleans())
def test_optimal_for_any_budget_and_warm_start(case, budget, shrinking):
    (X, problem), stopping = case, Stopping(1e-3, 10**7, shrinking=shrinking)
    start = by_decomposition(X, problem.scaled(0.3), stopping)
    assert_optimal(
        gaussian(X, X), problem, by_decomposition(X, problem, stopping, start, budget), 1e-3
    )


@given(problems((10, 80)), st.sampled_from([0.3, 1e-2, 1e-4]))
def test_the_bound_covers_the_distance_to_the_optimum(case, tol):
    X, problem = case
    rough, exact = (by_decomposition(X, problem, Stopping(t, 10**7)) for t in (tol, 1e-10))
    assert abs(rough.decisions - exact.decisions).max() <= rough.distance_to_optimum(1.0) + 1e-7


@pytest.mark.parametrize("solve", [by_decomposition, by_multipliers])
@pytest.mark.parametrize(
    ("stopping", "reason"),
    [
        (Stopping(1e-6, 10**7), StopReason.CONVERGED),
        (Stopping(1e-6, 2), StopReason.STEP_LIMIT),
        (Stopping(1e-6, 10**7, report=lambda *_: True), StopReason.CALLBACK),
        (Stopping(1e-19, 10**7), StopReason.STALLED),
    ],
)
def test_the_solver_says_why_it_stopped(solve, stopping, reason):
    X, y = wave(500)
    found = solve(X, DualProblem(y, -np.ones(500), np.ones(500), 0.1, True), stopping)
    assert found.stop_reason is reason
    assert (found.kkt_violation <= stopping.tol) == (reason is StopReason.CONVERGED)


@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_multipliers_on_rows_enough_to_hold_some_still(epsilon):
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 40))
    target = X[:, 0] + 1 + random.normal(size=len(X))
    box = np.ones(len(X))
    lower, upper = (-box, box) if epsilon else (-box * (target <= 0), box * (target > 0))
    problem = DualProblem(target if epsilon else np.sign(target), lower, upper, epsilon, True)
    found = solve_on_features(MatrixFeatures(X, 1e9), problem, Stopping(1e-4, 10**7))
    assert found.kkt_violation <= 1e-4
    assert found.duality_gap < 1e-7 * found.primal_objective
    assert_allclose(found.weights, X.T @ found.coef, atol=1e-3)


def test_multipliers_give_up_on_steps_that_change_nothing():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 20))
    problem = DualProblem(X[:, 0] + random.normal(size=300), -np.ones(300), np.ones(300), 0.1, True)
    X[0] *= 1e20
    assert solve_on_features(MatrixFeatures(X, 1e9), problem, Stopping(1e-3, 10**7)).n_iter < 500
