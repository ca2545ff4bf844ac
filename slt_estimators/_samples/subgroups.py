"""The subgroups within which a promise is to hold: the values of some columns of X."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import cast

import numpy as np
import scipy.sparse as sp

from .._checks import invalid_parameter
from .._state import Versioned
from .._tables.encoder import as_saved_name
from .._tables.spelling import as_word, meaning
from .._tables.table import Column, Table, place_of_column
from .._typing import MatrixLike
from .sample import Sample

#: A column's name or position, or a list of them.
SubgroupsArgument = Hashable | Sequence[Hashable] | None

#: A message names at most this many subgroups or classes.
_MOST_NAMED = 10


def listed(items: Sequence[str], separator: str = ", ") -> str:
    """Join the first few items, and count the rest."""
    rest = f"{separator}and {len(items) - _MOST_NAMED:,} more" * (len(items) > _MOST_NAMED)
    return separator.join(items[:_MOST_NAMED]) + rest


class Subgroups(Versioned):
    """Fitted on construction. Of several columns, each combination of values is a subgroup.

    Letter case, padding and the mark for a gap do not count. Missing is a value like any other.

    Attributes
    ----------
    names : list
        The labels of all the columns of X.
    places : list of int
        The positions of those that make the subgroups.
    keys : list of list of str
        For each subgroup, the `meaning` of its value in each of those columns.
    labels : list of str
        What a message calls each subgroup.
    """

    def __init__(self, argument: SubgroupsArgument, sample: Sample) -> None:
        wanted = list(argument) if isinstance(argument, list | tuple | np.ndarray) else [argument]
        if not (0 < len(wanted) < sample.n and all(isinstance(e, str | Integral) for e in wanted)):
            expected = "the name or the position of a column of X, or a list of them"
            raise invalid_parameter("subgroups", argument, expected)
        if sample.pairwise or sp.issparse(sample.X):
            raise ValueError(
                "subgroups needs X as a dense table, not sparse rows or a Gram matrix."
            )
        self.names = list(map(as_saved_name, Table.of(sample.X).names))
        self.places = [place_of_column(each, self.names, "subgroups") for each in wanted]
        self.keys: list[list[str]] = []
        self.labels: list[str] = []
        _, self.keys, self.labels = self._read(sample.X)

    def __str__(self) -> str:
        return " and ".join(repr(self.names[place]) for place in self.places)

    def _read(self, X: MatrixLike) -> tuple[np.ndarray, list[list[str]], list[str]]:
        table = Table.of(X).arranged(self.names)
        words = [table.columns[place].map(as_word) for place in self.places]
        meanings = [Column(None, each).map(lambda word: meaning(cast(str, word))) for each in words]
        numbers = {tuple(key): number for number, key in enumerate(self.keys)}
        index = np.array(
            [numbers.setdefault(key, len(numbers)) for key in zip(*meanings, strict=True)]
        )
        new = np.unique(index, return_index=True)[1][np.unique(index) >= len(self.keys)]

        def label(row: int) -> str:
            values = zip(self.places, words, meanings, strict=True)
            shown = ((j, repr(word[row]) if own[row] else "missing") for j, word, own in values)
            return " and ".join(f"{self.names[j]}={value}" for j, value in shown)

        return index, list(map(list, numbers)), [*self.labels, *map(label, new)]

    def of(self, X: MatrixLike) -> tuple[np.ndarray, list[str]]:
        """Return each row's subgroup, and the labels. Any new subgroups follow the known ones."""
        index, _, labels = self._read(X)
        return index, labels
