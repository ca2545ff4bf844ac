"""What the machines share: their common parameters, and the course of a fit."""

from __future__ import annotations

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Generic, Self, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._callbacks import CallbackSupportMixin, with_callbacks
from .._checks import (
    check_integer,
    check_jobs_and_verbosity,
    check_number,
    check_option,
    check_positive,
    is_number,
)
from .._gram.outputs import IsClear
from .._notebook import Summarised, summary_of_columns
from .._problems.bases.choice import BasisSpec
from .._problems.functions.expansion import Expansion, Finish, as_is
from .._problems.functions.ready import Ready
from .._problems.losses.interface import Solution
from .._problems.rows.training import TrainingSet
from .._progress import Progress, track
from .._runtime.memory import budget_of
from .._runtime.threads import thread_pool
from .._state import VersionedEstimator
from .._tables.table import Table
from .._typing import ArrayLike, KernelFunction, MatrixLike, Rows
from ..kernels._base import Kernel
from ..kernels._inner_product import LinearKernel
from ..kernels._learned import TableKernel
from ..kernels._registry import export_kernels, import_kernels
from .inputs import check_rows, check_symmetric, check_table
from .kernel_argument import KernelArgument

Solved = TypeVar("Solved", bound=Solution)

#: Kept outside the machines, since a prediction may not change one, and this is not to be saved.
_READY: WeakKeyDictionary[KernelMachine, Ready] = WeakKeyDictionary()


def one_or_many(values: np.ndarray) -> float | np.ndarray:
    """Return a float for one output, and an array for several."""
    return float(values[0]) if len(values) == 1 else np.array(values, dtype=float)


