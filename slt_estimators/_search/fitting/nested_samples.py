"""Nested samples of the training rows, for a search that cannot afford them all."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._certificates.premises import Case, Fact
from ..._guesses.rows import RowGuesses
from ..._lazy import cached_property
from ..._meta.holdout import HoldOut
from ..._samples.sample import as_columns

#: Each level has this share of the rows of the one before.
_LEVEL_RATIO = 2**-0.25
#: Every level has this many rows of each stratum, or all that there are, so that folds can be made.
_ROWS_PER_CLASS = 5


class NestedSamples:
    """Level 0 is all the training rows, and level j the first of them in one random order.

    Parameters
    ----------
    holdout : HoldOut
    has_classes : bool
    """

    def __init__(self, holdout: HoldOut, has_classes: bool) -> None:
        self.holdout = holdout
        self._has_classes = has_classes

    @cached_property
    def _strata(self) -> np.ndarray:
        return self.holdout.training.strata(self._has_classes)

    @cached_property
    def _orders(self) -> tuple[np.ndarray, np.ndarray]:
        """A shuffle of the rows that have weight, and the same with some of each class in front."""
        training = self.holdout.training
        # One fixed draw would be in step with sorted rows. Their values are not needed for that.
        seed = 0 if training.y is None else RowGuesses(as_columns(training.y)).seed()
        random = np.random.default_rng(seed)
        shuffled = random.permutation(np.flatnonzero(training.weight))
        labels = self._strata[shuffled]
        by_class = labels.argsort(kind="stable")
        place_in_class = np.empty(len(labels), dtype=np.intp)
        place_in_class[by_class] = np.arange(len(labels)) - np.searchsorted(
            labels[by_class], labels[by_class]
        )
        return shuffled, shuffled[(place_in_class >= _ROWS_PER_CLASS).argsort(kind="stable")]

    def n_rows(self, level: int) -> int:
        return math.ceil(np.count_nonzero(self.holdout.training.weight) * _LEVEL_RATIO**level)

    def level_within(self, n_rows: float) -> int:
        """Return the level of the largest sample that has at most about ``n_rows`` rows."""
        return max(math.ceil(math.log(n_rows / self.n_rows(0), _LEVEL_RATIO)), 0)

    @property
    def fewest_rows(self) -> int:
        """What it takes for every class to be there."""
        return 2 * _ROWS_PER_CLASS * (int(self._strata.max()) + 1)

    def at(self, level: int) -> HoldOut:
        if not level:
            return self.holdout
        holdout = self.holdout
        kept = holdout.kept[np.sort(self._orders[1][: self.n_rows(level)])]
        validation = holdout.validation
        if validation is not None and holdout.whole.pairwise:
            validation = holdout.whole.subset(holdout.held, kept)
        training = holdout.whole.subset(kept, kept)
        return replace(holdout, training=training, validation=validation, kept=kept)

    def facts(self, level: int) -> Iterator[Fact]:
        n_rows = self.n_rows(level)
        if level and self.holdout.training.units.are_copies:
            yield Fact(Case.UNLISTED, "a sample of the rows favours those that have copies")
        if level and not np.isin(self._orders[1][:n_rows], self._orders[0][:n_rows]).all():
            yield Fact(
                Case.UNLISTED, "the rows were drawn so as to hold every class or some events"
            )

    @staticmethod
    def union_bound_factor(level: int) -> int:
        """One over a prior on the levels, which sums to 1. The clock may choose any of them."""
        return (level + 1) * (level + 2)
