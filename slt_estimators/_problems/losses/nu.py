"""The nu formulations of Schölkopf, Smola, Williamson and Bartlett (2000).

Each is a usual SVM in which the coefficients fill the share nu of their boxes:
``sum |c| = nu C sum(weight)``. That share falls as C or epsilon grows. So each pair of classes gets
the C at which it is nu, and a regression gets such an epsilon (Chang and Lin 2001, 2002).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._progress import Progress
from ..._runtime.linalg import EPS, ROUNDING, SUM_ROUNDING
from ..._solvers.level import RANGE_OF_C, find_level
from ..._solvers.svm.batch import BatchSolution, DualBatch
from .interface import Settings

if TYPE_CHECKING:
    from .svm import SVMProblem

#: The first trials only have to come near, so they are solved to this share of the targets' size.
_ROUGH_TOL = 0.1
#: Their share may miss nu by this part of it.
_ROUGH_MISS = 0.5


class InfeasibleNuError(ValueError):
    """No machine on these rows has this share of support vectors."""


def _box_sizes(batch: DualBatch) -> np.ndarray:
    return batch.per_problem(np.maximum(batch.joined.upper, -batch.joined.lower))


def _shares(dual: BatchSolution) -> np.ndarray:
    return dual.batch.per_problem(abs(dual.coef)) / _box_sizes(dual.batch)


def _rarity(share: np.ndarray | float) -> np.ndarray:
    """A measure of a share that is close to a power of C or epsilon, so that secants aim well."""
    return np.log(1.1 / np.maximum(share, EPS))


def _most_nu(batch: DualBatch) -> float:
    """Both classes' coefficients have the same sum, which the smaller class limits."""
    of_first_class = batch.per_problem(batch.joined.upper) / _box_sizes(batch)
    return float(2 * np.minimum(of_first_class, 1 - of_first_class).min())


def too_small(nu: float, dual: BatchSolution) -> str:
    """Give the range of nu, from solutions whose C could not lower their share any further."""
    least = math.ceil(_shares(dual).max() * 1e3) / 1e3
    return (
        f"nu={nu:g}, but this kernel cannot separate that many of the rows. Use a nu from "
        f"{least:g} to {_most_nu(dual.batch):.4g}, or a more flexible kernel."
    )


def _fill_boxes(
    problem: SVMProblem,
    batch_at: Callable[[np.ndarray], DualBatch],
    first: np.ndarray,
    limits: tuple[np.ndarray, np.ndarray],
    settings: Settings,
    progress: Progress,
    dual: BatchSolution | None,
) -> tuple[BatchSolution, np.ndarray]:
    """Return the solutions whose share is nu, and mark those for which the limits allowed that."""
    stopping = settings.stopping(progress.report)
    tols = problem.tols(settings)
    size = float(abs(problem.base_batch.joined.target).mean()) or 1.0

    def measure(own_tols: np.ndarray, values: np.ndarray) -> np.ndarray:
        nonlocal dual
        before = 0 if dual is None else dual.n_iter
        dual = problem.subproblems.solve(batch_at(values), stopping, own_tols, dual)
        dual = replace(dual, n_iter=dual.n_iter + before)
        return np.where(dual.kkt_violation <= own_tols, _rarity(_shares(dual)), np.nan)

    level = float(_rarity(cast(float, settings.nu)))
    rough = np.maximum(_ROUGH_TOL * size, tols), _ROUGH_MISS
    slope: np.ndarray | float = 1 / 2
    for own_tols, miss in (rough, (tols, min(tols.max() / size, _ROUGH_TOL))):
        search = level, first, limits, miss / (1 + level), slope
        is_reached, first, slope = find_level(partial(measure, own_tols), *search)
    return cast(BatchSolution, dual), is_reached


def solve_pairs_for_nu(
    problem: SVMProblem, settings: Settings, progress: Progress, last: BatchSolution | None
) -> tuple[BatchSolution, np.ndarray, np.ndarray]:
    """Return each class pair's solution and C, and whether it meets nu.

    A pair for which nu is too small gets its least nu, unless that is so for every pair.
    """
    base, nu = problem.base_batch, cast(float, settings.nu)
    sizes = _box_sizes(base)
    most_nu = _most_nu(base)
    if nu > most_nu * (1 + SUM_ROUNDING):
        raise InfeasibleNuError(
            f"The specified nu is infeasible: nu={nu:g}, but with these classes it can be at most "
            f"{math.floor(most_nu * 1e4) / 1e4:g}. That is twice the smaller class's share of the "
            "rows in a pair of classes."
        )
    usual = base.sizes / sizes / (float(abs(problem.basis.diagonal).mean()) or 1.0)
    first = usual if last is None else _box_sizes(last.batch) / sizes
    limits = usual / RANGE_OF_C, usual * RANGE_OF_C
    batch_at = partial(base.with_penalty, epsilon=0.0)
    # The largest nu belongs to every C below some value, and this finds that value.
    aimed = replace(settings, nu=min(nu, most_nu * (1 - 2 * min(settings.tol, _ROUGH_TOL))))
    dual, is_reached = _fill_boxes(problem, batch_at, first, limits, aimed, progress, last)
    is_met = is_reached | (_shares(dual) < nu)
    if not is_met.any():
        raise InfeasibleNuError(f"The specified nu is infeasible: {too_small(nu, dual)}")
    return dual, _box_sizes(dual.batch) / sizes, is_met


def solve_tube_for_nu(
    problem: SVMProblem, settings: Settings, progress: Progress, last: BatchSolution | None
) -> tuple[BatchSolution, np.ndarray, np.ndarray]:
    """Return the same for one target. If no tube has enough rows outside, it gets no width."""
    base = problem.base_batch
    C = np.array([settings.C(problem.training.total_weight)])
    errors = abs(base.joined.target - (0 if last is None else last.decisions))
    narrowest = ROUNDING + settings.tol * problem.tol_factors / 100
    first = np.quantile(errors, 1 - cast(float, settings.nu)) + narrowest
    limits = narrowest, narrowest + 2 * abs(base.joined.target).max()

    def batch_at(epsilon: np.ndarray) -> DualBatch:
        return base.with_penalty(C, epsilon.item())

    dual, _ = _fill_boxes(problem, batch_at, first, limits, settings, progress, last)
    return dual, C, np.ones(1, dtype=bool)
