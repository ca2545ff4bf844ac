"""The three ways to get kernel values: the compiled core, a Python call and a look-up.

An evaluator prepares rows once. It then computes a block or a product between two sets of prepared
rows, in the calling thread.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from .._native import core
from .._native.operands import LINEAR, RBF, Points, Profile
from .._runtime import costs
from .._runtime.partition import slices
from .._runtime.threads import checkpoint
from .._typing import Rows
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import BuiltinKernel, Kernel, is_builtin
from ..kernels._rows import WIDEST_INDEXED, as_rows, count_rows, dense, keep_columns

#: Beyond this ``gamma |x|^2``, the expanded squared distance keeps fewer than 11 digits of K.
_LARGEST_EXPONENT = 1e5
#: The most features for which dense weights, or a Hessian, are thought of.
WIDEST_LINEAR = 4096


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
    prefers_tall_blocks : bool
        Whether each column of a block has a fixed cost, which only many rows repay.
    shift : ndarray of shape (n_features,) or None
        What was subtracted from the rows.
    """

    kernel: Kernel
    cost: float
    parallel = True
    linear = False
    prefers_tall_blocks = False
    shift: np.ndarray | None = None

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
    ) -> np.ndarray:
        """Multiply by a block without holding it.

        Parameters
        ----------
        a, b : prepared rows
        coef : ndarray of shape (len(b), n_outputs)
        back_coef : ndarray of shape (len(a), n_outputs), optional
        back : ndarray of shape (len(b), n_outputs), optional
            ``K(b, a) @ back_coef`` is added to it, from the same kernel values.

        Returns
        -------
        ndarray of shape (len(a), n_outputs)
            ``K(a, b) @ coef``.
        """

    def features(self, a: Form) -> Rows:
        """Return the matrix Phi for which ``K(a, a) = Phi Phi'``, if the evaluator is linear."""
        raise NotImplementedError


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
    ) -> np.ndarray:
        out = np.zeros((len(a), coef.shape[1]))
        for i in slices(len(a), costs.PYTHON_TILE):
            for j in slices(len(b), costs.PYTHON_TILE):
                tile = self._checked_tile(a[i], b[j])
                out[i] += tile @ coef[j]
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
        if isinstance(K, np.ndarray) and K.dtype == float and K.flags.c_contiguous:
            rows = np.ascontiguousarray(a.index, np.intp)
            columns = np.ascontiguousarray(b.index, np.intp)
            core.gather(K, rows, columns, out)
        else:
            for i in slices(len(a), costs.PYTHON_TILE**2 / len(b)):
                out[i] = dense(K[np.ix_(a.index[i], b.index)])

    def _tile(self, a: Selection, b: Selection) -> np.ndarray:
        out = np.empty((len(a), len(b)))
        self.fill(a, b, out)
        return out


class CompiledEvaluator(KernelEvaluator[Points]):
    """BLAS or sparse inner products, transformed while the tile is in the CPU's cache."""

    def __init__(
        self, kernel: BuiltinKernel, profile: Profile, anchors: Rows, may_shift: bool
    ) -> None:
        self.kernel = kernel
        self.profile = profile
        self._embed = kernel._embed
        embedded = self._embed(as_rows(anchors))
        n, width = embedded.shape
        self._is_sparse = (
            sp.issparse(embedded)
            and width > costs.NARROWEST_SPARSE
            and embedded.size < costs.DENSEST_SPARSE * n * width
        )
        self._used_columns = None
        self.linear = profile.kind == LINEAR and (width <= WIDEST_LINEAR or not self._is_sparse)
        if self._is_sparse:
            self.cost = costs.COMPILED_ENTRY + costs.SPARSE_FEATURE * embedded.size / n
            self.prefers_tall_blocks = True
            if width > WIDEST_INDEXED:
                self._used_columns = np.union1d(sp.csr_array(embedded).indices, [0])
        else:
            self.cost = costs.COMPILED_ENTRY + costs.DENSE_FEATURE * width
            if profile.kind == RBF or (may_shift and profile.kind == LINEAR):
                self.shift = np.asarray(embedded.sum(axis=0)).ravel() / n
        self.anchors = self._as_points(embedded)

    @property
    def is_accurate(self) -> bool:
        """Whether distances can be had from inner products without losing digits that matter."""
        profile = self.profile
        return profile.kind != RBF or profile.gamma * self.anchors.norms.max() < _LARGEST_EXPONENT

    def prepare(self, X: Rows, rows: np.ndarray | None = None) -> Points:
        return self._as_points(self._embed(as_rows(X if rows is None else X[rows])))

    def _as_points(self, X: Rows) -> Points:
        if self._is_sparse:
            X = sp.csr_array(X)
            points = Points.of(X)
            if self._used_columns is not None:
                norms = points.norms
                points = Points.of(keep_columns(X, self._used_columns))
                points.norms = norms
        elif self.shift is None:
            points = Points.of(dense(X))
        else:
            points = Points.of(dense(X) - self.shift)
        check_finite(points.norms, self.kernel)
        return points

    def diagonal(self, a: Points) -> np.ndarray:
        if self.profile.kind == RBF:
            return np.ones(len(a))
        # With this coef0, no entry of the Gram matrix is larger than the largest on its diagonal.
        ceiling = self.profile._replace(coef0=abs(self.profile.coef0))
        check_finite(ceiling.apply(a.norms, 2 * a.norms), self.kernel)
        return self.profile.apply(a.norms, 2 * a.norms)

    def fill(self, a: Points, b: Points, out: np.ndarray) -> None:
        core.kernel_block(self.profile, a, b, out)

    def apply(
        self,
        a: Points,
        b: Points,
        coef: np.ndarray,
        back_coef: np.ndarray | None = None,
        back: np.ndarray | None = None,
    ) -> np.ndarray:
        return core.kernel_product(self.profile, a, b, np.ascontiguousarray(coef), back_coef, back)

    def features(self, a: Points) -> Rows:
        return a.matrix()


def bind(
    kernel: Kernel, anchors: Rows, may_shift: bool = False
) -> tuple[KernelEvaluator, Prepared]:
    """Return the best evaluator for the functions ``K(., anchor)``, and the anchors prepared.

    Parameters
    ----------
    kernel : Kernel
    anchors : ndarray or sparse array of shape (n_anchors, n_features)
        For a precomputed kernel, their indices.
    may_shift : bool, default=False
        Whether a linear kernel may move its origin to ``evaluator.shift``. That changes only the
        intercept of a fit that has one.
    """
    if isinstance(kernel, PrecomputedKernel):
        look_up = LookUpEvaluator(kernel)
        return look_up, look_up.prepare(anchors)
    if isinstance(kernel, BuiltinKernel) and is_builtin(kernel) and (profile := kernel._profile()):
        compiled = CompiledEvaluator(kernel, profile, anchors, may_shift)
        if compiled.is_accurate:
            return compiled, compiled.anchors
    in_python = PythonEvaluator(kernel, anchors.size / count_rows(anchors))
    return in_python, in_python.prepare(anchors)
