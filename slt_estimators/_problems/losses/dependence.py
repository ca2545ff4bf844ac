"""Whether the targets depend on the rows, as a kernel sees them: a test on a sample."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

#: The test reads this many rows, as evenly as possible from high and low targets.
_SAMPLED_ROWS = 600
#: Without dependence, the statistic has mean 0 and variance 1, and a tail no longer than that of a
#: chi-squared of one degree. It then exceeds this about once in 2,000 times.
_SIGNIFICANT = 8.0


def has_signal(gram_of: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> bool:
    """Test whether rows that are alike have targets on the same side of their mean.

    It is the Hilbert-Schmidt independence criterion, without the diagonal. ``gram_of`` takes
    positions among the targets, whose order must not depend on the rows.
    """
    is_high = targets > targets.mean()
    rows = np.concatenate(
        [np.flatnonzero(side)[: _SAMPLED_ROWS // 2] for side in (is_high, ~is_high)]
    )
    signs = is_high[rows] - is_high[rows].mean()
    K = gram_of(rows)
    terms = (K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()) * np.outer(signs, signs)
    np.fill_diagonal(terms, 0)
    return bool(terms.sum() > _SIGNIFICANT * np.sqrt(2 * np.vdot(terms, terms)))