class KernelMachine(
    CallbackSupportMixin, Summarised, VersionedEstimator, Generic[Solved], metaclass=ABCMeta
):
    """Fits functions ``f = sum_i c_i K(x, x_i) + b``."""

    kernel: str | Kernel | KernelFunction
    gamma: str | ArrayLike | None
    degree: int
    coef0: float
    tol: float
    max_iter: int
    cache_size: float
    n_jobs: int | None
    verbose: int

    @abstractmethod
    def _solve(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, progress: Progress
    ) -> Solved:
        """Drop the last fit, validate the data, and return the solution."""

    @abstractmethod
    def _store(self, solution: Solved) -> None:
        """Set the fitted attributes. Each override first calls this, for the common ones."""
        _READY.pop(self, None)
        self.kernel_ = solution.expansion.kernel
        self._weights = solution.expansion.weights

    @abstractmethod
    def _expansion(self) -> Expansion:
        """Return the functions that the fitted attributes hold."""

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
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
        return self._fit_by(partial(self._solve, X, y, sample_weight), X, y, sample_weight)

    def _fit_by(
        self,
        solve: Callable[[Progress], Solved],
        X: MatrixLike,
        y: ArrayLike,
        weight: ArrayLike | None,
    ) -> Self:
        self._check_parameters()
        with self._all_or_nothing():
            for warning in self._solve_and_store(solve, X, y, weight):
                warnings.warn(warning, stacklevel=3)
        return self

    @with_callbacks
    def _solve_and_store(
        self,
        solve: Callable[[Progress], Solved],
        X: MatrixLike,
        y: ArrayLike,
        weight: ArrayLike | None,
    ) -> list[Warning]:
        with thread_pool(self.n_jobs), track(self, X, y, weight) as progress:
            solution = solve(progress)
            self._store(solution)
            return [*solution.problem.training.cautions, *solution.warnings(type(self).__name__)]

    def _validated(self, X: MatrixLike) -> Rows | Table:
        """Check the rows of a fit, which sets ``n_features_in_``."""
        kernel = self._kernel_argument()
        if kernel.reads_tables:
            return check_table(self, X, reset=True)
        rows = check_rows(self, X, reset=True, objects=kernel.is_users_code)
        if kernel.is_precomputed and rows.shape[0] != rows.shape[1]:
            raise ValueError(
                f"With kernel='precomputed', X must be square; got shape {rows.shape}."
            )
        return rows

    def _training_set(self, rows: Rows | Table, weight: np.ndarray) -> TrainingSet:
        """Return validated rows as a kernel that is not to be learned reads them."""
        if not isinstance(rows, Table):
            return TrainingSet(rows, weight, self._kernel_argument().is_precomputed)
        assert isinstance(self.kernel, TableKernel)
        encoder = self.kernel.encoder
        return TrainingSet(encoder.tidy(rows), weight, False, encoder, encoder.cautions(rows))

    def _kernel_argument(self) -> KernelArgument:
        return KernelArgument(self.kernel, self.gamma, self.degree, self.coef0)

    def _basis_spec(self) -> BasisSpec:
        """Return the space of all the rows' kernel functions."""
        return BasisSpec(
            kernel=self.kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            budget=budget_of(self.cache_size),
            may_take_long=self.max_iter == -1,
        )

    def _fitted_to(self, spec: BasisSpec, X: MatrixLike, training: TrainingSet) -> BasisSpec:
        """Return that for rows that pass its checks. A function gets frames if X was one."""
        kernel = self._kernel_argument().for_input(X, training.X).kernel
        spec = replace(spec, kernel=kernel)
        spec.require_memory(training)
        if training.is_gram:
            check_symmetric(training.X)
        return spec

    def _keep_arguments(self, arguments: dict[str, object]) -> None:
        """Store the constructor's arguments under their own names."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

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
        check_jobs_and_verbosity(self.n_jobs, self.verbose)

    def _queries(self, X: MatrixLike) -> Rows | Table:
        """Check new rows."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if isinstance(self.kernel_, TableKernel):
            table = check_table(self, X, reset=False)
            for warning in self.kernel_.encoder.cautions(table):
                warnings.warn(warning, stacklevel=3)
            return table
        return check_rows(self, X, reset=False, objects=self._kernel_argument().is_users_code)

    def _tidy(self, queries: Rows | Table) -> Rows:
        """Return `_queries` as rows that can be read in any pieces."""
        if isinstance(queries, Table):
            return cast(TableKernel, self.kernel_).encoder.tidy(queries)
        return queries

    def _evaluate(
        self,
        queries: Rows | Table,
        finish: Finish = as_is,
        width: int = 0,
        is_clear: IsClear | None = None,
    ) -> np.ndarray:
        """Call `Expansion.evaluate` on `_queries`."""
        expansion = self._expansion()
        budget = budget_of(self.cache_size)
        if isinstance(self.kernel_, TableKernel):
            expansion = replace(expansion, ready=_READY.setdefault(self, Ready()))
        if isinstance(queries, Table) and queries.n_rows == 1:  # it is read in one piece
            return finish(expansion.at_one_row(queries, budget), slice(0, 1))
        return expansion.evaluate(self._tidy(queries), budget, self.n_jobs, finish, width, is_clear)

    def _linear_weights(self) -> np.ndarray:
        """Return the features' weights, of shape (n_outputs, n_features)."""
        check_is_fitted(self)
        if type(self.kernel_) is not LinearKernel:
            raise AttributeError("coef_ is only available with the linear kernel.")
        return self._expansion().linear_weights().T.copy()

    def _summary(self) -> dict[str, str]:
        return summary_of_columns(getattr(getattr(self, "kernel_", None), "column_kinds", {}))

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kernel = self._kernel_argument()
        tags.input_tags.sparse = not kernel.reads_tables
        tags.input_tags.allow_nan = kernel.reads_tables
        tags.input_tags.string = kernel.reads_tables
        tags.input_tags.pairwise = kernel.is_precomputed
        tags.input_tags.positive_only = kernel.needs_non_negative
        return tags

    def __getstate__(self) -> dict[str, object]:
        """A registered kernel's class goes along, since another process has its own registry."""
        own = {name: cls for name, cls in export_kernels().items() if name == str(self.kernel)}
        return {**super().__getstate__(), "_registered": own}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        import_kernels(self.__dict__.pop("_registered", {}))
