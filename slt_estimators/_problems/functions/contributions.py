"""Divide a fitted function's value at each row among the columns.

A term of the kernel that is a product over the columns gets its Shapley values, with the columns
drawn independently from a *background*. A term that mixes columns gets its gradient, integrated
along the straight path from each background row (Sundararajan, Taly and Yan, 2017).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.special import roots_sh_legendre

from ..._native.operands import ABSOLUTE, EXP, SQUARED, UNEQUAL, routed_product
from ..._runtime.memory import require_result
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map
from ..._typing import Rows
from ...kernels._base import BuiltinKernel, Kernel
from ...kernels._inner_product import LinearKernel
from ...kernels._rows import as_rows, dense
from ...kernels._terms import GaussianTerm
from .expansion import Expansion

#: Each column's background is this many of its quantiles.
_BACKGROUND = 64
#: The most Gauss-Legendre nodes for a Shapley value. Half as many nodes as columns would be exact,
#: but the integrand is so smooth that this many leave only rounding.
_MOST_NODES = 24
#: The Gauss-Legendre nodes for an integrated gradient. Their error is shared out among the columns,
#: so that the contributions still add up.
_PATH_NODES = 12
#: A factor is held above this, so that a product can be divided by it.
_LEAST_FACTOR = 1e-150
#: The work on one row holds about this many arrays, each with a number for every stored row and
#: feature.
_ARRAYS = 8


class NotDefinedError(ValueError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"contributions are not defined {why}. They cover the learned, RBF, Laplacian and "
            "linear kernels. For any other model, use SHAP's KernelExplainer."
        )


@dataclass(frozen=True)
class _Stage:
    """The stored rows and the background, as features; and each feature's column."""

    anchors: np.ndarray
    background: np.ndarray
    columns: np.ndarray
    n_columns: int

    def by_column(self, of_features: np.ndarray) -> np.ndarray:
        """Sum the first axis within each column."""
        n = len(self.columns)
        members = (np.ones(n), (self.columns, np.arange(n)))
        return sp.csr_array(members, shape=(self.n_columns, n)) @ of_features


class _Term(ABC):
    @abstractmethod
    def shares(self, x: np.ndarray) -> np.ndarray:
        """Return each column's share of the term's value, between x and each stored row."""


