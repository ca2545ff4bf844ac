"""A fitted machine's outputs f, in ONNX."""

from __future__ import annotations

import itertools
from typing import cast

import numpy as np

from .._native.operands import Routing
from .._problems.functions.expansion import Expansion
from .._problems.functions.leaves import LEAST_SHARE, MOST_SHARING, Leaves
from .._typing import Rows
from ..kernels._adapters import PrecomputedKernel
from ..kernels._base import BuiltinKernel
from ..kernels._inner_product import CosineKernel, LinearKernel
from ..kernels._learned import TableKernel
from ..kernels._rows import as_rows, dense
from ._graph import NotExportable, Tensor, integers
from ._kernels import Anchors, embed, kernel_matrix, stays_sparse, times_weights
from ._tables import Inputs, StoredRows, features_of


def outputs_of(expansion: Expansion, inputs: Inputs) -> Tensor:
    """Return f, of shape (n, n_outputs)."""
    kernel = expansion.kernel
    if isinstance(kernel, PrecomputedKernel):
        raise NotExportable("a precomputed kernel is not part of it. Fit with a named kernel.")
    encoder = kernel.encoder if isinstance(kernel, TableKernel) else None
    if encoder is None and expansion.vectors.dtype == object:
        raise NotExportable("it was fitted on objects, with a kernel written in Python.")
    X = inputs.numbers() if encoder is None else features_of(encoder, inputs)
    if (ramps := expansion.ramps) is None:
        return _of_kernel(expansion, X, inputs.n_columns)
    f = _of_kernel(expansion, X * ramps.is_seen, inputs.n_columns)
    if not len(ramps.coef):
        return f
    start, stop, low, high = ramps.ends
    own, gating = map(X.take, ramps.features)
    gated = ((own - start) / (stop - start)).clip(0, 1) * (
        gating.exceeds(low) - gating.exceeds(high)
    )
    return f + (gated - ramps.means.prod(axis=0)) @ ramps.coef[:, None]


def _of_kernel(expansion: Expansion, X: Tensor, n_columns: int) -> Tensor:
    kernel, graph = expansion.kernel, X.graph
    if type(kernel) is LinearKernel or (
        type(kernel) is CosineKernel and expansion.weights is not None
    ):
        X = embed(cast(BuiltinKernel, kernel), X, n_columns)
        return times_weights(X, dense(expansion.linear_weights())) + expansion.intercept
    encoder = kernel.encoder if isinstance(kernel, TableKernel) else None
    on_features = kernel._on_features() if isinstance(kernel, TableKernel) else kernel
    if not len(expansion.coef):
        return X.take([0]) * 0 + expansion.intercept

    def to_rows(vectors: Rows) -> Tensor:
        if encoder is None:
            if stays_sparse(vectors):
                return kernel_matrix(on_features, X, Anchors(None, as_rows(vectors)))
            values = dense(as_rows(vectors))
            return kernel_matrix(on_features, X, Anchors(graph.constant(values), values))
        stored = features_of(encoder, StoredRows(graph, vectors))
        stored = stored if expansion.ramps is None else stored * expansion.ramps.is_seen
        values = expansion.seen(encoder.transform(vectors))[:]
        return kernel_matrix(on_features, X, Anchors(stored, values))

    K = to_rows(expansion.vectors)
    routing = expansion.routing
    f = K @ expansion.coef if routing is None else _routed(K, expansion.coef, routing)
    if (leaves := expansion.leaves) is not None:
        f = f + _of_leaves(leaves, K, to_rows(leaves.vectors))
    return f + expansion.intercept


def _of_leaves(leaves: Leaves, to_centres: Tensor, to_rows: Tensor) -> Tensor:
    """`Expansion.by_leaf`. The graph computes every leaf's rows, and weighs them by the shares."""
    n_leaves, _, n_outputs = leaves.near_coef.shape
    shares = _shares(leaves, to_centres)
    of_rows = np.repeat(np.arange(n_leaves), np.diff(leaves.starts))
    near_coef = np.zeros((len(leaves.of_centre), n_leaves, n_outputs))
    near_coef[leaves.near, np.arange(n_leaves)[:, None]] = leaves.near_coef
    by_leaf = to_centres @ near_coef.reshape(len(near_coef), -1)
    by_leaf = by_leaf.apply("Reshape", integers([0, n_leaves, n_outputs]))
    return (to_rows * shares.take(of_rows)) @ leaves.coef + (by_leaf * shares.with_axis(2)).sum(1)


def _shares(leaves: Leaves, to_centres: Tensor) -> Tensor:
    """`Closest.shares`, with a column for every leaf."""
    groups = [np.flatnonzero(leaves.of_centre == leaf) for leaf in range(len(leaves))]
    padded = np.array([np.resize(each, max(map(len, groups))) for each in groups])
    closeness = (to_centres + leaves.offsets).take(padded).largest(1, axis=2).take(0, axis=2)
    floor = closeness.largest(1) - leaves.border
    if len(leaves) > MOST_SHARING:
        floor = floor.apply("Max", closeness.largest(MOST_SHARING + 1).take([MOST_SHARING]))
    is_closest = closeness.argmax(keepdims=True).apply("Equal", integers(range(len(leaves)))).cast()
    shares = (closeness - floor).at_least(0) + is_closest * LEAST_SHARE
    return shares / shares.sum(1, keepdims=True)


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
