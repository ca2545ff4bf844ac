"""The two crossings between a learned kernel's cells and the numbers that the problems work on.

A problem sees features, and the kernel on those. A fitted machine keeps tidy cells, which are far
smaller, and the `TableKernel` that takes them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
from sklearn.base import clone

from .._lazy import LazyRows
from .._learning.reading import ReadTable
from .._problems.functions.expansion import Expansion
from .._problems.rows.training import short_hashes
from .._runtime.cache import Cache
from .._typing import MatrixLike, Rows
from ..kernels._base import Kernel
from ..kernels._learned import TableKernel
from ..kernels._rows import as_rows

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
        return LazyRows(shape, lambda rows: encoder.transform(cells[rows]))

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
