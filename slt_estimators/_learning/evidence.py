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

from .._native import core
from .._native.operands import Points
from .._runtime import costs
from .._runtime.linalg import cholesky, invert_factor, multiply, upper_times_transpose
from .._runtime.threads import parallel_map, pieces
from ..kernels._terms import ProjectedTerm, row_sums

#: On fewer rows than this, a step's time goes to Python and not to arithmetic. On more, float32
#: makes a learned fit 1.5 times as fast.
_FEWEST_FLOAT32_ROWS = 300

#: The largest condition number of Z for float32. Times that type's rounding error, it is 0.02.
_MOST_FLOAT32_CONDITION = 3e5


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
    """One for each term, one for Z, and one for the work that is under way."""
    return n_terms + 2


def make_workspace(n_terms: int, n_rows: int) -> np.ndarray:
    """Return the matrices that `Evidence` works in. Fresh ones would cost more than the work."""
    return np.empty((n_matrices(n_terms), n_rows, n_rows))


def in_float32(workspace: np.ndarray) -> np.ndarray:
    """Return a workspace of the same shape, in the first half of the same memory."""
    return workspace.reshape(-1).view(np.float32)[: workspace.size].reshape(workspace.shape)


def suits_float32(terms: Sequence[ProjectedTerm], seen: Observations) -> bool:
    """Whether float32 saves time, and still gives the gradient to about a percent."""
    condition = sum(term.amplitude for term in terms) * seen.precision.sum()
    return len(seen.Y) >= _FEWEST_FLOAT32_ROWS and condition <= _MOST_FLOAT32_CONDITION


class Evidence:
    """F for some rows. It is valid until ``workspace`` is used again.

    The matrices have the workspace's precision, and all that is returned is in float64.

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
        self._kernels = workspace[:-2]
        self._inverse, self._scratch = workspace[-2:]
        n, width = features.shape
        self._pieces = pieces(
            n, n * len(terms) * (costs.COMPILED_ENTRY + costs.DENSE_FEATURE * width)
        )
        points = [Points.of(term._embed(features)) for term in terms]
        if workspace.dtype == np.float32:
            points = [each.in_float32() for each in points]
        self.embedded = [each.values for each in points]

        def fill(rows: slice) -> None:
            for term, own, values in zip(terms, points, self._kernels, strict=True):
                term.fill(own[rows], own, values[rows])

        parallel_map(fill, self._pieces)
        self.observe(seen)

    def observe(self, seen: Observations) -> None:
        """Take other observations of the same rows."""
        self.seen = seen
        Z = self._inverse
        amplitudes = np.array([term.amplitude for term in self.terms], Z.dtype)
        np.matmul(amplitudes, self._kernels.reshape(len(amplitudes), -1), out=Z.reshape(-1))
        np.fill_diagonal(Z, Z.diagonal() + 1 / seen.precision)
        half_log_det = float(np.log(cholesky(Z).diagonal()).sum())
        root = invert_factor(Z, self._scratch)  # the inverse of Z is root @ root.T
        sides = np.c_[np.ones(len(Z)), seen.Y].astype(Z.dtype)
        solved = multiply(root, multiply(root.T, sides)).astype(float)
        self._u = solved[:, 0]
        total = self._u.sum()
        self.coef = solved[:, 1:] - np.outer(self._u, self._u @ seen.Y / total)
        self.diagonal = np.einsum("ij,ij->i", root, root) - self._u**2 / total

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
        upper_times_transpose(self._scratch, out=self._inverse)
        thin = np.c_[self._u / self._u.sum() ** 0.5, self.coef * self._misfit_slope**0.5]
        thin = thin.astype(self._inverse.dtype)

        def of_piece(rows: slice) -> Gradient:
            twice_W = self._inverse[rows]
            core.subtract_product(twice_W, thin[rows], thin.T)
            log_amplitudes = []
            mapped = []
            penalties = []
            for term, U, values in self._by_term():
                weights = np.multiply(twice_W, values[rows], out=self._scratch[rows])
                log_amplitudes.append(term.amplitude * row_sums(weights).sum(dtype=float) / 2)
                mapped.append(term.gradients(weights, U, rows))
                penalties.append(term.penalty_gradients(weights, U, rows) / 2)
            return Gradient(np.array(log_amplitudes), mapped, penalties)

        log_amplitudes, mapped, penalties = zip(*parallel_map(of_piece, self._pieces), strict=True)
        return Gradient(
            np.sum(log_amplitudes, axis=0),
            [np.concatenate(each, dtype=float) for each in zip(*mapped, strict=True)],
            [np.sum(each, axis=0, dtype=float) for each in zip(*penalties, strict=True)],
        )

    def slopes_of_mean(self, coef: np.ndarray) -> list[np.ndarray]:
        """Return the gradient of ``K @ coef`` at each row, in each term's mapped space."""
        return [
            term.gradients(values * coef, U, slice(None)) for term, U, values in self._by_term()
        ]
