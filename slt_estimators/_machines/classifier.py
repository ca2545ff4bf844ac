"""What the classifiers share: class weights and probabilities."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from scipy.special import log_expit
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._checks import invalid_parameter
from .._problems.calibration import Calibration
from .._problems.class_weights import ClassWeight, check_class_weight
from .._typing import MatrixLike

#: ``"deprecated"`` is ``SVC``'s default from scikit-learn 1.9, and means False.
_NAMED_PROBABILITY = ("unweighted", "deprecated")


def _wants_probability(machine: KernelClassifierMixin) -> bool:
    if not machine._calibration():
        raise AttributeError("Probabilities are available only with probability=True.")
    return True


class KernelClassifierMixin(ClassifierMixin):
    class_weight: ClassWeight
    probability: bool | str
    #: Once fitted, marks the classes that had weight.
    _live: np.ndarray

    @abstractmethod
    def _log_scores(self, X: MatrixLike) -> np.ndarray | None:
        """Return log-odds for two classes, or log-probabilities; None without a calibration."""

    def _check_class_parameters(self) -> None:
        check_class_weight(self.class_weight)
        is_flag = isinstance(self.probability, bool | np.bool_)
        if not (is_flag or self.probability in _NAMED_PROBABILITY):
            raise invalid_parameter("probability", self.probability, "True, False or 'unweighted'")

    def _calibration(self) -> Calibration | None:
        if not self.probability or self.probability == "deprecated":
            return None
        return Calibration.UNWEIGHTED if self.probability == "unweighted" else Calibration.WEIGHTED

    @available_if(_wants_probability)
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        scores = self._log_scores(X)
        if scores is None:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return scores if scores.ndim == 2 else log_expit(np.column_stack([-scores, scores]))

    @available_if(_wants_probability)
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        probabilities = np.exp(self.predict_log_proba(X))
        return probabilities * self._live
