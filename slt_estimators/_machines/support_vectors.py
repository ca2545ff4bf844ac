"""What every support vector machine keeps, with targets or without."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from .._checks import check_flag
from .._problems.functions.expansion import Expansion, Layout
from .._problems.losses.svm import SVMSolution
from .base import KernelMachine

Solved = TypeVar("Solved", bound=SVMSolution)


class SupportVectorModel(KernelMachine[Solved]):
    _private_state: tuple[str, ...] = ("_weights", "_on_centres")
    shrinking: bool

    def _check_parameters(self) -> None:
        check_flag("shrinking", self.shrinking)
        super()._check_parameters()

    def _store(self, solution: Solved) -> None:
        super()._store(solution)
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

    @property
    def coef_(self) -> np.ndarray:
        """The features' weights, one row for each class pair or target. Linear kernel only."""
        return self._linear_weights()
