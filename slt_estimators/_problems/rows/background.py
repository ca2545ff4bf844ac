"""The usual rows, against which a fitted machine's contributions are measured."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Rows

#: It is drawn from at most this many rows. Their mean is within about 3% of a standard deviation.
_MOST_ROWS = 1000

#: Wide rows are fewer, so that they hold at most this many numbers, which is half a megabyte.
_MOST_ENTRIES = 2**16

#: Each column's background is this many of its quantiles.
N_QUANTILES = 64

#: The middle of each quantile's share, in halves of one.
_MIDDLES = np.arange(1, 2 * N_QUANTILES, 2)


class Background(NamedTuple):
    """Training rows as a machine stores them, or their quantiles, and weights. Saved as a tuple.

    ``rows`` is None for a machine that stores every training row anyway.
    """

    rows: Rows | None
    weight: np.ndarray


def draw_background(
    take: Callable[[np.ndarray], Rows], weight: np.ndarray, keys: np.ndarray, row_size: float
) -> Background:
    """Return the rows that have weight, or a systematic sample of them by weight.

    The sample goes in the order of the rows' ``keys``, so that a weight draws as its repeats do.
    """
    rows = weight.nonzero()[0]
    if len(rows) <= N_QUANTILES:
        return Background(take(rows), weight[rows])
    size = int(min(max(_MOST_ENTRIES / max(row_size, 1), N_QUANTILES), _MOST_ROWS))
    if len(rows) > size or np.count_nonzero(weight == weight[rows[0]]) < len(rows):
        order = _stable_order(keys)
        rows = order[at_quantiles(weight[order], size)]
    sample = take(rows)
    if isinstance(sample, np.ndarray) and sample.dtype == float:
        # The columns are left out independently, so their quantiles are all that is needed.
        sample = np.sort(sample, axis=0).take(_MIDDLES * len(rows) // (2 * N_QUANTILES), axis=0)
    return Background(sample, np.full(sample.shape[0], weight.sum() / sample.shape[0]))


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sort 32-bit keys with their positions below them, which is far quicker than an argsort."""
    both = keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64)
    return np.sort(both).astype(np.uint32)


def at_quantiles(weight: np.ndarray, size: int) -> np.ndarray:
    """Return the positions that lie in the middle of ``size`` equal shares of the weight."""
    totals = weight.cumsum()
    return totals.searchsorted((np.arange(size) + 0.5) * totals[-1] / size, "right")
