"""What the support vector machines share."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import check_flag, check_positive
from .._problems.expansion import Expansion, Layout
from .._problems.interface import Problem, Settings
from .._problems.svm import SVMSolution
from ..kernels._inner_product import SigmoidKernel
from .base import KernelMachine, one_or_many
from .scales import Scales
from .spec import Axis, DataShape, doublings, exponent

Solved = TypeVar("Solved", bound=SVMSolution)


class SupportVectorMachine(KernelMachine[Solved]):
    _penalty = "C"
    _private_state: tuple[str, ...] = ("_weights", "_on_centres")

    C: float
    shrinking: bool

    def _check_parameters(self) -> None:
        if not self._has_hard_margin():
            check_positive("C", self.C)
        check_flag("shrinking", self.shrinking)
        super()._check_parameters()

    def _has_hard_margin(self) -> bool:
        return isinstance(self.C, float | np.floating) and np.inf == self.C

    def _settings(self) -> Settings:
        return replace(super()._settings(), shrinking=self.shrinking)

    def _store(self, solution: Solved) -> None:
        super()._store(solution)
        self._store_support_vectors(solution)
        self.dual_gap_ = one_or_many(solution.duality_gap)

    def _store_support_vectors(self, solution: Solved) -> None:
        expansion = solution.expansion
        self.support_ = expansion.support.astype(np.int32)
        self.support_vectors_ = expansion.vectors
        self.dual_coef_ = np.ascontiguousarray(expansion.coef.T)
        self.intercept_ = expansion.intercept
        self.n_iter_: int | np.ndarray = solution.n_iter
        self.fit_status_ = int(not solution.converged)
        self.shape_fit_ = solution.problem.training.X.shape
        self._on_centres = expansion.on_centres

    def _layout(self) -> Layout:
        return Layout()

    def _expansion(self) -> Expansion:
        return Expansion(
            self.kernel_,
            self.support_,
            self.support_vectors_,
            self.dual_coef_.T,
            self.intercept_,
            self._weights,
            Layout() if self._on_centres else self._layout(),
            self._on_centres,
        )

    def _start_for(self, problem: Problem[Solved]) -> Expansion | None:
        has_same_rows = self.shape_fit_ == problem.training.X.shape
        return self._expansion() if has_same_rows and self.n_centers is None else None

    @property
    def coef_(self) -> np.ndarray:
        """The features' weights, one row for each class pair or target. Linear kernel only."""
        return self._linear_weights()

    def _axes(self, scales: Scales) -> list[Axis]:
        """The kernel's axes and C, which makes a bounded coefficient move f by about y's spread."""
        C = scales.target / scales.kernel
        axis = Axis(
            "C",
            centre=exponent(C / scales.weight),
            origin=0,
            first_offsets=(-2, 0, 2, 4, 6),
            reach=16,
            usual=doublings(C, below=4, above=9),
        )
        return [*self._kernel_argument().axes(scales), axis]

    def _suits_spans(self, shape: DataShape) -> bool:
        """Free support vectors soon span a low-rank kernel's features, and every span is then 0."""
        kernel = self._kernel_argument()
        has_low_rank = (
            kernel.dimension(shape.n_features) < shape.n_rows or self.n_centers is not None
        )
        return not has_low_rank and kernel.kind is not SigmoidKernel

    def _common_facts(self) -> dict[str, Fact]:
        facts = super()._common_facts() | {"shrinking": HARMLESS}
        if self._has_hard_margin():
            reason = "C=inf stands for a finite C that depends on all the rows"
            facts["C"] = Fact(Case.NOT_REBUILT_BY_SUPPORT, reason)
        return facts
