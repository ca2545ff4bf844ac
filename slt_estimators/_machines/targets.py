"""The one reader of y, for ``fit`` and ``score`` alike."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Number

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._tables.spelling import MISSING_MARKS, fold
from .._tables.table import Column
from .._typing import MatrixLike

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
