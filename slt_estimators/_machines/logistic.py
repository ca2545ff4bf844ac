"""Kernel logistic regression."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._problems.bases.choice import BasisSpec
from .._problems.functions.decisions import log_probabilities
from .._problems.losses.logistic import LogisticProblem, LogisticSolution
from .._problems.rows.targets import ClassWeight, Labels, Targets
from .._problems.rows.training import TrainingSet
from .._runtime.memory import TooLargeError
from .._typing import ArrayLike, KernelFunction, Seed
from ..kernels._base import Kernel
from .classifier import KernelClassifier
from .constraints import MonotonicCst
from .docstrings import documented
from .penalised import Centers
from .spec import SMOOTH_C, MachineSpec
from .storage import EveryRow

#: More classes than this are refused. Each has a function over every row, and a factor of its own
#: in each Newton step, so 1,000 classes on a few thousand rows already take about a minute.
_MOST_CLASSES = 1000


@documented
class KernelLogisticRegression(KernelClassifier[LogisticSolution]):
    """Predicts probabilities: the loss is the log loss of a sigmoid, or for more classes a softmax.

    With ``kernel="linear"`` it is :class:`sklearn.linear_model.LogisticRegression`. With
    ``kernel="learned"`` it takes a raw table, and needs no search. On up to 3,000 rows, or fewer
    with more classes, its log odds are then f times a factor that leave-one-out chooses.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss, relative to ``norm(f)^2 / 2``.
    <kernel parameters>
    monotonic_cst : array-like or dict, optional
        For two classes: 1 for each column in which the probability of ``classes_[1]`` may only
        rise, -1 where it may only fall, and 0 for a free one. A dict names the constrained columns.
        See :doc:`/monotone`.
    class_weight : dict or "balanced", optional
        Factors on the rows' losses, which the probabilities then reflect. A class of zero weight is
        never predicted.
    tol : float, default=1e-3
        Newton's method stops once a step moves f by no more than this at any training row.
    max_iter : int, default=100
        The most Newton steps. -1 allows 1000, and lifts the limit of 1,000 classes.
    <run-time parameters>

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
    X_fit_, dual_coef_, intercept_, support_
        As in :class:`RegularizationNetworkRegressor`, with an output for each class. Two classes
        have one, the log-odds of ``classes_[1]``.
    n_iter_ : int
        The Newton steps.
    <common attributes>

    See Also
    --------
    KernelSVC : A faster classifier, which keeps only some of the rows.
    CertifiedThresholdClassifier : Promises a recall or a precision.

    Examples
    --------
    >>> from slt_estimators import KernelLogisticRegression
    >>> model = KernelLogisticRegression(10).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[4.5]]).round(1)
    array([[0.1, 0.9]])
    """

    _storage = EveryRow
    _penalty = SMOOTH_C
    _trusts_learned_scale = True
    _stores_features = True
    _arrays_per_class = 24
    #: Its loss gives probabilities, so this is no parameter.
    probability = True

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str | Kernel | KernelFunction = "rbf",
        gamma: str | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Centers = "auto_if_learned",
        monotonic_cst: MonotonicCst = None,
        class_weight: ClassWeight = None,
        tol: float = 1e-3,
        max_iter: int = 100,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Labels:
        labels = super()._read_targets(y, weight)
        if len(labels.classes) > _MOST_CLASSES and self.max_iter != -1:
            raise TooLargeError(
                f"y has {len(labels.classes):,} classes, and the limit is {_MOST_CLASSES:,}. If y "
                "is a quantity, use a regressor. If not, use RegularizationNetworkClassifier, or "
                "pass max_iter=-1 to lift the limit."
            )
        return labels

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> LogisticProblem:
        assert isinstance(targets, Labels)
        may_temper = self._kernel_argument().reads_tables and not targets.is_shrunk
        return LogisticProblem(spec, training, targets, may_temper)

    def _losses_at(
        self, solution: LogisticSolution, targets: Targets, rows: np.ndarray
    ) -> np.ndarray:
        """The log loss. A C below 1 stands for a shrunk kernel, whose fit is not tempered."""
        link = solution.calibrate() if solution.C >= 1 else solution.plain_link
        logs = log_probabilities(link.scores(solution.outputs_at(rows)))
        is_known = link.is_live[targets.y[rows]]  # no factor helps a class that the fold lacks
        return -logs[np.arange(len(rows)), targets.y[rows]] * is_known

    def _spec(self) -> MachineSpec:
        return replace(self._spec_with_vc_bound(KernelLogisticRegression), leaves_out_scores=True)
