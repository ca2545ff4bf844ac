"""What the reader of one column does, whatever its kind."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import IntEnum
from typing import ClassVar

import numpy as np
from scipy.special import bdtrc

from .._state import Versioned
from .._typing import Rows
from .table import Column, as_codes

#: A column's unknown cells are worth a warning if, at the rate seen in training, as many or more
#: would have a probability below this.
_LEAST_CHANCE = 1e-3
#: Fewer rows than this say nothing of a column as a whole.
FEWEST_ROWS = 5


class Role(IntEnum):
    """What a feature holds. An encoder sorts the features in this order, which is saved."""

    #: A number of about unit size.
    VALUE = 0
    RANK = 1
    #: 1 where a number is missing.
    MISSING = 2
    #: 1 for one value of a category.
    INDICATOR = 3
    #: A place in a cycle, or a direction among texts.
    COORDINATE = 4
    #: A category's code. Only whether two are equal has a meaning.
    CODE = 5


class Reader(Versioned, ABC):
    """Reads one column. It is fitted on construction.

    `read` parses the cells, which is slow and may depend on all of them. The other methods take its
    result, or any rows of it.

    *Tidy* cells are those that a fitted model keeps. They have one spelling, which no other row
    bears on, so they can be read again in any pieces.

    Attributes
    ----------
    roles : list of int
        The `Role` of each feature. A column that says nothing has none.
    usual_unknown : float
        The share of new rows in which the column is expected to be missing or unknown.
    """

    kind: ClassVar[str]
    roles: list[int]
    usual_unknown: float = 1.0

    @abstractmethod
    def read(self, column: Column) -> Rows:
        """Return the *values*: each row's cell as numbers. Raises if the cells cannot be read."""

    @abstractmethod
    def tidy(self, column: Column, values: Rows) -> np.ndarray:
        """Return tidy cells: numbers, or strings and None."""

    @abstractmethod
    def features(self, values: Rows) -> np.ndarray:
        """Return an array of shape (n, len(roles))."""

    def suffixes(self) -> list[str]:
        """Return what each feature's name adds to its column's."""
        places = itertools.count()
        named = {Role.VALUE: "", Role.RANK: "__rank", Role.MISSING: "__missing"}
        return [
            named[role] if role in named else f"__{next(places)}" for role in map(Role, self.roles)
        ]

    def codes(self, column: Column, values: Rows) -> np.ndarray:
        """Return finite floats that are equal only where the features are."""
        return as_codes(values)

    def warnings(self, column: Column, values: Rows) -> Iterator[str]:
        """Yield what the user should know of how these cells are read."""
        yield from ()

    def warnings_of_training(self, column: Column, values: Rows) -> Iterator[str]:
        """The same for the cells that it was fitted on."""
        yield from ()

    def _of_lost_values(self, column: Column, is_unknown: np.ndarray) -> Iterator[str]:
        n = len(column)
        n_unknown = int(is_unknown.sum())
        is_most = n >= FEWEST_ROWS and n_unknown > n * (1 + self.usual_unknown) / 2
        if is_most and bdtrc(n_unknown - 1, n, self.usual_unknown) < _LEAST_CHANCE:
            example = column.distinct[column.index[is_unknown.argmax()]]
            yield (
                f"{column} is missing or unknown in {n_unknown:,} of {n:,} rows, far more than in "
                f"training. One of them holds {example!r}. Write its values as they were written "
                "then, or fit again on rows like these."
            )


def share_with_one_more(count: float, n: int) -> float:
    """Laplace's rule of succession: what has not been seen may still come."""
    return (count + 1) / (n + 2)


class IgnoredReader(Reader):
    """Its column may hold anything."""

    kind = "ignored"

    def __init__(self) -> None:
        self.roles = []

    def read(self, column: Column) -> np.ndarray:
        return np.full(len(column), np.nan)

    def tidy(self, column: Column, values: np.ndarray) -> np.ndarray:
        return values

    def features(self, values: np.ndarray) -> np.ndarray:
        return np.empty((len(values), 0))
