"""Fit candidates. Those that differ only in a machine's settings share steps and one problem."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from ..._families.blend import Blend
from ..._learning.learner import Learner
from ..._machines.inputs import check_weights
from ..._machines.tunable import Tunable
from ..._pipelines.recorder import fit_steps
from ..._pipelines.wrappers import Layers, configure, fit_params_for, take_apart, with_model
from ..._problems.losses.interface import Problem, SupervisedSolution
from ..._progress import Progress
from ..._runtime.stop import checkpoint
from ..._runtime.threads import holding, thread_pool
from ..._samples.sample import Sample
from ..._typing import Result
from ..records import Candidate, Fit


def has_one_kernel(layers: Layers, sample: Sample) -> bool:
    """Whether every fold's machine sees the same rows through the same kernel."""
    if layers.machine is None or layers.prefix or sample.pairwise:
        return False
    is_plain = (
        sample.fit_params.keys() <= {"sample_weight"} and not layers.machine.has_fixed_centres
    )
    return is_plain and layers.machine.kernel.is_fixed


class SharedKernel:
    """The problem on all the rows. The first fold to ask states it, and the last lets it go.

    Reading its Gram matrix makes a search on 2,000 rows of 12 classes 1.4 times as fast. It does
    not travel to other processes, whose folds compute their own kernel values.
    """

    def __init__(self, sample: Sample | None = None, n_folds: int = 0) -> None:
        self._sample = sample
        self._n_folds_left = n_folds
        self._lock = threading.Lock()
        self._whole: Problem | None = None

    def take(self, machine: Tunable) -> Problem | None:
        """Return the problem, if it lends its Gram matrix."""
        with holding(self._lock):
            sample, self._sample = self._sample, None
            if sample is not None:
                _, data = fit_steps(machine.estimator, sample)
                problem = machine.state_problem(*data, Learner()).problem
                self._whole = problem if problem.lend_kernel() else None
            whole = self._whole
            self._n_folds_left -= 1
            if not self._n_folds_left:
                self._whole = None
        return whole

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SharedKernel, ()


#: What a fold shares with the others, and its rows among theirs.
Origin = tuple[SharedKernel, np.ndarray]


def _attempt(action: Callable[[], Result]) -> Result | Exception:
    """A candidate may fail in any way. ``error_score`` decides what becomes of that."""
    try:
        return action()
    except Exception as error:
        return error


def fit_path(
    path: list[Candidate],
    sample: Sample,
    visit: Callable[[Fit], Result],
    leave_one_out: bool = False,
    origin: Origin | None = None,
    is_final: bool = False,
) -> list[Result | Exception]:
    """Fit each candidate of one path, and return ``visit(fit)`` or the error that stopped it."""
    if isinstance(path[0].estimator, Blend):
        return [_attempt(partial(_fit_blend, each, sample, visit)) for each in path]
    machines = [machine for each in path if (machine := each.layers.machine) is not None]
    if not machines:
        return [_attempt(partial(_fit_whole, each, sample, visit)) for each in path]
    errors = [_attempt(machine.check_parameters) for machine in machines]
    valid = [(c, m) for c, m, error in zip(path, machines, errors, strict=True) if error is None]
    found = (
        _attempt(partial(_fit_machines, valid, sample, visit, leave_one_out, origin, is_final))
        if valid
        else []
    )
    results = iter([found] * len(valid) if isinstance(found, Exception) else found)
    return [next(results) if error is None else error for error in errors]


def fit_one(
    candidate: Candidate, sample: Sample, visit: Callable[[Fit], Result], is_final: bool = False
) -> Result:
    """Return ``visit(fit)`` for a candidate that must not fail."""
    (result,) = fit_path([candidate], sample, visit, is_final=is_final)
    if isinstance(result, Exception):
        raise result
    return result


def _fit_whole(candidate: Candidate, sample: Sample, visit: Callable[[Fit], Result]) -> Result:
    checkpoint()
    began = time.perf_counter()
    estimator = configure(candidate.estimator, {})
    estimator.fit(*sample.arguments, **fit_params_for(estimator, sample))
    return visit(Fit(candidate, sample, time.perf_counter() - began, lambda: estimator))


def _fit_blend(candidate: Candidate, sample: Sample, visit: Callable[[Fit], Result]) -> Result:
    """Each member is fitted as a winner would be, so that a machine knows the groups and clock."""
    began = time.perf_counter()
    blend = configure(candidate.estimator, {})
    found: list[Warning] = []

    def keep(fit: Fit) -> BaseEstimator:
        found.extend(fit.warnings())
        return fit.estimator

    def fitted(estimator: BaseEstimator) -> BaseEstimator:
        return fit_one(Candidate({}, estimator, 1), sample, keep)

    members = zip(blend.estimators, blend.weights, strict=True)
    blend.adopt([fitted(each) if weight else None for each, weight in members])
    seconds = time.perf_counter() - began
    return visit(Fit(candidate, sample, seconds, lambda: blend, data_warnings=found))


def _first_copies(sample: Sample) -> np.ndarray | None:
    if not (sample.units.are_copies and sample.units.are_joined):
        return None
    units = sample.units.numbered(sample.n)
    return np.unique(units, return_index=True)[1][units]


def _fit_machines(
    path: list[tuple[Candidate, Tunable]],
    sample: Sample,
    visit: Callable[[Fit], Result],
    leave_one_out: bool,
    origin: Origin | None,
    is_final: bool,
) -> list[Result | Exception]:
    began = time.perf_counter()
    shell, (X, y, weight) = fit_steps(path[0][0].estimator, sample)
    if (first_copy := _first_copies(sample) if leave_one_out else None) is not None:
        # All the copies' weight goes to the first. The fit is the same, and leaves them out as one.
        weight = np.bincount(first_copy, check_weights(weight, sample.n), sample.n)
    is_weighted = weight is not None and bool(np.any(np.asarray(weight) != 1))
    target_wrappers = take_apart(shell).target_wrappers
    first = path[0][1]
    with thread_pool(first.estimator.n_jobs):
        stated = first.state_problem(X, y, weight, sample.learner_of(X))
        problem = stated.problem
        if origin is not None and (whole := origin[0].take(first)) is not None:
            problem.share_kernel(whole, origin[1])
        if leave_one_out or len(path) > 1:  # a single fit goes exactly as the machine's own would
            problem.plan(
                [each.settings for _, each in path], leave_one_out and not problem.relearns
            )
        if problem.folds is not None:
            problem.folds.keeps_problems = len(path) > 1
        shared_seconds = (time.perf_counter() - began) / len(path)
        solution = None

        def build(machine: Tunable, solution: SupervisedSolution) -> BaseEstimator:
            return with_model(shell, machine.fitted(stated, solution, is_final))

        def fit(candidate: Candidate, machine: Tunable) -> Result:
            nonlocal solution
            began = time.perf_counter()
            solution = problem.solve(machine.settings, Progress(), start=solution)
            seconds = time.perf_counter() - began + shared_seconds
            builder = partial(build, machine, solution)
            details = target_wrappers, stated.data.warnings, first_copy, stated.data.miscoded
            return visit(Fit(candidate, sample, seconds, builder, solution, *details, is_weighted))

        return [_attempt(partial(fit, *each)) for each in path]
