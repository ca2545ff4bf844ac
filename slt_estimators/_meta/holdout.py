"""The rows that are held out for a certificate."""

from __future__ import annotations

import inspect
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv

from .._certificates.premises import WEIGHTED, Case, Fact
from .._checks import is_integer
from .._families.blend import families_of
from .._guesses.rows import RowGuesses
from .._pipelines.frozen import ASSUMPTION, CURE, unseen_rows
from .._pipelines.wrappers import given_column_kinds
from .._samples.dependence import find_units
from .._samples.sample import Sample, Split, UnitKind
from .._samples.splits import CV, N_FOLDS, default_folds, draw_holdout
from .._samples.subgroups import Subgroups, SubgroupsArgument
from .._typing import Seed
from ..bounds import RiskBound

_SAME_PERIOD = "It holds over the same period as these rows, and says nothing of later ones."


@dataclass(frozen=True)
class HoldOut:
    """The caller's rows, divided into those to train on and those that are held out.

    Attributes
    ----------
    kept, held : ndarray
        Their indices.
    counted : ndarray
        One held-out row of each unit, drawn at random. Theorems count only these.
    seed : int
        What they were drawn with.
    warnings : sequence of Warning
    is_unseen : ndarray of shape (n,)
        Marks the rows that no frozen part is known to have seen. Only those judge a model.
    caveats : str
        What a promise must add to its usual premise, in whole sentences.
    subgroups : Subgroups or None
    """

    whole: Sample
    training: Sample
    validation: Sample | None
    kept: np.ndarray
    held: np.ndarray
    counted: np.ndarray
    seed: int
    warnings: Sequence[Warning]
    is_unseen: np.ndarray
    caveats: str
    subgroups: Subgroups | None

    @classmethod
    def of(
        cls,
        whole: Sample,
        estimator: BaseEstimator,
        fraction: float | None,
        random_state: Seed = None,
        cv: CV = None,
        param_grid: object = None,
        subgroups: SubgroupsArgument = None,
    ) -> HoldOut:
        """Find the units, and hold out this share of them."""
        has_classes = is_classifier(estimator) and whole.has_one_target
        kinds = ChainMap(*(dict(given_column_kinds(each)) for each in families_of(estimator)))
        guesses = RowGuesses(whole.X, whole.y, has_classes, kinds)
        units, warnings = find_units(whole, guesses, cv)
        whole = replace(whole, units=units)
        is_unseen, is_certain = unseen_rows(
            [estimator, param_grid] if param_grid else estimator, whole
        )
        caveats = " ".join(
            [_SAME_PERIOD] * units.are_dated_groups + [ASSUMPTION] * (not is_certain)
        )
        fitted = None if subgroups is None else Subgroups(subgroups, whole)
        everyone, none = np.arange(whole.n), np.arange(0)
        undivided = cls(
            whole, whole, None, everyone, none, none, 0, warnings, is_unseen, caveats, fitted
        )
        if fraction is None:
            return undivided
        seed = guesses.seed(random_state)
        is_held = draw_holdout(whole, fraction, seed, has_classes, is_unseen)
        kept, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        training, validation = whole.divide((kept, held))
        counted = units.one_row_each(np.random.default_rng(seed).permutation(held))
        return replace(
            undivided,
            training=training,
            validation=validation,
            kept=kept,
            held=held,
            counted=counted,
            seed=seed,
        )

    def folds(
        self, cv: CV, classifier: bool, shuffles: bool = False, most: int = N_FOLDS
    ) -> list[Split]:
        """Return folds of the training rows. Folds that the caller lists index the whole sample.

        ``shuffles`` is for default folds, which on sorted rows would each extrapolate.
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
        is_unseen = self.is_unseen[self.kept]
        folds = [(positions[a], positions[b][is_unseen[b]]) for a, b in folds if is_unseen[b].any()]
        if not folds:
            raise ValueError(f"The frozen model was fitted on every fold's test rows. {CURE}")
        # Rows without weight have no score. If no row has any, the fits will say so.
        return [fold for fold in folds if training.weight[fold[1]].any()] or folds

    def facts(self) -> Iterator[Fact]:
        """Yield what the rows mean for the premises of a certificate."""
        units = self.whole.units
        if units.obstacle:
            yield Fact(Case.DEPENDENT_ROWS, units.obstacle)
        if self.whole.is_weighted:
            yield WEIGHTED
        if units.kind is UnitKind.GROUP:
            yield Fact(Case.GROUPED_ROWS, "the rows of a group are not independent")
        if self.warnings:
            yield Fact(Case.NOT_REBUILT_BY_SUPPORT, "a class's copies depend on all the rows")

    def with_scope(self, bound: RiskBound) -> RiskBound:
        """Return a bound that says what it counts, and what else limits it."""
        return replace(bound, unit=self.whole.units.kind.value, caveats=self.caveats)

    def fresh_rows(self, for_a_theorem: bool) -> Sample | None:
        """Return the held-out rows to judge a model on. An estimate may use all of each group."""
        wants_one_each = for_a_theorem or self.whole.units.are_copies
        if len(self.counted) == len(self.held) or not wants_one_each:
            return self.validation
        return self.whole.subset(self.counted, self.kept)
