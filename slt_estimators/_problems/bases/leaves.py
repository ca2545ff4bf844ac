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
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh

from ..._gram import blocks
from ..._gram.compiled import bind
from ..._lazy import LazyRows, cached_property
from ..._native import core
from ..._runtime.linalg import inverse_diagonal, jittered_cholesky, solve_factored, solve_lower
from ..._runtime.memory import MAIN_SHARE, WORKING_SHARE, require_result
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map, pool_size, slices
from ..._typing import Result
from ..functions.expansion import Expansion
from ..functions.leaves import Closest, Leaves, centre_offsets, from_centres, joined, members
from .centres import Centres, CentresBasis
from .exact import ExactBasis
from .interface import Functions, LeafFit, LeafLoss, Sweep, left_out_shift

#: The rows of a single centre cannot be split, so a leaf may exceed its size by this factor. Rows
#: beyond that are left out of it.
_OVERFLOW = 1.2
#: A leaf is conditioned on this many of the nearest centres. The others say little more about it.
_NEAR_CENTRES = 400
#: The fit of a leaf of n rows holds about this many matrices of n by n.
_MATRICES_PER_LEAF = 2


#: Leaves with about this many rows in all are fitted first, to see whether leaves help at all.
#: There are at least two, since one may lie in a part of the table that has only noise.
_TRIAL_ROWS = 6000
#: The others are fitted only if the trial leaves lower their left-out loss by this share. On a
#: noisy or a smooth table they do not.
_LEAST_GAIN = 0.001

#: Borders are so wide that this share of the rows lies within them, and is fitted on both sides.
_SHARED_ROWS = 0.5

#: The leaves' sizes are planned on a sample with this many rows for each centre.
_COUNTED_PER_CENTRE = 15

#: A row with this many times the median weight has no say in whether leaves help. The centres
#: have been bent to fit it, so that its residual is far too small to be a fair rival.
_HEAVY = 10


class _Partition(NamedTuple):
    """Each centre's leaf, `Leaves.border`, and each leaf's rows, their shares and near centres."""

    of_centre: np.ndarray
    border: float
    rows: list[np.ndarray]
    shares: list[np.ndarray]
    near: np.ndarray


