"""The evidence of a Gaussian process for a sum of kernels, and its gradient.

Let ``Z = K + diag(1 / precision)``, let P be its inverse after a free intercept is projected out,
and let ``q = trace(Y' P Y)``. Up to a constant, the negative log evidence for each target is::

    F = misfit + ln det Z / 2 + ln(1' Z^-1 1) / 2

If the precisions are known, the misfit is ``q / 2`` over the number of targets. Otherwise the
common amplitude of signal and noise is profiled out, and it is ``(n - 1) / 2 * ln q``. K is then in
units of the noise, so that a network on it has the evidence's own penalty at ``alpha = 1``.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .._native import core
from .._runtime.partition import slices
from ..kernels._terms import ProjectedTerm

#: `core.mirror` copies this many columns at a time, which stay in the CPU's cache.
_MIRRORED_COLUMNS = 128


class Observations(NamedTuple):
    """Noisy values of the process.

    Attributes
    ----------
    Y : ndarray of shape (n, n_targets)
        Not constant.
    precision : ndarray of shape (n,)
    n_absolute : int
        If the precisions are known, and not only their ratios, the number of free targets.
    """

    Y: np.ndarray
    precision: np.ndarray
    n_absolute: int = 0


class Gradient(NamedTuple):
    """Of F, in each term's log amplitude, mapped rows and penalties."""

    log_amplitudes: np.ndarray
    mapped: list[np.ndarray]
    penalties: list[np.ndarray]


def n_matrices(n_terms: int) -> int:
    """One for each term, one for Z, and one for products."""
    return n_terms + 2


def make_workspace(n_terms: int, n_rows: int) -> np.ndarray:
    """Return the matrices that `Evidence` works in. Fresh ones would cost more than the work."""
    return np.empty((n_matrices(n_terms), n_rows, n_rows))


class Evidence:
    """F for some rows. It is valid until ``workspace`` is used again.

    Attributes
    ----------
    value : float
    coef : ndarray of shape (n, n_targets)
        ``P Y``, the coefficients of the posterior mean.
    diagonal : ndarray of shape (n,)
        That of P: one over the variance of a row's observation, given all the others.
    """

    def __init__(
        self,
        terms: Sequence[ProjectedTerm],
        features: np.ndarray,
        seen: Observations,
        workspace: np.ndarray,
    ) -> None:
        self.terms = terms
        self.features = features
        self.embedded = [term._embed(features) for term in terms]
        *self._kernels, self._inverse, self._scratch = workspace
        for term, U, values in self._by_term():
            term.fill(U, values)
        self.observe(seen)

    def observe(self, seen: Observations) -> None:
        """Take other observations of the same rows."""
        self.seen = seen
        Z = self._inverse
        Z[:] = 0
        np.fill_diagonal(Z, 1 / seen.precision)
        for term, _, values in self._by_term():
            blas.daxpy(values.ravel(), Z.ravel(), a=term.amplitude)
        half_log_det = _invert(Z)
        self._u = Z.sum(axis=1)
        total = self._u.sum()
        self.coef = Z @ seen.Y - np.outer(self._u, self._u @ seen.Y / total)
        self.diagonal = Z.diagonal() - self._u**2 / total

        q = float(np.vdot(seen.Y, self.coef))
        n_free = len(Z) - 1
        self._misfit_slope = 1 / seen.n_absolute if seen.n_absolute else n_free / q
        misfit = q / 2 / seen.n_absolute if seen.n_absolute else n_free / 2 * np.log(q)
        self.value = misfit + half_log_det + np.log(total) / 2

    def _by_term(self) -> Iterator[tuple[ProjectedTerm, np.ndarray, np.ndarray]]:
        return zip(self.terms, self.embedded, self._kernels, strict=True)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance of the process at each row, given the other rows."""
        mean = self.seen.Y - self.coef / self.diagonal[:, None]
        return mean, np.maximum(1 / self.diagonal - 1 / self.seen.precision, 0)

    def gradient(self) -> Gradient:
        """``dF = trace(W dK)``, with ``W = P / 2 - coef coef' dmisfit/dq``. Call this once."""
        thin = np.c_[self._u / self._u.sum() ** 0.5, self.coef * self._misfit_slope**0.5]
        twice_W = self._inverse
        core.subtract_product(twice_W, thin, thin.T)
        log_amplitudes = []
        mapped = []
        penalties = []
        for term, U, values in self._by_term():
            log_amplitudes.append(term.amplitude * np.vdot(twice_W, values) / 2)
            weights = np.multiply(twice_W, values, out=self._scratch)
            mapped.append(term.gradients(weights, U))
            penalties.append(term.penalty_gradients(weights, U) / 2)
        return Gradient(np.array(log_amplitudes), mapped, penalties)

    def signal_variance(self) -> float:
        """Return the prior's variance of a row's value, around the mean of all."""
        pairs = zip(self.terms, self._kernels, strict=True)
        return sum(term.amplitude * (1 - float(values.mean())) for term, values in pairs)

    def slopes_of_mean(self, coef: np.ndarray) -> list[np.ndarray]:
        """Return the gradient of ``K @ coef`` at each row, in each term's mapped space."""
        return [
            term.gradients(np.multiply(values, coef, out=self._scratch), U)
            for term, U, values in self._by_term()
        ]


def of_noise(seen: Observations) -> float:
    """Return F for K = 0, where only the ratios of the precisions are known."""
    residuals = seen.Y - np.average(seen.Y, axis=0, weights=seen.precision)
    q = seen.precision @ (residuals**2).sum(axis=1)
    log_dets = np.log(seen.precision.sum()) - np.log(seen.precision).sum()
    return float((len(residuals) - 1) * np.log(q) + log_dets) / 2


def _invert(Z: np.ndarray) -> float:
    """Overwrite a positive definite matrix with its inverse, and return half of ln det Z."""
    factor, failed = lapack.dpotrf(Z.T, lower=False, overwrite_a=True, clean=False)
    if failed:
        raise np.linalg.LinAlgError("The kernel is singular to working precision.")
    half_log_det = float(np.log(factor.diagonal()).sum())
    lapack.dpotri(factor, lower=False, overwrite_c=True)
    for part in slices(len(Z), _MIRRORED_COLUMNS):
        corner = np.tril(Z[part, part])
        Z[part, part] = corner + np.tril(corner, -1).T
        core.mirror(Z, part.start, part.stop)
    return half_log_det
