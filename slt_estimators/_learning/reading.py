"""Turn a table into a training set of numbers, for a new kernel or a fixed one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._problems.bases.choice import BasisSpec
from .._problems.rows.training import TrainingSet
from .._runtime.memory import BLOCK_SHARE, require_result
from .._tables.encoder import EncodedTable
from .._tables.table import Table
from ..kernels._learned import TableKernel

#: An exact fit holds the features about this many times: once for each term of the kernel, and
#: those again joined and shifted.
_COPIES_OF_FEATURES = 12


class ReadTable(NamedTuple):
    """A table of training rows, and the kernel whose encoder has read it.

    ``noise`` is `Targets.noise`, if the kernel was learned for this fit. ``shrinkage`` is the
    factor that unseen rows have put on that kernel.
    """

    encoded: EncodedTable
    training: TrainingSet
    kernel: TableKernel
    warnings: Sequence[Warning]
    noise: np.ndarray | None = None
    shrinkage: float = 1.0

    def shrunk(self, factor: float) -> ReadTable:
        """Return the same with the kernel times a factor. Other fits may share the old terms."""
        kernel = self.kernel
        terms = [type(t)(factor * t.amplitude, t.projection, t.penalties) for t in kernel.terms]
        shrunk = TableKernel(kernel.encoder, terms, kernel.importances)
        return self._replace(kernel=shrunk, shrinkage=factor * self.shrinkage)


def as_training_set(table: EncodedTable, weight: np.ndarray, spec: BasisSpec) -> TrainingSet:
    """Return the features. A fit that could not hold them is refused before any more work."""
    X = table.features
    n_rows, width = X.shape
    if spec.n_centers is None:
        what = f"An exact fit on the {width:,} features of {n_rows:,} rows"
        advice = "Set n_centers='auto', or drop or ignore some columns."
        require_result(_COPIES_OF_FEATURES * 8 * X.size, what, advice)
    # A fit reads the codes a dozen times, and each reading visits every column in Python.
    are_few = 8 * table.codes.size <= BLOCK_SHARE * spec.budget
    training = TrainingSet(X, weight, codes=table.codes[:] if are_few else table.codes)
    spec.require_memory(training)
    return training


def read_with(kernel: TableKernel, table: Table, weight: np.ndarray, spec: BasisSpec) -> ReadTable:
    encoded = kernel.encoder.read(table)
    return ReadTable(encoded, as_training_set(encoded, weight, spec), kernel, encoded.warnings())
