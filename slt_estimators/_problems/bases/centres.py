"""The kernel functions of a few chosen rows. X is then only ever read in blocks."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.sparse as sp

from ..._gram.compiled import bind
from ..._gram.evaluators import KernelEvaluator
from ..._gram.features import CentreFeatures
from ..._gram.matrix import Gram
from ..._jobs import Jobs, dask_client
from ..._runtime.memory import rows_per_block
from ..._runtime.threads import slices, thread_pool
from ..._solvers.pivoted_cholesky import pivoted_cholesky
from ..._solvers.ridge.interface import Posterior, RidgeSolver
from ..._solvers.ridge.moments import Moments, gather_centre_moments, gather_moments
from ..._solvers.ridge.on_features import FeatureSolver
from ..._solvers.stopping import Report
from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.operator import KernelOperator, operator_on_centres
from ..._solvers.svm.solve import suits_smo
from ..._typing import Rows
from ...kernels._base import Kernel
from ..functions.expansion import Expansion, anchors_of
from .exact import ExactBasis
from .interface import Basis, Functions, SavedSystem

#: On a cluster, each worker thread gets this many blocks of rows, which evens out their speeds.
_BLOCKS_PER_WORKER = 4


@dataclass(frozen=True)
class Centres:
    """The chosen rows.

    Attributes
    ----------
    kernel : Kernel
    support, vectors
        As in an `Expansion`.
    spanning : ndarray of shape (dim,)
        The positions of those that span the rest.
    factor : ndarray of shape (dim, dim)
        The Cholesky factor of their Gram matrix.
    """

    kernel: Kernel
    support: np.ndarray
    vectors: Rows
    spanning: np.ndarray
    factor: np.ndarray

    @classmethod
    def among(cls, exact: ExactBasis, support: np.ndarray) -> Centres:
        found = pivoted_cholesky(Gram(*exact.bind(support), exact.budget), len(support))
        if not found.complete:
            raise ValueError(
                f"n_centers needs a positive definite kernel, and {exact.kernel!r} is not."
            )
        vectors = exact.vectors(support)
        if not len(found.pivots):  # the kernel is zero
            return cls(exact.kernel, support, vectors, np.zeros(1, dtype=int), np.ones((1, 1)))
        return cls(exact.kernel, support, vectors, found.pivots, found.factor[found.pivots])

    def features(self, X: Rows, index: np.ndarray, budget: float) -> CentreFeatures:
        """Return the features of ``X[index]``."""
        anchors = anchors_of(self.kernel, self.support, self.vectors)
        evaluator, points = bind(self.kernel, anchors[self.spanning])
        return CentreFeatures(evaluator, points, self.factor, X, index, budget)


def as_saved(factor: np.ndarray, moments: Moments) -> SavedSystem:
    """The factor is triangular and the moments are symmetric, so half of each will do."""
    is_lower = np.tri(len(factor), dtype=bool)
    halved = moments._replace(xx=moments.xx[is_lower])
    return {"factor": factor[is_lower], "moments": halved._asdict()}


def restore_centres(expansion: Expansion, system: SavedSystem) -> tuple[Centres, Moments]:
    """Return the centres of a fitted network, and the moments of the rows that it has seen."""
    spanning = system["spanning"]
    halved = Moments(**system["moments"])  # type: ignore[arg-type]
    is_lower = np.tri(len(spanning), dtype=bool)
    factor = np.zeros(is_lower.shape)
    factor[is_lower] = system["factor"]
    xx = np.empty(is_lower.shape)
    xx[is_lower] = xx.T[is_lower] = halved.xx
    centres = Centres(expansion.kernel, expansion.support, expansion.vectors[:], spanning, factor)
    return centres, halved._replace(xx=xx)


def _moments_of_block(
    shared: tuple[Centres, float], block: tuple[Rows, np.ndarray, np.ndarray]
) -> Moments:
    centres, budget = shared
    X, Y, weight = block
    with thread_pool(None):
        return gather_moments(centres.features(X, np.arange(len(Y)), budget), Y, weight)


class CentresBasis(Basis):
    """A subspace of an exact basis.

    Parameters
    ----------
    exact : ExactBasis
    centres : Centres
    seen : Moments, optional
        Those of the rows of earlier fits on these centres, to which a network adds the new ones.
    """

    def __init__(self, exact: ExactBasis, centres: Centres, seen: Moments | None = None) -> None:
        self.kernel = exact.kernel
        self.index = exact.index
        self.budget = exact.budget
        self.features = centres.features(exact.training.X, exact.index, exact.budget)
        self._exact = exact
        self._centres = centres
        self._seen = seen

    @property
    def evaluator(self) -> KernelEvaluator:
        return self.features.evaluator

    @property
    def diagonal(self) -> np.ndarray:
        return self._exact.diagonal

    @property
    def enclosing_radius(self) -> float:
        return self._exact.enclosing_radius

    def reading_order(self, batch: DualBatch) -> np.ndarray | slice:
        """An X that is read again and again is fastest in its own order."""
        if suits_smo(batch.largest_size, self.features.dim):
            return self._exact.reading_order(batch)
        return self._exact.in_callers_order(batch)

    def operator(self, rows: np.ndarray, budget: float, reused: bool) -> KernelOperator:
        return operator_on_centres(self.features.subset(rows), budget, reused)

    def operator_bytes(self, n_rows: np.ndarray) -> np.ndarray:
        return 8.0 * n_rows * (n_rows + self.features.dim)

    def gram_of(self, rows: np.ndarray) -> np.ndarray:
        return self._exact.gram_of(rows)

    def coordinates(self) -> CentreFeatures:
        return self.features

    def ridge_solver(
        self, Y: np.ndarray, weight: np.ndarray, least_alpha: float, report: Report
    ) -> RidgeSolver:
        if (client := dask_client()) is not None:
            n_workers = max(sum(client.nthreads().values()), 1)
            moments = self._moments_on_cluster(Y, weight, n_workers, report)
        elif self._seen is None:
            moments = gather_centre_moments(self.features, Y, weight, least_alpha, report)
        else:
            moments = gather_moments(self.features, Y, weight, report)
        if self._seen is not None:
            moments = self._seen.merge(moments)
        return FeatureSolver(self.features, Y, weight, moments, self._exact.has_intercept)

    def _moments_on_cluster(
        self, Y: np.ndarray, weight: np.ndarray, n_workers: int, report: Report
    ) -> Moments:
        """Send each block of rows to one worker, and merge the moments that come back."""
        X = self._exact.training.X
        n = len(self.index)
        most_rows = rows_per_block(max(X.size / X.shape[0], 1), self.budget)
        parts = slices(n, min(math.ceil(n / (_BLOCKS_PER_WORKER * n_workers)), most_rows))
        blocks = ((X[self.index[part]], Y[part], weight[part]) for part in parts)

        def merge(total: Moments, more: Moments) -> Moments:
            report(1 - (total.n_rows + more.n_rows) / n, 0.0)
            return total.merge(more)

        with Jobs((self._centres, self.budget), n_jobs=-1) as jobs:
            return reduce(merge, jobs.map(_moments_of_block, blocks))

    def posterior(self, solver: RidgeSolver, alpha: float) -> Posterior:
        assert isinstance(solver, FeatureSolver)
        return solver.posterior(alpha, self.diagonal, shift=0.0)

    def saved_system(self, solver: RidgeSolver) -> SavedSystem:
        assert isinstance(solver, FeatureSolver)
        return {
            "spanning": self._centres.spanning,
            **as_saved(self._centres.factor, solver.equations.moments),
        }

    def feature_weights(self, coef: Rows) -> np.ndarray:
        columns = sp.csc_array(coef)
        weights = [
            self.features.combine(columns.data[start:stop], columns.indices[start:stop])
            for start, stop in itertools.pairwise(columns.indptr)
        ]
        return np.column_stack(weights)

    def expansion(self, functions: Functions, intercept: np.ndarray) -> Expansion:
        centres = self._centres
        coef = np.zeros((len(centres.support), len(intercept)))
        coef[centres.spanning] = self.features.centre_coef(functions.on_features())
        return Expansion(
            self.kernel, centres.support, centres.vectors, coef, intercept, on_centres=True
        )
