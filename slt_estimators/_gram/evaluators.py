"""What computes kernel values, and two ways to: a Python call and a look-up.

An evaluator prepares rows once. It then computes a block or a product between two sets of prepared
rows, in the calling thread.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from .._native import core
from .._native.operands import Routing, RowSource, routed_product
from .._runtime import costs
from .._runtime.stop import checkpoint
from .._runtime.threads import slices
from .._typing import Rows
from ..kernels._base import Kernel, is_builtin
from ..kernels._rows import as_rows, count_rows, dense

#: The most features for which a linear kernel is solved on its weights, with a dense Hessian.
WIDEST_LINEAR = 4096
#: Rows and kernel values whose size is within this factor of 1 are safe to square in float32.
FLOAT32_RANGE = 1e12


class Prepared(Protocol):
    """Rows in the form that one evaluator reads."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | np.ndarray) -> Self: ...


Form = TypeVar("Form", bound=Prepared)


def check_finite(values: np.ndarray, kernel: Kernel) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(
            f"The kernel {kernel!r} gave values that are not finite (NaN, or an overflow). Scale "
            "the features, or lower gamma or degree."
        )
    return values


class KernelEvaluator(ABC, Generic[Form]):
    """Computes the values of one kernel.

    Attributes
    ----------
    cost : float
        Rough nanoseconds per entry, which sizes the pieces of work and decides on caching.
    parallel : bool
        Whether several threads may call it at once. A user's code is not assumed to allow that.
    linear : bool
        Whether the prepared rows are the kernel's `features`, so that f can be held as weights.
    n_features : int
        Their width, if they are rows of numbers.
    prefers_tall_blocks : bool
        Whether each column of a block has a fixed cost, which only many rows repay.
    shift : ndarray of shape (n_features,) or None
        What was subtracted from the rows.
    """

    kernel: Kernel
    cost: float
    parallel = True
    linear = False
    n_features = 0
    prefers_tall_blocks = False
    shift: np.ndarray | None = None

    def entries_per_row(self, X: Rows) -> float:
        """Return how many numbers `prepare` holds for each row, which sizes the blocks of X."""
        return max(X.size / X.shape[0], 1)

    @abstractmethod
    def prepare(self, X: Rows, rows: np.ndarray | None = None) -> Form:
        """Prepare X, or the rows of it that have these indices."""

    @abstractmethod
    def diagonal(self, a: Form) -> np.ndarray:
        """Return ``K(x, x)`` for each row."""

    @abstractmethod
    def fill(self, a: Form, b: Form, out: np.ndarray) -> None:
        """Write ``K(a, b)`` to ``out``, of shape ``(len(a), len(b))``."""

    @abstractmethod
    def apply(
        self,
        a: Form,
        b: Form,
        coef: np.ndarray,
        back_coef: np.ndarray | None = None,
        back: np.ndarray | None = None,
        routing: Routing | None = None,
    ) -> np.ndarray:
        """Multiply by a block without holding it.

        Parameters
        ----------
        a, b : prepared rows
        coef : ndarray of shape (len(b), n_outputs)
        back_coef : ndarray of shape (len(a), n_outputs), optional
        back : ndarray of shape (len(b), n_outputs), optional
            ``K(b, a) @ back_coef`` is added to it, from the same kernel values.
        routing : Routing, optional
            Where each column of ``coef`` goes, if not to an output of its own.

        Returns
        -------
        ndarray of shape (len(a), n_outputs)
            ``K(a, b) @ coef``.
        """

    def features(self, a: Form) -> Rows:
        """Return the matrix Phi for which ``K(a, a) = Phi Phi'``, if the evaluator is linear."""
        raise NotImplementedError

    def in_float32(self, a: Form) -> Form | None:
        """Return the rows in a form whose blocks are float32, if those keep about five digits."""
        return None

    def float32_errors(self, a: Form) -> np.ndarray | None:
        """Return each row's e, where float32 gets ``c K(a, b)`` to within ``|c| (e_a + e_b)``."""
        return None

    def row_source(self, a: Form) -> RowSource | None:
        """Return how the core can get rows of ``K(a, a)`` by itself, if it can."""
        return None


