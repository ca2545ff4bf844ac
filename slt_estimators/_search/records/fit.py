"""A fitted candidate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator

from ..._certificates.theorems import Terms
from ..._lazy import cached_property
from ..._machines.scales import of_unlike_columns
from ..._meta.sample import Sample, as_columns
from ..._meta.wrappers import Layers, take_apart
from ..._problems.losses.interface import LeftOut, SupervisedSolution, drop_single
from ..scoring.scorers import Responses
from .candidate import Candidate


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
