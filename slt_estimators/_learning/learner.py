"""Choose the rows from which a kernel is learned, and remember it for later fits on the same."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import joblib
import numpy as np

from .._guesses.columns import guess_columns_and_codes
from .._guesses.copies import are_surely_repeats, inputs_recur
from .._guesses.target_codes import without_codes
from .._problems.bases.choice import BasisSpec
from .._problems.rows.targets import Labels, Targets
from .._problems.rows.training import TrainingSet, merge_rows
from .._progress import Progress
from .._tables.dates import DateReader
from .._tables.encoder import EncodedTable
from .._tables.table import Table
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._terms import ProjectedTerm
from .learn import Examples, Learned, Pace, learn_kernel, most_examples
from .reading import ReadTable, as_training_set, read_with
from .start import N_TERMS

#: A fold has this share of the rows. Its batches and its steps shrink alike, which more than halves
#: its time.
_FOLD_SHARE = 0.75
#: Under a time limit, a fold gets this share of the time for the kernel on all the rows.
_FOLD_TIME_SHARE = 0.1

#: The process remembers this many kernels: enough for the folds of a tuner, and their own folds.
_REMEMBERED = 64

#: What was learned: the terms, the importances and the noise. It holds none of the table's cells.
KernelParts = tuple[Sequence[ProjectedTerm], np.ndarray, np.ndarray | None]


@lru_cache(maxsize=_REMEMBERED)
def _recently(key: str) -> dict[str, KernelParts]:
    """Return the place where any fit in this process keeps the kernel with this key.

    So another library's tuner, which clones a machine for each value of C, learns once for each of
    its folds. The key covers every training row that is read, and no other row.
    """
    return {}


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
    pinned : Learned or None
        A kernel to return for any rows.
    warnings : sequence of Warning
        Those from learning it.
    relearns : bool
        False if that kernel has seen so many rows that it flatters none, however few are fitted.
    is_for_folds : bool
        Whether its kernels serve only to rank, and so are learned with less work.
    groups : ndarray of shape (n,) or None
        A number for each row's group, if the kernel is to serve for new groups.
    """

    progress: Progress | None = None
    known: dict[str, KernelParts] = field(default_factory=dict)
    seconds: float = math.inf
    pinned: Learned | None = None
    warnings: Sequence[Warning] = ()
    relearns: bool = True
    is_for_folds: bool = False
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
            read = read_with(self.pinned.kernel, table, weight, spec)
            if not isinstance(targets, Labels):
                kept, _ = without_codes(targets.y, weight, read.training.X)
                read = read._replace(training=replace(read.training, weight=kept))
            _, noise, shrinkage = self.pinned
            return read._replace(warnings=self.warnings, noise=noise, shrinkage=shrinkage)
        options = _for_a_fold(options) if self.is_for_folds else options
        pace = Pace(self.progress or Progress(), self.seconds)
        guesses = guess_columns_and_codes(table, targets, weight, options.column_kinds)
        encoded = guesses.encoded
        training = as_training_set(encoded, guesses.weight, spec)
        kernel, noise, _ = self._learn(options, encoded, training, targets, spec, loss_scale, pace)
        _extend_trends(kernel)
        warnings = [*guesses.warnings, *guesses.of_counters(kernel.importances)]
        return ReadTable(encoded, training, kernel, warnings, noise)

    def relearn(
        self,
        options: LearnedKernel,
        read: ReadTable,
        weight: np.ndarray,
        targets: Targets,
        spec: BasisSpec,
        loss_scale: float,
    ) -> ReadTable:
        """Learn a fold's kernel, on the same features. Those say next to nothing of the targets."""
        options = _for_a_fold(options)
        pace = Pace(Progress(), _FOLD_TIME_SHARE * self.seconds)
        training = replace(read.training, weight=weight)
        kernel, noise, _ = self._learn(
            options, read.encoded, training, targets, spec, loss_scale, pace
        )
        return ReadTable(read.encoded, training, kernel, (), noise).shrunk(read.shrinkage)

    def _learn(
        self,
        options: LearnedKernel,
        table: EncodedTable,
        training: TrainingSet,
        targets: Targets,
        spec: BasisSpec,
        loss_scale: float,
        pace: Pace,
    ) -> Learned:
        seed, allowance = spec.draw_seed(), spec.allowance
        examples = _choose_examples(
            table, training, targets, loss_scale, seed, allowance, self.groups
        )
        encoder = examples.encoder
        of_dates = [each.unit if isinstance(each, DateReader) else 0 for each in encoder.readers]
        layout = of_dates, encoder.columns, encoder.roles
        steps = options.n_steps, options.batch_size
        key = joblib.hash((steps, layout, examples[1:], seed, allowance))
        remembered = _recently(key)
        if key in remembered:
            self.known.setdefault(key, remembered[key])
        if key not in self.known:
            kernel, noise, _ = learn_kernel(options, examples, seed, allowance, pace)
            self.known[key] = kernel.terms, kernel.importances, noise
            if not pace.is_cut_short:
                remembered[key] = self.known[key]
        terms, importances, noise = self.known[key]
        return Learned(TableKernel(encoder, terms, importances), noise)


