"""What the regularization networks share."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from .._checks import check_positive
from .._problems.losses.interface import drop_single
from .._problems.losses.ridge import RidgeSolution
from .._typing import ArrayLike
from .dense import DenseMachine
from .scales import Scales
from .spec import Axis, doublings, exponent

Solved = TypeVar("Solved", bound=RidgeSolution)

#: Alpha is swept down from the trace of K by so many halvings, beyond which float64 has few digits.
_SWEPT_ALPHAS = 32
#: `MachineSpec.path`.
PATH = {"max_norm": 1, "lam": -1, "alpha": -1}


class RidgeMachine(DenseMachine[Solved]):
    _penalty = "alpha"

    alpha: ArrayLike

    def _check_parameters(self) -> None:
        for value in np.ravel(np.asarray(self.alpha, dtype=object)):
            check_positive("alpha", value, or_zero=True)
        super()._check_parameters()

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

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,) or (n_targets, n_features). Linear kernel only."""
        return drop_single(self._linear_weights().T).T
