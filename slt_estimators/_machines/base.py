"""What the three machines share: their common parameters, and the course of a fit."""

from __future__ import annotations

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._callbacks import CallbackSupportMixin, with_callbacks
from .._checks import (
    check_flag,
    check_integer,
    check_jobs_and_verbosity,
    check_number,
    check_option,
    check_positive,
    is_integer,
    is_number,
    refuse,
)
from .._gram.memory import budget_of
from .._gram.threads import team
from .._progress import Progress, track
from .._solvers.dual import Stopping
from .._state import VersionedEstimator
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import Kernel, is_builtin
from ..kernels._inner_product import LinearKernel
from ..kernels._registry import export_kernels, import_kernels, kernel_class
from .inputs import check_rows, check_symmetric
from .prediction import Dot, map_chunks, map_linear
from .task import Task

COMMON_PARAMETERS = """\
kernel : str, Kernel or callable, default="rbf"
        A name from :func:`~slt_estimators.kernels.available_kernels`, ``"precomputed"``, a
        :class:`~slt_estimators.kernels.Kernel`, a function ``k(A, B)`` of two matrices, or a
        kernel from ``sklearn.gaussian_process.kernels``.
    gamma : {"scale", "auto", "variance"}, float or array-like, default="scale"
        For a named kernel. ``"scale"`` is ``1 / (n_features * X.var())``, ``"auto"`` is
        ``1 / n_features``, and ``"variance"`` is one over the sum of the columns' variances. Sample
        weights count. ``"rbf"`` also takes one value for each feature.
    degree : int, default=3
        For ``"poly"``.
    coef0 : float, default=0.0
        For ``"poly"`` and ``"sigmoid"``.
    lam : float, optional
        The weight of ``norm(f)^2`` beside the mean loss. It replaces ``C = 1 / (2 lam W)`` or
        ``alpha = lam W``, where W is the sum of the sample weights.
    max_norm : float, optional
        Minimise the mean loss subject to ``norm(f) <= max_norm``, in place of a penalty.
    fit_intercept : bool, default=True
        Whether f has an unpenalised intercept.
    n_centers : int or array-like of int, optional
        Restrict f to the kernel functions of so many distinct rows, or of the rows named.
    cache_size : float, default=1024
        A ceiling on working memory, in MB.
    n_jobs : int, optional
        Threads. None follows the BLAS and OpenMP limits in force, and -1 takes every core.
    random_state : int or RandomState, optional
        Draws the centres. None makes the same draw each time.
    verbose : int, default=0
        Whether to show progress."""

COMMON_ATTRIBUTES = """\
kernel_ : Kernel
        The kernel, with gamma worked out.
    lam_, rkhs_norm_, empirical_risk_, objective_ : float or ndarray
        The terms of ``objective_ = empirical_risk_ + lam_ * rkhs_norm_**2``, where the risk is the
        weighted mean of the machine's own loss. Arrays for several class pairs or targets.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X had column names."""


def documented(cls: Any) -> Any:
    """Fill in the parts of a machine's docstring that all three share."""
    if cls.__doc__:
        indented = "\n    Parameters" in cls.__doc__  # Python 3.13 strips the indentation
        for name, text in (("parameters", COMMON_PARAMETERS), ("attributes", COMMON_ATTRIBUTES)):
            text = text if indented else text.replace("\n    ", "\n")
            cls.__doc__ = cls.__doc__.replace(f"<common {name}>", text)
    return cls


