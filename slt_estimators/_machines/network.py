"""The regularization network, also known as kernel ridge regression."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._checks import check_positive, refuse
from .._gram.threads import team
from .._solvers.feature_ridge import Moments
from . import smoother
from .base import KernelMachine, documented
from .inputs import check_targets
from .network_task import NetworkTask
from .task import Centres, drop_single


def _has_centres(network: RegularizationNetworkRegressor) -> bool:
    if network.n_centers is None:
        raise AttributeError("partial_fit is available only with n_centers.")
    return True


@documented
class RegularizationNetworkRegressor(MultiOutputMixin, RegressorMixin, KernelMachine):
    """The regularization network: the loss is ``(y - f(x))^2``.

    It replaces :class:`sklearn.kernel_ridge.KernelRidge`, but defaults to an RBF kernel and an
    intercept. A Gram matrix that exceeds ``cache_size`` is never formed.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The weight of ``norm(f)^2`` beside the summed loss.
    tol : float, default=1e-6
        The relative residual at which conjugate gradients stop. They are used only when the Gram
        matrix exceeds ``cache_size``.
    max_iter : int, default=1000
        The most steps of conjugate gradients. -1 allows 2000.
    warm_start : bool, default=False
        Accepted as for the SVMs. It has no effect on a linear system.
    <common parameters>

    Attributes
    ----------
    X_fit_ : ndarray or sparse array of shape (n_rows, n_features)
        A copy of the training rows. With ``n_centers``, the centres alone.
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        ``f(x) = K(x, X_fit_) @ dual_coef_ + intercept_``.
    intercept_ : float or ndarray of shape (n_targets,)
    support_ : ndarray of shape (n_centers,)
        With ``n_centers`` only: the centres' indices in the rows of ``fit``, or of the first call
        of ``partial_fit``.
    n_iter_ : int
        The steps of conjugate gradients, or 1.
    <common attributes>

    Examples
    --------
    >>> from slt_estimators import RegularizationNetworkRegressor
    >>> model = RegularizationNetworkRegressor(alpha=1e-6).fit([[0], [1], [2]], [1, 3, 2])
    >>> model.predict([[1]]).round(2)
    array([3.])
    """

    _penalty = "alpha"
    _private_state = ("_weights", "_system")

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        kernel: Any = "rbf",
        gamma: Any = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Any = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    alpha: Any
    X_fit_: Any
    support_: np.ndarray
    #: What defines the linear system beside ``X_fit_``: the weights, or the centres' moments.
    _system: dict[str, Any]

    def _check_parameters(self) -> None:
        if np.ndim(self.alpha) > 1 or not np.size(self.alpha):
            raise refuse("alpha", self.alpha, "a number, or one number for each target")
        for value in np.ravel(np.asarray(self.alpha, dtype=object)):
            check_positive("alpha", value, or_zero=True)
        super()._check_parameters()

    def _make_task(self, X: Any, y: Any, sample_weight: Any) -> NetworkTask:
        return NetworkTask(self, X, check_targets(self, y, X.shape[0]), sample_weight)

    def _basis(self) -> Any:
        if self._was_precomputed():
            return getattr(self, "support_", np.arange(len(self.dual_coef_)))
        return self.X_fit_

    def _expansion(self) -> np.ndarray:
        return self.dual_coef_.reshape(len(self.dual_coef_), -1)

    def _centres(self) -> Centres:
        return Centres(self.support_, self._system["spanning"], self._system["factor"])

    def _moments(self) -> Moments:
        return Moments(**self._system["moments"])

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,) or (n_targets, n_features). Linear kernel only."""
        return drop_single(self._linear_weights().T).T

    @available_if(_has_centres)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to the fit. The result equals one ``fit`` on all the rows, with these centres.

        The first call fixes the kernel, and takes the centres from its own rows. After ``fit``,
        this goes on from that fit. The arguments are those of ``fit``.
        """
        if "moments" not in getattr(self, "_system", {}):
            return self.fit(X, y, sample_weight)
        X = self._queries(X)
        Y = check_targets(self, y, X.shape[0])
        if Y.shape[1] != np.size(self.intercept_):
            raise ValueError(
                f"y has {Y.shape[1]} targets, but had {np.size(self.intercept_)} before."
            )
        if np.shape(sample_weight) == (len(Y),) and not np.any(sample_weight):
            return self
        return self._run(X, y, lambda: NetworkTask(self, X, Y, sample_weight, self))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return f(X), of shape (n_samples,), or (n_samples, n_targets) for several targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        return_std : bool, default=False
            Also return the standard deviation of a new observation, noise included, in y's units.
            This reads the fit as a Gaussian process whose amplitude is estimated from the data.
            Without ``n_centers``, each call costs about one more fit.
        """
        X = self._queries(X)
        mean = drop_single(self._evaluate(X))
        if not return_std:
            return mean
        self._refuse_precomputed("return_std")
        with team(self.n_jobs):
            return mean, drop_single(smoother.predictive_std(self, X))

    def basis_functions(self, X: Any) -> np.ndarray:
        """Return the b_i(x) for which ``basis_functions(X) @ y == predict(X)``.

        Each call costs about one more fit.

        Returns
        -------
        ndarray of shape (n_queries, n_train)
        """
        X = self._queries(X)
        self._refuse_precomputed("basis_functions")
        if "moments" in self._system:
            raise ValueError(
                "basis_functions needs the training rows, which n_centers does not keep."
            )
        with team(self.n_jobs):
            return smoother.basis_functions(self, X)

    def _refuse_precomputed(self, what: str) -> None:
        if self._was_precomputed():
            raise ValueError(
                f"{what} has to evaluate the kernel, which kernel='precomputed' cannot do. "
                "Pass the kernel as a function."
            )
