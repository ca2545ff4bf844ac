"""What the support vector machines that have targets share."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import check_positive
from .._problems.functions.expansion import Expansion
from .._problems.losses.interface import Problem, Settings
from .._problems.losses.svm import SupervisedSVMSolution
from ..kernels._inner_product import SigmoidKernel
from .base import one_or_many
from .penalised import PenalisedMachine
from .scales import Scales
from .spec import Axis, DataShape, axis_of_C
from .support_vectors import SupportVectorModel

Solved = TypeVar("Solved", bound=SupervisedSVMSolution)


class SupportVectorMachine(SupportVectorModel[Solved], PenalisedMachine[Solved]):
    _penalty = "C"

    C: float

    def _check_parameters(self) -> None:
        if not self._has_hard_margin():
            check_positive("C", self.C)
        super()._check_parameters()

    def _has_hard_margin(self) -> bool:
        return isinstance(self.C, float | np.floating) and np.inf == self.C

    def _settings(self) -> Settings:
        return replace(super()._settings(), shrinking=self.shrinking)

    def _store(self, solution: Solved) -> None:
        super()._store(solution)
        self.dual_gap_ = one_or_many(solution.duality_gap)

    def _start_for(self, problem: Problem[Solved]) -> Expansion | None:
        has_same_rows = self.shape_fit_ == problem.training.X.shape
        return self._expansion() if has_same_rows and self.n_centers_ is None else None

    def _axes(self, scales: Scales) -> list[Axis]:
        return [
            *self._kernel_argument().axes(scales),
            axis_of_C(scales.target / scales.kernel, scales),
        ]

    def _suits_spans(self, shape: DataShape) -> bool:
        """Free support vectors soon span a low-rank kernel's features, and every span is then 0."""
        kernel = self._kernel_argument()
        has_low_rank = kernel.dimension(shape.n_features) < shape.n_rows or not self._is_exact_on(
            shape
        )
        return not has_low_rank and kernel.kind is not SigmoidKernel

    def _common_facts(self) -> dict[str, Fact]:
        facts = super()._common_facts() | {"shrinking": HARMLESS}
        if self._has_hard_margin():
            reason = "C=inf stands for a finite C that depends on all the rows"
            facts["C"] = Fact(Case.NOT_REBUILT_BY_SUPPORT, reason)
        return facts
