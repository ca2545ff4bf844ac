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
from ..._meta.sample import as_columns

#: Each rung has this share of the rows of the one above.
_RUNG_RATIO = 2**-0.25
#: Every rung has this many rows of each stratum, or all that there are, so that folds can be made.
_ROWS_PER_CLASS = 5


class Ladder:
    """Rung 0 is all the training rows, and rung j the first of them in one random order.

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

    def n_rows(self, rung: int) -> int:
        return math.ceil(np.count_nonzero(self.holdout.training.weight) * _RUNG_RATIO**rung)

    def rung_within(self, n_rows: float) -> int:
        """Return the highest rung that has at most about ``n_rows`` rows."""
        return max(math.ceil(math.log(n_rows / self.n_rows(0), _RUNG_RATIO)), 0)

    @property
    def fewest_rows(self) -> int:
        """What it takes for every class to be there."""
        return 2 * _ROWS_PER_CLASS * (int(self._strata.max()) + 1)

    def at(self, rung: int) -> HoldOut:
        if not rung:
            return self.holdout
        holdout = self.holdout
        kept = holdout.kept[np.sort(self._orders[1][: self.n_rows(rung)])]
        validation = holdout.validation
        if validation is not None and holdout.whole.pairwise:
            validation = holdout.whole.subset(holdout.held, kept)
        training = holdout.whole.subset(kept, kept)
        return replace(holdout, training=training, validation=validation, kept=kept)

    def facts(self, rung: int) -> Iterator[Fact]:
        n_rows = self.n_rows(rung)
        if rung and self.holdout.training.units.are_copies:
            yield Fact(Case.UNLISTED, "a sample of the rows favours those that have copies")
        if rung and not np.isin(self._orders[1][:n_rows], self._orders[0][:n_rows]).all():
            yield Fact(
                Case.UNLISTED, "the rows were drawn so as to hold every class or some events"
            )

    @staticmethod
    def union_bound_factor(rung: int) -> int:
        """One over a prior on the rungs, which sums to 1. The clock may choose any of them."""
        return (rung + 1) * (rung + 2)
