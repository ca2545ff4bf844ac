"""Novelty detection."""

from __future__ import annotations

from typing import Self

import numpy as np
from sklearn.base import OutlierMixin

from .._checks import check_nu
from .._problems.bases.choice import BasisSpec
from .._problems.losses.interface import Settings
from .._problems.losses.novelty import NoveltyProblem, NoveltySolution
from .._problems.rows.targets import Targets
from .._problems.rows.training import TrainingSet
from .._typing import ArrayLike, KernelFunction, MatrixLike
from ..kernels._base import Kernel
from .base import KernelMachine
from .storage import Fitted, SupportVectors


class KernelOneClassSVM(OutlierMixin, KernelMachine[NoveltySolution]):
    """Finds a region that holds most of the rows, and flags those outside it.

    It takes every argument of :class:`sklearn.svm.OneClassSVM`, and gives its answers, to
    within ``tol``.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]. At most about this share of the training rows falls outside, and at least this
        share are support vectors. Rows on the boundary are inliers.
    kernel, gamma, degree, coef0, shrinking, tol, max_iter, cache_size, n_jobs, verbose
        As in :class:`KernelSVC`. ``kernel="learned"`` needs targets, and is refused.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        ``decision_function(X) = score_samples(X) - offset_``.
    support_, support_vectors_, dual_coef_, intercept_, n_support_, n_iter_, fit_status_, shape_fit_
        As in ``OneClassSVM``.
    kernel_, coef_, n_features_in_, feature_names_in_
        As in :class:`KernelSVC`.

    See Also
    --------
    slt_estimators.svm.OneClassSVM : The same solver, with scikit-learn's defaults.

    Examples
    --------
    >>> from slt_estimators import KernelOneClassSVM
    >>> KernelOneClassSVM(gamma=0.1).fit([[0], [1], [2], [3], [4]]).predict([[2], [9]])
    array([ 1, -1])
    """

    _storage = SupportVectors

    def __init__(
        self,
        nu: float = 0.5,
        *,
        kernel: str | Kernel | KernelFunction = "rbf",
        gamma: str | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    nu: float

    def _check_parameters(self) -> None:
        check_nu(self.nu)
        super()._check_parameters()
        if self._kernel_argument().is_learned:
            raise ValueError(
                "kernel='learned' needs targets to learn from, and this machine has none. Use "
                "'rbf', or the kernel_ of a machine that had them."
            )

    def fit(
        self, X: MatrixLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the model. y is ignored, and an integer weight equals repeating the row."""
        return super().fit(X, y, sample_weight)  # type: ignore[arg-type]

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Targets:
        return Targets(np.empty((len(weight), 0)))

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> NoveltyProblem:
        return NoveltyProblem(spec, training, self.nu)

    def _settings(self) -> Settings:
        return Settings(1.0, None, None, self.tol, self.max_iter, shrinking=self.shrinking)

    def _store(self, solution: NoveltySolution, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        self.offset_ = -fitted.expansion.intercept

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return a value for each row that is negative outside the region."""
        return self._evaluate(self._queries(X))[:, 0]

    def score_samples(self, X: MatrixLike) -> np.ndarray:
        """Return `decision_function` without its offset. The lower, the more unusual a row is."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return 1 for each row inside the region, and -1 for each outside."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
