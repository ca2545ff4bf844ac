"""The three ways to get kernel values: the compiled core, a Python call and a look-up.

An evaluator prepares rows once. Prepared rows have a length and can be indexed, and the evaluator
computes a block or a product between two sets of them, in the calling thread.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._native import core
from .._native.operands import LINEAR, RBF, Points, Profile
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import BuiltinKernel, Kernel, is_builtin
from ..kernels._rows import as_rows, count_rows, dense, keep_columns
from .threads import checkpoint, slices

#: Beyond this ``gamma |x|^2``, the expanded squared distance loses digits that matter.
_LARGEST_EXPONENT = 1e5


def check_finite(values: np.ndarray, kernel: Kernel) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(
            f"The kernel {kernel!r} gave values that are not finite (NaN, or an overflow). Scale "
            "the features, or lower gamma or degree."
        )
    return values


@dataclass(frozen=True)
class Selection:
    """Some rows of a matrix, by their indices."""

    source: Any
    index: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice | np.ndarray) -> Selection:
        return Selection(self.source, self.index[rows])


class Evaluator:
    """Calls the kernel on tiles.

    Attributes
    ----------
    cost : float
        Rough nanoseconds per entry, which sizes the pieces of work and decides on caching.
    parallel : bool
        Whether several threads may call it at once. A user's code is not assumed to allow that.
    linear : bool
        Whether the prepared rows are the kernel's features, and can be held as weights.
    prefers_tall_blocks : bool
        Whether each column of a block has a fixed cost, which only many rows repay.
    shift : ndarray or None
        What was subtracted from the rows.
    """

    linear = prefers_tall_blocks = False
    shift: np.ndarray | None = None
    _tile = 256

    def __init__(self, kernel: Kernel, width: float) -> None:
        self.kernel, self.parallel, self.cost = kernel, is_builtin(kernel), 10.0 + width

    def prepare(self, X: Any, rows: np.ndarray | None = None) -> Any:
        """Prepare X, or some of its rows."""
        return Selection(X, np.arange(count_rows(X)) if rows is None else rows)

    def diagonal(self, a: Any) -> np.ndarray:
        parts = [self.kernel.diag(self._rows(a[part])) for part in slices(len(a), 4096)]
        return check_finite(np.concatenate(parts).astype(float), self.kernel)

    def fill(self, a: Any, b: Any, out: np.ndarray) -> None:
        """Write ``K(a, b)`` to ``out``."""
        for i in slices(len(a), self._tile):
            for j in slices(len(b), self._tile):
                out[i, j] = self._checked_tile(a[i], b[j])

    def apply(
        self, a: Any, b: Any, coef: np.ndarray, back_coef: Any = None, back: Any = None
    ) -> np.ndarray:
        """Return ``K(a, b) @ coef`` for a 2-d ``coef``; add ``K(b, a) @ back_coef`` to ``back``."""
        out = np.zeros((len(a), coef.shape[1]))
        for i in slices(len(a), self._tile):
            for j in slices(len(b), self._tile):
                tile = self._checked_tile(a[i], b[j])
                out[i] += tile @ coef[j]
                if back is not None:
                    back[j] += tile.T @ back_coef[i]
        return out

    def _rows(self, a: Selection) -> Any:
        rows = a.source[a.index]
        return rows if rows.dtype == object else as_rows(rows)

    def _evaluate(self, a: Selection, b: Selection) -> np.ndarray:
        return np.asarray(dense(self.kernel(self._rows(a), self._rows(b))), dtype=float)

    def _checked_tile(self, a: Selection, b: Selection) -> np.ndarray:
        checkpoint()
        tile = self._evaluate(a, b)
        if tile.shape != (len(a), len(b)):
            raise ValueError(
                f"The kernel {self.kernel!r} returned shape {tile.shape} for {len(a)} and "
                f"{len(b)} rows. It must return one value for each pair."
            )
        return check_finite(tile, self.kernel)


class LookUpEvaluator(Evaluator):
    """Reads a precomputed matrix. Training rows are known by their indices alone."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.parallel, self.cost = kernel, True, 5.0

    def prepare(self, X: Any, rows: np.ndarray | None = None) -> Any:
        if X.ndim == 1:
            return Selection(None, X if rows is None else X[rows])
        return super().prepare(X, rows)

    def diagonal(self, a: Any) -> np.ndarray:
        return a.source.diagonal()[a.index].astype(float)

    def fill(self, a: Any, b: Any, out: np.ndarray) -> None:
        if a.source is None:
            a, b, out = b, a, out.T
        K = a.source
        if isinstance(K, np.ndarray) and K.dtype == float and K.flags.c_contiguous:
            rows, columns = (np.ascontiguousarray(each.index, np.intp) for each in (a, b))
            core.gather(K, rows, columns, out)
        else:
            for i in slices(len(a), 2**16 / len(b)):
                out[i] = dense(K[np.ix_(a.index[i], b.index)])

    def _evaluate(self, a: Selection, b: Selection) -> np.ndarray:
        out = np.empty((len(a), len(b)))
        self.fill(a, b, out)
        return out


