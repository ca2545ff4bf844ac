"""What a loss gives to the fit of leaves, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

#: ``1 - leverage`` is known no better than this.
_LEAST_UNEXPLAINED = 1e-12


def left_out_shift(steps: np.ndarray, leverages: np.ndarray) -> np.ndarray:
    """Return how one Newton step without a row moves f there, given its gradient over curvature."""
    return steps * leverages / np.maximum(1 - leverages, _LEAST_UNEXPLAINED)


class LeafFit(NamedTuple):
    """The minimiser within one leaf, and the loss around it.

    Attributes
    ----------
    coef, values : ndarray of shape (n_rows, n_outputs)
    curvature : ndarray of shape (n_rows, n_outputs), or (n_rows, 1) if the outputs share it
    steps : ndarray of shape (n_rows, n_outputs)
        The gradient over the curvature.
    factors : iterable of ndarray
        For each column of the curvature, the Cholesky factor of ``K + diag(1 / curvature)``.
    summed_loss : callable
        From any values of the leaf's function to the loss of its rows.
    """

    coef: np.ndarray
    values: np.ndarray
    curvature: np.ndarray
    steps: np.ndarray
    factors: Iterable[np.ndarray]
    summed_loss: Callable[[np.ndarray], float]


class LeafLoss(Protocol):
    """A loss in which the fit on the centres is a fixed part of f."""

    @property
    def n_outputs(self) -> int: ...

    @property
    def noise(self) -> float:
        """A typical row's variance, in the kernel's units."""

    def minimise(self, rows: np.ndarray, gram: np.ndarray) -> LeafFit: ...


class Sweep(NamedTuple):
    """The fits of all leaves. They are zeros if leaves do not help.

    Attributes
    ----------
    coef : ndarray
        As in `Leaves`.
    values : ndarray of shape (m, n_outputs)
        What the leaves add to f at each row.
    influence : ndarray of shape (2, m, n_outputs)
        The diagonal and the row sums of each leaf's hat matrix, if leverages were asked for.
    near_coef : ndarray
        As in `Leaves`.
    squared_norms : ndarray of shape (n_outputs,)
        The sum of the leaves' own, in which a shared row counts once.
    """

    coef: np.ndarray
    values: np.ndarray
    influence: np.ndarray
    near_coef: np.ndarray
    squared_norms: np.ndarray

    def leverages(self, of_centres: np.ndarray) -> np.ndarray:
        """Estimate those of both stages. A leaf undoes what a row did to the centres' fit."""
        own, undone = self.influence
        return own + of_centres * np.minimum(1 - undone, 1 - own).clip(0)