def _extend_trends(kernel: TableKernel) -> None:
    """Keep the reader from clipping a date that has a term to itself, which is its trend."""
    for term in kernel.terms[N_TERMS:]:
        (features,) = np.nonzero(term.projection)
        readers = [kernel.encoder.readers[j] for j in kernel.encoder.columns[features]]
        if len(readers) == 1 and isinstance(readers[0], DateReader):
            readers[0].extend()


def _for_a_fold(options: LearnedKernel) -> LearnedKernel:
    size = max(round(_FOLD_SHARE * options.batch_size), 2)
    n_steps = round(_FOLD_SHARE * options.n_steps)
    return LearnedKernel(n_steps, size, column_kinds=options.column_kinds)


def repeats_among(
    training: TrainingSet,
    targets: Targets,
    rows: np.ndarray,
    counts: np.ndarray,
) -> tuple[bool, bool]:
    """Return whether distinct rows' weights count observations, and whether their inputs recur."""
    assert training.codes is not None
    recur = isinstance(targets, Labels) and inputs_recur(training.keys[rows], counts)
    return recur or are_surely_repeats(training.codes[rows].T, targets.y[rows], counts), recur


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
    allowance: float,
    groups: np.ndarray | None,
) -> Examples:
    encoder = table.encoder
    merged = merge_rows(training, targets.y)
    random = np.random.default_rng(seed)
    minority_share = 1.0
    if isinstance(targets, Labels):
        minority_share -= np.bincount(targets.y[merged.index]).max() / len(merged)
    most = most_examples(max(len(encoder.roles), len(encoder.names)), allowance, minority_share)
    row_weight = targets.row_factors[merged.index]
    chosen = np.flatnonzero(row_weight)
    if not isinstance(targets, Labels):  # the order of the merged rows depends on the units of y
        rows = merged.index[chosen]
        chosen = chosen[np.lexsort((*targets.y[rows].T, training.keys[rows]))]
    chosen = random.permutation(chosen)[:most]
    rows = merged.index[chosen]
    counts = merged.weight[chosen]
    are_repeats, recur = repeats_among(training, targets, rows, counts)
    if are_repeats:
        chosen = _draw_repeats(chosen, counts, most, random)
        rows = merged.index[chosen]
    else:
        row_weight = row_weight * merged.weight
    features, weight = training.X[rows], row_weight[chosen]
    as_given = replace(targets.take(rows), noise=None, is_shrunk=False)  # they are hashed
    examples = Examples(encoder, features, as_given, weight, loss_scale, recur)
    if groups is not None:
        examples = examples._replace(groups=np.unique(groups[rows], return_inverse=True)[1])
    return examples
