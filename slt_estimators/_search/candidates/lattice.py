"""The automatic structure: a search on the powers of 2 of each of a machine's axes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from ..._machines.spec import Axis
from ..._pipelines.recorder import data_reaching
from ..._pipelines.wrappers import configure, find_machine
from ..._samples.sample import Params, Sample
from ...bounds._result import lattice_weight
from ..records import Candidate, Criterion

#: The exponent of 2 on each axis.
Point = tuple[int, ...]

#: After this many rounds the step shrinks regardless. A search that still gains is following noise.
_MOST_ROUNDS = 12
#: A round must lower the risk by this share, or the step shrinks.
_WORTHWHILE = 0.002
#: The first step, in powers of 2.
_FIRST_STEP = 2
#: Of the penalties within this share of a sweep's least risk, the strongest is the best start: the
#: others may lie far out on a plateau, where no step shows the way.
_PLATEAU = 0.01


def _comparable(risks: np.ndarray) -> np.ndarray:
    return np.nan_to_num(risks, nan=np.inf, posinf=np.inf)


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
        scales = machine.measure(*data_reaching(configured, sample))
        scales = replace(scales, are_rows_related=sample.units.are_related)
        self._spec = machine.spec
        self._estimator = estimator
        self._union_bound_factor = union_bound_factor

        replacements = machine.replacements_of_penalty
        taken = {name.removeprefix(self._prefix) for name in fixed}
        if taken.intersection(replacements):
            taken |= {machine.penalty, *replacements}
        others = dict.fromkeys(replacements) | self._spec.adjustments(scales)
        others = {name: value for name, value in others.items() if name not in taken}
        self._fixed = {**fixed, **self._prefixed(others)}
        self.axes = [axis for axis in self._spec.axes(scales) if axis.name not in taken]

        self._centre = tuple(axis.centre for axis in self.axes)
        self._visited: list[Point] = []
        self._sweeps = False
        self._step = _FIRST_STEP
        self._n_rounds = 0
        self._least_risk = math.inf
        self.example = self._candidate(self._centre)

    @property
    def has_valley(self) -> bool:
        """Whether its last axis, the penalty, has a best value for each point of the others."""
        return len(self.axes) > 1

    def _prefixed(self, params: Mapping[str, object]) -> dict[str, object]:
        return {self._prefix + name: value for name, value in params.items()}

    def _candidate(self, point: Point) -> Candidate:
        places = list(zip(self.axes, point, strict=True))
        params = (
            self._prefixed(
                {axis.name: 2.0 ** (at / axis.steps_per_doubling) for axis, at in places}
            )
            | self._fixed
        )
        prior = math.prod(lattice_weight(at - axis.origin) for axis, at in places)
        return Candidate.of(self._estimator, params, self._union_bound_factor / prior)

    def _values(self, axis: Axis, at: int, offsets: Sequence[int]) -> list[int]:
        """Return the exponents to try on one axis, the simplest model first."""
        values = axis.sweep if self._sweeps and axis.sweep else [at + each for each in offsets]
        within_reach = [each for each in values if abs(each - axis.centre) <= axis.reach]
        return sorted(within_reach, key=lambda each: axis.direction * each)

    def _visit(self, around: Point, offsets: list[Sequence[int]]) -> list[Candidate]:
        """Return the candidates at these offsets that have not been tried."""
        values = itertools.starmap(self._values, zip(self.axes, around, offsets, strict=True))
        new = [point for point in itertools.product(*values) if point not in self._visited]
        self._visited += new
        return [self._candidate(point) for point in new]

    def first_round(self, criterion: Criterion) -> list[Candidate]:
        self._sweeps = criterion.reads_leave_one_out
        if (theorem := self._spec.theorem(criterion.name)) is not None:
            self.axes = [
                replace(axis, reach=0) if axis.name in theorem.loss_parameters else axis
                for axis in self.axes
            ]
        return self._visit(self._centre, [axis.first_offsets for axis in self.axes])

    def _neighbours(self, point: Point) -> list[Candidate]:
        near = (-self._step, 0, self._step)
        together = [axis for axis in self.axes if not axis.moves_alone]
        found = []
        for moving in [together, *([axis] for axis in self.axes if axis.moves_alone)]:
            found += self._visit(point, [near if axis in moving else (0,) for axis in self.axes])
        return found

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        """Return the best point's new neighbours: two steps away while that pays, and then one."""
        ranked = _comparable(risks)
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


class ValleyWalk:
    """Follows the valley that a pilot search found on fewer rows, in place of a whole search.

    Each kernel, with a regressor's epsilon, is tried with one penalty: the one that suited it in
    the pilot. The best kernel's penalty then moves for as long as it gains.

    Parameters
    ----------
    lattice, pilot : Lattice
    risks : ndarray
        Those of the pilot's candidates.
    """

    def __init__(self, lattice: Lattice, pilot: Lattice, risks: np.ndarray) -> None:
        self._lattice = lattice
        self.example = lattice.example
        risks = _comparable(risks)
        kernels = [point[:-1] for point in pilot._visited]
        self._start = kernels[int(risks.argmin())]
        direction = lattice.axes[-1].direction
        self._penalties: dict[Point, int] = {}
        for kernel in dict.fromkeys(kernels):
            sweep = np.flatnonzero([each == kernel for each in kernels])
            sweep = sweep[np.argsort([direction * pilot._visited[i][-1] for i in sweep])]
            is_as_good = risks[sweep] <= risks[sweep].min() + _PLATEAU * abs(risks[sweep].min())
            self._penalties[kernel] = pilot._visited[sweep[is_as_good.argmax()]][-1]
        self._has_kernel = False

    def _visit(self, kernel: Point) -> list[Candidate]:
        nearest = min(self._penalties, key=lambda known: math.dist(known, kernel))
        point = (*kernel, self._penalties[nearest])
        return self._lattice._visit(point, [(0,)] * len(point))

    def _around(self, kernel: Point) -> list[Candidate]:
        steps = itertools.product(range(len(kernel)), (-1, 0, 1))
        kernels = [(*kernel[:i], kernel[i] + step, *kernel[i + 1 :]) for i, step in steps]
        return [candidate for each in kernels for candidate in self._visit(each)]

    def first_round(self, criterion: Criterion) -> list[Candidate]:
        lattice = self._lattice
        return self._around(self._start) or lattice._visit(
            lattice._centre, [(0,)] * len(lattice._centre)
        )

    def next_round(self, risks: np.ndarray) -> list[Candidate]:
        best = self._lattice._visited[int(_comparable(risks).argmin())]
        if not self._has_kernel and (found := self._around(best[:-1])):
            return found
        self._has_kernel = True
        return self._lattice._visit(best, [*[(0,)] * (len(best) - 1), (-1, 1)])
