"""What the core computes on: rows, a kernel as a list of factors, and dual problems."""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from .._lazy import cached_property
from .._typing import Rows

#: What a factor measures between two rows: their inner product; their squared distance, from that
#: and their norms or else from differences; the sum of the absolute differences; or the sum of a
#: penalty for each column in which they differ.
DOT, EXPANDED, SQUARED, ABSOLUTE, UNEQUAL = range(5)
#: What it makes of that measure.
LINEAR, POLY, SIGMOID, EXP, MATERN = range(5)
#: The most factors that the core takes. A kernel with more is evaluated through NumPy.
MOST_FACTORS = 16

#: The rows of a block that is handed to ``smo`` are padded with zeros to a multiple of this.
PANEL = 64
#: The core adds up this many float32 terms of a dense row, before it adds their sum to the total.
RUN = 128
#: Within this ``gamma |x|^2``, the expanded distance keeps five digits of K in float32. One row of
#: the two is enough, since K vanishes if the other is much further out.
FAR_EXPONENT = 100.0
#: Dense rows of fewer columns than this are copied, which is quicker than looking them up at each
#: use.
_NARROWEST_PICKED = 32


class Factor(NamedTuple):
    """One factor of one term of a kernel, which is a sum of products.

    Attributes
    ----------
    metric, shape : int
    gamma, coef0, degree
        For ``MATERN``, z is ``sqrt(gamma * measure)``, and ``degree`` is ``nu - 1/2``.
    first, width : int
        The columns that it reads. ``EXPANDED``, and any factor on sparse rows, reads them all.
    starts_term : bool
    weight : float
        That of the term which it starts.
    penalties : array of double, or None
        For ``UNEQUAL``. Unlike an ndarray, the standard array lets factors be compared.
    """

    metric: int
    shape: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1
    first: int = 0
    width: int = 0
    starts_term: bool = True
    weight: float = 1.0
    penalties: array[float] | None = None

    def apply(self, measures: np.ndarray) -> np.ndarray:
        """Return the factor's values for its measures."""
        if self.shape == LINEAR:
            return measures
        if self.shape == EXP:
            return np.exp(-self.gamma * measures)
        if self.shape == MATERN:
            z = np.sqrt(self.gamma * measures).clip(max=1e4)
            return np.exp(-z) * (1 + z * (self.degree > 0) + z * z / 3 * (self.degree > 1))
        with np.errstate(over="ignore", invalid="ignore"):
            affine = self.gamma * measures + self.coef0
            return affine**self.degree if self.shape == POLY else np.tanh(affine)


def far_norm(factors: Sequence[Factor]) -> float:
    """The squared norm from which a dense float32 row takes differences for ``EXPANDED``."""
    gamma = max(factor.gamma * (factor.metric == EXPANDED) for factor in factors)
    return FAR_EXPONENT / gamma if gamma > 0 else math.inf


def mismatches(A: np.ndarray, B: np.ndarray, penalties: Iterable[float]) -> np.ndarray:
    """Return the measure ``UNEQUAL`` for each pair of rows."""
    total = np.zeros((len(A), len(B)))
    for a, b, penalty in zip(A.T, B.T, penalties, strict=True):
        total += penalty * (a[:, None] != b)
    return total


def combine(factors: Sequence[Factor], measures: Sequence[np.ndarray]) -> np.ndarray:
    """Return the kernel's values, given each factor's measures."""
    terms: list[np.ndarray] = []
    with np.errstate(over="ignore", invalid="ignore"):
        for factor, measure in zip(factors, measures, strict=True):
            so_far = factor.weight if factor.starts_term else terms.pop()
            terms.append(so_far * factor.apply(measure))
        return sum(terms[1:], terms[0])


class Routing(NamedTuple):
    """Sends each column of coefficients to another output in each segment of the rows.

    Attributes
    ----------
    ends : ndarray of shape (n_segments,)
    outputs : ndarray of shape (n_segments, n_columns)
    n_outputs : int
    """

    ends: np.ndarray
    outputs: np.ndarray
    n_outputs: int

    def within(self, rows: slice) -> Routing:
        return self._replace(ends=(self.ends - rows.start).clip(0, rows.stop - rows.start))


def routed_product(K: Rows, coef: np.ndarray, routing: Routing | None) -> np.ndarray:
    """Return ``K @ coef``, or with a routing the outputs that it makes of that."""
    if routing is None:
        return K @ coef
    result = np.zeros((routing.n_outputs, K.shape[0]))
    segments = itertools.pairwise([0, *routing.ends.tolist()])
    for (start, stop), outputs in zip(segments, routing.outputs, strict=True):
        if start < stop:
            result[outputs] += (K[:, start:stop] @ coef[start:stop]).T
    return result.T


