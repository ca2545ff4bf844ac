"""The regularization network in the coefficients of its rows.

With ``Z = K + alpha diag(1 / weight)`` and ``u = Z^-1 1``, the minimiser of
``sum weight (y - f)^2 + alpha |f|^2`` is ``c = P y`` and ``b = u'y / sum(u)``, where
``P = Z^-1 - u u' / sum(u)``. Without an intercept, ``P = Z^-1``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._gram.matrix import Gram
from ..._native import core
from ..._runtime import costs
from ..._runtime.linalg import EPS
from ..stopping import Stopping
from .conjugate_gradients import LinearSolution
from .interface import LeaveOneOut, Posterior, RidgeFit, RidgeSolver
from .inverses import Factored, Inverse, RidgeSystem

#: The share of the targets' spread that rounding may add to a prediction.
_ROUNDING_ALLOWED = 1e-4
#: If a factorisation fails at an alpha above this share of ``trace(K)``, rounding is not the cause:
#: the kernel is indefinite.
_BEYOND_ROUNDING = 1e-11
#: For an indefinite kernel, alpha is at least this share of the trace.
_LEAST_INDEFINITE_ALPHA = 1e-9
#: After a factorisation fails, alpha is raised by this factor.
_ALPHA_GROWTH = 100
#: After one whose error is too large, alpha is raised in proportion to the excess, but by at most
#: this factor.
_LARGEST_ALPHA_GROWTH = 1e4


@dataclass(frozen=True)
class _KeptInverse:
    """The inverse of the last solve and its u, which leave-one-out at that alpha can use again."""

    alpha: float
    indefinite: bool
    inverse: Inverse
    u: np.ndarray


class GramSolver(RidgeSolver):
    """Chooses among the inverses of `RidgeSystem`, by the memory and the alphas to come.

    Parameters
    ----------
    gram : Gram
    Y : ndarray of shape (n_rows, n_targets)
    weight : ndarray of shape (n_rows,)
        Positive.
    has_intercept : bool
    """

    def __init__(self, gram: Gram, Y: np.ndarray, weight: np.ndarray, has_intercept: bool) -> None:
        self.system = RidgeSystem(gram, weight)
        self.weight = weight
        self.has_intercept = has_intercept
        self._offset = core.moments(np.ascontiguousarray(Y), weight)[0] * has_intercept
        self._Y = Y - self._offset
        self.loss_at_zero = weight @ self._Y**2
        self._uses_reduction = False
        self._needs_diagonals = False
        self._kept: _KeptInverse | None = None

    def plan(self, alphas: Sequence[float] | None, leave_one_out: bool) -> None:
        most_factors = costs.FACTORS_WITHOUT_LEAVE_ONE_OUT
        if leave_one_out:
            most_factors = costs.FACTORS_WITH_LEAVE_ONE_OUT
        are_many = alphas is None or len(set(alphas)) > most_factors
        self._uses_reduction |= are_many and self.system.fits_reduction
        self._needs_diagonals |= leave_one_out

    def _direct_inverse(self, alpha: float, indefinite: bool) -> Inverse:
        if indefinite:
            return self.system.indefinite(alpha)
        if self._uses_reduction:
            return self.system.reduced(alpha)
        advice = "Raise cache_size, set n_centers='auto', or search with criterion='cv'."
        return self.system.factored(alpha, "The exact leave-one-out", advice)

    def inverse(self, alpha: float, stopping: Stopping, indefinite: bool = False) -> Inverse:
        if indefinite or self._needs_diagonals or self.system.fits_factor:
            return self._direct_inverse(alpha, indefinite)
        return self.system.matrix_free(alpha, stopping)

    def _with_ones(self, columns: np.ndarray) -> np.ndarray:
        return np.concatenate([columns, np.ones((len(columns), int(self.has_intercept)))], axis=1)

    def _solve_system(
        self, alpha: float, B: np.ndarray, stopping: Stopping, indefinite: bool
    ) -> LinearSolution:
        self._kept = None  # frees its factor first
        may_refine = not (self._uses_reduction or self._needs_diagonals or indefinite)
        if may_refine and (found := self.system.refined(alpha, B)) is not None:
            return found
        inverse = self.inverse(alpha, stopping, indefinite)
        found = inverse.solve(B)
        if found.remainder is None:
            self._kept = _KeptInverse(alpha, indefinite, inverse, found.x[:, -1])
        return found

    def _fit(
        self, alpha: float, targets: np.ndarray, stopping: Stopping, indefinite: bool = False
    ) -> RidgeFit:
        Y = self._Y[:, targets]
        found = self._solve_system(alpha, self._with_ones(Y), stopping, indefinite)
        coef = found.x[:, : len(targets)]
        b = np.zeros(len(targets))
        if self.has_intercept:
            u = found.x[:, -1]
            b = coef.sum(axis=0) / u.sum()
            coef = coef - u[:, None] * b
        remainder: np.ndarray | float = 0.0
        if found.remainder is not None:
            remainder = found.remainder[:, : len(targets)] - np.outer(found.remainder[:, -1], b)
        residuals = alpha * coef / self.weight[:, None] + remainder
        return RidgeFit(
            targets,
            coef,
            intercept=b + self._offset[targets],
            alpha=alpha,
            squared_norm=np.maximum((coef * (Y - b - residuals)).sum(axis=0), 0),
            loss=self.weight @ residuals**2,
            relative_residual=found.relative_residual,
            n_iter=found.n_iter,
            indefinite=indefinite,
            remainder=remainder,
        )

    def _rounding_error(self, fit: RidgeFit) -> float:
        """The error that float64 makes in a prediction, as a share of the target's spread."""
        diagonal = abs(self.system.gram.diagonal)
        spread = np.sqrt(self.loss_at_zero[fit.targets] / self.weight.sum()) + 1e-300
        sizes = np.sqrt(diagonal @ (fit.coef / spread) ** 2)
        return float(4 * EPS * np.sqrt(diagonal.max()) * sizes.max())

    def solve(self, alpha: float, targets: np.ndarray, stopping: Stopping) -> RidgeFit:
        """Fit, raising alpha if the Gram matrix is singular to working precision at this one."""
        trace = float(abs(self.system.gram.diagonal) @ self.weight) or 1.0
        used = alpha
        while True:
            try:
                fit = self._fit(used, targets, stopping)
            except np.linalg.LinAlgError:
                if used > _BEYOND_ROUNDING * trace:
                    break
                growth: float = _ALPHA_GROWTH
            else:
                excess = self._rounding_error(fit) / _ROUNDING_ALLOWED
                if not excess > 1 or used > trace:
                    return fit
                growth = min(3 * excess, _LARGEST_ALPHA_GROWTH)
            used = max(growth * used, EPS * trace)
        used = max(alpha, _LEAST_INDEFINITE_ALPHA * trace)
        return self._fit(used, targets, stopping, indefinite=True)

    def residuals(self, fit: RidgeFit) -> np.ndarray:
        return fit.alpha * fit.coef / self.weight[:, None] + fit.remainder

    def row_coef(self, fit: RidgeFit) -> np.ndarray:
        return fit.coef

    def _inverse_for(self, fit: RidgeFit) -> _KeptInverse:
        if self._kept and (self._kept.alpha, self._kept.indefinite) == (fit.alpha, fit.indefinite):
            return self._kept
        self._kept = None  # frees its factor first
        inverse = self._direct_inverse(fit.alpha, fit.indefinite)
        u = inverse.solve(np.ones((len(self.weight), 1))).x[:, 0]
        return _KeptInverse(fit.alpha, fit.indefinite, inverse, u)

    def leave_one_out(self, fit: RidgeFit) -> LeaveOneOut:
        """The left-out residual of row i is ``c_i / P_ii``."""
        kept = self._inverse_for(fit)
        p_diagonal = kept.inverse.diagonal()
        if self.has_intercept:
            p_diagonal = p_diagonal - kept.u**2 / kept.u.sum()
        leverages = 1 - fit.alpha * p_diagonal / self.weight
        with np.errstate(divide="ignore", invalid="ignore"):
            return LeaveOneOut(fit.coef / p_diagonal[:, None], leverages)

    def _factored(self, alpha: float) -> Factored:
        if self._kept and self._kept.alpha == alpha and isinstance(self._kept.inverse, Factored):
            return self._kept.inverse
        self._kept = None  # frees its factor first
        return self.system.factored(alpha, "a factor", "Raise cache_size.")

    def posterior(self, alpha: float) -> Posterior:
        """The posterior of unweighted rows. An intercept adds 1 to the kernel."""
        inverse = self._factored(alpha)
        diagonal = inverse.diagonal()
        log_det = np.log(inverse.factor.diagonal() ** 2 / alpha).sum()
        if self.has_intercept:
            u = inverse.solve(np.ones((len(diagonal), 1))).x[:, 0]
            diagonal -= u**2 / (1 + u.sum())
            log_det += np.log1p(u.sum())
        leverage = (1 - alpha * diagonal).clip(0)
        return Posterior(float(log_det - leverage.sum()), alpha * leverage)
