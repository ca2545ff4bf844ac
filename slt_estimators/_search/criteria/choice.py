"""Which criteria apply to a search, and which of them ``"auto"`` takes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier, is_regressor

from ..._machines.spec import DataShape
from ..._pipelines.wrappers import learns_from_y
from ..._samples.sample import Sample, as_columns
from ..._samples.splits import CV
from ..candidates.structure import group_into_paths
from ..records import Candidate, Context, Criterion
from .capacity import is_known
from .criteria import CRITERIA, FOLDS, LEAVE_ONE_OUT, SPANS, VC, CallersCriterion


@dataclass(frozen=True)
class CriterionChoice:
    """What bears on the choice of a criterion."""

    candidates: list[Candidate]
    sample: Sample
    cv: CV
    context: Context

    def choose(self, criterion: Criterion | None) -> Criterion:
        """Return the criterion to use. One that does not apply is refused, naming those that do."""
        if criterion is None:
            return self._automatic()
        if isinstance(criterion, CallersCriterion):
            if self.context.metric.has_several:
                raise ValueError("A function as criterion gives one risk, so scoring must be one.")
        elif (obstacle := self._obstacle(criterion)) is not None:
            usable = [name for name, each in CRITERIA.items() if self._obstacle(each) is None]
            raise ValueError(
                f"criterion={criterion.name!r} does not apply: {obstacle}. Use one of "
                f"{', '.join(map(repr, usable))}."
            )
        return criterion

    def _automatic(self) -> Criterion:
        if self.cv is not None or self.sample.is_for_families:
            return FOLDS
        sample = self.sample
        is_labelled = is_classifier(self.context.metric.estimator) and sample.has_one_target
        n_classes = len(np.unique(as_columns(sample.y))) if is_labelled else 0
        shape = DataShape(sample.n, sample.n_features, n_classes)
        names = set()
        for candidate in self.candidates:
            spec = candidate.spec
            if (
                spec is None
                or spec.leave_one_out is None
                or not candidate.layers.predicts_as_solved
            ):
                return FOLDS
            if not spec.suits_leave_one_out(shape):
                return FOLDS
            names.add(spec.leave_one_out)
        if self._leave_one_out_obstacle() is not None:
            return FOLDS
        return LEAVE_ONE_OUT if names == {LEAVE_ONE_OUT.name} else SPANS

    def _obstacle(self, criterion: Criterion) -> str | None:
        """Return why a criterion does not apply, or None if it does."""
        if criterion.scores_unseen_rows:
            return None
        for candidate in self.candidates:
            if not self._has_formula(criterion, candidate):
                hint = " unless capacity= gives its VC dimension" if criterion == VC else ""
                return f"it has no formula for {type(candidate.layers.model).__name__}{hint}"
        if criterion.leaves_rows_out:
            return self._leave_one_out_obstacle()
        if not self.context.metric.is_plain or self.context.metric.has_several:
            return "it estimates an error rate or a squared error, not this scoring"
        return self._bound_obstacle(criterion) if criterion.is_bound else None

    def _has_formula(self, criterion: Criterion, candidate: Candidate) -> bool:
        if (spec := candidate.spec) is not None:
            return spec.offers(criterion.name)
        model = candidate.layers.model
        is_supervised = is_regressor(model) or (criterion == VC and is_classifier(model))
        has_capacity = self.context.capacity is not None or is_known(model)
        return criterion.takes_capacity and is_supervised and has_capacity

    def _bound_obstacle(self, criterion: Criterion) -> str | None:
        if self.sample.is_weighted:
            return "it is for unweighted rows"
        if any(each.layers.target_wrappers for each in self.candidates):
            return "its tolerance would not be in y's units"
        values: dict[str, set[str]] = {}
        for candidate in self.candidates:
            theorem = candidate.theorem(criterion.name)
            for parameter in theorem.loss_parameters if theorem else ():
                value = getattr(candidate.layers.model, parameter)
                values.setdefault(parameter, set()).add(str(value))
        varied = [parameter for parameter, seen in values.items() if len(seen) > 1]
        if varied and self.context.terms.tolerance is None:
            return f"each {varied[0]} is another loss, unless error_tolerance is given"
        return None

    def _scores_left_out_probabilities(self) -> bool:
        have_them = all(each.spec and each.spec.leaves_out_scores for each in self.candidates)
        return have_them and self.context.metric.reads_responses_only(self.sample)

    def _leave_one_out_obstacle(self) -> str | None:
        if self.sample.units.are_related or self.sample.units.obstacle:
            return "leaving out single rows ignores groups and time"
        if not (self.context.scores_predictions or self._scores_left_out_probabilities()):
            return (
                "it serves scores of predicted labels or values, not of rankings or probabilities"
            )
        firsts = (self.candidates[path[0]] for path in group_into_paths(self.candidates))
        by_steps = {repr(each.layers.steps): each for each in firsts}
        if any(learns_from_y(each.estimator, self.sample) for each in by_steps.values()):
            return "a pipeline step has learnt from every row's y"
        return None
