"""The regularization network in the coefficients of its rows.

With ``Z = K + alpha diag(1 / weight)`` and ``u = Z^-1 1``, the minimiser of
``sum weight (y - f)^2 + alpha |f|^2`` is ``c = P y`` and ``b = u'y / sum(u)``, where
``P = Z^-1 - u u' / sum(u)``. Without an intercept, ``P = Z^-1``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._gram.linalg import EPS, inverse_diagonal
from .._gram.source import Gram
from .conjugate import LinearSolution
from .dual import Stopping
from .inverses import Inverse, RidgeSystem

#: The share of the targets' spread that rounding may add to a prediction.
_ROUNDING_ALLOWED = 1e-4


@dataclass(frozen=True)
class RidgeFit:
    """A fit of several targets with one alpha. The last axis of every array is the target.

    Attributes
    ----------
    coef : ndarray
        Of the rows, or of the features.
    alpha : float
        The alpha used, which exceeds the one asked for where float64 could not serve that.
    loss : ndarray
        The weighted sum of the squared residuals.
    residual : float
        The relative residual of an iterative solve.
    """

    coef: np.ndarray
    intercept: np.ndarray
    alpha: float
    squared_norm: np.ndarray
    loss: np.ndarray
    residual: float = 0.0
    n_iter: int = 1
    indefinite: bool = False


@dataclass(frozen=True)
class LeaveOneOut:
    """The residuals of a fit, those with each row left out, and the trace of the hat matrix."""

    residuals: np.ndarray
    left_out: np.ndarray
    dof: float


@dataclass(frozen=True)
class Posterior:
    """A Gaussian process around a fit, for a prior of amplitude 1.

    ``divergence`` is twice the Kullback-Leibler divergence from the prior, less the part that the
    mean adds. ``variance`` is that of the function at each training row.
    """

    divergence: float
    variance: np.ndarray


class KernelRidge:
    """Solves for any alpha on one set of rows. ``expect`` says when many alphas will follow."""

    def __init__(self, gram: Gram, Y: np.ndarray, weight: np.ndarray, intercept: bool) -> None:
        self.system, self.weight, self.intercept = RidgeSystem(gram, weight), weight, intercept
        self.offset = np.average(Y, axis=0, weights=weight) * intercept
        self.Y = Y - self.offset
        self.total_loss = weight @ self.Y**2
        self._sides = np.c_[self.Y, np.ones((gram.n, int(intercept)))]
        self._many = self._diagonals = False
        self._last: tuple[RidgeFit, Inverse | None, np.ndarray] | None = None

    def expect(self, alphas: Sequence[float] | None, leave_one_out: bool = False) -> None:
        """Prepare for these alphas, or for many unknown ones."""
        many = alphas is None or len(set(alphas)) > (3 if leave_one_out else 8)
        self._many |= many and self.system.fits_reduction
        self._diagonals |= leave_one_out

    def inverse(self, alpha: float, stopping: Stopping, indefinite: bool = False) -> Inverse:
        system = self.system
        if indefinite:
            return system.indefinite(alpha)
        if self._many:
            return system.reduced(alpha)
        if system.fits_factor or self._diagonals:
            advice = "Raise cache_size, set n_centers, or search with criterion='cv'."
            return system.factored(alpha, "The exact leave-one-out", advice)
        return system.matrix_free(alpha, stopping)

    def _attempt(self, alpha: float, stopping: Stopping, indefinite: bool = False) -> RidgeFit:
        self._last = inverse = None
        found = (
            None
            if self._many or self._diagonals or indefinite
            else self.system.refined(alpha, self._sides)
        )
        if found is None:
            inverse = self.inverse(alpha, stopping, indefinite)
            found = inverse.solve(self._sides)
        fit = replace(self._assemble(found, alpha), indefinite=indefinite)
        self._last = fit, inverse, found.x[:, -1]
        return fit

    def _assemble(self, found: LinearSolution, alpha: float) -> RidgeFit:
        coef, b = found.x[:, : self.Y.shape[1]], np.zeros(self.Y.shape[1])
        if self.intercept:
            b = coef.sum(axis=0) / found.x[:, -1].sum()
            coef = coef - np.outer(found.x[:, -1], b)
        residuals = alpha * coef / self.weight[:, None]
        squared_norm = np.einsum("ij,ij->j", coef, self.Y - b - residuals).clip(0)
        loss = self.weight @ residuals**2
        return RidgeFit(
            coef, b + self.offset, alpha, squared_norm, loss, found.residual, found.n_iter
        )

    def solve(self, alpha: float, stopping: Stopping) -> RidgeFit:
        """Fit, raising alpha if the Gram matrix is singular to working precision at this one."""
        diagonal, used = abs(self.system.gram.diagonal), alpha
        size = float(diagonal @ self.weight) or 1.0
        spread = np.sqrt(self.total_loss / self.weight.sum()) + 1e-300
        while True:
            try:
                fit = self._attempt(used, stopping)
            except np.linalg.LinAlgError:
                if used > 1e-11 * size:
                    return self._attempt(max(alpha, 1e-9 * size), stopping, indefinite=True)
                used = max(100 * used, EPS * size)
                continue
            error = 4 * EPS * np.sqrt(diagonal.max()) * np.sqrt(diagonal @ (fit.coef / spread) ** 2)
            if not error.max() > _ROUNDING_ALLOWED or used > size:
                return fit
            used = max(used * min(3 * error.max() / _ROUNDING_ALLOWED, 1e4), EPS * size)

    def residuals(self, fit: RidgeFit) -> np.ndarray:
        return fit.alpha * fit.coef / self.weight[:, None]

    def leave_one_out(self, fit: RidgeFit, stopping: Stopping) -> LeaveOneOut:
        """The left-out residual of row i is ``c_i / P_ii``."""
        if self._last is None or self._last[0] is not fit or self._last[1] is None:
            self._diagonals = True
            self._attempt(fit.alpha, stopping, fit.indefinite)
        assert self._last is not None
        _, inverse, u = self._last
        assert inverse is not None
        diagonal = inverse.diagonal() - (u**2 / u.sum() if self.intercept else 0)
        dof = len(diagonal) - fit.alpha * float((diagonal / self.weight).sum())
        with np.errstate(divide="ignore", invalid="ignore"):
            return LeaveOneOut(self.residuals(fit), fit.coef / diagonal[:, None], dof)

    def posterior(self, alpha: float) -> Posterior:
        """The posterior of unweighted rows. An intercept adds 1 to the kernel."""
        self._last = None
        inverse = self.system.factored(alpha, "a factor", "Raise cache_size.")
        diagonal = inverse_diagonal(inverse.factor)
        log_det = np.log(inverse.factor.diagonal() ** 2 / alpha).sum()
        if self.intercept:
            u = inverse.solve(np.ones((len(diagonal), 1))).x[:, 0]
            diagonal, log_det = diagonal - u**2 / (1 + u.sum()), log_det + np.log1p(u.sum())
        leverage = (1 - alpha * diagonal).clip(0)
        return Posterior(float(log_det - leverage.sum()), alpha * leverage)

    def smoother(self, inverse: Inverse, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ``b(x) = P k + u / sum(u)`` for each column ``k = K(rows, x)``, and the part of
        ``K(x, x)`` that the rows explain."""
        solved = inverse.solve(np.c_[columns, np.ones((len(columns), int(self.intercept)))]).x
        basis = solved[:, : columns.shape[1]]
        explained = np.einsum("ij,ij->j", columns, basis)
        if self.intercept:
            u, missing = solved[:, -1], 1 - basis.sum(axis=0)
            basis, explained = (
                basis + np.outer(u, missing / u.sum()),
                explained - missing**2 / u.sum(),
            )
        return basis, explained