class KernelMachine(CallbackSupportMixin, VersionedEstimator, metaclass=ABCMeta):
    """Minimises ``mean loss + lam * |f|^2`` over ``f = sum_i c_i K(x, x_i) + b``."""

    #: The parameter that ``lam`` and ``max_norm`` replace.
    _penalty: str

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    lam: float | None
    max_norm: float | None
    fit_intercept: bool
    n_centers: Any
    tol: float
    max_iter: int
    cache_size: float
    n_jobs: int | None
    warm_start: bool
    random_state: Any
    verbose: int

    kernel_: Kernel
    dual_coef_: np.ndarray
    intercept_: Any
    #: For a kernel that is linear in dense features, f in those features, one column per problem.
    _weights: np.ndarray | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, the estimator is as it was before.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The Gram matrix if ``kernel="precomputed"``, or any objects that the kernel takes.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regressor
        sample_weight : array-like of shape (n_samples,), optional
            An integer weight equals repeating the row, and zero equals removing it.

        Returns
        -------
        self
        """

        def pose() -> Task:
            before = dict(vars(self))
            self._forget()
            task = self._pose(X, y, sample_weight)
            if self.warm_start:
                task.start_from(before)
            return task

        return self._run(X, y, pose)

    def _run(self, X: Any, y: Any, pose: Callable[[], Task]) -> Self:
        self._check_parameters()
        with self._all_or_nothing():
            for note in self._solve(X, y, pose):
                warnings.warn(note, stacklevel=3)
        return self

    @with_callbacks
    def _solve(self, X: Any, y: Any, pose: Callable[[], Task]) -> list[Warning]:
        with team(self.n_jobs), track(self, X, y) as progress:
            task = pose()
            task.fit(self, progress)
        return task.notes

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's arguments under their own names."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _make_task(self, X: Any, y: Any, sample_weight: Any) -> Task:
        """Validate y, and state the problem."""

    @abstractmethod
    def _basis(self) -> Any:
        """The rows whose kernel functions make up f, or their indices for a precomputed kernel."""

    @abstractmethod
    def _expansion(self) -> np.ndarray:
        """The coefficients of `_basis`, one column per problem."""

    def _training_rows(self, X: Any) -> Any:
        X = check_rows(self, X, reset=True, objects=self._takes_objects())
        if self._is_precomputed() and X.shape[0] != X.shape[1]:
            raise ValueError(f"With kernel='precomputed', X must be square; got shape {X.shape}.")
        return X

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> Task:
        task = self._make_task(self._training_rows(X), y, sample_weight)
        if task.precomputed:
            check_symmetric(task.X)
        return task

    def _check_parameters(self) -> None:
        if isinstance(self.gamma, str):
            check_option("gamma", self.gamma, ("scale", "auto", "variance"))
        elif self.gamma is not None:
            for value in np.ravel(np.asarray(self.gamma, dtype=object)):
                check_positive("gamma", value, or_zero=True)
        check_integer("degree", self.degree, 0)
        check_number("coef0", self.coef0)
        check_positive("tol", self.tol)
        check_positive("cache_size", self.cache_size)
        if not (is_number(self.max_iter) and self.max_iter == -1):
            check_integer("max_iter", self.max_iter, 0)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", self.warm_start)
        check_jobs_and_verbosity(self.n_jobs, self.verbose)
        if not (self.random_state is None or is_integer(self.random_state)):
            try:
                check_random_state(self.random_state)
            except ValueError:
                raise refuse("random_state", self.random_state, "an int or a RandomState") from None
        self._check_centres()
        self._check_penalty()

    def _check_centres(self) -> None:
        if self.n_centers is None or (is_integer(self.n_centers) and self.n_centers > 0):
            return
        rows = np.asarray(self.n_centers)
        if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
            raise refuse("n_centers", self.n_centers, "None, a positive integer or row indices")

    def _check_penalty(self) -> None:
        given = {
            name: value
            for name in ("lam", "max_norm")
            if (value := getattr(self, name)) is not None
        }
        for name, value in given.items():
            check_positive(name, value)
        if given and np.any(np.asarray(getattr(self, self._penalty)) != 1):
            given[self._penalty] = getattr(self, self._penalty)
        if len(given) > 1:
            raise ValueError(f"Set only one of lam, max_norm and {self._penalty}; got {given}.")

    def _step_limit(self) -> int:
        return 2**62 if self.max_iter == -1 else int(self.max_iter)

    def _stopping(self, progress: Progress) -> Stopping:
        return Stopping(self.tol, self._step_limit(), progress.gap)

    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _takes_objects(self) -> bool:
        if isinstance(self.kernel, str):
            return self.kernel in export_kernels()
        return not (isinstance(self.kernel, Kernel) and is_builtin(self.kernel))

    def _queries(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return check_rows(self, X, reset=False, objects=self._takes_objects())

    def _was_precomputed(self) -> bool:
        return isinstance(self.kernel_, PrecomputedKernel)

    def _combiner(self) -> Callable[[Dot], np.ndarray]:
        """Return the map from a chunk's kernel products to its f, without the intercept."""
        coef = self._expansion()
        return lambda dot: dot(slice(None), coef)

    def _evaluate(
        self,
        X: Any,
        finish: Callable[[np.ndarray, slice], np.ndarray] = lambda f, _: f,
        width: int = 0,
    ) -> np.ndarray:
        """Stack ``finish(f, rows)`` over chunks of validated rows; f has a column per problem."""
        kernel, b, weights = self.kernel_, self.intercept_, self._weights
        room = max(width, np.size(b)), budget_of(self.cache_size)
        if weights is None and type(kernel) is LinearKernel:
            weights = self._weights_within(room[1] / 16)
        if weights is not None:
            return map_linear(kernel, X, lambda x, rows: finish(x @ weights + b, rows), *room)
        combine = self._combiner()

        def chunk(dot: Dot, rows: slice) -> np.ndarray:
            return finish(combine(dot) + b, rows)

        return map_chunks(kernel, self._basis(), X, chunk, *room, self.n_jobs)

    def _weights_within(self, budget: float) -> np.ndarray | None:
        """Work out the weights that a linear kernel on many features has not stored."""
        basis = self._basis()
        fits = 8 * sum(basis.shape) * np.size(self.intercept_) <= budget
        return basis.T @ self._expansion() if fits else None

    def _linear_weights(self) -> np.ndarray:
        check_is_fitted(self)
        if type(self.kernel_) is not LinearKernel:
            raise AttributeError("coef_ is only available with the linear kernel.")
        weights = self._basis().T @ self._expansion() if self._weights is None else self._weights
        return weights.T.copy()

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._is_precomputed()
        parts = (
            self.kernel._parts() if isinstance(self.kernel, Kernel) else [kernel_class(self.kernel)]
        )
        tags.input_tags.positive_only = any(getattr(part, "_non_negative", False) for part in parts)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A registered kernel's class goes along, since another process has its own registry."""
        own = {name: cls for name, cls in export_kernels().items() if name == str(self.kernel)}
        return {**super().__getstate__(), "_registered": own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        import_kernels(self.__dict__.pop("_registered", {}))
