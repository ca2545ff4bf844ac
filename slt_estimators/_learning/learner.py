"""Choose the rows from which a kernel is learned, and remember it for the rest of a search."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import joblib
import numpy as np

from .._copies import are_surely_repeats, counts_rows, inputs_recur
from .._problems.bases.choice import BasisSpec
from .._problems.rows.merging import merge_rows
from .._problems.rows.targets import Labels, Targets
from .._problems.rows.training import TrainingSet
from .._progress import Progress
from .._tables.encoder import EncodedTable
from .._tables.table import Table
from ..kernels._learned import LearnedKernel, TableKernel
from .learn import Examples, Pace, learn_kernel, most_examples
from .reading import ReadTable, as_training_set, fit_encoder, read_with

#: A column that counts the rows is worth a warning if its importance is above this.
_IMPORTANT_COUNTER = 0.2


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
    warnings : sequence of Warning
        Those from learning it.
    groups : ndarray of shape (n,) or None
        A number for each row's group, if the kernel is to serve for new groups.
    """

    progress: Progress | None = None
    known: dict[str, TableKernel] = field(default_factory=dict)
    seconds: float = math.inf
    pinned: TableKernel | None = None
    warnings: Sequence[Warning] = ()
    groups: np.ndarray | None = None

    def learn(
        self,
        options: LearnedKernel,
        table: Table,
        weight: np.ndarray,
        targets: Targets,
        spec: BasisSpec,
        loss_scale: float,
    ) -> ReadTable:
        """Read the table, and learn its kernel."""
        if self.pinned is not None:
            return read_with(self.pinned, table, weight, spec)._replace(warnings=self.warnings)
        pace = Pace(self.progress or Progress(), self.seconds)
        seed = spec.draw_seed()
        encoded = fit_encoder(table, weight, targets, options).read(table)
        training = as_training_set(encoded, weight, spec)
        budget = spec.budget
        examples, keys = _choose_examples(
            encoded, training, targets, loss_scale, seed, budget, self.groups
        )
        key = joblib.hash((options.get_params(), examples._replace(features=keys), seed, budget))
        if key not in self.known:
            self.known[key] = learn_kernel(options, examples, seed, budget, pace)
        kernel = self.known[key]
        warnings = [*encoded.warnings(of_training=True), *_of_counters(table, kernel, options)]
        return ReadTable(encoded, training, kernel, warnings)


def _draw_repeats(
    rows: np.ndarray, counts: np.ndarray, most: int, random: np.random.Generator
) -> np.ndarray:
    """Return each row as often as it was seen, in a random order; or a sample, if that is more."""
    if counts.sum() > most:
        return random.choice(rows, most, p=counts / counts.sum())
    return random.permutation(rows.repeat(counts.astype(int)))


def _choose_examples(
    table: EncodedTable,
    training: TrainingSet,
    targets: Targets,
    loss_scale: float,
    seed: int,
    budget: float,
    groups: np.ndarray | None,
) -> tuple[Examples, np.ndarray]:
    """Return the examples, and a hash of each."""
    encoder = table.encoder
    merged = merge_rows(training, targets.y)
    random = np.random.default_rng(seed)
    minority_share = 1.0
    if isinstance(targets, Labels):
        minority_share -= np.bincount(targets.y[merged.index]).max() / len(merged)
    most = most_examples(max(len(encoder.roles), len(encoder.names)), budget, minority_share)
    row_weight = targets.row_factors[merged.index]
    chosen = random.permutation(np.flatnonzero(row_weight))[:most]
    rows = merged.index[chosen]
    columns = table.codes[rows].T
    counts = merged.weight[chosen]
    recur = isinstance(targets, Labels) and inputs_recur(training.keys[rows], counts)
    if recur or are_surely_repeats(columns, targets.y[rows], counts):
        chosen = _draw_repeats(chosen, counts, most, random)
        rows = merged.index[chosen]
    else:
        row_weight = row_weight * merged.weight
    features, y = training.X[rows], targets.y[rows]
    examples = Examples(encoder, features, y, row_weight[chosen], type(targets), loss_scale, recur)
    if groups is not None:
        examples = examples._replace(groups=np.unique(groups[rows], return_inverse=True)[1])
    return examples, merged.keys[chosen]


def _of_counters(table: Table, kernel: TableKernel, options: LearnedKernel) -> Iterator[Warning]:
    """In a file that is sorted by its target, a row's number foretells it, and a new row's not."""
    given = options.column_kinds or {}
    for j in np.flatnonzero(kernel.importances > _IMPORTANT_COUNTER).tolist():
        column = table.columns[j]
        is_guessed = kernel.encoder.kinds[j] == "number" and not {j, column.name} & given.keys()
        numbers = column.numbers
        if is_guessed and len(table.columns) > 1 and numbers is not None and counts_rows(numbers):
            yield UserWarning(
                f"{column} seems to count the rows, and the model relies on it. If it is an ID, "
                f"pass LearnedKernel(column_kinds={{{column.name!r}: 'ignored'}}). "
                "If not, pass 'number'."
            )
