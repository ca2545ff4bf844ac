"""Kernel Tweedie regression."""

from __future__ import annotations

from functools import partial

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import Tags, column_or_1d

from .._checks import invalid_parameter, is_number
from .._problems.bases.choice import BasisSpec
from .._problems.losses.tweedie import Tweedie, TweedieProblem, TweedieSolution, mean_of
from .._problems.rows.targets import Amounts, Targets
from .._problems.rows.training import TrainingSet
from .._typing import ArrayLike, KernelFunction, MatrixLike, Seed
from ..kernels._base import Kernel
from .constraints import MonotonicCst
from .docstrings import documented
from .inputs import check_targets
from .penalised import Centers, PenalisedMachine
from .spec import SMOOTH_C, Loss, MachineSpec
from .storage import EveryRow

_NEGATED_SCORERS = {1.0: "neg_mean_poisson_deviance", 2.0: "neg_mean_gamma_deviance"}


def _deviance(power: float, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return 2 * Tweedie(power).values(y.astype(float), np.log(predictions))[:, None]


def _deviance_of_mean(power: float, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    mean = np.average(y.astype(float), axis=0, weights=weight)
    return np.average(_deviance(power, y, mean), axis=0, weights=weight) if mean.all() else mean


@documented
class KernelTweedieRegressor(RegressorMixin, PenalisedMachine[TweedieSolution]):
    """Predicts amounts as ``exp(f(x))``: the loss is half the Tweedie deviance.

    It suits targets that are positive, skewed and often zero, such as claims, sales or rainfall.
    With ``kernel="linear"`` it is :class:`sklearn.linear_model.TweedieRegressor` with the log link,
    whose ``alpha`` is ``2 * lam``. For unequal exposures, fit ``amount / exposure`` with the
    exposure as ``sample_weight``.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss, relative to ``norm(f)^2 / 2``.
    power : float, default=1.5
        From 1 to 2: the variance of y grows as this power of its mean. 1 is the Poisson loss, and 2
        the gamma loss, for which y must be positive.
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
    KernelPoissonRegressor : For counts.

    Examples
    --------
    >>> from slt_estimators import KernelTweedieRegressor
    >>> KernelTweedieRegressor(1000).fit([[0], [1], [2]], [1, 8, 3]).predict([[1]]).round(1)
    array([8.])
    """

    _storage = EveryRow
    _penalty = SMOOTH_C
    _trusts_learned_scale = True
    _stores_features = True

    def __init__(
        self,
        C: float = 1.0,
        *,
        power: float = 1.5,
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

    power: float

    def _check_parameters(self) -> None:
        if not (is_number(self.power) and 1 <= self.power <= 2):
            raise invalid_parameter("power", self.power, "a number from 1 to 2")
        super()._check_parameters()

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Amounts:
        Y = check_targets(self, y if y is None else column_or_1d(y, warn=True), len(weight))
        if Y.min() < 0:
            raise ValueError(
                f"y must hold counts, rates or amounts, which are never negative; got {Y.min():g}. "
                "For a target of either sign, use RegularizationNetworkRegressor."
            )
        if self.power == 2 and not Y.all():
            raise ValueError(
                "With power=2, y must be positive; got 0. For a target that is often 0, use a "
                "power between 1 and 2."
            )
        if not weight @ Y[:, 0]:
            raise ValueError("y is 0 in every row that has weight, so no positive mean fits it.")
        return Amounts(Y, float(self.power))

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> TweedieProblem:
        assert isinstance(targets, Amounts)
        return TweedieProblem(spec, training, targets, self._kernel_argument().is_learned)

    def _target_scale(self, targets: Targets, weight: np.ndarray) -> float:
        """The loss has this curvature at the mean."""
        return float(np.average(targets.y[:, 0], weights=weight)) ** (2 - self.power)

    def _spec(self) -> MachineSpec:
        power = self.power
        deviance = partial(_deviance, power), partial(_deviance_of_mean, power)
        return self._usual_spec(Loss(*deviance, (), _NEGATED_SCORERS.get(power), power=None))

    def _mean(self, f: np.ndarray) -> np.ndarray:
        return mean_of(f)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the expected value of each row, which is positive."""
        return self._mean(self._evaluate(self._queries(X)))[:, 0]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D2: one minus the deviance over that of the best constant. 1 is perfect."""
        return float(
            d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=self.power)
        )

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,). Linear kernel only."""
        return super().coef_[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
