"""Kernels made from functions and from precomputed matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_polars_dataframe
from sklearn.base import BaseEstimator

from .._typing import MatrixLike, Rows
from ._base import Kernel
from ._rows import count_rows, dense

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class FunctionKernel(Kernel):
    """A function of two matrices, or a kernel from ``sklearn.gaussian_process.kernels``."""

    def __init__(self, function: Callable) -> None:
        self.function = function

    def __call__(self, A: Rows, B: Rows) -> np.ndarray:
        if hasattr(self.function, "requires_vector_input"):
            A = dense(A)
            B = dense(B)
        shape = count_rows(A), count_rows(B)
        advice = (
            "A kernel function k(A, B) takes two matrices and returns one value for each pair of "
            "rows. Wrap a function of two rows in slt_estimators.kernels.PairwiseKernel."
        )
        try:
            result = dense(self.function(self._as_argument(A), self._as_argument(B)))
        except (ValueError, TypeError) as error:
            if self._takes_two_rows(A):
                raise ValueError(f"The kernel function failed ({error}). {advice}") from error
            raise
        if np.shape(result) != shape:
            raise ValueError(f"The kernel returned shape {np.shape(result)}, not {shape}. {advice}")
        return np.asarray(result, dtype=float)

    def _as_argument(self, rows: Rows) -> object:
        return rows

    def _takes_two_rows(self, A: Rows) -> bool:
        try:
            return np.size(self.function(A[0], A[0])) == 1
        except Exception:
            return False


class FrameKernel(FunctionKernel):
    """A function that is handed its rows as frames like ``template``, which has no rows itself."""

    def __init__(self, function: Callable, template: pd.DataFrame | pl.DataFrame) -> None:
        self.function = function
        self.template = template

    def _as_argument(self, rows: Rows) -> object:
        template = self.template
        make = cast(Callable, type(template))
        types = dict(zip(template.columns, template.dtypes, strict=True))
        if is_pandas_like_dataframe(template):
            return make(rows, columns=template.columns).astype(types)
        columns = dict(zip(template.columns, rows.T.tolist(), strict=True))
        return make(columns, schema=types, strict=False)


def frame_kernel(kernel: object, X: MatrixLike, rows: Rows) -> FrameKernel | None:
    """Return a function as a `FrameKernel`, if X is a frame and the function takes frames.

    One that was written for arrays, and fails on a frame's first rows, still gets arrays.
    """
    is_function = callable(kernel) and not isinstance(kernel, BaseEstimator)
    if not is_function or hasattr(kernel, "requires_vector_input"):
        return None
    if not (is_pandas_like_dataframe(X) or is_polars_dataframe(X)):
        return None
    wrapped = FrameKernel(cast(Callable, kernel), cast("pd.DataFrame", X).head(0))
    try:
        wrapped(rows[:3], rows[:1])
    except Exception:  # array code can fail on a frame in any way
        return None
    return wrapped


class PairwiseKernel(Kernel):
    """A function of two single rows, which is ``KernelRidge``'s convention.

    Parameters
    ----------
    function : callable
        Called as ``function(a, b)`` once for each pair, in Python, so it is slow.
    """

    def __init__(self, function: Callable) -> None:
        self.function = function

    def __call__(self, A: Rows, B: Rows | None = None) -> np.ndarray:
        A = dense(A)
        B = A if B is None else dense(B)
        values = [self.function(a, b) for a in A for b in B]
        return np.array(values, dtype=float).reshape(len(A), len(B))

    def diag(self, A: Rows) -> np.ndarray:
        return np.array([self.function(a, a) for a in dense(A)], dtype=float).ravel()


class PrecomputedKernel(Kernel):
    """Rows of A hold kernel values against all training rows, and B indexes those rows."""

    def __call__(self, A: Rows, B: Rows) -> np.ndarray:
        return np.asarray(dense(A[:, B]), dtype=float)

    def diag(self, A: Rows) -> np.ndarray:
        raise ValueError("This needs K(x, x) for new rows, which kernel='precomputed' cannot give.")
