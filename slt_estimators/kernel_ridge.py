"""scikit-learn's kernel ridge regression, with its name, arguments and answers.

Replace ``sklearn`` by ``slt_estimators`` in the import. See :doc:`/migration`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import pairwise_kernels

from ._certificates.premises import HARMLESS
from ._checks import is_number
from ._machines.drop_in import DropIn
from ._machines.kernel_argument import KernelArgument
from ._machines.network import RegularizationNetworkRegressor
from ._machines.spec import MachineSpec
from ._machines.storage import Fitted
from ._problems.losses.ridge import RidgeSolution
from ._problems.rows.targets import Targets
from ._typing import ArrayLike, KernelFunction, MatrixLike
from .kernels._adapters import FunctionKernel
from .kernels._base import Kernel

__all__ = ["KernelRidge"]


class KernelRidge(DropIn[RidgeSolution], RegularizationNetworkRegressor):
    """Kernel ridge regression, as :class:`sklearn.kernel_ridge.KernelRidge` does it.

    It has no intercept, its default kernel is linear, and a kernel function takes two single rows.

    Parameters
    ----------
    alpha, kernel, gamma, degree, coef0, kernel_params
        As in :class:`sklearn.kernel_ridge.KernelRidge`, with the same defaults.

    Attributes
    ----------
    X_fit_, dual_coef_, n_features_in_, feature_names_in_
        As in :class:`sklearn.kernel_ridge.KernelRidge`.
    kernel_, lam_, rkhs_norm_, empirical_risk_, objective_, coef_, intercept_, n_iter_
        As in :class:`~slt_estimators.RegularizationNetworkRegressor`.

    See Also
    --------
    slt_estimators.RegularizationNetworkRegressor : The same solver, with an intercept and centres.

    Examples
    --------
    >>> from slt_estimators.kernel_ridge import KernelRidge
    >>> KernelRidge(alpha=0.1).fit([[1], [2], [3]], [2, 4, 6]).predict([[4]]).round(2)
    array([7.94])
    """

    fit_intercept = False
    tol = 1e-6
    max_iter = -1
    cache_size = 1024
    verbose = 0
    kernel_params: Mapping[str, object] | None
    #: The shape of one row of y, which a row's prediction has too.
    _y_shape_in_: tuple[int, ...]

    def __init__(
        self,
        alpha: ArrayLike = 1,
        *,
        kernel: str | Kernel | KernelFunction = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Mapping[str, object] | None = None,
    ) -> None:
        self._keep_arguments(locals())

    def _kernel_argument(self) -> KernelArgument:
        """scikit-learn computes any kernel that we lack, and calls a function for each pair."""
        argument = super()._kernel_argument()
        name = self.kernel if isinstance(self.kernel, str) else ""
        is_fractional = is_number(self.degree) and self.degree % 1 > 0
        params: Mapping[str, object] = {
            "gamma": self.gamma,
            "degree": self.degree,
            "coef0": self.coef0,
        }
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):
            params = self.kernel_params or {}
        elif not (name == "additive_chi2" or (name.startswith("poly") and is_fractional)):
            return replace(argument, degree=1) if is_fractional else argument
        function = partial(pairwise_kernels, metric=self.kernel, filter_params=True, **params)
        return replace(argument, kernel=FunctionKernel(function), degree=1)

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Targets:
        targets = super()._read_targets(y, weight)
        self._y_shape_in_ = np.asarray(y).shape[1:]
        return targets

    def _store(self, solution: RidgeSolution, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        self.dual_coef_ = self.dual_coef_.reshape(-1, *self._y_shape_in_)

    def _spec(self) -> MachineSpec:
        spec = super()._spec()
        return replace(
            spec,
            certified_type=KernelRidge,
            facts=lambda: {**spec.facts(), "kernel_params": HARMLESS},
        )

    def predict(self, X: MatrixLike) -> np.ndarray:  # type: ignore[override]
        """Return a prediction for each row, of the shape that a row of y had."""
        return self._evaluate(self._queries(X)).reshape(-1, *self._y_shape_in_)
