"""What the machines with a smooth loss share."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from .._checks import check_positive
from .._problems.bases.automatic import AutomaticSize
from .._problems.functions.expansion import Expansion
from .._problems.losses.interface import Problem
from .._problems.losses.smooth_solution import SmoothSolution
from .dense import DenseMachine
from .scales import Scales
from .spec import Axis, axis_of_C, settled_near

Solved = TypeVar("Solved", bound=SmoothSolution)


class SmoothMachine(DenseMachine[Solved]):
    _penalty = "C"

    C: float

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        super()._check_parameters()

    def _automatic_size(self) -> AutomaticSize:
        return replace(super()._automatic_size(), stores_features=True)

    def _start_for(self, problem: Problem[Solved]) -> Expansion | None:
        return self._expansion() if self.n_centers_ is None else None

    def _axes(self, scales: Scales) -> list[Axis]:
        kernel = self._kernel_argument()
        of_C = axis_of_C(1 / (scales.target * scales.kernel), scales)
        return [settled_near(of_C, 0)] if kernel.is_learned else [*kernel.axes(scales), of_C]
