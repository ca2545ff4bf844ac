"""Fit candidates. Those that differ only in a machine's penalty share steps and a Gram source."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .._checks import is_number
from .._gram.threads import checkpoint, team
from .._lazy import cached_property
from .._machines.task import drop_single
from .._progress import Progress
from .sample import Sample
from .wrappers import Layers, configure, fit_steps, take_apart, with_model

T = TypeVar("T")

#: Parameters that leave the Gram matrix alone. The sign orders each from simple to complex.
_ALONG_PATH = {"epsilon": -1, "C": 1, "max_norm": 1, "lam": -1, "alpha": -1}


@dataclass(frozen=True)
class Candidate:
    """Parameters, the unfitted estimator that has them, and one over their prior weight."""

    params: dict[str, Any]
    estimator: Any
    price: float

    @classmethod
    def of(cls, estimator: Any, params: dict[str, Any], price: float) -> Candidate:
        return cls(params, configure(estimator, params), price)

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)


@dataclass
class Fit:
    """A fitted candidate. For a machine, ``task`` holds its solution until the path moves on."""

    candidate: Candidate
    estimator: Any
    sample: Sample
    task: Any
    seconds: float

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)

    def in_callers_terms(self, outputs: np.ndarray) -> np.ndarray:
        """Turn a task's predictions into labels, or into values in y's own units."""
        if outputs.ndim == 1:
            return self.task.classes[outputs]
        for wrapper in reversed(self.layers.target_wrappers):
            outputs = np.asarray(wrapper.transformer_.inverse_transform(outputs))
        return drop_single(outputs)

    def training_predictions(self) -> np.ndarray:
        if self.task is None or self.task.n != self.sample.n:
            return self.estimator.predict(self.sample.X)
        return self.in_callers_terms(self.task.fitted(self.layers.model))


def group_by_kernel(candidates: list[Candidate]) -> list[list[int]]:
    """Return the positions of the candidates in each path, ordered for warm starts."""
    groups: dict[Hashable, list[int]] = {}
    for position, candidate in enumerate(candidates):
        varied = {candidate.layers.prefix + name for name in _ALONG_PATH}
        key = frozenset(
            (name, (type(value), value) if isinstance(value, str | int | float) else id(value))
            for name, value in candidate.params.items()
            if name not in varied
        )
        groups.setdefault(position if candidate.layers.machine is None else key, []).append(
            position
        )

    def complexity(position: int) -> list[float]:
        model = candidates[position].layers.model
        values = ((getattr(model, name, 0), sign) for name, sign in _ALONG_PATH.items())
        return [sign * value if is_number(value) else 0 for value, sign in values]

    return [sorted(group, key=complexity) for group in groups.values()]


def _attempt(action: Callable[..., T], *arguments: Any) -> T | Exception:
    try:
        return action(*arguments)
    except Exception as error:
        return error


def walk_path(
    path: list[Candidate], sample: Sample, visit: Callable[[Fit], T], leave_one_out: bool = False
) -> list[T | Exception]:
    """Fit each candidate of one group, and return ``visit(fit)`` or the error that stopped it."""
    if path[0].layers.machine is None:
        return [
            _attempt(lambda each: visit(_fit_whole(each, sample)), candidate) for candidate in path
        ]
    results: list[Any] = [_attempt(candidate.layers.model._check_parameters) for candidate in path]
    valid = [position for position, error in enumerate(results) if error is None]
    if valid:
        found = _attempt(_walk_machines, [path[i] for i in valid], sample, visit, leave_one_out)
        for k, position in enumerate(valid):
            results[position] = found if isinstance(found, Exception) else found[k]
    return results


def _fit_whole(candidate: Candidate, sample: Sample) -> Fit:
    checkpoint()
    start, estimator = time.perf_counter(), configure(candidate.estimator, {})
    estimator.fit(sample.X, *([] if sample.y is None else [sample.y]), **sample.fit_params)
    return Fit(candidate, estimator, sample, None, time.perf_counter() - start)


def _walk_machines(
    path: list[Candidate], sample: Sample, visit: Callable[[Fit], T], leave_one_out: bool
) -> list[T | Exception]:
    start = time.perf_counter()
    shell, data = fit_steps(path[0].estimator, sample)
    posed = copy.copy(path[0].layers.model)
    with team(posed.n_jobs):
        task = posed._pose(*data)
        task.expect([candidate.layers.model for candidate in path], leave_one_out)
        shared_seconds = (time.perf_counter() - start) / len(path)
        of_input = {name: value for name, value in vars(posed).items() if name.endswith("_in_")}

        def step(candidate: Candidate) -> T:
            start, machine = time.perf_counter(), copy.copy(candidate.layers.model)
            vars(machine).update(of_input)
            task.fit(machine, Progress())
            seconds = time.perf_counter() - start + shared_seconds
            return visit(Fit(candidate, with_model(shell, machine), sample, task, seconds))

        return [_attempt(step, candidate) for candidate in path]
