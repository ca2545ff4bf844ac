"""A table from any container, column by column, with each column's declared type."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR, datetime, time
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, cast

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe

from .._checks import is_integer
from .._lazy import cached_property
from .._runtime.stop import stoppable
from .._typing import MatrixLike
from .spelling import fold

if TYPE_CHECKING:
    import pandas as pd

#: pandas's markers of a missing value, which are neither None nor NaN.
_MISSING_TYPES = ("NAType", "NaTType")
#: A pandas frame of at most this many rows is converted in one call. Taking each column on its own
#: costs 50 microseconds, which would be most of the time of a prediction.
_FEW_ROWS = 16
#: float64 holds every integer below this.
LARGEST_EXACT = 2**53
#: The milliseconds since 1970 that Python's dates can show, in any time zone.
_PYTHONS_RANGE = np.array(["0001-01-02", "9999-12-31"], "M8[ms]").astype(float)
#: Stands for NaN where rows are compared. No measurement is likely to equal it.
_MISSING_CODE = -7.390851332151607e137


class NotDenseError(TypeError, ValueError):
    """scikit-learn refuses sparse input with a TypeError, and its checks expect one."""


@dataclass(frozen=True)
class Nested:
    """Stands for a cell that holds a list, a dict or the like."""

    type_name: str

    def __repr__(self) -> str:
        return f"<{self.type_name}>"


def _plain(cell: object) -> Hashable:
    """Return a cell as one of Python's own values, and a missing value as None."""
    if type(cell) is str:
        return cell
    if isinstance(cell, np.timedelta64):
        return cell.astype("m8[us]").item()  # finer units would give integers
    if isinstance(cell, np.datetime64):
        found = cell.astype("M8[us]").item()  # so do the years that Python lacks
        return _end_of_time(cell.astype(int) > 0) if isinstance(found, int) else found
    if isinstance(cell, datetime) and (cell.year > MAXYEAR or cell.year < MINYEAR):
        return _end_of_time(cell.year > MAXYEAR)
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, tuple | complex) or not isinstance(cell, Hashable):
        return Nested(type(cell).__name__)
    is_nan = (
        cell.is_nan() if isinstance(cell, Decimal) else isinstance(cell, float) and math.isnan(cell)
    )
    return None if is_nan or type(cell).__name__ in _MISSING_TYPES else cell


def _end_of_time(is_future: bool) -> datetime:
    return datetime.max if is_future else datetime.min


def _identity(cell: Hashable) -> Hashable:
    """Python takes one instant in two zones for equal, and True for 1. Their readings differ."""
    return cell, cell.utcoffset() if isinstance(cell, datetime | time) else isinstance(cell, bool)


@cache
def _are_numbers(types: frozenset[type]) -> bool:
    return np.timedelta64 not in types and all(issubclass(each, Real | np.bool_) for each in types)


def _as_numbers(cells: np.ndarray) -> np.ndarray | None:
    """Return objects as floats, if they are all numbers or None, and none loses a digit."""
    types = frozenset(map(type, cells.tolist())) - {type(None)}
    if not _are_numbers(types):
        return None
    numbers = cells.astype(float)
    has_integers = any(issubclass(each, Integral) for each in types - {float})
    return None if has_integers and (abs(numbers) >= LARGEST_EXACT).any() else numbers


@dataclass(frozen=True)
class Column:
    """One column, as it was given.

    Attributes
    ----------
    name : hashable
        Its label in a frame, or else its position.
    given : ndarray of shape (n,)
    is_categorical : bool
        Whether its type declares that.
    levels : sequence
        Its categories, if its type puts them in order.
    """

    name: Hashable
    given: np.ndarray
    is_categorical: bool = False
    levels: Sequence[Hashable] = ()

    def __len__(self) -> int:
        return len(self.given)

    def __str__(self) -> str:
        return f"Column {self.name!r}"

    def take(self, rows: slice | np.ndarray) -> Column:
        return Column(self.name, self.given[rows], self.is_categorical, self.levels)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The cells, if they are all numbers. A missing value is NaN."""
        kind = self.given.dtype.kind
        return self.given if kind in "biuf" else _as_numbers(self.given) if kind == "O" else None

    @cached_property
    def _factorised(self) -> tuple[list[Hashable], np.ndarray]:
        if self.given.dtype != object:
            distinct, index = np.unique(self.given, return_inverse=True)
            return list(map(_plain, distinct)), index
        keys = cells = self.given.tolist()
        if not set(map(type, cells)) <= {str, int, type(None)}:
            cells = list(map(_plain, stoppable(cells)))
            keys = list(map(_identity, stoppable(cells)))
        by_key = dict(zip(keys, cells, strict=True))
        places = {key: place for place, key in enumerate(by_key)}
        index = np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))
        return list(by_key.values()), index

    @property
    def distinct(self) -> list[Hashable]:
        """Its different cells. Work that is done in Python is done once for each of these."""
        return self._factorised[0]

    @property
    def index(self) -> np.ndarray:
        """Each row's place among `distinct`."""
        return self._factorised[1]

    @property
    def counts(self) -> np.ndarray:
        """How many rows hold each of `distinct`."""
        return np.bincount(self.index, minlength=len(self.distinct))

    def map(self, function: Callable[[Hashable], object], dtype: type = object) -> np.ndarray:
        """Return a function's value for each row."""
        return np.fromiter(map(function, stoppable(self.distinct)), dtype, len(self.distinct))[
            self.index
        ]

    def codes(self) -> np.ndarray:
        """Return finite floats that are equal where the cells are."""
        return self.index.astype(float) if self.numbers is None else as_codes(self.numbers)


