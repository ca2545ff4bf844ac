"""How a machine's fitted attributes hold its functions, as scikit-learn's do.

With a learned kernel, a problem sees features and the kernel on those. The fitted machine keeps
tidy cells instead, which are far smaller, and the `TableKernel` that takes them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from sklearn.base import clone

from .._lazy import LazyRows
from .._learning.reading import ReadTable
from .._problems.functions.decisions import DecisionRule
from .._problems.functions.expansion import Expansion
from .._problems.functions.one_vs_one import pair_routing
from .._problems.losses.interface import Solution, drop_single
from .._problems.losses.ridge import RidgeSolution
from .._problems.losses.smooth_solution import SmoothSolution
from .._problems.losses.svm_solution import SupervisedSVMSolution, SVMSolution
from .._problems.rows.background import Background
from .._problems.rows.training import short_hashes
from .._runtime.cache import Cache
from .._typing import MatrixLike, Rows
from ..kernels._base import Kernel
from ..kernels._learned import TableKernel
from ..kernels._rows import as_rows, dense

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
            dense(machine.dual_coef_).T,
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
        if solution.problem.ramps is not None:
            machine._ramps = solution.problem.ramps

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
            ramps=machine._ramps,
        )


Storage = type[SupportVectors] | type[EveryRow]


if TYPE_CHECKING:
    from .base import KernelMachine


def as_stored(expansion: Expansion, read: ReadTable | None) -> Expansion:
    """Return a solution's functions with their own copy of every row that they need."""
    leaves = expansion.leaves
    if leaves is not None:
        assert expansion.leaf_support is not None
        rows = leaves.vectors[:] if read is None else read.encoded.tidy(expansion.leaf_support)
        expansion = replace(expansion, leaves=replace(leaves, vectors=rows))
    if read is None:
        return expansion
    return replace(
        expansion, kernel=clone(read.kernel), vectors=read.encoded.tidy(expansion.support)
    )


def on_features(stored: Expansion, cache: Cache) -> Expansion:
    """Undo that for a `TableKernel`. Cells are read only where the cache lacks their rows."""
    kernel = cast(TableKernel, stored.kernel)
    encoder = kernel.encoder

    def features_of(cells: np.ndarray) -> Rows:
        shape = (len(cells), encoder.n_features)
        return stored.seen(LazyRows(shape, lambda rows: encoder.transform(cells[rows])))

    leaves = stored.leaves and replace(stored.leaves, vectors=features_of(stored.leaves.vectors))
    vectors = features_of(stored.vectors)
    return replace(
        stored, kernel=kernel._on_features(), vectors=vectors, leaves=leaves, cache=cache
    )


def hashes_of(kernel: Kernel, X: MatrixLike) -> np.ndarray:
    """Return the `short_hashes` that a fit with this kernel makes of these rows."""
    if isinstance(kernel, TableKernel):
        return short_hashes(kernel.encoder.read(X).codes)
    return short_hashes(as_rows(X))


def hash_rows(machine: KernelMachine, X: MatrixLike) -> tuple[np.ndarray, np.ndarray, bool] | None:
    """Return the hashes of these rows, and the sorted ones of a machine's training rows.

    The flag says whether those are complete: an older file knows only the rows that it stores.
    Rows that are neither numbers nor a table have no hashes.
    """
    kernel, functions = machine.kernel_, machine._expansion()
    if functions.vectors.dtype == object and not isinstance(kernel, TableKernel):
        return None
    training = machine._row_hashes
    if training is None:
        stored = [functions.vectors, *([functions.leaves.vectors] if functions.leaves else [])]
        training = np.concatenate([hashes_of(kernel, each) for each in stored])
    return hashes_of(kernel, X), np.sort(training), machine._row_hashes is not None


def as_stored_rows(kernel: Kernel, X: MatrixLike) -> Rows:
    """Return new rows in the form in which a machine with this kernel keeps its own."""
    if isinstance(kernel, TableKernel):
        read = kernel.encoder.read(X)
        return read.tidy(np.arange(read.table.n_rows))
    return as_rows(X)
