"""Validation of X, y and the weights. The caller's data is never changed."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from numbers import Number
from typing import cast

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .._runtime import costs
from .._runtime.threads import parallel_map, pieces, thread_pool
from .._tables.spelling import MISSING_MARKS, fold
from .._tables.table import Column, Nested, Table, are_records, as_frame
from .._typing import MatrixLike, Rows
from ..kernels._rows import as_rows

#: From this many entries on, X is checked for NaN by summing it, which takes no memory.
_SMALL_INPUT = 10**5
#: Values that make a table one of objects.
_NOT_NUMBERS = (str, bytes, date, timedelta, list, tuple, set, dict)
#: A precomputed matrix is checked for symmetry on about this many rows.
_SYMMETRY_ROWS = 256
#: The asymmetry that passes, as a share of the largest entry. A matrix that was computed in float32
#: has less.
_ASYMMETRY_ALLOWED = 1e-4
#: Those rows are taken in runs of this length, since memory is slow to read one column at a time.
_SYMMETRY_RUN = 32


def _as_objects(X: MatrixLike) -> np.ndarray | None:
    """Return X as an object array if it is no table of numbers: strings, for example."""
    if sp.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc"):
        return None
    try:
        array = np.asarray(X)
    except ValueError:  # rows of different lengths
        return np.fromiter(X, dtype=object)  # type: ignore[arg-type]
    if array.dtype.kind not in "OUS" or not array.size or not array.ndim:
        return None
    is_one_object_per_row = array.ndim == 1 and not isinstance(array[0], Number)
    if is_one_object_per_row or any(isinstance(x, _NOT_NUMBERS) for x in array.flat):
        return array.astype(object)
    return None


def _needs_no_validation(estimator: BaseEstimator, X: Rows, reset: bool) -> bool:
    """scikit-learn's takes longer than a small prediction, and reads a large X on one thread."""
    if not (X.dtype == float and X.ndim == 2 and X.size):
        return False
    has_right_width = reset or X.shape[1] == getattr(estimator, "n_features_in_", None)
    if not has_right_width or hasattr(estimator, "feature_names_in_"):
        return False
    entries = X if isinstance(X, np.ndarray) else X.data
    if entries.size < _SMALL_INPUT:
        return bool(np.isfinite(entries).all())

    def is_finite(part: slice) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            return math.isfinite(entries[part].sum())

    row_cost = costs.STREAMED_ENTRY * entries.size / len(entries)
    parts = pieces(len(entries), row_cost)
    if len(parts) == 1:
        return is_finite(parts[0])
    with thread_pool(getattr(estimator, "n_jobs", None)):
        return all(parallel_map(is_finite, parts))


def check_rows(estimator: BaseEstimator, X: MatrixLike, *, reset: bool, objects: bool) -> Rows:
    """Return X as a canonical CSR array, an object array, or a numeric array that is not copied."""
    if objects and (found := _as_objects(X)) is not None:
        if found.ndim == 2:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return found
    kind = getattr(getattr(X, "dtype", None), "kind", "O")
    frame = as_frame(X) if kind == "O" else None
    if sp.issparse(X) and kind != "c":
        X = as_rows(X)
    is_plain = type(X) is np.ndarray or type(X) is sp.csr_array
    if is_plain and _needs_no_validation(estimator, rows := cast(Rows, X), reset):
        if reset:
            estimator.n_features_in_ = rows.shape[1]
        return rows
    dtype = None if isinstance(X, np.ndarray) and kind in "biuf" else np.float64
    try:
        if (
            reset
            and frame is not None
            and {nw.Date, nw.Datetime} & set(map(type, frame.schema.values()))
        ):
            raise ValueError("X holds dates.")  # some libraries would make nanoseconds of them
        # scikit-learn sees the column names of no other frame in all the versions that we allow.
        is_other_frame = frame is not None and not frame.implementation.is_pandas_like()
        if is_other_frame or isinstance(X, Mapping | Table) or are_records(X):
            table = check_table(estimator, X, reset=reset)
            cells = np.column_stack(list(map(_numbers_or_objects, table.columns)))
            return check_array(cells, dtype=np.float64, estimator=estimator, input_name="X")
        return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=dtype)
    except (ValueError, TypeError) as error:
        if (cause := _raw_column(X)) is None:
            raise
        raise ValueError(
            f"{cause}, and this kernel takes only finite numbers. Pass kernel='learned', which "
            "reads a table as it is, or impute and encode the columns first."
        ) from error


