"""The regularization network on explicit features: a linear kernel, or centres."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..._gram.features import Features
from ..._runtime import costs
from ..._runtime.linalg import (
    inverse_diagonal,
    jittered_cholesky,
    multiply,
    solve_factored,
    solve_lower,
)
from ..._runtime.memory import KEPT_SHARE
from ..stopping import Stopping
from .interface import LEAST_UNEXPLAINED, LeaveOneOut, Posterior, RidgeFit, RidgeSolver
from .moments import Moments
from .reduction import reduce_matrix

#: An alpha below this share of the trace would be lost in the rounding error of a reduction.
_LEAST_REDUCED_ALPHA = 1e-11


class NormalEquations:
    """``(Phi' W Phi + alpha I) w = Phi' W y``, centred if there is an intercept.

    Attributes
    ----------
    sums : Moments
        About ``origin``.
    origin : ndarray of shape (dim,)
        The features' mean with an intercept, and otherwise 0.
    """

    def __init__(self, moments: Moments, has_intercept: bool) -> None:
        self.moments = moments
        self.has_intercept = has_intercept
        self.sums = moments if has_intercept else moments.about(0.0, 0.0)
        self.origin = moments.mean_x * has_intercept

    def factor(self, alpha: float) -> np.ndarray:
        return jittered_cholesky(self.sums.xx, alpha)

    def leverage(self, factor: np.ndarray, block: np.ndarray) -> np.ndarray:
        """Return ``phi' G^-1 phi`` for each row of features, the intercept's share included."""
        solved = solve_lower(factor, block - self.origin)
        return np.einsum("ij,ij->i", solved, solved) + self.intercept_leverage

    @property
    def intercept_leverage(self) -> float:
        return self.has_intercept / self.moments.weight


class FeatureSolver(RidgeSolver):
    """Solves from the moments, and reads the rows again only for their residuals and leverages.

    Parameters
    ----------
    features : Features
    Y : ndarray of shape (n_rows, n_targets)
    weight : ndarray of shape (n_rows,)
    moments : Moments
        Of these rows, and of any that were seen before them.
    has_intercept : bool
    """

    def __init__(
        self,
        features: Features,
        Y: np.ndarray,
        weight: np.ndarray,
        moments: Moments,
        has_intercept: bool,
    ) -> None:
        self.features = features
        self.weight = weight
        self.has_intercept = has_intercept
        self.equations = NormalEquations(moments, has_intercept)
        self.loss_at_zero = self.equations.sums.yy
        self._Y = Y
        self._alphas_to_come: list[float] = []
        self._leverages: dict[float, np.ndarray] = {}

    def plan(self, alphas: Sequence[float] | None, leave_one_out: bool) -> None:
        if alphas is not None and leave_one_out:
            self._alphas_to_come = list(dict.fromkeys(alphas))

    def solve(self, alpha: float, targets: np.ndarray, stopping: Stopping) -> RidgeFit:
        equations = self.equations
        xy = equations.sums.xy[:, targets]
        w = solve_factored(equations.factor(alpha), xy)
        explained = np.einsum("ij,ij->j", w, 2 * xy - equations.sums.xx @ w)
        loss = (self.loss_at_zero[targets] - explained).clip(0)
        intercept = equations.moments.mean_y[targets] * self.has_intercept - equations.origin @ w
        return RidgeFit(targets, w, intercept, alpha, (w**2).sum(axis=0), loss)

    def residuals(self, fit: RidgeFit) -> np.ndarray:
        return self._Y[:, fit.targets] - fit.intercept - self.features.values(fit.coef)

    def feature_weights(self, fit: RidgeFit) -> np.ndarray:
        return fit.coef

    def row_coef(self, fit: RidgeFit) -> np.ndarray:
        """Without a penalty many coefficients give the same weights, and these are the smallest."""
        if fit.alpha > 0:
            return self.weight[:, None] * self.residuals(fit) / fit.alpha
        direction = solve_factored(self.equations.factor(0.0), fit.coef)
        values = self.features.values(direction) - self.equations.origin @ direction
        return self.weight[:, None] * values

    def leave_one_out(self, fit: RidgeFit) -> LeaveOneOut:
        """The left-out residual of row i is ``residual_i / (1 - weight_i phi_i' G^-1 phi_i)``."""
        if fit.alpha not in self._leverages:
            self._find_leverages(fit.alpha)
        hat_diagonal = self.weight * self._leverages[fit.alpha]
        unexplained = np.maximum(1 - hat_diagonal, LEAST_UNEXPLAINED)
        return LeaveOneOut(self.residuals(fit) / unexplained[:, None], hat_diagonal)

    def _find_leverages(self, alpha: float) -> None:
        """One pass over the rows serves this alpha, and as many of the next as fit.

        That makes a search of twelve alphas on 300 centres 1.9 times as fast.
        """
        equations = self.equations
        n_that_fit = int(KEPT_SHARE * self.features.budget / (8 * self.features.n))
        later = [each for each in self._alphas_to_come if each != alpha]
        together = [alpha, *later[:n_that_fit]]
        floor = _LEAST_REDUCED_ALPHA * np.trace(equations.sums.xx)
        if len(together) < costs.FACTORS_WITH_LEAVE_ONE_OUT or alpha <= floor:
            factor = equations.factor(alpha)
            self._leverages = {alpha: self._over_rows(lambda b: equations.leverage(factor, b))}
            self._alphas_to_come = later
            return
        reduction = reduce_matrix(equations.sums.xx.copy())
        alphas = [each for each in together if each > floor]

        def leverages(block: np.ndarray) -> np.ndarray:
            rotated = multiply(block - equations.origin, reduction.Q)
            return np.column_stack([reduction.quadratic(each, rotated) for each in alphas])

        table = self._over_rows(leverages)
        table += equations.intercept_leverage
        self._leverages = dict(zip(alphas, table.T, strict=True))
        self._alphas_to_come = later[n_that_fit:]

    def posterior(self, alpha: float, diagonal: np.ndarray, shift: np.ndarray | float) -> Posterior:
        """A posterior that differs from the prior only in the span of the features.

        ``diagonal`` is that of the full kernel, whose features are these plus ``shift``. An
        intercept is one more feature, equal to 1.
        """
        moments = self.equations.moments
        n_extra = int(self.has_intercept)
        mean = np.append(moments.mean_x + shift, np.ones(n_extra))
        system = np.pad(moments.xx, (0, n_extra)) + np.outer(moments.weight * mean, mean)
        factor = jittered_cholesky(system + alpha * np.eye(len(mean)))

        def variances(block: np.ndarray) -> np.ndarray:
            rows = np.c_[block + shift, np.ones((len(block), n_extra))]
            prior = (rows**2).sum(axis=1) - n_extra
            return np.c_[alpha * (solve_lower(factor, rows) ** 2).sum(axis=1), prior]

        posterior_in_span, prior_in_span = self._over_rows(variances).T
        trace = alpha * inverse_diagonal(factor).sum()
        divergence = np.log(factor.diagonal() ** 2 / alpha).sum() + trace - len(mean)
        return Posterior(float(divergence), posterior_in_span + (diagonal - prior_in_span).clip(0))

    def _over_rows(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([function(block) for _, block in self.features.stream()])
