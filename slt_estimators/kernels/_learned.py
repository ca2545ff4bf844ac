"""The kernel that ``fit`` learns from a table, and the fixed one that it becomes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
from scipy.spatial.distance import cdist

from .._checks import check_integer
from .._native.operands import ABSOLUTE, EXP, SQUARED, Factor
from .._typing import MatrixLike, Rows
from ._base import BuiltinKernel, Kernel
from ._encoder import TableEncoder
from ._rows import count_rows
from ._tables import as_table

#: ``exp(-|d|^2)`` and ``exp(-sum |d_j|)``, for the difference d of two rows.
GAUSSIAN, LAPLACIAN = "gaussian", "laplacian"
FACTORS = {GAUSSIAN: Factor(SQUARED, EXP), LAPLACIAN: Factor(ABSOLUTE, EXP)}


def project(X: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Apply a matrix to the rows, or a vector of scales."""
    return X * projection if projection.ndim == 1 else X @ projection


class LearnedKernel(BuiltinKernel):
    """Asks a machine's ``fit`` to learn its kernel from a raw table. Registered as ``"learned"``.

    The result is the machine's ``kernel_``: a plain RBF kernel plus a smooth and a rough one, which
    have a scale for every column. See :doc:`/learned`.

    Parameters
    ----------
    n_steps : int, default=60
        The steps of learning. 0 leaves every column an equal say.
    batch_size : int, default=700
        The rows that one step reads. Its time grows as their cube.
    """

    def __init__(self, n_steps: int = 60, batch_size: int = 700) -> None:
        self.n_steps = n_steps
        self.batch_size = batch_size

    @property
    def positive_definite(self) -> bool | None:
        return None

    def _check(self) -> None:
        check_integer("n_steps", self.n_steps, 0)
        check_integer("batch_size", self.batch_size, 10)

    def _read(self, X: MatrixLike) -> Rows:
        raise ValueError(
            "LearnedKernel has no values until a machine learns it, from targets and not within "
            "a sum or a product. Fit one with kernel='learned', and use its kernel_."
        )

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        raise NotImplementedError


class _Projected(BuiltinKernel):
    """A function of the distance after a linear map, which may be a vector of scales."""

    _embeds = True

    def __init__(self, projection: np.ndarray, shape: str) -> None:
        self.projection = projection
        self.shape = shape

    def _embed(self, X: Rows) -> Rows:
        return project(X, self.projection)

    def _factor(self) -> Factor:
        return FACTORS[self.shape]

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        metric = "cityblock" if self.shape == LAPLACIAN else "sqeuclidean"
        return self._factor().apply(cdist(A, B, metric))


class TableKernel(BuiltinKernel):
    """A learned kernel, now fixed. It takes tables with the columns that it was learned on.

    Parameters
    ----------
    encoder : TableEncoder
    amplitudes, projections, shapes : sequence
        For each term of the sum.
    importances : ndarray of shape (n_columns,)
    """

    def __init__(
        self,
        encoder: TableEncoder,
        amplitudes: Sequence[float],
        projections: Sequence[np.ndarray],
        shapes: Sequence[str],
        importances: np.ndarray,
    ) -> None:
        self.encoder = encoder
        self.amplitudes = amplitudes
        self.projections = projections
        self.shapes = shapes
        self.importances = importances

    def _read(self, X: MatrixLike) -> Rows:
        return self.encoder.transform(as_table(X))

    def _on_features(self) -> Kernel:
        """The kernel of the rows that `_read` returns."""
        terms = zip(self.amplitudes, self.projections, self.shapes, strict=True)
        return reduce(add, (_Projected(L, shape) * amplitude for amplitude, L, shape in terms))

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return self._on_features()(A, B)

    def diag(self, A: Rows) -> np.ndarray:
        return np.full(count_rows(A), float(sum(self.amplitudes)))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"TableKernel(<{len(self.importances)} columns>)"