def _numbers_or_objects(column: Column) -> np.ndarray:
    return column.map(lambda cell: cell) if column.numbers is None else column.numbers


def _raw_column(X: MatrixLike) -> str | None:
    """Say which column of X only a learned kernel could read, if one does."""
    with suppress(ValueError):  # X is no table
        for column in Table.of(X).columns:
            if column.numbers is not None:
                if np.isnan(column.numbers).any():
                    return f"{column} of X contains NaN"
                continue
            for cell in column.distinct:
                if cell is None:
                    return f"{column} of X contains NaN"
                if not isinstance(cell, Number | Nested) and not _is_float(cell):
                    return f"{column} of X holds {cell!r}"
    return None


def _is_float(cell: Hashable) -> bool:
    with suppress(ValueError):
        return isinstance(cell, str) and math.isfinite(float(cell))
    return False


def check_table(
    estimator: BaseEstimator, X: MatrixLike, *, reset: bool, names: Sequence[Hashable] = ()
) -> Table:
    """Return X's columns, in the order that they had in ``fit``.

    ``names`` are the columns' labels there, which ``feature_names_in_`` lacks if they are no text.
    """
    table = Table.of(X)
    in_text = list(getattr(estimator, "feature_names_in_", []))
    if not reset:
        if table.n_rows and table.names == in_text:
            return table
        table = table.arranged(in_text or list(names))
    of_same_shape = np.broadcast_to(False, table.shape)
    check_array(of_same_shape, estimator=estimator)
    has_text_names = all(isinstance(name, str) for name in table.names)
    if reset or not has_text_names:
        validate_data(estimator, of_same_shape, reset=reset, skip_check_array=True)
    elif len(table.columns) != estimator.n_features_in_:
        raise ValueError(
            f"X has {len(table.columns)} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input. Its columns are {table.names}."
        )
    if reset and has_text_names:
        estimator.feature_names_in_ = np.array(table.names, dtype=object)
    return table


def check_weights(sample_weight: object, n: int) -> np.ndarray:
    """Return one non-negative weight for each row, not all zero."""
    if sample_weight is None:
        return np.ones(n)
    if isinstance(sample_weight, Number):
        sample_weight = np.full(n, sample_weight)
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (n,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n} rows.")
    if weight.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weight.min()}.")
    if not weight.any():
        raise ValueError(
            "sample_weight is zero for every row; at least one weight must be non-zero."
        )
    return weight.copy()


