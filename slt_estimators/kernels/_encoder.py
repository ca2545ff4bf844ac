"""From a table to features of about unit size, with one reader for each column."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial

import numpy as np

from .._lazy import cached_property
from .._state import Versioned
from .._tables.categories import CategoryReader
from .._tables.dates import DateReader
from .._tables.kinds import kind_of, refuse_nested
from .._tables.numbers import NumberReader
from .._tables.quantities import Quantities
from .._tables.reader import IgnoredReader, Reader
from .._tables.table import Column, Table
from .._tables.text import TextReader
from .._typing import MatrixLike

#: Ranks double the features, which the rows of a wider table can no longer tell apart.
_MOST_RANKED_COLUMNS = 96
#: The indicators of one category, and of all together. Each costs as much time as a number does.
_MOST_INDICATORS = 32
_MOST_INDICATORS_IN_ALL = 512
_FEWEST_INDICATORS = 2


class TableEncoder(Versioned):
    """Fitted on construction.

    Parameters
    ----------
    table : Table
    rows : ndarray of int, optional
        Those to fit on.
    given_kinds : mapping, optional
        From some columns' names or positions to their kinds.

    Attributes
    ----------
    names : list
        The columns' labels in a frame, or else their positions.
    readers : list of Reader
    kinds : list of str
    """

    def __init__(
        self,
        table: Table,
        rows: np.ndarray | None = None,
        given_kinds: Mapping[Hashable, str] | None = None,
    ) -> None:
        self.names = [name if isinstance(name, str | int) else str(name) for name in table.names]
        given = _by_position(given_kinds or {}, table.names)

        def columns() -> Iterator[Column]:
            return (each if rows is None else each.take(rows) for each in table.columns)

        kinds = []
        n_words = []
        for j, column in enumerate(columns()):
            if given.get(j) != "ignored":
                refuse_nested(column)
            kinds.append(given.get(j) or kind_of(column))
            n_words.append(len(column.distinct) if kinds[-1] == "category" else 0)
        is_ranked = kinds.count("number") + kinds.count("date") <= _MOST_RANKED_COLUMNS
        makers: dict[str, Callable[[Column], Reader]] = {
            "number": partial(NumberReader, is_ranked=is_ranked),
            "date": partial(DateReader, is_ranked=is_ranked),
            "category": partial(CategoryReader, most_indicators=_indicators_each(n_words)),
            "text": TextReader,
            "ignored": lambda column: IgnoredReader(),
        }
        self.readers = [makers[kind](each) for kind, each in zip(kinds, columns(), strict=True)]
        self.kinds = [
            reader.kind if reader.roles or j in given or column.is_categorical else "ignored"
            for j, (reader, column) in enumerate(zip(self.readers, table.columns, strict=True))
        ]

    @property
    def order(self) -> np.ndarray:
        """The readers' features, laid end to end, are taken in this order."""
        return np.argsort(self._unsorted_roles, kind="stable")

    @property
    def _unsorted_roles(self) -> np.ndarray:
        return np.array([role for reader in self.readers for role in reader.roles], dtype=int)

    @property
    def roles(self) -> np.ndarray:
        """Each feature's `Role`."""
        return np.sort(self._unsorted_roles)

    @property
    def columns(self) -> np.ndarray:
        """Each feature's column."""
        widths = [len(reader.roles) for reader in self.readers]
        return np.repeat(np.arange(len(widths)), widths)[self.order]

    @property
    def has_names(self) -> bool:
        return all(isinstance(name, str) for name in self.names)

    def _check_columns(self, table: Table) -> None:
        if table.names == self.names:
            return
        if len(table.columns) != len(self.names):
            raise ValueError(
                f"X has {len(table.columns)} columns, but the kernel was learned on "
                f"{len(self.names)}."
            )
        if all(isinstance(name, str) for name in table.names) and self.has_names:
            for own, name in zip(self.names, table.names, strict=True):
                if own != name:
                    raise ValueError(
                        f"X has the column {name!r} where the kernel was learned on {own!r}. Pass "
                        f"the columns {self.names}, in that order."
                    )

    def _pairs(self, table: Table) -> list[tuple[Reader, Column]]:
        self._check_columns(table)
        return list(zip(self.readers, table.columns, strict=True))

    def _pairs_in_use(self, table: Table) -> list[tuple[Reader, Column]]:
        return [(reader, column) for reader, column in self._pairs(table) if reader.roles]

    def tidy(self, table: Table) -> np.ndarray:
        """Return the rows as an array of tidy cells. One that is tidy already is not copied."""
        cells = []
        for reader, column in self._pairs(table):
            is_constant = isinstance(reader, NumberReader) and column.numbers is column.given
            cells.append((reader if reader.roles or is_constant else IgnoredReader()).tidy(column))
        is_unchanged = all(a is b.given for a, b in zip(cells, table.columns, strict=True))
        if table.array is not None and is_unchanged:
            return table.array
        has_words = any(each.dtype == object for each in cells)
        return np.stack(cells, axis=1, dtype=object if has_words else float)

    def transform(self, X: MatrixLike | Table) -> np.ndarray:
        """Return the features."""
        table = Table.of(X)
        self._check_columns(table)
        columns = table.columns
        numbers, quantities, others, order = self._plan
        parts = [quantities.features([columns[j] for j in numbers])] if numbers else []
        parts += [self.readers[j].features(columns[j]) for j in others]
        return np.hstack([np.empty((table.n_rows, 0)), *parts]).take(order, axis=1)

    @cached_property
    def _plan(self) -> tuple[list[int], Quantities, list[int], np.ndarray]:
        """The columns of numbers and their joint reader, the others, and the features' order."""
        in_use = {j: reader for j, reader in enumerate(self.readers) if reader.roles}
        numbers = {j: reader for j, reader in in_use.items() if isinstance(reader, NumberReader)}
        others = [j for j in in_use if j not in numbers]
        quantities = Quantities(list(numbers.values()))
        positions = list(numbers)
        places = [(positions[i], role) for i, role in quantities.places]
        places += [(j, role) for j in others for role in in_use[j].roles]
        return positions, quantities, others, np.lexsort(np.reshape(places, (-1, 2)).T)

    def codes(self, X: np.ndarray) -> np.ndarray:
        """Return finite floats for each column, which are equal only where the features are."""
        pairs = self._pairs(Table.of(X))
        return np.column_stack([(r if r.roles else IgnoredReader()).codes(c) for r, c in pairs])

    def cautions(self, table: Table) -> list[Warning]:
        """Return what the user should know of how new rows are read."""
        pairs = self._pairs_in_use(table)
        return [UserWarning(text) for reader, column in pairs for text in reader.cautions(column)]

    def cautions_of_training(self, table: Table) -> list[Warning]:
        pairs = self._pairs_in_use(table)
        return [UserWarning(text) for r, column in pairs for text in r.cautions_of_training(column)]


def _by_position(kinds: Mapping[Hashable, str], names: list[Hashable]) -> dict[int, str]:
    positions: dict[Hashable, int] = {j: j for j in range(len(names))}
    positions |= {name: j for j, name in enumerate(names)}
    if unknown := [name for name in kinds if name not in positions]:
        raise ValueError(f"column_kinds names {unknown}, which X lacks. Its columns are {names}.")
    return {positions[name]: kind for name, kind in kinds.items()}


def _indicators_each(n_words: list[int]) -> int:
    """Return the most indicators that each category can have, within the limit on all."""
    limits = range(_MOST_INDICATORS, _FEWEST_INDICATORS, -1)
    fitting = (n for n in limits if np.minimum(n_words, n).sum() <= _MOST_INDICATORS_IN_ALL)
    return next(fitting, _FEWEST_INDICATORS)
