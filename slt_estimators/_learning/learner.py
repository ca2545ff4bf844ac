"""Choose the rows from which a kernel is learned, and remember it for the rest of a search."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import joblib
import numpy as np

from .._copies import (
    are_surely_repeats,
    counts_rows,
    find_first_copies,
    has_many_copies,
    inputs_recur,
    may_be_id,
    mix_keys,
)
from .._problems.bases.choice import BasisSpec
from .._problems.rows.merging import merge_rows
from .._problems.rows.targets import Labels, Targets
from .._problems.rows.training import TrainingSet, row_keys
from .._progress import Progress
from .._tables.table import Column, Table
from ..kernels._encoder import TableEncoder
from ..kernels._learned import LearnedKernel, TableKernel
from .learn import Examples, Pace, learn_kernel, most_examples

#: A column that counts the rows is worth a warning from this importance on.
_TELLING_COUNTER = 0.2


@dataclass(frozen=True)
class Learner:
    """Learns kernels.

    Attributes
    ----------
    known : dict
        Those learned so far, under a hash of all that they depend on. The candidates of a search
        share it, so that each set of rows is learned from once.
    progress : Progress or None
    seconds : float
        Learning is hurried so as to end within this.
    pinned : TableKernel or None
        A kernel to return for any rows.
    cautions : sequence of Warning
        Those from learning it.
    """

    progress: Progress | None = None
    known: dict[str, TableKernel] = field(default_factory=dict)
    seconds: float = math.inf
    pinned: TableKernel | None = None
    cautions: Sequence[Warning] = ()

    def learn(
        self,
        options: LearnedKernel,
        table: Table,
        weight: np.ndarray,
        targets: Targets,
        spec: BasisSpec,
        loss_scale: float,
    ) -> tuple[TrainingSet, TableKernel]:
        """Return the rows as they were read, and their kernel."""
        if self.pinned is not None:
            encoder = self.pinned.encoder
            training = TrainingSet(encoder.tidy(table), weight, False, encoder, self.cautions)
            spec.require_memory(training)
            return training, self.pinned
        pace = Pace(self.progress or Progress(), self.seconds)
        seed = spec.draw_seed()
        training = _read(table, weight, targets, options)
        spec.require_memory(training)
        budget = spec.budget
        examples, keys = _choose_examples(training, targets, loss_scale, seed, budget)
        key = joblib.hash(
            (options.get_params(), keys, examples.encoder, *examples[2:], seed, budget)
        )
        if key not in self.known:
            self.known[key] = learn_kernel(options, examples, seed, budget, pace)
        kernel = self.known[key]
        cautions = [*training.cautions, *_of_counters(table, kernel, options)]
        return replace(training, cautions=cautions), kernel


def _draw_repeats(
    rows: np.ndarray, counts: np.ndarray, most: int, random: np.random.Generator
) -> np.ndarray:
    """Return each row as often as it was seen, in a random order; or a sample, if that is more."""
    if counts.sum() > most:
        return random.choice(rows, most, p=counts / counts.sum())
    return random.permutation(rows.repeat(counts.astype(int)))


def _read(
    table: Table, weight: np.ndarray, targets: Targets, options: LearnedKernel
) -> TrainingSet:
    """Fit the encoder on the distinct rows that count, so that weights equal repeats."""
    counts = weight * (_class_factors(targets) > 0)
    rows = _distinct_rows(table.columns, targets.y, counts)
    encoder = TableEncoder(table, rows, options.column_kinds)
    pairs = list(zip(table.columns, encoder.readers, strict=True))
    ignored = {each.name: "ignored" for each, reader in pairs if reader.kind == "ignored"}
    ignored |= _ids_of_copies(table, encoder, options, targets.y, rows)
    if ignored:  # an ID may have hidden copies
        others = [each for each in table.columns if each.name not in ignored]
        if len(fewer := _distinct_rows(others, targets.y, counts)) != len(rows):
            encoder = TableEncoder(table, fewer, {**(options.column_kinds or {}), **ignored})
    cautions = encoder.cautions_of_training(table)
    return TrainingSet(encoder.tidy(table), weight, encoder=encoder, cautions=cautions)


def _ids_of_copies(
    table: Table, encoder: TableEncoder, options: LearnedKernel, y: np.ndarray, rows: np.ndarray
) -> dict[Hashable, str]:
    """Return the counters that are all that tells copied rows apart, whatever their names."""
    given = options.column_kinds or {}
    in_use = [(j, each) for j, each in enumerate(table.columns) if encoder.readers[j].roles]
    ids = {
        column.name: "ignored"
        for j, column in in_use
        if encoder.kinds[j] == "number" and not {j, column.name} & given.keys()
        if column.numbers is not None and may_be_id(column.numbers[rows])
    }
    if not ids:
        return {}
    others = (row_keys(each.codes()[rows, None]) for _, each in in_use if each.name not in ids)
    first_copy = find_first_copies(others, row_keys(y[rows].reshape(len(rows), -1).astype(float)))
    return ids if has_many_copies(first_copy) else {}


def _distinct_rows(columns: Sequence[Column], y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A row that was observed again is returned twice, so that its words do not pass for rare."""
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


def _class_factors(targets: Targets) -> np.ndarray:
    if isinstance(targets, Labels):
        return targets.class_weight[targets.y]
    return np.ones(len(targets.y))


def _choose_examples(
    training: TrainingSet, targets: Targets, loss_scale: float, seed: int, budget: float
) -> tuple[Examples, np.ndarray]:
    """Return the examples, and a hash of each."""
    encoder = training.encoder
    assert encoder is not None
    merged = merge_rows(training, targets.y)
    random = np.random.default_rng(seed)
    telling_share = 1.0
    if isinstance(targets, Labels):
        telling_share -= np.bincount(targets.y[merged.index]).max() / len(merged)
    most = most_examples(max(len(encoder.roles), len(encoder.names)), budget, telling_share)
    row_weight = _class_factors(targets)[merged.index]
    chosen = random.permutation(np.flatnonzero(row_weight))[:most]
    rows = merged.index[chosen]
    columns = encoder.codes(training.X[rows]).T
    counts = merged.weight[chosen]
    recur = isinstance(targets, Labels) and inputs_recur(training.keys[rows], counts)
    if recur or are_surely_repeats(columns, targets.y[rows], counts):
        chosen = _draw_repeats(chosen, counts, most, random)
        rows = merged.index[chosen]
    else:
        row_weight = row_weight * merged.weight
    table, y = training.X[rows], targets.y[rows]
    examples = Examples(encoder, table, y, row_weight[chosen], type(targets), loss_scale, recur)
    return examples, merged.keys[chosen]


def _of_counters(table: Table, kernel: TableKernel, options: LearnedKernel) -> Iterator[Warning]:
    """In a file that is sorted by its target, a row's number foretells it, and a new row's not."""
    given = options.column_kinds or {}
    for j in np.flatnonzero(kernel.importances > _TELLING_COUNTER).tolist():
        column = table.columns[j]
        is_guessed = kernel.encoder.kinds[j] == "number" and not {j, column.name} & given.keys()
        numbers = column.numbers
        if is_guessed and len(table.columns) > 1 and numbers is not None and counts_rows(numbers):
            yield UserWarning(
                f"{column} seems to count the rows, and the model relies on it. If it is an ID, "
                f"pass LearnedKernel(column_kinds={{{column.name!r}: 'ignored'}}). "
                "If not, pass 'number'."
            )
