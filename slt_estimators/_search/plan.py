"""How candidates are ranked on one sample of rows.

A search that ranks on several samples makes a plan for each, since the criterion that it can afford
depends on the number of rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from .._certificates.theorems import Terms
from .._conformal.scores import can_keep_predictions
from .._fences import Fences
from .._machines.spec import SQUARED
from .._meta.holdout import HoldOut
from .._samples.sample import Sample, Split, as_columns
from .._samples.splits import N_FOLDS, folds_for_classes
from .candidates.structure import Structure
from .criteria.choice import CriterionChoice
from .criteria.criteria import SPANS, criterion_for
from .parameters import Options
from .records import Context, Criterion
from .scoring import Metric, Scorers, numeric_targets, scoring_for

#: Families are compared on about this many rows that none of them saw. A few models that differ
#: widely need fewer rows than fine tuning does, and each fold fits every family again.
_ROWS_TO_COMPARE = 1500


@dataclass(frozen=True)
class Plan:
    """What fitting and ranking read.

    Attributes
    ----------
    make_structure : callable
        From other training rows to a new structure.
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
    make_structure: Callable[[Sample], Structure]
    criterion: Criterion
    make_folds: Callable[[], list[Split]]
    may_turn_to_folds: bool
    keeps_partial: bool
    checks_finalists: bool = False
    prefers_simpler: bool = False


def make_plan(
    options: Options, estimator: BaseEstimator, holdout: HoldOut, keeps_partial: bool
) -> Plan:
    asked = criterion_for(options.criterion)
    training = holdout.training
    make_structure = partial(Structure, estimator, options.param_grid, options.autotune)
    structure = make_structure(training)
    context = _make_context(options, estimator, training, len(structure.examples))
    criterion = CriterionChoice(structure.examples, training, options.cv, context).choose(asked)
    plan = Plan(
        options,
        holdout,
        context,
        structure,
        make_structure,
        criterion,
        partial(holdout.folds, options.cv, is_classifier(estimator)),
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
    holdout = plan.holdout
    cv = plan.options.cv
    training = holdout.training

    fences = None
    if (Y := _regression_targets(estimator, training)) is not None:
        around = Fences.around(Y, training.weight)
        fences = around if around.is_outside(Y).any() else None

    classifier = is_classifier(estimator)
    n_folds = folds_for_classes(training) if classifier and plan.structure.is_automatic else N_FOLDS
    make_folds = partial(holdout.folds, cv, classifier, shuffles=not classifier, most=n_folds)
    if training.is_for_families and cv is None:
        make_folds = partial(_folds_for_families, holdout, classifier)
    return replace(
        plan,
        context=replace(plan.context, ranks_by_rows=True, fences=fences),
        make_folds=make_folds,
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
