"""What the stages of a search hand to each other.

A `Candidate` is one choice of parameters. Fitting it gives a `Fit`, of which a `Criterion` makes an
`Estimate` of the risk. The candidate's `Outcome` holds one estimate for each fold.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from .._certificates.theorems import Terms, Theorem
from .._conformal.scores import Predicted
from .._fences import Fences
from .._jobs import Failure
from .._lazy import cached_property
from .._machines.scales import of_unlike_columns
from .._machines.spec import MachineSpec
from .._pipelines.wrappers import Layers, configure, take_apart
from .._problems.losses.interface import LeftOut, SupervisedSolution, drop_single
from .._samples.sample import Sample, as_columns
from .scoring import Metric, Responses, Scores


@dataclass(frozen=True)
class Candidate:
    """Parameters, the unfitted estimator that has them, and one over their prior weight.

    In a search of a list of estimators, ``family`` is the place of the one that it came from.
    """

    params: dict[str, object]
    estimator: BaseEstimator
    union_bound_factor: float
    family: int | None = None

    @classmethod
    def of(
        cls, estimator: BaseEstimator, params: dict[str, object], union_bound_factor: float
    ) -> Candidate:
        return cls(params, configure(estimator, params), union_bound_factor)

    @property
    def shown_params(self) -> dict[str, object]:
        """As ``cv_results_`` and ``best_params_`` have them."""
        return self.params if self.family is None else {"estimator": self.estimator, **self.params}

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)

    @property
    def spec(self) -> MachineSpec | None:
        machine = self.layers.machine
        return None if machine is None else machine.spec

    def theorem(self, name: str) -> Theorem | None:
        return None if self.spec is None else self.spec.theorem(name)


@dataclass(frozen=True)
class Fit:
    """A fitted candidate.

    Attributes
    ----------
    sample : Sample
        What it was fitted on.
    seconds : float
    build : callable
        Returns the fitted estimator. Most criteria read only the solution, and so never call it.
    solution : Solution or None
        That of its machine, if it ends in one.
    target_wrappers : list of TransformedTargetRegressor
        Those around that machine, fitted.
    data_warnings : sequence of Warning
        Those from reading its rows.
    first_copy : ndarray of shape (n,) or None
        Each row's first copy, if the solution has all the copies' weight on that one.
    miscoded : ndarray of shape (n,) or None
        As in `FitData`.
    is_weighted : bool
        Whether weights other than 1 reached its machine.
    """

    candidate: Candidate
    sample: Sample
    seconds: float
    build: Callable[[], BaseEstimator]
    solution: SupervisedSolution | None = None
    target_wrappers: Sequence[BaseEstimator] = ()
    data_warnings: Sequence[Warning] = ()
    first_copy: np.ndarray | None = None
    miscoded: np.ndarray | None = None
    is_weighted: bool = False

    @cached_property
    def estimator(self) -> BaseEstimator:
        return self.build()

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)

    @cached_property
    def n_distinct(self) -> int:
        """The rows that a theorem counts. Copies count once."""
        rows = self.sample.units.distinct_rows()
        return self.sample.n if rows is None else len(rows)

    def terms(self, terms: Terms) -> Terms:
        """Return the terms of a bound from this fit's training rows."""
        terms = terms.split(self.candidate.union_bound_factor)
        return replace(terms, distinct_rows=self.sample.units.distinct_rows())

    def warnings(self) -> list[Warning]:
        machine = self.layers.model
        if self.solution is None:
            return list(self.data_warnings)
        training = self.solution.problem.training
        found = [*self.data_warnings, *self.solution.warnings(type(machine).__name__)]
        return found + of_unlike_columns(machine.kernel_, training)

    def _for_every_copy(self, values: np.ndarray) -> np.ndarray:
        return values if self.first_copy is None else values[self.first_copy]

    def _in_callers_terms(self, predictions: np.ndarray) -> np.ndarray:
        """Undo the transformers of y, and the merging of copies."""
        if self.solution is not None and self.miscoded is not None and self.miscoded.any():
            rows = np.flatnonzero(self.miscoded)  # as rows without weight, they got their own y
            predictions = predictions.copy()
            predictions[rows] = self.solution.predictions_at(rows)
        for wrapper in reversed(self.target_wrappers):
            columns = wrapper.transformer_.inverse_transform(as_columns(predictions))
            predictions = drop_single(np.asarray(columns))
        return self._for_every_copy(predictions)

    @cached_property
    def training_predictions(self) -> np.ndarray:
        solution = self.solution
        has_same_rows = solution is not None and solution.problem.training.n == self.sample.n
        if solution is not None and has_same_rows and self.candidate.layers.predicts_as_solved:
            return self._in_callers_terms(solution.predictions())
        return self.estimator.predict(self.sample.X)

    def training_responses(self) -> Responses | None:
        """Return ``decision_function`` on the training rows too, if the solution knows it."""
        solution = self.solution
        layers = self.candidate.layers
        if solution is None or layers.prefix or not layers.predicts_as_solved:
            return None
        if (scores := solution.probability_scores()) is not None:
            return Responses(self.training_predictions, self._for_every_copy(scores), True)
        decisions = solution.decision_values() if self.first_copy is None else None
        return None if decisions is None else Responses(self.training_predictions, decisions)

    def leave_one_out(self) -> LeftOut:
        assert self.solution is not None
        found = self.solution.leave_one_out()
        margins, scores, own = (
            None if each is None else self._for_every_copy(each)
            for each in (found.margins, found.scores, found.own_scores)
        )
        return LeftOut(
            self._in_callers_terms(found.predictions), margins, found.by_folds, scores, own
        )


#: A name, or a function ``(fitted, X, y) -> risk``.
CriterionArgument = str | Callable[..., float]


