"""How much each column moves the posterior mean."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._runtime.threads import checkpoint
from .evidence import Evidence

#: Each costs about one step of learning, so more targets are cut to their leading combinations.
_MOST_TARGETS = 12


def column_effects(
    evidence: Evidence,
    features: np.ndarray,
    projections: Sequence[np.ndarray],
    columns: np.ndarray,
    n_columns: int,
) -> np.ndarray:
    """Return the root mean square, over the rows, of each column's effect on the posterior mean.

    An effect is the slope at a row, times that row's distance from the column's average.
    """
    directions, sizes, _ = np.linalg.svd(evidence.coef, full_matrices=False)
    deviations = features - features.mean(axis=0)
    squares = np.zeros(n_columns)
    for coef in (directions * sizes).T[:_MOST_TARGETS]:
        checkpoint()
        slopes = sum(
            embedded * L if L.ndim == 1 else embedded @ L.T
            for embedded, L in zip(evidence.slopes_of_mean(coef), projections, strict=True)
        )
        effects = np.zeros((n_columns, len(features)))
        np.add.at(effects, columns, (slopes * deviations).T)
        squares += (effects**2).mean(axis=1)
    return np.sqrt(squares)
