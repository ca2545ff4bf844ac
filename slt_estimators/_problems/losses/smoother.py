"""A fitted network as a linear smoother: its basis functions, and its predictive spread.

A fitted model holds no factor of its Gram matrix. A smoother computes one, and keeps the last.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._gram import blocks
from ..._gram.evaluators import KernelEvaluator
from ..._gram.matrix import Gram
from ..._runtime.linalg import solve_factored
from ..._runtime.memory import require_result, rows_per_block
from ..._runtime.threads import slices
from ..._solvers.ridge.inverses import Inverse
from ..._solvers.ridge.on_features import FeatureSolver, NormalEquations
from ..._solvers.ridge.on_gram import GramSolver
from ..._solvers.stopping import Stopping, silent
from ..._typing import Rows
from ...kernels._rows import dense
from ..bases.centres import restore_centres
from ..bases.exact import ExactBasis
from ..bases.interface import SavedSystem
from ..functions.expansion import Expansion
from ..rows.training import TrainingSet

#: The results for each chunk of queries, after its rows.
Chunks = Iterator[tuple[slice, np.ndarray]]
#: A factorised system. It takes queries, their chunks, and whether variances are wanted.
_Prepared = Callable[[Rows, list[slice], bool], Chunks]

#: The work on a chunk of queries holds this many arrays, each with a number for every query and
#: training row.
_ARRAYS_PER_CHUNK = 8
#: Stands in for an alpha of 0, by which variances are divided.
_LEAST_ALPHA = 1e-100


class Smoother(ABC):
    """The system of a fitted network, set up again.

    Attributes
    ----------
    n_rows, total_weight
        Of the training rows that had weight.
    n_bytes : float
        About the most that it holds between calls.
    """

    system: SavedSystem
    n_rows: int
    total_weight: float
    n_bytes: float

    @staticmethod
    def of(
        expansion: Expansion, system: SavedSystem, budget: float, stopping: Stopping
    ) -> Smoother:
        if expansion.on_centres:
            return _OnCentres(expansion, system, budget)
        return _Exact(expansion, system, budget, stopping)

    @abstractmethod
    def basis_functions(self, X: Rows) -> np.ndarray:
        """Return the weight of each training target in each prediction: (n_queries, n_train)."""

    @abstractmethod
    def _variances(self, X: Rows, alpha: float) -> Chunks:
        """Yield the variance of f at each query, for a prior of amplitude 1."""

    def predictive_std(self, X: Rows, objective: float | np.ndarray) -> np.ndarray:
        """Return ``sqrt(s2 (var f(x) + alpha))``, with s2 the amplitude of greatest likelihood."""
        alphas = self.system["alpha"]
        over_noise = np.empty((X.shape[0], len(alphas)))
        for alpha in np.unique(alphas):
            floored = max(alpha, _LEAST_ALPHA)
            for part, variance in self._variances(X, floored):
                over_noise[part, alphas == alpha] = (variance.clip(0) + floored)[:, None] / floored
        n_effective = max(self.total_weight, self.n_rows) - self.system["intercept"]
        noise = objective * self.total_weight / max(n_effective, 1)
        return np.sqrt(noise * over_noise)


class _Exact(Smoother):
    def __init__(
        self, expansion: Expansion, system: SavedSystem, budget: float, stopping: Stopping
    ) -> None:
        training = TrainingSet(expansion.vectors, system["sample_weight"])
        rows = np.flatnonzero(training.weight)
        self.system = system
        self.n_rows = len(rows)
        self.total_weight = training.total_weight
        self._stopping = stopping
        self._weight = training.weight[rows]
        self._basis = ExactBasis(expansion.kernel, training, rows, budget, system["intercept"])
        self.n_bytes = min(8.0 * self.n_rows**2, budget)
        self._kept: dict[float, _Prepared] = {}

    def basis_functions(self, X: Rows) -> np.ndarray:
        alphas = np.unique(self.system["alpha"])
        if len(alphas) > 1:
            raise ValueError("The targets have different alphas, and so different basis functions.")
        shape = (X.shape[0], self._basis.training.n)
        require_result(8 * shape[0] * shape[1], "basis_functions(X)", "Pass fewer rows at a time.")
        result = np.zeros(shape)
        for part, weights in self._chunks(X, alphas[0], wants_variances=False):
            result[part, self._basis.index] = weights
        return result

    def _variances(self, X: Rows, alpha: float) -> Chunks:
        return self._chunks(X, alpha, wants_variances=True)

    def _chunks(self, X: Rows, alpha: float, wants_variances: bool) -> Chunks:
        row_size = _ARRAYS_PER_CHUNK * self.n_rows
        parts = slices(X.shape[0], rows_per_block(row_size, self._basis.budget))
        if (prepared := self._kept.get(alpha)) is None:
            self._kept = {}  # frees another alpha's factor first
            prepared = self._prepare(alpha)
            self._kept = {alpha: prepared}
        return prepared(X, parts, wants_variances)

    def _prepare(self, alpha: float) -> _Prepared:
        no_targets = np.zeros((self.n_rows, 1))
        solver = self._basis.ridge_solver(no_targets, self._weight, alpha, silent)
        evaluator = self._basis.evaluator
        if isinstance(solver, FeatureSolver):
            return partial(_by_features, evaluator, solver, solver.equations.factor(alpha), alpha)
        assert isinstance(solver, GramSolver)
        inverse = solver.inverse(alpha, self._stopping, self.system["indefinite"])
        u = inverse.solve(np.ones((self.n_rows, 1))).x[:, 0] if solver.has_intercept else None
        return partial(_by_gram, solver.system.gram, inverse, u)


def _by_features(
    evaluator: KernelEvaluator,
    solver: FeatureSolver,
    factor: np.ndarray,
    alpha: float,
    X: Rows,
    parts: list[slice],
    variances: bool,
) -> Chunks:
    equations = solver.equations
    for part in parts:
        block = dense(evaluator.features(evaluator.prepare(X[part])))
        if variances:
            yield part, alpha * equations.leverage(factor, block)
        else:
            slopes = solve_factored(factor, (block - equations.origin).T)
            hat = solver.features.values(slopes) - equations.origin @ slopes
            yield part, (hat + equations.intercept_leverage).T * solver.weight


def _by_gram(
    gram: Gram, inverse: Inverse, u: np.ndarray | None, X: Rows, parts: list[slice], variances: bool
) -> Chunks:
    """With ``k = K(rows, x)``, the targets' weights in f(x) are ``P k + u / sum(u)``.

    P and u are as in `GramSolver`, and u is None without an intercept.
    """
    for part in parts:
        chunk = gram.evaluator.prepare(X[part])
        k = blocks.block(gram.evaluator, gram.points, chunk)
        if variances:
            of_intercept = 0.0 if u is None else (1 - u @ k) ** 2 / u.sum()
            yield part, gram.evaluator.diagonal(chunk) - inverse.quadratic(k) + of_intercept
        else:
            weights = inverse.solve(k).x
            of_intercept = 0.0 if u is None else np.outer(u, (1 - weights.sum(axis=0)) / u.sum())
            yield part, (weights + of_intercept).T


class _OnCentres(Smoother):
    def __init__(self, expansion: Expansion, system: SavedSystem, budget: float) -> None:
        self._centres, moments = restore_centres(expansion, system)
        self.system = system
        self.n_rows = moments.n_rows
        self.total_weight = moments.weight
        self._equations = NormalEquations(moments, system["intercept"])
        self._budget = budget
        self.n_bytes = 2.0 * moments.xx.nbytes
        self._kept: dict[float, np.ndarray] = {}

    def basis_functions(self, X: Rows) -> np.ndarray:
        raise ValueError("basis_functions needs the training rows, which n_centers does not keep.")

    def _variances(self, X: Rows, alpha: float) -> Chunks:
        """What the centres do not span keeps its prior variance, which grows far from them."""
        features = self._centres.features(X, np.arange(X.shape[0]), self._budget)
        if (factor := self._kept.get(alpha)) is None:
            factor = self._equations.factor(alpha)
            self._kept = {alpha: factor}
        for part, block in features.stream():
            prior = features.evaluator.diagonal(features.evaluator.prepare(X[part]))
            unspanned = prior - np.einsum("ij,ij->i", block, block)
            yield part, alpha * self._equations.leverage(factor, block) + unspanned
