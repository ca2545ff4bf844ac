"""What a fit on centres leaves unexplained, fitted again within each of some *leaves* of rows.

A row belongs to the leaf of its nearest centre. Each leaf adds a function of its own rows and of
the centres near them, so the cost of a prediction does not grow with the training rows.

Near a border, a row is shared among the leaves that meet there. Its shares change continuously and
sum to 1, so that predictions do not jump.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._gram import blocks
from ..._gram.evaluators import KernelEvaluator, Prepared
from ..._runtime.memory import rows_per_block
from ..._runtime.threads import parallel_map, slices
from ..._state import Versioned
from ..._typing import Result, Rows

#: A row is shared among at most this many leaves, however many are near. Each costs a prediction.
MOST_SHARING = 3

#: The closest leaf gets this much before the shares are normalised, so that it has all of a row
#: where borders have no width.
LEAST_SHARE = 1e-100

#: Each centre gets a small bonus of its own, up to this share of ``K(z, z)``. Then a row between
#: two centres gets the same leaf however its kernel values are rounded.
_TIE_BREAK = 1e-9


def centre_offsets(diagonal: np.ndarray) -> np.ndarray:
    """Return what ``K(x, z)`` needs added, to be largest at the nearest centre z."""
    return _TIE_BREAK * diagonal.mean() * np.linspace(0, 1, len(diagonal)) - diagonal / 2


class Closest(NamedTuple):
    """Each row's closest leaves, in order, and its closeness to each one's nearest centre."""

    leaves: np.ndarray
    closeness: np.ndarray

    @classmethod
    def of(cls, to_centres: np.ndarray, of_centre: np.ndarray) -> Closest:
        """``to_centres`` has each row's kernel value at each centre, plus `centre_offsets`."""
        order = of_centre.argsort(kind="stable")
        firsts = np.flatnonzero(np.diff(of_centre[order], prepend=-1))
        to_leaves = np.maximum.reduceat(to_centres.take(order, axis=1), firsts, axis=1)
        rows = np.arange(len(to_leaves))
        leaves = np.empty((len(rows), MOST_SHARING + 1), dtype=np.intp)
        closeness = np.empty(leaves.shape)
        for place in range(MOST_SHARING + 1):
            leaves[:, place] = best = to_leaves.argmax(axis=1)
            closeness[:, place] = to_leaves[rows, best]
            to_leaves[rows, best] = -np.inf
        return cls(leaves, closeness)

    def shares(self, border: float) -> np.ndarray:
        """Return each row's share in each of those leaves. The last of them never has any."""
        floor = np.maximum(self.closeness[:, :1] - border, self.closeness[:, -1:])
        shares = (self.closeness - floor).clip(0)
        shares[:, 0] += LEAST_SHARE
        return shares / shares.sum(axis=1, keepdims=True)


def from_centres(
    read: Callable[[np.ndarray], Result],
    evaluator: KernelEvaluator,
    points: Prepared,
    offsets: np.ndarray,
    X: Rows,
    index: np.ndarray,
    budget: float,
) -> list[Result]:
    """Call ``read`` on ``K(X[index], centres) + offsets``, one block of rows at a time."""
    row_size = 2 * len(points) + evaluator.entries_per_row(X)
    parts = slices(len(index), rows_per_block(row_size, budget))

    def of_part(part: slice) -> Result:
        values = blocks.block(evaluator, evaluator.prepare(X, index[part]), points)
        values += offsets
        return read(values)

    return parallel_map(of_part, parts, evaluator.parallel)


def joined(parts: list[Closest]) -> Closest:
    return Closest(*map(np.concatenate, zip(*parts, strict=True)))


def members(closest: Closest, border: float) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each leaf that has a share in some rows, those rows, and their shares."""
    shares = closest.shares(border)
    rows, places = shares.nonzero()
    leaves = closest.leaves[rows, places]
    order = leaves.argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(leaves[order])) + 1):
        yield int(leaves[own[0]]), rows[own], shares[rows[own], places[own]]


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
        Where each leaf's rows begin in the next two. A shared row is there once for each leaf.
    vectors : ndarray or sparse array of shape (n_rows, n_features)
    coef : ndarray of shape (n_rows, n_outputs)
    near : ndarray of shape (L, n_near)
        The centres that each leaf uses.
    near_coef : ndarray of shape (L, n_near, n_outputs)
    border : float
        A leaf has a share in a row that is closer to another leaf by less than this.
    """

    of_centre: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray
    vectors: Rows
    coef: np.ndarray
    near: np.ndarray
    near_coef: np.ndarray
    border: float

    def __len__(self) -> int:
        return len(self.near)

    def function(self, leaf: int, centres: Rows) -> tuple[Rows, np.ndarray]:
        """Return one leaf's rows and centres, and their coefficients."""
        own = slice(self.starts[leaf], self.starts[leaf + 1])
        anchors = stack_rows(self.vectors[own], centres[self.near[leaf]])
        return anchors, np.concatenate([self.coef[own], self.near_coef[leaf]])
