"""A machine's training set, posed once and solved for any penalty."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import is_integer
from .._gram.evaluators import Evaluator, bind
from .._gram.features import CentreFeatures, MatrixFeatures
from .._gram.memory import budget_of, require, require_result
from .._gram.source import Gram
from .._lazy import cached_property
from .._progress import Progress
from .._solvers.pivoted import pivoted_cholesky
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import Kernel
from ..kernels._registry import resolve_kernel, takes_gamma
from ..kernels._rows import as_rows
from .inputs import check_weights
from .rows import choose_centres, row_keys, variances


@dataclass(frozen=True)
class LeftOut:
    """What the last fit would predict for each of the caller's rows, had that row been left out.

    Attributes
    ----------
    margins : ndarray or None
        For a classifier, positive where the prediction is right.
    by_folds : bool
        Whether folds stood in for spans: too few free support vectors, or too many for memory.
    """

    predictions: np.ndarray
    margins: np.ndarray | None = None
    by_folds: bool = False


@dataclass(frozen=True)
class Centres:
    """The chosen rows, those of them that span the rest, and the Cholesky factor of the latter."""

    index: np.ndarray
    spanning: np.ndarray
    factor: np.ndarray

    def features(
        self, kernel: Kernel, basis: Any, X: Any, rows: np.ndarray, budget: float
    ) -> CentreFeatures:
        """Return the features of ``X[rows]``. ``basis`` is `Task.basis` of the centres."""
        evaluator, points = bind(kernel, basis[self.spanning])
        return CentreFeatures(evaluator, points, self.factor, X, rows, budget)

    def spread(self, coef: np.ndarray) -> np.ndarray:
        """Extend coefficients of the spanning centres to all, with zeros."""
        full = np.zeros((len(self.index), *coef.shape[1:]))
        full[self.spanning] = coef
        return full


def linear_features(evaluator: Evaluator, points: Any, budget: float) -> MatrixFeatures | None:
    """Return the rows, if they are the kernel's features and narrow enough for a Hessian."""
    if evaluator.linear and points.width <= 4096 and 32 * points.width**2 <= budget:
        return MatrixFeatures(points.matrix(), budget)
    return None


def store_weights(machine: Any, evaluator: Evaluator, weights: np.ndarray) -> None:
    """Keep f as weights of a linear kernel's features, and undo their shift in the intercept."""
    machine._weights = weights
    if evaluator.shift is not None:
        machine.intercept_ = machine.intercept_ - evaluator.shift @ weights


