"""Choose the rows from which a kernel is learned, and remember it for the rest of a search."""

from __future__ import annotations

from dataclasses import dataclass, field

import joblib
import numpy as np
from sklearn.utils import check_random_state

from .._learning.learn import Examples, learn_kernel, most_examples
from .._problems.rows import TrainingSet, merge_rows
from .._problems.targets import Labels, Targets
from .._progress import Progress
from .._typing import Seed
from ..kernels._base import Kernel
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._tables import as_codes

#: Rows are equal by chance if no column has more values than this, and their combinations number
#: at most so many times the distinct rows.
_FEW_VALUES = 32
_CROWDED = 1000


@dataclass(frozen=True)
class Learner:
    """Learns kernels.

    Attributes
    ----------
    known : dict
        Those learned so far, under a hash of all that they depend on. The candidates of a search
        share it, so that each set of rows is learned from once.
    """

    progress: Progress = field(default_factory=Progress)
    known: dict[str, TableKernel] = field(default_factory=dict)

    def learn(
        self,
        options: Kernel,
        training: TrainingSet,
        targets: Targets,
        random_state: Seed,
        budget: float,
    ) -> TableKernel:
        assert isinstance(options, LearnedKernel)
        assert training.column_names is not None
        seed = (
            0 if random_state is None else int(check_random_state(random_state).randint(2**31 - 1))
        )
        merged = merge_rows(training, targets.y)
        random = np.random.default_rng(seed)
        most = most_examples(training.X.shape[1], budget)
        row_weight = np.ones(len(merged))
        if isinstance(targets, Labels):
            row_weight = targets.class_weight[targets.y[merged.index]]
        chosen = random.permutation(np.flatnonzero(row_weight))[:most]
        rows = merged.index[chosen]
        if _repeat_by_chance(training.X[rows], targets.y[rows], merged.weight[chosen]):
            chosen = _draw_repeats(chosen, merged.weight[chosen], most, random)
            rows = merged.index[chosen]
        else:
            row_weight = row_weight * merged.weight
        examples = Examples(
            training.X[rows],
            training.column_names,
            targets.y[rows],
            row_weight[chosen],
            isinstance(targets, Labels),
        )
        key = joblib.hash((options.get_params(), merged.keys[chosen], *examples[1:], seed, budget))
        if key not in self.known:
            self.known[key] = learn_kernel(options, examples, seed, budget, self.progress.learning)
        return self.known[key]


def _repeat_by_chance(table: np.ndarray, y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether distinct rows stand for separate observations, as in a table of a few categories.

    Each repeat is then evidence. A copy of a measured row is not: it would pass for noiseless data.
    """
    if (weight % 1).any() or weight.max() == 1:
        return False
    cells = np.sort(np.column_stack([as_codes(table), y]), axis=0)
    n_values = 1 + (cells[1:] != cells[:-1]).sum(axis=0)
    is_crowded = np.log(n_values).sum() <= np.log(_CROWDED * len(cells))
    return bool(is_crowded and n_values.max() <= _FEW_VALUES)


def _draw_repeats(
    rows: np.ndarray, counts: np.ndarray, most: int, random: np.random.Generator
) -> np.ndarray:
    """Return each row as often as it was seen, in a random order; or a sample, if that is more."""
    if counts.sum() > most:
        return random.choice(rows, most, p=counts / counts.sum())
    return random.permutation(rows.repeat(counts.astype(int)))