def check_symmetric(K: Rows) -> None:
    """Refuse a matrix that cannot be a Gram matrix, judging by a sample of its rows."""
    step = _SYMMETRY_RUN * (K.shape[0] // _SYMMETRY_ROWS + 1)

    def compare(start: int) -> tuple[float, float]:
        run = slice(start, start + _SYMMETRY_RUN)
        rows = as_rows(K[run].T)
        return abs(rows - as_rows(K[:, run])).max(), abs(rows).max()

    difference, size = np.max(parallel_map(compare, range(0, K.shape[0], step)), axis=0)
    if difference > _ASYMMETRY_ALLOWED * size:
        raise ValueError("With kernel='precomputed', X must be symmetric: K[i, j] == K[j, i].")


#: A larger target is refused, since the sum of its squares would overflow.
_LARGEST_TARGET = 1e150
#: With at least this many rows, y may be a regression target if it has more classes than half its
#: rows. That is scikit-learn's rule too.
_FEWEST_SUSPECT_ROWS = 21
#: "none" and "-" are common names of real classes.
_MISSING_LABELS = MISSING_MARKS - {"none", "-", "--"}


def read_y(y: MatrixLike) -> np.ndarray:
    """Return y as an array, in which numbers have a numeric type. Missing values are refused."""
    if sp.issparse(y):
        raise ValueError("y is sparse. Pass a dense array.")
    values = np.asarray(y)
    kind = values.dtype.kind
    if kind in "OmM" or (kind == "U" and values is not y):  # a list's NaN has become "nan"
        column = Column("y", (np.asarray(y, dtype=object) if kind == "U" else values).ravel())
        if None in column.distinct:
            first = int(np.argmax(column.index == column.distinct.index(None)))
            raise ValueError(
                "y has missing values (None, NaN or NaT), first in row "
                f"{first * len(np.atleast_1d(values)) // values.size}. Drop those rows."
            )
        if kind == "O" and all(isinstance(cell, Number) for cell in column.distinct):
            return np.array(values.tolist())
    return values


def _read_for_fit(estimator: BaseEstimator, y: MatrixLike | None, n: int) -> np.ndarray:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    y = read_y(y)
    if y.ndim == 0 or len(y) != n:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n} rows, and y has shape {y.shape}."
        )
    return y


def check_labels(
    estimator: BaseEstimator, y: MatrixLike | None, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's position among them."""
    labels = _read_for_fit(estimator, y, n)
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        types = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(
            f"Unknown label type: y holds {types}, and labels must be all strings or all "
            "numbers. Convert them, as with y.astype(str)."
        )
    if labels.dtype.kind not in "biuUO":
        assert_all_finite(labels, input_name="y")
        if labels.dtype.kind != "f" or (labels % 1).any():
            check_classification_targets(labels)
    # Hashing finds a few classes several times as fast as the sort in ``np.unique``.
    classes = np.array(sorted(set(labels.tolist())), labels.dtype)
    return classes, classes.searchsorted(labels)


def of_doubtful_classes(classes: np.ndarray, n_rows: int) -> Iterator[Warning]:
    """Warn of classes that may be a quantity, a mark for a gap, or one class spelt in two ways."""
    if n_rows >= _FEWEST_SUSPECT_ROWS and 2 * len(classes) > n_rows:
        yield UserWarning(
            f"y has {len(classes):,} classes in {n_rows:,} rows, so it may be a regression target. "
            "If it is a quantity, use EpsilonSVR or RegularizationNetworkRegressor."
        )
    spellings: dict[str, list[str]] = {}
    for label in classes.tolist():
        if isinstance(label, str):
            spellings.setdefault(fold(label), []).append(label)
    if alike := next((each for each in spellings.values() if len(each) > 1), None):
        yield UserWarning(
            f"y holds both {alike[0]!r} and {alike[1]!r}, which are kept apart as two classes. If "
            "they mean the same, spell them alike."
        )
    for mark in sorted(_MISSING_LABELS & spellings.keys()):
        yield UserWarning(
            f"y holds {spellings[mark][0]!r}, which is taken for a class. If it means that the "
            "label is not known, drop those rows."
        )


def check_targets(estimator: BaseEstimator, y: MatrixLike | None, n: int) -> np.ndarray:
    """Return float64 targets, of shape (n, n_targets)."""
    values = _read_for_fit(estimator, y, n)
    if not (values.dtype.kind in "biuf" and values.ndim == 1 and np.isfinite(values).all()):
        try:
            values = check_array(values, ensure_2d=False, dtype=np.float64, input_name="y")
        except TypeError as error:
            raise ValueError(f"y must hold numbers: {error}") from None
    Y = values.astype(float).reshape(n, -1)
    if abs(Y).max() > _LARGEST_TARGET:
        raise ValueError(f"y reaches {abs(Y).max():.1e}, whose square overflows. Scale the target.")
    return Y
