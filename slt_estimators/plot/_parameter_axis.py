"""A search's parameter as the axis of a plot, and the unit of its risk."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from sklearn.base import is_classifier

from .._checks import is_number
from .._machines.spec import SQUARED
from .._pipelines.wrappers import take_apart
from .._search.criteria.criteria import CRITERIA
from .._search.search import SRMSearchCV
from ._axes import plain

if TYPE_CHECKING:
    from matplotlib.axis import Axis

#: An axis of numbers has at most this many labels. One of names may have three times as many.
_MOST_TICKS = 7
#: Labels with more characters than this in all are slanted, so that they do not touch.
_ROOM_FOR_LABELS = 32
#: Powers of 2 that span more doublings than this are a caller's own grid.
_MOST_DOUBLINGS = 64


def label_of(value: object) -> str:
    if is_number(value):
        return f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else f"{value:.5g}"
    return plain(type(value).__name__ if hasattr(value, "get_params") else value)


def short_name(name: str) -> str:
    return plain(name.rpartition("__")[2])


def risk_unit(search: SRMSearchCV) -> str:
    """Say what ``structural_risk`` measures in this search."""
    is_classes = is_classifier(search)
    if callable(search.criterion_):
        return "risk by your criterion"
    if CRITERIA[search.criterion_].is_rate(is_classes):
        return "bound on the error rate" if is_classes else "bound on the chance of a miss"
    scoring = search.refit if search.multimetric_ else search.scoring
    if scoring in (None, "accuracy") and is_classes:
        return "estimated error rate"
    machine = take_apart(search._base()).machine
    if scoring is None and machine is not None and machine.spec.loss != SQUARED:
        return "estimated mean loss"
    if scoring in (None, "r2", "neg_mean_squared_error"):
        return "estimated mean squared error"
    if not isinstance(scoring, str):
        return "minus the estimated score"
    return plain(scoring.removeprefix("neg_") if scoring.startswith("neg_") else f"1 - {scoring}")


@dataclass(frozen=True)
class ParameterAxis:
    """A parameter's distinct values, sorted if they are numbers, and each candidate's place."""

    name: str
    values: Sequence[object]
    places: np.ndarray
    are_labels: bool = False

    @classmethod
    def of(cls, params: Sequence[Mapping[str, object]], name: str) -> ParameterAxis:
        distinct = list({repr(each[name]): each[name] for each in params}.values())
        if all(map(is_number, distinct)):
            cast(list[float], distinct).sort()
        place_of = {repr(value): place for place, value in enumerate(distinct)}
        return cls(name, distinct, np.array([place_of[repr(each[name])] for each in params]))

    def evenly_spaced(self) -> ParameterAxis:
        """Put back the powers of 2 that a search without a grid stepped over."""
        if not all(isinstance(each, float) and math.frexp(each)[0] == 0.5 for each in self.values):
            return self
        exponents = np.log2(np.array(self.values)).round().astype(int)
        if np.ptp(exponents) > _MOST_DOUBLINGS:
            return self
        values = 2.0 ** np.arange(exponents[0], exponents[-1] + 1)
        return replace(self, values=values.tolist(), places=exponents[self.places] - exponents[0])

    def label(self, axis: Axis) -> None:
        are_numbers = all(map(is_number, self.values))
        most = _MOST_TICKS if are_numbers else 3 * _MOST_TICKS
        ticks = range(0, len(self.values), (len(self.values) - 1) // most + 1)
        labels = [(str if self.are_labels else label_of)(self.values[i]) for i in ticks]
        length = len(labels) * max(len(line) for each in labels for line in each.split("\n"))
        axis.set_ticks(ticks, labels)
        if axis is axis.axes.xaxis and length > _ROOM_FOR_LABELS:
            axis.set_ticks(ticks, labels, rotation=35, ha="right", rotation_mode="anchor")
        axis.set_label_text(short_name(self.name))
