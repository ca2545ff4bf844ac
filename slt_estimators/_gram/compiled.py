"""Kernels that the compiled core evaluates: sums of products of functions of a dot or distance."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from .._native import core
from .._native.operands import (
    ABSOLUTE,
    DOT,
    EXPANDED,
    LINEAR,
    MATERN,
    MOST_FACTORS,
    POLY,
    RUN,
    SQUARED,
    UNEQUAL,
    Factor,
    Points,
    Routing,
    RowSource,
    combine,
    far_norm,
)
from .._runtime import costs
from .._runtime.threads import parallel_map, pieces
from .._typing import Rows
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import BuiltinKernel, Kernel, Term
from ..kernels._rows import WIDEST_INDEXED, as_rows, count_rows, dense, keep_columns
from .evaluators import (
    FLOAT32_RANGE,
    WIDEST_LINEAR,
    KernelEvaluator,
    LookUpEvaluator,
    Prepared,
    PythonEvaluator,
    check_finite,
)

#: Beyond this ``gamma |x|^2``, the expanded squared distance keeps fewer than 11 digits of K.
LARGEST_EXPONENT = 1e5
#: Beyond these, rounding the rows to float32 keeps fewer than five digits of K.
_LARGEST_FLOAT32_EXPONENT = {EXPANDED: 1e4, SQUARED: 1e4, ABSOLUTE: 100.0}
#: float32 is used only if at most this share of the rows lie past `far_norm`. Each of those costs
#: about four times as much, so more would undo the gain.
_MOST_FAR_ROWS = 0.2
#: A kernel with a cusp needs dense rows in the compiled core. Sparse rows are made dense for it if
#: that enlarges them by at most this factor.
_MOST_GROWTH = 16
#: Several views of X are held this many times: apart, joined, and shifted.
_COPIES_OF_VIEWS = 3
#: The roundoffs in a float32 product. It sums 96 values before it adds them in float64. Rounding a
#: coefficient, and summing a kernel's terms, take the rest.
_SUMMED_ROUNDINGS = 96 + 2 + MOST_FACTORS
#: The roundoffs in the exponential and the steps around it. Each of the two rows is charged this
#: half.
_SHAPE_ROUNDINGS = 10


def _has_cusp(factor: Factor) -> bool:
    """Whether the factor is so steep at distance 0 that only plain differences will do."""
    return factor.metric == ABSOLUTE or (factor.shape == MATERN and factor.degree == 0)


def _reach(factor: Factor, squared_norm: float) -> float:
    """The factor's argument for a row this far from the origin, roughly."""
    return factor.gamma * (squared_norm**0.5 if factor.metric == ABSOLUTE else squared_norm)


def _roundings(factor: Factor, a: Points) -> np.ndarray:
    """Bound each row's part of the error in a factor's value, in units of float32's roundoff.

    A sum whose terms each pass through at most n additions is off by at most n roundoffs of their
    absolute sum. For the expanded distance that is of the squared norms. For the others it is of
    the distance D itself, and ``D |dK/dD|`` is at most 1; what is left is the rounding of the rows,
    times the factor's steepest slope.
    """
    n_additions: int | np.ndarray = factor.width
    if a.starts is not None:
        n_additions = np.diff(a.starts) if a.picked is None else np.diff(a.starts)[a.picked]
    elif factor.metric != UNEQUAL:
        n_additions = min(factor.width, RUN) + factor.width // RUN
    if factor.metric == EXPANDED:
        return _SHAPE_ROUNDINGS + factor.gamma * (n_additions + _SHAPE_ROUNDINGS) * a.norms
    slope = factor.gamma * factor.width**0.5 if factor.metric == ABSOLUTE else factor.gamma**0.5
    return _SHAPE_ROUNDINGS + n_additions / 2 + slope * np.sqrt(a.norms)


