"""What the classifiers share: class weights and probabilities."""

from __future__ import annotations

from abc import abstractmethod
from typing import TypeVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._checks import invalid_parameter
from .._problems.functions.calibration import Calibration
from .._problems.functions.decisions import DecisionRule, log_probabilities
from .._problems.losses.interface import SupervisedSolution
from .._problems.rows.targets import ClassWeight, Labels, check_class_weight
from .._runtime.memory import require_result
from .._typing import ArrayLike, MatrixLike
from .inputs import check_labels, warn_of_quantity
from .penalised import PenalisedMachine

#: ``"deprecated"`` is ``SVC``'s default from scikit-learn 1.9, and means False.
_NAMED_PROBABILITY = ("unweighted", "deprecated")
#: A fit holds about ten arrays of one number for each row and class.
_BYTES_PER_ENTRY = 80


def _wants_probability(machine: KernelClassifier) -> bool:
    if not machine._has_probabilities():
        raise AttributeError("Probabilities are available only with probability=True.")
    return True


Solved = TypeVar("Solved", bound=SupervisedSolution)


class KernelClassifier(ClassifierMixin, PenalisedMachine[Solved]):
    """A classifier writes `_rule`, beside what every machine does."""

    class_weight: ClassWeight
    classes_: np.ndarray
    #: What a fit holds for each pair of classes.
    _bytes_per_pair = 0
    #: Once fitted, marks the classes that had weight.
    _live: np.ndarray

    @abstractmethod
    def _rule(self) -> DecisionRule:
        """Return the rule that the fitted attributes hold."""

    def _has_probabilities(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        check_class_weight(self.class_weight)
        super()._check_parameters()

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Labels:
        classes, labels = check_labels(self, y, len(weight))
        k = len(classes)
        warn_of_quantity(k, len(weight))
        n_bytes = _BYTES_PER_ENTRY * k * len(weight) + self._bytes_per_pair * (k * (k - 1) // 2)
        require_result(n_bytes, f"{k:,} classes", "If y is a quantity, use a regressor.")
        return Labels.of(classes, labels, weight, self.class_weight)

    def _scores(self, X: MatrixLike) -> np.ndarray:
        queries = self._queries(X)
        rule = self._rule()
        return self._evaluate(queries, lambda f, _: rule.scores(f), rule.width)

    def _explained(self, shares: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rule = self._rule()
        return rule.linear_part(shares), rule.scores(f)

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        return self._scores(X)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the class of each row."""
        queries = self._queries(X)
        rule = self._rule()
        chosen = self._evaluate(queries, lambda f, _: rule.winners(f), rule.width, rule.screen)
        return self.classes_[chosen]

    @available_if(_wants_probability)
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        scores = self._scores(X)
        if not self._rule().is_calibrated:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return log_probabilities(scores)

    @available_if(_wants_probability)
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        probabilities = np.exp(self.predict_log_proba(X))
        return probabilities * self._live


class CalibratedOnRequest(KernelClassifier[Solved]):
    """A classifier whose loss gives no probabilities, so that they are fitted afterwards."""

    probability: bool | str

    def _has_probabilities(self) -> bool:
        return self._calibration() is not None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_flag = isinstance(self.probability, bool | np.bool_)
        if not (is_flag or self.probability in _NAMED_PROBABILITY):
            raise invalid_parameter("probability", self.probability, "True, False or 'unweighted'")

    def _calibration(self) -> Calibration | None:
        if not self.probability or self.probability == "deprecated":
            return None
        return Calibration.UNWEIGHTED if self.probability == "unweighted" else Calibration.WEIGHTED
