"""What a basis offers to the problems."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypedDict

import numpy as np

from ..._gram.evaluators import KernelEvaluator
from ..._gram.features import Features
from ..._gram.matrix import Gram
from ..._native.operands import Routing, RowSource
from ..._solvers.ridge.interface import LEAST_UNEXPLAINED, Posterior, RidgeSolver
from ..._solvers.stopping import Report
from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.operator import KernelOperator
from ..._typing import Rows
from ...kernels._base import Kernel
from ..functions.expansion import Expansion


class RowCoefficients(NamedTuple):
    """``support``, ``coef`` and ``routing`` of an `Expansion` on the caller's own rows."""

    support: np.ndarray
    coef: np.ndarray
    routing: Routing | None = None


class Functions(Protocol):
    """A solution's functions without their intercepts. A basis asks only for the form it needs."""

    def on_rows(self) -> RowCoefficients: ...

    def on_features(self) -> np.ndarray:
        """Return the weights of the basis's features, of shape (n_features, n_outputs)."""

    def on_leaves(self) -> tuple[np.ndarray, np.ndarray]:
        """Return ``coef`` and ``near_coef`` of the `Sweep`, or empty arrays if there was none."""


class SavedSystem(TypedDict, total=False):
    """What a fitted network keeps of its linear system. These keys are part of the saved format.

    An exact fit has ``sample_weight``, and one on centres the last three. Of ``factor`` and of the
    moments' ``xx``, only the lower triangle is kept.
    """

    alpha: np.ndarray
    intercept: bool
    indefinite: bool
    sample_weight: np.ndarray
    spanning: np.ndarray
    factor: np.ndarray
    moments: dict[str, object]


class Basis(ABC):
    """A space of functions, seen from the m rows of a problem.

    ``rows`` in every method are positions among those m.

    Attributes
    ----------
    kernel : Kernel
    index : ndarray of shape (m,)
        Where they are among the caller's rows.
    budget : float
        The working memory, in bytes.
    """

    kernel: Kernel
    index: np.ndarray
    budget: float

    @property
    @abstractmethod
    def evaluator(self) -> KernelEvaluator:
        """What computes the kernel. Problems read its cost, and whether threads may share it."""

    @property
    @abstractmethod
    def diagonal(self) -> np.ndarray:
        """``K(x, x)`` of the full kernel, for each of the caller's rows."""

    @property
    def largest_diagonal(self) -> float:
        """About the largest of those, or 1 if they are all 0."""
        return float(self.diagonal.max()) or 1.0

    @property
    @abstractmethod
    def enclosing_radius(self) -> float:
        """The radius of the smallest ball around the rows in the full kernel's feature space."""

    @abstractmethod
    def reading_order(self, batch: DualBatch) -> np.ndarray | slice:
        """Return the order in which the entries are read fastest. Each stays in its problem."""

    def store(self, least_cost: float) -> bool:
        """Hold the Gram matrix for other bases to borrow, if it fits and its values cost more."""
        return False

    def borrow(self, lender: Basis, positions: np.ndarray) -> None:
        """Read Gram rows from a basis that stores them. These are the rows' positions there."""
        raise NotImplementedError

    def row_source(self, sizes: np.ndarray) -> RowSource | None:
        """Return Gram rows for the core, if it can solve problems of these sizes by itself."""
        return None

    @abstractmethod
    def operator(self, rows: np.ndarray, budget: float, reused: bool) -> KernelOperator:
        """Return the kernel on the rows of a dual problem. ``reused`` says that more follow."""

    @abstractmethod
    def operator_bytes(self, n_rows: np.ndarray) -> np.ndarray:
        """Return the most memory that operators on ``n_rows`` rows could use."""

    @abstractmethod
    def gram_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the full kernel's matrix on a few rows."""

    def outputs_at(
        self, rows: np.ndarray, expansion: Expansion, support: np.ndarray
    ) -> np.ndarray | None:
        """Return f at some rows, if that is quicker than by the expansion itself.

        ``support`` has the positions of the expansion's own rows.
        """
        return None

    @abstractmethod
    def coordinates(self) -> Gram | Features:
        """Return the Gram matrix, or features if they are fewer than the rows.

        A new solver needs no more than this.
        """

    @abstractmethod
    def ridge_solver(
        self, Y: np.ndarray, weight: np.ndarray, least_alpha: float, report: Report
    ) -> RidgeSolver:
        """Return the solver for targets of shape (m, n_targets), and alphas of at least this."""

    def fit_leaves(self, loss: LeafLoss, wants_leverages: bool) -> Sweep | None:
        """Fit what a first fit leaves unexplained. A basis without leaves returns None."""
        return None

    @abstractmethod
    def posterior(self, solver: RidgeSolver, alpha: float) -> Posterior:
        """Return the Gaussian process around that solver's fit, under the full kernel."""

    @abstractmethod
    def saved_system(self, solver: RidgeSolver) -> SavedSystem:
        """Return what it takes, beside the expansion, to set that solver's system up again."""

    @abstractmethod
    def feature_weights(self, coef: Rows) -> np.ndarray:
        """Return ``Phi.T @ coef``, for m rows of coef. Only for use in `Functions.on_features`."""

    @abstractmethod
    def expansion(self, functions: Functions, intercept: np.ndarray) -> Expansion:
        """Return a solution's functions in the form that predicts."""


def left_out_shift(steps: np.ndarray, leverages: np.ndarray) -> np.ndarray:
    """Return how one Newton step without a row moves f there, given its gradient over curvature."""
    return steps * leverages / np.maximum(1 - leverages, LEAST_UNEXPLAINED)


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