def as_codes(numbers: np.ndarray) -> np.ndarray:
    """Return finite floats that are equal where the numbers are, NaN included."""
    return np.nan_to_num(
        numbers.astype(float), False, _MISSING_CODE, -_MISSING_CODE, 2 * _MISSING_CODE
    )


@dataclass(frozen=True)
class Table:
    """The columns of a frame, an array, a dict of columns, or a list of rows or records.

    Attributes
    ----------
    columns : sequence of Column
    n_rows : int
    are_records : bool
        Whether it came as a dict for each row, in which a missing value may have no key.
    is_array : bool
        Whether it came without labels, so that its columns' names are only their positions.
    """

    columns: Sequence[Column]
    n_rows: int
    are_records: bool = False
    is_array: bool = False

    @classmethod
    def of(cls, X: MatrixLike | Table) -> Table:
        if isinstance(X, Table):
            return X
        if sp.issparse(X):
            raise NotDenseError("A learned kernel takes a dense table, not sparse rows. Use 'rbf'.")
        if is_pandas_dataframe(X) and len(X) <= _FEW_ROWS and X.columns.is_unique:
            return cls(_columns_of_few_rows(X), len(X))
        if isinstance(X, Mapping):
            return _of_dict(X)
        if are_records(X):
            return _of_records(cast(Sequence[Mapping], X))
        if (frame := None if isinstance(X, np.ndarray) else as_frame(X)) is not None:
            return cls([_column_of(frame.get_column(name)) for name in frame.columns], len(frame))
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        if array.ndim != 2:
            raise ValueError(
                f"Expected a 2D table, one row per sample; got shape {array.shape}. Reshape your "
                "data."
            )
        columns = [Column(j, cells) for j, cells in enumerate(array.T)]
        return cls(columns, len(array), is_array=True)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: np.ndarray) -> Table:
        """Return some rows, as a search does of any container."""
        columns = [each.take(rows) for each in self.columns]
        return replace(self, columns=columns, n_rows=len(np.arange(self.n_rows)[rows]))

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    def arranged(self, names: Sequence[Hashable]) -> Table:
        """Return the columns of these names, in this order. An array's go by position.

        Names are compared as text, since JSON has no other keys. Failing that, their letter case
        and padding do not count.
        """
        if self.is_array or not names:
            return self
        are_alike = any(
            len({_folded(name) for name in each}) < len(each) for each in (names, self.names)
        )
        key = str if are_alike else _folded
        by_name = {key(column.name): column for column in self.columns}
        absent = [name for name in names if key(name) not in by_name]
        are_positions = list(names) == list(range(len(names)))
        is_numbered = self.names == list(range(len(self.columns)))
        # Numbered columns have no names to tell which of them is absent, or is one too many.
        is_wider = is_numbered and len(self.columns) > len(names)
        if is_wider or (absent and (are_positions or is_numbered)):
            return self
        if absent:
            message = f"X lacks the columns {absent}, which it had in fit. It has {self.names}."
            if not self.are_records or len(absent) == len(names):
                raise ValueError(message)
            warnings.warn(f"{message} Their values count as missing.", stacklevel=5)
        nothing = Column(None, np.full(self.n_rows, np.nan))
        columns = [replace(by_name.get(key(name), nothing), name=name) for name in names]
        return Table(columns, self.n_rows)


def _folded(name: Hashable) -> str:
    return fold(str(name))


