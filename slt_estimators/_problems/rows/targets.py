"""What a machine is to predict, validated: numbers, or classes with their weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._checks import check_positive, invalid_parameter

ClassWeight = Mapping[object, float] | str | None


@dataclass(frozen=True)
class Targets:
    """Numbers, of shape (n, n_targets), unless a subclass says otherwise.

    Attributes
    ----------
    y : ndarray
    noise : ndarray of shape (n_targets,) or None
        The standard deviation of each target's noise, if the learning of a kernel has found it.
    is_shrunk : bool
        Whether that kernel was shrunk, by unseen rows or for the sake of groups. A calibration on
        single rows that are left out must not undo that.
    """

    y: np.ndarray
    noise: np.ndarray | None = field(default=None, kw_only=True)
    is_shrunk: bool = field(default=False, kw_only=True)

    def can_be_fitted(self, weight: np.ndarray) -> bool:
        """Whether the rows that have this weight make a problem."""
        return bool(weight.any())

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, y=self.y[rows])

    def among(self, weight: np.ndarray) -> Self:
        """Return the targets for a fit with other weights."""
        return self

    @property
    def row_factors(self) -> np.ndarray:
        """Each row's factor on the loss, beside its sample weight."""
        return np.ones(len(self.y))


@dataclass(frozen=True)
class Amounts(Targets):
    """One column that is never negative, and whose variance grows as this power of its mean."""

    power: float

    def can_be_fitted(self, weight: np.ndarray) -> bool:
        return bool(weight @ self.y[:, 0])


@dataclass(frozen=True)
class Labels(Targets):
    """y has each row's position among the sorted classes.

    Attributes
    ----------
    classes : ndarray of shape (k,)
    class_weight : ndarray of shape (k,)
        Each class's factor on the loss.
    is_live : ndarray of shape (k,)
        Marks the classes that have weight. The others are never predicted.
    """

    classes: np.ndarray
    class_weight: np.ndarray
    is_live: np.ndarray

    @property
    def row_factors(self) -> np.ndarray:
        return self.class_weight[self.y]

    @property
    def has_class_weights(self) -> bool:
        return len(set(self.class_weight.tolist()) - {0}) > 1

    def _has_weight(self, weight: np.ndarray) -> np.ndarray:
        return np.bincount(self.y, weight * self.row_factors, len(self.classes)) > 0

    def can_be_fitted(self, weight: np.ndarray) -> bool:
        return bool(self._has_weight(weight).sum() > 1)

    def among(self, weight: np.ndarray) -> Self:
        return replace(self, is_live=_live_classes(self.classes, self._has_weight(weight)))

    @classmethod
    def of(
        cls, classes: np.ndarray, y: np.ndarray, weight: np.ndarray, class_weight: ClassWeight
    ) -> Labels:
        totals = np.bincount(y, weight, len(classes))
        factors = _class_factors(class_weight, classes, totals)
        return cls(y, classes, factors, _live_classes(classes, totals * factors))


def check_class_weight(weights: ClassWeight) -> None:
    if not (weights is None or isinstance(weights, Mapping) or str(weights) == "balanced"):
        expected = "None, 'balanced' or a dict from class to weight"
        raise invalid_parameter("class_weight", weights, expected)


def _class_factors(
    class_weight: ClassWeight, classes: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Return each class's factor on the loss, given the total sample weight of each."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        is_present = totals > 0
        even_share = totals.sum() / is_present.sum()
        return np.divide(even_share, totals, np.zeros(len(totals)), where=is_present)
    for label, value in class_weight.items():
        check_positive(f"class_weight[{label!r}]", value, or_zero=True)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, which y lacks. The classes are {labels}.")
    return np.array([float(class_weight.get(label, 1.0)) for label in labels])


def _live_classes(classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    is_live = weights > 0
    if np.count_nonzero(is_live) < 2:
        raise ValueError(
            "A classifier needs at least 2 classes with a positive sample_weight and "
            f"class_weight; got {is_live.sum()} class: {classes[is_live].tolist()}."
        )
    return is_live
