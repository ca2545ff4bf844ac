"""Validation of X, y and the weights. The caller's data is never changed."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ..kernels._rows import as_rows


def as_objects(X: Any) -> np.ndarray | None:
    """Return X as an object array if it is no table of numbers: strings, for example."""
    if sp.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc"):
        return None
    try:
        array = np.asarray(X)
    except ValueError:
        return np.fromiter(X, dtype=object, count=len(X))
    if array.dtype.kind not in "OUS" or not array.size or not array.ndim:
        return None
    if array.ndim == 1 and not isinstance(array[0], Number):
        return array.astype(object)
    return array.astype(object) if any(isinstance(x, str | bytes) for x in array.flat) else None


def check_rows(estimator: Any, X: Any, *, reset: bool, objects: bool) -> Any:
    """Return X as a canonical CSR array, an object array, or a numeric array that is not copied."""
    if objects and (found := as_objects(X)) is not None:
        if found.ndim == 2:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return found
    if type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and 0 < X.size < 10**5:
        # The common small call, without the fixed cost of scikit-learn's validation.
        fits = reset or X.shape[1] == getattr(estimator, "n_features_in_", None)
        if fits and not hasattr(estimator, "feature_names_in_") and np.isfinite(X).all():
            if reset:
                estimator.n_features_in_ = X.shape[1]
            return X
    if sp.issparse(X) and X.dtype.kind != "c":
        X = as_rows(X)
    dtype = None if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" else np.float64
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=dtype)


def _check_length(estimator: Any, y: Any, n: int) -> np.ndarray:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if sp.issparse(y):
        raise ValueError("y is sparse. Pass a dense array.")
    y = np.asarray(y)
    if y.ndim == 0 or len(y) != n:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n} rows, and y has shape {y.shape}."
        )
    return y


def check_labels(estimator: Any, y: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's position among them."""
    y = _check_length(estimator, y, n)
    if y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        if not all(isinstance(label, Number | np.bool_) for label in y):
            raise ValueError("y has missing labels (None or NaN), or mixes strings and numbers.")
        y = np.array(y.tolist())
    if y.dtype.kind not in "biuU":
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def check_targets(estimator: Any, y: Any, n: int) -> np.ndarray:
    """Return float64 targets, one column each."""
    y = _check_length(estimator, y, n)
    if not (y.dtype.kind in "biuf" and y.ndim == 1 and np.isfinite(y).all()):
        try:
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        except TypeError as error:
            raise ValueError(
                f"y must hold numbers, and no missing values or NaN: {error}"
            ) from None
    Y = y.astype(float).reshape(n, -1)
    if abs(Y).max() > 1e150:
        raise ValueError(f"y reaches {abs(Y).max():.1e}, whose square overflows. Scale the target.")
    return Y


def check_weights(sample_weight: Any, n: int) -> np.ndarray:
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


def check_symmetric(K: Any) -> None:
    """Refuse a matrix that cannot be a Gram matrix, judging by a sample of its rows."""
    step = K.shape[0] // 256 + 1
    rows, columns = as_rows(K[::step]), as_rows(K[:, ::step].T)
    if abs(rows - columns).max() > 1e-4 * abs(rows).max():
        raise ValueError("With kernel='precomputed', X must be symmetric: K[i, j] == K[j, i].")
