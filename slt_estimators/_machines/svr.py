"""Support vector regression."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._certificates import theorems
from .._certificates.premises import HARMLESS
from .._checks import check_positive
from .._problems.bases.choice import BasisSpec
from .._problems.losses.interface import Settings, drop_single
from .._problems.losses.regression import RegressionProblem, RegressionSolution
from .._problems.rows.targets import Targets
from .._problems.rows.training import TrainingSet
from .._typing import ArrayLike, KernelFunction, MatrixLike, Seed
from ..kernels._base import Kernel
from .docstrings import documented
from .penalised import Centers, PenalisedMachine
from .scales import Scales
from .spec import SQUARED, SVM_C, Axis, MachineSpec, doublings, exponent, scaled_tol
from .storage import SupportVectors

#: A typical half-width of the tube, as a share of y's standard deviation.
_TYPICAL_TUBE = 1 / 8


@documented
class EpsilonSVR(MultiOutputMixin, RegressorMixin, PenalisedMachine[RegressionSolution]):
    """Support vector regression: the loss is ``max(0, |y - f(x)| - epsilon)``.

    It takes every argument of :class:`sklearn.svm.SVR`, and several targets.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss, relative to ``norm(f)^2 / 2``. ``inf`` allows no loss.
    epsilon : float, default=0.1
        Half the width of the tube in which errors are free, in y's units. With a learned
        kernel, it and C are in units of the noise that learning finds in y.
    <kernel parameters>
    shrinking : bool, default=True
        Whether to set aside rows that have settled. It changes the speed only.
    tol : float, default=1e-3
        The violation of the optimality conditions at which to stop, as in ``SVR``. It is tightened
        in proportion if y's standard deviation is below 0.5.
    max_iter : int, default=10_000_000
        The most solver steps for each target, or -1 for no limit.
    <run-time parameters>

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        Indices of the support vectors in the caller's rows. With ``n_centers``, of the centres.
    support_vectors_ : ndarray or sparse array of shape (n_SV, n_features)
    dual_coef_ : ndarray of shape (n_targets, n_SV)
        ``f(x) = dual_coef_ @ K(support_vectors_, x) + intercept_``.
    intercept_ : ndarray of shape (n_targets,)
    dual_gap_ : float or ndarray
        The duality gap: ``objective_`` is at most this far above its minimum.
    n_iter_ : int or ndarray
    n_support_, fit_status_, shape_fit_
        As in ``SVR``.
    <common attributes>

    See Also
    --------
    slt_estimators.svm.SVR : The same solver, with scikit-learn's defaults.
    RegularizationNetworkRegressor : The squared loss.
    SRMSearchCV : Tunes C, epsilon and gamma, with no grid.

    Examples
    --------
    >>> from slt_estimators import EpsilonSVR
    >>> model = EpsilonSVR(kernel="linear", C=100, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2)
    array([7.])
    """

    _storage = SupportVectors
    _penalty = SVM_C

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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

    epsilon: float

    def _check_parameters(self) -> None:
        check_positive("epsilon", self.epsilon, or_zero=True)
        super()._check_parameters()

    def _settings(self) -> Settings:
        return replace(super()._settings(), epsilon=float(self.epsilon))

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> RegressionProblem:
        return RegressionProblem(spec, training, targets)

    def _spec(self) -> MachineSpec:
        return replace(
            self._usual_spec(SQUARED),
            path={"epsilon": -1, **SVM_C.path},
            adjustments=partial(scaled_tol, self.tol),
            criteria=("gcv", "fpe", "mdl", "vc"),
            bounds=theorems.OF_SVR,
            certified_type=EpsilonSVR,
            facts=lambda: self._common_facts() | {"epsilon": HARMLESS},
        )

    def _axes(self, scales: Scales) -> list[Axis]:
        epsilon = _TYPICAL_TUBE * scales.target
        axis = Axis(
            "epsilon",
            centre=exponent(epsilon),
            origin=exponent(_TYPICAL_TUBE),
            first_offsets=(0,),
            reach=10,
            usual=doublings(epsilon, below=4, above=2),
            moves_alone=True,
        )
        *of_kernel, penalty = super()._axes(scales)
        return [*of_kernel, axis, penalty]

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return f(X), of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        return drop_single(self._evaluate(self._queries(X)))
