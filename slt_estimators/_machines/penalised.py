"""What the machines that have targets share: the penalty, centres, and the steps of a fit."""

from __future__ import annotations

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import TypeVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import check_flag, check_positive, invalid_parameter, is_integer
from .._learning.learner import Learner
from .._problems.bases.automatic import AutomaticSize
from .._problems.bases.choice import BasisSpec
from .._problems.functions.contributions import contributions_of
from .._problems.functions.expansion import Expansion
from .._problems.losses.interface import Problem, Settings, SupervisedSolution
from .._problems.rows.targets import Targets
from .._problems.rows.training import TrainingSet
from .._progress import Progress
from .._runtime.memory import MB, budget_of
from .._runtime.threads import thread_pool
from .._tables.table import Table
from .._typing import ArrayLike, MatrixLike, Seed
from ..kernels._learned import LearnedKernel, TableKernel
from .base import KernelMachine, one_or_many
from .inputs import check_targets, check_weights
from .scales import target_spread
from .spec import DataShape, MachineSpec

#: ``n_centers``: a count, row indices, ``"auto"`` or None.
Centers = int | str | ArrayLike | None
Solved = TypeVar("Solved", bound=SupervisedSolution)


class PenalisedMachine(KernelMachine[Solved]):
    """Minimises ``mean loss + lam * |f|^2``.

    A machine writes `_read_targets`, `_state_problem`, `_store`, `_expansion` and `_spec`.
    """

    #: The parameter that ``lam`` and ``max_norm`` replace.
    _penalty: str
    #: The factor on a learned kernel at which this loss does best with its default penalty.
    _loss_scale = 1.0

    lam: float | None
    max_norm: float | None
    fit_intercept: bool
    n_centers: Centers
    warm_start: bool
    random_state: Seed

    @abstractmethod
    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> Problem[Solved]:
        """Return the problem. Its kernel is fixed by now."""

    @abstractmethod
    def _spec(self) -> MachineSpec:
        """Return what this machine offers to a search."""

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Targets:
        return Targets(check_targets(self, y, len(weight)))

    def _target_scale(self, targets: Targets, weight: np.ndarray) -> float:
        """Return `Scales.target`."""
        return target_spread(targets.y, weight)

    def contributions(self, X: MatrixLike) -> np.ndarray:
        """Return how much each column moves the answer for each row. See :doc:`/explaining`.

        Returns
        -------
        ndarray of shape (n_samples, n_features + 1), with a third axis for several outputs
            The last column is the base. A row sums to a classifier's ``decision_function``, or to
            a regressor's prediction before any link.
        """
        queries = self._tidy(self._queries(X))
        with thread_pool(self.n_jobs):
            shares = contributions_of(self._expansion(), queries, budget_of(self.cache_size))
        n, n_columns, n_outputs = shares.shape
        shares, total = self._explained(shares.reshape(-1, n_outputs), self._evaluate(queries))
        shares = shares.reshape(n, n_columns, -1)
        base = total.reshape(n, 1, -1) - shares.sum(axis=1, keepdims=True)
        found = np.concatenate([shares, base], axis=1)
        return found[:, :, 0] if found.shape[2] == 1 else found

    def _explained(self, shares: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return shares of f, and f itself, in the units of the answer that is explained."""
        return shares, f

    def _mean(self, f: np.ndarray) -> np.ndarray:
        """Return a regressor's predictions. ONNX export calls this on its own kind of array."""
        return f

    def _solve(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, progress: Progress
    ) -> Solved:
        earlier = copy.copy(self) if self.warm_start and self.__sklearn_is_fitted__() else None
        self._forget()
        problem = self._make_problem(X, y, sample_weight, Learner(progress))
        start = None if earlier is None else earlier._start_for(problem)
        return problem.solve(self._settings(), progress, start)

    def _make_problem(
        self, X: MatrixLike, y: ArrayLike | None, sample_weight: ArrayLike | None, learner: Learner
    ) -> Problem[Solved]:
        return self._state_problem(*self._prepare(X, y, sample_weight, learner))

    def _prepare(
        self, X: MatrixLike, y: ArrayLike | None, sample_weight: ArrayLike | None, learner: Learner
    ) -> tuple[BasisSpec, TrainingSet, Targets]:
        """Validate the data, which sets ``n_features_in_``, and learn the kernel if it is to be."""
        rows = self._validated(X)
        weight = check_weights(sample_weight, rows.shape[0])
        targets = self._read_targets(y, weight)
        spec = self._sized_basis_spec(int(np.count_nonzero(weight)), rows.shape[-1])
        if self._kernel_argument().is_learned:
            options = self._kernel_argument().resolve()
            assert isinstance(options, LearnedKernel) and isinstance(rows, Table)
            training, kernel = learner.learn(options, rows, weight, targets, spec, self._loss_scale)
            spec = replace(spec, kernel=kernel)
        else:
            training = self._training_set(rows, weight)
            spec = self._fitted_to(spec, X, training)
        return spec, training, targets

    def _basis_spec(self) -> BasisSpec:
        return replace(
            super()._basis_spec(),
            has_intercept=self.fit_intercept,
            n_centers=None if self._is_automatic else self.n_centers,
            random_state=self.random_state,
        )

    @property
    def _is_automatic(self) -> bool:
        return isinstance(self.n_centers, str)

    def _automatic_size(self) -> AutomaticSize:
        return AutomaticSize(self.cache_size * MB)

    def _sized_basis_spec(self, n_rows: int, n_features: int) -> BasisSpec:
        """Return the space for so many rows, with ``n_centers="auto"`` worked out."""
        spec = self._basis_spec()
        kernel = self._kernel_argument()
        if not self._is_automatic or kernel.is_precomputed or kernel.is_linear_in_few(n_features):
            return spec
        size = self._automatic_size()
        return replace(spec, n_centers=size.n_centres(n_rows), has_leaves=size.is_dense)

    def _is_exact_on(self, shape: DataShape) -> bool:
        return self._sized_basis_spec(shape.n_rows, shape.n_features).n_centers is None

    def _settings(self) -> Settings:
        penalty = getattr(self, self._penalty)
        return Settings(penalty, self.lam, self.max_norm, self.tol, self.max_iter)

    def _start_for(self, problem: Problem[Solved]) -> Expansion | None:
        """Return this fit as a warm start, if it can be one for the problem."""
        return None

    @abstractmethod
    def _store(self, solution: Solved) -> None:
        super()._store(solution)
        objective = solution.objective
        self.lam_ = one_or_many(objective.lam)
        self.rkhs_norm_ = one_or_many(objective.norm)
        self.empirical_risk_ = one_or_many(objective.empirical_risk)
        self.objective_ = one_or_many(objective.value)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", self.warm_start)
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
        if self._is_automatic and self.n_centers == "auto":
            return
        rows = np.asarray(self.n_centers)
        if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
            expected = "None, 'auto', a positive integer or row indices"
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

    def _common_facts(self) -> dict[str, Fact]:
        """Return `MachineSpec.facts` for the parameters that every machine has."""
        harmless = (
            *(self._penalty, "lam", "max_norm", "n_centers", "fit_intercept", "tol", "max_iter"),
            *("cache_size", "n_jobs", "warm_start", "random_state", "verbose"),
        )
        facts = dict.fromkeys(harmless, HARMLESS) | self._kernel_argument().facts(self.kernel_)
        for name, value in (("max_norm", self.max_norm), ("n_centers", self.n_centers_)):
            if value is not None:
                facts[name] = Fact(Case.NOT_REBUILT_BY_SUPPORT, f"{name} depends on all the rows")
        if self.n_leaves_:
            facts["n_centers"] = Fact(Case.UNLISTED, "with leaves, f is not one kernel function")
        return facts

    @property
    def n_centers_(self) -> int | None:
        """The number of centres, or None if the fit is exact."""
        check_is_fitted(self)
        expansion = self._expansion()
        return len(expansion.support) if expansion.on_centres else None

    @property
    def n_leaves_(self) -> int:
        """The number of leaves that ``n_centers="auto"`` fitted after its centres."""
        check_is_fitted(self)
        return len(self._expansion().leaves or ())

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in how f varies. They sum to 1. With a learned kernel only."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, TableKernel):
            raise AttributeError("feature_importances_ is only available with kernel='learned'.")
        return self.kernel_.importances.copy()
