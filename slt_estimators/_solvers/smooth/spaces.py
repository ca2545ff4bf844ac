"""The functions that Newton's method moves among, as coefficients of rows or weights of features.

A function's *coordinates* have one column for each output. Inner products are those of the kernel's
own space, in which the penalty's Hessian is the identity.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from ..._gram import blocks
from ..._gram.evaluators import LookUpEvaluator
from ..._gram.features import Features, MatrixFeatures
from ..._gram.matrix import Gram, StoredGram
from ..._lazy import cached_property
from ..._native.operands import RowSource
from ..._runtime.linalg import multiply, solve_factored, solve_lower
from ..._runtime.memory import BLOCK_SHARE, MAIN_SHARE, WORKING_SHARE
from ..._runtime.threads import parallel_map
from ...kernels._adapters import PrecomputedKernel
from ..pivoted_cholesky import LowRank, pivoted_cholesky
from ..ridge.moments import gather_moments
from ..ridge.on_features import NormalEquations

Preconditioner = Callable[[np.ndarray], np.ndarray]

#: A preconditioner sums over this many rows for each of its features. More hardly save a step. The
#: rows are copied, so a small budget allows fewer, down to two for each feature.
_ROWS_PER_FEATURE = 8
#: However few the features, it sums over this many rows if the budget allows.
_FEWEST_SUMMED_ROWS = 2000
#: The low-rank factor has this multiple of ``sqrt(n / n_outputs)`` columns at first. That costs
#: about as much as the steps that it saves.
_RANK_PER_ROOT_ROW = 6


class Space(ABC):
    """``size`` is the number of coordinates of one output."""

    size: int

    @abstractmethod
    def values(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the function at the rows."""

    @abstractmethod
    def represent(self, row_coef: np.ndarray) -> np.ndarray:
        """Return the coordinates of ``sum_i row_coef[i] K(., x_i)``, projected on this space."""

    @abstractmethod
    def inner(self, a: np.ndarray, b: np.ndarray, values_of_b: np.ndarray) -> float: ...

    @abstractmethod
    def preconditioner(self, curvature: np.ndarray, has_intercept: bool) -> Preconditioner:
        """Return about the inverse Hessian, given the loss's curvature at each row and output."""

    @abstractmethod
    def widen(self) -> None:
        """Make the next preconditioner a better one, if that can be done."""


def _invert_on_features(
    features: Features, curvature: np.ndarray, has_intercept: bool
) -> Preconditioner:
    """Factorise ``I + Phi' D Phi`` for each output, or where that is too much, for their mean."""
    n_outputs = curvature.shape[1]
    if n_outputs * 8 * features.dim**2 > BLOCK_SHARE * features.budget:
        curvature = curvature.mean(axis=1, keepdims=True)

    wanted = max(_ROWS_PER_FEATURE * features.dim, _FEWEST_SUMMED_ROWS)
    that_fit = BLOCK_SHARE * features.budget / (8 * max(features.dim, 1))
    n_summed = min(wanted, max(int(that_fit), 2 * features.dim))

    def factor_for(weight: np.ndarray) -> np.ndarray:
        rows, weight = _draw_by_weight(weight, n_summed)
        some = features if len(rows) == features.n else features.subset(rows)
        moments = gather_moments(some, np.zeros((len(rows), 0)), weight)
        return NormalEquations(moments, has_intercept).factor(1.0)

    factors = parallel_map(factor_for, np.maximum(curvature.T, np.finfo(float).tiny))
    if len(factors) == 1:
        return partial(solve_factored, factors[0])
    return lambda B: np.column_stack(list(map(solve_factored, factors, B.T)))


