"""What the machines share: their common parameters, and the course of a fit."""

from __future__ import annotations

import copy
import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, Self, TypeVar

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._callbacks import CallbackSupportMixin, with_callbacks
from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import (
    check_flag,
    check_integer,
    check_jobs_and_verbosity,
    check_number,
    check_option,
    check_positive,
    invalid_parameter,
    is_integer,
    is_number,
)
from .._gram.outputs import IsClear
from .._problems.bases.choice import BasisSpec
from .._problems.expansion import Expansion, Finish, as_is
from .._problems.interface import Problem, Settings, Solution
from .._problems.learner import Learner
from .._problems.rows import TrainingSet
from .._progress import Progress, track
from .._runtime.memory import budget_of
from .._runtime.threads import thread_pool
from .._state import VersionedEstimator
from .._typing import ArrayLike, KernelFunction, MatrixLike, Rows, Seed
from ..kernels._base import Kernel
from ..kernels._inner_product import LinearKernel
from ..kernels._learned import TableKernel
from ..kernels._registry import export_kernels, import_kernels
from .inputs import check_rows, check_symmetric, check_table, check_targets, check_weights
from .kernel_argument import KernelArgument
from .scales import Scales, target_spread
from .spec import MachineSpec

Solved = TypeVar("Solved", bound=Solution)


def one_or_many(values: np.ndarray) -> float | np.ndarray:
    """Return a float for one output, and an array for several."""
    return float(values[0]) if len(values) == 1 else np.array(values, dtype=float)


