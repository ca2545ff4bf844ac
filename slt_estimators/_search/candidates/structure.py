"""The structure: the ordered candidates of a search, proposed a round at a time.

Candidates that differ only in their penalty can share one problem. They form a *path*.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from ..._checks import is_number
from ..._families.blend import Blend
from ..._machines.scales import Scales
from ..._machines.spec import MachineSpec
from ..._pipelines.wrappers import take_apart
from ..._samples.sample import Sample
from ..records import Candidate, Criterion
from .lattice import Lattice, ValleyWalk

ParamGrid = Mapping[str, Sequence[object]] | Sequence[Mapping[str, Sequence[object]]]

#: Each point of a grid is an estimator in memory, and at least one fit.
_LARGEST_GRID = 100_000


class Structure:
    """The caller's grid, whose points have equal prior weight and may each be tuned further.

    A list of estimators has one grid for each, and those families have equal prior weight.
    """

    def __init__(
        self, estimator: BaseEstimator, param_grid: ParamGrid | None, autotune: bool, sample: Sample
    ) -> None:
        self._owners: list[int] = []
        self._branches: list[Branch] = []
        self._families: list[int | None] = []
        if not isinstance(estimator, Blend):
            self._branches += _branches(estimator, param_grid, autotune, sample, 1)
            self._families += [None] * len(self._branches)
            return
        n_families = len(estimator.estimators)
        grids = cast(list[ParamGrid | None], param_grid or [None] * n_families)
        for family, (each, grid) in enumerate(zip(estimator.estimators, grids, strict=True)):
            is_tuned = autotune or (grid is None and not _is_settled(each, sample))
            own = _branches(each, grid or {}, is_tuned, sample, n_families)
            self._branches += own
            self._families += [family] * len(own)

    @property
    def examples(self) -> list[Candidate]:
        return self._labelled([[branch.example] for branch in self._branches])

    @property
    def is_automatic(self) -> bool:
        return any(not isinstance(branch, _GridPoint) for branch in self._branches)

    @property
    def gains_from_pilot(self) -> bool:
        return any(isinstance(each, Lattice) and each.has_valley for each in self._branches)

    def follow(self, pilot: Structure, risks: np.ndarray) -> None:
        """Start from where the same structure ended on fewer rows, given its candidates' risks."""
        owners = np.array(pilot._owners)
        for i, (own, guide) in enumerate(zip(self._branches, pilot._branches, strict=True)):
            if isinstance(own, Lattice) and isinstance(guide, Lattice) and own.has_valley:
                self._branches[i] = ValleyWalk(own, guide, risks[owners == i])

    def _gather(self, proposals: list[list[Candidate]]) -> list[Candidate]:
        self._owners += [i for i, candidates in enumerate(proposals) for _ in candidates]
        return self._labelled(proposals)

    def _labelled(self, proposals: list[list[Candidate]]) -> list[Candidate]:
        return [
            candidate if family is None else replace(candidate, family=family)
            for family, candidates in zip(self._families, proposals, strict=True)
            for candidate in candidates
        ]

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


#: What one point of the caller's grid grows into. Each has an ``example``, which is enough to tell
#: which criteria apply, and proposes candidates a round at a time.
Branch = Lattice | ValleyWalk | _GridPoint


def _is_settled(estimator: BaseEstimator, sample: Sample) -> bool:
    """Whether learning leaves so little to tune that, beside other families, it is not worth it."""
    machine = take_apart(estimator).machine
    if machine is None or not machine.kernel.is_learned:
        return False
    axes = machine.spec.axes(Scales(are_rows_related=sample.units.are_related))
    return all(axis.is_settled for axis in axes)


def _branches(
    estimator: BaseEstimator,
    param_grid: ParamGrid | None,
    autotune: bool,
    sample: Sample,
    n_families: int,
) -> list[Branch]:
    if param_grid is None:
        return [Lattice(estimator, {}, n_families, sample)]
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
    points = [_GridPoint(Candidate.of(estimator, each, n_points * n_families)) for each in grid]
    return [_tuned(point, estimator, sample) if autotune else point for point in points]


def _tuned(point: _GridPoint, estimator: BaseEstimator, sample: Sample) -> Branch:
    """A point without a machine stays as it is. So does a bad one, which then fails in its fit."""
    try:
        return Lattice(estimator, point.example.params, point.example.union_bound_factor, sample)
    except ValueError:
        return point


def _path_key(candidate: Candidate, spec: MachineSpec) -> Hashable:
    """What candidates must have in common to share a problem."""
    varied = {candidate.layers.prefix + name for name in spec.path}
    return candidate.family, frozenset(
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


def likeliest_first(paths: list[list[int]], candidates: list[Candidate]) -> list[list[int]]:
    """Order the paths from the middle of each numeric parameter's values outwards."""
    distances = np.zeros(len(candidates))
    for name in {name for each in candidates for name in each.params}:
        values = [each.params.get(name) for each in candidates]
        ordered = sorted({value for value in values if is_number(value)})
        middle = (len(ordered) - 1) / 2
        offsets = {value: abs(place - middle) for place, value in enumerate(ordered)}
        distances += [offsets[value] if is_number(value) else 0 for value in values]
    return sorted(paths, key=lambda path: distances[path].min())
