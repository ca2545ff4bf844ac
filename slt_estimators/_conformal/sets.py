"""A search's prediction sets: every class whose score is high enough."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from .._runtime.linalg import ROUNDING
from .._samples.subgroups import Subgroups, listed
from .._state import Versioned
from .._typing import MatrixLike
from .class_scores import class_scores
from .scores import ConformalScores, fewest_rows, for_each_row, in_subgroups, too_few


class Sets(Versioned):
    """Saved with a search. It takes some rows, their labels, those labels' scores and weights."""

    subgroups: Subgroups | None = None
    of_subgroups: Sequence[Sets] = ()

    def __init__(
        self,
        classes: np.ndarray,
        X: MatrixLike,
        labels: np.ndarray,
        own: np.ndarray,
        weight: np.ndarray,
        subgroups: Subgroups | None = None,
    ) -> None:
        def among(rows: np.ndarray) -> ConformalScores:
            return ConformalScores(-own[rows, None], weight[rows])

        self.of_all = among(weight > 0)
        self.of_classes = [among((weight > 0) & (labels == label)) for label in classes]
        self.rounding, self.subgroups = ROUNDING, subgroups
        self.of_subgroups = in_subgroups(
            subgroups, X, lambda is_own: Sets(classes, X, labels, own, weight * is_own)
        )

    @property
    def subgroup_sizes(self) -> list[int]:
        return [len(each.of_all.scores) for each in self.of_subgroups[:-1]]

    def of(
        self,
        model: BaseEstimator,
        X: MatrixLike,
        classes: np.ndarray,
        coverage: float,
        per_class: bool,
        units: str,
    ) -> np.ndarray:
        def sizes_of(sets: Sets) -> np.ndarray:
            scores = sets.of_classes if per_class else [sets.of_all]
            return np.concatenate([each.quantile(coverage) for each in scores])

        shortfall = partial(
            Sets._shortfall, classes=classes, coverage=coverage, per_class=per_class, units=units
        )
        sizes = for_each_row(self, self.subgroups, self.of_subgroups, X, sizes_of, shortfall)
        return -class_scores(model, X, classes) <= sizes + self.rounding * (1 + abs(sizes))

    def _shortfall(
        self, classes: np.ndarray, coverage: float, per_class: bool, units: str
    ) -> str | None:
        """Say where the coverage is out of reach, and what is in reach."""

        def highest(reach: float) -> str:
            return f"The highest coverage in reach is {math.floor(1000 * reach) / 1000:g}."

        overall = self.of_all
        if overall.reach < coverage:
            n_unseen = np.count_nonzero(overall.scores == np.inf)
            cause = f"{too_few(coverage, units)}, and it has {len(overall.scores):,}"
            if len(overall.scores) >= fewest_rows(coverage):
                cause = (
                    f"coverage={coverage} is out of reach: {n_unseen:,} of the "
                    f"{len(overall.scores):,} {units} that the model did not see are of classes "
                    "that it was not fitted on, and new rows will have more such classes"
                )
            effect = "" if per_class else " Every set holds every class."
            return f"{cause}.{effect} {highest(overall.reach)}"
        reaches = np.array([scores.reach for scores in self.of_classes])
        rare = classes[reaches < coverage].tolist()
        if not (per_class and rare):
            return None
        named = listed(list(map(repr, rare)))
        return (
            f"{too_few(coverage, units)}, in each class. So every set holds the class"
            f"{'es' * (len(rare) > 1)} {named}. {highest(reaches.min())} Hold out more {units}, "
            "or pass per_class=False to cover the rows as a whole."
        )
