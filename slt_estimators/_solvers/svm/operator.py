"""The forms in which an SVM's kernel reaches its solvers: a Gram matrix, or features alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..._gram.compiled import bind
from ..._gram.features import CentreFeatures, Features, MatrixFeatures
from ..._gram.matrix import Gram, open_gram
from ..._runtime import costs
from ..._runtime.memory import KEPT_SHARE, MAIN_SHARE
from ...kernels._inner_product import LinearKernel
from ..stopping import Stopping
from .dual import DualProblem, DualSolution
from .free_set import squared_spans
from .multipliers import solve_on_features
from .solve import solve_dual, suits_smo


@dataclass(frozen=True)
class KernelOperator:
    """The kernel on the rows of one dual problem.

    Attributes
    ----------
    gram : Gram or None
        None for features of too many rows for their Gram matrix to be of use.
    features : Features or None
        Those of a linear kernel, or of centres.
    """

    gram: Gram | None
    features: Features | None

    @property
    def has_low_rank(self) -> bool:
        """Whether the kernel is known to have fewer features than there are rows."""
        return self.features is not None and self.features.dim < self.features.n

    def solve(
        self, problem: DualProblem, stopping: Stopping, start: DualSolution | None
    ) -> DualSolution:
        """Solve a problem on these rows, perhaps from the solution of another."""
        if self.gram is None:
            return solve_on_features(cast(Features, self.features), problem, stopping, start)
        return solve_dual(self.gram, problem, stopping, start, self.features)

    def squared_spans(self, solution: DualSolution, kappa: float) -> np.ndarray | None:
        """Return `free_set.squared_spans` for a solution on these rows."""
        if self.gram is not None:
            return squared_spans(self.gram, solution.problem, solution.coef, kappa)
        features = cast(Features, self.features)
        spans = np.zeros(len(solution.coef))
        support = np.flatnonzero(solution.coef)
        if not len(support):
            return spans
        half_budget = features.budget / 2
        if 8 * len(support) * features.dim > half_budget:
            return None
        gram = Gram(*bind(LinearKernel(), features.block(support)), half_budget)
        found = squared_spans(gram, solution.problem.subset(support), solution.coef[support], kappa)
        if found is None:
            return None
        spans[support] = found
        return spans


def operator_on_centres(features: CentreFeatures, budget: float, reused: bool) -> KernelOperator:
    """Stream the features, unless storing them fits the budget and saves much time.

    SMO on the stored features fits a few thousand rows 6 to 17 times as fast as Newton's method.
    """
    by_smo = suits_smo(features.n, features.dim)
    is_expensive = features.evaluator.cost > costs.STORED_FEATURES_KERNEL
    fits = 8 * features.n * features.dim <= KEPT_SHARE * budget
    features = replace(features, budget=budget)
    if not (fits and (by_smo or is_expensive)):
        return KernelOperator(None, features)
    stored = MatrixFeatures(features.block(np.arange(features.n)), MAIN_SHARE * budget)
    if not by_smo:
        return KernelOperator(None, stored)
    gram = open_gram(*bind(LinearKernel(), stored.matrix), stored.budget, reused)
    return KernelOperator(gram, stored)
