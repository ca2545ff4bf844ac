"""What the support vector machines for regression share."""

from __future__ import annotations

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._problems.losses.interface import drop_single
from .._problems.losses.regression import RegressionSolution
from .._typing import MatrixLike
from ..kernels._inner_product import PolynomialKernel
from .scales import Scales
from .spec import DataShape, exponent
from .svm import SupportVectorMachine

#: tol is in y's units, and would ask for needless digits of a target that spreads more widely.
_LARGE_SPREAD = 2


class SupportVectorRegressor(
    MultiOutputMixin, RegressorMixin, SupportVectorMachine[RegressionSolution]
):
    def _store(self, solution: RegressionSolution) -> None:
        super()._store(solution)
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)
        if len(solution.n_iter) == 1:
            self.n_iter_ = int(solution.n_iter[0])

    def _suits_spans(self, shape: DataShape) -> bool:
        """Plain spans miss how wildly a polynomial swings at a row that is left out."""
        is_polynomial = self._kernel_argument().kind is PolynomialKernel
        return not is_polynomial and super()._suits_spans(shape)

    def _adjustments(self, scales: Scales) -> dict[str, object]:
        if scales.target <= _LARGE_SPREAD:
            return {}
        return {"tol": self.tol * 2.0 ** exponent(scales.target)}

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return f(X), of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        return drop_single(self._evaluate(self._queries(X)))
