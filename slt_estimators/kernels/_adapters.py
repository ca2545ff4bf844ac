"""Kernels made from functions and from precomputed matrices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._typing import Rows
from ._base import Kernel
from ._rows import count_rows, dense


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
            result = dense(self.function(A, B))
        except (ValueError, TypeError) as error:
            if self._takes_two_rows(A):
                raise ValueError(f"The kernel function failed ({error}). {advice}") from error
            raise
        if np.shape(result) != shape:
            raise ValueError(f"The kernel returned shape {np.shape(result)}, not {shape}. {advice}")
        return np.asarray(result, dtype=float)

    def _takes_two_rows(self, A: Rows) -> bool:
        try:
            return np.size(self.function(A[0], A[0])) == 1
        except Exception:
            return False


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