class KernelMachine(CallbackSupportMixin, VersionedEstimator, Generic[Solved], metaclass=ABCMeta):
    """Minimises ``mean loss + lam * |f|^2`` over ``f = sum_i c_i K(x, x_i) + b``.

    A machine writes `_state_problem`, `_store`, `_expansion` and `_spec`.
    """

    #: The parameter that ``lam`` and ``max_norm`` replace.
    _penalty: str

    kernel: str | Kernel | KernelFunction
    gamma: str | ArrayLike | None
    degree: int
    coef0: float
    lam: float | None
    max_norm: float | None
    fit_intercept: bool
    n_centers: int | ArrayLike | None
    tol: float
    max_iter: int
    cache_size: float
    n_jobs: int | None
    warm_start: bool
    random_state: Seed
    verbose: int

    @abstractmethod
    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, y: ArrayLike | None
    ) -> Problem[Solved]:
        """Validate y, and return the problem."""

    @abstractmethod
    def _store(self, solution: Solved) -> None:
        """Set the fitted attributes. Each override first calls this, for the common ones."""
        objective = solution.objective
        self.kernel_ = solution.expansion.kernel
        self.lam_ = one_or_many(objective.lam)
        self.rkhs_norm_ = one_or_many(objective.norm)
        self.empirical_risk_ = one_or_many(objective.empirical_risk)
        self.objective_ = one_or_many(objective.value)
        self._weights = solution.expansion.weights

    @abstractmethod
    def _expansion(self) -> Expansion:
        """Return the functions that the fitted attributes hold."""

    @abstractmethod
    def _spec(self) -> MachineSpec:
        """Return what this machine offers to a search."""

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

        def solve(progress: Progress) -> Solved:
            earlier = copy.copy(self) if self.warm_start and self.__sklearn_is_fitted__() else None
            self._forget()
            problem = self._make_problem(X, y, sample_weight, Learner(progress))
            start = None if earlier is None else earlier._start_for(problem)
            return problem.solve(self._settings(), progress, start)

        return self._fit_by(solve, X, y)

    def _fit_by(self, solve: Callable[[Progress], Solved], X: MatrixLike, y: ArrayLike) -> Self:
        self._check_parameters()
        with self._all_or_nothing():
            for warning in self._solve_and_store(solve, X, y):
                warnings.warn(warning, stacklevel=3)
        return self

    @with_callbacks
    def _solve_and_store(
        self, solve: Callable[[Progress], Solved], X: MatrixLike, y: ArrayLike
    ) -> list[Warning]:
        with thread_pool(self.n_jobs), track(self, X, y) as progress:
            solution = solve(progress)
            self._store(solution)
            return solution.warnings(type(self).__name__)

    def _make_problem(
        self,
        X: MatrixLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        learner: Learner | None = None,
    ) -> Problem[Solved]:
        """Validate the data, which sets ``n_features_in_``, and return the problem."""
        training = self._training_set(X, sample_weight)
        kernel = self._kernel_argument().for_input(X, training.X).kernel
        spec = replace(self._basis_spec(), kernel=kernel, learner=learner or Learner())
        spec.require_memory(training)
        problem = self._state_problem(spec, training, y)
        if training.is_gram:
            check_symmetric(training.X)
        return problem

    def _training_set(self, X: MatrixLike, sample_weight: ArrayLike | None) -> TrainingSet:
        kernel = self._kernel_argument()
        if kernel.reads_tables:
            table = check_table(self, X, reset=True)
            names = list(map(repr, getattr(X, "columns", range(table.shape[1]))))
            return TrainingSet(table, check_weights(sample_weight, len(table)), column_names=names)
        rows = check_rows(self, X, reset=True, objects=kernel.is_users_code)
        if kernel.is_precomputed and rows.shape[0] != rows.shape[1]:
            raise ValueError(
                f"With kernel='precomputed', X must be square; got shape {rows.shape}."
            )
        return TrainingSet(rows, check_weights(sample_weight, rows.shape[0]), kernel.is_precomputed)

    def _start_for(self, problem: Problem[Solved]) -> Expansion | None:
        """Return this fit as a warm start, if it can be one for the problem."""
        return None

    def _kernel_argument(self) -> KernelArgument:
        return KernelArgument(self.kernel, self.gamma, self.degree, self.coef0)

    def _basis_spec(self) -> BasisSpec:
        return BasisSpec(
            kernel=self.kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            has_intercept=self.fit_intercept,
            n_centers=self.n_centers,
            random_state=self.random_state,
            budget=budget_of(self.cache_size),
            may_take_long=self.max_iter == -1,
        )

    def _settings(self) -> Settings:
        penalty = getattr(self, self._penalty)
        return Settings(penalty, self.lam, self.max_norm, self.tol, self.max_iter)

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
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", self.warm_start)
        check_jobs_and_verbosity(self.n_jobs, self.verbose)
        self._check_random_state()
        self._check_centres()
        self._check_penalty()

    def _check_random_state(self) -> None:
        if self.random_state is None or is_integer(self.random_state):
            return
        try:
            check_random_state(self.random_state)
        except ValueError:
            expected = "an int or a RandomState"
            raise invalid_parameter("random_state", self.random_state, expected) from None

    def _check_centres(self) -> None:
        if self.n_centers is None or (is_integer(self.n_centers) and self.n_centers > 0):
            return
        rows = np.asarray(self.n_centers)
        if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
            expected = "None, a positive integer or row indices"
            raise invalid_parameter("n_centers", self.n_centers, expected)

    def _replacements_of_penalty(self) -> dict[str, object]:
        given = {"lam": self.lam, "max_norm": self.max_norm}
        return {name: value for name, value in given.items() if value is not None}

    def _check_penalty(self) -> None:
        given = self._replacements_of_penalty()
        for name, value in given.items():
            check_positive(name, value)
        penalty = getattr(self, self._penalty)
        if given and np.any(np.asarray(penalty) != 1):
            given[self._penalty] = penalty
        if len(given) > 1:
            raise ValueError(f"Set only one of lam, max_norm and {self._penalty}; got {given}.")

    def _measure(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Scales:
        """Validate the data as ``fit`` would, and return its scales."""
        self._check_parameters()
        training = clone(self)._training_set(X, sample_weight)
        scales = self._kernel_argument().for_input(X, training.X).measure(training)
        if not is_regressor(self):
            return scales
        Y = check_targets(self, y, training.n)
        return replace(scales, target=target_spread(Y, training.weight))

    def _common_facts(self) -> dict[str, Fact]:
        """Return `MachineSpec.facts` for the parameters that every machine has."""
        harmless = (
            *(self._penalty, "lam", "max_norm", "n_centers", "fit_intercept", "tol", "max_iter"),
            *("cache_size", "n_jobs", "warm_start", "random_state", "verbose"),
        )
        facts = dict.fromkeys(harmless, HARMLESS) | self._kernel_argument().facts(self.kernel_)
        for name in ("max_norm", "n_centers"):
            if getattr(self, name) is not None:
                facts[name] = Fact(Case.NOT_REBUILT_BY_SUPPORT, f"{name} depends on all the rows")
        return facts

    def _queries(self, X: MatrixLike) -> Rows:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if isinstance(self.kernel_, TableKernel):
            return check_table(self, X, reset=False)
        return check_rows(self, X, reset=False, objects=self._kernel_argument().is_users_code)

    def _evaluate(
        self, X: Rows, finish: Finish = as_is, width: int = 0, is_clear: IsClear | None = None
    ) -> np.ndarray:
        """Call `Expansion.evaluate` on validated rows."""
        return self._expansion().evaluate(
            X, budget_of(self.cache_size), self.n_jobs, finish, width, is_clear
        )

    def _linear_weights(self) -> np.ndarray:
        """Return the features' weights, of shape (n_outputs, n_features)."""
        check_is_fitted(self)
        if type(self.kernel_) is not LinearKernel:
            raise AttributeError("coef_ is only available with the linear kernel.")
        return self._expansion().linear_weights().T.copy()

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in how f varies. They sum to 1. With a learned kernel only."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, TableKernel):
            raise AttributeError("feature_importances_ is only available with kernel='learned'.")
        return self.kernel_.importances.copy()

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
