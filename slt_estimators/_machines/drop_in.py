"""What makes one of our machines behave as scikit-learn's class of the same kind does."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from .._learning.learner import Learner
from .._problems.bases.choice import named_gamma
from .._problems.losses.interface import Problem, Solved
from .._typing import Rows, Seed
from ..kernels._registry import takes_gamma
from .base import FitData, KernelMachine
from .penalised import Centers
from .storage import Fitted


class DropIn(KernelMachine[Solved]):
    """It comes before a machine among a class's bases.

    The parameters that scikit-learn's classes lack have their usual values here.
    """

    lam: float | None = None
    max_norm: float | None = None
    fit_intercept = True
    n_centers: Centers = None
    n_jobs: int | None = None
    random_state: Seed = None

    def _answer_white_noise(self) -> None:
        warnings.warn(
            "The kernel's WhiteKernel is ignored, as it is in scikit-learn. For ridge regression, "
            "add its noise_level to alpha.",
            stacklevel=5,
        )

    def _problem_with_folds(self, data: FitData, learner: Learner) -> Problem[Solved]:
        """``gamma="scale"`` counts every row once, whatever its weight."""
        spec, n = data.spec, data.training.n
        if takes_gamma(spec.kernel) and str(spec.gamma) == "scale":
            gamma = named_gamma("scale", data.training, np.arange(n), np.ones(n))
            data = replace(data, spec=replace(spec, gamma=gamma))
        return super()._problem_with_folds(data, learner)


def _as_sparse(matrix: Rows) -> sp.csr_array:
    """Return the kind of sparse matrix that scikit-learn is configured to return."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if wants_array else sp.csr_matrix)(matrix)


class DropInSVM(DropIn[Solved]):
    """After a fit on sparse rows, its coefficients are sparse too."""

    def _store(self, solution: Solved, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        if sp.issparse(self.support_vectors_):
            self.support_vectors_ = _as_sparse(self.support_vectors_)
            self.dual_coef_ = _as_sparse(self.dual_coef_)

    @property
    def coef_(self) -> np.ndarray:
        """The features' weights, which cannot be changed. Linear kernel only."""
        weights = super().coef_
        weights.flags.writeable = False
        if sp.issparse(self.dual_coef_):
            weights = _as_sparse(weights)
            weights.data.flags.writeable = False
        return weights
