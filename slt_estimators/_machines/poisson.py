"""Kernel Poisson regression."""

from __future__ import annotations

from .._typing import ArrayLike, KernelFunction, Seed
from ..kernels._base import Kernel
from .constraints import MonotonicCst
from .docstrings import documented
from .penalised import Centers
from .tweedie import KernelTweedieRegressor


@documented
class KernelPoissonRegressor(KernelTweedieRegressor):
    """Predicts counts and rates as ``exp(f(x))``: the loss is half the Poisson deviance.

    With ``kernel="linear"`` it is :class:`sklearn.linear_model.PoissonRegressor`, whose ``alpha``
    is ``2 * lam``. For counts over unequal exposures, fit ``count / exposure`` with the exposure as
    ``sample_weight``.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss, relative to ``norm(f)^2 / 2``.
    <kernel parameters>
    monotonic_cst : array-like or dict, optional
        As in :class:`RegularizationNetworkRegressor`.
    tol, max_iter
        As in :class:`KernelLogisticRegression`.
    <run-time parameters>

    Attributes
    ----------
    X_fit_, dual_coef_, intercept_, support_
        As in :class:`RegularizationNetworkRegressor`, for one target.
    n_iter_ : int
        The Newton steps.
    <common attributes>

    See Also
    --------
    KernelTweedieRegressor : For amounts that are skewed and often zero.

    Examples
    --------
    >>> from slt_estimators import KernelPoissonRegressor
    >>> KernelPoissonRegressor(100).fit([[0], [1], [2]], [1, 8, 3]).predict([[1]]).round(1)
    array([8.])
    """

    power = 1.0

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str | Kernel | KernelFunction = "rbf",
        gamma: str | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Centers = "auto_if_learned",
        monotonic_cst: MonotonicCst = None,
        tol: float = 1e-3,
        max_iter: int = 100,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())