class Problem(Protocol):
    """What the core reads of a dual problem."""

    @property
    def target(self) -> np.ndarray: ...

    @property
    def lower(self) -> np.ndarray: ...
    @property
    def upper(self) -> np.ndarray: ...
    @property
    def epsilon(self) -> float: ...
    @property
    def has_intercept(self) -> bool: ...

    def subset(self, rows: np.ndarray | slice) -> Problem: ...


def is_free(problem: Problem, coef: np.ndarray) -> np.ndarray:
    """Mark the support vectors that are strictly inside the box."""
    return (coef != 0) & (coef > problem.lower * (1 - 1e-8)) & (coef < problem.upper * (1 - 1e-8))


def losses(problem: Problem, residual: np.ndarray) -> np.ndarray:
    """Return each row's hinge or epsilon-insensitive loss, times its C."""
    above = residual - problem.epsilon
    below = -residual - problem.epsilon
    return problem.upper * np.maximum(above, 0) - problem.lower * np.maximum(below, 0)


class Points:
    """Rows and their squared norms, in either precision: dense, or CSR where ``starts`` is set."""

    #: Where each row is in ``values`` or ``starts``, if they are not all there and in order.
    picked: np.ndarray | None = None

    def __init__(
        self,
        values: np.ndarray,
        norms: np.ndarray,
        width: int,
        columns: np.ndarray | None = None,
        starts: np.ndarray | None = None,
    ) -> None:
        self.values = values
        self.norms = norms
        self.width = width
        self.columns = columns
        self.starts = starts

    @classmethod
    def of(cls, X: Rows) -> Points:
        """Wrap an array, or a CSR matrix without duplicate entries."""
        if isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X, dtype=float)
            return cls(X, np.einsum("ij,ij->i", X, X), X.shape[1])
        values = np.ascontiguousarray(X.data, dtype=float)
        starts = X.indptr.astype(np.int64)
        norms = np.zeros(X.shape[0])
        is_filled = starts[1:] > starts[:-1]
        with np.errstate(over="ignore"):
            norms[is_filled] = np.add.reduceat(values[: starts[-1]] ** 2, starts[:-1][is_filled])
        return cls(values, norms, X.shape[1], np.ascontiguousarray(X.indices, np.int64), starts)

    @cached_property
    def largest_norm(self) -> float:
        """The largest norm, which is finite only if all the norms are."""
        return float(self.norms.max(initial=0))

    def in_float32(self) -> Points:
        values = self.values.astype(np.float32)
        return Points(values, self.norms.astype(np.float32), self.width, self.columns, self.starts)

    @cached_property
    def _shared_float32(self) -> Points:
        """Those who pick from it have checked the range of their own rows."""
        with np.errstate(over="ignore"):
            return self.in_float32()

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, rows: slice | np.ndarray) -> Points:
        if isinstance(rows, slice):
            norms = self.norms[rows]
            if self.starts is None:
                return Points(self.values[rows], norms, self.width)
            starts = self.starts[rows.start or 0 :][: len(norms) + 1]
            return Points(self.values, norms, self.width, self.columns, starts)
        if self.starts is None and self.width < _NARROWEST_PICKED:
            return Points(self.values.take(rows, 0), self.norms[rows], self.width)
        return _Picked(self, np.ascontiguousarray(rows, np.intp))

    def matrix(self) -> Rows:
        """Return the rows as an array or a CSR array."""
        if self.starts is None or self.columns is None:
            return self.values
        entries = slice(self.starts[0], self.starts[-1])
        parts = self.values[entries], self.columns[entries], self.starts - self.starts[0]
        return sp.csr_array(parts, shape=(len(self), self.width))


class _Picked(Points):
    """Some rows, which are read where they are."""

    picked: np.ndarray

    def __init__(self, whole: Points, picked: np.ndarray) -> None:
        super().__init__(
            whole.values, whole.norms[picked], whole.width, whole.columns, whole.starts
        )
        self._whole = whole
        self.picked = picked

    def in_float32(self) -> Points:
        return self._whole._shared_float32[self.picked]

    def __getitem__(self, rows: slice | np.ndarray) -> Points:
        return _Picked(self._whole, self.picked[rows])

    def matrix(self) -> Rows:
        return self._whole.matrix()[self.picked]


class RowSource(NamedTuple):
    """Where small problems get their Gram rows: from ``matrix``, or else from dense ``points``.

    ``positions`` says where in those each row of a basis is.
    """

    positions: np.ndarray
    diagonal: np.ndarray
    matrix: np.ndarray | None = None
    factors: Sequence[Factor] = ()
    points: Points | None = None


class Batch(Protocol):
    """What the core reads of a batch of dual problems."""

    @property
    def joined(self) -> Problem: ...
    @property
    def rows(self) -> np.ndarray: ...
    @property
    def starts(self) -> np.ndarray: ...
