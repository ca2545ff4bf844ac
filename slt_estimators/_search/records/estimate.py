"""What a criterion is given, what it does, and what it returns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from ..._certificates.theorems import Terms
from ..._fences import Fences
from ..._meta.sample import Sample
from ..scoring.metric import Metric
from ..scoring.scorers import Scores
from .fit import Fit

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
    """What a criterion makes of one fit.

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


@dataclass(frozen=True)
class Criterion(ABC):
    """A way to rank.

    Attributes
    ----------
    name : str
        As in ``criterion=`` and ``cv_results_``.
    description : str
        For a reader who does not know the name.
    """

    name: str
    description: str

    #: Whether each candidate is fitted on every fold.
    uses_folds: ClassVar[bool] = False
    #: Whether it chooses on the certificate's rows, which then has to pay for every candidate.
    uses_held_out_rows: ClassVar[bool] = False
    #: Whether its risk comes from predictions for training rows, each made without that row.
    leaves_rows_out: ClassVar[bool] = False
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
    def scores_unseen_rows(self) -> bool:
        """Whether it only calls the scorer, and so serves any model."""
        return self.uses_folds or self.uses_held_out_rows

    def is_rate(self, classifier: bool) -> bool:
        """Whether its risk is a probability, which says nothing once it reaches 1."""
        return self.is_bound
