"""Choose the rows from which a kernel is learned, and remember it for the rest of a search."""

from __future__ import annotations

from dataclasses import dataclass, field

import joblib
import numpy as np
from sklearn.utils import check_random_state

from .._learning.learn import Examples, learn_kernel, most_examples
from .._progress import Progress
from .._typing import Seed
from ..kernels._learned import LearnedKernel, TableKernel
from .rows import TrainingSet, merge_rows


@dataclass(frozen=True)
class Targets:
    """Targets of shape (n, n_targets); or class numbers of shape (n,), and each class's weight."""

    y: np.ndarray
    class_weight: np.ndarray | None = None

    @property
    def are_classes(self) -> bool:
        return self.class_weight is not None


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
        options: LearnedKernel,
        training: TrainingSet,
        targets: Targets | None,
        random_state: Seed,
        budget: float,
    ) -> TableKernel:
        if targets is None:
            raise ValueError(
                "kernel='learned' needs targets to learn from, and this machine has none. Use "
                "'rbf', or the kernel_ of a machine that had them."
            )
        assert training.column_names is not None
        seed = (
            0 if random_state is None else int(check_random_state(random_state).randint(2**31 - 1))
        )
        merged = merge_rows(training, targets.y)
        weight = merged.weight
        if targets.class_weight is not None:
            weight = weight * targets.class_weight[targets.y[merged.index]]
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(weight))
        chosen = chosen[: most_examples(training.X.shape[1], budget)]
        rows = merged.index[chosen]
        examples = Examples(
            training.X[rows],
            training.column_names,
            targets.y[rows],
            weight[chosen],
            targets.are_classes,
        )
        key = joblib.hash((options.get_params(), merged.keys[chosen], *examples[1:], seed, budget))
        if key not in self.known:
            self.known[key] = learn_kernel(options, examples, seed, budget, self.progress.learning)
        return self.known[key]
