"""What the classifiers share: class weights and probabilities."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._certificates.premises import HARMLESS
from .._checks import invalid_parameter
from .._problems.functions.decisions import DecisionRule, Link, log_probabilities
from .._problems.losses.classification import ClassificationSolution
from .._problems.losses.logistic import LogisticSolution
from .._problems.losses.one_vs_rest import OneVsRestSolution
from .._problems.rows.targets import ClassWeight, Labels, Targets, check_class_weight
from .._runtime.memory import require_result
from .._typing import ArrayLike, MatrixLike, Rows
from ..kernels._inner_product import LinearKernel, PolynomialKernel
from .inputs import check_labels, read_y
from .penalised import PenalisedMachine
from .spec import ZERO_ONE, MachineSpec
from .storage import Fitted


def _wants_probability(machine: KernelClassifier) -> bool:
    if not machine._has_probabilities:
        raise AttributeError("Probabilities are available only with probability=True.")
    return True


Solved = TypeVar("Solved", bound=ClassificationSolution | OneVsRestSolution | LogisticSolution)


class KernelClassifier(ClassifierMixin, PenalisedMachine[Solved]):
    """A machine whose outputs decide among classes."""

    class_weight: ClassWeight
    probability: bool | str
    #: A fit holds about this many arrays that have a number for each row and class.
    _arrays_per_class = 10
    #: What a fit holds for each pair of classes.
    _bytes_per_pair = 0
    # With a `Link` as the rule, its attributes.
    _slope: float | None
    _offsets: np.ndarray | None
    _private_state = (
        *PenalisedMachine._private_state,
        "_live",
        "_slope",
        "_offsets",
        "_probabilities_decide",
    )

    def _spec_with_vc_bound(self, machine: type) -> MachineSpec:
        """The VC bound covers any linear or polynomial rule, whichever loss has chosen it."""
        spec = self._usual_spec(ZERO_ONE)
        if self._kernel_argument().kind not in (LinearKernel, PolynomialKernel):
            return spec
        own = dict.fromkeys(("class_weight", "probability"), HARMLESS)
        return replace(spec, certified_type=machine, facts=lambda: own | self._common_facts())

    def _store(self, solution: Solved, fitted: Fitted) -> None:
        super()._store(solution, fitted)
        targets = solution.problem.targets
        self.classes_ = targets.classes
        self.class_weight_ = targets.class_weight
        self._live = targets.is_live
        self._probabilities_decide = solution.problem.probabilities_decide
        if isinstance(fitted.rule, Link):
            self._slope, self._offsets = fitted.rule.slope, fitted.rule.offsets

    def _rule(self) -> DecisionRule:
        """Return the rule that the fitted attributes hold."""
        return Link(self._live, self._slope, self._offsets)

    def _deciding_rule(self) -> DecisionRule:
        """Return the rule of `predict` and `decision_function`."""
        return self._rule() if self._probabilities_decide else self._rule().uncalibrated()

    @property
    def _has_probabilities(self) -> bool:
        """``"deprecated"`` is ``SVC``'s default from scikit-learn 1.9, and means False."""
        return bool(self.probability) and self.probability != "deprecated"

    def _check_parameters(self) -> None:
        check_class_weight(self.class_weight)
        super()._check_parameters()
        is_flag = isinstance(self.probability, bool | np.bool_)
        if not (is_flag or self.probability == "deprecated"):
            raise invalid_parameter("probability", self.probability, "True or False")

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Labels:
        classes, labels = check_labels(self, y, len(weight))
        k = len(classes)
        n_bytes = 8 * self._arrays_per_class * k * len(weight) + self._bytes_per_pair * (
            k * (k - 1) // 2
        )
        require_result(n_bytes, f"{k:,} classes", "If y is a quantity, use a regressor.")
        return Labels.of(classes, labels, weight, self.class_weight)

    def _target_scale(self, targets: Targets, weight: np.ndarray) -> float:
        return 1.0

    def _scores(self, queries: Rows, rule: DecisionRule) -> np.ndarray:
        return self._evaluate(queries, lambda f, _: rule.scores(f), rule.width)

    def _explained(self, shares: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rule = self._deciding_rule()
        return rule.linear_part(shares), rule.scores(f)

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        return self._scores(self._queries(X), self._deciding_rule())

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the class of each row."""
        queries = self._queries(X)
        return self.classes_[self._winners(queries, self._deciding_rule())]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy."""
        return super().score(X, read_y(y), sample_weight)

    def _winners(self, queries: Rows, rule: DecisionRule) -> np.ndarray:
        return self._evaluate(queries, lambda f, _: rule.winners(f), rule.width, rule.screen)

    @available_if(_wants_probability)
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        scores = self._scores(self._queries(X), self._rule())
        if not self._rule().is_calibrated:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return log_probabilities(scores)

    @available_if(_wants_probability)
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        probabilities = np.exp(self.predict_log_proba(X))
        return probabilities * self._live
