"""Centres, and then leaves. The time is linear in the rows.

A rough kernel has no low rank, so centres alone miss its fine scales. Once they are fitted, each
leaf is fitted to what they leave, on the kernel ``K - K_z (K_zz + noise)^-1 K_z'``: the covariance
that is left when f is roughly known at the centres z. The plain K would fit the smooth part again,
to few rows. This is one sweep of block descent on a local and global approximation.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ..._gram import blocks
from ..._gram.compiled import bind
from ..._lazy import cached_property
from ..._runtime.linalg import inverse_diagonal, jittered_cholesky, solve_factored, solve_lower
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map, pool_size
from ..functions.expansion import Expansion
from ..functions.leaves import Leaves, centre_offsets, nearest_centres
from .centres import CentresBasis

#: A leaf is split beyond so many rows. Time grows as their square, and gains little further.
_LEAF_ROWS = 2000
#: The rows of a single centre cannot be split. A leaf is fitted to at most this multiple of them.
_OVERFLOW = 1.5
#: A leaf is conditioned on so many centres. The others say little more about it.
_NEAR_CENTRES = 400
#: Leaves in work hold about so many matrices of their rows squared, in this share of the budget.
_MATRICES_PER_LEAF = 3
_LEAVES_SHARE = 1 / 4
#: So many leaves are tried first. The others are fitted only if those lower their left-out loss by
#: this share, which a noisy or a smooth table does not let them.
_TRIAL_LEAVES = 4
_LEAST_GAIN = 0.001


class LeafFit(NamedTuple):
    """A function within one leaf.

    Attributes
    ----------
    coef, values : ndarray of shape (n_rows, n_outputs)
    influence : ndarray of shape (2, n_rows, n_outputs), or 0
        `influence_in_leaf`, if leverages were asked for.
    loss_before, left_out_loss : float
        Without the function, and with it but for each row's own part. Only with those.
    """

    coef: np.ndarray
    values: np.ndarray
    influence: np.ndarray | float = 0.0
    loss_before: float = 0.0
    left_out_loss: float = 0.0


#: From a leaf's rows, their Gram matrix, and whether leverages are wanted.
LeafSolver = Callable[[np.ndarray, np.ndarray, bool], LeafFit]


class Sweep(NamedTuple):
    """The fits of all leaves, on the basis's rows, and `Leaves.near_coef`; or else zeros."""

    coef: np.ndarray
    values: np.ndarray
    influence: np.ndarray
    near_coef: np.ndarray

    @property
    def squared_norms(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self.coef, self.values)

    def leverages(self, of_centres: np.ndarray) -> np.ndarray:
        """Return about those of both stages. A leaf undoes what a row did to the centres' fit."""
        own, undone = self.influence
        return own + of_centres * np.minimum(1 - undone, 1 - own).clip(0)


