"""What a fit on centres leaves unexplained, fitted again within each of some *leaves* of rows.

A row belongs to the leaf of its nearest centre. Each leaf adds a function of its own rows and of
the centres near them, so the cost of a prediction does not grow with the training rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._gram import blocks
from ..._gram.evaluators import KernelEvaluator, Prepared
from ..._runtime.memory import MB
from ..._runtime.partition import slices
from ..._runtime.threads import parallel_map
from ..._state import Versioned
from ..._typing import Rows

#: Each centre gets a small bonus of its own, up to this share of ``K(z, z)``. Then a row between
#: two centres gets the same leaf however its kernel values are rounded.
_TIE_BREAK = 1e-9
#: A block of kernel values between rows and centres takes at most this share of the budget.
_BLOCK_SHARE = 1 / 16
#: The most bytes in such a block, however large the budget.
_LARGEST_BLOCK = 16 * MB


def centre_offsets(diagonal: np.ndarray) -> np.ndarray:
    """Return what ``K(x, z)`` needs added, to be largest at the nearest centre z."""
    return _TIE_BREAK * diagonal.mean() * np.linspace(0, 1, len(diagonal)) - diagonal / 2


def nearest_centres(
    evaluator: KernelEvaluator,
    points: Prepared,
    offsets: np.ndarray,
    X: Rows,
    index: np.ndarray,
    budget: float,
) -> np.ndarray:
    """Return the position of the nearest centre to each of ``X[index]``."""
    row_bytes = 8 * (len(points) + evaluator.entries_per_row(X))
    parts = slices(len(index), max(min(_BLOCK_SHARE * budget, _LARGEST_BLOCK) / row_bytes, 1))

    def nearest(part: slice) -> np.ndarray:
        values = blocks.block(evaluator, evaluator.prepare(X, index[part]), points)
        values += offsets
        return values.argmax(axis=1)

    return np.concatenate(parallel_map(nearest, parts, evaluator.parallel))


def stack_rows(A: Rows, B: Rows) -> Rows:
    return sp.csr_array(sp.vstack([A, B])) if sp.issparse(A) else np.concatenate([A, B])


@dataclass(frozen=True)
class Leaves(Versioned):
    """The functions of L leaves. Part of a fitted machine, and saved with it.

    Attributes
    ----------
    of_centre, offsets : ndarray of shape (n_centres,)
        Each centre's leaf, and `centre_offsets`.
    starts : ndarray of shape (L + 1,)
        Where each leaf's rows begin in the next two.
    vectors : ndarray or sparse array of shape (n_rows, n_features)
    coef : ndarray of shape (n_rows, n_outputs)
    near : ndarray of shape (L, n_near)
        The centres that each leaf uses.
    near_coef : ndarray of shape (L, n_near, n_outputs)
    """

    of_centre: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray
    vectors: Rows
    coef: np.ndarray
    near: np.ndarray
    near_coef: np.ndarray

    def __len__(self) -> int:
        return len(self.near)

    def function(self, leaf: int, centres: Rows) -> tuple[Rows, np.ndarray]:
        """Return one leaf's rows and centres, and their coefficients."""
        own = slice(self.starts[leaf], self.starts[leaf + 1])
        anchors = stack_rows(self.vectors[own], centres[self.near[leaf]])
        return anchors, np.concatenate([self.coef[own], self.near_coef[leaf]])

    def leaf_of(
        self, evaluator: KernelEvaluator, points: Prepared, X: Rows, budget: float
    ) -> np.ndarray:
        everyone = np.arange(X.shape[0])
        return self.of_centre[nearest_centres(evaluator, points, self.offsets, X, everyone, budget)]
