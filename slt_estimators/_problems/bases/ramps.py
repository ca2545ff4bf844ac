"""Choose the ramps of a monotone fit, and the prior size of each.

The kernel says how much f may change between two rows. A ramp gets the size of that change between
its two ends, and a gated ramp the size by which that change differs across its gate. So one penalty
serves both parts of f, and a column that the kernel finds useless gets small ramps.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._runtime.linalg import ROUNDING
from ...kernels._base import Kernel
from ...kernels._rows import dense
from ..functions.ramps import Ramps
from ..rows.training import row_keys

#: A column is cut at its quantiles into this many ramps. The coarser cuts carry a steady effect,
#: which many small ramps could follow only at a high penalty.
_CUTS = (1, 4, 16)
#: Gated ramps have fewer rows each, and only the coarser cuts.
_GATED_CUTS = _CUTS[:-1]
#: A free column has a gate for each of its values, if it has at most this many.
_MOST_GATE_VALUES = 4
#: At most this many gates are considered, the commonest first.
_MOST_GATES = 64
#: Of the gated ramps, this many of the largest are kept. The time of a fit grows as their square.
_MOST_GATED_RAMPS = 200
#: There is at most one for this many rows, since fewer rows could not tell them apart.
_ROWS_PER_GATED_RAMP = 5


class Constraints(NamedTuple):
    """``monotonic_cst``, in terms of the features. Each array has an entry for every feature.

    Attributes
    ----------
    signs : ndarray
        1 or -1 for the feature that puts a constrained column in order, and otherwise 0.
    columns : ndarray
        The column that each feature belongs to.
    is_constrained, is_missing_flag : ndarray
    """

    signs: np.ndarray
    columns: np.ndarray
    is_constrained: np.ndarray
    is_missing_flag: np.ndarray


class _Gate(NamedTuple):
    """An interval of one feature, with a row inside it and a row outside."""

    feature: int
    low: float
    high: float
    rows: list[int]


def _gates(X: np.ndarray, weight: np.ndarray, constraints: Constraints) -> list[_Gate]:
    found = []
    for column in np.unique(constraints.columns[~constraints.is_constrained]):
        own = np.flatnonzero(constraints.columns == column)
        _, firsts, value = np.unique(row_keys(X[:, own]), return_index=True, return_inverse=True)
        if not 1 < len(firsts) <= _MOST_GATE_VALUES:
            continue
        for k, row in enumerate(firsts):
            # The gate reads the feature that sets this value furthest apart from the others.
            others = np.delete(firsts, k)
            gaps = abs(X[others][:, own] - X[row, own]).min(axis=0)
            feature, reach = own[gaps.argmax()], gaps.max() / 2
            ends = X[row, feature] - reach, X[row, feature] + reach
            found.append((weight @ (value == k), _Gate(feature, *ends, [row, others[0]])))
    return [gate for _, gate in sorted(found, key=lambda each: -each[0])[:_MOST_GATES]]


def _knots(values: np.ndarray, weight: np.ndarray, cuts: Sequence[int]) -> np.ndarray:
    """Return the rows at which each ramp starts and stops, of shape (n_ramps, 2)."""
    order = np.flatnonzero(weight)[values[weight > 0].argsort(kind="stable")]
    shares = weight[order].cumsum() / weight.sum()
    pairs = set()
    for count in cuts:
        places = shares.searchsorted(np.linspace(0, 1, count + 1) - ROUNDING)
        firsts = order[np.unique(values[order].searchsorted(values[order[places]]))]
        pairs |= set(itertools.pairwise(firsts))
    return np.array(sorted(pairs), dtype=int).reshape(-1, 2)


def choose_ramps(
    X: np.ndarray, weight: np.ndarray, kernel: Kernel, constraints: Constraints
) -> Ramps:
    """Return the ramps for these rows, with their prior standard deviations as ``coef``."""
    signs, columns, is_constrained, is_flag = constraints
    typical = np.average(X, axis=0, weights=weight)

    def sizes(feature: int, knots: np.ndarray, gate: _Gate | None) -> np.ndarray:
        """Evaluate the kernel on a typical row, with these columns taken from other rows."""
        probes = np.where(columns == columns[feature], X[knots.ravel()], typical)
        contrasts = np.kron(np.eye(len(knots)), [1, -1])
        if gate is not None:
            is_gating = columns == columns[gate.feature]
            probes = np.vstack([np.where(is_gating, X[row], probes) for row in gate.rows])
            contrasts = np.kron([1, -1], contrasts)
        variances = np.einsum("ij,ij->i", contrasts @ dense(kernel(probes, probes)), contrasts)
        return np.sqrt(variances.clip(0))

    def ramps_of(feature: int, sign: int, gate: _Gate | None = None) -> list[tuple[float, ...]]:
        is_missing = X[:, is_flag & (columns == columns[feature])].any(axis=1) & ~is_flag[feature]
        knots = _knots(sign * X[:, feature], weight * ~is_missing, _GATED_CUTS if gate else _CUTS)
        gating, low, high = gate[:3] if gate else (feature, -np.inf, np.inf)
        pairs = (
            zip(sizes(feature, knots, gate), X[knots, feature], strict=True) if len(knots) else ()
        )
        return [(size, feature, gating, *ends, low, high) for size, ends in pairs]

    ordering = [(int(each), int(signs[each])) for each in np.flatnonzero(signs)]
    # A ramp each way on its flag gives a missing value a level of its own.
    flags = np.flatnonzero(is_flag & is_constrained).tolist()
    plain = [r for each in [*ordering, *itertools.product(flags, (1, -1))] for r in ramps_of(*each)]
    gates = _gates(X, weight, constraints)
    gated = [ramp for each in ordering for gate in gates for ramp in ramps_of(*each, gate)]
    n_gated = min(_MOST_GATED_RAMPS, len(X) // _ROWS_PER_GATED_RAMP)
    table = np.reshape(plain + sorted(gated, reverse=True)[:n_gated], (-1, 7)).T
    is_seen = is_flag | ~is_constrained
    ramps = Ramps(is_seen, table[1:3].astype(int), table[3:], table[0], np.empty(0))
    return replace(ramps, means=np.average(ramps.factors(X), axis=1, weights=weight))
