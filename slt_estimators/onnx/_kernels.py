"""Kernel matrices in ONNX. No tensor is larger than the rows times the support vectors.

Stored rows that are wide and sparse stay sparse in the graph.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import add, mul
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from onnx import TensorProto, helper

from .._gram.compiled import LARGEST_EXPONENT
from .._native.operands import ABSOLUTE, DOT, EXP, LINEAR, MATERN, POLY, Factor
from .._typing import Rows
from ..kernels._base import BuiltinKernel, Kernel
from ..kernels._inner_product import CosineKernel, MercerKernel
from ..kernels._terms import ProjectedTerm
from ._graph import NotExportable, Tensor, integers


class Anchors(NamedTuple):
    """The stored rows, in the graph and outside it. A runtime works on them once, at its start.

    Rows that stay sparse have no tensor.
    """

    tensor: Tensor | None
    values: Rows


def kernel_matrix(kernel: Kernel, X: Tensor, anchors: Anchors) -> Tensor:
    """Return ``kernel(X, anchors)``."""
    terms = kernel._terms()
    if terms is None or any(isinstance(part, MercerKernel) for part in kernel._parts()):
        raise NotExportable(
            f"its kernel, {kernel!r}, has no ONNX form. Those that do are the RBF, linear, cosine, "
            "polynomial, sigmoid, Laplacian, Matérn (nu of 0.5, 1.5 or 2.5) and learned kernels, "
            "and sums and products of them. Python functions and precomputed kernels do not."
        )
    products = []
    for weight, parts in terms:
        factors = [factor for part in parts for factor in _factors_of(part, X, anchors)]
        ones = [] if factors else [X.take([0]) * 0 + np.ones(anchors.values.shape[0])]
        products.append(reduce(mul, factors + ones) * weight)
    return reduce(add, products)


def embed(kernel: BuiltinKernel, X: Tensor, width: int) -> Tensor:
    """`BuiltinKernel._embed`, which is linear for every kernel but the cosine."""
    if isinstance(kernel, CosineKernel):
        lengths = (X * X).sum(1, keepdims=True).apply("Sqrt")
        return X / lengths.at_least(np.finfo(float).tiny)
    if not kernel._embeds:
        return X
    if isinstance(kernel, ProjectedTerm) and kernel.projection.ndim == 2:
        return X @ kernel._embed(np.eye(width))
    return X * kernel._embed(np.ones((1, width)))


def _factors_of(kernel: BuiltinKernel, X: Tensor, anchors: Anchors) -> Iterator[Tensor]:
    width = anchors.values.shape[1]
    X = embed(kernel, X, width)
    values = kernel._embed(anchors.values)
    if anchors.tensor is None:
        for factor in kernel._factors(width):
            yield _shape(factor, sparse_measures(factor, X, sp.csr_array(values)))
        return
    stored = embed(kernel, anchors.tensor, width)
    for factor in kernel._factors(width):
        own = factor.first + np.arange(factor.width)
        if factor.width == width:
            yield _one_factor(factor, X, stored, values)
        else:
            yield _one_factor(factor, X.take(own), stored.take(own), values[:, own])


def _one_factor(factor: Factor, X: Tensor, stored: Tensor, values: np.ndarray) -> Tensor:
    A = stored.transposed()
    if factor.penalties is not None:
        mismatches = (
            (X.take([j]) - A.take([j], axis=0)).apply("Abs").exceeds(0) * penalty
            for j, penalty in enumerate(factor.penalties)
        )
        return _shape(factor, reduce(add, mismatches))
    if factor.metric == DOT:
        return _shape(factor, X @ A)
    origin = np.median(values, axis=0)
    reach = factor.gamma * ((values - origin) ** 2).sum(axis=1).max()
    if factor.metric == ABSOLUTE or reach > LARGEST_EXPONENT:
        return _shape(factor, _summed_differences(X, A, are_squared=factor.metric != ABSOLUTE))
    X = X - origin
    A = A - origin[:, None]
    squared = (X * X).sum(1, keepdims=True) + (A * A).sum(0, keepdims=True) + X @ (A * -2)
    return _shape(factor, squared.at_least(0))


def _shape(factor: Factor, measures: Tensor) -> Tensor:
    """`Factor.apply`."""
    if factor.shape == LINEAR:
        return measures
    if factor.shape == EXP:
        return (measures * -factor.gamma).apply("Exp")
    if factor.shape == MATERN:
        z = (measures * factor.gamma).apply("Sqrt")
        decay = (z * -1).apply("Exp")
        if not factor.degree:
            return decay
        return decay * ((z * ((factor.degree > 1) / 3) + 1) * z + 1)
    affine = measures * factor.gamma + factor.coef0
    return (
        affine.apply("Pow", float(factor.degree)) if factor.shape == POLY else affine.apply("Tanh")
    )


def _summed_differences(X: Tensor, A: Tensor, are_squared: bool) -> Tensor:
    """A scan adds one feature at a time. A has a column for each stored row."""
    total, column, line, difference, size, new_total = (
        X.graph.scope.get_unique_variable_name(name)
        for name in ("total", "column", "line", "difference", "size", "new_total")
    )

    def declared(name: str, rank: int) -> object:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None] * rank)

    body = helper.make_graph(
        [
            helper.make_node("Sub", [column, line], [difference]),
            helper.make_node("Mul", [difference, difference], [size])
            if are_squared
            else helper.make_node("Abs", [difference], [size]),
            helper.make_node("Add", [total, size], [new_total]),
        ],
        f"add_{column}",
        [declared(total, 2), declared(column, 2), declared(line, 1)],  # type: ignore[list-item]
        [declared(new_total, 2)],  # type: ignore[list-item]
    )
    zeros = X.take([0]) * (A.take([0], axis=0) * 0)
    columns = X.transposed().with_axis(2)
    return zeros.apply("Scan", columns, A, body=body, num_scan_inputs=2)


#: Rows stay sparse if less than this share of their entries is stored. An entry then takes 16
#: bytes, and far more time than in a matrix product.
_DENSEST = 0.05


def stays_sparse(rows: Rows) -> bool:
    return sp.issparse(rows) and 0 < rows.size < _DENSEST * rows.shape[0] * rows.shape[1]


def sparse_measures(factor: Factor, X: Tensor, anchors: sp.csr_array) -> Tensor:
    """Return the inner products or the distances that a factor is a function of.

    Each is its value against a row of zeros, plus a correction for every stored entry.
    """
    cells = X.take(anchors.indices)
    if factor.metric == DOT:
        return _by_row(cells * anchors.data, anchors)
    if factor.metric == ABSOLUTE:
        corrections = (cells - anchors.data).apply("Abs") - cells.apply("Abs")
        to_zeros = X.apply("Abs").sum(1, keepdims=True)
    else:
        corrections = (cells * -2 + anchors.data) * anchors.data
        to_zeros = (X * X).sum(1, keepdims=True)
    return (to_zeros + _by_row(corrections, anchors)).at_least(0)


def _by_row(of_entries: Tensor, anchors: sp.csr_array) -> Tensor:
    """Sum the entries of each stored row, as differences of a running total."""
    padded = of_entries.graph.join([of_entries.take([0]) * 0, of_entries])
    totals = padded.apply("CumSum", integers(1))
    return totals.take(anchors.indptr[1:]) - totals.take(anchors.indptr[:-1])


def times_weights(X: Tensor, weights: np.ndarray) -> Tensor:
    """Return ``X @ weights``. The graph holds only the rows of weights that are not all 0."""
    used = np.flatnonzero(weights.any(axis=1))
    return X.take(used) @ weights[used] if 0 < 2 * len(used) < len(weights) else X @ weights