class _Product(_Term):
    """``exp(-D)``, where each feature adds its own part to D."""

    def __init__(self, parts: Sequence[BuiltinKernel], stage: _Stage) -> None:
        self._stage = stage
        self._parts = [(part, part._embed(stage.anchors).T.copy()) for part in parts]
        self._means = sum(map(self._factors, stage.background)) / len(stage.background)

    def _factors(self, x: np.ndarray) -> np.ndarray:
        """Return an array of shape (n_columns, n_stored)."""
        distances = np.zeros(self._stage.anchors.shape[::-1])
        for part, anchors in self._parts:
            differences = abs(anchors - part._embed(x[None]).T)
            for factor in part._factors(len(x)):
                own = slice(factor.first, factor.first + factor.width)
                if factor.metric == UNEQUAL:
                    distances[own] += np.array(factor.penalties)[:, None] * (differences[own] > 0)
                else:
                    distances[own] += factor.gamma * differences[own] ** (
                        1 + (factor.metric == SQUARED)
                    )
        return np.maximum(np.exp(-self._stage.by_column(distances)), _LEAST_FACTOR)

    def shares(self, x: np.ndarray) -> np.ndarray:
        change = self._factors(x) - self._means
        integral = np.zeros(change.shape)
        nodes = roots_sh_legendre(min(len(change) // 2 + 1, _MOST_NODES))
        for t, weight in zip(*nodes, strict=True):
            blend = self._means + t * change
            integral += weight * blend.prod(axis=0) / blend
        return change * integral


class _Mixed(_Term):
    """A Gaussian term whose matrix mixes the features. A code's penalty is linear on a path."""

    def __init__(self, term: GaussianTerm, stage: _Stage) -> None:
        self._stage = stage
        self._term = term
        self._penalties = np.array(term.penalties)
        self._anchors, self._codes = term._split(term._embed(stage.anchors))
        self._starts = self._exponents(stage.background)

    def _exponents(self, rows: np.ndarray) -> np.ndarray:
        mapped, codes = self._term._split(self._term._embed(rows))
        differ = codes[:, None] != self._codes
        return cdist(mapped, self._anchors, "sqeuclidean") + differ @ self._penalties

    def shares(self, x: np.ndarray) -> np.ndarray:
        """Along a path, ``D(t) = (1 - t) D(0) + t D(1) - t (1 - t) |step|^2``."""
        matrix = self._term.projection
        background, background_codes = self._term._split(self._stage.background)
        own, own_codes = self._term._split(x[None])
        moves = own - background
        steps = moves @ matrix
        ends = self._exponents(x[None])
        bends = (steps**2).sum(axis=1, keepdims=True)
        mean = np.zeros(self._starts.shape)  # of the term along each path, and of t times it
        mean_times_t = np.zeros(self._starts.shape)
        for t, weight in zip(*roots_sh_legendre(_PATH_NODES), strict=True):
            values = weight * np.exp((t - 1) * self._starts - t * ends + t * (1 - t) * bends)
            mean += values
            mean_times_t += t * values
        of_mapped = 2 * (
            (moves.T @ mean) * (matrix @ self._anchors.T)
            - (moves * (background @ matrix @ matrix.T)).T @ mean
            - (moves * (steps @ matrix.T)).T @ mean_times_t
        )
        changes = (background_codes[:, None] != self._codes) * 1.0 - (own_codes != self._codes)
        of_codes = np.einsum("bi,bij,j->ji", mean, changes, self._penalties)
        shares = self._stage.by_column(np.vstack([of_mapped, of_codes])) / len(mean)
        left = np.exp(-ends[0]) - np.exp(-self._starts).mean(axis=0) - shares.sum(axis=0)
        return shares + left * abs(shares) / np.maximum(abs(shares).sum(axis=0), _LEAST_FACTOR)


def _terms_of(kernel: Kernel, stage: _Stage) -> Iterator[tuple[float, _Term]]:
    for weight, parts in kernel._terms() or []:
        factors = [factor for part in parts for factor in part._factors(len(stage.columns))]
        if any(f.shape != EXP or f.metric not in (SQUARED, ABSOLUTE, UNEQUAL) for f in factors):
            raise NotDefinedError(f"for the kernel {kernel!r}")
        if parts and isinstance(parts[0], GaussianTerm) and parts[0].projection.ndim == 2:
            yield weight, _Mixed(parts[0], stage)
        elif parts:
            yield weight, _Product(parts, stage)


def _background(features: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a Latin hypercube: each column's quantiles, in an order of its own."""
    random = np.random.default_rng(0)
    size = min(len(features), _BACKGROUND)
    places = ((np.arange(size) + 0.5) * len(features) / size).astype(int)
    background = np.empty((size, len(columns)))
    for column in np.unique(columns):
        own = features[:, columns == column]
        rows = np.lexsort(own.T[::-1])[random.permutation(places)]
        background[:, columns == column] = own[rows]
    return background


def contributions_of(
    expansion: Expansion, X: Rows, columns: np.ndarray, n_columns: int, budget: float
) -> np.ndarray:
    """Return shares of shape (n, n_columns, n_outputs), which sum to f less a constant.

    ``columns`` has the column that each feature of X belongs to. With leaves, each leaf has its own
    constant.
    """
    shape = (X.shape[0], n_columns, len(expansion.intercept))
    require_result(8 * math.prod(shape), "These contributions", "Pass fewer rows.")
    kernel = expansion.kernel
    if not kernel._terms():
        raise NotDefinedError(f"for the kernel {kernel!r}")
    if not len(expansion.coef):
        return np.zeros(shape)
    if type(kernel) is LinearKernel:
        mean = np.ravel(expansion.vectors.mean(axis=0))
        return (dense(as_rows(X)) - mean)[:, :, None] * dense(expansion.linear_weights())

    def of_function(function: Expansion, rows: Rows) -> np.ndarray:
        n_bytes = 8 * _ARRAYS * len(function.coef) * len(columns)
        require_result(n_bytes, "The contributions of a model of this size", "Use SHAP instead.")
        background = _background(dense(as_rows(expansion.vectors)), columns)
        stage = _Stage(dense(as_rows(function.vectors)), background, columns, n_columns)
        terms = list(_terms_of(kernel, stage))

        def explain(x: np.ndarray) -> np.ndarray:
            checkpoint()
            shares = sum(weight * term.shares(x) for weight, term in terms)
            return routed_product(np.asarray(shares), function.coef, function.routing)

        return np.array(parallel_map(explain, list(dense(as_rows(rows)))))

    found = of_function(expansion, X)
    for rows, function in expansion.by_leaf(X, budget):
        found[rows] += of_function(function, X[rows])
    return found
