"""What the regularization networks share."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from .._checks import check_positive
from .._problems.expansion import Expansion
from .._problems.interface import drop_single
from .._problems.ridge import RidgeSolution
from .._runtime.memory import budget_of
from .._solvers.ridge.reduction import reduction_bytes
from .._typing import ArrayLike
from .base import one_or_many
from .penalised import PenalisedMachine
from .scales import Scales
from .spec import Axis, DataShape, doublings, exponent

Solved = TypeVar("Solved", bound=RidgeSolution)

#: Alpha is swept down from the trace of K by so many halvings, beyond which float64 has few digits.
_SWEPT_ALPHAS = 32
#: `MachineSpec.path`.
PATH = {"max_norm": 1, "lam": -1, "alpha": -1}


class RidgeMachine(PenalisedMachine[Solved]):
    _penalty = "alpha"

    alpha: ArrayLike

    def _check_parameters(self) -> None:
        for value in np.ravel(np.asarray(self.alpha, dtype=object)):
            check_positive("alpha", value, or_zero=True)
        super()._check_parameters()

    def _store(self, solution: Solved) -> None:
        super()._store(solution)
        expansion = solution.expansion
        self.X_fit_ = expansion.vectors
        self.dual_coef_ = drop_single(expansion.coef)
        self.intercept_ = one_or_many(expansion.intercept)
        self.n_iter_ = solution.n_iter
        if expansion.on_centres:
            self.support_ = expansion.support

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
        )

    def _axes(self, scales: Scales) -> list[Axis]:
        trace = exponent(scales.total_weight * scales.kernel)
        axis = Axis(
            "alpha",
            centre=exponent(scales.kernel * scales.weight),
            origin=0,
            first_offsets=(-8, -6, -4, -2, 0, 2),
            reach=_SWEPT_ALPHAS,
            usual=doublings(scales.kernel / 8, below=14, above=7),
            direction=-1,
            sweep=range(trace, trace - _SWEPT_ALPHAS, -1),
        )
        return [*self._kernel_argument().axes(scales), axis]

    def _has_room_for_leave_one_out(self, shape: DataShape) -> bool:
        n_rows, n_features, _ = shape
        if self.n_centers is not None or self._kernel_argument().has_few_features(
            n_rows, n_features
        ):
            return True
        return reduction_bytes(n_rows) <= budget_of(self.cache_size)

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,) or (n_targets, n_features). Linear kernel only."""
        return drop_single(self._linear_weights().T).T