class Task(ABC):
    """Holds the validated rows, the kernel and the budget.

    ``notes`` holds the warnings that the last `fit` calls for. The caller decides whether to raise
    them.
    """

    kernel: Kernel

    def __init__(self, machine: Any, X: Any, sample_weight: Any) -> None:
        self.X, self.n = X, X.shape[0]
        self.weight = check_weights(sample_weight, self.n)
        self.total_weight = float(self.weight.sum())
        self.budget = budget_of(machine.cache_size)
        self.precomputed = machine._is_precomputed()
        self.notes: list[Warning] = []
        if machine.n_centers is None:
            if not self.precomputed and X.dtype != object:
                advice = "Set n_centers, which reads X in blocks."
                require_result(24 * X.size, "An exact fit, which copies X,", advice)
            return
        asked = machine.n_centers
        count = min(asked, self.n) if is_integer(asked) else len(asked)
        advice = "Lower n_centers or raise cache_size."
        require(48 * count**2, self.budget, f"A fit with n_centers={count:,}", advice)

    @cached_property
    def keys(self) -> np.ndarray:
        return row_keys(np.arange(self.n) if self.precomputed else self.X)

    def choose_kernel(self, machine: Any, index: np.ndarray, weight: np.ndarray) -> None:
        gamma = machine.gamma
        if takes_gamma(machine.kernel) and (gamma is None or isinstance(gamma, str)):
            if self.X.dtype == object:
                raise ValueError(f"gamma={gamma!r} needs numeric features. Give gamma a number.")
            if gamma in ("scale", "variance"):
                gamma = 1 / (variances(self.X, index, weight)[gamma == "scale"] or 1.0)
            else:
                gamma = 1 / self.X.shape[1]
        self.kernel = resolve_kernel(
            machine.kernel, gamma=gamma, degree=machine.degree, coef0=machine.coef0
        )

    def basis(self, index: np.ndarray) -> Any:
        """Return a copy of some rows, as the centres of kernel functions."""
        if isinstance(self.kernel, PrecomputedKernel):
            return index
        return self.X[index] if self.X.dtype == object else as_rows(self.X[index])

    def stored_rows(self, index: np.ndarray) -> Any:
        """Return the rows that a fitted model keeps: none, for a precomputed kernel."""
        return np.empty((0, 0)) if self.precomputed else self.basis(index)

    def bind_rows(self, index: np.ndarray, centre: bool = False) -> tuple[Evaluator, Any]:
        """Return an evaluator, and these rows prepared for either side of a Gram matrix."""
        evaluator, points = bind(self.kernel, self.basis(index), centre)
        return evaluator, evaluator.prepare(self.X, index) if self.precomputed else points

    def factorise_centres(self, index: np.ndarray) -> Centres:
        found = pivoted_cholesky(Gram(*self.bind_rows(index), self.budget), len(index))
        if not found.complete:
            raise ValueError(
                f"n_centers needs a positive definite kernel, and {self.kernel!r} is not."
            )
        if not len(found.pivots):
            return Centres(index, np.zeros(1, dtype=int), np.ones((1, 1)))  # the kernel is zero
        return Centres(index, found.pivots, found.factor[found.pivots])

    def centre_rows(self, machine: Any) -> np.ndarray:
        keys = self.keys if is_integer(machine.n_centers) else np.empty(0)
        return choose_centres(machine.n_centers, keys, self.weight, machine.random_state)

    @cached_property
    def diagonal(self) -> np.ndarray:
        """``K(x, x)`` for each of the caller's rows."""
        parts = np.array_split(
            np.arange(self.n), 1 + (0 if self.precomputed else self.X.size // 2**20)
        )
        return np.concatenate(
            [Gram(*self.bind_rows(part), 0).diagonal for part in parts if len(part)]
        )

    def note_slack_ball(self, radius: float, norm: float) -> None:
        self.notes.append(
            UserWarning(
                f"max_norm={radius} does not bind: the empirical risk is already least at a norm "
                f"of {norm:.4g}, and that fit is returned."
            )
        )

    @abstractmethod
    def start_from(self, state: dict[str, Any]) -> None:
        """Take a warm start from an earlier fit's attributes, if they match these rows."""

    @abstractmethod
    def expect(self, machines: Sequence[Any], leave_one_out: bool) -> None:
        """Prepare to fit all these machines, which differ only in penalty and epsilon."""

    @abstractmethod
    def fit(self, machine: Any, progress: Progress) -> None:
        """Solve for the machine's penalty, starting from the last fit, and set its attributes."""

    @abstractmethod
    def fitted(self, machine: Any) -> np.ndarray:
        """Return the last fit's predictions for the caller's rows of positive weight."""

    @abstractmethod
    def left_out(self, machine: Any) -> LeftOut:
        """Estimate the last fit's leave-one-out predictions."""

    @abstractmethod
    def degrees_of_freedom(self, machine: Any) -> float:
        """Return the effective number of parameters of the last fit, averaged over targets."""


def one_or_many(values: Any) -> Any:
    """Return a float for one problem, and an array for several."""
    array = np.array(values, dtype=float).ravel()
    return float(array[0]) if len(array) == 1 else array


def drop_single(columns: np.ndarray) -> np.ndarray:
    """Return a vector for one target."""
    return columns[..., 0] if columns.shape[-1] == 1 else columns
