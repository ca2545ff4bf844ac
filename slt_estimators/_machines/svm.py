"""What the two SVM estimators share."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._checks import check_flag, check_positive
from .base import KernelMachine


class SupportVectorMachine(KernelMachine):
    _penalty = "C"
    _private_state: tuple[str, ...] = ("_weights", "_on_centres")

    C: float
    shrinking: bool
    support_: np.ndarray
    support_vectors_: Any
    shape_fit_: tuple[int, ...]

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        check_flag("shrinking", self.shrinking)
        super()._check_parameters()

    def _basis(self) -> Any:
        return self.support_ if self._was_precomputed() else self.support_vectors_

    def _expansion(self) -> np.ndarray:
        return self.dual_coef_.T

    @property
    def coef_(self) -> np.ndarray:
        """The features' weights, one row for each class pair or target. Linear kernel only."""
        return self._linear_weights()
