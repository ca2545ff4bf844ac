"""The structure: the ordered candidates of a search, proposed a round at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from .._machines.spec import Axis
from ..bounds._tools import lattice_weight
from .criteria import Criterion, reads_leave_one_out
from .paths import Candidate
from .sample import Params, Sample
from .wrappers import configure, data_reaching, find_machine

ParamGrid = Mapping[str, Sequence[object]] | Sequence[Mapping[str, Sequence[object]]]
#: The exponent of 2 on each axis.
Point = tuple[int, ...]

#: A search that is still gaining after so many rounds is following noise.
_MOST_ROUNDS = 12
#: The least relative fall in risk that keeps the step size.
_WORTHWHILE = 0.002
_FIRST_STEP = 2
#: Each point of a grid is an estimator in memory, and at least one fit.
_LARGEST_GRID = 100_000


class Branch(Protocol):
    """What one point of the caller's grid grows into."""

    @property
    def example(self) -> Candidate:
        """Enough to tell which criteria apply."""

    def first_round(self, criterion: Criterion) -> list[Candidate]: ...

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        """Return more candidates, given the risks of this branch's so far; none to end it."""


class Structure:
    """The caller's grid, whose points have equal prior weight and may each be tuned further."""

    def __init__(
        self, estimator: BaseEstimator, param_grid: ParamGrid | None, autotune: bool, sample: Sample
    ) -> None:
        self._branches: list[Branch] = []
        self._owners: list[int] = []
        if param_grid is None:
            self._branches.append(Lattice(estimator, {}, 1, sample))
            return
        grid = ParameterGrid(param_grid)
        n_points = sum(math.prod(map(len, each.values())) for each in grid.param_grid)
        if not n_points:
            raise ValueError("param_grid is empty. Pass None for the automatic structure.")
        if n_points > _LARGEST_GRID:
            raise ValueError(
                f"param_grid has {n_points:,} points, and the limit is {_LARGEST_GRID:,}. Use "
                "fewer values, leave C, alpha and gamma to autotune=True, or sample the grid with "
                "RandomizedSearchCV."
            )
        for params in grid:
            point = _GridPoint(Candidate.of(estimator, params, n_points))
            self._branches.append(_tuned(point, estimator, sample) if autotune else point)

    @property
    def examples(self) -> list[Candidate]:
        return [branch.example for branch in self._branches]

    @property
    def is_automatic(self) -> bool:
        return any(isinstance(branch, Lattice) for branch in self._branches)

    def _gather(self, proposals: list[list[Candidate]]) -> list[Candidate]:
        self._owners += [i for i, candidates in enumerate(proposals) for _ in candidates]
        return list(itertools.chain.from_iterable(proposals))

    def first_round(self, criterion: Criterion) -> list[Candidate]:
        return self._gather([branch.first_round(criterion) for branch in self._branches])

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        """Return more candidates, given the risks of all so far; none to end the search."""
        if not self.is_automatic:
            return []
        owners = np.array(self._owners)
        proposals = [each.next_round(risks[owners == i]) for i, each in enumerate(self._branches)]
        return self._gather(proposals)


@dataclass(frozen=True)
class _GridPoint:
    example: Candidate

    def first_round(self, criterion: Criterion) -> list[Candidate]:
        return [self.example]

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        return []


def _tuned(point: _GridPoint, estimator: BaseEstimator, sample: Sample) -> Branch:
    """A point without a machine stays as it is. So does a bad one, which then fails in its fit."""
    try:
        return Lattice(estimator, point.example.params, point.example.union_bound_factor, sample)
    except ValueError:
        return point


class Lattice:
    """A pattern search on the powers of 2, from where the data's units put it, to a local minimum.

    Each point has a prior weight, and these sum to 1 over the whole lattice. They are counted from
    an origin that depends on the number of features alone, so the data may steer the search freely
    without voiding a certificate.

    Parameters
    ----------
    estimator : estimator
    fixed : dict
        The parameters that the caller's grid sets. They are not searched.
    union_bound_factor : float
        The size of that grid.
    sample : Sample
    """

    def __init__(
        self, estimator: BaseEstimator, fixed: Params, union_bound_factor: float, sample: Sample
    ) -> None:
        configured = configure(estimator, fixed)
        self._prefix, machine = find_machine(configured)
        scales = machine._measure(*data_reaching(configured, self._prefix, machine, sample))
        self._spec = machine._spec()
        self._estimator = estimator
        self._union_bound_factor = union_bound_factor

        replacements = machine._replacements_of_penalty()
        taken = {name.removeprefix(self._prefix) for name in fixed}
        if taken & replacements.keys():
            taken |= {machine._penalty, *replacements}
        others = dict.fromkeys(replacements) | self._spec.adjustments(scales)
        others = {name: value for name, value in others.items() if name not in taken}
        self._fixed = {**fixed, **self._prefixed(others)}
        self._axes = [axis for axis in self._spec.axes(scales) if axis.name not in taken]

        self._centre = tuple(axis.centre for axis in self._axes)
        self._visited: list[Point] = []
        self._sweeps = False
        self._step = _FIRST_STEP
        self._n_rounds = 0
        self._least_risk = math.inf
        self.example = self._candidate(self._centre)

    def _prefixed(self, params: Mapping[str, object]) -> dict[str, object]:
        return {self._prefix + name: value for name, value in params.items()}

    def _candidate(self, point: Point) -> Candidate:
        places = list(zip(self._axes, point, strict=True))
        params = self._prefixed({axis.name: 2.0**at for axis, at in places}) | self._fixed
        prior = math.prod(lattice_weight(at - axis.origin) for axis, at in places)
        return Candidate.of(self._estimator, params, self._union_bound_factor / prior)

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
