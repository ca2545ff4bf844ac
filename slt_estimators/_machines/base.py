"""What the machines share: their common parameters, and the course of a fit."""

from __future__ import annotations

import copy
import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Self, cast

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_flag, check_integer, check_jobs_and_verbosity, check_positive, is_number
from .._gram.outputs import IsClear
from .._guesses.target_codes import of_gross_targets
from .._lazy import cached_property
from .._learning.learner import Learner
from .._learning.reading import ReadTable, read_with
from .._notebook import Summarised, summary_of_columns
from .._problems.bases.choice import BasisSpec
from .._problems.functions.decisions import DecisionRule
from .._problems.functions.expansion import Expansion, Finish, as_is
from .._problems.functions.leaves import Leaves
from .._problems.functions.ramps import Ramps
from .._problems.losses.interface import Folds, Problem, Settings, Solution, Solved
from .._problems.rows.background import Background, draw_background
from .._problems.rows.targets import Labels, Targets
from .._problems.rows.training import TrainingSet, short_hashes
from .._progress import CallbackSupportMixin, Progress, track, with_callbacks
from .._runtime.cache import Cache, cache_of, drop_cache
from .._runtime.memory import MB, budget_of
from .._runtime.threads import thread_pool
from .._state import VersionedEstimator
from .._tables.table import Table
from .._typing import ArrayLike, KernelFunction, MatrixLike, Rows
from ..kernels._base import Kernel
from ..kernels._inner_product import LinearKernel
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._registry import export_kernels, kernel_class, saved_name
from ..kernels._rows import as_rows, take_rows
from .constraints import MonotonicCst, read_constraints
from .folds import deal, is_flattered
from .inputs import check_rows, check_symmetric, check_table, check_weights, of_doubtful_classes
from .kernel_argument import KernelArgument, has_white_noise
from .storage import Fitted, Storage, as_stored, on_features

#: The work of one fit. It returns what the user should be told.
Steps = Callable[[Progress], list[Warning]]


