"""How much the posterior mean moves when one column is shuffled."""

from __future__ import annotations

import numpy as np

from .._runtime.stop import checkpoint
from .._runtime.threads import parallel_map
from ..kernels._terms import project
from .evidence import Evidence

#: Each target costs about one step of learning. More than this many are replaced by their leading
#: singular vectors.
_MOST_TARGETS = 12
#: This many of the most important columns are really shuffled. Each of the others moves the mean so
#: little that its gradient gives the same answer, at a fraction of the cost.
_SHUFFLED_COLUMNS = 32
#: The effect of a shuffle is measured on this many rows.
_SHUFFLED_ROWS = 300


def column_effects(evidence: Evidence, columns: np.ndarray, n_columns: int) -> np.ndarray:
    """Return the root mean square of that move, for each column. The rows are in random order."""
    features = evidence.features
    directions, sizes, _ = np.linalg.svd(evidence.coef, full_matrices=False)
    coef = np.ascontiguousarray((directions * sizes)[:, :_MOST_TARGETS])
    shuffled = np.roll(features, 1, axis=0)
    moves = shuffled - features

    squares = np.zeros(n_columns)
    n_mapped = len(evidence.terms[0].projection)
    for of_target in coef.T:
        checkpoint()
        in_terms = zip(evidence.slopes_of_mean(of_target), evidence.terms, strict=True)
        slopes = sum(project(embedded, term.projection.T) for embedded, term in in_terms)
        changes = np.zeros((n_columns, len(features)))
        np.add.at(changes, columns[:n_mapped], (slopes * moves[:, :n_mapped]).T)
        squares += (changes**2).mean(axis=1)

    def mean_at(rows: np.ndarray) -> np.ndarray:
        terms = zip(evidence.terms, evidence.embedded, strict=True)
        return np.sum([term.apply(term._embed(rows), U, coef) for term, U in terms], axis=0)

    some = slice(_SHUFFLED_ROWS)
    unmoved = mean_at(features[some])
    leading = np.argsort(-squares)[:_SHUFFLED_COLUMNS]
    chosen = np.union1d(leading, columns[n_mapped:])  # a code has no slope

    def mean_square_move(column: int) -> float:
        moved = mean_at(np.where(columns == column, shuffled[some], features[some]))
        return ((moved - unmoved) ** 2).sum(axis=1).mean()

    squares[chosen] = parallel_map(mean_square_move, chosen)
    return np.sqrt(squares)
