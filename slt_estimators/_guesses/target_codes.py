"""Tell a code for a missing target, or a slip of the keyboard, from a real heavy tail.

A tail thins out step by step. A code stands beyond a gap that the values before it do not explain,
and the columns of X do not foretell it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

from .._fences import Fences
from .._problems.rows.training import TrainingSet
from .._typing import Rows

#: The usual codes, such as 99, -999, 9998 and 999.9.
_NINES = re.compile(r"-?9{2,}8?(\.9+)?")
#: Such a value is a code if the tail would leave so wide a gap with less than this probability.
_CHANCE_FOR_NINES = 0.01
#: Any other value must be in a single row, and its gap this improbable.
_CHANCE_FOR_OTHERS = 1e-4
#: On each side of the median, at most this many distinct values are codes.
_MOST_CODES = 3
#: The tail's weight is judged from this many distinct values before the gap.
_TAIL_LENGTH = 20
#: With fewer than this, nothing is known of it.
_SHORTEST_TAIL = 3
#: If more than this share of the targets are outliers, they are a long tail and get no warning.
_FEW_OUTLIERS = 0.05
#: At most this many rows with a value, and as many without, show whether the features foretell it.
_COMPARED_ROWS = 1000
#: A feature bears on a value if chance sets its rows so far apart, in any feature, this seldom.
_CHANCE_FOR_FEATURES = 0.01
#: A row's neighbourhood reaches as far as this many other rows with its value.
_N_NEIGHBOURS = 5


def _codes_on_one_side(values: np.ndarray, distances: np.ndarray, fence: float) -> np.ndarray:
    """Return the codes among distinct values, given with their distances from the median.

    Both are sorted with the farthest first. In a Pareto tail, ``i * ln(d_i / d_(i+1))`` are
    independent exponentials of one mean (Rényi, 1953). That gives the chance of each gap.
    """
    gaps = -np.diff(np.log(distances))
    for n_codes in range(min(_MOST_CODES, len(gaps) - _SHORTEST_TAIL), 0, -1):
        tail = gaps[n_codes : n_codes + _TAIL_LENGTH]
        total = tail @ np.arange(1, len(tail) + 1)
        chance = (1 + gaps[n_codes - 1] / total) ** -len(tail) if total else 1.0
        are_nines = all(_NINES.fullmatch(f"{each:.7g}") for each in values[:n_codes])
        limit = _CHANCE_FOR_NINES if are_nines else _CHANCE_FOR_OTHERS * (n_codes == 1)
        if distances[n_codes - 1] > fence and chance < limit:
            return values[:n_codes]
    return values[:0]


def _codes(y: np.ndarray, median: float, fence: float) -> Iterator[float]:
    distinct, counts = np.unique(y, return_counts=True)
    is_single = dict(zip(distinct[[0, -1]], counts[[0, -1]] == 1, strict=True))
    for side in (distinct[distinct < median], distinct[distinct > median][::-1]):
        for code in _codes_on_one_side(side, abs(side - median), fence):
            if _NINES.fullmatch(f"{code:.7g}") or is_single[code]:
                yield code


def _is_foretold(features: Rows, own: np.ndarray, others: np.ndarray) -> bool:
    """Whether most of the rows ``own``, which share a value of y, have mostly each other nearby.

    Distances are in the features that set those rows apart, by Kolmogorov and Smirnov's test.
    """
    if len(own) < 2 or not features.shape[1]:
        return False
    A, B = (features[rows[:: len(rows) // _COMPARED_ROWS + 1]] for rows in (own, others))
    bears_on_it = ks_2samp(A, B, method="asymp").pvalue < _CHANCE_FOR_FEATURES / A.shape[1]
    if not bears_on_it.any():
        return False
    to_own, to_others = (cdist(A[:, bears_on_it], each[:, bears_on_it]) for each in (A, B))
    radius = np.sort(to_own)[:, [min(_N_NEIGHBOURS, len(A) - 1)]]
    n_own = (to_own <= radius).mean(axis=1) * len(own) - len(own) / len(A)  # less the row itself
    n_others = (to_others <= radius).mean(axis=1) * len(others)
    return bool(np.mean(n_own > n_others) > 0.5)


def without_codes(
    Y: np.ndarray, weight: np.ndarray, features: Rows
) -> tuple[np.ndarray, list[Warning]]:
    """Return the weights with 0 for each row whose target is a code, and a warning of those."""
    rows = np.flatnonzero(weight)
    fences = Fences.around(Y[rows], np.ones(len(rows)))
    is_code = np.zeros(Y.shape, dtype=bool)
    for t in np.flatnonzero(fences.is_outside(Y[rows]).any(axis=0)):
        y = Y[rows, t]
        for code in _codes(y, fences.median[t], fences.distance[t]):
            own = rows[y == code]
            is_code[own, t] = not _is_foretold(features, own, rows[y != code])
    if not is_code.any():
        return weight, []
    coded = np.flatnonzero(is_code.any(axis=1))
    named = " and ".join(f"{code:.10g}" for code in np.unique(Y[is_code]))
    message = (
        f"y holds {named} in {len(coded):,} of {len(Y):,} rows, first in row {coded[0]}, far "
        "beyond all its other values. That looks like a code for a missing value or an error, so "
        "the fit leaves those rows out. If the value is real, transform y, or fit again with this "
        "model's kernel_."
    )
    return weight * ~is_code.any(axis=1), [UserWarning(message)]


def of_gross_targets(training: TrainingSet, Y: np.ndarray) -> list[Warning]:
    """A learned kernel suits the other rows, so it lets f chase these wherever they lead."""
    fences = Fences.around(Y, training.weight)
    squares = training.weight[:, None] * (Y - fences.median) ** 2
    is_outside = fences.is_outside(Y) & (squares > 0)
    are_few = is_outside.sum(axis=0) <= max(_FEW_OUTLIERS * training.n, 1)
    are_gross = are_few & (2 * (squares * is_outside).sum(axis=0) > squares.sum(axis=0))
    if not are_gross.any():
        return []
    target = are_gross.argmax()
    row = squares[:, target].argmax()
    message = (
        f"y holds {Y[row, target]:.10g} in row {row}, where its median is "
        f"{fences.median[target]:.4g}. "
        f"Such values, in {is_outside[:, target].sum():,} of {training.n:,} rows, outweigh all the "
        "others, and can ruin the fit. If they are errors or codes for a missing value, drop those "
        "rows. If not, transform y, or use EpsilonSVR or KernelQuantileRegressor."
    )
    return [UserWarning(message)]