class CompiledEvaluator(KernelEvaluator[Points]):
    """Prepared rows hold a *view* of X for each way in which the kernel's parts embed it.

    Attributes
    ----------
    factors : list of Factor
    anchors : Points
    is_accurate : bool
        False if distances must come from inner products, and lose digits that matter.
    """

    def __init__(
        self, kernel: Kernel, terms: Sequence[Term], anchors: Rows, may_shift: bool
    ) -> None:
        self.kernel = kernel
        self._embedders = {_view_of(part): part for term in terms for part in term.parts}
        views = self._views(anchors)
        self.factors = _place_factors(terms, {key: X.shape[1] for key, X in views.items()})
        embedded = _join(views)
        n, width = embedded.shape

        has_cusp = any(map(_has_cusp, self.factors))
        densest = 1 / _MOST_GROWTH if has_cusp else costs.DENSEST_SPARSE
        self._is_sparse = (
            sp.issparse(embedded)
            and width > costs.NARROWEST_SPARSE
            and embedded.size < densest * n * width
        )
        self._used_columns = None
        if self._is_sparse and width > WIDEST_INDEXED:
            self._used_columns = np.union1d(sp.csr_array(embedded).indices, [0])
        is_linear = self.factors == [Factor(DOT, LINEAR, width=width)] and isinstance(
            kernel, BuiltinKernel
        )
        self.linear = is_linear and (width <= WIDEST_LINEAR or not self._is_sparse)
        self.n_features = width
        self.prefers_tall_blocks = self._is_sparse
        self._has_dots = any(factor.metric == DOT and factor.width for factor in self.factors)
        self._sum_of_weights = sum(term.weight for term in terms)
        if not self._is_sparse and (not self._has_dots or (may_shift and is_linear)):
            self.shift = embedded.sum(axis=0) / n
        self.anchors = self._as_points(embedded)

        reads_whole_rows = all(factor.width in (0, width) for factor in self.factors)
        may_expand = reads_whole_rows and not has_cusp and self._expansion_keeps_digits()
        self.is_accurate = may_expand or not self._is_sparse
        if may_expand and (self._is_sparse or width > costs.WIDEST_DIFFERENCES):
            self.factors = [
                factor._replace(metric=EXPANDED) if factor.metric == SQUARED else factor
                for factor in self.factors
            ]
        self.cost = sum(self._cost_of(factor, embedded.size / n) for factor in self.factors)

    def _expansion_keeps_digits(self) -> bool:
        gammas = [factor.gamma for factor in self.factors if factor.metric == SQUARED]
        return max(gammas, default=0) * self.anchors.largest_norm < LARGEST_EXPONENT

    def _cost_of(self, factor: Factor, entries_per_row: float) -> float:
        if self._is_sparse:
            return costs.COMPILED_ENTRY + costs.SPARSE_FEATURE * entries_per_row
        operations = 1 if factor.metric in (DOT, EXPANDED) else 2
        return costs.COMPILED_ENTRY + costs.DENSE_FEATURE * operations * factor.width

    def _views(self, X: Rows) -> dict[int, Rows]:
        rows = as_rows(X)
        return {key: part._embed(rows) for key, part in self._embedders.items()}

    def entries_per_row(self, X: Rows) -> float:
        n_views = len(self._embedders)
        return super().entries_per_row(X) * (_COPIES_OF_VIEWS * n_views if n_views > 1 else 1)

    def prepare(self, X: Rows, rows: np.ndarray | None = None) -> Points:
        return self._as_points(_join(self._views(X if rows is None else X[rows])))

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
            points = _shifted(dense(X), self.shift)
        if not math.isfinite(points.largest_norm):
            check_finite(points.norms, self.kernel)
        return points

    def diagonal(self, a: Points) -> np.ndarray:
        if not self._has_dots and math.isfinite(total := self._sum_of_weights):
            return np.full(len(a), total)
        measures = [_measure_with_itself(factor, a) for factor in self.factors]
        # With this coef0, no entry of the Gram matrix is larger than the largest on its diagonal.
        ceiling = [factor._replace(coef0=abs(factor.coef0)) for factor in self.factors]
        values = check_finite(combine(ceiling, measures), self.kernel)
        if ceiling != self.factors:
            values = combine(self.factors, measures)
        return np.full(len(a), values)

    def fill(self, a: Points, b: Points, out: np.ndarray) -> None:
        if out.dtype == a.values.dtype:
            core.kernel_block(self.factors, a, b, out)
        else:
            exact = np.empty(out.shape, a.values.dtype)
            core.kernel_block(self.factors, a, b, exact)
            out[...] = exact

    def apply(
        self,
        a: Points,
        b: Points,
        coef: np.ndarray,
        back_coef: np.ndarray | None = None,
        back: np.ndarray | None = None,
        routing: Routing | None = None,
    ) -> np.ndarray:
        return core.kernel_product(self.factors, a, b, coef, routing, back_coef, back)

    def features(self, a: Points) -> Rows:
        return a.matrix()

    def in_float32(self, a: Points) -> Points | None:
        largest = a.largest_norm
        sizes = [largest, abs(self.diagonal(a)).max(), *(each.weight for each in self.factors)]
        if not all(1 / FLOAT32_RANGE < size < FLOAT32_RANGE for size in sizes):
            return None
        for factor in self.factors:
            if _reach(factor, largest) > _LARGEST_FLOAT32_EXPONENT.get(
                factor.metric, FLOAT32_RANGE
            ):
                return None
        share_far = np.count_nonzero(a.norms > far_norm(self.factors)) / len(a)
        allowed = 0 if self._is_sparse else _MOST_FAR_ROWS  # sparse rows cannot take differences
        return a.in_float32() if share_far <= allowed else None

    def float32_errors(self, a: Points) -> np.ndarray | None:
        """Every factor is a function of a distance, and at most 1, so their errors add."""
        if self._has_dots:
            return None
        errors = np.zeros(len(a))
        for factor in self.factors:
            if factor.starts_term:
                weight = factor.weight
                errors += weight * _SUMMED_ROUNDINGS / 2
            errors += weight * _roundings(factor, a)
        return float(np.finfo(np.float32).epsneg) * errors

    def row_source(self, a: Points) -> RowSource | None:
        if self._is_sparse or self.cost > costs.ROW_BY_ROW_KERNEL:
            return None
        return RowSource(np.arange(len(a)), self.diagonal(a), None, self.factors, a)


