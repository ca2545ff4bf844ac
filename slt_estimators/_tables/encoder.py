"""From a table to features of about unit size, with one reader for each column."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from .._checks import check_option, invalid_parameter
from .._lazy import LazyRows, cached_property
from .._runtime.stop import stoppable
from .._state import Versioned
from .._typing import MatrixLike, Rows
from .categories import CategoryReader
from .dates import DateReader
from .numbers import NumberReader
from .quantities import Quantities
from .reader import IgnoredReader, Reader
from .table import Column, Nested, Table
from .text import TextReader

KINDS = ("number", "category", "date", "text", "ignored")
#: With more columns of numbers than this, none gets a rank. Ranks double the features, and the rows
#: could no longer tell which of them matter.
_MOST_RANKED_COLUMNS = 96
#: The most indicators for one category. Each costs as much time as a number does.
_MOST_INDICATORS = 32
#: The most indicators for all the categories together.
_MOST_INDICATORS_IN_ALL = 512
#: However many categories there are, each may have this many indicators.
_FEWEST_INDICATORS = 2


class TableEncoder(Versioned):
    """Fitted on construction.

    Parameters
    ----------
    table : Table
    kinds : sequence of str
        One of `KINDS` for each column.

    Attributes
    ----------
    names : list
        The columns' labels in a frame, or else their positions.
    readers : list of Reader
    kinds : list of str
        As given, except that a column which gives no features is ignored.
    """

    def __init__(self, table: Table, kinds: Sequence[str]) -> None:
        self.names = [as_saved_name(name) for name in table.names]
        pairs = list(zip(kinds, table.columns, strict=True))
        n_words = [len(column.distinct) for kind, column in pairs if kind == "category"]
        is_ranked = kinds.count("number") + kinds.count("date") <= _MOST_RANKED_COLUMNS
        makers: dict[str, Callable[[Column], Reader]] = {
            "number": partial(NumberReader, is_ranked=is_ranked),
            "date": partial(DateReader, is_ranked=is_ranked),
            "category": partial(CategoryReader, most_indicators=_indicators_each(n_words)),
            "text": TextReader,
            "ignored": lambda column: IgnoredReader(),
        }
        for kind, column in stoppable(pairs):
            if kind != "ignored":
                _refuse_nested(column)
        self.readers = [makers[kind](column) for kind, column in stoppable(pairs)]
        self.kinds = [
            reader.kind if reader.roles or column.is_categorical else "ignored"
            for reader, column in zip(self.readers, table.columns, strict=True)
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

    def _arranged(self, table: Table) -> Table:
        if table.names == self.names:
            return table
        table = table.arranged(self.names)
        if len(table.columns) != len(self.names):
            raise ValueError(
                f"X has {len(table.columns)} columns, but the kernel was learned on "
                f"{len(self.names)}."
            )
        return table

    def read(self, X: MatrixLike | Table) -> EncodedTable:
        """Parse every column that has features."""
        table = self._arranged(Table.of(X))
        pairs = stoppable(enumerate(zip(self.readers, table.columns, strict=True)))
        values = {j: reader.read(column) for j, (reader, column) in pairs if reader.roles}
        return EncodedTable(self, table, values)

    def transform(self, X: MatrixLike | Table) -> np.ndarray:
        """Return the features."""
        return self.read(X).features[:]

    def features(self, values: Mapping[int, Rows], n_rows: int) -> np.ndarray:
        """Return the features of some rows, given the values of each column that has any."""
        numbers, quantities, others, order = self._plan
        parts = [quantities.features([values[j] for j in numbers])] if numbers else []
        parts += [self.readers[j].features(values[j]) for j in others]
        return np.hstack([np.empty((n_rows, 0)), *parts]).take(order, axis=1)

    @property
    def n_features(self) -> int:
        return len(self._plan[-1])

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


@dataclass(frozen=True)
class EncodedTable:
    """A table whose cells have been parsed. All else about it follows from those values.

    Attributes
    ----------
    values : dict
        From the position of each column that has features to the result of `Reader.read`.
    """

    encoder: TableEncoder
    table: Table
    values: Mapping[int, Rows]

    @property
    def features(self) -> Rows:
        """They are several times the size of the values, and so are made a block at a time."""
        return LazyRows((self.table.n_rows, self.encoder.n_features), self._features_of)

    def _features_of(self, rows: slice | np.ndarray) -> np.ndarray:
        n_rows = len(range(self.table.n_rows)[rows] if isinstance(rows, slice) else rows)
        return self.encoder.features({j: each[rows] for j, each in self.values.items()}, n_rows)

    @property
    def codes(self) -> Rows:
        """A finite float for each cell. They are equal only where the features are."""
        return LazyRows(self.table.shape, self._codes_of)

    def _codes_of(self, rows: slice | np.ndarray) -> np.ndarray:
        columns = [each.take(rows) for each in self.table.columns]
        codes = np.zeros((len(columns[0]), len(columns)))
        for j, values in self.values.items():
            codes[:, j] = self.encoder.readers[j].codes(columns[j], values[rows])
        return codes

    def tidy(self, rows: np.ndarray) -> np.ndarray:
        """Return an array of tidy cells. It is of floats, unless a column holds words."""
        cells = []
        for j, reader in enumerate(self.encoder.readers):
            column = self.table.columns[j].take(rows)
            if j in self.values:
                cells.append(reader.tidy(column, self.values[j][rows]))
            elif isinstance(reader, NumberReader) and column.numbers is column.given:
                cells.append(column.given)  # a constant
            else:
                cells.append(np.full(len(rows), np.nan))
        has_words = any(each.dtype == object for each in cells)
        return np.stack(cells, axis=1, dtype=object if has_words else float)

    def warnings(self, of_training: bool = False) -> list[Warning]:
        """Return what the user should know of how these rows were read."""
        found: list[Warning] = []
        for j, values in self.values.items():
            reader = self.encoder.readers[j]
            describe = reader.warnings_of_training if of_training else reader.warnings
            found += map(UserWarning, describe(self.table.columns[j], values))
        return found


def as_saved_name(name: Hashable) -> str | int:
    return int(name) if isinstance(name, Integral) else str(name)


def _refuse_nested(column: Column) -> None:
    """Refuse lists and the like, unless they are strays among other values."""
    cells = column.distinct if column.numbers is None else []
    nested = [place for place, cell in enumerate(cells) if isinstance(cell, Nested)]
    present = [place for place, cell in enumerate(cells) if cell is not None]
    if nested and 2 * column.counts[nested].sum() > column.counts[present].sum():
        raise ValueError(
            f"{column} holds cells such as {cells[nested[0]]}, and a learned kernel reads "
            "numbers, categories, dates and text. Spread it over columns, join its words, or "
            "ignore it with LearnedKernel(column_kinds=...)."
        )


def check_kinds(column_kinds: object) -> None:
    """Check the parameter by which a caller says how columns are to be read."""
    if not isinstance(column_kinds, Mapping | None):
        expected = "None, or a dict from columns to their kinds"
        raise invalid_parameter("column_kinds", column_kinds, expected)
    for name, kind in (column_kinds or {}).items():
        check_option(f"column_kinds[{name!r}]", kind, KINDS)


def _indicators_each(n_words: list[int]) -> int:
    """Return the most indicators that each category can have, within the limit on all."""
    limits = range(_MOST_INDICATORS, _FEWEST_INDICATORS, -1)
    fitting = (n for n in limits if np.minimum(n_words, n).sum() <= _MOST_INDICATORS_IN_ALL)
    return next(fitting, _FEWEST_INDICATORS)
