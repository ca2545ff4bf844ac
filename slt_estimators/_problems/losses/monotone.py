"""A fit that is monotone in some columns: ramps in those, plus the kernel on the others.

The ramps are fitted first, together with the kernel functions of some centres. That is a small
problem with bounds. The machine's usual problem then fits what the ramps leave, at any size.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ..._gram.features import Features
from ..._progress import Progress
from ..._solvers.smooth.bounded import minimise_with_bounds
from ...kernels._rows import as_rows
from ..bases.choice import BasisSpec
from ..bases.ramps import Constraints, choose_ramps
from ..functions.expansion import Expansion
from ..rows.targets import Targets
from ..rows.training import MergedRows, TrainingSet, merge_rows
from .interface import Problem, Settings, Solved

#: Beside the ramps, this many centres stand for the kernel.
_CENTRES = 400
#: The ramps are fitted on a sample of at most this many rows, which is plenty for so few numbers.
_MOST_ROWS = 30_000


def _sample(
    merged: MergedRows, training: TrainingSet, targets: Targets
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows on which the ramps are fitted, and weights that stand for all the rows.

    A rare class, or rare events among zeros, hold most of the information. So the rows where y is 0
    and the others each get half of the sample, as far as they can fill it.
    """
    y = targets.y[merged.index].ravel()
    # This order depends on neither the order of the rows nor the units of y.
    order = np.lexsort((y, training.keys[merged.index]))
    strata = (y[order] != 0).astype(int)
    place_in_stratum = np.where(strata, strata.cumsum(), (1 - strata).cumsum())
    taken = np.sort(place_in_stratum.argsort(kind="stable")[:_MOST_ROWS])
    weight = merged.weight[order]
    of_all, of_taken = np.bincount(strata, weight), np.bincount(strata[taken], weight[taken])
    own = strata[taken]
    return merged.index[order[taken]], weight[taken] * (of_all[own] / of_taken[own])


class MonotoneProblem(Problem[Solved]):
    """Its solutions are those of the machine's problem, with the ramps as a known part of f.

    Parameters
    ----------
    state : callable
        From a space of functions, the rows and their targets to the machine's problem.
    spec : BasisSpec
    training : TrainingSet
    targets : Targets
    constraints : Constraints
    """

    def __init__(
        self,
        state: Callable[[BasisSpec, TrainingSet, Targets], Problem[Solved]],
        spec: BasisSpec,
        training: TrainingSet,
        targets: Targets,
        constraints: Constraints,
    ) -> None:
        self.training = training
        merged = merge_rows(training, targets.y)
        kernel = spec.make_kernel(training, merged.index, merged.weight)
        if kernel.positive_definite is False:
            raise ValueError(f"monotonic_cst needs a positive definite kernel; got {kernel!r}.")
        self._rows, weight = _sample(merged, training, targets)
        self._weight = weight * targets.row_factors[self._rows]
        X = as_rows(training.X[self._rows])
        self._candidates = choose_ramps(X, weight, kernel, constraints)

        codes = training.X if training.codes is None else training.codes
        hidden = replace(training, X=self._candidates.hide(training.X), codes=codes)
        spec = replace(spec, kernel=kernel)
        self._problem = state(spec, hidden, targets)
        if spec.n_centers is None or spec.leaf_rows:
            spec = replace(spec, n_centers=_CENTRES, leaf_rows=0)
        centres = cast(Features, spec.make_basis(hidden, self._rows, weight).coordinates())
        self._n_unbounded = spec.has_intercept + centres.dim
        ramps = self._candidates.centred(X) * self._candidates.coef
        ones = np.ones((len(X), int(spec.has_intercept)))
        self._design = np.hstack([ones, centres.block(np.arange(len(X))), ramps])
        self._leave_one_out = False

    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        """Each of the settings has ramps of its own, so nothing is shared."""
        self._leave_one_out = leave_one_out

    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        problem = copy.copy(self._problem)
        loss, Y, C = problem.smooth_loss(settings)
        is_penalised = np.arange(self._design.shape[1]) >= problem.has_intercept
        found = minimise_with_bounds(
            self._design, loss, Y[self._rows], C * self._weight, is_penalised, self._n_unbounded
        )
        problem.ramps = self._candidates.with_coef(
            self._candidates.coef * found[self._n_unbounded :]
        )
        problem.known = problem.ramps(self.training.X)
        problem.folds = self.folds
        if self._leave_one_out:
            problem.plan([settings], leave_one_out=True)
        return problem.solve(settings, progress, start)
