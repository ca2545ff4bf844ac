"""What a solver of the regularization network offers, and what it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._runtime.linalg import SUM_ROUNDING
from ..stopping import Stopping

#: ``1 - leverage`` is known no better than this.
LEAST_UNEXPLAINED = SUM_ROUNDING


@dataclass(frozen=True)
class RidgeFit:
    """The fit of some targets with one alpha.

    Attributes
    ----------
    targets : ndarray of shape (t,)
        The columns of Y that were fitted.
    coef : ndarray of shape (n_rows, t) or (n_features, t)
    intercept, squared_norm, loss : ndarray of shape (t,)
        The loss is the weighted sum of the squared residuals.
    alpha : float
        The alpha used, which exceeds the one asked for where float64 could not serve that.
    relative_residual : float
        What an iterative solve left of the linear system; 0 after a direct one.
    remainder : ndarray of shape (n_rows, t) or 0
        What that adds to the residuals.
    """

    targets: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    alpha: float
    squared_norm: np.ndarray
    loss: np.ndarray
    relative_residual: float = 0.0
    n_iter: int = 1
    indefinite: bool = False
    remainder: np.ndarray | float = 0.0


@dataclass(frozen=True)
class LeaveOneOut:
    """Each row's residual when it is left out, of shape (n_rows, t), and its leverage."""

    residuals: np.ndarray
    leverages: np.ndarray

    @property
    def degrees_of_freedom(self) -> float:
        return float(self.leverages.sum())


@dataclass(frozen=True)
class Posterior:
    """A Gaussian process around a fit, for a prior of amplitude 1.

    Attributes
    ----------
    divergence : float
        Twice the Kullback-Leibler divergence from the prior, less the part that the mean adds.
    variance : ndarray of shape (n_rows,)
        That of the function at each training row.
    """

    divergence: float
    variance: np.ndarray


class RidgeSolver(ABC):
    """Minimises ``sum weight (y - f)^2 + alpha |f|^2`` on one set of rows, for any alpha.

    Attributes
    ----------
    has_intercept : bool
    loss_at_zero : ndarray of shape (n_targets,)
        The loss of the best function of norm 0.
    """

    has_intercept: bool
    loss_at_zero: np.ndarray

    @abstractmethod
    def plan(self, alphas: Sequence[float] | None, leave_one_out: bool) -> None:
        """Say which alphas will follow, or with None that many will. This changes only speed."""

    @abstractmethod
    def solve(self, alpha: float, targets: np.ndarray, stopping: Stopping) -> RidgeFit:
        """Fit the columns ``targets`` of Y."""

    @abstractmethod
    def residuals(self, fit: RidgeFit) -> np.ndarray:
        """Return ``y - f`` on the training rows, of shape (n_rows, t)."""

    @abstractmethod
    def leave_one_out(self, fit: RidgeFit) -> LeaveOneOut:
        """Return the exact leave-one-out residuals."""

    @abstractmethod
    def row_coef(self, fit: RidgeFit) -> np.ndarray:
        """Return the coefficients of the rows' kernel functions, of shape (n_rows, t)."""

    def feature_weights(self, fit: RidgeFit) -> np.ndarray | None:
        """Return the features' weights, of shape (n_features, t), if those were solved for."""
        return None
