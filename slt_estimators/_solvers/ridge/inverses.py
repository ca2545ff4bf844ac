"""Ways to apply the inverse of ``Z = K + alpha diag(1 / weight)``."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._gram import blocks
from ..._gram.evaluators import FLOAT32_RANGE
from ..._gram.matrix import Gram
from ..._lazy import cached_property
from ..._runtime import costs
from ..._runtime.linalg import (
    add_outer,
    cholesky,
    inverse_diagonal,
    multiply,
    solve_factored,
    solve_lower,
)
from ..._runtime.memory import MAIN_SHARE, WORKING_SHARE, require
from ..._runtime.threads import slices
from ..pivoted_cholesky import LowRank, pivoted_cholesky
from ..stopping import Stopping
from .conjugate_gradients import LinearMap, LinearSolution, conjugate_gradients
from .reduction import Reduction, Spectrum, reduce_matrix, reduction_bytes

#: The limit on steps of preconditioned conjugate gradients. A solve that takes more will not
#: converge.
_MOST_ITERATIONS = 2000

#: Each step of refining a float32 solution computes the kernel again. So it pays only from this
#: many rows for each nanosecond that a kernel value costs.
_REFINED_ROWS_PER_NANOSECOND = 800
#: It also needs this many rows for each right-hand side.
_REFINED_ROWS_PER_TARGET = 200
#: A float32 factor is tried only if ``trace(K) / alpha`` is below this.
_FLOAT32_CONDITION = 1e8
#: Refinement is accepted if it gets as close as a float64 factor typically does.
_REFINEMENT = Stopping(tol=1e-11, max_iter=20)
#: Refinement is accepted at this relative residual, which is typical of a float64 factor.
_REFINED_ENOUGH = 1e-9

#: A rank beyond this multiple of ``sqrt(n)`` costs more than the iterations that it saves.
_RANK_PER_ROOT_ROW = 12
#: The part of K that the factor leaves out is replaced by this share of its mean diagonal.
_RESIDUAL_SHARE = 0.1


class Inverse(ABC):
    @abstractmethod
    def solve(self, B: np.ndarray) -> LinearSolution:
        """Solve ``Z X = B`` for B of shape (n, n_sides)."""

    def quadratic(self, B: np.ndarray) -> np.ndarray:
        """Return ``b' Z^-1 b`` for each column b."""
        return np.einsum("ij,ij->j", B, self.solve(B).x)

    def diagonal(self) -> np.ndarray:
        """Return the diagonal of the inverse, which only a direct solver can."""
        raise NotImplementedError


@dataclass(frozen=True)
class Factored(Inverse):
    factor: np.ndarray

    def solve(self, B: np.ndarray) -> LinearSolution:
        return LinearSolution(solve_factored(self.factor, B))

    def quadratic(self, B: np.ndarray) -> np.ndarray:
        whitened = solve_lower(self.factor, np.array(B.T, order="C"))
        return np.einsum("ij,ij->i", whitened, whitened)

    def diagonal(self) -> np.ndarray:
        return inverse_diagonal(self.factor)


@dataclass(frozen=True)
class _Reduced(Inverse):
    """``Z^-1 = S Q (T + alpha I)^-1 Q' S``, for ``S K S = Q T Q'`` and the weights in ``S^2``."""

    reduction: Reduction
    alpha: float
    root_weight: np.ndarray

    def solve(self, B: np.ndarray) -> LinearSolution:
        S = self.root_weight[:, None]
        rotated = self.reduction.solve(self.alpha, multiply(self.reduction.Q.T, S * B))
        return LinearSolution(S * multiply(self.reduction.Q, rotated))

    def diagonal(self) -> np.ndarray:
        return self.root_weight**2 * self.reduction.quadratic(self.alpha, self.reduction.Q)


@dataclass(frozen=True)
class _Iterative(Inverse):
    """Conjugate gradients on ``S Z S``, so that the residual counts each row by its weight."""

    gram: Gram
    ridge: np.ndarray
    root_weight: np.ndarray
    precondition: LinearMap
    stopping: Stopping

    def solve(self, B: np.ndarray) -> LinearSolution:
        S = self.root_weight[:, None]

        def times(X: np.ndarray) -> np.ndarray:
            X = S * X
            product = blocks.symmetric_product(self.gram.evaluator, self.gram.points, X)
            return S * (product + self.ridge[:, None] * X)

        def precondition(R: np.ndarray) -> np.ndarray:
            return self.precondition(R / S) / S

        found = conjugate_gradients(times, precondition, S * B, self.stopping)
        assert found.remainder is not None
        return replace(found, x=S * found.x, remainder=found.remainder / S)


