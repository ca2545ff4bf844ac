"""A fitted machine's outputs f, in ONNX."""

from __future__ import annotations

import itertools

import numpy as np

from .._native.operands import Routing
from .._problems.functions.expansion import Expansion
from .._problems.functions.leaves import Leaves
from .._typing import Rows
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import BuiltinKernel
from ..kernels._inner_product import CosineKernel, LinearKernel
from ..kernels._learned import TableKernel
from ..kernels._rows import as_rows, dense
from ._graph import NotExportable, Tensor, integers
from ._kernels import Anchors, embed, kernel_matrix
from ._tables import Inputs, StoredRows, features_of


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

    encoder = kernel.encoder if isinstance(kernel, TableKernel) else None
    if encoder is None and expansion.vectors.dtype == object:
        raise NotExportable("it was fitted on objects, with a kernel written in Python.")
    graph = inputs.graph
    on_features = kernel._on_features() if isinstance(kernel, TableKernel) else kernel
    X = inputs.numbers() if encoder is None else features_of(encoder, inputs)
    if not len(expansion.coef):
        return X.take([0]) * 0 + expansion.intercept

    def to_rows(vectors: Rows) -> Tensor:
        if encoder is None:
            values = dense(as_rows(vectors))
            return kernel_matrix(on_features, X, Anchors(graph.constant(values), values))
        stored = features_of(encoder, StoredRows(graph, vectors))
        return kernel_matrix(on_features, X, Anchors(stored, encoder.transform(vectors)))

    K = to_rows(expansion.vectors)
    routing = expansion.routing
    f = K @ expansion.coef if routing is None else _routed(K, expansion.coef, routing)
    if (leaves := expansion.leaves) is not None:
        f = f + _of_leaves(leaves, K, to_rows(leaves.vectors))
    return f + expansion.intercept


def _of_leaves(leaves: Leaves, to_centres: Tensor, to_rows: Tensor) -> Tensor:
    """`Expansion.by_leaf`. The graph computes every leaf's rows, and keeps those of one."""
    graph = to_rows.graph
    leaf = graph.apply("Gather", integers(leaves.of_centre), (to_centres + leaves.offsets).argmax())
    of_rows = integers(np.repeat(np.arange(len(leaves)), np.diff(leaves.starts)))
    is_own = leaf.with_axis(1).apply("Equal", of_rows).cast()
    to_near = to_centres.apply(
        "GatherElements", graph.apply("Gather", integers(leaves.near), leaf), axis=1
    )
    of_near = (to_near.with_axis(2) * graph.apply("Gather", leaves.near_coef, leaf)).sum(1)
    return (to_rows * is_own) @ leaves.coef + of_near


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
