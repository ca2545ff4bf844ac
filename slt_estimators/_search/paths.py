"""Fit candidates. Those that differ only in a machine's settings share steps and one problem."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from .._certificates.theorems import Theorem
from .._checks import is_number
from .._lazy import cached_property
from .._machines.base import KernelMachine
from .._machines.spec import MachineSpec
from .._problems.interface import Solution, drop_single
from .._progress import Progress
from .._runtime.threads import checkpoint, thread_pool
from .sample import Sample, as_columns
from .wrappers import Layers, configure, fit_steps, take_apart, with_model

Result = TypeVar("Result")


@dataclass(frozen=True)
class Candidate:
    """Parameters, the unfitted estimator that has them, and one over their prior weight."""

    params: dict[str, object]
    estimator: BaseEstimator
    union_bound_factor: float

    @classmethod
    def of(
        cls, estimator: BaseEstimator, params: dict[str, object], union_bound_factor: float
    ) -> Candidate:
        return cls(params, configure(estimator, params), union_bound_factor)

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)

    @property
    def spec(self) -> MachineSpec | None:
        machine = self.layers.machine
        return None if machine is None else machine._spec()

    def theorem(self, name: str) -> Theorem | None:
        return None if self.spec is None else self.spec.theorem(name)


@dataclass(frozen=True)
class Fit:
    """A fitted candidate.

    Attributes
    ----------
    estimator : estimator
    sample : Sample
        What it was fitted on.
    seconds : float
    solution : Solution or None
        That of its machine, if it ends in one.
    """

    candidate: Candidate
    estimator: BaseEstimator
    sample: Sample
    seconds: float
    solution: Solution | None = None

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)

    def with_solution(self, solution: Solution) -> Fit:
        """Return the fit whose machine holds another solution of the same problem."""
        if solution is self.solution:
            return self
        machine = copy.copy(self.layers.model)
        machine._store(solution)
        return replace(self, estimator=with_model(self.estimator, machine), solution=solution)

    def warnings(self) -> list[Warning]:
        if self.solution is None:
            return []
        return self.solution.warnings(type(self.layers.model).__name__)

    def in_units_of_y(self, predictions: np.ndarray) -> np.ndarray:
        """Undo the transformers of y, on predictions of the machine."""
        for wrapper in reversed(self.layers.target_wrappers):
            columns = wrapper.transformer_.inverse_transform(as_columns(predictions))
            predictions = drop_single(np.asarray(columns))
        return predictions

    def training_predictions(self) -> np.ndarray:
        if self.solution is None or self.solution.problem.training.n != self.sample.n:
            return self.estimator.predict(self.sample.X)
        return self.in_units_of_y(self.solution.predictions())


def _path_key(candidate: Candidate, spec: MachineSpec) -> Hashable:
    """What candidates must have in common to share a problem."""
    varied = {candidate.layers.prefix + name for name in spec.path}
    return frozenset(
        (name, (type(value), value) if isinstance(value, str | int | float) else id(value))
        for name, value in candidate.params.items()
        if name not in varied
    )


def _complexity(candidate: Candidate) -> list[float]:
    spec = candidate.spec
    signs = {} if spec is None else spec.path
    values = [getattr(candidate.layers.model, name) for name in signs]
    return [s * v if is_number(v) else 0 for s, v in zip(signs.values(), values, strict=True)]


def group_into_paths(candidates: list[Candidate]) -> list[list[int]]:
    """Return the positions of the candidates in each path, ordered for warm starts."""
    paths: dict[Hashable, list[int]] = {}
    for position, candidate in enumerate(candidates):
        spec = candidate.spec
        key = position if spec is None else _path_key(candidate, spec)
        paths.setdefault(key, []).append(position)
    return [sorted(path, key=lambda i: _complexity(candidates[i])) for path in paths.values()]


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
) -> list[Result | Exception]:
    """Fit each candidate of one path, and return ``visit(fit)`` or the error that stopped it."""
    machines = [machine for each in path if (machine := each.layers.machine) is not None]
    if not machines:
        return [_attempt(partial(_fit_whole, each, sample, visit)) for each in path]
    errors = [_attempt(machine._check_parameters) for machine in machines]
    valid = [(c, m) for c, m, error in zip(path, machines, errors, strict=True) if error is None]
    found = _attempt(partial(_fit_machines, valid, sample, visit, leave_one_out)) if valid else []
    results = iter([found] * len(valid) if isinstance(found, Exception) else found)
    return [next(results) if error is None else error for error in errors]


def _fit_whole(candidate: Candidate, sample: Sample, visit: Callable[[Fit], Result]) -> Result:
    checkpoint()
    began = time.perf_counter()
    estimator = configure(candidate.estimator, {})
    estimator.fit(*sample.arguments, **sample.fit_params)
    return visit(Fit(candidate, estimator, sample, time.perf_counter() - began))


def _fit_machines(
    path: list[tuple[Candidate, KernelMachine]],
    sample: Sample,
    visit: Callable[[Fit], Result],
    leave_one_out: bool,
) -> list[Result | Exception]:
    began = time.perf_counter()
    shell, data = fit_steps(path[0][0].estimator, sample)
    first = copy.copy(path[0][1])
    with thread_pool(first.n_jobs):
        problem = first._make_problem(*data)
        problem.plan([machine._settings() for _, machine in path], leave_one_out)
        shared_seconds = (time.perf_counter() - began) / len(path)
        of_input = {name: value for name, value in vars(first).items() if name.endswith("_in_")}
        solution = None

        def fit(candidate: Candidate, unfitted: KernelMachine) -> Result:
            nonlocal solution
            began = time.perf_counter()
            solution = problem.solve(unfitted._settings(), Progress(), start=solution)
            machine = copy.copy(unfitted)
            vars(machine).update(of_input)
            machine._store(solution)
            seconds = time.perf_counter() - began + shared_seconds
            return visit(Fit(candidate, with_model(shell, machine), sample, seconds, solution))

        return [_attempt(partial(fit, *each)) for each in path]
