"""Learn a kernel by stochastic gradient steps on the evidence."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._progress import Progress
from .._runtime.stop import checkpoint
from ..kernels._encoder import TableEncoder
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._terms import GaussianTerm
from . import likelihoods, recipes
from .adam import Adam
from .evidence import Evidence, make_room, n_matrices
from .importances import column_effects
from .parameters import Parameters
from .pure_noise import shrinkage
from .start import N_TERMS, starts_for

#: The first steps change a log scale by about this. From halfway they shrink to nothing.
_STEP_SIZE = 0.2
#: The default steps would read each of so many rows four times. More rows add little.
_MOST_EXAMPLES = 10_000
#: However small ``cache_size`` or wide the table, learning reads this many rows.
_FEWEST_ROWS = 30
#: Encoding holds about so many float64 copies of the examples at once, and a step of its batch.
_COPIES = 16
#: Batches shrink on wide tables, to keep rows squared times features below this.
_MOST_WORK = 700**2 * 500


class Examples(NamedTuple):
    """Observations of positive weight, in a random order.

    Attributes
    ----------
    encoder : TableEncoder
    table : ndarray of shape (n, n_columns)
    y : ndarray of shape (n, n_targets), or class numbers of shape (n,)
    weight : ndarray of shape (n,)
    are_classes : bool
    """

    encoder: TableEncoder
    table: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    are_classes: bool


class Pace:
    """Counts the steps, and hurries them if they would outlast so many seconds from now."""

    def __init__(self, progress: Progress, seconds: float) -> None:
        self._progress = progress
        self._seconds = seconds
        self._began = time.monotonic()

    def steps(self, n_steps: int) -> Iterator[float]:
        """Yield the share of the work that is done before each."""
        for step in range(n_steps):
            checkpoint()
            share_done = max(step / n_steps, (time.monotonic() - self._began) / self._seconds)
            if share_done >= 1 or self._progress.learning(share_done):
                return
            yield share_done


def most_examples(width: int, budget: float) -> int:
    """Return how many rows of so many columns or features can be held in half the budget."""
    return int(np.clip(budget / 2 / (8 * _COPIES * max(width, 1)), _FEWEST_ROWS, _MOST_EXAMPLES))


def _most_in_batch(width: int, budget: float) -> int:
    by_memory = budget / 2 / (8 * n_matrices(N_TERMS))
    by_time = _MOST_WORK / max(width, 1)
    return max(int(math.sqrt(min(by_memory, by_time))), _FEWEST_ROWS)


def learn_kernel(
    options: LearnedKernel,
    examples: Examples,
    seed: int,
    budget: float,
    pace: Pace,
) -> TableKernel:
    """Return the kernel."""
    encoder, table, y, weight, _ = examples
    features = encoder.transform(table)
    n, width = features.shape
    size = min(n, options.batch_size, _most_in_batch(width, budget))
    if examples.are_classes:
        likelihood = likelihoods.for_classes(y, weight, in_one_batch=size == n)
        recipe = recipes.FOR_TWO_CLASSES if likelihood.Y.shape[1] == 1 else recipes.FOR_MORE_CLASSES
    else:
        recipe = recipes.FOR_TARGETS
        likelihood = likelihoods.for_targets(y, weight)
    n_columns = len(encoder.names)
    equal_shares = np.full(n_columns, 1 / n_columns)
    if not (_varies(features) and _varies(likelihood.Y)):
        return TableKernel(encoder, [GaussianTerm(1.0, np.zeros(width))], equal_shares)

    starts = starts_for(features, encoder.roles, likelihood.Y[:size], recipe)
    parameters = Parameters(starts, encoder.columns, encoder.roles, recipe)
    vector = np.zeros(len(parameters.spreads))
    adam = Adam(parameters.spreads)
    room = make_room(len(starts), size)
    random = np.random.default_rng(seed)

    def on_a_batch() -> tuple[np.ndarray, Evidence]:
        rows = likelihood.draw(size, random)
        batch = features[rows]
        evidence = Evidence(parameters.terms(vector), batch, likelihood.observations(rows), room)
        likelihood.update(rows, evidence)
        return batch, evidence

    for share_done in pace.steps(options.n_steps):
        batch, evidence = on_a_batch()
        gradient = parameters.pull_back(vector, batch, evidence.gradient())
        gradient *= likelihood.strength * n / size
        gradient += parameters.prior_gradient(vector)
        vector += _STEP_SIZE * min(1, 2 * (1 - share_done)) * adam.direction(gradient)

    batch, evidence = on_a_batch()
    effects = column_effects(evidence, encoder.columns, n_columns)
    unit = 1 / weight.mean()
    if size == n and not examples.are_classes:
        seen = likelihood.observations(np.arange(n))
        unit *= shrinkage(evidence, seen, likelihood.strength, parameters.prior_cost(vector))
    return TableKernel(
        encoder,
        [term.set_params(amplitude=unit * term.amplitude) for term in evidence.terms],
        effects / effects.sum() if effects.any() else equal_shares,
    )


def _varies(values: np.ndarray) -> bool:
    return bool((values != values[0]).any())
