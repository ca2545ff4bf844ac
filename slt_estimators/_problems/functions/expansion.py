"""Fitted functions, ``f = sum_i c_i K(., x_i) + b``, and their values on new rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._gram import blocks
from ..._gram.compiled import bind
from ..._gram.evaluators import KernelEvaluator, Prepared, check_finite
from ..._gram.outputs import IsClear, Outputs
from ..._native.operands import PANEL, Routing, routed_product
from ..._runtime import costs
from ..._runtime.cache import Cache
from ..._runtime.memory import BLOCK_SHARE, KEPT_SHARE, rows_per_block
from ..._runtime.threads import parallel_map, pieces, slices, thread_pool
from ..._typing import Rows
from ...kernels._adapters import PrecomputedKernel
from ...kernels._base import BuiltinKernel, Kernel, is_builtin
from ...kernels._inner_product import LinearKernel
from ...kernels._rows import as_rows
from .leaves import Closest, Leaves, from_centres, joined, members
from .ramps import Ramps

#: ``finish(f, rows)`` makes the result for ``X[rows]`` from f, which has a column for each output.
Finish = Callable[[np.ndarray, slice], np.ndarray]

#: Up to this many queries may skip the preparation of the anchors, and call the kernel directly.
#: Three rows are then predicted three times as fast.
_FEW_QUERIES = 16
#: They do so if the queries times the anchors' entries are below this, where preparing would take
#: longer than the kernel itself.
_LITTLE_WORK = 200_000


def anchors_of(kernel: Kernel, support: np.ndarray, vectors: Rows) -> Rows:
    """Return the rows x_i as the kernel takes them. A precomputed one takes their indices."""
    return support if isinstance(kernel, PrecomputedKernel) else vectors


def as_is(f: np.ndarray, rows: slice) -> np.ndarray:
    return f


@dataclass(frozen=True)
class Expansion:
    """One function for each output, all on the same rows x_i.

    Attributes
    ----------
    kernel : Kernel
    support : ndarray of shape (m,)
        The indices of the x_i in the training rows.
    vectors : ndarray or sparse array of shape (m, n_features)
        The x_i. Empty for a precomputed kernel.
    coef : ndarray of shape (m, n_columns)
    intercept : ndarray of shape (n_outputs,)
    weights : ndarray of shape (n_features, n_outputs) or None
        For a kernel that is linear in dense features, the same functions in those features.
    routing : Routing or None
        How the columns of ``coef`` add up to the outputs. With None, each output has its own.
    on_centres : bool
        Whether the x_i were chosen beforehand, so that ``coef`` holds no dual variables.
    leaves : Leaves or None
        What is added to the functions of those centres.
    leaf_support : ndarray or None
        The indices of the leaves' rows in the training rows. Only a solution knows them.
    cache : Cache or None
        Keeps the x_i prepared from one call to the next.
    leaf : int or None
        The leaf that this is the function of.
    ramps : Ramps or None
        The monotone part of a fitted machine. The x_i then lack the constrained features.
    """

    kernel: Kernel
    support: np.ndarray
    vectors: Rows
    coef: np.ndarray
    intercept: np.ndarray
    weights: np.ndarray | None = None
    routing: Routing | None = None
    on_centres: bool = False
    leaves: Leaves | None = None
    leaf_support: np.ndarray | None = None
    cache: Cache | None = None
    leaf: int | None = None
    ramps: Ramps | None = None

    @property
    def anchors(self) -> Rows:
        return anchors_of(self.kernel, self.support, self.vectors)

    def seen(self, X: Rows) -> Rows:
        """Return rows as the kernel sees them."""
        return X if self.ramps is None else self.ramps.hide(X)

    def bound(self) -> tuple[KernelEvaluator, Prepared]:
        """Return an evaluator of the kernel, and the x_i prepared for it."""

        def size_of(bound: tuple[KernelEvaluator, Prepared]) -> float:
            return 8 * bound[0].n_features * len(self.coef)

        make = partial(bind, self.kernel, self.anchors)
        if self.cache is None:
            return make()
        return self.cache.get(("prepared", self.leaf), make, size_of, KEPT_SHARE)

    def _from_block(self, K: np.ndarray) -> np.ndarray:
        """Return f, given the kernel's values between some rows and the x_i."""
        K = check_finite(K, self.kernel)
        return blocks.times_few_rows(K, self.coef, self.routing) + self.intercept

    def _at_one_row(self, leaves: Leaves, row: Rows) -> np.ndarray:
        """Return f with its leaves, twice as fast as `by_leaf` would for a single row.

        The row's kernel values at the centres also tell which leaves it is in.
        """
        K = self._block(row)
        f = self._from_block(K)
        closest = Closest.of(K + leaves.offsets, leaves.of_centre)
        for leaf, share in zip(closest.leaves[0], closest.shares(leaves.border)[0], strict=True):
            if share:
                of_leaf = self._of_leaf(leaves, leaf)
                f += share * of_leaf._from_block(of_leaf._block(row))
        return f

    def _block(self, X: Rows) -> np.ndarray:
        """Return the kernel's values between a few rows and the x_i."""
        if self.cache is None:
            return self.kernel(X, self.anchors)
        evaluator, anchors = self.bound()
        return blocks.block(evaluator, evaluator.prepare(X), anchors)

    def linear_weights(self) -> np.ndarray:
        """Return ``weights`` for the linear kernel, which are not stored for very wide rows."""
        if self.weights is not None:
            return self.weights
        return routed_product(self.vectors.T, self.coef, self.routing)

    def evaluate(
        self,
        X: Rows,
        budget: float,
        n_jobs: int | None,
        finish: Finish = as_is,
        width: int = 0,
        is_clear: IsClear | None = None,
    ) -> np.ndarray:
        """Stack ``finish(f, rows)`` over chunks of X.

        Parameters
        ----------
        X : ndarray or sparse array of shape (n_queries, n_features)
            Validated.
        budget : float
        n_jobs : int or None
        finish : callable
        width : int
            The numbers that ``finish`` holds for each row.
        is_clear : callable, optional
            If given, f may be computed in float32 first, and in float64 where this says no.
            ``finish`` may then not depend on ``rows``.
        """
        if self.ramps is not None:
            known, rest = self.ramps(X), replace(self, ramps=None)
            return rest.evaluate(self.seen(X), budget, n_jobs, lambda f, i: finish(f + known[i], i))
        if self.leaves is not None and X.shape[0] == 1 and is_builtin(self.kernel):
            return finish(self._at_one_row(self.leaves, X[:]), slice(0, 1))
        if self.leaves is not None:
            local = np.zeros((X.shape[0], len(self.intercept)))
            with thread_pool(n_jobs):
                for rows, shares, function in self.by_leaf(X, budget):
                    local[rows] += shares[:, None] * function.evaluate(X[rows], budget, n_jobs)
            centres = replace(self, leaves=None)
            return centres.evaluate(X, budget, n_jobs, lambda f, i: finish(f + local[i], i), width)
        width = max(width, len(self.intercept))
        if self._is_best_as_weights(budget):
            return self._by_weights(X, finish, rows_per_block(X.size / X.shape[0] + width, budget))

        if self._is_best_as_product(X):
            weights = np.zeros((X.shape[1], self.coef.shape[1]))
            np.add.at(weights, self.support, self.coef)
            return finish(check_finite(X @ weights + self.intercept, self.kernel), slice(0, len(X)))
        n = X.shape[0]
        if not len(self.coef):
            return finish(np.zeros((n, 1)) + self.intercept, slice(0, n))
        is_small = n == 1 or (n <= _FEW_QUERIES and n * self.anchors.size < _LITTLE_WORK)
        if is_small and is_builtin(self.kernel):
            return finish(self._from_block(self._block(X)), slice(0, n))
        with thread_pool(n_jobs):
            return self._by_kernel(self._outputs(), X, finish, budget, width, is_clear)

    def by_leaf(self, X: Rows, budget: float) -> Iterator[tuple[np.ndarray, np.ndarray, Expansion]]:
        """Yield the rows of X that each leaf has a share in, those shares, and its function."""
        if (leaves := self.leaves) is None:
            return
        read = partial(Closest.of, of_centre=leaves.of_centre)
        everyone = np.arange(X.shape[0])
        closest = joined(from_centres(read, *self.bound(), leaves.offsets, X, everyone, budget))
        for leaf, rows, shares in members(closest, leaves.border):
            yield rows, shares, self._of_leaf(leaves, leaf)

    def _of_leaf(self, leaves: Leaves, leaf: int) -> Expansion:
        def make() -> Expansion:
            anchors, coef = leaves.function(leaf, self.vectors)
            support = np.arange(len(coef))
            return Expansion(self.kernel, support, anchors, coef, 0 * self.intercept, leaf=leaf)

        if self.cache is None:
            return make()
        found = self.cache.get(("leaf", leaf), make, lambda f: 8 * f.vectors.size, KEPT_SHARE)
        return replace(found, cache=self.cache)

    def _is_best_as_product(self, X: Rows) -> bool:
        """Whether X is a precomputed block that is best read whole, which is twice as fast."""
        is_block = isinstance(self.kernel, PrecomputedKernel) and isinstance(X, np.ndarray)
        if not (is_block and X.dtype == float and len(self.intercept) == 1):
            return False
        return len(self.support) * costs.PRECOMPUTED_ENTRY > X.shape[1] * costs.STREAMED_ENTRY

    def _is_best_as_weights(self, budget: float) -> bool:
        if self.weights is not None:
            return True
        n_bytes = 8 * sum(self.vectors.shape) * len(self.intercept)
        return type(self.kernel) is LinearKernel and n_bytes <= BLOCK_SHARE * budget

    def _by_weights(self, X: Rows, finish: Finish, chunk_rows: float) -> np.ndarray:
        assert isinstance(self.kernel, BuiltinKernel)
        weights = self.linear_weights()
        parts = slices(X.shape[0], chunk_rows)
        results = []
        for rows in parts:
            features = self.kernel._embed(as_rows(X[rows] if len(parts) > 1 else X))
            f = (weights.T @ features.T).T  # each output is contiguous, as a vote reads them
            f += self.intercept
            results.append(finish(check_finite(f, self.kernel), rows))
        return np.concatenate(results)

    def _outputs(self) -> Outputs:
        coef = np.ascontiguousarray(self.coef)
        return Outputs(*self.bound(), coef, self.routing, self.intercept)

    def _by_kernel(
        self,
        outputs: Outputs,
        X: Rows,
        finish: Finish,
        budget: float,
        width: int,
        is_clear: IsClear | None,
    ) -> np.ndarray:
        evaluator = outputs.evaluator
        first = outputs if is_clear is None else outputs.screened(is_clear, X.shape[0])
        is_settled = np.empty(X.shape[0], dtype=bool)

        def work(rows: slice) -> np.ndarray:
            f, is_settled[rows] = first(evaluator.prepare(X[rows] if len(parts) > 1 else X))
            return finish(check_finite(f, self.kernel), rows)

        # The kernel's own work is shared out within each chunk, which takes far less Python.
        entries_per_row = evaluator.entries_per_row(X) + width
        row_cost = entries_per_row * costs.GATHERED_ENTRY
        parts = pieces(X.shape[0], row_cost, 2 * PANEL, multiple=PANEL)
        chunk_rows = rows_per_block(entries_per_row, budget)
        if parts[0].stop > chunk_rows:
            parts = slices(X.shape[0], chunk_rows // PANEL * PANEL or chunk_rows)
        results = np.concatenate(parallel_map(work, parts, evaluator.parallel))

        unclear = np.flatnonzero(~is_settled)
        for part in slices(len(unclear), chunk_rows):
            rows = unclear[part]
            results[rows] = self._by_kernel(outputs, X[rows], finish, budget, width, None)
        return results
