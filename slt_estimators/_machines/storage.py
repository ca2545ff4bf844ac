"""The two ways in which a machine's fitted attributes hold its functions, as scikit-learn's do."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._problems.functions.decisions import DecisionRule
from .._problems.functions.expansion import Expansion
from .._problems.functions.one_vs_one import pair_routing
from .._problems.losses.interface import Solution, drop_single
from .._problems.losses.ridge import RidgeSolution
from .._problems.losses.smooth_solution import SmoothSolution
from .._problems.losses.svm import SupervisedSVMSolution, SVMSolution
from .._problems.rows.background import Background

if TYPE_CHECKING:
    from .base import KernelMachine


def one_or_many(values: np.ndarray) -> float | np.ndarray:
    """Return a float for one output, and an array for several."""
    return float(values[0]) if len(values) == 1 else np.array(values, dtype=float)


class Fitted(NamedTuple):
    """All that takes time to make of a solution, so that storing it takes none.

    Attributes
    ----------
    expansion : Expansion
        As it is stored.
    rule : DecisionRule or None
    training_error : float
    shape : tuple of int
        That of X.
    row_hashes : ndarray or None
        `short_hashes` of the rows that had weight, if they are numbers or a table.
    std_factor : float
        `Solution.std_factor`.
    background : Background or None
        None if the rows are no numbers.
    """

    expansion: Expansion
    rule: DecisionRule | None
    training_error: float
    shape: tuple[int, ...]
    row_hashes: np.ndarray | None
    std_factor: float = 1.0
    background: Background | None = None


class SupportVectors:
    """The attributes of ``SVC`` and ``SVR``."""

    is_dense = False

    @staticmethod
    def store(machine: KernelMachine, solution: Solution, fitted: Fitted) -> None:
        assert isinstance(solution, SVMSolution)
        expansion = fitted.expansion
        machine.support_ = expansion.support.astype(np.int32)
        machine.support_vectors_ = expansion.vectors
        machine.dual_coef_ = np.ascontiguousarray(expansion.coef.T)
        machine.intercept_ = expansion.intercept
        machine.n_support_ = np.array([len(expansion.support)], dtype=np.int32)
        n_iter = solution.n_iter
        machine.n_iter_ = n_iter if len(n_iter) > 1 else int(n_iter[0])
        machine.fit_status_ = int(not solution.converged)
        machine.shape_fit_ = fitted.shape
        machine._on_centres = expansion.on_centres
        if isinstance(solution, SupervisedSVMSolution):
            machine.dual_gap_ = one_or_many(solution.duality_gap)

    @staticmethod
    def expansion(machine: KernelMachine) -> Expansion:
        has_pairs = len(machine.n_support_) > 1 and not machine._on_centres
        return Expansion(
            machine.kernel_,
            machine.support_,
            machine.support_vectors_,
            machine.dual_coef_.T,
            np.asarray(machine.intercept_),
            machine._weights,
            pair_routing(machine.n_support_) if has_pairs else None,
            machine._on_centres,
        )


class EveryRow:
    """The attributes of ``KernelRidge``: a coefficient for every row, or for every centre."""

    is_dense = True

    @staticmethod
    def store(machine: KernelMachine, solution: Solution, fitted: Fitted) -> None:
        assert isinstance(solution, RidgeSolution | SmoothSolution)
        expansion = fitted.expansion
        machine.X_fit_ = expansion.vectors
        machine.dual_coef_ = drop_single(expansion.coef)
        machine.intercept_ = one_or_many(expansion.intercept)
        machine.n_iter_ = solution.n_iter
        if expansion.on_centres:
            machine.support_ = expansion.support
        if expansion.leaves is not None:
            machine._leaves = expansion.leaves

    @staticmethod
    def expansion(machine: KernelMachine) -> Expansion:
        n_vectors = len(machine.dual_coef_)
        on_centres = hasattr(machine, "support_")
        return Expansion(
            machine.kernel_,
            machine.support_ if on_centres else np.arange(n_vectors),
            machine.X_fit_,
            machine.dual_coef_.reshape(n_vectors, -1),
            np.atleast_1d(machine.intercept_),
            machine._weights,
            on_centres=on_centres,
            leaves=machine._leaves,
        )


Storage = type[SupportVectors] | type[EveryRow]
