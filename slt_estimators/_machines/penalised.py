"""What the machines that have targets share: the penalty, centres, and what a search asks."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import check_flag, check_positive, invalid_parameter, is_integer
from .._learning.learner import Learner
from .._learning.reading import ReadTable
from .._problems.bases.choice import BasisSpec, automatic_centres, leaf_rows
from .._problems.functions.contributions import contributions_of, with_base
from .._problems.functions.expansion import Expansion
from .._problems.losses.interface import Folds, Problem, Settings, SupervisedSolution
from .._problems.losses.monotone import MonotoneProblem
from .._problems.losses.sized import SizedProblem
from .._problems.rows.background import Background
from .._problems.rows.targets import Labels, Targets
from .._problems.rows.training import TrainingSet
from .._runtime.memory import MB, budget_of
from .._runtime.threads import thread_pool
from .._solvers.ridge.reduction import reduction_bytes
from .._typing import ArrayLike, MatrixLike, Seed
from ..kernels._inner_product import PolynomialKernel, SigmoidKernel
from ..kernels._learned import TableKernel
from .base import FitData, KernelMachine
from .floor import FACTORS, choose_shrinkage, leaves_doubt
from .inputs import check_targets
from .scales import Scales, target_spread
from .spec import Axis, DataShape, Loss, MachineSpec, Penalty, is_hard_margin, settled
from .storage import Fitted, one_or_many

#: ``n_centers``: a count, row indices, a name or None.
Centers = int | str | ArrayLike | None

#: The default of ``n_centers``: ``"auto"`` with a kernel that ``fit`` learns, and otherwise exact.
AUTO_IF_LEARNED = "auto_if_learned"
Solved = TypeVar("Solved", bound=SupervisedSolution)


class PenalisedMachine(KernelMachine[Solved]):
    """Minimises ``mean loss + lam * |f|^2``.

    A machine names its `_storage` and its `_penalty`, and writes `_state_problem` and `_spec`.
    """

    _penalty: Penalty
    #: Whether a learned kernel settles the penalty, so that a search stays near its default. That
    #: kernel has seen the rows that are left out, and for these machines a wider search did worse.
    _trusts_learned_scale = False
    #: Whether the solver passes over the rows many times, and so is far faster on stored features.
    _stores_features = False

    lam: float | None
    max_norm: float | None
    fit_intercept: bool
    n_centers: Centers
    random_state: Seed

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
        queries = self._queries(X)
        columns, n_columns = np.arange(queries.shape[-1]), queries.shape[-1]
        if isinstance(self.kernel_, TableKernel):
            columns, n_columns = self.kernel_.encoder.columns, len(self.kernel_.encoder.names)
        budget = budget_of(self.cache_size)
        with thread_pool(self.n_jobs):
            functions = self._functions(budget)
            usual = self._usual_rows(functions)
            shares = contributions_of(functions, queries, usual, columns, n_columns, budget)
        n, _, n_outputs = shares.shape
        shares, total = self._explained(shares.reshape(-1, n_outputs), self._evaluate(queries))
        return with_base(shares.reshape(n, n_columns, -1), total)

    def _usual_rows(self, functions: Expansion) -> Background:
        """Return the background as features. An older file has only the rows of its functions."""
        rows, weight = self._background or (None, np.ones(len(functions.coef)))
        if rows is not None and isinstance(self.kernel_, TableKernel):
            rows = self.kernel_.encoder.transform(rows)
        return Background(rows, weight)

    def _explained(self, shares: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return shares of f, and f itself, in the units of the answer that is explained."""
        return shares, f

    def _mean(self, f: np.ndarray) -> np.ndarray:
        """Return a regressor's predictions. ONNX export calls this on its own kind of array."""
        return f

    def _basis_spec(self, n_rows: int, n_features: int) -> BasisSpec:
        """Here ``n_centers="auto"`` is worked out."""
        asked = self._centres_asked
        is_automatic = isinstance(asked, str)
        spec = replace(
            super()._basis_spec(n_rows, n_features),
            has_intercept=self.fit_intercept,
            n_centers=None if is_automatic else asked,
            random_state=self.random_state,
        )
        if not is_automatic:
            return spec
        kernel = self._kernel_argument()
        if kernel.is_precomputed or kernel.is_linear_in_few(n_features):
            return spec
        is_dense = self._storage.is_dense
        count = automatic_centres(n_rows, spec.allowance, is_dense, self._stores_features)
        if is_dense or count is None:
            size = leaf_rows(n_rows, spec.allowance, is_rough=kernel.reads_tables)
            return replace(spec, n_centers=count, leaf_rows=size)
        return replace(spec, n_centers=count, may_sample=True)

    def _floored(self, data: FitData, learner: Learner) -> FitData:
        read, targets = cast(ReadTable, data.table), data.targets
        if not leaves_doubt(read, targets) or not (folds := self._folds(data, learner, True)):
            return data
        losses = np.zeros((len(FACTORS), data.training.n))
        for share in folds.held:  # one at a time, so that only one fold's problem is in memory
            single = Folds(share[None], folds.state, relearns=True, keeps_problems=True)
            for of_factor, factor in zip(losses, FACTORS, strict=True):
                # A factor on the kernel is one on C. The kernel must suit every C, so C is 1.
                settings = Settings(factor**self._penalty.sign, None, None, self.tol, self.max_iter)
                (fold,) = single.fit(settings)
                own = self._losses_at(cast(Solved, fold.solution), targets, fold.rows)
                of_factor[fold.rows] += fold.share * own
        read = read.shrunk(choose_shrinkage(losses, read, targets))
        return data.with_kernel_of(read)

    def _losses_at(self, solution: Solved, targets: Targets, rows: np.ndarray) -> np.ndarray:
        """Return the loss of some rows, by which they judge a fit that has not seen them."""
        y = targets.classes[targets.y] if isinstance(targets, Labels) else targets.y
        y = y.reshape(len(y), -1)
        loss = self._spec().loss
        losses = loss.per_row(y[rows], solution.predictions_at(rows).reshape(len(rows), -1))
        baselines = loss.baseline(y, solution.problem.training.weight)
        return (losses / np.where(baselines > 0, baselines, np.inf)).mean(axis=1)

    def _whole_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> Problem[Solved]:
        if spec.constraints is not None:
            return MonotoneProblem(self._state_problem, spec, training, targets, spec.constraints)
        if not spec.may_sample:
            return self._state_problem(spec, training, targets)
        return SizedProblem(self._state_problem, self._spec().loss.per_row, spec, training, targets)

    @property
    def _centres_asked(self) -> Centers:
        """``n_centers``, with the default worked out."""
        if isinstance(self.n_centers, str) and self.n_centers == AUTO_IF_LEARNED:
            return "auto" if self._kernel_argument().is_learned else None
        return self.n_centers

    @property
    def _is_automatic(self) -> bool:
        return isinstance(self._centres_asked, str)

    def _is_exact_on(self, shape: DataShape) -> bool:
        return self._basis_spec(shape.n_rows, shape.n_features).n_centers is None

    def _settings(self) -> Settings:
        return Settings(
            self._strength,
            self.lam,
            self.max_norm,
            self.tol,
            self.max_iter,
            shrinking=self.shrinking,
        )

    @property
    def _strength(self) -> float | np.ndarray:
        """The value of C or alpha."""
        return getattr(self, self._penalty.name)

    def _usual_spec(self, loss: Loss) -> MachineSpec:
        """Return what every machine offers: its axes, its path of penalties, and leave-one-out."""
        spec = MachineSpec(loss, self._axes, self._penalty.path)
        if self.monotonic_cst is not None and not self._kernel_argument().is_learned:
            return spec  # only folds fit the ramps again, as those of a learned kernel do
        if self._storage.is_dense:
            return replace(spec, leave_one_out="loo", suits_leave_one_out=self._leave_one_out_fits)
        return replace(spec, leave_one_out="span", suits_leave_one_out=self._suits_spans)

    def _axes(self, scales: Scales) -> list[Axis]:
        kernel = self._kernel_argument()
        axis = self._penalty.axis(scales)
        if kernel.is_learned and scales.are_rows_related:
            return [replace(axis, centre=0, first_offsets=(-6, -4, -2, 0, 2, 4, 6), sweep=())]
        is_settled = kernel.is_learned and self._trusts_learned_scale
        return [settled(axis)] if is_settled else [*kernel.axes(scales), axis]

    def _suits_spans(self, shape: DataShape) -> bool:
        """Whether spans can stand in for an SVM's leave-one-out.

        Free support vectors soon span a low-rank kernel's features, and every span is then 0. For a
        regressor, spans also miss how wildly a polynomial swings at a row that is left out.
        """
        kernel = self._kernel_argument()
        has_full_rank = kernel.dimension(shape.n_features) >= shape.n_rows
        swings = kernel.kind is PolynomialKernel and is_regressor(self)
        return (
            has_full_rank
            and self._is_exact_on(shape)
            and not (swings or kernel.kind is SigmoidKernel)
        )

    def _leave_one_out_fits(self, shape: DataShape) -> bool:
        has_features = self._kernel_argument().has_few_features(shape.n_rows, shape.n_features)
        if has_features or not self._is_exact_on(shape):
            return True
        return reduction_bytes(shape.n_rows) <= self.cache_size * MB

    def _store(self, solution: Solved, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        objective = solution.objective
        self.lam_ = one_or_many(objective.lam)
        self.rkhs_norm_ = one_or_many(objective.norm)
        self.empirical_risk_ = one_or_many(objective.empirical_risk)
        self.objective_ = one_or_many(objective.value)

    def _check_parameters(self) -> None:
        self._penalty.check(self._strength)
        super()._check_parameters()
        check_flag("fit_intercept", self.fit_intercept)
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
        if isinstance(self.n_centers, str) and self.n_centers in ("auto", AUTO_IF_LEARNED):
            return
        rows = np.asarray(self.n_centers)
        if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
            expected = f"None, 'auto', {AUTO_IF_LEARNED!r}, a positive integer or row indices"
            raise invalid_parameter("n_centers", self.n_centers, expected)

    def _replacements_of_penalty(self) -> dict[str, object]:
        given = {"lam": self.lam, "max_norm": self.max_norm}
        return {name: value for name, value in given.items() if value is not None}

    def _check_penalty(self) -> None:
        given = self._replacements_of_penalty()
        for name, value in given.items():
            check_positive(name, value)
        if given and np.any(np.asarray(self._strength) != 1):
            given[self._penalty.name] = self._strength
        if self.max_norm is not None and self.monotonic_cst is not None:
            raise ValueError(f"monotonic_cst does not support max_norm. Set {self._penalty.name}.")
        if len(given) > 1:
            raise ValueError(
                f"Set only one of lam, max_norm and {self._penalty.name}; got {given}."
            )

    def _common_facts(self) -> dict[str, Fact]:
        """Return `MachineSpec.facts` for the parameters that every machine has."""
        of_problem = (self._penalty.name, "lam", "max_norm", "n_centers", "fit_intercept")
        of_solver = ("tol", "max_iter", "shrinking", "warm_start", "random_state")
        harmless = (*of_problem, *of_solver, "monotonic_cst", "cache_size", "n_jobs", "verbose")
        facts = dict.fromkeys(harmless, HARMLESS) | self._kernel_argument().facts(self.kernel_)
        for name, value in (("max_norm", self.max_norm), ("n_centers", self.n_centers_)):
            if value is not None:
                facts[name] = Fact(Case.NOT_REBUILT_BY_SUPPORT, f"{name} depends on all the rows")
        if is_hard_margin(self._strength):
            reason = "C=inf stands for a finite C that depends on all the rows"
            facts["C"] = Fact(Case.NOT_REBUILT_BY_SUPPORT, reason)
        if self.monotonic_cst is not None:
            facts["monotonic_cst"] = Fact(Case.UNLISTED, "with ramps, f is not one kernel function")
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
