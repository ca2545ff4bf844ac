"""The regularization network, also known as kernel ridge regression."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._certificates import theorems
from .._checks import invalid_parameter
from .._problems.bases.centres import restore_centres
from .._problems.bases.choice import BasisSpec
from .._problems.functions.leaves import stack_rows
from .._problems.losses.interface import drop_single
from .._problems.losses.ridge import RidgeProblem, RidgeSolution
from .._problems.losses.smoother import Smoother
from .._problems.rows.background import Background, draw_background
from .._problems.rows.targets import Targets
from .._problems.rows.training import TrainingSet
from .._progress import Progress
from .._runtime.memory import budget_of
from .._runtime.threads import thread_pool
from .._typing import ArrayLike, KernelFunction, MatrixLike, Seed
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import Kernel
from ..kernels._rows import dense
from .constraints import MonotonicCst
from .docstrings import documented
from .inputs import check_targets, check_weights
from .penalised import Centers, PenalisedMachine
from .spec import ALPHA, SQUARED, MachineSpec
from .storage import EveryRow, Fitted, as_stored_rows, hashes_of


def _has_centres(network: RegularizationNetworkRegressor) -> bool:
    if network.monotonic_cst is not None:
        raise AttributeError("partial_fit does not support monotonic_cst.")
    if network._centres_asked is None or network._is_automatic:
        raise AttributeError("partial_fit is available only with a number or rows as n_centers.")
    return True


@documented
class RegularizationNetworkRegressor(
    MultiOutputMixin, RegressorMixin, PenalisedMachine[RidgeSolution]
):
    """Kernel ridge regression, or the regularization network: the loss is ``(y - f(x))^2``.

    It replaces :class:`sklearn.kernel_ridge.KernelRidge`, but defaults to an RBF kernel and an
    intercept. A Gram matrix that exceeds ``cache_size`` is never formed.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The weight of ``norm(f)^2``, relative to the summed loss.
    <kernel parameters>
    monotonic_cst : array-like or dict, optional
        1 for each column in which the prediction may only rise, -1 where it may only fall, and 0
        for a free one. A dict names the constrained columns. See :doc:`/monotone`.
    tol : float, default=1e-6
        The relative residual at which conjugate gradients stop. They are used only when the Gram
        matrix exceeds ``cache_size``.
    max_iter : int, default=1000
        The most steps of conjugate gradients. -1 allows 2000.
    <run-time parameters>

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

    See Also
    --------
    slt_estimators.kernel_ridge.KernelRidge : The same solver, with scikit-learn's defaults.
    EpsilonSVR : A loss that outliers in y disturb less.
    SRMSearchCV : Tunes alpha and gamma, and adds prediction intervals.

    Examples
    --------
    >>> from slt_estimators import RegularizationNetworkRegressor
    >>> model = RegularizationNetworkRegressor(alpha=1e-6).fit([[0], [1], [2]], [1, 3, 2])
    >>> model.predict([[1]]).round(2)
    array([3.])
    """

    _private_state = (*PenalisedMachine._private_state, "_system", "_std_factor")
    _storage = EveryRow
    _penalty = ALPHA
    _trusts_learned_scale = True
    _chases_outliers = True

    alpha: ArrayLike

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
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
        alphas = np.asarray(self.alpha)
        if alphas.ndim > 1 or not alphas.size:
            raise invalid_parameter("alpha", self.alpha, "a number, or one number for each target")
        super()._check_parameters()

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> RidgeProblem:
        rows = training.weight.nonzero()[0]
        basis = spec.make_basis(training, rows, training.weight[rows])
        return RidgeProblem(basis, training, targets.y, self.fit_intercept)

    def _store(self, solution: RidgeSolution, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        self._system = solution.saved_system
        self._std_factor = fitted.std_factor

    def _spec(self) -> MachineSpec:
        if self.monotonic_cst is not None:  # the formulas and the bounds know nothing of ramps
            return self._usual_spec(SQUARED)
        return replace(
            self._usual_spec(SQUARED),
            criteria=("gcv", "fpe", "mdl", "vc"),
            bounds=theorems.OF_NETWORK,
            certified_type=RegularizationNetworkRegressor,
            facts=self._common_facts,
        )

    @available_if(_has_centres)
    def partial_fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows to the fit. The result equals one ``fit`` on all the rows, with these centres.

        The first call fixes the kernel, and takes the centres from its own rows. After ``fit``,
        this goes on from that fit. The arguments are those of ``fit``.
        """
        if not hasattr(self, "support_"):
            return self.fit(X, y, sample_weight)
        rows = self._queries(X)
        Y = check_targets(self, y, rows.shape[0])
        n_targets = np.size(self.intercept_)
        if Y.shape[1] != n_targets:
            raise ValueError(f"y has {Y.shape[1]} targets, but had {n_targets} before.")
        if np.shape(sample_weight) == (len(Y),) and not np.any(sample_weight):  # type: ignore[arg-type]
            return self

        def steps(progress: Progress) -> list[Warning]:
            weight = check_weights(sample_weight, len(Y))
            training = TrainingSet(rows, weight, isinstance(self.kernel_, PrecomputedKernel))
            spec = self._basis_spec(len(Y), rows.shape[-1])
            centres, seen = restore_centres(self._functions(spec.budget), self._system)
            basis = spec.continue_basis(training, centres, seen)
            problem = RidgeProblem[RidgeSolution](
                basis, training, Y, self.fit_intercept, seen.weight
            )
            solution = problem.solve(self._settings(), progress)
            on_same_centres = replace(solution.expansion, kernel=self.kernel_, vectors=self.X_fit_)
            hashes = self._row_hashes
            if hashes is not None:
                hashes = np.append(hashes, hashes_of(self.kernel_, X)[weight > 0])
            fitted = Fitted(on_same_centres, None, math.nan, rows.shape, hashes, self._std_factor)
            self._store(solution, fitted._replace(background=self._background_with(X, weight)))
            return solution.warnings(type(self).__name__)

        return self._run(steps, X, y, sample_weight)

    def _background_with(self, X: MatrixLike, weight: np.ndarray) -> Background | None:
        """Return the background of the earlier rows and of these together."""
        if self._background is None:
            return None
        earlier, earlier_weight = self._background
        more = as_stored_rows(self.kernel_, X)
        rows = stack_rows(earlier, sp.csr_array(more) if sp.issparse(earlier) else dense(more))
        weight = np.append(earlier_weight, weight)
        keys = hashes_of(self.kernel_, rows)
        return draw_background(rows.__getitem__, weight, keys, rows.size / len(weight))

    def predict(
        self, X: MatrixLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return f(X), of shape (n_samples,), or (n_samples, n_targets) for several targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        return_std : bool, default=False
            Also return the standard deviation of a new observation, noise included, in y's units.
            This reads the fit as a Gaussian process whose amplitude is estimated from the data.
            A kernel that was learned from few rows has it checked on rows that it did not see.
            The first call costs about one more fit, and later ones a triangular solve.
        """
        queries = self._queries(X)
        mean = drop_single(self._evaluate(queries))
        if not return_std:
            return mean
        with thread_pool(self.n_jobs):
            smoother = self._smoother("return_std")
            std = self._std_factor * smoother.predictive_std(
                self._expansion().seen(queries), self.objective_
            )
        return mean, drop_single(std)

    def basis_functions(self, X: MatrixLike) -> np.ndarray:
        """Return the b_i(x) for which ``basis_functions(X) @ y == predict(X)``.

        The first call costs about one more fit.

        Returns
        -------
        ndarray of shape (n_queries, n_train)
        """
        queries = self._queries(X)
        if self._ramps is not None:
            raise ValueError(
                "With monotonic_cst the fit is not linear in y, and has no such basis."
            )
        with thread_pool(self.n_jobs):
            return self._smoother("basis_functions").basis_functions(queries)

    def _smoother(self, purpose: str) -> Smoother:
        if isinstance(self.kernel_, PrecomputedKernel):
            raise ValueError(
                f"{purpose} has to evaluate the kernel, which kernel='precomputed' cannot do. "
                "Pass the kernel as a function."
            )
        stopping = self._settings().stopping()
        budget = budget_of(self.cache_size)
        make = partial(Smoother.of, self._functions(budget), self._system, budget, stopping)
        return self._cache(budget).get("smoother", make, lambda smoother: smoother.n_bytes)

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (n_features,) or (n_targets, n_features). Linear kernel only."""
        return drop_single(super().coef_.T).T
