"""The guesses about a table that a model is to read: each column's kind, and the codes in y."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._problems.rows.targets import Targets
from .._problems.rows.training import row_keys
from .._runtime.stop import stoppable
from .._tables.encoder import EncodedTable, TableEncoder
from .._tables.spelling import is_missing
from .._tables.table import Column, Table
from .copies import are_surely_repeats, has_many_copies, mix_keys
from .ids import counts_rows, has_id_name, mirrors_sort, possible_ids
from .kinds import Guess, kind_of
from .rows import readings_of_copies
from .target_codes import without_codes

#: A counter that stays a number is worth a warning if its importance is above this.
_IMPORTANT_COUNTER = 0.2


@dataclass(frozen=True)
class ColumnGuesses:
    """A table as it was read.

    Attributes
    ----------
    encoded : EncodedTable
    weight : ndarray of shape (n,)
        The caller's, but 0 in each row whose y is a code for a missing value.
    warnings : list of Warning
    counters : list of int
        The columns that seem to count the rows, and are read as numbers all the same.
    """

    encoded: EncodedTable
    weight: np.ndarray
    warnings: list[Warning]
    counters: list[int]

    def of_counters(self, importances: np.ndarray) -> Iterator[Warning]:
        """Name the counters that the model relies on."""
        for j in self.counters:
            if importances[j] > _IMPORTANT_COUNTER:
                column = self.encoded.table.columns[j]
                yield UserWarning(
                    f"{column} seems to count the rows, and the model relies on it. If it is an "
                    f"ID, pass LearnedKernel(column_kinds={{{column.name!r}: 'ignored'}}). "
                    "If not, pass 'number'."
                )


def guess_columns_and_codes(
    table: Table, targets: Targets, weight: np.ndarray, column_kinds: Mapping[Hashable, str] | None
) -> ColumnGuesses:
    """Return `guess_columns` of the rows whose y is no code for a missing value."""
    guesses = guess_columns(table, targets, weight, column_kinds)
    if targets.y.ndim == 1:
        return guesses
    kept, warnings = without_codes(targets.y, weight, guesses.encoded.features)
    if warnings:
        guesses = guess_columns(table, targets, kept, column_kinds)
    return replace(guesses, warnings=guesses.warnings + warnings)


def guess_columns(
    table: Table, targets: Targets, weight: np.ndarray, column_kinds: Mapping[Hashable, str] | None
) -> ColumnGuesses:
    """Settle how each column is read, and read it.

    Only the distinct rows that have weight count, so that weights equal repeats.
    """
    given = _by_position(column_kinds or {}, table.names)
    y = targets.y
    counts = weight * (targets.row_factors > 0)
    rows = _distinct_rows(table.columns, y, counts)
    distinct = table[rows]
    guesses = [
        Guess(given[j]) if j in given else kind_of(column)
        for j, column in stoppable(enumerate(distinct.columns))
    ]
    # A lone column is no ID, and neither is one whose kind the user has declared.
    may_be_ids = {
        j: column
        for j, column in enumerate(distinct.columns)
        if len(guesses) > 1 and j not in given and not column.is_categorical
    }
    counters = [
        j
        for j, column in may_be_ids.items()
        if guesses[j].kind == "number"
        and column.numbers is not None
        and counts_rows(column.numbers)
    ]
    as_filed = rows.argsort()
    for j in counters:
        column = may_be_ids[j]
        others = (each.codes()[as_filed] for each in distinct.columns if each is not column)
        counter = column.given.astype(float)[as_filed]
        if mirrors_sort(column.name, counter, y[rows[as_filed]], others):
            guesses[j] = _as_id(column, "counts rows that were sorted by y")
    in_use = {j: each for j, each in enumerate(distinct.columns) if guesses[j].kind != "ignored"}
    for j in _ids_of_copies(in_use, y[rows], counters):
        if j in may_be_ids:
            guesses[j] = _as_id(may_be_ids[j], "is all that tells copied rows apart")

    kinds = [guess.kind for guess in guesses]
    if "ignored" in kinds:  # an ID may have hidden copies
        used = [each for each, kind in zip(table.columns, kinds, strict=True) if kind != "ignored"]
        distinct = table[_distinct_rows(used, y, counts)]
    encoder = TableEncoder(distinct, kinds)
    encoded = encoder.read(table)
    said = [
        guess.warning or ("" if j in given or reader.roles else _of_lost_column(column))
        for j, (guess, reader, column) in enumerate(
            zip(guesses, encoder.readers, distinct.columns, strict=True)
        )
    ]
    warnings = [*map(UserWarning, filter(None, said)), *encoded.warnings(of_training=True)]
    return ColumnGuesses(encoded, weight, warnings, [j for j in counters if kinds[j] == "number"])


def _by_position(kinds: Mapping[Hashable, str], names: list[Hashable]) -> dict[int, str]:
    positions: dict[Hashable, int] = {j: j for j in range(len(names))}
    positions |= {name: j for j, name in enumerate(names)}
    if unknown := [name for name in kinds if name not in positions]:
        raise ValueError(f"column_kinds names {unknown}, which X lacks. Its columns are {names}.")
    return {positions[name]: kind for name, kind in kinds.items()}


def _as_id(column: Column, evidence: str) -> Guess:
    warning = (
        f"{column} {evidence}, so it is ignored as an ID. If it is none, give its kind with "
        f"column_kinds={{{column.name!r}: ...}} in LearnedKernel or TableTransformer."
    )
    return Guess("ignored", "" if has_id_name(column.name) else warning)


def _of_lost_column(column: Column) -> str:
    """Return the warning for a column without features. A constant or a named ID needs none."""
    cells = [cell for cell in column.distinct if not is_missing(cell)]
    if len(cells) < 2 or has_id_name(column.name):
        return ""
    return (
        f"{column} holds cells such as {cells[0]!r}, from which nothing can be learned, so it is "
        f"ignored. Convert it, or pass column_kinds={{{column.name!r}: 'ignored'}} to "
        "LearnedKernel or TableTransformer."
    )


def _keys_of(y: np.ndarray) -> np.ndarray:
    """Return a hash of each row's class number, or of its targets."""
    return row_keys(y.reshape(len(y), -1).astype(float))


