"""What numbers and dates share: one float for each cell, which enters as a value and a rank."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from .._fences import Fences
from .reader import Reader, Role, share_with_one_more
from .spelling import has_digits, is_missing
from .table import Column

#: Up to this many standard deviations, a value enters as it is. Beyond, it is softly clipped.
_LINEAR_UP_TO = 3.0
#: The clipped value approaches this, so that a code such as 9999 cannot dominate a distance.
_SATURATION = 6.0
#: A rank is interpolated between at most this many quantiles.
_N_QUANTILES = 128
#: Values are first clipped to this, so that their squares cannot overflow.
_LARGEST = 1e100


class QuantityReader(Reader):
    """Its features are a standardised value, a standardised rank, and a flag on missing values.

    Attributes
    ----------
    origin, unit, mean, deviation : float
        The value is ``((x - origin) / unit - mean) / deviation``, which cannot overflow.
    linear_up_to, saturation : float
        How it is softly clipped.
    knots, levels : ndarray
        The rank is interpolated between these, so that rounding to float32 moves it little.
    takes_words : bool
        Whether training had cells that could not be read, so that more are no surprise.
    """

    #: What its cells are, in the plural.
    _noun: ClassVar[str]
    origin = mean = 0.0
    unit = deviation = 1.0

    @abstractmethod
    def _parse(self, column: Column) -> np.ndarray:
        """Return each row's number, or NaN."""

    def _fit(self, column: Column, is_ranked: bool) -> np.ndarray:
        """Fit the reader, and return the values."""
        self.takes_words = True
        values = self.read(column).astype(float)
        present = np.sort(values[~np.isnan(values)])
        self.takes_words = bool(self._is_word(column, values).any()) or not len(present)
        self.usual_unknown = share_with_one_more(len(values) - len(present), len(values))
        self.linear_up_to = _LINEAR_UP_TO
        self.saturation = _SATURATION
        n_steps = np.count_nonzero(present[1:] > present[:-1])
        self.roles = []
        if n_steps:
            self._fit_value(present)
            self.roles.append(Role.VALUE.value)
        if n_steps > 1 and is_ranked:
            self._fit_rank(present)
            self.roles.append(Role.RANK.value)
        if 0 < len(present) < len(values):
            self.roles.append(Role.MISSING.value)
        return values

    def _fit_value(self, present: np.ndarray) -> None:
        fences = Fences.around(present[:, None], np.ones(len(present)))
        self.origin = fences.median.item()
        self.unit = fences.distance.item()
        typical = _in_units(present[~fences.is_outside(present)], self.origin, self.unit)
        self.mean = float(typical.mean())
        self.deviation = float(typical.std()) or 1.0

    def _fit_rank(self, present: np.ndarray) -> None:
        """Tied values get the middle of their ranks, but the ends get 0 and 1."""
        shares = np.linspace(0, 1, min(_N_QUANTILES, len(present)))
        self.knots, group = np.unique(np.quantile(present, shares), return_inverse=True)
        levels = np.bincount(group, shares) / np.bincount(group)
        levels[[0, -1]] = 0, 1
        ranks = np.interp(present, self.knots, levels)
        self.levels = (levels - ranks.mean()) / ranks.std()

    def _is_word(self, column: Column, values: np.ndarray) -> np.ndarray:
        """Mark the rows that could not be read, and are not marked as missing."""
        is_word = np.isnan(values)
        if column.numbers is not None:
            return is_word & ~np.isnan(column.numbers)
        places, of_row = np.unique(column.index[is_word], return_inverse=True)
        are_words = np.array(
            [not is_missing(column.distinct[place]) for place in places], dtype=bool
        )
        is_word[is_word] = are_words[of_row]
        return is_word

    def read(self, column: Column) -> np.ndarray:
        values = self._parse(column)
        # For a single row, a call of NumPy would take ten times as long.
        if not (math.isfinite(values[0]) if len(values) == 1 else np.isfinite(values).all()):
            self._check(column, values)
        return values

    def _check(self, column: Column, values: np.ndarray) -> None:
        """Refuse infinity, and a column that has turned into words."""
        if np.isinf(values).any():
            raise ValueError(f"{column} holds infinity. Replace it, perhaps by NaN.")
        if not self.takes_words and 2 * self._is_word(column, values).sum() > len(column) + 1:
            raise ValueError(
                f"{column} held {self._noun} in training, and now has cells such as "
                f"{self._a_word(column, values)!r}. Convert it."
            )

    def _a_word(self, column: Column, values: np.ndarray) -> Hashable:
        return column.distinct[column.index[self._is_word(column, values).argmax()]]

    def _of_words(self, column: Column, values: np.ndarray) -> Iterator[str]:
        if n_words := int(self._is_word(column, values).sum()):
            yield (
                f"{column} holds {self._noun}, but not in {n_words:,} of its rows, which count as "
                f"missing. One of them holds {self._a_word(column, values)!r}. Convert those, or "
                "set them to None."
            )

    def warnings(self, column: Column, values: np.ndarray) -> Iterator[str]:
        # Words such as "refused" were there in training. A cell with digits was meant to be read.
        is_meant = column.numbers is None and any(
            has_digits(column.distinct[place]) for place in set(column.index[np.isnan(values)])
        )
        if is_meant or not self.takes_words:
            yield from self._of_words(column, values)
        yield from self._of_lost_values(column, np.isnan(values))

    def warnings_of_training(self, column: Column, values: np.ndarray) -> Iterator[str]:
        return self._of_words(column, values)

    def features(self, values: np.ndarray) -> np.ndarray:
        return Quantities([self]).features([values])


