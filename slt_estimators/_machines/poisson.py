"""Kernel Poisson regression."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import Tags, column_or_1d

from .._problems.bases.choice import BasisSpec
from .._problems.losses.poisson import PoissonProblem, PoissonSolution, poisson_mean
from .._problems.rows.targets import Counts, Targets
from .._problems.rows.training import TrainingSet
from .._typing import ArrayLike, KernelFunction, MatrixLike, Seed
from ..kernels._base import Kernel
from .docstrings import documented
from .inputs import check_targets
from .penalised import Centers, PenalisedMachine
from .penalties import SMOOTH_C
from .spec import Loss, MachineSpec
from .storage import EveryRow


def _deviance(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    y = y.astype(float)
    return 2 * (xlogy(y, y) - xlogy(y, predictions) - y + predictions)


def _deviance_of_mean(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    mean = np.average(y.astype(float), axis=0, weights=weight)
    return np.average(_deviance(y, mean), axis=0, weights=weight)


_DEVIANCE = Loss(_deviance, _deviance_of_mean, (), "neg_mean_poisson_deviance", power=None)


@documented
class KernelPoissonRegressor(RegressorMixin, PenalisedMachine[PoissonSolution]):
    """Predicts counts and rates as ``exp(f(x))``: the loss is half the Poisson deviance.

    With ``kernel="linear"`` it is :class:`sklearn.linear_model.PoissonRegressor`, whose ``alpha``
    is ``2 * lam``. For counts over unequal exposures, fit ``count / exposure`` with the exposure as
    ``sample_weight``.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss beside ``norm(f)^2 / 2``.
    tol, max_iter, warm_start
        As in :class:`KernelLogisticRegression`.
    <common parameters>

    Attributes
    ----------
    X_fit_, dual_coef_, intercept_, support_
        As in :class:`RegularizationNetworkRegressor`, for one target.
    n_iter_ : int
        The Newton steps.
    <common attributes>

    Examples
    --------
    >>> from slt_estimators import KernelPoissonRegressor
    >>> KernelPoissonRegressor(100).fit([[0], [1], [2]], [1, 8, 3]).predict([[1]]).round(1)
    array([8.])
    """

    _storage = EveryRow
    _penalty = SMOOTH_C
    _trusts_learned_scale = True
    _stores_features = True
    _chases_outliers = True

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
        n_centers: Centers = None,
        tol: float = 1e-3,
        max_iter: int = 100,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Counts:
        Y = check_targets(self, y if y is None else column_or_1d(y, warn=True), len(weight))
        if Y.min() < 0:
            raise ValueError(
                f"y must hold counts or rates, which are never negative; got {Y.min():g}. For a "
                "target of either sign, use RegularizationNetworkRegressor."
            )
        if not weight @ Y[:, 0]:
            raise ValueError("y is 0 in every row that has weight, so no positive mean fits it.")
        return Counts(Y)

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> PoissonProblem:
        return PoissonProblem(spec, training, targets)

    def _target_scale(self, targets: Targets, weight: np.ndarray) -> float:
        return float(np.average(targets.y[:, 0], weights=weight))

    def _spec(self) -> MachineSpec:
        return self._usual_spec(_DEVIANCE)

    def _mean(self, f: np.ndarray) -> np.ndarray:
        return poisson_mean(f)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the expected count of each row, which is positive."""
        return self._mean(self._evaluate(self._queries(X)))[:, 0]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D2: one minus the deviance over that of the best constant. 1 is perfect."""
        return float(d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1))

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,). Linear kernel only."""
        return super().coef_[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
