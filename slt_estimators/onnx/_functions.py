"""A fitted machine's outputs f, in ONNX."""

from __future__ import annotations

import itertools

import numpy as np

from .._native.operands import Routing
from .._problems.expansion import Expansion
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import BuiltinKernel
from ..kernels._inner_product import CosineKernel, LinearKernel
from ..kernels._learned import TableKernel
from ..kernels._rows import as_rows, dense
from ._graph import NotExportable, Tensor
from ._kernels import embed, kernel_matrix
from ._tables import Inputs, features_of


def outputs_of(expansion: Expansion, inputs: Inputs) -> Tensor:
    """Return f, of shape (n, n_outputs)."""
    kernel = expansion.kernel
    if isinstance(kernel, PrecomputedKernel):
        raise NotExportable("a precomputed kernel is not part of it. Fit with a named kernel.")
    if type(kernel) is LinearKernel or (
        type(kernel) is CosineKernel and expansion.weights is not None
    ):
        assert isinstance(kernel, BuiltinKernel)
        X = embed(kernel, inputs.numbers(), inputs.n_columns)
        return X @ dense(expansion.linear_weights()) + expansion.intercept

    if isinstance(kernel, TableKernel):
        X = features_of(kernel.encoder, inputs)
        anchors = kernel._read(expansion.vectors)
        kernel = kernel._on_features()
    else:
        X = inputs.numbers()
        is_numeric = expansion.vectors.dtype != object
        anchors = dense(as_rows(expansion.vectors)) if is_numeric else expansion.vectors
    if not len(anchors):
        return X @ np.zeros((anchors.shape[1], len(expansion.intercept))) + expansion.intercept
    K = kernel_matrix(kernel, X, anchors)
    routing = expansion.layout.routing
    f = K @ expansion.coef if routing is None else _routed(K, expansion.coef, routing)
    return f + expansion.intercept


def _routed(K: Tensor, coef: np.ndarray, routing: Routing) -> Tensor:
    """`routed_product`. Each class pair is the sum of one column from each of its two classes."""
    sums = []
    for start, stop in itertools.pairwise([0, *routing.ends.tolist()]):
        if start < stop:
            sums.append(K.take(np.arange(start, stop)) @ coef[start:stop])
        else:
            sums.append(K.take([0]) @ np.zeros((1, coef.shape[1])))
    both = routing.outputs.ravel().argsort(kind="stable").reshape(-1, 2)
    return K.graph.join(sums).take(both).sum(2)