def place_of_column(wanted: Hashable, names: Sequence[Hashable], parameter: str) -> int:
    """Return the position of the column that a parameter names, by its label or its position."""
    for key in (lambda name: name, _folded):
        if len(found := [j for j, name in enumerate(names) if key(name) == key(wanted)]) == 1:
            return found[0]
    if is_integer(wanted) and -len(names) <= wanted < len(names):
        return int(wanted) % len(names)
    raise ValueError(f"{parameter} names the column {wanted!r}, which X lacks. It has {names}.")


def are_records(X: object) -> bool:
    return isinstance(X, list | tuple) and bool(X) and isinstance(X[0], Mapping)


def as_frame(X: object) -> nw.DataFrame | None:
    """Return X if it is a frame of any library. A lazy one is refused."""
    if (pa := get_pyarrow()) and isinstance(X, pa.RecordBatch):
        X = pa.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(
            "X is a lazy frame. Call its collect or compute method, and pass the result."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def _objects(cells: Sequence[object]) -> np.ndarray:
    return np.fromiter(cells, object, len(cells))


def _of_records(records: Sequence[Mapping]) -> Table:
    if strays := [i for i, each in enumerate(records) if not isinstance(each, Mapping)]:
        raise ValueError(f"X is a list of records, but row {strays[0]} is no dict.")
    names = dict.fromkeys(name for each in records for name in each)
    columns = [Column(name, _objects([each.get(name) for each in records])) for name in names]
    return Table(columns, len(records), are_records=True)


def _of_dict(X: Mapping) -> Table:
    """It holds whole columns, or else the cells of a single record."""
    lengths = {
        name: len(cells)
        for name, cells in X.items()
        if isinstance(cells, Sized) and not isinstance(cells, str | bytes)
    }
    if len(lengths) < len(X):
        return _of_records([X])
    if len(set(lengths.values())) != 1:
        raise ValueError(f"X must hold columns of one length; got the lengths {lengths}.")

    def column_of(name: Hashable, cells: Sequence[object]) -> Column:
        if isinstance(cells, np.ndarray) and cells.ndim == 1:
            return Column(name, cells)
        if isinstance(
            series := nw.from_native(cells, allow_series=True, pass_through=True), nw.Series
        ):
            return replace(_column_of(series), name=name)
        return Column(name, _objects(cells))

    return Table([column_of(*each) for each in X.items()], max(lengths.values()))


def _column_of(series: nw.Series) -> Column:
    """An array would turn integers beside a null into floats, and lose Arrow's null categories."""
    dtype = series.dtype
    is_whole = dtype in (nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.Boolean)
    if dtype.is_float() or (is_whole and not series.null_count()):
        return Column(series.name, series.to_numpy())
    levels = dtype.categories if isinstance(dtype, nw.Enum) else []
    if series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
        levels = series.cat.get_categories().to_list()
    is_categorical = dtype in (nw.Categorical, nw.Enum)
    cells = _dates(series) if dtype in (nw.Date, nw.Datetime) else _objects(series.to_list())
    return Column(series.name, cells, is_categorical, list(map(_plain, levels)))


def _dates(series: nw.Series) -> np.ndarray:
    """A date that stands for "never" or "always" may lie beyond those that Python has."""
    times = series.dt.timestamp("ms").cast(nw.Float64).to_numpy()
    is_early, is_late = times < _PYTHONS_RANGE[0], times >= _PYTHONS_RANGE[1]
    usual = np.flatnonzero(~(is_early | is_late))
    cells = _objects([datetime.min, datetime.max])[is_late.astype(int)]
    cells[usual] = _objects((series if len(usual) == len(cells) else series[usual]).to_list())
    return cells


def _columns_of_few_rows(frame: pd.DataFrame) -> list[Column]:
    """Read the frame at once. By columns, predicting one row would take four times as long."""
    dtypes = frame.dtypes.tolist()
    # One row comes out twice as fast, but only beside text do its cells keep their own types.
    is_row_with_text = len(frame) == 1 and any(dtype.type is str for dtype in dtypes)
    array = frame.iloc[0].to_numpy(object)[None] if is_row_with_text else frame.to_numpy(object)
    columns = []
    for name, dtype, cells in zip(frame.columns.tolist(), dtypes, array.T, strict=True):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        is_categorical = not is_plain and dtype.name == "category"
        levels = dtype.categories if is_categorical and dtype.ordered else ()
        cells = cells.astype(dtype) if is_plain else cells
        columns.append(Column(name, cells, is_categorical, levels))
    return columns
