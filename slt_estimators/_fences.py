"""What counts as an outlier, in a target or in a column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

#: An outlier lies this many typical deviations from the median. For a normal variable, that is 11
#: standard deviations.
_FENCE = 10
#: The typical deviation is this quantile of all deviations, so a quarter of the rows may be
#: outliers.
_TYPICAL_SHARE = 0.75
#: The outliers and scales of X are measured on at most this many rows. That is plenty for a
#: quartile, and for a scale that is rounded to a power of 2.
SAMPLED_ROWS = 1000


def quantiles(columns: np.ndarray, weight: np.ndarray, share: float) -> np.ndarray:
    """Return each column's weighted quantile. ``weight`` has the columns' shape, or one column."""
    order = columns.argsort(axis=0)
    totals = np.take_along_axis(np.broadcast_to(weight, columns.shape), order, 0).cumsum(axis=0)
    place = (totals < share * totals[-1]).sum(axis=0)
    every_column = np.arange(columns.shape[1])
    return columns[order[place, every_column], every_column]


@dataclass(frozen=True)
class Fences:
    """For each column, the median and the distance from it beyond which a value is an outlier."""

    median: np.ndarray
    distance: np.ndarray

    @classmethod
    def around(cls, columns: np.ndarray, weight: np.ndarray) -> Fences:
        median = quantiles(columns, weight[:, None] * ~np.isnan(columns), 0.5)
        return cls(median, fence(abs(columns - median), weight))

    def is_outside(self, columns: np.ndarray) -> np.ndarray:
        return abs(columns - self.median) > self.distance

    def cap_misses(self, Y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Move the predictions of outliers to within the fences' distance of them."""
        capped = predictions.clip(Y - self.distance, Y + self.distance)
        return np.where(self.is_outside(Y), capped, predictions)


def fence(deviations: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Values at the median are not counted, or a column that is mostly 0 would be all outliers."""
    return _FENCE * quantiles(deviations, weight[:, None] * (deviations > 0), _TYPICAL_SHARE)
