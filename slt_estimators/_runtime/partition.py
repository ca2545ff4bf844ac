"""Cut a range of rows into pieces."""

from __future__ import annotations

import math

from . import costs


def slices(stop: int, step: float, start: int = 0) -> list[slice]:
    """Cut ``range(start, stop)`` into pieces of at most ``step``."""
    size = max(int(step), 1)
    return [slice(i, min(i + size, stop)) for i in range(start, stop, size)]


def pieces(
    n_rows: int, row_cost: float, fewest_rows: int | None = None, multiple: int = 1
) -> list[slice]:
    """Cut rows into pieces that are worth a thread, and quick to interrupt.

    Parameters
    ----------
    n_rows : int
    row_cost : float
        Nanoseconds for each row.
    fewest_rows : int, optional
        About the shortest piece on which the work is efficient.
    multiple : int, default=1
        Every piece but the last has a multiple of this many rows.

    Returns
    -------
    list of slice
        One piece, or about an even number of them.
    """
    fewest_rows = fewest_rows or costs.FEWEST_ROWS_PER_PIECE
    total_cost = n_rows * row_cost
    if total_cost < 2 * costs.SHORTEST_PIECE or n_rows < 2 * fewest_rows:
        return [slice(0, n_rows)]
    # The square root balances the cost of handing out pieces against the wait for the last one.
    count = math.sqrt(total_cost / costs.SHORTEST_PIECE)
    count = max(count, total_cost / costs.LONGEST_PIECE)
    count = min(count, n_rows / fewest_rows)
    even_count = 2 * math.ceil(count / 2)
    return slices(n_rows, multiple * math.ceil(n_rows / even_count / multiple))