class FusedEvaluator(Evaluator):
    """BLAS or sparse inner products, transformed while the tile is in the CPU's cache."""

    def __init__(self, kernel: BuiltinKernel, profile: Profile, basis: Any, centre: bool) -> None:
        self.kernel, self.parallel, self.profile = kernel, True, profile
        self._embed = kernel._embed
        basis = self._embed(as_rows(basis))
        n, width = basis.shape
        self._sparse = sp.issparse(basis) and width > 16 and basis.nnz < 0.4 * n * width
        self._columns = None
        self.linear = profile.kind == LINEAR and (width <= 4096 or not self._sparse)
        if self._sparse:
            self.cost, self.prefers_tall_blocks = 2 + 0.2 * basis.nnz / n, True
            if width > 2**22:
                self._columns = np.union1d(basis.indices, [0])
        else:
            self.cost = 2 + 0.055 * width
            if profile.kind == RBF or (centre and profile.kind == LINEAR):
                self.shift = np.asarray(basis.sum(axis=0)).ravel() / n
        self.basis = self._place(basis)

    def prepare(self, X: Any, rows: np.ndarray | None = None) -> Points:
        return self._place(self._embed(as_rows(X if rows is None else X[rows])))

    def _place(self, X: Any) -> Points:
        if not self._sparse:
            points = Points.of(dense(X) if self.shift is None else dense(X) - self.shift)
        else:
            X = X if sp.issparse(X) else sp.csr_array(X)
            points = Points.of(X)
            if self._columns is not None:
                norms, points = points.norms, Points.of(keep_columns(X, self._columns))
                points.norms = norms
        check_finite(points.norms, self.kernel)
        return points

    def diagonal(self, a: Any) -> np.ndarray:
        profile = self.profile
        if profile.kind == RBF:
            return np.ones(len(a))
        check_finite(profile._replace(coef0=abs(profile.coef0)).apply(*_own(a)), self.kernel)
        return profile.apply(*_own(a))

    def fill(self, a: Any, b: Any, out: np.ndarray) -> None:
        core.kernel_block(self.profile, a, b, out)

    def apply(
        self, a: Any, b: Any, coef: np.ndarray, back_coef: Any = None, back: Any = None
    ) -> np.ndarray:
        return core.kernel_product(self.profile, a, b, np.ascontiguousarray(coef), back_coef, back)


def _own(a: Points) -> tuple[np.ndarray, np.ndarray]:
    return a.norms, 2 * a.norms


def bind(kernel: Kernel, basis: Any, centre: bool = False) -> tuple[Evaluator, Any]:
    """Return the best evaluator for kernel functions centred on ``basis``, and those rows prepared.

    For a precomputed kernel, ``basis`` holds indices. With ``centre``, a linear kernel may move its
    origin to ``evaluator.shift``, which changes only the intercept of a fit that has one.
    """
    evaluator: Evaluator
    if isinstance(kernel, PrecomputedKernel):
        evaluator = LookUpEvaluator(kernel)
        return evaluator, evaluator.prepare(basis)
    if isinstance(kernel, BuiltinKernel) and is_builtin(kernel) and (profile := kernel._profile()):
        evaluator = FusedEvaluator(kernel, profile, basis, centre)
        if profile.kind != RBF or profile.gamma * evaluator.basis.norms.max() < _LARGEST_EXPONENT:
            return evaluator, evaluator.basis
    evaluator = Evaluator(kernel, basis.size / count_rows(basis))
    return evaluator, evaluator.prepare(basis)
