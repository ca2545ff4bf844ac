"""Structures: the ordered candidates of a search, proposed a round at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from .._machines.spec import Axis
from ..bounds._tools import lattice_weight
from .criteria import Criterion, reads_leave_one_out
from .paths import Candidate
from .sample import Sample
from .wrappers import configure, fit_steps, take_apart

ParamGrid = Mapping[str, Sequence[object]] | Sequence[Mapping[str, Sequence[object]]]
#: The exponent of 2 on each axis.
Point = tuple[int, ...]

#: A search that is still gaining after so many rounds is following noise.
_MOST_ROUNDS = 12
#: The least relative fall in risk that keeps the step size.
_WORTHWHILE = 0.002
_FIRST_STEP = 2


class Structure(Protocol):
    #: Enough candidates to tell which criteria apply.
    examples: list[Candidate]

    def first_round(self, criterion: Criterion) -> list[Candidate]: ...

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        """Return more candidates, given the risks of all so far; none to end the search."""


class Grid:
    """The caller's grid, in one round. Every candidate has the same prior weight."""

    def __init__(self, estimator: BaseEstimator, param_grid: ParamGrid) -> None:
        grid = ParameterGrid(param_grid)
        if not len(grid):
            raise ValueError("param_grid is empty. Pass None for the automatic structure.")
        self.examples = [Candidate.of(estimator, params, len(grid)) for params in grid]

    def first_round(self, criterion: Criterion) -> list[Candidate]:
        return self.examples

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        return []


class Lattice:
    """A pattern search on the powers of 2, from where the data's units put it, to a local minimum.

    Each point has a prior weight, and these sum to 1 over the whole lattice. They are counted from
    an origin that depends on the number of features alone, so the data may steer the search freely
    without voiding a certificate.
    """

    def __init__(self, estimator: BaseEstimator, sample: Sample) -> None:
        layers = take_apart(estimator)
        machine = layers.machine
        if machine is None:
            raise ValueError(
                "param_grid=None builds a structure for KernelSVC, EpsilonSVR or "
                f"RegularizationNetworkRegressor; got {type(layers.model).__name__}. "
                "Pass a param_grid."
            )
        scales = machine._measure(*fit_steps(estimator, sample)[1])
        self._spec = machine._spec()
        self._prefix = layers.prefix
        self._axes = list(self._spec.axes(scales))
        self._cleared = dict.fromkeys(machine._replacements_of_penalty())
        self._estimator = configure(estimator, self._prefixed(self._spec.adjustments(scales)))
        self._centre = tuple(axis.centre for axis in self._axes)
        self._visited: list[Point] = []
        self._sweeps = False
        self._step = _FIRST_STEP
        self._n_rounds = 0
        self._least_risk = math.inf
        self.examples = [self._candidate(self._centre)]

    def _prefixed(self, params: Mapping[str, object]) -> dict[str, object]:
        return {self._prefix + name: value for name, value in params.items()}

    def _candidate(self, point: Point) -> Candidate:
        places = list(zip(self._axes, point, strict=True))
        params = {axis.name: 2.0**at for axis, at in places} | self._cleared
        prior = math.prod(lattice_weight(at - axis.origin) for axis, at in places)
        return Candidate.of(self._estimator, self._prefixed(params), 1 / prior)

    def _values(self, axis: Axis, at: int, offsets: Sequence[int]) -> list[int]:
        """Return the exponents to try on one axis, the simplest model first."""
        values = axis.sweep if self._sweeps and axis.sweep else [at + each for each in offsets]
        within_reach = [each for each in values if abs(each - axis.centre) <= axis.reach]
        return sorted(within_reach, key=lambda each: axis.direction * each)

    def _visit(self, around: Point, offsets: list[Sequence[int]]) -> list[Candidate]:
        """Return the candidates at these offsets that have not been tried."""
        values = itertools.starmap(self._values, zip(self._axes, around, offsets, strict=True))
        new = [point for point in itertools.product(*values) if point not in self._visited]
        self._visited += new
        return [self._candidate(point) for point in new]

    def first_round(self, criterion: Criterion) -> list[Candidate]:
        self._sweeps = reads_leave_one_out(criterion)
        if (theorem := self._spec.theorem(criterion)) is not None:
            self._axes = [
                replace(axis, reach=0) if axis.name in theorem.loss_parameters else axis
                for axis in self._axes
            ]
        return self._visit(self._centre, [axis.first_offsets for axis in self._axes])

    def _neighbours(self, point: Point) -> list[Candidate]:
        near = (-self._step, 0, self._step)
        together = [axis for axis in self._axes if not axis.moves_alone]
        found = []
        for moving in [together, *([axis] for axis in self._axes if axis.moves_alone)]:
            found += self._visit(point, [near if axis in moving else (0,) for axis in self._axes])
        return found

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        """Return the best point's new neighbours: two steps away while that pays, and then one."""
        ranked = np.nan_to_num(risks, nan=np.inf, posinf=np.inf)
        best = self._visited[int(ranked.argmin())]
        risk = float(ranked.min())
        self._n_rounds += 1
        has_gained = self._least_risk - risk > _WORTHWHILE * abs(risk)
        self._least_risk = risk
        if not has_gained or self._n_rounds >= _MOST_ROUNDS:
            self._step -= 1
        while self._step > 0:
            if found := self._neighbours(best):
                return found
            self._step -= 1
        return []
