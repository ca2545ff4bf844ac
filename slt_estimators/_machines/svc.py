"""Support vector classification."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import log_expit
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._checks import check_flag, check_option, refuse
from . import duels
from .base import documented
from .inputs import check_labels
from .prediction import Dot
from .svc_task import SVCTask
from .svm import SupportVectorMachine


def _wants_probability(machine: KernelSVC) -> bool:
    if not machine.probability:
        raise AttributeError("Probabilities are available only with probability=True.")
    return True


@documented
class KernelSVC(ClassifierMixin, SupportVectorMachine):
    """Support vector classification: the loss is ``max(0, 1 - y f(x))``, one f for each class pair.

    It takes every argument of :class:`sklearn.svm.SVC`.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss beside ``norm(f)^2 / 2``.
    class_weight : dict or "balanced", optional
        Factors on C. ``"balanced"`` gives every class the same total weight. A class of zero
        weight stays in ``classes_`` and is never predicted.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        One score for each class, or one raw value for each pair.
    break_ties : bool, default=True
        If True, ``predict`` follows the ``"ovr"`` scores. False gives ``SVC``'s plain vote.
    probability : bool, default=False
        Calibrate on left-out margins. The ``"ovr"`` scores are then log-odds, or for more than two
        classes log-probabilities, so that ``predict`` agrees with ``predict_proba``.
    shrinking : bool, default=True
        Whether to set aside rows that have settled. It changes the speed only.
    tol : float, default=1e-3
        The gap in the optimality conditions at which to stop, as in ``SVC``.
    max_iter : int, default=10_000_000
        The most solver steps for each class pair, or -1 for no limit.
    warm_start : bool, default=False
        Whether an exact fit on the same rows starts from the last one.
    <common parameters>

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

    Examples
    --------
    >>> from slt_estimators import KernelSVC
    >>> KernelSVC().fit([[0, 0], [1, 0], [4, 4], [5, 4]], ["a", "a", "b", "b"]).predict([[4, 3]])
    array(['b'], dtype='<U1')
    """

    _private_state = (*SupportVectorMachine._private_state, "_live")

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        gamma: Any = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Any = None,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool = False,
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: bool
    classes_: np.ndarray
    n_support_: np.ndarray
    probA_: np.ndarray
    probB_: np.ndarray
    _live: np.ndarray

    def _check_parameters(self) -> None:
        weights = self.class_weight
        if not (weights is None or isinstance(weights, Mapping) or str(weights) == "balanced"):
            raise refuse("class_weight", weights, "None, 'balanced' or a dict from class to weight")
        check_option("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)
        check_flag("probability", self.probability)
        super()._check_parameters()

    def _make_task(self, X: Any, y: Any, sample_weight: Any) -> SVCTask:
        return SVCTask(self, X, *check_labels(self, y, X.shape[0]), sample_weight)

    def _segments(self) -> list[slice]:
        ends = self.n_support_.cumsum().tolist()
        return [slice(start, stop) for start, stop in zip([0, *ends], ends, strict=False)]

    def _expansion(self) -> np.ndarray:
        if len(self.dual_coef_) == len(self.intercept_):
            return self.dual_coef_.T
        full, segments = np.zeros((len(self.support_), len(self.intercept_))), self._segments()
        for column, p, q in zip(full.T, *duels.pairs(len(self.classes_)), strict=True):
            column[segments[p]] = self.dual_coef_[q - 1, segments[p]]
            column[segments[q]] = self.dual_coef_[p, segments[q]]
        return full

    def _combiner(self) -> Callable[[Dot], np.ndarray]:
        """Each support vector serves k - 1 pairs, so the classes are multiplied out one by one."""
        if len(self.dual_coef_) == len(self.intercept_):
            return super()._combiner()
        k, coef, segments = len(self.classes_), self.dual_coef_.T, self._segments()
        p, q = duels.pairs(k)

        def combine(dot: Dot) -> np.ndarray:
            sums = np.concatenate([dot(part, coef[part]) for part in segments], axis=1)
            return sums.take(p * (k - 1) + q - 1, axis=1) + sums.take(q * (k - 1) + p, axis=1)

        return combine

    def _scores(self, f: np.ndarray) -> np.ndarray:
        """The ``"ovr"`` scores for the pairs' values."""
        k = len(self.classes_)
        if k == 2:
            return self.probB_ - self.probA_ * f[:, 0] if self.probA_.size else f[:, 0]
        if self.probA_.size:
            return duels.log_probabilities(
                duels.tabulate(-self.probA_ * f - self.probB_, k), self._live
            )
        return duels.scores(duels.tabulate(f, k))

    def _choose(self, f: np.ndarray) -> np.ndarray:
        """The position of the predicted class, for the pairs' values."""
        k = len(self.classes_)
        if k == 2:
            return ((self._scores(f) if self.break_ties else f[:, 0]) > 0).astype(np.intp)
        return (self._scores(f) if self.break_ties else duels.votes(duels.tabulate(f, k))).argmax(
            axis=1
        )

    def _decide(self, X: Any, rule: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        X = self._queries(X)
        return self._evaluate(X, lambda f, _: rule(f), 4 * len(self.classes_) ** 2)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores.

        Returns
        -------
        ndarray
            For two classes, of shape (n_samples,), positive for ``classes_[1]``. Otherwise of shape
            (n_samples, n_classes), or (n_samples, n_pairs) for ``"ovo"``, where a positive value
            favours the pair's first class.
        """
        if self.decision_function_shape == "ovo":
            return self._decide(X, lambda f: f[:, 0] if f.shape[1] == 1 else f)
        return self._decide(X, self._scores)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row."""
        chosen = self._decide(X, self._choose)
        return self.classes_[chosen]

    @available_if(_wants_probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        scores = self._decide(X, self._scores)
        if not self.probA_.size:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return scores if scores.ndim == 2 else log_expit(np.column_stack([-scores, scores]))

    @available_if(_wants_probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, of shape (n_samples, n_classes)."""
        probabilities = np.exp(self.predict_log_proba(X))
        return probabilities * self._live
