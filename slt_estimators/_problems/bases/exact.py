"""The kernel functions of all the training rows, which hold the exact minimiser."""

from __future__ import annotations

import numpy as np

from ..._gram import blocks
from ..._gram.compiled import bind
from ..._gram.evaluators import KernelEvaluator, Prepared
from ..._gram.features import Features, linear_features
from ..._gram.matrix import Gram, StoredGram, open_gram
from ..._lazy import cached_property
from ..._native.operands import PANEL, RowSource, routed_product
from ..._runtime import costs
from ..._runtime.memory import KEPT_SHARE, MAIN_SHARE, WORKING_SHARE, rows_per_block
from ..._runtime.threads import pool_size
from ..._solvers.ridge.interface import Posterior, RidgeSolver
from ..._solvers.ridge.moments import gather_moments
from ..._solvers.ridge.on_features import FeatureSolver
from ..._solvers.ridge.on_gram import GramSolver
from ..._solvers.stopping import Report
from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.enclosing_ball import squared_radius
from ..._solvers.svm.operator import KernelOperator
from ..._typing import Rows
from ...kernels._base import Kernel, is_builtin
from ...kernels._radial import DistanceKernel
from ...kernels._rows import as_rows, dense, take_rows
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet, row_blocks
from .interface import Basis, Functions, SavedSystem

#: The bytes that a small problem holds for each entry of its Gram matrix: 8 for the entry, and a
#: quarter more for a copy of the rows that can still move.
_SMALL_PROBLEM_BYTES = 10