class RidgeSystem:
    """The matrices Z of one kernel and one set of weights. What alphas can share is kept.

    Each method raises ``LinAlgError`` if it finds that Z is not positive definite.
    """

    def __init__(self, gram: Gram, weight: np.ndarray) -> None:
        self.gram = gram
        self.weight = weight
        self._root_weight = np.sqrt(weight)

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

    def _suits_float32(self, ridge: np.ndarray, n_sides: int) -> bool:
        gram = self.gram
        break_even = max(
            costs.FLOAT32_FACTOR_ROWS,
            _REFINED_ROWS_PER_NANOSECOND * gram.evaluator.cost,
            _REFINED_ROWS_PER_TARGET * n_sides,
        )
        if gram.n <= break_even or 4 * gram.n**2 > gram.budget:
            return False
        is_conditioned = gram.diagonal.sum() < _FLOAT32_CONDITION * ridge.min()
        is_in_range = ridge.min() > 1 / FLOAT32_RANGE and ridge.max() < FLOAT32_RANGE
        return bool(is_conditioned and is_in_range)

    def refined(self, alpha: float, B: np.ndarray) -> LinearSolution | None:
        """Solve with a float32 factor, refined to float64's accuracy. None if that does not pay."""
        ridge = alpha / self.weight
        if not self._suits_float32(ridge, B.shape[1]):
            return None
        try:
            precondition = partial(solve_factored, self._cholesky(alpha, np.float32))
            inverse = _Iterative(self.gram, ridge, self._root_weight, precondition, _REFINEMENT)
            found = inverse.solve(B)
        except np.linalg.LinAlgError:
            return None
        return LinearSolution(found.x) if found.relative_residual < _REFINED_ENOUGH else None

    def _scaled_matrix(self) -> np.ndarray:
        matrix = blocks.symmetric_block(self.gram.evaluator, self.gram.points)
        matrix *= self._root_weight
        matrix *= self._root_weight[:, None]
        return matrix

    @cached_property
    def _reduction(self) -> Reduction:
        return reduce_matrix(self._scaled_matrix())

    @cached_property
    def _spectrum(self) -> Spectrum:
        n = self.gram.n
        advice = "Use a positive definite kernel, or raise cache_size or alpha."
        what = f"An indefinite kernel on {n:,} rows"
        require(Spectrum.N_MATRICES * 8 * n * n, self.gram.budget, what, advice)
        return Spectrum(self._scaled_matrix())

    def reduced(self, alpha: float) -> Inverse:
        """One reduction for all alphas."""
        return _Reduced(self._reduction, alpha, self._root_weight)

    def indefinite(self, alpha: float) -> Inverse:
        """The eigendecomposition, which does not need Z to be positive definite."""
        return _Reduced(self._spectrum, alpha, self._root_weight)

    @cached_property
    def _low_rank(self) -> LowRank:
        n = self.gram.n
        by_factor = (MAIN_SHARE - WORKING_SHARE) * self.gram.budget / (8 * n)
        by_core = math.sqrt(WORKING_SHARE * self.gram.budget / 8)
        by_time = min(_RANK_PER_ROOT_ROW * math.sqrt(n), n / 2)
        return pivoted_cholesky(self.gram, max(int(min(by_factor, by_core, by_time)), 1))

    def matrix_free(self, alpha: float, stopping: Stopping) -> Inverse:
        """Conjugate gradients, preconditioned by ``(L L' + D)^-1`` for a low-rank factor L of K."""
        factor = self._low_rank.factor
        ridge = alpha / self.weight
        rounding = 1e-12 * abs(self.gram.diagonal).mean()
        D = (ridge + (_RESIDUAL_SHARE * self._low_rank.residual.mean() + rounding))[:, None]
        core = np.eye(factor.shape[1])
        for part in slices(len(factor), min(len(factor) / 8, 4 * costs.FACTOR_BLOCK)):
            add_outer(core, factor[part] / np.sqrt(D[part]))
        cholesky(core)

        def woodbury(R: np.ndarray) -> np.ndarray:
            inner = solve_factored(core, multiply(factor.T, R / D))
            return (R - multiply(factor, inner)) / D

        stopping = replace(stopping, max_iter=min(stopping.max_iter, _MOST_ITERATIONS))
        return _Iterative(self.gram, ridge, self._root_weight, woodbury, stopping)
