"""The rows that are held out for a certificate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._typing import Seed
from .copies import RowKeys
from .sample import Sample
from .splits import CV, draw_holdout

#: Held-out rows are worth a warning if so many of them, and this share, are copies.
_FEWEST_COPIES = 3
_COPIED_SHARE = 0.01


@dataclass(frozen=True)
class HoldOut:
    """The caller's rows, divided into those to train on and those that are held out.

    Attributes
    ----------
    kept, held : ndarray
        Their indices.
    keys : RowKeys or None
        Those of the whole sample, if any rows are held out.
    """

    whole: Sample
    training: Sample
    validation: Sample | None
    kept: np.ndarray
    held: np.ndarray
    keys: RowKeys | None = None

    @classmethod
    def of(cls, whole: Sample, fraction: float | None, cv: CV, random_state: Seed) -> HoldOut:
        """One fixed draw would be in step with sorted rows, so the data gives the default seed."""
        if fraction is None:
            return cls(whole, whole, None, np.arange(whole.n), np.arange(0))
        keys = RowKeys.of(whole)
        seed = keys.seed() if random_state is None else random_state
        kept, held = draw_holdout(whole, fraction, cv, seed)
        return cls(whole, *whole.divide((kept, held)), kept, held, keys)

    def warnings(self) -> Iterator[Warning]:
        if self.keys is not None:
            yield from _of_copies(self.keys.first_copies(), self.kept, self.held)


def _of_copies(first_copy: np.ndarray, kept: np.ndarray, held: np.ndarray) -> Iterator[Warning]:
    n_copied = int(np.isin(first_copy[held], first_copy[kept]).sum())
    if n_copied >= max(_FEWEST_COPIES, _COPIED_SHARE * len(held)):
        yield UserWarning(
            f"{n_copied} of the {len(held)} held-out rows are copies of training rows. If rows "
            "were duplicated or oversampled, they are not independent, and the certificate is too "
            "optimistic. Pass each row once, and use class_weight or oversample within a pipeline."
        )
