"""Support vector classification."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from .._certificates import theorems
from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import check_flag, check_option
from .._native.operands import PANEL
from .._problems.bases.choice import BasisSpec
from .._problems.functions.decisions import DecisionRule
from .._problems.functions.one_vs_one import Voting
from .._problems.functions.tournament import unbeaten_classes
from .._problems.losses.classification import ClassificationProblem, ClassificationSolution
from .._problems.losses.interface import drop_single
from .._problems.rows.targets import ClassWeight, Labels, Targets
from .._problems.rows.training import TrainingSet, row_blocks
from .._runtime import costs
from .._runtime.memory import budget_of
from .._runtime.threads import thread_pool
from .._typing import ArrayLike, KernelFunction, MatrixLike, Rows, Seed
from ..kernels._base import Kernel
from .classifier import KernelClassifier
from .docstrings import documented
from .penalised import Centers
from .spec import SVM_C, ZERO_ONE, DataShape, MachineSpec
from .storage import Fitted, SupportVectors, one_or_many


@documented
class KernelSVC(KernelClassifier[ClassificationSolution]):
    """Support vector classification: the loss is ``max(0, 1 - y f(x))``, one f for each class pair.

    It takes every argument of :class:`sklearn.svm.SVC`.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss, relative to ``norm(f)^2 / 2``. ``inf`` gives the hard margin.
    <kernel parameters>
    class_weight : dict or "balanced", optional
        Factors on C. ``"balanced"`` gives every class the same total weight. A class of zero
        weight stays in ``classes_`` and is never predicted.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        One score for each class, or one raw value for each pair.
    break_ties : bool, default=True
        If True, ``predict`` follows the ``"ovr"`` scores. False gives ``SVC``'s plain vote.
    probability : bool, default=False
        Calibrate on left-out margins. The ``"ovr"`` scores are then log-odds, or for more than two
        classes log-probabilities, so that ``predict`` agrees with ``predict_proba``. With
        ``class_weight`` they need not agree: see :ref:`probabilities`.
    shrinking : bool, default=True
        Whether to set aside rows that have settled. It changes the speed only.
    tol : float, default=1e-3
        The violation of the optimality conditions at which to stop, as in ``SVC``.
    max_iter : int, default=10_000_000
        The most solver steps for each class pair, or -1 for no limit.
    <run-time parameters>

    Attributes
    ----------
    classes_, class_weight_, n_support_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_SV,)
        Indices of the support vectors in the caller's rows, grouped by class. With ``n_centers``,
        of the centres.
    support_vectors_ : ndarray or sparse array of shape (n_SV, n_features)
    dual_coef_ : ndarray of shape (n_classes - 1, n_SV)
        In ``SVC``'s layout. With ``n_centers``, of shape (n_pairs, n_centers).
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
    margin_ : float or ndarray
        ``1 / rkhs_norm_``.
    dual_gap_ : float or ndarray
        The duality gap: ``objective_`` is at most this far above its minimum.
    training_error_ : float
        The weighted share of the training rows that ``predict`` gets wrong.
    probA_, probB_, fit_status_, shape_fit_
        As in ``SVC``.
    <common attributes>

    See Also
    --------
    slt_estimators.svm.SVC : The same solver, with scikit-learn's defaults.
    KernelLogisticRegression : A classifier whose loss gives probabilities.
    SRMSearchCV : Tunes C and gamma, with no grid.

    Examples
    --------
    >>> from slt_estimators import KernelSVC
    >>> KernelSVC().fit([[0, 0], [1, 0], [4, 4], [5, 4]], ["a", "a", "b", "b"]).predict([[4, 3]])
    array(['b'], dtype='<U1')
    """

    _storage = SupportVectors
    _penalty = SVM_C
    _trusts_learned_scale = True
    _bytes_per_pair = 4000
    _loss_scale = 0.35

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Kernel | KernelFunction = "rbf",
        gamma: str | ArrayLike = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Centers = "auto_if_learned",
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool | str = False,
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    decision_function_shape: str
    break_ties: bool

    def _check_parameters(self) -> None:
        check_option("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)
        super()._check_parameters()

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> ClassificationProblem:
        assert isinstance(targets, Labels)
        return ClassificationProblem(
            spec, training, targets, self._has_probabilities, self.break_ties
        )

    def _store(self, solution: ClassificationSolution, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        labels = solution.problem.labels[self.support_]
        self.n_support_ = np.bincount(labels, minlength=len(self.classes_)).astype(np.int32)
        self.n_iter_ = solution.n_iter
        with np.errstate(divide="ignore"):
            self.margin_ = one_or_many(1 / solution.objective.norm)
        voting = cast(Voting, fitted.rule)
        self.probA_, self.probB_ = voting.prob_a, voting.prob_b
        self.training_error_ = fitted.training_error

    def _spec(self) -> MachineSpec:
        return replace(
            self._usual_spec(ZERO_ONE),
            criteria=("vc",),
            bounds=theorems.OF_SVC,
            certified_type=KernelSVC,
            facts=self._facts,
        )

    def _suits_spans(self, shape: DataShape) -> bool:
        """Spans overstate the error at a large C, and a row has to survive all of its pairs."""
        # With a learned kernel only C is left to choose, and each fold would learn it again.
        is_worth_it = shape.n_classes == 2 or self._kernel_argument().is_learned
        return is_worth_it and super()._suits_spans(shape)

    def _facts(self) -> dict[str, Fact]:
        own = ("probability", "class_weight", "break_ties", "decision_function_shape")
        facts = dict.fromkeys(own, HARMLESS)
        if self._probabilities_decide and self.break_ties:
            reason = "probability=True moves the threshold that the bounds are about"
            facts["probability"] = Fact(Case.MOVED_THRESHOLD, reason)
        if not self.class_weight_.all():
            facts["class_weight"] = Fact(Case.IGNORED_CLASS, "a class has zero weight")
        elif self.class_weight == "balanced":
            reason = "class_weight='balanced' depends on all the rows"
            facts["class_weight"] = Fact(Case.NOT_REBUILT_BY_SUPPORT, reason)
        facts |= self._common_facts()
        if self.lam is not None and len(self.classes_) > 2:
            reason = "lam gives each class pair a C that depends on the other classes' rows"
            facts["lam"] = Fact(Case.NOT_REBUILT_BY_SUPPORT, reason)
        return facts

    def _rule(self) -> Voting:
        return Voting(self._live, self.break_ties, self.probA_, self.probB_)

    def _winners(self, queries: Rows, rule: DecisionRule) -> np.ndarray:
        k = len(self.classes_)
        if k < costs.TOURNAMENT_CLASSES or rule.is_calibrated or queries.shape[0] < PANEL:
            return super()._winners(queries, rule)
        budget = budget_of(self.cache_size)
        with thread_pool(self.n_jobs):
            winners = unbeaten_classes(self._functions(budget), k, queries, budget)
            unclear = np.flatnonzero(winners < 0)
            if len(unclear) == len(winners):
                return super()._winners(queries, rule)
            for part in row_blocks(queries, len(unclear)):
                winners[unclear[part]] = super()._winners(queries[unclear[part]], rule)
        return winners

    def _explained(self, shares: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_by_pair = self.decision_function_shape == "ovo"
        return (shares, f) if is_by_pair else super()._explained(shares, f)

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return the scores.

        Returns
        -------
        ndarray
            For two classes, of shape (n_samples,), positive for ``classes_[1]``. Otherwise of shape
            (n_samples, n_classes), or (n_samples, n_pairs) for ``"ovo"``, where a positive value
            favours the pair's first class.
        """
        if self.decision_function_shape == "ovo":
            return drop_single(self._evaluate(self._queries(X)))
        return super().decision_function(X)