@dataclass(frozen=True)
class Context:
    """What a criterion needs beside the fit.

    Attributes
    ----------
    capacity : callable or None
        The caller's.
    scores_predictions : bool
        Whether the scorers need nothing but predicted labels or values.
    wants_training_scores : bool
    wants_predictions : bool
        Whether an estimate is to bring those for the rows that were left out.
    wants_responses : bool
        Whether it is also to bring what a blend would mix.
    classes : ndarray or None
        In a search of a list of classifiers, those of all the training rows.
    ranks_by_rows : bool
        Whether a risk on unseen rows comes from each row's loss, and not from the score alone.
    fences : Fences or None
        Those of y, if it has outliers that are not to decide the ranking.
    """

    metric: Metric
    terms: Terms
    capacity: Callable[[BaseEstimator], float] | None
    scores_predictions: bool
    wants_training_scores: bool = False
    wants_predictions: bool = False
    wants_responses: bool = False
    classes: np.ndarray | None = None
    ranks_by_rows: bool = False
    fences: Fences | None = None


@dataclass(frozen=True)
class Estimate:
    """What a criterion makes of one fit, on all the training rows or on one fold.

    Attributes
    ----------
    risk : float
        What is minimised. It may be smoothed, or proofed against outliers, where a score is not.
    scores, training_scores : dict
    standard_error : float
        That of the main score, where it is a mean over rows that were left out singly.
    batch_risks : ndarray or None
        Terms of the risk, one for each batch of rows, by which two candidates are compared.
    error_rate : float
        What the risk smooths, if it does.
    by_folds : bool
        Whether folds stood in for the criterion.
    predictions : ndarray or None
        For the rows that were left out, if they are known. See `Predicted`.
    responses : ndarray or None
        For the same rows: a regressor's predictions, or a probability for each class.
    rows : ndarray or None
        Which training rows those are, once the search has kept some of them.
    amplitude : float
        The most that a machine's f can stray from its intercept at a typical row.
    is_late : bool
        Whether the time ran out before the fit could be made.
    """

    risk: float
    scores: Scores
    empirical_risk: float = math.nan
    capacity: float = math.nan
    training_scores: Scores = field(default_factory=dict)
    standard_error: float = 0.0
    batch_risks: np.ndarray | None = None
    error_rate: float = 0.0
    by_folds: bool = False
    predictions: np.ndarray | None = None
    responses: np.ndarray | None = None
    rows: np.ndarray | None = None
    fit_seconds: float = 0.0
    score_seconds: float = 0.0
    converged: bool = True
    amplitude: float = math.nan
    failure: Failure | None = None
    is_late: bool = False


@dataclass(frozen=True)
class Criterion(ABC):
    """A way to rank.

    Attributes
    ----------
    name : str
        As in ``criterion=`` and ``cv_results_``.
    description : str
        For a reader who does not know the name.
    uses_folds : bool
        Whether each candidate is fitted on every fold.
    uses_held_out_rows : bool
        Whether it chooses on the certificate's rows, which then has to pay for every candidate.
    """

    name: str
    description: str
    uses_folds: bool = field(default=False, kw_only=True)
    uses_held_out_rows: bool = field(default=False, kw_only=True)

    #: Whether it asks each solution for its left-out values or its degrees of freedom.
    reads_leave_one_out: ClassVar[bool] = False
    #: Whether it is a theorem about a machine's training rows.
    is_bound: ClassVar[bool] = False
    #: Whether ``capacity=`` can stand in for a formula, so that it ranks any model.
    takes_capacity: ClassVar[bool] = False

    @abstractmethod
    def estimate(self, fit: Fit, context: Context, test: Sample | None) -> Estimate:
        """``test`` has the rows of the fold, or those held out, if there are any."""

    @property
    def argument(self) -> CriterionArgument:
        """The value of ``criterion_``."""
        return self.name

    @property
    def leaves_rows_out(self) -> bool:
        """Whether its risk comes from predictions for training rows, each made without that row."""
        return self.uses_folds

    @property
    def scores_unseen_rows(self) -> bool:
        """Whether it only calls the scorer, and so serves any model."""
        return self.uses_folds or self.uses_held_out_rows

    def is_rate(self, classifier: bool) -> bool:
        """Whether its risk is a probability, which says nothing once it reaches 1."""
        return self.is_bound


@dataclass(frozen=True)
class Outcome:
    """A candidate's estimates under one criterion. If there are finalists, one of them wins."""

    candidate: Candidate
    criterion: Criterion
    estimates: list[Estimate]
    is_finalist: bool = False

    def mean(self, of: Callable[[Estimate], float]) -> float:
        return sum(map(of, self.estimates)) / len(self.estimates)

    @property
    def risk(self) -> float:
        return self.mean(lambda each: each.risk)

    @property
    def left_out(self) -> list[Predicted]:
        """The predictions for rows that were left out, from which intervals and sets are made."""
        return [
            Predicted(each.rows, each.predictions)
            for each in self.estimates
            if each.rows is not None and each.predictions is not None
        ]

    @property
    def failures(self) -> list[Failure]:
        return [each.failure for each in self.estimates if each.failure is not None]

    @property
    def has_failed(self) -> bool:
        """Whether it could not be fitted on any fold."""
        return len(self.failures) == len(self.estimates)

    @property
    def batch_risks(self) -> np.ndarray | None:
        """The terms of the risk, over the batches of every fold."""
        found = [each.batch_risks for each in self.estimates if each.batch_risks is not None]
        return np.concatenate(found) / len(found) if len(found) == len(self.estimates) else None


def comparable_risks(outcomes: list[Outcome]) -> np.ndarray:
    """Return the risks, rounded so that sums in another order still tie."""
    return np.array([float(f"{outcome.risk:.12g}") for outcome in outcomes])