def _shifted(X: np.ndarray, origin: np.ndarray) -> Points:
    points = Points(np.empty(X.shape), np.empty(len(X)), X.shape[1])

    def fill(i: slice) -> None:
        core.shift_rows(X[i], origin, points.values[i], points.norms[i])

    parallel_map(fill, pieces(len(X), costs.GATHERED_ENTRY * X.shape[1]))
    return points


def _view_of(part: BuiltinKernel) -> int:
    """Parts that take the rows as they are share a view."""
    return id(part) if part._embeds else 0


def _join(views: dict[int, Rows]) -> Rows:
    first, *others = views.values()
    if not others:
        return first
    if any(sp.issparse(view) for view in views.values()):
        return sp.hstack([sp.csr_array(view) for view in views.values()], format="csr")
    return np.hstack([first, *others])


def _place_factors(terms: Sequence[Term], widths: dict[int, int]) -> list[Factor]:
    """Give each factor the columns of its view."""
    firsts = dict(zip(widths, itertools.accumulate(widths.values(), initial=0), strict=False))
    factors = []
    for term in terms:
        own = []
        for part in term.parts:
            view = _view_of(part)
            for factor in part._factors(widths[view]):
                own.append(factor._replace(first=firsts[view] + factor.first, starts_term=False))
        first, *others = own or [Factor(DOT, POLY, degree=0)]
        factors += [first._replace(starts_term=True, weight=term.weight), *others]
    return factors


def _measure_with_itself(factor: Factor, a: Points) -> np.ndarray:
    """Return it for each row, or once if it is the same for all."""
    if factor.metric != DOT:
        return np.zeros(1)
    if a.starts is not None or factor.width == a.width:
        return a.norms.astype(float)
    view = a.matrix()[:, factor.first : factor.first + factor.width]
    return np.einsum("ij,ij->i", view, view, dtype=float)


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
    terms = kernel._terms() or []
    n_factors = sum(max(len(term.parts), 1) for term in terms)
    if any(term.parts for term in terms) and n_factors <= MOST_FACTORS:
        compiled = CompiledEvaluator(kernel, terms, anchors, may_shift)
        if compiled.is_accurate:
            return compiled, compiled.anchors
    in_python = PythonEvaluator(kernel, anchors.size / count_rows(anchors))
    return in_python, in_python.prepare(anchors)
