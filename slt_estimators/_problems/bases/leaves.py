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

import numpy as np
from scipy.linalg import eigh

from ..._gram import blocks
from ..._gram.compiled import bind
from ..._lazy import LazyRows, cached_property
from ..._runtime.linalg import inverse_diagonal, jittered_cholesky, solve_factored, solve_lower
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map, pool_size
from ..functions.expansion import Expansion
from ..functions.leaves import Leaves, centre_offsets, nearest_centres
from .centres import CentresBasis
from .interface import Functions
from .sweep import LeafFit, LeafLoss, Sweep, left_out_shift

#: A leaf of more rows than this is split. The time for each row grows as the square of a leaf's
#: size, and larger leaves gain little accuracy.
_LEAF_ROWS = 2000
#: The rows of a single centre cannot be split, so a leaf may exceed its size by this factor. Rows
#: beyond that are left out of it.
_OVERFLOW = 1.5
#: A leaf is conditioned on this many of the nearest centres. The others say little more about it.
_NEAR_CENTRES = 400
#: The fit of a leaf of n rows holds about this many matrices of n by n.
_MATRICES_PER_LEAF = 3
#: Those matrices take at most this share of the budget.
_LEAVES_SHARE = 1 / 4
#: This many leaves are fitted first, to see whether leaves help at all.
_TRIAL_LEAVES = 4
#: The others are fitted only if the trial leaves lower their left-out loss by this share. On a
#: noisy or a smooth table they do not.
_LEAST_GAIN = 0.001


class LeavesBasis(CentresBasis):
    """Its `fit_leaves` follows a fit on the centres."""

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

    def fit_leaves(self, loss: LeafLoss, wants_leverages: bool) -> Sweep:
        _, rows, near = self._partition
        coef, values = np.zeros((2, len(self.index), loss.n_outputs))
        influence = np.zeros((2, *coef.shape))
        found = Sweep(coef, values, influence, np.zeros((*near.shape, loss.n_outputs)))
        # The first fit knows f at a centre about as well as the mean of that centre's rows does.
        unspanned = float(np.median(1 / inverse_diagonal(self._centres.factor)))
        centre_variance = (loss.noise + unspanned) * len(self._gram_of_centres) / len(self.index)

        def fit(leaf: int) -> float:
            """Fill in one leaf. For a trial leaf, return its gain beyond the least that counts."""
            own = rows[leaf]
            gram, whitened, factor = self._conditioned(own, near[leaf], centre_variance)
            fitted = loss.minimise(own, gram)
            coef[own], values[own] = fitted.coef, fitted.values
            found.near_coef[leaf] = -solve_lower(factor, fitted.coef.T @ whitened, True).T
            if not (wants_leverages or leaf in trial):
                return 0.0
            influence[:, own] = _influence(fitted)
            left_out = fitted.values + left_out_shift(fitted.steps, influence[0, own])
            return (1 - _LEAST_GAIN) * fitted.summed_loss(0 * left_out) - fitted.summed_loss(
                left_out
            )

        filled = [leaf for leaf, own in enumerate(rows) if len(own)]
        trial = filled[:: math.ceil(len(filled) / _TRIAL_LEAVES)]
        if sum(self._in_turn(fit, trial)) <= 0:
            return Sweep(*map(np.zeros_like, found))
        self._in_turn(fit, [leaf for leaf in filled if leaf not in trial])
        return found

    def _in_turn(self, fit: Callable[[int], float], leaves: list[int]) -> list[float]:
        n_bytes = 8 * _MATRICES_PER_LEAF * self._leaf_rows**2 * pool_size()
        at_once = self.evaluator.parallel and n_bytes <= 2 * _LEAVES_SHARE * self.budget
        return parallel_map(fit, leaves, at_once)

    def _conditioned(
        self, rows: np.ndarray, near: np.ndarray, centre_variance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a leaf's Gram matrix, ``K_z L'^-1``, and the factor L of the centres' own."""
        evaluator, points = self._exact.bind(self.index[rows])
        gram = blocks.symmetric_block(evaluator, points)
        factor = jittered_cholesky(self._gram_of_centres[np.ix_(near, near)], centre_variance)
        cross = blocks.block(evaluator, points, evaluator.prepare(self._centres.vectors[near]))
        whitened = solve_lower(factor, cross)
        gram -= whitened @ whitened.T
        return gram, whitened, factor

    def expansion(self, functions: Functions, intercept: np.ndarray) -> Expansion:
        expansion = super().expansion(functions, intercept)
        coef, near_coef = functions.on_leaves()
        if not coef.any():
            return expansion
        of_centre, rows, near = self._partition
        order = np.concatenate(rows)
        support = self.index[order]
        shape = (len(support), self._centres.vectors.shape[-1])
        leaves = Leaves(
            of_centre,
            centre_offsets(self._gram_of_centres.diagonal()),
            np.cumsum([0, *map(len, rows)]),
            LazyRows(shape, lambda rows: self._exact.vectors(support[rows])),
            coef[order],
            near,
            near_coef,
        )
        return replace(expansion, leaves=leaves, leaf_support=support)


def _influence(fit: LeafFit) -> np.ndarray:
    """Return `Sweep.influence` for one leaf."""
    ones = np.ones(len(fit.coef))
    by_output = [[inverse_diagonal(each), solve_factored(each, ones)] for each in fit.factors]
    return 1 - np.stack(by_output, axis=-1) / fit.curvature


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
