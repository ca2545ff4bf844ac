"""What the machines share whose solution has a coefficient for every row, or for every centre."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._problems.bases.automatic import AutomaticSize
from .._problems.functions.expansion import Expansion
from .._problems.functions.leaves import Leaves
from .._problems.losses.interface import drop_single
from .._problems.losses.ridge import RidgeSolution
from .._problems.losses.smooth_solution import SmoothSolution
from .._runtime.memory import budget_of
from .._solvers.ridge.reduction import reduction_bytes
from .base import one_or_many
from .penalised import PenalisedMachine
from .spec import DataShape

Solved = TypeVar("Solved", bound=RidgeSolution | SmoothSolution)


class DenseMachine(PenalisedMachine[Solved]):
    _private_state: tuple[str, ...] = ("_weights", "_leaves")
    _leaves: Leaves | None = None

    def _automatic_size(self) -> AutomaticSize:
        return replace(super()._automatic_size(), is_dense=True)

    def _store(self, solution: Solved) -> None:
        super()._store(solution)
        expansion = solution.expansion
        self.X_fit_ = expansion.vectors
        self.dual_coef_ = drop_single(expansion.coef)
        self.intercept_ = one_or_many(expansion.intercept)
        self.n_iter_ = solution.n_iter
        if expansion.on_centres:
            self.support_ = expansion.support
        if expansion.leaves is not None:
            self._leaves = expansion.leaves

    def _expansion(self) -> Expansion:
        n_vectors = len(self.dual_coef_)
        on_centres = hasattr(self, "support_")
        return Expansion(
            self.kernel_,
            self.support_ if on_centres else np.arange(n_vectors),
            self.X_fit_,
            self.dual_coef_.reshape(n_vectors, -1),
            np.atleast_1d(self.intercept_),
            self._weights,
            on_centres=on_centres,
            leaves=self._leaves,
        )

    def _has_room_for_leave_one_out(self, shape: DataShape) -> bool:
        n_rows, n_features, _ = shape
        if not self._is_exact_on(shape) or self._kernel_argument().has_few_features(
            n_rows, n_features
        ):
            return True
        return reduction_bytes(n_rows) <= budget_of(self.cache_size)