@dataclass(frozen=True)
class FitData:
    """The arguments of ``fit``, validated and as numbers.

    ``table`` is set if X was one. ``miscoded`` marks the rows that have lost their weight, because
    their y is a code for a missing value.
    """

    spec: BasisSpec
    training: TrainingSet
    targets: Targets
    table: ReadTable | None = None
    warnings: Sequence[Warning] = ()
    miscoded: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.training.X.shape if self.table is None else self.table.encoded.table.shape

    def with_kernel_of(self, read: ReadTable) -> FitData:
        """Return the data of a fit on this table's rows, with its kernel and what goes with it."""
        spec = replace(self.spec, kernel=read.kernel._on_features())
        targets = self.targets.among(read.training.weight)
        targets = replace(
            targets, noise=read.noise, is_shrunk=targets.is_shrunk or read.shrinkage < 1
        )
        return replace(self, spec=spec, training=read.training, targets=targets, table=read)

    @cached_property
    def _hashes_of_all(self) -> np.ndarray:
        codes = self.training.codes
        return short_hashes(self.training.X if codes is None else codes)

    @cached_property
    def row_hashes(self) -> np.ndarray | None:
        training = self.training
        if training.is_gram or training.X.dtype == object:
            return None
        return self._hashes_of_all[training.weight > 0]

    @cached_property
    def _sampled_background(self) -> Background:
        X, weight = self.training.X, self.training.weight
        keys = self._hashes_of_all
        if self.table is not None:
            return draw_background(self.table.encoded.tidy, weight, keys, self.shape[1])
        return draw_background(
            lambda rows: as_rows(take_rows(X, rows)), weight, keys, X.size / len(weight)
        )

    def fitted(
        self, solution: Solution, rule: DecisionRule | None, std_factor: float = 1.0
    ) -> Fitted:
        expansion = as_stored(solution.expansion, self.table)
        background = None
        if self.row_hashes is not None:
            has_every_row = len(expansion.support) == self.training.n and not expansion.on_centres
            if has_every_row:
                background = Background(None, self.training.weight[expansion.support])
            else:
                background = self._sampled_background
        error = solution.training_error
        return Fitted(expansion, rule, error, self.shape, self.row_hashes, std_factor, background)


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
    # A machine without one of these parameters behaves as if it had this value.
    shrinking = True
    warm_start = False
    monotonic_cst: MonotonicCst = None

    _storage: Storage
    #: The factor on a learned kernel at which this loss does best with its default penalty.
    _loss_scale = 1.0
    #: Whether the loss follows a gross outlier in y however far it leads.
    _chases_outliers = False
    #: Whether a fit with a learned kernel needs rows that it has not seen, however many it has.
    _needs_a_fold = False

    # The fitted attributes that a `Storage` sets.
    X_fit_: Rows
    support_vectors_: Rows
    support_: np.ndarray
    n_support_: np.ndarray
    dual_coef_: np.ndarray
    intercept_: float | np.ndarray
    dual_gap_: float | np.ndarray
    n_iter_: int | np.ndarray
    fit_status_: int
    shape_fit_: tuple[int, ...]
    _on_centres: bool
    _leaves: Leaves | None = None
    _ramps: Ramps | None = None
    _background: tuple[Rows | None, np.ndarray] | None
    _private_state: tuple[str, ...] = (
        "_weights",
        "_on_centres",
        "_leaves",
        "_ramps",
        "_row_hashes",
        "_background",
    )

    @abstractmethod
    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Targets: ...

    @abstractmethod
    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> Problem[Solved]:
        """Return the problem. Its kernel is fixed by now, and its rows are no table."""

    @abstractmethod
    def _settings(self) -> Settings: ...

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
        return self._run(partial(self._fit, X, y, sample_weight, Learner()), X, y, sample_weight)

    def set_params(self, **params: object) -> Self:
        """Set parameters. Those such as ``kernel__n_steps`` also reach ``kernel="learned"``."""
        kernel = params.get("kernel", self.kernel)
        if kernel_class(kernel) is LearnedKernel and any("kernel__" in name for name in params):
            params["kernel"] = LearnedKernel()
        return super().set_params(**params)

    def _fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        learner: Learner,
        progress: Progress,
    ) -> list[Warning]:
        """Take each step that costs time, and return what the user should be told."""
        earlier = copy.copy(self) if self.warm_start else None
        self._forget()
        data = self._prepare(X, y, sample_weight, learner, progress)
        problem = self._problem_with_folds(data, learner)
        start = None if earlier is None else earlier._start_for(data)
        solution = problem.solve(self._settings(), progress, start)
        rule = solution.calibrate()
        std_factor = solution.std_factor()
        self._store(solution, data.fitted(solution, rule, std_factor))
        return [*data.warnings, *solution.warnings(type(self).__name__)]

    def _run(self, steps: Steps, X: MatrixLike, y: ArrayLike, weight: ArrayLike | None) -> Self:
        """Run the steps of a fit, all or nothing, and raise the warnings that they return."""
        self._check_parameters()
        with self._all_or_nothing():
            for warning in self._track(steps, X, y, weight):
                warnings.warn(warning, stacklevel=3)
        return self

    @with_callbacks
    def _track(
        self, steps: Steps, X: MatrixLike, y: ArrayLike, weight: ArrayLike | None
    ) -> list[Warning]:
        with thread_pool(self.n_jobs), track(self, X, y, weight) as progress:
            return steps(progress)

    def _prepare(
        self,
        X: MatrixLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        learner: Learner,
        progress: Progress | None = None,
    ) -> FitData:
        """Validate the data. A table becomes numbers here, and its kernel is learned."""
        rows = self._validated(X)
        weight = check_weights(sample_weight, rows.shape[0])
        targets = self._read_targets(y, weight)
        found = (
            [*of_doubtful_classes(targets.classes, len(weight))]
            if isinstance(targets, Labels)
            else []
        )
        spec = self._basis_spec(int(np.count_nonzero(weight)), rows.shape[-1])
        kernel = self._kernel_argument()
        if not isinstance(rows, Table):
            training = TrainingSet(rows, weight, kernel.is_precomputed)
            spec.require_memory(training)
            if training.is_gram:
                check_symmetric(rows)
            if kernel.is_users_code:
                spec = replace(spec, kernel=kernel.for_input(X, rows).kernel)
            return self._constrained(FitData(spec, training, targets, warnings=found))

        if isinstance(self.kernel, TableKernel):
            read = read_with(self.kernel, rows, weight, spec)
        else:
            options = cast(LearnedKernel, kernel.resolve())
            learner = replace(learner, progress=progress or learner.progress)
            read = learner.learn(options, rows, weight, targets, spec, self._loss_scale)
        if self._chases_outliers:
            found += of_gross_targets(read.training, targets.y)
        targets = replace(targets, is_shrunk=learner.groups is not None)
        miscoded = read.training.weight != weight
        data = FitData(spec, read.training, targets, read, [*read.warnings, *found], miscoded)
        data = self._constrained(data.with_kernel_of(read))
        return self._floored(data, learner) if kernel.is_learned and not learner.pinned else data

    def _constrained(self, data: FitData) -> FitData:
        if self.monotonic_cst is None:
            return data
        table = data.table and data.table.encoded
        names = getattr(self, "feature_names_in_", np.arange(data.shape[-1])).tolist()
        found = read_constraints(self.monotonic_cst, names, data.training, data.targets, table)
        return replace(data, spec=replace(data.spec, constraints=found))

    def _floored(self, data: FitData, learner: Learner) -> FitData:
        """Return the data with its learned kernel no larger than unseen rows bear out."""
        return data

    def _problem_with_folds(self, data: FitData, learner: Learner) -> Problem[Solved]:
        """Return the problem. With a learned kernel it gets folds, fitted only when used."""
        problem = self._whole_problem(data.spec, data.training, data.targets)
        if data.table is not None and self._kernel_argument().is_learned:
            relearns = learner.relearns and is_flattered(data.table, data.targets)
            if relearns or self._needs_a_fold:
                problem.folds = self._folds(data, learner, relearns)
        return problem

    def _folds(self, data: FitData, learner: Learner, relearns: bool) -> Folds | None:
        """Return the folds of a learned kernel, or None if some fold could not be fitted."""
        read = cast(ReadTable, data.table)
        options = cast(LearnedKernel, self._kernel_argument().resolve())

        def state(share: np.ndarray) -> Problem[Solved]:
            weight = share * data.training.weight
            targets = data.targets.among(weight)
            if not relearns:
                training = replace(data.training, weight=weight)
                return self._whole_problem(data.spec, training, targets)
            own = learner.relearn(options, read, weight, targets, data.spec, self._loss_scale)
            fold = data.with_kernel_of(own)
            return self._whole_problem(fold.spec, fold.training, fold.targets)

        held = deal(read, data.targets, learner.groups, is_single=not relearns)
        return None if held is None else Folds(held, state, relearns)

    def _whole_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> Problem[Solved]:
        """Return the problem, or one around it that adds ramps or chooses the size of the fit."""
        return self._state_problem(spec, training, targets)

    def _start_for(self, data: FitData) -> Expansion | None:
        """Return this fit as a warm start, if it is an exact one that may have had these rows."""
        if (
            not self.__sklearn_is_fitted__()
            or getattr(self, "shape_fit_", data.shape) != data.shape
        ):
            return None
        expansion = self._expansion()
        return None if expansion.on_centres else expansion

    def _store(self, solution: Solved, fitted: Fitted) -> None:
        """Set the fitted attributes, computing nothing. An override first calls this."""
        drop_cache(self)
        self.kernel_ = fitted.expansion.kernel
        self._weights = fitted.expansion.weights
        self._row_hashes = fitted.row_hashes
        background = fitted.background
        self._background = None if background is None else (background.rows, background.weight)
        self._storage.store(self, solution, fitted)

    def _expansion(self) -> Expansion:
        """Return the functions as the fitted attributes hold them."""
        return self._storage.expansion(self)

    def _cache(self, budget: float) -> Cache:
        return cache_of(self, (self.cache_size, self.tol, self.max_iter), budget)

    def _functions(self, budget: float) -> Expansion:
        """Return the functions on the rows that `_queries` gives."""
        if isinstance(self.kernel_, TableKernel):
            return on_features(self._expansion(), self._cache(budget))
        return self._expansion()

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

    def _kernel_argument(self) -> KernelArgument:
        return KernelArgument(self.kernel, self.gamma, self.degree, self.coef0)

    def _basis_spec(self, n_rows: int, n_features: int) -> BasisSpec:
        """Return the space of functions for data of this size. Here it is always the exact one."""
        return BasisSpec(
            kernel=self._kernel_argument().kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            allowance=self.cache_size * MB,
            budget=budget_of(self.cache_size),
            may_take_long=self.max_iter == -1,
        )

    def _check_parameters(self) -> None:
        self._kernel_argument().check()
        if has_white_noise(self.kernel):
            self._answer_white_noise()
        check_flag("shrinking", self.shrinking)
        check_flag("warm_start", self.warm_start)
        check_positive("tol", self.tol)
        check_positive("cache_size", self.cache_size)
        if not (is_number(self.max_iter) and self.max_iter == -1):
            check_integer("max_iter", self.max_iter, 0)
        check_jobs_and_verbosity(self.n_jobs, self.verbose)

    def _answer_white_noise(self) -> None:
        raise ValueError(
            "The kernel has a WhiteKernel, which is noise on the training rows and no function of "
            "two rows. Leave it out. For ridge regression, add its noise_level to alpha."
        )

    def _queries(self, X: MatrixLike) -> Rows:
        """Check new rows. A table becomes numbers here."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not isinstance(self.kernel_, TableKernel):
            return check_rows(self, X, reset=False, objects=self._kernel_argument().is_users_code)
        encoder = self.kernel_.encoder
        table = encoder.read(check_table(self, X, reset=False, names=encoder.names))
        for warning in table.warnings():
            warnings.warn(warning, stacklevel=3)
        return table.features

    def _evaluate(
        self, queries: Rows, finish: Finish = as_is, width: int = 0, is_clear: IsClear | None = None
    ) -> np.ndarray:
        """Call `Expansion.evaluate` on `_queries`."""
        budget = budget_of(self.cache_size)
        return self._functions(budget).evaluate(
            queries, budget, self.n_jobs, finish, width, is_clear
        )

    @property
    def coef_(self) -> np.ndarray:
        """The features' weights, one row for each output of f. Linear kernel only."""
        check_is_fitted(self)
        if type(self.kernel_) is not LinearKernel or self._ramps is not None:
            raise AttributeError("coef_ needs the linear kernel, and no monotonic_cst.")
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
        state = super().__getstate__()
        if not (isinstance(self.kernel, str) and self.kernel in export_kernels()):
            return {**state, "_registered": {}}
        name = str(self.kernel)
        return {**state, "kernel": name, "_registered": {name: kernel_class(self.kernel)}}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        for name, own_class in self.__dict__.pop("_registered", {}).items():
            self.kernel = saved_name(name, own_class)
