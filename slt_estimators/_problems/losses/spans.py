"""Estimate what an SVM would predict for a row that it had not been fitted on.

Removing row i lowers f there by about ``c_i S_i^2``, where S is its span (Chapelle and Vapnik
2000). A dual problem that has no usable spans is cross-validated instead.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._solvers.svm.operator import KernelOperator
from ..rows.training import deal_folds
from .svm_solution import SVMSolution

#: The folds that stand in for spans, as in LIBSVM's calibration.
_N_FOLDS = 5
#: A row is dealt into folds as at most this many copies, however large its weight.
_MOST_COPIES = 1e6
#: Stands in for an infinite span, so that a coefficient of 0 still gives 0.
_HUGE_SPAN = 1e100


def drop_in_f(
    solution: SVMSolution,
    group: np.ndarray,
    share: np.ndarray,
    spans: np.ndarray,
    needs_folds: np.ndarray,
    largest_drop: float = np.inf,
) -> np.ndarray:
    """Estimate how far f falls at each removed row, in each dual problem that it is in.

    Parameters
    ----------
    solution : SVMSolution
    group, share : ndarray of shape (n_removed,)
        For each row that is left out, the merged row of which it is a copy, and its share of that
        row's weight.
    spans : ndarray of shape (n_entries,)
        Squared.
    needs_folds : ndarray of shape (n_problems,)
        Where they are not to be used.
    largest_drop : float
        A cap on the size of an estimate from spans.

    Returns
    -------
    ndarray of shape (n_removed, n_columns)
    """
    problem = solution.problem
    dual = solution.dual
    by_folds = dual.batch.per_entry(needs_folds)
    box = np.where(dual.coef > 0, dual.batch.joined.upper, -dual.batch.joined.lower)

    def at_removed(values: np.ndarray) -> np.ndarray:
        return problem.table(values)[group]

    # The row's other copies take over as much of its coefficient as their own boxes allow.
    coef = at_removed(dual.coef)
    lost_coef = np.maximum(abs(coef) - at_removed(box) * (1 - share[:, None]), 0)
    usable_spans = np.where(by_folds, 0, np.minimum(spans, _HUGE_SPAN))
    drop = np.sign(coef) * np.minimum(lost_coef * at_removed(usable_spans), largest_drop)
    if needs_folds.any():
        n_copies = np.zeros(len(problem.merged))
        n_copies[group] = np.round(1 / share).clip(max=_MOST_COPIES)
        drop += at_removed(_drop_by_folds(solution, n_copies, np.flatnonzero(needs_folds).tolist()))
    return drop


def _drop_by_folds(solution: SVMSolution, n_copies: np.ndarray, which: list[int]) -> np.ndarray:
    """Return how far f falls at each entry when its fold is left out; 0 in the other problems."""
    problem = solution.problem
    batch = solution.dual.batch
    tols = problem.tols(solution.settings)
    drop = np.zeros(len(batch.rows))

    def cross_validate(i: int, operator: KernelOperator) -> None:
        whole = solution.dual[i]
        rows = batch.rows[batch.entries(i)]
        stopping = replace(solution.settings.stopping(), tol=tols[i])
        is_negative = whole.problem.lower < 0
        out_of_fold = np.zeros(len(rows))
        for held in deal_folds(problem.merged.keys[rows], is_negative, n_copies[rows], _N_FOLDS):
            if held.any():
                found = operator.solve(whole.problem.scaled(1 - held), stopping, whole)
                out_of_fold += held * found.decisions
        drop[batch.entries(i)] = whole.decisions - out_of_fold

    problem.subproblems.map(cross_validate, which)
    return drop