class LeavesBasis(CentresBasis):
    """Its `fit_leaves` follows a fit on the centres. A leaf has about ``leaf_rows`` rows."""

    def __init__(
        self, exact: ExactBasis, centres: Centres, leaf_rows: int, allowance: float
    ) -> None:
        super().__init__(exact, centres)
        # A solver may still hold the first fit's features.
        of_features = 8 * len(self.index) * self.features.dim

        def left_of(n_bytes: float) -> float:
            return max(MAIN_SHARE * n_bytes - of_features, WORKING_SHARE * n_bytes)

        self._leaves_bytes = left_of(self.budget)
        that_fit = math.sqrt(left_of(allowance) / (8 * _MATRICES_PER_LEAF)) / _OVERFLOW
        self._leaf_rows = max(int(min(leaf_rows, that_fit)), 2)
        of_one_leaf = 8 * _MATRICES_PER_LEAF * (_OVERFLOW * self._leaf_rows) ** 2
        require_result(of_one_leaf, "A leaf", "Lower cache_size, which shrinks the leaves.")

    @cached_property
    def _gram_of_centres(self) -> np.ndarray:
        return blocks.symmetric_block(*bind(self.kernel, self._centres.vectors))

    @property
    def largest_diagonal(self) -> float:
        return float(self._gram_of_centres.diagonal().max()) or 1.0

    def _from_centres(self, read: Callable[[np.ndarray], Result], rows: np.ndarray) -> list[Result]:
        offsets = centre_offsets(self._gram_of_centres.diagonal())
        bound = bind(self.kernel, self._centres.vectors)
        return from_centres(read, *bound, offsets, self._exact.training.X, rows, self.budget)

    def _groups_of_centres(self) -> list[np.ndarray]:
        """Return the centres of each leaf."""
        K = self._gram_of_centres
        keys = self._exact.training.keys[self.index]
        counted = self.index[keys.argsort(kind="stable")[: _COUNTED_PER_CENTRE * len(K)]]
        nearest = np.concatenate(self._from_centres(lambda block: block.argmax(axis=1), counted))
        counts = np.bincount(nearest, minlength=len(K)) * len(keys) / len(counted)
        return list(_bisect(K, counts, np.arange(len(K)), self._leaf_rows / (1 + _SHARED_ROWS)))

    @cached_property
    def _partition(self) -> _Partition:
        K = self._gram_of_centres
        groups = self._groups_of_centres()
        of_centre = np.empty(len(K), dtype=np.intp)
        for leaf, group in enumerate(groups):
            of_centre[group] = leaf
        closest = joined(self._from_centres(partial(Closest.of, of_centre=of_centre), self.index))
        leads = closest.closeness[:, 0] - closest.closeness[:, 1]
        border = float(np.quantile(leads, _SHARED_ROWS)) if len(groups) > 1 else 0.0
        keys = self._exact.training.keys[self.index]
        rows = [np.arange(0)] * len(groups)
        shares = [np.empty(0)] * len(groups)
        for leaf, own, share in members(closest, border):
            kept = np.lexsort((keys[own], -share))[: int(_OVERFLOW * self._leaf_rows)]
            rows[leaf], shares[leaf] = own[kept], share[kept]
        offsets = centre_offsets(K.diagonal())
        n_near = min(_NEAR_CENTRES, self._leaf_rows)
        near = np.array([np.argsort(-K[each].mean(axis=0) - offsets)[:n_near] for each in groups])
        return _Partition(of_centre, border, rows, shares, near)

    def fit_leaves(self, loss: LeafLoss, wants_leverages: bool) -> Sweep:
        _, _, rows, shares, near = self._partition
        starts = np.cumsum([0, *map(len, rows)])
        coef, values = np.zeros((2, starts[-1], loss.n_outputs))
        influence = np.zeros((2, *coef.shape))
        near_coef = np.zeros((*near.shape, loss.n_outputs))
        # The first fit knows f at a centre about as well as the mean of that centre's rows does.
        unspanned = float(np.median(1 / inverse_diagonal(self._centres.factor)))
        weight = self._exact.training.weight[self.index]
        is_heavy = weight > _HEAVY * np.median(weight)
        # Heavy rows bend that fit, which then knows only as much as an equal few would tell it.
        n_effective = weight.sum() ** 2 / (weight @ weight) if is_heavy.any() else len(weight)
        noise = loss.noise * weight.mean() / weight[~is_heavy].mean()
        centre_variance = (noise + unspanned) * len(self._gram_of_centres) / n_effective

        def fit(leaf: int) -> float:
            """Fill in one leaf. For a trial leaf, return its gain beyond the least that counts."""
            own, entries = rows[leaf], slice(starts[leaf], starts[leaf + 1])
            gram, whitened, factor = self._conditioned(own, near[leaf], centre_variance)
            fitted = loss.minimise(own, gram)
            coef[entries], values[entries] = fitted.coef, fitted.values
            near_coef[leaf] = -solve_lower(factor, fitted.coef.T @ whitened, True).T
            if not (wants_leverages or leaf in trial):
                return 0.0
            influence[:, entries] = _influence(fitted)
            left_out = fitted.values + left_out_shift(fitted.steps, influence[0, entries])
            left_out[is_heavy[own]] = 0
            without_leaf = fitted.summed_loss(0 * left_out)
            return (1 - _LEAST_GAIN) * without_leaf - fitted.summed_loss(left_out)

        filled = [leaf for leaf, own in enumerate(rows) if len(own)]
        trial = filled[:: math.ceil(len(filled) / max(_TRIAL_ROWS // self._leaf_rows, 2))]
        if sum(self._in_turn(fit, trial)) > 0:
            self._in_turn(fit, [leaf for leaf in filled if leaf not in trial])
        else:
            coef[:] = values[:] = influence[:] = near_coef[:] = 0
        to_rows = sp.csr_array(
            (np.concatenate(shares), (np.concatenate(rows), np.arange(len(coef)))),
            shape=(len(self.index), len(coef)),
        )
        squared_norms = np.einsum("i,ij,ij->j", np.concatenate(shares), coef, values).clip(0)
        of_rows = np.array([to_rows @ each for each in influence])
        return Sweep(coef, to_rows @ values, of_rows, near_coef, squared_norms)

    def _in_turn(self, fit: Callable[[int], float], leaves: list[int]) -> list[float]:
        n_bytes = 8 * _MATRICES_PER_LEAF * (_OVERFLOW * self._leaf_rows) ** 2 * pool_size()
        at_once = self.evaluator.parallel and n_bytes <= self._leaves_bytes
        return parallel_map(fit, leaves, at_once)

    def _conditioned(
        self, rows: np.ndarray, near: np.ndarray, centre_variance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a leaf's Gram matrix, ``K_z L'^-1``, and the factor L of the centres' own."""
        evaluator, points = self._exact.bind(self.index[rows])
        gram = blocks.symmetric_block(evaluator, points, mirror=False)
        factor = jittered_cholesky(self._gram_of_centres[np.ix_(near, near)], centre_variance)
        cross = blocks.block(evaluator, points, evaluator.prepare(self._centres.vectors[near]))
        whitened = solve_lower(factor, cross)

        def condition(j: slice) -> None:
            """Do these columns from the diagonal down, and copy them to the rows."""
            core.subtract_product(gram[j.start :, j], whitened[j.start :], whitened[j].T)
            core.mirror(gram, j.start, j.stop)

        parallel_map(condition, slices(len(gram), blocks.STRIP_WIDTH))
        return gram, whitened, factor

    def expansion(self, functions: Functions, intercept: np.ndarray) -> Expansion:
        expansion = super().expansion(functions, intercept)
        coef, near_coef = functions.on_leaves()
        if not coef.any():
            return expansion
        of_centre, border, rows, _, near = self._partition
        support = self.index[np.concatenate(rows)]
        shape = (len(support), self._centres.vectors.shape[-1])
        leaves = Leaves(
            of_centre,
            centre_offsets(self._gram_of_centres.diagonal()),
            np.cumsum([0, *map(len, rows)]),
            LazyRows(shape, lambda rows: self._exact.vectors(support[rows])),
            coef,
            near,
            near_coef,
            border,
        )
        return replace(expansion, leaves=leaves, leaf_support=support)


def _influence(fit: LeafFit) -> np.ndarray:
    """Return `Sweep.influence` for one leaf."""
    ones = np.ones(len(fit.coef))
    by_output = [[inverse_diagonal(each), solve_factored(each, ones)] for each in fit.factors]
    return 1 - np.stack(by_output, axis=-1) / fit.curvature


def _bisect(
    K: np.ndarray, counts: np.ndarray, group: np.ndarray, most: float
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
