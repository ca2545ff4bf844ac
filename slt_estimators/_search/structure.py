"""Structures: the ordered candidates of a search, proposed a round at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from .._machines.scales import Scales, gamma_parameter, is_homogeneous, measure_scales
from ..bounds._tools import lattice_weight
from .paths import Candidate
from .sample import Sample
from .wrappers import configure, fit_steps, take_apart

#: The exponents of 2 of gamma, of the penalty and of epsilon.
Point = tuple[int, int, int]

_MOST_ROUNDS = 12
_WORTHWHILE = 0.002  # the least relative fall in risk that keeps the walk going


class Grid:
    """The caller's grid, in one round. Every candidate pays for all of them."""

    def __init__(self, estimator: Any, param_grid: Any) -> None:
        grid = ParameterGrid(param_grid)
        if not len(grid):
            raise ValueError("param_grid is empty. Pass None for the automatic structure.")
        self.first = [Candidate.of(estimator, params, len(grid)) for params in grid]

    def start(self, criterion: Any) -> list[Candidate]:
        return self.first

    def proceed(self, risks: np.ndarray) -> list[Candidate]:
        return []


def _exponent(value: float) -> int:
    return round(math.log2(value))


class Lattice:
    """A walk on the powers of 2, from where the data's units put it, to a local minimum.

    Each point has a prior weight, and these sum to 1 over the whole lattice. They are counted from
    an origin that depends on the number of features alone, so the data may steer the walk freely
    without voiding a certificate.
    """

    def __init__(self, estimator: Any, sample: Sample, keeps_epsilon: bool) -> None:
        layers = take_apart(estimator)
        machine, self.prefix = layers.machine, layers.prefix
        if machine is None:
            raise ValueError(
                "param_grid=None builds a structure for KernelSVC, EpsilonSVR or "
                f"RegularizationNetworkRegressor; got {type(layers.model).__name__}. "
                "Pass a param_grid."
            )
        scales = measure_scales(machine, *fit_steps(estimator, sample)[1])
        has_tube = hasattr(machine, "epsilon")
        self.names = gamma_parameter(machine), machine._penalty, "epsilon" if has_tube else None
        self.is_network = machine._penalty == "alpha"
        self.moves = (
            bool(self.names[0]) and not is_homogeneous(machine),
            True,
            has_tube and not keeps_epsilon,
        )
        self.origin = -_exponent(scales.n_features), 0, -3
        self.centre = self._centre(scales)
        self.widest_alpha = _exponent(scales.total_weight * scales.kernel)
        self.replaced = {
            self.prefix + name: None for name in ("lam", "max_norm") if getattr(machine, name)
        }
        # tol is in y's units, and would ask for needless digits of a large target.
        wider = (
            {self.prefix + "tol": machine.tol * scales.target}
            if has_tube and scales.target > 2
            else {}
        )
        self.estimator = configure(estimator, wider)
        self.visited: list[Point] = []
        self.first = [self._candidate(self.centre)]
        self._sweeps, self._step, self._rounds, self._best = False, 2, 0, math.inf

    def _centre(self, scales: Scales) -> Point:
        unit = scales.kernel * scales.weight
        return (
            _exponent(scales.gamma),
            _exponent(unit if self.is_network else scales.target / unit),
            _exponent(scales.target / 8),
        )

    def _candidate(self, point: Point) -> Candidate:
        axes = [axis for axis in zip(self.names, point, self.origin, strict=True) if axis[0]]
        params = {f"{self.prefix}{name}": 2.0**exponent for name, exponent, _ in axes}
        weight = math.prod(lattice_weight(exponent - origin) for _, exponent, origin in axes)
        return Candidate.of(self.estimator, params | self.replaced, 1 / weight)

    def _propose(self, around: Point, *offsets: Sequence[int]) -> list[Point]:
        """Return the new points at these offsets, simplest first: small gamma, strong penalty."""
        axes = [
            [at + d for d in shifts] if moves else [at]
            for at, shifts, moves in zip(around, offsets, self.moves, strict=True)
        ]
        axes[1] = sorted(axes[1], reverse=self.is_network)
        if self._sweeps:  # one more alpha costs next to nothing
            axes[1] = list(range(self.widest_alpha, self.widest_alpha - 32, -1))
        reach = 16, 32 if self.is_network else 16, 10
        new = [
            (g, c, e)
            for g, c, e in itertools.product(*axes)
            if (g, c, e) not in self.visited
            and (abs(np.subtract((g, c, e), self.centre)) <= reach).all()
        ]
        self.visited += new
        return new

    def start(self, criterion: Any) -> list[Candidate]:
        self._sweeps = self.is_network and criterion in ("loo", "gcv", "fpe", "mdl", "vc")
        penalties = range(-8, 3, 2) if self.is_network else range(-2, 7, 2)
        return [
            self._candidate(p) for p in self._propose(self.centre, (-4, -2, 0, 2), penalties, (0,))
        ]

    def proceed(self, risks: np.ndarray) -> list[Candidate]:
        """Return the best point's new neighbours: two steps away while that pays, and then one."""
        ranked = np.nan_to_num(risks, nan=np.inf, posinf=np.inf)
        best, risk = self.visited[int(ranked.argmin())], float(ranked.min())
        self._rounds += 1
        gained = self._best - risk > _WORTHWHILE * abs(risk) and self._rounds < _MOST_ROUNDS
        self._best = risk
        new: list[Point] = []
        if not gained:
            self._step -= 1
        while self._step > 0 and not new:
            near = (-self._step, 0, self._step)
            new = self._propose(best, near, near, (0,)) + self._propose(best, (0,), (0,), near)
            self._step -= not new
        return [self._candidate(point) for point in new]