def _draw_by_weight(weight: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a systematic sample of at most ``most`` rows, and weights that stand for all."""
    if len(weight) <= count:
        return np.arange(len(weight)), weight
    step = weight.sum() / count
    n_draws = np.diff(np.floor(weight.cumsum() / step + 0.5), prepend=0)
    rows = np.flatnonzero(n_draws)
    return rows, n_draws[rows] * step


class FeatureSpace(Space):
    """Features that would be computed on each pass are stored, if they fit."""

    def __init__(self, features: Features) -> None:
        fits = 8 * features.n * features.dim <= MAIN_SHARE * features.budget
        if fits and not isinstance(features, MatrixFeatures):
            matrix = np.empty((features.n, features.dim))
            for part, block in features.stream():
                matrix[part] = block
            features = MatrixFeatures(matrix, features.budget)
        self.size = features.dim
        self._features = features

    def values(self, coordinates: np.ndarray) -> np.ndarray:
        return self._features.values(coordinates)

    def represent(self, row_coef: np.ndarray) -> np.ndarray:
        return self._features.combine(row_coef)

    def inner(self, a: np.ndarray, b: np.ndarray, values_of_b: np.ndarray) -> float:
        return float(np.vdot(a, b))

    def preconditioner(self, curvature: np.ndarray, has_intercept: bool) -> Preconditioner:
        return _invert_on_features(self._features, curvature, has_intercept)

    def widen(self) -> None:
        """The preconditioner has all the features already."""


class RowSpace(Space):
    """The preconditioner inverts the Hessian within the span of some pivot rows' functions.

    Making it raises ``LinAlgError`` if the kernel turns out to be indefinite. Then call `confine`.
    """

    def __init__(self, gram: Gram, n_outputs: int) -> None:
        self.size = gram.n
        self._gram = gram
        self._rank = _RANK_PER_ROOT_ROW * math.sqrt(gram.n / n_outputs)
        self._low_rank: LowRank | None = None
        self.is_confined = False

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, n_outputs: int, budget: float) -> RowSpace:
        everyone = np.arange(len(matrix))
        source = RowSource(everyone, matrix.diagonal(), matrix)
        space = cls(
            StoredGram(LookUpEvaluator(PrecomputedKernel()), source, everyone, budget), n_outputs
        )
        space._matrix = matrix
        return space

    @cached_property
    def _matrix(self) -> np.ndarray | None:
        gram = self._gram
        fits = 8 * gram.n**2 <= MAIN_SHARE * gram.budget
        return blocks.symmetric_block(gram.evaluator, gram.points) if fits else None

    def release(self, n_bytes: float) -> None:
        """Drop the stored matrix, if ``n_bytes`` more would not fit beside it."""
        if 8 * self.size**2 + n_bytes > self._gram.budget:
            self.__dict__.pop("_matrix", None)

    def values(self, coordinates: np.ndarray) -> np.ndarray:
        if self._low_rank is not None and self._low_rank.complete:
            # The matrix differs from this by rounding, which a huge C would blow up into a step.
            factor = self._low_rank.factor
            return multiply(factor, factor.T @ coordinates)
        if self._matrix is not None:
            return multiply(self._matrix, coordinates)
        return blocks.symmetric_product(self._gram.evaluator, self._gram.points, coordinates)

    def represent(self, row_coef: np.ndarray) -> np.ndarray:
        return row_coef

    def inner(self, a: np.ndarray, b: np.ndarray, values_of_b: np.ndarray) -> float:
        return float(np.vdot(a, values_of_b))

    @property
    def _most_rank(self) -> float:
        is_stored = self._matrix is not None
        left = self._gram.budget * (WORKING_SHARE + MAIN_SHARE) - is_stored * 8 * self.size**2
        return min(self.size, left / (4 * 8 * self.size))

    def confine(self) -> None:
        """Keep to the span of as many pivots as fit. The kernel is positive definite on those."""
        self.is_confined = True
        self._rank = self._most_rank
        self._low_rank = None

    def widen(self) -> None:
        if self._rank < self._most_rank and not (self._low_rank and self._low_rank.complete):
            self._rank *= 2
            self._low_rank = None

    def preconditioner(self, curvature: np.ndarray, has_intercept: bool) -> Preconditioner:
        if self._low_rank is None:
            self._low_rank = pivoted_cholesky(
                self._gram, max(int(min(self._rank, self._most_rank)), 1)
            )
        if self._low_rank.is_indefinite and not self.is_confined:
            raise np.linalg.LinAlgError("The kernel is indefinite.")
        factor = self._low_rank.factor
        pivots = self._low_rank.pivots
        is_complete = self._low_rank.complete or self.is_confined
        if not len(pivots):
            return np.zeros_like
        features = MatrixFeatures(factor, self._gram.budget)
        invert = _invert_on_features(features, curvature, has_intercept)
        corner = factor[pivots]

        def precondition(row_coef: np.ndarray) -> np.ndarray:
            within = features.combine(row_coef)
            # What lies outside a complete span is the zero function, and would only gather errors.
            change = invert(within) - (0 if is_complete else within)
            result = np.zeros_like(row_coef) if is_complete else row_coef.copy()
            result[pivots] += solve_lower(corner, np.array(change.T, order="C"), transposed=True).T
            return result

        return precondition


def space_of(coordinates: Gram | Features, n_outputs: int) -> Space:
    if isinstance(coordinates, Gram):
        return RowSpace(coordinates, n_outputs)
    return FeatureSpace(coordinates)