def _ids_of_copies(columns: Mapping[int, Column], y: np.ndarray, counters: list[int]) -> list[int]:
    """Return the columns without which many of these distinct rows are copies.

    A measurement beside coarser columns can look the same. But then rows that differ only in it
    also differ in y at times. So it takes no such row at all, or else a counter.
    """
    if not any(possible_ids(each.codes()[:, None]) for each in stoppable(columns.values())):
        return []
    X = np.column_stack([each.codes() for each in columns.values()])
    has_classes = y.ndim == 1
    of_targets = _keys_of(y)
    labels = y if has_classes else np.zeros(len(y), dtype=int)
    for ids, first_copy in readings_of_copies(X, of_targets, has_classes):
        if has_many_copies(first_copy, labels):
            keys = row_keys(np.delete(X, ids, axis=1))
            agree_in_y = len(np.unique(keys)) == len(np.unique(mix_keys(keys, of_targets)))
            found = [list(columns)[i] for i in ids]
            return [j for j in found if agree_in_y or j in counters]
    return []


def _distinct_rows(columns: Sequence[Column], y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A row that was observed again is returned twice, so that its categories get indicators."""
    keys = _keys_of(y)
    for column in columns:
        keys = mix_keys(keys, row_keys(column.codes()[:, None]))
    counted = np.flatnonzero(weight)
    _, first, group = np.unique(keys[counted], return_index=True, return_inverse=True)
    rows = counted[first]
    counts = np.bincount(group, weight[counted])
    if are_surely_repeats((column.codes()[rows] for column in columns), y[rows], counts):
        return rows.repeat(np.minimum(counts, 2).astype(int))
    return rows
