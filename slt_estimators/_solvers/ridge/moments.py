"""The moments of features and targets: one pass over the rows, from which any alpha is solved.

The features of centres are whitened before they are multiplied, so the system is conditioned like
the exact network's, not like the square of a kernel block. The cheaper order is used only where it
is safe.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._gram.features import CentreFeatures, Features
from ..._runtime import costs
from ..._runtime.linalg import EPS, add_outer, solve_factored, solve_lower
from ..stopping import Report, silent

#: Whitening the moments at the end, and not each block of features, saves time from this many rows
#: for each centre. A fit of 20,000 rows on 1,000 centres is 1.55 times as fast.
_ROWS_PER_CENTRE = 4
#: It is safe if the rounding error that it adds stays below this share of alpha.
_SAFE_SHARE_OF_ALPHA = 1e-6
#: The steps of the power method by which that error is estimated.
_POWER_STEPS = 4
#: The estimate reads about this many rows.
_SAMPLED_ROWS = 256


class Moments(NamedTuple):
    """Weighted means, and sums of products about them, of the features x and the targets y.

    Attributes
    ----------
    weight : float
        The sum of the rows' weights.
    mean_x : ndarray of shape (dim,)
    mean_y, yy : ndarray of shape (n_targets,)
    xx : ndarray of shape (dim, dim)
    xy : ndarray of shape (dim, n_targets)
    """

    n_rows: int
    weight: float
    mean_x: np.ndarray
    mean_y: np.ndarray
    xx: np.ndarray
    xy: np.ndarray
    yy: np.ndarray

    def about(self, x: np.ndarray | float, y: np.ndarray | float) -> Moments:
        """Return the sums of products about another point."""
        dx = self.mean_x - x
        dy = self.mean_y - y
        return self._replace(
            xx=self.xx + np.outer(self.weight * dx, dx),
            xy=self.xy + np.outer(self.weight * dx, dy),
            yy=self.yy + self.weight * dy**2,
        )

    def merge(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows together."""
        weight = self.weight + other.weight
        x = self.mean_x + (other.mean_x - self.mean_x) * (other.weight / weight)
        y = self.mean_y + (other.mean_y - self.mean_y) * (other.weight / weight)
        a = self.about(x, y)
        b = other.about(x, y)
        return Moments(a.n_rows + b.n_rows, weight, x, y, a.xx + b.xx, a.xy + b.xy, a.yy + b.yy)


def gather_moments(
    features: Features, Y: np.ndarray, weight: np.ndarray, report: Report = silent
) -> Moments:
    """Read the features once. Y has shape (n, n_targets), and ``weight`` is positive."""
    return _sum_products(features, features.block, Y, weight, report)


def gather_centre_moments(
    features: CentreFeatures, Y: np.ndarray, weight: np.ndarray, least_alpha: float, report: Report
) -> Moments:
    """`gather_moments`, in half the time where no alpha below ``least_alpha`` makes that unsafe."""
    if not _may_whiten_last(features, weight.sum(), least_alpha):
        return gather_moments(features, Y, weight, report)
    raw = _sum_products(features, features.kernel_block, Y, weight, report)

    def whitened_columns(matrix: np.ndarray) -> np.ndarray:
        return solve_lower(features.factor, np.ascontiguousarray(matrix.T))

    xx = whitened_columns(solve_lower(features.factor, raw.xx))
    return raw._replace(
        mean_x=solve_lower(features.factor, raw.mean_x),
        xx=(xx + xx.T) / 2,
        xy=whitened_columns(raw.xy).T,
    )


def _may_whiten_last(features: CentreFeatures, total_weight: float, alpha: float) -> bool:
    """Whitening the sums magnifies their rounding by the norm of the centres' inverse Gram."""
    if (
        features.n < _ROWS_PER_CENTRE * features.dim
        or features.dim < costs.FACTOR_BLOCK
        or not alpha
    ):
        return False
    probe = np.random.default_rng(0).normal(size=features.dim)
    for _ in range(_POWER_STEPS):
        probe = solve_factored(features.factor, probe / np.linalg.norm(probe))
    inverse_norm = np.linalg.norm(probe)
    sample = features.kernel_block(np.arange(0, features.n, max(features.n // _SAMPLED_ROWS, 1)))
    rounding = EPS * total_weight * sample.var(axis=0).mean() * features.dim**0.5
    return bool(rounding * inverse_norm < _SAFE_SHARE_OF_ALPHA * alpha)


def _sum_products(
    features: Features,
    read: Callable[[np.ndarray], np.ndarray],
    Y: np.ndarray,
    weight: np.ndarray,
    report: Report,
) -> Moments:
    """Sums are taken about the first block's mean, so that little cancels."""
    total_weight = float(weight.sum())
    mean_y = np.average(Y, axis=0, weights=weight)
    origin = np.zeros(features.dim)
    mean_from_origin = np.zeros(features.dim)
    xx = np.zeros((features.dim, features.dim))
    xy = np.zeros((features.dim, Y.shape[1]))
    for part in features.parts(features.n):
        block = read(np.arange(part.start, part.stop))
        root_weight = np.sqrt(weight[part])
        if part.start == 0:
            origin = weight[part] @ block / weight[part].sum()
        block -= origin
        if (root_weight != 1).any():
            block *= root_weight[:, None]
        add_outer(xx, block)
        targets_and_ones = np.r_[(Y[part] - mean_y).T, np.ones((1, len(block)))]
        sums = (root_weight * targets_and_ones) @ block
        xy += sums[:-1].T
        mean_from_origin += sums[-1] / total_weight
        report(1 - part.stop / features.n, 0.0)
    xx -= np.outer(total_weight * mean_from_origin, mean_from_origin)
    yy = weight @ (Y - mean_y) ** 2
    return Moments(len(Y), total_weight, origin + mean_from_origin, mean_y, xx, xy, yy)
