"""What ``n_centers="auto"`` takes. It depends on the rows' number and the parameters alone."""

from __future__ import annotations

import math

from ..._solvers.smooth.spaces import STORED_SHARE

#: The most rows for an exact fit that has a coefficient for each. Its time grows as their cube.
_MOST_DENSE_ROWS = 10_000
#: An SVM is exact on this many rows, and on more if few are support vectors. See `SizedProblem`.
MOST_SVM_ROWS = 50_000
#: A fit that is not exact uses this many centres.
_CENTRES = 1000
#: It uses fewer, down to this many, if that lets their features be stored in memory.
_FEWEST_CENTRES = 500
#: The matrices of centres take at most this share of ``cache_size``.
_CENTRES_SHARE = 1 / 2
#: A fit on m centres holds this many matrices of m by m.
MATRICES_OF_CENTRES = 6

#: Just past the last exact fit, a leaf has this share of the rows. The fit then costs about as much
#: as that one, and is nearly as good.
_FIRST_LEAF_SHARE = 0.6

#: With more rows the leaves shrink, down to this size. The time for each row grows as the square of
#: a leaf's size, and on many rows larger leaves gain little accuracy.
_FEWEST_LEAF_ROWS = 2000


def leaf_rows(n_rows: int, n_bytes: float, is_rough: bool) -> int:
    """Return the size of the leaves, for a fit that has a coefficient for every row.

    What centres miss of a rough kernel, such as a learned one, is so local that small leaves do.
    """
    if is_rough:
        return _FEWEST_LEAF_ROWS
    most_exact = min(_MOST_DENSE_ROWS, math.sqrt(STORED_SHARE * n_bytes / 8))
    return max(int(_FIRST_LEAF_SHARE * most_exact**2 / n_rows), _FEWEST_LEAF_ROWS)


def automatic_centres(
    n_rows: int, n_bytes: float, is_dense: bool, stores_features: bool
) -> int | None:
    """Return the number of centres, or None for an exact fit.

    Parameters
    ----------
    n_rows : int
    n_bytes : float
        ``cache_size``. The memory that is free would change from one run to the next.
    is_dense : bool
        Whether an exact fit has a coefficient for every row.
    stores_features : bool
        Whether the solver passes over the rows many times, and is far faster if they are stored.
    """
    that_fit = STORED_SHARE * n_bytes / (8 * n_rows)
    if n_rows <= (min(_MOST_DENSE_ROWS, that_fit) if is_dense else MOST_SVM_ROWS):
        return None
    wanted = that_fit if stores_features and _FEWEST_CENTRES <= that_fit < _CENTRES else _CENTRES
    affordable = (_CENTRES_SHARE * n_bytes / (8 * MATRICES_OF_CENTRES)) ** 0.5
    return max(int(min(wanted, affordable)), 1)
