"""Quantile regression."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score

from .._checks import check_fraction
from .._problems.bases.choice import BasisSpec
from .._problems.losses.interface import drop_single
from .._problems.losses.regression import RegressionProblem, RegressionSolution
from .._problems.rows.targets import Targets
from .._problems.rows.training import TrainingSet
from .._typing import ArrayLike, KernelFunction, MatrixLike, Seed
from ..kernels._base import Kernel
from .docstrings import documented
from .penalised import Centers, PenalisedMachine
from .spec import SVM_C, MachineSpec, pinball, scaled_tol
from .storage import SupportVectors


@documented
class KernelQuantileRegressor(
    MultiOutputMixin, RegressorMixin, PenalisedMachine[RegressionSolution]
):
    """Predicts a quantile of y: the loss is ``max(q e, (q - 1) e)`` for the error ``e = y - f(x)``.

    Parameters
    ----------
    quantile : float, default=0.5
        q, between 0 and 1: the share of the targets that lie below f.
    C : float, default=1.0
        The weight of the summed loss, relative to ``norm(f)^2 / 2``. With a learned kernel it is
        in units of the noise in y, and the intercept is set on rows that the fit did not see.
    <kernel parameters>
    shrinking, tol, max_iter
        As in :class:`EpsilonSVR`.
    <run-time parameters>

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, intercept_, dual_gap_, n_iter_
        As in :class:`EpsilonSVR`. Nearly every row is a support vector.
    n_support_, fit_status_, shape_fit_
        As in :class:`EpsilonSVR`.
    <common attributes>

    See Also
    --------
    sklearn.linear_model.QuantileRegressor : A linear model with the same loss.
    SRMSearchCV.predict_interval : A range whose coverage can be proved.

    Examples
    --------
    >>> from slt_estimators import KernelQuantileRegressor
    >>> KernelQuantileRegressor(0.7).fit([[0]] * 5, [1, 2, 3, 4, 5]).predict([[0]]).round(2)
    array([4.])
    """

    _storage = SupportVectors
    _penalty = SVM_C
    _needs_a_fold = True

    def __init__(
        self,
        quantile: float = 0.5,
        *,
        C: float = 1.0,
        kernel: str | Kernel | KernelFunction = "rbf",
        gamma: str | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Centers = "auto_if_learned",
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    quantile: float

    def _check_parameters(self) -> None:
        check_fraction("quantile", self.quantile)
        super()._check_parameters()

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> RegressionProblem:
        return RegressionProblem(spec, training, targets, self.quantile)

    def _spec(self) -> MachineSpec:
        return replace(
            self._usual_spec(pinball(float(self.quantile))),
            adjustments=partial(scaled_tol, self.tol),
        )

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D2: one minus the pinball loss over that of the best constant. 1 is perfect."""
        return float(
            d2_pinball_score(y, self.predict(X), sample_weight=sample_weight, alpha=self.quantile)
        )

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return f(X), of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        return drop_single(self._evaluate(self._queries(X)))
