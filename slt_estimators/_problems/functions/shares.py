"""Divide one term of a kernel among the columns, between a row and each stored row.

A term that is a product over the columns gets its Shapley values, with the columns drawn
independently from a *background*. A term that mixes columns gets its gradient, integrated along
the straight path from each background row (Sundararajan, Taly and Yan, 2017). Both are integrals
over [0, 1], taken by Gauss-Legendre quadrature.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import roots_sh_legendre

from ..._lazy import cached_property
from ..._native.operands import SQUARED, UNEQUAL, mismatches
from ...kernels._base import BuiltinKernel
from ...kernels._terms import GaussianTerm
from ..rows.training import row_keys


class Effort(NamedTuple):
    """The number of quadrature nodes, and the precision of the arithmetic."""

    n_nodes: int
    dtype: type[np.floating]


@dataclass(frozen=True)
class ShareInputs:
    """What all the terms of one function share.

    Attributes
    ----------
    anchors, background : ndarray
        The stored rows and the background, as features.
    columns : ndarray of shape (n_features,)
        Each feature's column.
    n_columns : int
    to_outputs : callable
        From a value at each stored row, along the last axis, to the function's outputs.
    """

    anchors: np.ndarray
    background: np.ndarray
    columns: np.ndarray
    n_columns: int
    to_outputs: Callable[[np.ndarray], np.ndarray]

    @cached_property
    def by_column(self) -> sp.csr_array:
        """The matrix that sums the features within each column."""
        n = len(self.columns)
        return sp.csr_array((np.ones(n), (self.columns, np.arange(n))), shape=(self.n_columns, n))

    @cached_property
    def cells(self) -> Cells:
        """A category has few distinct cells, however many rows and indicators it has."""
        of_anchor = np.zeros((self.n_columns, len(self.anchors)), dtype=np.intp)
        entries = []
        n_cells = 1  # the first stands for a column without features
        for column in np.unique(self.columns):
            own = np.flatnonzero(self.columns == column)
            keys = row_keys(self.anchors[:, own])
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            of_anchor[column] = n_cells + which
            cell, feature = np.divmod(np.arange(len(firsts) * len(own)), len(own))
            entries.append((n_cells + cell, firsts[cell], own[feature]))
            n_cells += len(firsts)
        return Cells(of_anchor, *map(np.concatenate, zip(*entries, strict=True)))


class Cells(NamedTuple):
    """The distinct cells of the stored rows.

    ``of_anchor`` has the cell of each column and stored row. The others have an entry for each
    feature of each cell: the cell, a stored row that has it, and the feature.
    """

    of_anchor: np.ndarray
    cell: np.ndarray
    anchor: np.ndarray
    feature: np.ndarray


class ProductShares:
    """``exp(-D)``, where each feature adds its own part to D."""

    def __init__(self, parts: Sequence[BuiltinKernel], inputs: ShareInputs) -> None:
        self._inputs = inputs
        cells = inputs.cells
        self._parts = []
        for part in parts:
            by_metric: dict[int, np.ndarray] = {}
            for factor in part._factors(len(inputs.columns)):
                rates = by_metric.setdefault(factor.metric, np.zeros(len(inputs.columns)))
                own = slice(factor.first, factor.first + factor.width)
                rates[own] += factor.penalties if factor.metric == UNEQUAL else factor.gamma
            values = part._embed(inputs.anchors)[cells.anchor, cells.feature]
            self._parts.append((part, values, {m: r[cells.feature] for m, r in by_metric.items()}))
        of_cells = sum(map(self._factors, inputs.background)) / len(inputs.background)
        self._cell_means = np.asarray(of_cells)
        means = self._cell_means[cells.of_anchor]
        self._mean = means.prod(axis=0)
        self._means = {np.float64: means, np.float32: means.astype(np.float32)}

    def _factors(self, x: np.ndarray) -> np.ndarray:
        """Return the term's factor between x and each distinct cell."""
        cells = self._inputs.cells
        distances = np.zeros(len(cells.cell))
        for part, values, by_metric in self._parts:
            differences = abs(values - part._embed(x[None])[0].take(cells.feature))
            for metric, rates in by_metric.items():
                sizes = differences > 0 if metric == UNEQUAL else differences
                distances += rates * (sizes * sizes if metric == SQUARED else sizes)
        return np.exp(-np.bincount(cells.cell, distances))

    def shares(self, x: np.ndarray, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
        inputs = self._inputs
        means = self._means[effort.dtype]
        factors = self._factors(x) + np.finfo(effort.dtype).tiny ** 0.5  # they are divided by
        change = (factors - self._cell_means).astype(effort.dtype).take(inputs.cells.of_anchor)
        integral = np.zeros_like(change)
        blend = np.empty_like(change)
        exact_nodes = len(change) // 2 + 1  # the integrand is a polynomial
        for t, weight in _nodes(min(effort.n_nodes, exact_nodes)):
            np.multiply(change, t, out=blend)
            blend += means
            integral += np.divide(weight * blend.prod(axis=0), blend, out=blend)
        integral *= change
        total = factors.take(inputs.cells.of_anchor).prod(axis=0) - self._mean
        return inputs.to_outputs(integral), inputs.to_outputs(total[None])


class MixedShares:
    """A Gaussian term whose matrix mixes the features. A code's penalty is linear on a path."""

    def __init__(self, term: GaussianTerm, inputs: ShareInputs) -> None:
        self._inputs = inputs
        self._term = term
        self._penalties = np.array(term.penalties)
        self._anchors, self._codes = term._split(term._embed(inputs.anchors))
        self._anchors = np.ascontiguousarray(self._anchors)
        self._norms = (self._anchors**2).sum(axis=1)
        self._background, background_codes = term._split(inputs.background)
        self._same_codes = [
            (own[:, None] == stored).nonzero()
            for own, stored in zip(background_codes.T, self._codes.T, strict=True)
        ]
        pulled_back = term.projection @ self._anchors.T
        self._pulled_back = {np.float64: pulled_back, np.float32: pulled_back.astype(np.float32)}
        self._starts = self._exponents(inputs.background)
        self._mean = np.exp(-self._starts).mean(axis=0)
        self._of_starts: dict[Effort, np.ndarray] = {}

    def _exponents(self, rows: np.ndarray) -> np.ndarray:
        mapped, codes = self._term._split(self._term._embed(rows))
        distances = (mapped**2).sum(axis=1)[:, None] + self._norms - 2 * mapped @ self._anchors.T
        return distances.clip(0) + mismatches(codes, self._codes, self._term.penalties)

    def shares(self, x: np.ndarray, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
        """Along a path, ``D(t) = (1 - t) D(0) + t D(1) - t (1 - t) |step|^2``.

        So the term is a product of three parts, of which only the first has an entry for each
        background row and stored row. That one is the same for every x.
        """
        inputs, dtype = self._inputs, effort.dtype
        t, weight = np.array(_nodes(effort.n_nodes)).T[:, :, None]
        if effort not in self._of_starts:
            self._of_starts[effort] = np.exp((t[:, None] - 1) * self._starts).astype(dtype)
        matrix = self._term.projection
        own, own_codes = self._term._split(x[None])
        moves = own - self._background
        steps = moves @ matrix
        (ends,) = self._exponents(x[None])

        # Each of these has a row for each node and background row.
        values = self._of_starts[effort] * np.exp(-t * ends).astype(dtype)[:, None]
        bends = np.minimum(t * (1 - t) * (steps**2).sum(axis=1), np.log(np.finfo(dtype).max) / 2)
        factors = weight / len(moves) * np.exp(bends)
        scaled_moves = (factors[:, :, None] * moves).reshape(factors.size, -1)
        places = (self._background @ matrix + t[:, None] * steps) @ matrix.T
        flat = values.reshape(factors.size, -1)

        towards = scaled_moves.T.astype(dtype) @ flat
        towards *= self._pulled_back[dtype]
        away = (scaled_moves * places.reshape(scaled_moves.shape)).T @ inputs.to_outputs(flat)
        of_codes = np.zeros(self._codes.shape[::-1])
        mean = factors.ravel().astype(dtype) @ flat if len(of_codes) else 0.0
        for j, (rows, stored) in enumerate(self._same_codes):
            of_pairs = (factors[:, rows] * values[:, rows, stored]).sum(axis=0)
            was_same = np.bincount(stored, of_pairs, len(ends))
            is_same = (own_codes[0, j] == self._codes[:, j]) * mean
            of_codes[j] = self._penalties[j] * (is_same - was_same)
        of_mapped = 2 * (inputs.to_outputs(towards) - away)
        shares = inputs.by_column @ np.vstack([of_mapped, inputs.to_outputs(of_codes)])
        return shares, inputs.to_outputs((np.exp(-ends) - self._mean)[None])


#: Its ``shares`` gives an array of shape (n_columns, n_outputs), and what that should sum to.
TermShares = ProductShares | MixedShares


@cache
def _nodes(count: int) -> list[tuple[float, float]]:
    """Return the nodes and their weights, as Python's floats, which keep an array's precision."""
    return list(zip(*(each.tolist() for each in roots_sh_legendre(count)), strict=True))
