"""Divide a fitted function's value at each row among the columns, one term at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..._native.operands import ABSOLUTE, EXP, SQUARED, UNEQUAL, routed_product
from ..._runtime.memory import require_result
from ..._runtime.stop import checkpoint
from ..._runtime.threads import parallel_map
from ..._typing import Rows
from ...kernels._base import Kernel
from ...kernels._inner_product import LinearKernel
from ...kernels._rows import as_rows, dense
from ...kernels._terms import GaussianTerm
from ..rows.background import N_QUANTILES, Background, at_quantiles
from .expansion import Expansion
from .shares import Effort, MixedShares, ProductShares, ShareInputs, TermShares

#: A term is divided with each of these in turn, until its shares add up. On a table of up to 47
#: columns the last gives exact Shapley values, and on a wider one it leaves only rounding.
_EFFORTS = (
    Effort(4, np.float32),
    Effort(8, np.float64),
    Effort(14, np.float64),
    Effort(24, np.float64),
)

#: A term's shares add up if they miss their sum by at most this share of their total size.
_TOLERANCE = 1e-3

#: A function with at most this many stored entries gets the greatest effort, which is quick there.
_FEW_ENTRIES = 5000

#: The work on one row holds about this many arrays, each with a number for every stored row and
#: feature.
_ARRAYS = 12


def not_defined(why: str) -> ValueError:
    """Return the error for a model that has no contributions."""
    return ValueError(
        f"contributions are not defined {why}. A machine has them for the learned, RBF, "
        "Laplacian and linear kernels. SRMSearchCV(model, {}) has them for any model of a "
        "dense table."
    )


def has_contributions(kernel: Kernel, n_features: int) -> bool:
    """Whether the kernel is linear, or a sum of products of exponentials of distances."""
    terms = kernel._terms() or []
    factors = [
        factor for _, parts in terms for part in parts for factor in part._factors(n_features)
    ]
    are_distances = all(
        f.shape == EXP and f.metric in (SQUARED, ABSOLUTE, UNEQUAL) for f in factors
    )
    return bool(terms) and (are_distances or type(kernel) is LinearKernel)


def with_base(shares: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Append the column that makes a row's shares sum to its total. Drop a lone output's axis."""
    base = total.reshape(len(shares), 1, -1) - shares.sum(axis=1, keepdims=True)
    found = np.concatenate([shares, base], axis=1)
    return found[:, :, 0] if found.shape[2] == 1 else found


def _terms_of(kernel: Kernel, inputs: ShareInputs) -> Iterator[tuple[float, TermShares]]:
    for weight, parts in kernel._terms() or []:
        if parts and isinstance(parts[0], GaussianTerm) and parts[0].projection.ndim == 2:
            yield weight, MixedShares(parts[0], inputs)
        elif parts:
            yield weight, ProductShares(parts, inputs)


def _hypercube(features: np.ndarray, weight: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a Latin hypercube: each column's weighted quantiles, in an order of its own."""
    random = np.random.default_rng(0)
    n_repeats = weight / weight[weight > 0].min()
    is_whole = n_repeats.sum() <= N_QUANTILES and not (n_repeats % 1).any()
    size = int(n_repeats.sum()) if is_whole else N_QUANTILES
    cube = np.empty((size, len(columns)))
    for column in np.unique(columns):
        own = features[:, columns == column]
        order = np.lexsort(own.T[::-1])
        cube[:, columns == column] = own[
            random.permutation(order[at_quantiles(weight[order], size)])
        ]
    return cube


def _adding_up(term: TermShares, x: np.ndarray, efforts: tuple[Effort, ...]) -> np.ndarray:
    """Return a term's shares. What they still miss is spread over them, by their sizes."""
    for effort in efforts:
        shares, total = term.shares(x, effort)
        sizes = abs(shares)
        left = total - shares.sum(axis=0)
        if abs(left).sum() <= _TOLERANCE * sizes.sum():
            break
    return shares + left * sizes / np.maximum(sizes.sum(axis=0), np.finfo(float).tiny)


def _to_outputs(function: Expansion, values: np.ndarray) -> np.ndarray:
    if function.routing is None:
        return (values @ function.coef.astype(values.dtype, copy=False)).astype(float)
    return routed_product(values.astype(float), function.coef, function.routing)


def contributions_of(
    expansion: Expansion,
    X: Rows,
    background: Background,
    columns: np.ndarray,
    n_columns: int,
    budget: float,
) -> np.ndarray:
    """Return shares of shape (n, n_columns, n_outputs), which sum to f less a constant.

    ``columns`` has the column that each feature of X belongs to. With leaves, each leaf has its own
    constant.
    """
    shape = (X.shape[0], n_columns, len(expansion.intercept))
    require_result(8 * math.prod(shape), "These contributions", "Pass fewer rows.")
    if (ramps := expansion.ramps) is not None:
        rows = ramps.hide(expansion.vectors if background.rows is None else background.rows)
        rest = replace(expansion, ramps=None), ramps.hide(X), background._replace(rows=rows)
        of_kernel = contributions_of(*rest, columns, n_columns, budget)
        return of_kernel + ramps.shares(X[:], columns, n_columns)[:, :, None]
    kernel = expansion.kernel
    if not has_contributions(kernel, len(columns)):
        raise not_defined(f"for the kernel {kernel!r}")
    if not (len(expansion.coef) and len(columns)):
        return np.zeros(shape)
    usual = as_rows(expansion.vectors if background.rows is None else background.rows)
    if type(kernel) is LinearKernel:
        mean = background.weight @ usual / background.weight.sum()
        return (dense(as_rows(X)) - mean)[:, :, None] * dense(expansion.linear_weights())

    def require_memory(function: Expansion) -> None:
        n_bytes = 8 * _ARRAYS * len(function.coef) * max(len(columns), N_QUANTILES)
        require_result(n_bytes, "The contributions of a model of this size", "Use SHAP instead.")

    require_memory(expansion)
    cube = _hypercube(dense(usual), background.weight, columns)

    def of_function(function: Expansion, rows: Rows) -> np.ndarray:
        require_memory(function)
        anchors = dense(as_rows(function.vectors))
        inputs = ShareInputs(anchors, cube, columns, n_columns, partial(_to_outputs, function))
        terms = list(_terms_of(kernel, inputs))
        efforts = _EFFORTS[-1:] if anchors.size <= _FEW_ENTRIES else _EFFORTS

        def explain(x: np.ndarray) -> np.ndarray:
            checkpoint()
            shares = (weight * _adding_up(term, x, efforts) for weight, term in terms)
            return sum(shares, np.zeros(shape[1:]))

        return np.array(parallel_map(explain, list(dense(as_rows(rows)))))

    found = of_function(expansion, X)
    for rows, shares, function in expansion.by_leaf(X, budget):
        found[rows] += shares[:, None, None] * of_function(function, X[rows])
    return found
