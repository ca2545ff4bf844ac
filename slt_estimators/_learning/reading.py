"""Turn a table into a training set of numbers, with an encoder that is new or a fixed kernel's."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._copies import are_surely_repeats, find_first_copies, has_many_copies, may_be_id, mix_keys
from .._problems.bases.choice import BasisSpec
from .._problems.rows.targets import Targets
from .._problems.rows.training import TrainingSet, row_keys
from .._runtime.memory import require_result
from .._tables.encoder import EncodedTable, TableEncoder
from .._tables.table import Column, Table
from ..kernels._learned import TableKernel

#: An exact fit holds the features about this many times: once for each term of the kernel, and
#: those again joined and shifted.
_COPIES_OF_FEATURES = 12

#: The cells' codes are kept if they take at most this share of the budget. A fit reads them a dozen
#: times, and each reading visits every column in Python.
_CODES_SHARE = 1 / 32


class ReadTable(NamedTuple):
    """A table of training rows, and the kernel whose encoder has read it.

    ``noise`` is `Targets.noise`, if the kernel was learned for this fit.
    """

    encoded: EncodedTable
    training: TrainingSet
    kernel: TableKernel
    warnings: Sequence[Warning]
    noise: np.ndarray | None = None


def as_training_set(table: EncodedTable, weight: np.ndarray, spec: BasisSpec) -> TrainingSet:
    """Return the features. A fit that could not hold them is refused before any more work."""
    X = table.features
    n_rows, width = X.shape
    if spec.n_centers is None:
        what = f"An exact fit on the {width:,} features of {n_rows:,} rows"
        advice = "Set n_centers='auto', or drop or ignore some columns."
        require_result(_COPIES_OF_FEATURES * 8 * X.size, what, advice)
    are_few = 8 * table.codes.size <= _CODES_SHARE * spec.budget
    training = TrainingSet(X, weight, codes=table.codes[:] if are_few else table.codes)
    spec.require_memory(training)
    return training


def read_with(kernel: TableKernel, table: Table, weight: np.ndarray, spec: BasisSpec) -> ReadTable:
    encoded = kernel.encoder.read(table)
    return ReadTable(encoded, as_training_set(encoded, weight, spec), kernel, encoded.warnings())


def fit_encoder(
    table: Table, weight: np.ndarray, targets: Targets, given: Mapping[Hashable, str]
) -> TableEncoder:
    """Fit the encoder on the distinct rows that count, so that weights equal repeats."""
    counts = weight * (targets.row_factors > 0)
    rows = _distinct_rows(table.columns, targets.y, counts)
    encoder = TableEncoder(table, rows, given)
    pairs = list(zip(table.columns, encoder.readers, strict=True))
    ignored = {each.name: "ignored" for each, reader in pairs if reader.kind == "ignored"}
    ignored |= _ids_of_copies(table, encoder, given, targets, rows)
    if ignored:  # an ID may have hidden copies
        others = [each for each in table.columns if each.name not in ignored]
        if len(fewer := _distinct_rows(others, targets.y, counts)) != len(rows):
            encoder = TableEncoder(table, fewer, {**given, **ignored})
    return encoder


def _ids_of_copies(
    table: Table,
    encoder: TableEncoder,
    given: Mapping[Hashable, str],
    targets: Targets,
    rows: np.ndarray,
) -> dict[Hashable, str]:
    """Return the counters that are all that tells copied rows apart, whatever their names."""
    in_use = [(j, each) for j, each in enumerate(table.columns) if encoder.readers[j].roles]
    ids = {
        column.name: "ignored"
        for j, column in in_use
        if encoder.kinds[j] == "number" and not {j, column.name} & given.keys()
        if column.numbers is not None and may_be_id(column.numbers[rows])
    }
    if not ids:
        return {}
    others = [each.codes()[rows] for _, each in in_use if each.name not in ids]
    if not others:
        return {}
    X, y = np.column_stack(others), targets.y[rows]
    of_targets = row_keys(y.reshape(len(rows), -1).astype(float))
    first_copy = find_first_copies(row_keys(X), of_targets, y.ndim == 1, X.__getitem__)
    return ids if has_many_copies(first_copy, y if y.ndim == 1 else 0 * rows) else {}


def _distinct_rows(columns: Sequence[Column], y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A row that was observed again is returned twice, so that its categories get indicators."""
    keys = row_keys(y.reshape(len(y), -1).astype(float))
    for column in columns:
        keys = mix_keys(keys, row_keys(column.codes()[:, None]))
    counted = np.flatnonzero(weight)
    _, first, group = np.unique(keys[counted], return_index=True, return_inverse=True)
    rows = counted[first]
    counts = np.bincount(group, weight[counted])
    if are_surely_repeats((column.codes()[rows] for column in columns), y[rows], counts):
        return rows.repeat(np.minimum(counts, 2).astype(int))
    return rows
