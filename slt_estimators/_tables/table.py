"""A table from any container, column by column, with each column's declared type."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import is_pandas_dataframe

from .._lazy import cached_property
from .._runtime.stop import stoppable
from .._typing import MatrixLike

if TYPE_CHECKING:
    import pandas as pd

#: pandas's markers of a missing value, which are neither None nor NaN.
_MISSING_TYPES = ("NAType", "NaTType")
#: A pandas frame of at most this many rows is converted in one call. Taking each column on its own
#: costs 50 microseconds, which would be most of the time of a prediction.
_FEW_ROWS = 16
#: float64 holds every integer below this.
LARGEST_EXACT = 2**53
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
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()  # finer units would give integers
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, tuple | complex) or not isinstance(cell, Hashable):
        return Nested(type(cell).__name__)
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return None if is_nan or type(cell).__name__ in _MISSING_TYPES else cell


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
    """

    name: Hashable
    given: np.ndarray
    is_categorical: bool = False

    def __len__(self) -> int:
        return len(self.given)

    def __str__(self) -> str:
        return f"Column {self.name!r}"

    def take(self, rows: slice | np.ndarray) -> Column:
        return Column(self.name, self.given[rows], self.is_categorical)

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
        cells = self.given.tolist()
        if not set(map(type, cells)) <= {str, type(None)}:
            cells = list(map(_plain, stoppable(cells)))
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))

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
    """The columns of a frame, of an array or of a list of rows."""

    columns: Sequence[Column]
    n_rows: int

    @classmethod
    def of(cls, X: MatrixLike | Table) -> Table:
        if isinstance(X, Table):
            return X
        if sp.issparse(X):
            raise NotDenseError("A learned kernel takes a dense table, not sparse rows. Use 'rbf'.")
        if is_pandas_dataframe(X) and len(X) <= _FEW_ROWS and X.columns.is_unique:
            return cls(_columns_of_few_rows(X), len(X))
        is_array = isinstance(X, np.ndarray)
        frame = None if is_array else nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return cls([_column_of(frame.get_column(name)) for name in frame.columns], len(frame))
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        if array.ndim != 2:
            raise ValueError(
                f"Expected a 2D table, one row per sample; got shape {array.shape}. Reshape your "
                "data."
            )
        return cls([Column(j, cells) for j, cells in enumerate(array.T)], len(array))

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]


def _column_of(series: nw.Series) -> Column:
    """An array would turn integers beside a null into floats, and lose Arrow's null categories."""
    dtype = series.dtype
    is_whole = dtype in (nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.Boolean)
    if dtype.is_float() or (is_whole and not series.null_count()):
        return Column(series.name, series.to_numpy())
    cells = np.fromiter(series.to_list(), object, len(series))
    return Column(series.name, cells, is_categorical=dtype in (nw.Categorical, nw.Enum))


def _columns_of_few_rows(frame: pd.DataFrame) -> list[Column]:
    dtypes = frame.dtypes.tolist()
    # One row comes out twice as fast, but only beside text do its cells keep their own types.
    is_row_with_text = len(frame) == 1 and any(dtype.type is str for dtype in dtypes)
    array = frame.iloc[0].to_numpy(object)[None] if is_row_with_text else frame.to_numpy(object)
    columns = []
    for name, dtype, cells in zip(frame.columns.tolist(), dtypes, array.T, strict=True):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        is_categorical = not is_plain and dtype.name == "category"
        columns.append(Column(name, cells.astype(dtype) if is_plain else cells, is_categorical))
    return columns
