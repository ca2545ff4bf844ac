"""How candidates are ranked on one sample of rows.

A search that ranks on several samples makes a plan for each, since the criterion that it can afford
depends on the number of rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from .._certificates.theorems import Terms
from .._conformal.scores import can_keep_predictions
from .._fences import Fences
from .._guesses.rows import RowGuesses
from .._machines.spec import SQUARED, DataShape
from .._meta.holdout import HoldOut
from .._pipelines.wrappers import learns_from_y
from .._samples.sample import Sample, Split, as_columns
from .._samples.splits import CV, N_FOLDS, folds_for_classes
from .candidates.structure import Structure, group_into_paths
from .criteria.capacity import is_known
from .criteria.criteria import (
    CRITERIA,
    FOLDS,
    LEAVE_ONE_OUT,
    SPANS,
    VC,
    CallersCriterion,
    criterion_for,
)
from .parameters import Options
from .records import Candidate, Context, Criterion
from .scoring import Metric, Scorers, numeric_targets, scoring_for

#: Families are compared on about this many rows that none of them saw. A few models that differ
#: widely need fewer rows than fine tuning does, and each fold fits every family again.
_ROWS_TO_COMPARE = 1500


@dataclass(frozen=True)
class Plan:
    """What fitting and ranking read.

    Attributes
    ----------
    may_turn_to_folds : bool
        Whether folds replace the criterion, if no candidate turns out to have spans.
    keeps_partial : bool
        Whether the candidates so far stand when time is up. The likeliest are then tried first.
    checks_finalists : bool
        Whether folds check the best candidates that spans found.
    prefers_simpler : bool
        Whether a much simpler candidate wins if it is nearly as good.
    """

    options: Options
    holdout: HoldOut
    context: Context
    structure: Structure
    criterion: Criterion
    may_turn_to_folds: bool
    keeps_partial: bool
    checks_finalists: bool = False
    prefers_simpler: bool = False

    def make_folds(self) -> list[Split]:
        holdout, cv = self.holdout, self.options.cv
        classifier = is_classifier(self.context.metric.estimator)
        if not self.context.ranks_by_rows:  # the caller has said how to rank
            return holdout.folds(cv, classifier)
        if holdout.training.is_for_families and cv is None:
            return _folds_for_families(holdout, classifier)
        has_own_structure = classifier and self.structure.is_automatic
        n_folds = folds_for_classes(holdout.training) if has_own_structure else N_FOLDS
        return holdout.folds(cv, classifier, shuffles=not classifier, most=n_folds)


def make_plan(
    options: Options, estimator: BaseEstimator, holdout: HoldOut, keeps_partial: bool
) -> Plan:
    asked = criterion_for(options.criterion)
    training = holdout.training
    structure = Structure(estimator, options.param_grid, options.autotune, training)
    context = _make_context(options, estimator, training, len(structure.examples))
    criterion = CriterionChoice(structure.examples, training, options.cv, context).choose(asked)
    plan = Plan(
        options,
        holdout,
        context,
        structure,
        criterion,
        may_turn_to_folds=asked is None and not criterion.uses_folds,
        keeps_partial=keeps_partial,
    )
    are_machines = all(each.layers.machine is not None for each in structure.examples)
    has_own_folds = options.cv is None and (are_machines or training.is_for_families)
    uses_auto_ranking = asked is None and (structure.is_automatic or has_own_folds)
    # Otherwise the caller has said how to rank, and gets exactly that.
    return _with_auto_ranking(plan, estimator) if uses_auto_ranking else plan


def _with_auto_ranking(plan: Plan, estimator: BaseEstimator) -> Plan:
    """Add all that ``criterion="auto"`` does for a machine, beyond choosing the criterion."""
    training = plan.holdout.training

    fences = None
    if (Y := _regression_targets(estimator, training)) is not None:
        around = Fences.around(Y, training.weight)
        fences = around if around.is_outside(Y).any() else None
        if not training.pairwise:
            training = replace(training, has_outlier=RowGuesses(training.X).has_outlier)

    return replace(
        plan,
        holdout=replace(plan.holdout, training=training),
        context=replace(plan.context, ranks_by_rows=True, fences=fences),
        checks_finalists=plan.criterion == SPANS and is_regressor(estimator),
        prefers_simpler=True,
    )


def _folds_for_families(holdout: HoldOut, classifier: bool) -> list[Split]:
    """Return as many of the default folds as it takes to leave out enough rows, from the last."""
    folds = holdout.folds(None, classifier, shuffles=True)
    if holdout.training.units.are_related:  # a few groups or one stretch of time are not enough
        return folds
    n_tested = np.cumsum([len(test) for _, test in reversed(folds)])
    return folds[-1 - int(n_tested.searchsorted(_ROWS_TO_COMPARE)) :]


def _regression_targets(estimator: BaseEstimator, training: Sample) -> np.ndarray | None:
    return numeric_targets(training) if is_regressor(estimator) and training.weight.any() else None


def _make_context(
    options: Options, estimator: BaseEstimator, training: Sample, n_candidates: int
) -> Context:
    spread = 1.0
    if (Y := _regression_targets(estimator, training)) is not None:
        spread = float(SQUARED.baseline(Y, training.weight).mean()) ** 0.5 or 1.0
    main = options.refit if isinstance(options.refit, str) else None
    metric = Metric.of(
        Scorers(scoring_for(estimator, options.scoring), options.error_score),
        main,
        estimator,
        training,
    )
    metric.check_it_can_work(training)
    has_classes = training.is_for_families and is_classifier(estimator) and training.has_one_target
    if options.blend and is_classifier(estimator) and not has_classes:
        raise ValueError("blend=True needs one label for each row.")
    return Context(
        metric,
        Terms(options.confidence_level, options.error_tolerance, typical_miss=spread / 2),
        options.capacity,
        scores_predictions=metric.reads_predictions_only(training),
        wants_training_scores=options.return_train_score,
        wants_predictions=bool(options.refit) and can_keep_predictions(training, n_candidates),
        wants_responses=options.blend,
        classes=np.unique(as_columns(training.y)) if has_classes else None,
    )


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