def _in_units(
    values: np.ndarray, origin: float | np.ndarray, unit: float | np.ndarray
) -> np.ndarray:
    with np.errstate(over="ignore"):
        return ((values - origin) / unit).clip(-_LARGEST, _LARGEST)


class Quantities:
    """Reads many columns at once. For a few rows, each call of NumPy costs more than its work.

    Attributes
    ----------
    places : list of (int, int)
        For each feature, the position of its reader, and its `Role`.
    """

    def __init__(self, readers: Sequence[QuantityReader]) -> None:
        self._readers = readers
        self.places: list[tuple[int, int]] = [
            (j, role)
            for role in (Role.VALUE, Role.RANK, Role.MISSING)
            for j, reader in enumerate(readers)
            if role in reader.roles
        ]
        self._valued, self._ranked, self._flagged = (
            np.array([j for j, role in self.places if role == wanted], dtype=int)
            for wanted in (Role.VALUE, Role.RANK, Role.MISSING)
        )

        def of_each(name: str, positions: np.ndarray) -> np.ndarray:
            return np.array([getattr(readers[j], name) for j in positions], dtype=float)[:, None]

        self._origin, self._unit, self._mean, self._deviation = (
            of_each(name, self._valued) for name in ("origin", "unit", "mean", "deviation")
        )
        clipped = np.r_[self._valued, self._ranked]
        self._linear_up_to = of_each("linear_up_to", clipped)
        self._soft_range = of_each("saturation", clipped) - self._linear_up_to

    def features(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return an array of shape (n, len(places)). A missing value gets the mean."""
        readers = self._readers
        values = np.array(columns, dtype=float)
        in_units = _in_units(values[self._valued], self._origin, self._unit)
        ranks = (np.interp(values[j], readers[j].knots, readers[j].levels) for j in self._ranked)
        z = np.vstack([(in_units - self._mean) / self._deviation, *ranks])
        linear = z.clip(-self._linear_up_to, self._linear_up_to)
        z = linear + self._soft_range * np.tanh((z - linear) / self._soft_range)
        z[np.isnan(z)] = 0
        return np.vstack([z, np.isnan(values[self._flagged])]).T
