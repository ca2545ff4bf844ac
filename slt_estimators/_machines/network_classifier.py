"""The regularization network as a classifier."""

from __future__ import annotations

import numpy as np

from .._checks import invalid_parameter
from .._problems.bases.choice import BasisSpec
from .._problems.losses.interface import drop_single
from .._problems.losses.one_vs_rest import OneVsRestProblem, OneVsRestSolution
from .._problems.rows.targets import ClassWeight, Labels, Targets
from .._problems.rows.training import TrainingSet
from .._typing import ArrayLike, KernelFunction, Seed
from ..kernels._base import Kernel
from .classifier import KernelClassifier
from .docstrings import documented
from .penalised import Centers
from .spec import ALPHA, MachineSpec
from .storage import EveryRow


@documented
class RegularizationNetworkClassifier(KernelClassifier[OneVsRestSolution]):
    """Kernel ridge regression on targets of 1 and -1, each class against the rest.

    All classes share one factorisation, so it suits hundreds of classes with a few rows each.

    Parameters
    ----------
    alpha : float, default=1.0
        The weight of ``norm(f)^2``, relative to the summed loss.
    <kernel parameters>
    class_weight : dict or "balanced", optional
        Factors on the rows' losses. A class of zero weight is never predicted.
    probability : bool, default=False
        Calibrate on the exact leave-one-out values: a sigmoid for two classes, and otherwise a
        softmax. ``decision_function`` then gives log-odds or log-probabilities, unless there are
        class weights: see :ref:`probabilities`. Without ``n_centers``, the Gram matrix must fit in
        ``cache_size``.
    tol, max_iter
        As in :class:`RegularizationNetworkRegressor`.
    <run-time parameters>

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
    X_fit_, dual_coef_, intercept_, support_, n_iter_
        As in :class:`RegularizationNetworkRegressor`, with a target for each class. Two classes
        have one, which is positive for ``classes_[1]``.
    <common attributes>

    See Also
    --------
    sklearn.linear_model.RidgeClassifier : The same model, with a linear kernel.
    KernelSVC : The hinge loss, for each pair of classes.

    Examples
    --------
    >>> from slt_estimators import RegularizationNetworkClassifier
    >>> model = RegularizationNetworkClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> model.predict([[4.5]])
    array(['b'], dtype='<U1')
    """

    _storage = EveryRow
    _penalty = ALPHA
    _loss_scale = 0.2

    alpha: float

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: str | Kernel | KernelFunction = "rbf",
        gamma: str | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Centers = "auto_if_learned",
        class_weight: ClassWeight = None,
        probability: bool = False,
        tol: float = 1e-6,
        max_iter: int = 1000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    def _check_parameters(self) -> None:
        if np.ndim(self.alpha):
            raise invalid_parameter("alpha", self.alpha, "one number")
        super()._check_parameters()

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> OneVsRestProblem:
        assert isinstance(targets, Labels)
        return OneVsRestProblem(spec, training, targets, self._has_probabilities)

    def _spec(self) -> MachineSpec:
        return self._spec_with_vc_bound(RegularizationNetworkClassifier)

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,) or (n_classes, n_features). Linear kernel only."""
        return drop_single(super().coef_.T).T
