"""A solution is frozen: it answers for itself, whatever its problem has solved since."""

import dataclasses

import pytest
from helpers import data_for, solved
from numpy.testing import assert_allclose

from slt_estimators._learning.learner import Learner
from slt_estimators._machines.tunable import Tunable
from slt_estimators._progress import Progress


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"n_centers": 20}])
@pytest.mark.parametrize("n_settings", [2, 6])
def test_later_solves_leave_a_solution_alone(make, options, n_settings):
    X, y = data_for(make, k=3)
    machines = [make(lam=0.01 / 3**i, tol=1e-9, **options) for i in range(n_settings)]
    path = [machine._settings() for machine in machines]
    problem = Tunable(machines[0]).state_problem(X, y, None, Learner()).problem
    problem.plan(path, leave_one_out=True)
    first = last = problem.solve(path[0], Progress())
    for settings in path[1:]:
        last = problem.solve(settings, Progress(), start=last)

    alone = solved(machines[0], X, y)
    assert_allclose(first.leave_one_out().predictions, alone.leave_one_out().predictions, atol=1e-6)
    assert_allclose(first.predictions(), machines[0].predict(X), atol=1e-6)
    assert_allclose(first.objective.value, alone.objective.value)
    assert first.degrees_of_freedom() == pytest.approx(alone.degrees_of_freedom())
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.settings = path[1]