class ExactBasis(Basis):
    """Computes the kernel from the rows' features.

    With an intercept, a linear kernel's origin moves to the rows' mean, which keeps more digits.
    """

    def __init__(
        self,
        kernel: Kernel,
        training: TrainingSet,
        index: np.ndarray,
        budget: float,
        has_intercept: bool,
    ) -> None:
        self.kernel = kernel
        self.training = training
        self.index = index
        self.budget = budget
        self.has_intercept = has_intercept
        self._stored: RowSource | None = None

    def vectors(self, index: np.ndarray) -> Rows:
        """Return the copy of some of the caller's rows that a fitted model keeps."""
        X = self.training.X
        rows = take_rows(X, index)
        return rows if X.dtype == object else as_rows(rows)

    def bind(self, index: np.ndarray, may_shift: bool = False) -> tuple[KernelEvaluator, Prepared]:
        """Return an evaluator, and some of the caller's rows for either side of a Gram matrix."""
        return bind(self.kernel, self.vectors(index), may_shift)

    @cached_property
    def _bound(self) -> tuple[KernelEvaluator, Prepared]:
        return self.bind(self.index, may_shift=self.has_intercept)

    @property
    def evaluator(self) -> KernelEvaluator:
        return self._bound[0]

    @property
    def points(self) -> Prepared:
        return self._bound[1]

    @cached_property
    def diagonal(self) -> np.ndarray:
        if isinstance(self.kernel, DistanceKernel) and is_builtin(self.kernel):
            return np.ones(self.training.n)
        everyone = np.arange(self.training.n)
        parts = row_blocks(self.training.X, self.training.n)
        return np.concatenate([Gram(*self.bind(everyone[part]), 0).diagonal for part in parts])

    @cached_property
    def enclosing_radius(self) -> float:
        return squared_radius(open_gram(*self.bind(self.index), self.budget / 2)) ** 0.5

    def reading_order(self, batch: DualBatch) -> np.ndarray | slice:
        return slice(None)

    def in_callers_order(self, batch: DualBatch) -> np.ndarray:
        problem = batch.per_entry(np.arange(len(batch)))
        return (problem * self.training.n + self.index[batch.rows]).argsort()

    def _points_of(self, rows: np.ndarray) -> Prepared:
        return self.points if len(rows) == len(self.points) else self.points[rows]

    @cached_property
    def _own_source(self) -> RowSource | None:
        return self.evaluator.row_source(self.points)

    def _store_whole_gram(self) -> RowSource:
        if self._stored is None:
            gram = Gram(self.evaluator, self.points, self.budget)
            everyone = np.arange(gram.n)
            self._stored = RowSource(everyone, gram.diagonal, gram.square(everyone))
        return self._stored

    def store(self, least_cost: float) -> bool:
        """A linear kernel's origin moves with the rows, and so is not the same for a borrower."""
        fits = 8 * len(self.index) ** 2 <= KEPT_SHARE * self.budget
        is_costly = self.evaluator.cost > least_cost
        if fits and is_costly and not self.evaluator.linear:
            self._store_whole_gram()
        return self._stored is not None

    def borrow(self, lender: Basis, positions: np.ndarray) -> None:
        assert isinstance(lender, ExactBasis)
        self._stored = lender._store_whole_gram()._replace(positions=positions)

    def row_source(self, sizes: np.ndarray) -> RowSource | None:
        largest = max(sizes.tolist())
        n_bytes = min(pool_size(), len(sizes)) * _SMALL_PROBLEM_BYTES * (largest + PANEL) ** 2
        most_rows = costs.SMALL_PROBLEM_ROWS if self._stored is None else costs.STORED_PROBLEM_ROWS
        if largest > most_rows or n_bytes > MAIN_SHARE * self.budget:
            return None
        if self._stored or self._is_worth_storing(len(sizes), largest):
            return self._store_whole_gram()
        return self._own_source

    def _is_worth_storing(self, n_problems: int, largest: int) -> bool:
        """Whether small problems had best share the whole Gram matrix."""
        n = len(self.index)
        if 8 * n * n > KEPT_SHARE * self.budget:
            return False
        if self._own_source is not None:
            return largest < costs.TINY_PROBLEM_ROWS
        is_shared = n_problems > 1 and self.evaluator.parallel
        by_width = costs.WIDE_ROWS_PER_FEATURE * self.evaluator.n_features
        are_few = largest <= max(costs.WHOLE_GRAM_ROWS, by_width)
        return is_shared or self.evaluator.prefers_tall_blocks or are_few

    def operator(self, rows: np.ndarray, budget: float, reused: bool) -> KernelOperator:
        n = len(self.index)
        is_small = n <= costs.WHOLE_GRAM_ROWS and 8 * n * n <= KEPT_SHARE * budget
        source = self._store_whole_gram() if is_small else self._stored or self._own_source
        features = None
        if self.evaluator.linear:
            features = linear_features(self.evaluator, self._points_of(rows), budget)
        if source is not None and source.matrix is not None:
            rest = MAIN_SHARE * budget
            return KernelOperator(StoredGram(self.evaluator, source, rows, rest), features)
        return KernelOperator(
            open_gram(self.evaluator, self._points_of(rows), budget, reused), features
        )

    def operator_bytes(self, n_rows: np.ndarray) -> np.ndarray:
        return 8.0 * n_rows**2

    def gram_of(self, rows: np.ndarray) -> np.ndarray:
        return blocks.symmetric_block(*self.bind(self.index[rows]))

    def outputs_at(
        self, rows: np.ndarray, expansion: Expansion, support: np.ndarray
    ) -> np.ndarray | None:
        """The rows are prepared already. But a linear kernel's have another origin."""
        # A vote with probabilities holds about sixteen numbers for each output.
        if self.evaluator.linear or len(rows) > rows_per_block(
            16 * len(expansion.intercept), self.budget
        ):
            return None
        between = self.evaluator, self.points[rows], self.points[support]
        return blocks.product(*between, expansion.coef, expansion.routing) + expansion.intercept

    def coordinates(self) -> Gram | Features:
        features = linear_features(self.evaluator, self.points, self.budget)
        if features is not None and features.dim < features.n:
            return features
        return Gram(self.evaluator, self.points, self.budget)

    def ridge_solver(
        self, Y: np.ndarray, weight: np.ndarray, least_alpha: float, report: Report
    ) -> RidgeSolver:
        coordinates = self.coordinates()
        if isinstance(coordinates, Gram):
            return GramSolver(coordinates, Y, weight, self.has_intercept)
        moments = gather_moments(coordinates, Y, weight, report)
        return FeatureSolver(coordinates, Y, weight, moments, self.has_intercept)

    def posterior(self, solver: RidgeSolver, alpha: float) -> Posterior:
        shift = self.evaluator.shift if self.evaluator.linear else None
        if isinstance(solver, FeatureSolver):
            return solver.posterior(alpha, self.diagonal, 0.0 if shift is None else shift)
        assert isinstance(solver, GramSolver)
        if shift is None:
            return solver.posterior(alpha)
        unshifted = Gram(*self.bind(self.index), self.budget)
        no_targets = np.zeros((unshifted.n, 1))
        return GramSolver(unshifted, no_targets, solver.weight, self.has_intercept).posterior(alpha)

    def saved_system(self, solver: RidgeSolver) -> SavedSystem:
        return {"sample_weight": self.training.weight}

    def feature_weights(self, coef: Rows) -> np.ndarray:
        return dense(coef.T @ self.evaluator.features(self.points)).T

    def expansion(self, functions: Functions, intercept: np.ndarray) -> Expansion:
        support, coef, routing = functions.on_rows()
        vectors = self.vectors(support)
        weights = None
        if self.evaluator.linear:
            n_features = self.evaluator.features(self.points).shape[1]
            if (
                8 * n_features * len(intercept) <= WORKING_SHARE * self.budget
                or len(intercept) == 1
            ):
                weights = functions.on_features()
        if self.evaluator.linear and (shift := self.evaluator.shift) is not None:
            if weights is None:
                along_shift = self.evaluator.features(self.evaluator.prepare(vectors)) @ shift
                moved = routed_product(along_shift[None], coef, routing)[0]
            else:
                moved = shift @ weights
            intercept = intercept - moved
        return Expansion(self.kernel, support, vectors, coef, intercept, weights, routing)


class PrecomputedBasis(ExactBasis):
    """Looks the kernel up in the caller's Gram matrix. A row is known by its index alone."""

    def vectors(self, index: np.ndarray) -> Rows:
        return np.empty((0, 0))

    def bind(self, index: np.ndarray, may_shift: bool = False) -> tuple[KernelEvaluator, Prepared]:
        evaluator, _ = bind(self.kernel, index)
        return evaluator, evaluator.prepare(self.training.X, index)

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.training.X.diagonal().astype(float)

    def reading_order(self, batch: DualBatch) -> np.ndarray:
        return self.in_callers_order(batch)

    def _points_of(self, rows: np.ndarray) -> Prepared:
        return self.points[rows]