def influence_in_leaf(factor: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return the hat matrix's diagonal and row sums, from the factor of ``K + 1 / precision``."""
    ones = np.ones(len(factor))
    return 1 - np.array([inverse_diagonal(factor), solve_factored(factor, ones)]) / precision


class LeavesBasis(CentresBasis):
    """Its `sweep` follows a fit on the centres."""

    @cached_property
    def _gram_of_centres(self) -> np.ndarray:
        return blocks.symmetric_block(*bind(self.kernel, self._centres.vectors))

    @property
    def largest_diagonal(self) -> float:
        return float(self._gram_of_centres.diagonal().max()) or 1.0

    @cached_property
    def _leaf_rows(self) -> int:
        that_fit = math.sqrt(_LEAVES_SHARE * self.budget / (8 * _MATRICES_PER_LEAF)) / _OVERFLOW
        return max(int(min(_LEAF_ROWS, that_fit)), 2)

    @cached_property
    def _partition(self) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """Each centre's leaf; and each leaf's rows, and the centres near it."""
        K = self._gram_of_centres
        training = self._exact.training
        offsets = centre_offsets(K.diagonal())
        nearest = nearest_centres(
            *bind(self.kernel, self._centres.vectors), offsets, training.X, self.index, self.budget
        )
        groups = list(
            _bisect(K, np.bincount(nearest, minlength=len(K)), np.arange(len(K)), self._leaf_rows)
        )
        of_centre = np.empty(len(K), dtype=np.intp)
        for leaf, group in enumerate(groups):
            of_centre[group] = leaf
        of_row = of_centre[nearest]
        order = np.lexsort((training.keys[self.index], of_row))
        ends = np.bincount(of_row, minlength=len(groups)).cumsum()[:-1]
        rows = [each[: int(_OVERFLOW * self._leaf_rows)] for each in np.split(order, ends)]
        closeness = (K[group].mean(axis=0) + offsets for group in groups)
        near = np.array(
            [np.argsort(-each)[: min(_NEAR_CENTRES, self._leaf_rows)] for each in closeness]
        )
        return of_centre, rows, near

    def sweep(
        self, solve: LeafSolver, n_outputs: int, noise: float, wants_leverages: bool
    ) -> Sweep:
        """Fit every leaf, if that helps. ``noise`` is a typical row's variance, in K's units."""
        _, rows, near = self._partition
        coef, values = np.zeros((2, len(self.index), n_outputs))
        influence = np.zeros((2, *coef.shape))
        found = Sweep(coef, values, influence, np.zeros((*near.shape, n_outputs)))
        # The centres' fit knows f at each about as well as the mean of its share of the rows does.
        unspanned = float(np.median(1 / inverse_diagonal(self._centres.factor)))
        blur = (noise + unspanned) * len(self._gram_of_centres) / len(self.index)

        def fit(leaf: int) -> LeafFit:
            own = rows[leaf]
            gram, whitened, factor = self._conditioned(own, near[leaf], blur)
            fitted = solve(own, gram, wants_leverages or leaf in trial)
            coef[own], values[own], influence[:, own] = fitted[:3]
            found.near_coef[leaf] = -solve_lower(factor, fitted.coef.T @ whitened, True).T
            return fitted

        filled = [leaf for leaf, own in enumerate(rows) if len(own)]
        trial = filled[:: math.ceil(len(filled) / _TRIAL_LEAVES)]
        fits = self._in_turn(fit, trial)
        if sum(each.left_out_loss - (1 - _LEAST_GAIN) * each.loss_before for each in fits) >= 0:
            return Sweep(*map(np.zeros_like, found))
        self._in_turn(fit, [leaf for leaf in filled if leaf not in trial])
        return found

    def _in_turn(self, fit: Callable[[int], LeafFit], leaves: list[int]) -> list[LeafFit]:
        n_bytes = 8 * _MATRICES_PER_LEAF * self._leaf_rows**2 * pool_size()
        at_once = self.evaluator.parallel and n_bytes <= 2 * _LEAVES_SHARE * self.budget
        return parallel_map(fit, leaves, at_once)

    def _conditioned(
        self, rows: np.ndarray, near: np.ndarray, blur: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a leaf's Gram matrix, ``K_z L'^-1``, and the factor L of the centres' own."""
        evaluator, points = self._exact.bind(self.index[rows])
        gram = blocks.symmetric_block(evaluator, points)
        factor = jittered_cholesky(self._gram_of_centres[np.ix_(near, near)], blur)
        cross = blocks.block(evaluator, points, evaluator.prepare(self._centres.vectors[near]))
        whitened = solve_lower(factor, cross)
        gram -= whitened @ whitened.T
        return gram, whitened, factor

    def with_leaves(
        self, expansion: Expansion, coef: np.ndarray, near_coef: np.ndarray
    ) -> Expansion:
        """Add those parts of a `Sweep` to the functions of the centres."""
        if not coef.any():
            return expansion
        of_centre, rows, near = self._partition
        order = np.concatenate(rows)
        leaves = Leaves(
            of_centre,
            centre_offsets(self._gram_of_centres.diagonal()),
            np.cumsum([0, *map(len, rows)]),
            self._exact.vectors(self.index[order]),
            coef[order],
            near,
            near_coef,
        )
        return replace(expansion, leaves=leaves)


def _bisect(
    K: np.ndarray, counts: np.ndarray, group: np.ndarray, most: int
) -> Iterator[np.ndarray]:
    """Cut centres along their leading direction in feature space, until each group has few rows."""
    n_leaves = math.ceil(counts[group].sum() / most)
    if n_leaves <= 1 or len(group) == 1:
        yield group
        return
    own = K[np.ix_(group, group)]
    own = own - own.mean(axis=0) - own.mean(axis=1, keepdims=True) + own.mean()
    checkpoint()
    direction = eigh(own, subset_by_index=[len(own) - 1] * 2)[1][:, 0]
    ordered = group[np.argsort(direction * np.sign(direction[0]), kind="stable")]
    totals = counts[ordered].cumsum()
    cut = 1 + int(abs(totals[:-1] - totals[-1] * (n_leaves // 2) / n_leaves).argmin())
    yield from _bisect(K, counts, ordered[:cut], most)
    yield from _bisect(K, counts, ordered[cut:], most)
