"""The rows that are held out for a certificate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._certificates.premises import Case, Fact
from ..._problems.copies import HARMLESS_COPIES
from ..._typing import Seed
from .copies import RowKeys
from .sample import Sample
from .splits import CV, draw_holdout

#: Held-out rows are worth a warning if so many of them, and this share, are copies.
_FEWEST_COPIES = 3
_COPIED_SHARE = 0.01
_CURE = "Pass each row once, and use class_weight or oversample within a pipeline."


@dataclass(frozen=True)
class HoldOut:
    """The caller's rows, divided into those to train on and those that are held out.

    Attributes
    ----------
    kept, held : ndarray
        Their indices.
    is_copied : ndarray of bool
        Marks the held-out rows that are copies of training rows.
    """

    whole: Sample
    training: Sample
    validation: Sample | None
    kept: np.ndarray
    held: np.ndarray
    is_copied: np.ndarray

    @classmethod
    def of(cls, whole: Sample, fraction: float | None, cv: CV, random_state: Seed) -> HoldOut:
        """One fixed draw would be in step with sorted rows, so the data gives the default seed."""
        if fraction is None:
            return cls(
                whole, whole, None, np.arange(whole.n), np.arange(0), np.zeros(0, dtype=bool)
            )
        keys = RowKeys.of(whole)
        seed = keys.seed() if random_state is None else random_state
        kept, held = draw_holdout(whole, fraction, cv, seed)
        first_copy = keys.first_copies()
        is_copied = np.isin(first_copy[held], first_copy[kept])
        return cls(whole, *whole.divide((kept, held)), kept, held, is_copied)

    def warnings(self) -> Iterator[Warning]:
        n_copied = int(self.is_copied.sum())
        if n_copied >= max(_FEWEST_COPIES, _COPIED_SHARE * len(self.held)):
            yield UserWarning(
                f"{n_copied} of the {len(self.held)} held-out rows are copies of training rows. If "
                "rows were duplicated or oversampled, they are not independent, and a certificate "
                f"is too optimistic. {_CURE}"
            )

    @property
    def has_many_copies(self) -> bool:
        return self.is_copied.sum() >= max(_FEWEST_COPIES, HARMLESS_COPIES * len(self.held))

    def facts(self) -> Iterator[Fact]:
        if self.has_many_copies:
            reason = (
                f"{self.is_copied.mean():.0%} of the held-out rows are copies of training rows."
            )
            yield Fact(Case.DEPENDENT_ROWS, f"{reason} {_CURE}")

    def fresh_rows(self) -> Sample | None:
        """Return the held-out rows that show how a model does on rows that it has not seen."""
        if self.validation is None or not self.has_many_copies or self.whole.pairwise:
            return self.validation
        rows = np.flatnonzero(~self.is_copied)
        return self.validation.subset(rows, rows) if len(rows) else None
