"""The rows that are held out for a certificate."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import check_cv

from .._certificates.premises import WEIGHTED, Case, Fact
from .._checks import is_integer
from .._copies import are_worth_a_warning, void_a_certificate
from .._typing import Seed
from .row_keys import RowKeys
from .sample import Sample, Split
from .splits import CV, N_FOLDS, default_folds, draw_holdout, treats_rows_alike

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

    def folds(
        self, cv: CV, classifier: bool, shuffles: bool = False, most: int = N_FOLDS
    ) -> list[Split]:
        """Return folds of the training rows. Folds that the caller lists index the whole sample.

        ``shuffles`` is for unstratified default folds, which on sorted rows would each extrapolate.
        ``most`` is their number, if the rows allow it.
        """
        training = self.training
        if cv is None or is_integer(cv):
            folds = default_folds(cv, training, classifier, shuffles, most)
        elif hasattr(cv, "split") and not isinstance(cv, model_selection.PredefinedSplit):
            params = dict(training.split_params)
            if "groups" in inspect.signature(cv.split).parameters:
                params.setdefault("groups", None)
            folds = list(cv.split(training.X, training.y, **params))
        else:
            position = np.full(self.whole.n, -1)
            position[self.kept] = np.arange(len(self.kept))
            given = ((position[a], position[b]) for a, b in check_cv(cv).split())
            folds = [(a[a >= 0], b[b >= 0]) for a, b in given if (b >= 0).any()]
        if not folds:
            raise ValueError("cv yields no folds. If it is a generator, it may be used up.")
        positions = np.arange(training.n)  # a splitter may give lists or masks
        return [(positions[a], positions[b]) for a, b in folds]

    def warnings(self) -> Iterator[Warning]:
        if are_worth_a_warning(self.is_copied):
            n_copied = self.is_copied.sum()
            yield UserWarning(
                f"{n_copied} of the {len(self.held)} held-out rows are copies of training rows. If "
                "rows were duplicated or oversampled, they are not independent, and a certificate "
                f"is too optimistic. {_CURE}"
            )

    def facts(self, cv: CV) -> Iterator[Fact]:
        """Yield what the rows mean for the premises of a certificate."""
        if not treats_rows_alike(self.whole, cv):
            yield Fact(
                Case.DEPENDENT_ROWS,
                "groups, or a cv that may stand for groups or time, mean that the rows are not "
                "independent, and every bound needs that; judge the model by best_score_.",
            )
        if self.whole.is_weighted:
            yield WEIGHTED
        if void_a_certificate(self.is_copied):
            reason = (
                f"{self.is_copied.mean():.0%} of the held-out rows are copies of training rows."
            )
            yield Fact(Case.DEPENDENT_ROWS, f"{reason} {_CURE}")

    def fresh_rows(self) -> Sample | None:
        """Return the held-out rows that show how a model does on rows that it has not seen."""
        if self.validation is None or not void_a_certificate(self.is_copied) or self.whole.pairwise:
            return self.validation
        rows = np.flatnonzero(~self.is_copied)
        return self.validation.subset(rows, rows) if len(rows) else None
