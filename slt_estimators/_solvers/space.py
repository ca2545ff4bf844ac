"""The forms in which an SVM's kernel reaches its solvers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._gram.evaluators import bind
from .._gram.features import CentreFeatures, Features, MatrixFeatures
from .._gram.source import Gram, open_gram
from ..kernels._inner_product import LinearKernel
from .dual import DualProblem, DualSolution, Stopping
from .free_set import squared_spans
from .multipliers import solve_on_features
from .svm import is_short, solve_dual

#: Nanoseconds per kernel value beyond which features are worth their memory.
_DEAR = 10.0


@dataclass(frozen=True)
class Space:
    """The kernel on a problem's rows: a Gram matrix, explicit features, or both."""

    gram: Gram | None
    features: Features | None

    @classmethod
    def on_centres(cls, features: CentreFeatures, budget: float, reused: bool) -> Space:
        """Stream the features, unless holding them fits the budget and saves much time."""
        n, dim, features.budget = features.n, features.dim, budget
        short = is_short(n, dim)
        if 8 * n * dim > budget / 3 or not (short or features.evaluator.cost > _DEAR):
            return cls(None, features)
        held = MatrixFeatures(features.block(np.arange(n)), budget * 2 / 3)
        gram = open_gram(*bind(LinearKernel(), held.matrix), held.budget, reused) if short else None
        return cls(gram, held)

    def solve(
        self, problem: DualProblem, stopping: Stopping, start: DualSolution | None
    ) -> DualSolution:
        if self.gram is not None:
            return solve_dual(self.gram, problem, stopping, start, self.features)
        assert self.features is not None
        return solve_on_features(self.features, problem, stopping, start)

    def spans(self, solution: DualSolution, kappa: float) -> np.ndarray | None:
        if self.gram is not None:
            return squared_spans(self.gram, solution.problem, solution.coef, kappa)
        assert self.features is not None
        support, spans = np.flatnonzero(solution.coef), np.zeros(len(solution.coef))
        if not len(support):
            return spans
        if 16 * len(support) * self.features.dim > self.features.budget:
            return None
        gram = Gram(*bind(LinearKernel(), self.features.block(support)), self.features.budget / 2)
        found = squared_spans(gram, solution.problem.subset(support), solution.coef[support], kappa)
        if found is None:
            return None
        spans[support] = found
        return spans
