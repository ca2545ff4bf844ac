"""A raw table as an array, and the numbers or the words in one of its columns."""

from __future__ import annotations

import math
from hashlib import blake2b
from numbers import Real

import numpy as np
import scipy.sparse as sp

from .._typing import MatrixLike

#: pandas's markers of a missing value, which are neither None nor NaN.
_MISSING_TYPES = ("NAType", "NaTType")
#: Stands for a missing value where rows are compared. No measurement is likely to equal it.
_MISSING_CODE = -7.390851332151607e137


class NotDenseError(TypeError, ValueError):
    """scikit-learn refuses sparse input with a TypeError, and its checks expect one."""


def as_table(X: MatrixLike) -> np.ndarray:
    """Return X as an array of numbers, not copied, or else of objects with None where missing."""
    if sp.issparse(X):
        raise NotDenseError("A learned kernel takes a dense table, not sparse rows. Use 'rbf'.")
    table = np.asarray(X)
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2D table, one row per sample; got shape {table.shape}. Reshape your data."
        )
    kinds = [str(kind).lower() for kind in getattr(X, "dtypes", ())]
    categories = [j for j, kind in enumerate(kinds) if kind.startswith("categor")]
    if table.dtype.kind in "biuf" and not categories:
        return table
    table = _tidy(np.asarray(X, dtype=object) if isinstance(X, list | tuple) else table)
    table[:, categories] = _as_word(table[:, categories])
    return table


def _tidy_cell(value: object) -> object:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return None if is_nan or type(value).__name__ in _MISSING_TYPES else value


def _cell_as_word(value: object) -> str | None:
    """Whole numbers read the same as ints and as floats, which a missing value turns them into."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return None if value is None else str(value)


def _cell_as_number(value: object) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan


def _tidy(table: np.ndarray) -> np.ndarray:
    if table.dtype.kind in "mM":  # as objects, the finest units would turn into plain integers
        table = table.astype(f"{table.dtype.kind}8[us]")
    return np.frompyfunc(_tidy_cell, 1, 1)(table)


def _as_word(cells: np.ndarray) -> np.ndarray:
    return np.frompyfunc(_cell_as_word, 1, 1)(cells)


def is_present(column: np.ndarray) -> np.ndarray:
    return np.not_equal(column, None) if column.dtype == object else ~np.isnan(column)  # type: ignore[call-overload]


def is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_) or type(value).__name__ == "Decimal"


def words(cells: np.ndarray) -> np.ndarray:
    """Return each cell as a string, or None."""
    return _as_word(cells if cells.dtype == object else _tidy(cells))


def numbers(cells: np.ndarray) -> np.ndarray:
    """Return each cell as a float, which is NaN if it is missing or no number."""
    if cells.dtype != object:
        return cells.astype(float)
    return np.frompyfunc(_cell_as_number, 1, 1)(cells).astype(float)


def _cell_as_code(value: object) -> float:
    if is_number(value):
        return _cell_as_number(value)
    if value is None:
        return math.nan
    return float(int.from_bytes(blake2b(repr(value).encode(), digest_size=6).digest()))


def as_codes(table: np.ndarray) -> np.ndarray:
    """Return finite floats that are equal where the cells are."""
    if table.dtype == object:
        table = np.frompyfunc(_cell_as_code, 1, 1)(table)
    return np.nan_to_num(
        table.astype(float),
        copy=False,
        nan=_MISSING_CODE,
        posinf=-_MISSING_CODE,
        neginf=2 * _MISSING_CODE,
    )
