"""The regularization network on explicit features: a linear kernel, or centres.

One pass over the rows gathers their moments, and any alpha is solved from those. The features of
centres are whitened before they are multiplied, so the system is conditioned like the exact
network's, not like the square of a kernel block. The cheaper order is used only where it is safe.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._gram.features import CentreFeatures, Features
from .._gram.linalg import (
    EPS,
    add_outer,
    inverse_diagonal,
    jittered_cholesky,
    multiply,
    solve_factored,
    solve_lower,
)
from .dual import Report, Stopping, silent
from .kernel_ridge import LeaveOneOut, Posterior, RidgeFit
from .shifts import reduce_matrix


class Moments(NamedTuple):
    """Weighted means, and sums of products about them, of the features x and the targets y."""

    n_rows: int
    weight: float
    mean_x: np.ndarray
    mean_y: np.ndarray
    xx: np.ndarray
    xy: np.ndarray
    yy: np.ndarray

    def about(self, x: np.ndarray | float, y: np.ndarray | float) -> Moments:
        """Return the sums of products about another point."""
        dx, dy, weight = self.mean_x - x, self.mean_y - y, self.weight
        return self._replace(
            xx=self.xx + np.outer(weight * dx, dx),
            xy=self.xy + np.outer(weight * dx, dy),
            yy=self.yy + weight * dy**2,
        )

    def merge(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows together."""
        weight = self.weight + other.weight
        x = self.mean_x + (other.mean_x - self.mean_x) * (other.weight / weight)
        y = self.mean_y + (other.mean_y - self.mean_y) * (other.weight / weight)
        a, b = self.about(x, y), other.about(x, y)
        return Moments(a.n_rows + b.n_rows, weight, x, y, a.xx + b.xx, a.xy + b.xy, a.yy + b.yy)


def gather_moments(
    features: Features,
    Y: np.ndarray,
    weight: np.ndarray,
    report: Report = silent,
    alpha: float = 0.0,
) -> Moments:
    """Read the features once, for a penalty of ``alpha`` or more."""
    if not (
        isinstance(features, CentreFeatures) and _may_whiten_last(features, weight.sum(), alpha)
    ):
        return _sum_products(features, features.block, Y, weight, report)
    raw, factor = _sum_products(features, features.kernel_block, Y, weight, report), features.factor
    xx = solve_lower(factor, np.ascontiguousarray(solve_lower(factor, raw.xx).T))
    xy = solve_lower(factor, np.ascontiguousarray(raw.xy.T)).T
    return raw._replace(mean_x=solve_lower(factor, raw.mean_x), xx=(xx + xx.T) / 2, xy=xy)