@dataclass(frozen=True)
class Selection:
    """Some rows of a matrix, by their indices. A precomputed kernel's anchors have no matrix."""

    source: Rows | None
    index: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice | np.ndarray) -> Selection:
        return Selection(self.source, self.index[rows])

    @property
    def matrix(self) -> Rows:
        assert self.source is not None
        return self.source


class PythonEvaluator(KernelEvaluator[Selection]):
    """Calls the kernel on tiles."""

    def __init__(self, kernel: Kernel, n_features: float) -> None:
        self.kernel = kernel
        self.parallel = is_builtin(kernel)
        self.cost = costs.NUMPY_ENTRY + costs.NUMPY_FEATURE * n_features

    def prepare(self, X: Rows, rows: np.ndarray | None = None) -> Selection:
        return Selection(X, np.arange(count_rows(X)) if rows is None else rows)

    def diagonal(self, a: Selection) -> np.ndarray:
        parts = slices(len(a), 16 * costs.PYTHON_TILE)
        values = np.concatenate([self.kernel.diag(self._rows(a[part])) for part in parts])
        return check_finite(values.astype(float), self.kernel)

    def fill(self, a: Selection, b: Selection, out: np.ndarray) -> None:
        for i in slices(len(a), costs.PYTHON_TILE):
            for j in slices(len(b), costs.PYTHON_TILE):
                out[i, j] = self._checked_tile(a[i], b[j])

    def apply(
        self,
        a: Selection,
        b: Selection,
        coef: np.ndarray,
        back_coef: np.ndarray | None = None,
        back: np.ndarray | None = None,
        routing: Routing | None = None,
    ) -> np.ndarray:
        out = np.zeros((len(a), routing.n_outputs if routing else coef.shape[1]))
        for i in slices(len(a), costs.PYTHON_TILE):
            for j in slices(len(b), costs.PYTHON_TILE):
                tile = self._checked_tile(a[i], b[j])
                out[i] += routed_product(tile, coef[j], routing and routing.within(j))
                if back is not None and back_coef is not None:
                    back[j] += tile.T @ back_coef[i]
        return out

    def _rows(self, a: Selection) -> Rows:
        rows = a.matrix[a.index]
        return rows if rows.dtype == object else as_rows(rows)

    def _tile(self, a: Selection, b: Selection) -> np.ndarray:
        return np.asarray(dense(self.kernel(self._rows(a), self._rows(b))), dtype=float)

    def _checked_tile(self, a: Selection, b: Selection) -> np.ndarray:
        checkpoint()
        tile = self._tile(a, b)
        if tile.shape != (len(a), len(b)):
            raise ValueError(
                f"The kernel {self.kernel!r} returned shape {tile.shape} for {len(a)} and "
                f"{len(b)} rows. It must return one value for each pair."
            )
        return check_finite(tile, self.kernel)


def _is_readable_by_core(K: Rows) -> bool:
    return isinstance(K, np.ndarray) and K.dtype in (np.float32, float) and K.flags.c_contiguous


class LookUpEvaluator(PythonEvaluator):
    """Reads a precomputed matrix. Training rows are known by their indices alone."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.cost = costs.PRECOMPUTED_ENTRY

    def prepare(self, X: Rows, rows: np.ndarray | None = None) -> Selection:
        if X.ndim == 1:
            return Selection(None, X if rows is None else X[rows])
        return super().prepare(X, rows)

    def diagonal(self, a: Selection) -> np.ndarray:
        return a.matrix.diagonal()[a.index].astype(float)

    def fill(self, a: Selection, b: Selection, out: np.ndarray) -> None:
        if a.source is None:
            return self.fill(b, a, out.T)
        K = a.matrix
        if _is_readable_by_core(K):
            rows = np.ascontiguousarray(a.index, np.intp)
            columns = np.ascontiguousarray(b.index, np.intp)
            core.gather(K, rows, columns, out)
        else:
            for i in slices(len(a), costs.PYTHON_TILE**2 / len(b)):
                out[i] = dense(K[np.ix_(a.index[i], b.index)])

    def row_source(self, a: Selection) -> RowSource | None:
        K = a.matrix
        if not (_is_readable_by_core(K) and K.dtype == float):
            return None
        return RowSource(a.index, K.diagonal().copy(), K)

    def _tile(self, a: Selection, b: Selection) -> np.ndarray:
        out = np.empty((len(a), len(b)))
        self.fill(a, b, out)
        return out
