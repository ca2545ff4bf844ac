"""Ways to apply the inverse of ``Z = K + alpha diag(1 / weight)``, and the choice among them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._gram import blocks
from .._gram.linalg import add_outer, cholesky, inverse_diagonal, multiply, solve_factored
from .._gram.memory import require
from .._gram.source import Gram
from .._gram.threads import slices
from .._lazy import cached_property
from .conjugate import LinearSolution, Operator, conjugate_gradients
from .dual import Stopping
from .pivoted import LowRank, pivoted_cholesky
from .shifts import Band, Shifted, Spectrum, reduce_matrix, reduction_bytes

_MOST_ITERATIONS = 2000


class Inverse(ABC):
    @abstractmethod
    def solve(self, B: np.ndarray) -> LinearSolution:
        """Solve ``Z X = B`` for a matrix B."""

    def diagonal(self) -> np.ndarray:
        """Return the diagonal of the inverse. Only the direct methods can."""
        raise NotImplementedError


@dataclass(frozen=True)
class Factored(Inverse):
    factor: np.ndarray

    def solve(self, B: np.ndarray) -> LinearSolution:
        return LinearSolution(solve_factored(self.factor, B))

    def diagonal(self) -> np.ndarray:
        return inverse_diagonal(self.factor)


@dataclass(frozen=True)
class _Reduced(Inverse):
    """``Z^-1 = S Q (T + alpha I)^-1 Q' S``, for ``S K S = Q T Q'`` and the weights in ``S^2``."""

    basis: np.ndarray
    shifted: Shifted
    root: np.ndarray

    def solve(self, B: np.ndarray) -> LinearSolution:
        rotated = self.shifted.solve(multiply(self.basis.T, self.root[:, None] * B))
        return LinearSolution(self.root[:, None] * multiply(self.basis, rotated))

    def diagonal(self) -> np.ndarray:
        return self.root**2 * self.shifted.quadratic(self.basis)


@dataclass(frozen=True)
class _Iterative(Inverse):
    """Conjugate gradients on ``S Z S``, so that the residual counts each row by its weight."""

    gram: Gram
    ridge: np.ndarray
    root: np.ndarray
    precondition: Operator
    stopping: Stopping

    def solve(self, B: np.ndarray) -> LinearSolution:
        root, gram = self.root[:, None], self.gram

        def times(X: np.ndarray) -> np.ndarray:
            X = root * X
            product = blocks.symmetric_product(gram.evaluator, gram.points, X)
            return root * (product + self.ridge[:, None] * X)

        found = conjugate_gradients(
            times, lambda R: self.precondition(R / root) / root, root * B, self.stopping
        )
        return LinearSolution(root * found.x, found.residual, found.n_iter)


class RidgeSystem:
    """The matrices Z of one kernel and one set of weights. What alphas can share is kept.

    Each method raises ``LinAlgError`` if it finds that Z is not positive definite.
    """

    def __init__(self, gram: Gram, weight: np.ndarray) -> None:
        self.gram, self.weight, self.root = gram, weight, np.sqrt(weight)

    @property
    def fits_factor(self) -> bool:
        return 8 * self.gram.n**2 <= self.gram.budget

    @property
    def fits_reduction(self) -> bool:
        return reduction_bytes(self.gram.n) <= self.gram.budget

    def _cholesky(self, alpha: float, dtype: type) -> np.ndarray:
        gram = self.gram
        matrix: np.ndarray = np.empty((gram.n, gram.n), dtype=dtype)
        blocks.symmetric_block(gram.evaluator, gram.points, matrix, mirror=False)
        np.fill_diagonal(matrix, gram.diagonal + alpha / self.weight)
        return cholesky(matrix)

    def factored(self, alpha: float, what: str, advice: str) -> Factored:
        """One Cholesky factor. ``what`` and ``advice`` word the refusal if it does not fit."""
        n = self.gram.n
        require(8 * n * n, self.gram.budget, f"{what} of {n:,} rows", advice)
        return Factored(self._cholesky(alpha, float))

    def refined(self, alpha: float, B: np.ndarray) -> LinearSolution | None:
        """Solve with a float32 factor, refined to float64's accuracy. None if that does not pay."""
        gram, ridge = self.gram, alpha / self.weight
        pays = gram.n > max(3000, 800 * gram.evaluator.cost, 200 * B.shape[1])
        conditioned = (
            gram.diagonal.sum() < 1e8 * ridge.min() and 1e-15 < ridge.min() <= ridge.max() < 1e15
        )
        if pays and conditioned and 4 * gram.n**2 <= gram.budget:
            with suppress(np.linalg.LinAlgError):
                factor = self._cholesky(alpha, np.float32)
                stopping = Stopping(tol=1e-11, max_iter=20)
                found = _Iterative(
                    gram, ridge, self.root, lambda R: solve_factored(factor, R), stopping
                ).solve(B)
                if found.residual < 1e-9:
                    return LinearSolution(found.x)
        return None

    def _scaled_matrix(self) -> np.ndarray:
        matrix = blocks.symmetric_block(self.gram.evaluator, self.gram.points)
        matrix *= self.root
        matrix *= self.root[:, None]
        return matrix

    @cached_property
    def _reduction(self) -> Spectrum | Band:
        return reduce_matrix(self._scaled_matrix())

    @cached_property
    def _spectrum(self) -> Spectrum:
        n, advice = self.gram.n, "Use a positive definite kernel, or raise cache_size or alpha."
        require(32 * n * n, self.gram.budget, f"An indefinite kernel on {n:,} rows", advice)
        return Spectrum(self._scaled_matrix())

    def reduced(self, alpha: float) -> Inverse:
        """One reduction for all alphas."""
        return _Reduced(self._reduction.basis, self._reduction.shifted(alpha), self.root)

    def indefinite(self, alpha: float) -> Inverse:
        """The eigendecomposition, which does not need Z to be positive definite."""
        return _Reduced(self._spectrum.basis, self._spectrum.shifted(alpha), self.root)

    @cached_property
    def _low_rank(self) -> LowRank:
        n, budget = self.gram.n, self.gram.budget
        rank = min(0.6 * budget / (8 * n), math.sqrt(budget / 64), 12 * math.sqrt(n), n / 2)
        return pivoted_cholesky(self.gram, max(int(rank), 1))

    def matrix_free(self, alpha: float, stopping: Stopping) -> Inverse:
        """Conjugate gradients, preconditioned by ``(L L' + D)^-1`` for a low-rank factor L of K."""
        factor, ridge = self._low_rank.factor, alpha / self.weight
        floor = 0.1 * self._low_rank.residual.mean() + 1e-12 * abs(self.gram.diagonal).mean()
        diagonal = (ridge + floor)[:, None]
        core = np.eye(factor.shape[1])
        for part in slices(len(factor), min(len(factor) / 8, 1024)):
            add_outer(core, factor[part] / np.sqrt(diagonal[part]))
        cholesky(core)

        def precondition(R: np.ndarray) -> np.ndarray:
            inner = solve_factored(core, multiply(factor.T, R / diagonal))
            return (R - multiply(factor, inner)) / diagonal

        limit = min(stopping.max_iter, _MOST_ITERATIONS)
        bounded = Stopping(stopping.tol, limit, stopping.report)
        return _Iterative(self.gram, ridge, self.root, precondition, bounded)