def _may_whiten_last(features: CentreFeatures, total_weight: float, alpha: float) -> bool:
    """Whether to whiten the sums instead of the rows, which halves the work.

    That magnifies the sums' rounding by the norm of the centres' inverse Gram matrix, so it is done
    only where the result stays below a millionth of alpha.
    """
    if features.n < 4 * features.dim or features.dim < 256 or not alpha:
        return False
    probe, inverse_norm = np.random.default_rng(0).normal(size=features.dim), 1.0
    for _ in range(4):
        probe = solve_factored(features.factor, probe / np.linalg.norm(probe))
        inverse_norm = float(np.linalg.norm(probe))
    sample = features.kernel_block(np.arange(0, features.n, features.n // 256))
    rounding = EPS * total_weight * sample.var(axis=0).mean() * features.dim**0.5
    return bool(rounding * inverse_norm < 1e-6 * alpha)


def _sum_products(
    features: Features,
    read: Callable[[np.ndarray], np.ndarray],
    Y: np.ndarray,
    weight: np.ndarray,
    report: Report,
) -> Moments:
    """Sums are taken about the first block's mean, so that little cancels."""
    total, mean_y, dim = float(weight.sum()), np.average(Y, axis=0, weights=weight), features.dim
    xx, xy, drift = np.zeros((dim, dim)), np.zeros((dim, Y.shape[1])), np.zeros(dim)
    origin = np.zeros(dim)
    for part in features.parts(features.n):
        block, root = read(np.arange(part.start, part.stop)), np.sqrt(weight[part])
        if part.start == 0:
            origin = weight[part] @ block / weight[part].sum()
        block -= origin
        if (root != 1).any():
            block *= root[:, None]
        add_outer(xx, block)
        sums = (root * np.r_[(Y[part] - mean_y).T, np.ones((1, len(root)))]) @ block
        xy, drift = xy + sums[:-1].T, drift + sums[-1] / total
        report(1 - part.stop / features.n, 0.0)
    xx -= np.outer(total * drift, drift)
    return Moments(len(Y), total, origin + drift, mean_y, xx, xy, weight @ (Y - mean_y) ** 2)


class MomentRidge:
    """Solves ``(Phi' W Phi + alpha I) w = Phi' W y``, centred if there is an intercept."""

    def __init__(self, moments: Moments, intercept: bool) -> None:
        self.moments, self.intercept = moments, intercept
        self.sums = moments if intercept else moments.about(0.0, 0.0)
        self.origin, self.total_loss = moments.mean_x * intercept, self.sums.yy

    def expect(self, alphas: Sequence[float] | None, leave_one_out: bool = False) -> None:
        """Nothing is shared between alphas but the moments."""

    def factor(self, alpha: float) -> np.ndarray:
        system = self.sums.xx.copy()
        np.fill_diagonal(system, system.diagonal() + alpha)
        return jittered_cholesky(system)

    def solve(self, alpha: float, stopping: Stopping) -> RidgeFit:
        sums = self.sums
        w = solve_factored(self.factor(alpha), sums.xy)
        loss = sums.yy - np.einsum("ij,ij->j", w, 2 * sums.xy - sums.xx @ w)
        intercept = self.moments.mean_y * self.intercept - self.origin @ w
        return RidgeFit(w, intercept, alpha, (w**2).sum(axis=0), loss.clip(0))

    def leverage(self, factor: np.ndarray, block: np.ndarray) -> np.ndarray:
        """Return ``phi' G^-1 phi`` for each row of features, the intercept's share included."""
        solved = solve_lower(factor, block - self.origin)
        return np.einsum("ij,ij->i", solved, solved) + self.intercept / self.moments.weight


class FeatureRidge(MomentRidge):
    """`MomentRidge` with the rows at hand, for what needs a second pass over them."""

    def __init__(
        self,
        features: Features,
        Y: np.ndarray,
        weight: np.ndarray,
        moments: Moments,
        intercept: bool,
    ) -> None:
        super().__init__(moments, intercept)
        self.features, self.Y, self.weight = features, Y, weight
        self._expected: list[float] = []
        self._leverages: dict[float, np.ndarray] = {}

    def expect(self, alphas: Sequence[float] | None, leave_one_out: bool = False) -> None:
        """Have the next pass over the rows serve these alphas too."""
        if alphas is not None and leave_one_out:
            self._expected = list(dict.fromkeys(alphas))

    def residuals(self, fit: RidgeFit) -> np.ndarray:
        return self.Y - fit.intercept - self.features.values(fit.coef)

    def least_coefficients(self, w: np.ndarray) -> np.ndarray:
        """Return the smallest coefficients of the rows that give the weights w."""
        direction = solve_factored(self.factor(0.0), w)
        return self.weight * (self.features.values(direction) - self.origin @ direction)

    def leave_one_out(self, fit: RidgeFit, stopping: Stopping) -> LeaveOneOut:
        """The left-out residual of row i is ``residual_i / (1 - weight_i phi_i' G^-1 phi_i)``."""
        if fit.alpha not in self._leverages:
            room = int(self.features.budget / (32 * self.features.n))
            later = [alpha for alpha in self._expected if alpha != fit.alpha]
            self._expected = later[room:]
            self._leverages = self._all_leverages([fit.alpha, *later[:room]])
        hat, residuals = self.weight * self._leverages[fit.alpha], self.residuals(fit)
        return LeaveOneOut(residuals, residuals / np.maximum(1 - hat, 1e-15)[:, None], hat.sum())

    def _all_leverages(self, alphas: list[float]) -> dict[float, np.ndarray]:
        """Share one rotation of the features, among the alphas that its rounding does not blur."""
        floor = 1e-11 * np.trace(self.sums.xx)
        if len(alphas) < 3 or alphas[0] <= floor:
            factor = self.factor(alphas[0])
            self._expected = alphas[1:] + self._expected
            return {
                alphas[0]: _over_rows(self.features, lambda block: self.leverage(factor, block))
            }
        reduction = reduce_matrix(self.sums.xx.copy())
        shifted = {alpha: reduction.shifted(alpha) for alpha in alphas if alpha > floor}

        def leverages(block: np.ndarray) -> np.ndarray:
            rotated = multiply(block - self.origin, reduction.basis)
            return np.column_stack([system.quadratic(rotated) for system in shifted.values()])

        table = _over_rows(self.features, leverages)
        table += self.intercept / self.moments.weight
        return dict(zip(shifted, table.T, strict=True))

    def posterior(self, alpha: float, diagonal: np.ndarray, shift: np.ndarray | float) -> Posterior:
        """A posterior that differs from the prior only in the span of the features.

        ``diagonal`` is that of the full kernel, whose features are these plus ``shift``. An
        intercept is one more feature, equal to 1.
        """
        moments, extra = self.moments, int(self.intercept)
        mean = np.append(moments.mean_x + shift, np.ones(extra))
        system = np.pad(moments.xx, (0, extra)) + np.outer(moments.weight * mean, mean)
        factor = jittered_cholesky(system + alpha * np.eye(len(mean)))

        def variance(block: np.ndarray) -> np.ndarray:
            rows = np.c_[block + shift, np.ones((len(block), extra))]
            spanned = (rows**2).sum(axis=1) - extra
            return np.c_[alpha * (solve_lower(factor, rows) ** 2).sum(axis=1), spanned]

        inside, spanned = _over_rows(self.features, variance).T
        trace = alpha * inverse_diagonal(factor).sum()
        divergence = np.log(factor.diagonal() ** 2 / alpha).sum() + trace - len(mean)
        return Posterior(float(divergence), inside + (diagonal - spanned).clip(0))


def _over_rows(features: Features, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.concatenate([function(block) for _, block in features.stream()])
