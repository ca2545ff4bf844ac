"""How a search will go, settled once from its parameters and its rows, before the first fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from .._certificates.theorems import Terms
from .._fences import Fences
from .._machines.spec import SQUARED
from .._problems.bases.choice import MOST_EXACT_ROWS
from .._problems.copies import HARMLESS_COPIES
from .candidates.candidate import Candidate
from .candidates.recorder import fit_steps
from .candidates.structure import Structure
from .candidates.wrappers import take_apart
from .data.copies import RowKeys
from .data.holdout import HoldOut
from .data.sample import Sample, Split
from .data.splits import make_folds, most_folds
from .fitting.evaluation import JobInputs
from .intervals.residuals import can_keep_predictions
from .ranking.choice import CriterionChoice
from .ranking.criteria import SPANS, Criterion, criterion_for
from .ranking.estimates import Context
from .ranking.metric import Metric, numeric_targets
from .ranking.scorers import Scorers

if TYPE_CHECKING:
    from .search import SRMSearchCV

_DEFAULT_HOLDOUT = 0.25


@dataclass(frozen=True)
class Plan:
    """What the stages read.

    Attributes
    ----------
    holdout : HoldOut
    inputs : JobInputs
    structure : Structure
    make_structure : callable
        From other training rows to a new one.
    criterion : Criterion
    make_folds : callable
    may_turn_to_folds : bool
        Whether folds replace the criterion, if no candidate turns out to have spans.
    checks_finalists : bool
        Whether folds check the best candidates that spans found.
    prefers_simpler : bool
        Whether a much simpler candidate wins if it is nearly as good.
    keeps_partial : bool
        Whether the candidates so far stand when time is up. The likeliest are then tried first.
    n_jobs, pre_dispatch
        The search's.
    """

    holdout: HoldOut
    inputs: JobInputs
    structure: Structure
    make_structure: Callable[[Sample], Structure]
    criterion: Criterion
    make_folds: Callable[[], list[Split]]
    may_turn_to_folds: bool
    checks_finalists: bool
    prefers_simpler: bool
    keeps_partial: bool
    n_jobs: int | None
    pre_dispatch: int | str

    @property
    def context(self) -> Context:
        return self.inputs.context


def hold_out(search: SRMSearchCV, whole: Sample) -> HoldOut:
    asked = criterion_for(search.criterion)
    fraction = search.validation_fraction
    if fraction is None and asked is not None and asked.uses_held_out_rows:
        fraction = _DEFAULT_HOLDOUT
    return HoldOut.of(whole, fraction, search.cv, search.random_state)


def make_plan(
    search: SRMSearchCV, estimator: BaseEstimator, holdout: HoldOut, keeps_partial: bool
) -> Plan:
    asked = criterion_for(search.criterion)
    training = holdout.training
    make_structure = partial(Structure, estimator, search.param_grid, search.autotune)
    structure = make_structure(training)

    _require_size(structure.examples, training)

    # Otherwise the caller has said how to rank, and gets exactly that.
    are_machines = all(each.layers.machine is not None for each in structure.examples)
    has_free_hand = asked is None and (
        structure.is_automatic or (are_machines and search.cv is None)
    )
    context = _make_context(search, estimator, training, len(structure.examples), has_free_hand)
    criterion = CriterionChoice(structure.examples, training, search.cv, context).choose(asked)
    if has_free_hand and search.cv is None:
        training = _with_copies_marked(estimator, training)

    classifier = is_classifier(estimator)
    folds = partial(
        make_folds,
        search.cv,
        training,
        holdout.kept,
        holdout.whole.n,
        classifier=classifier,
        shuffles=has_free_hand and not classifier,
        most=most_folds(training, classifier, has_free_hand and structure.is_automatic),
    )
    return Plan(
        holdout,
        JobInputs(training, holdout.validation, context),
        structure,
        make_structure,
        criterion,
        folds,
        may_turn_to_folds=asked is None and not criterion.uses_folds,
        checks_finalists=has_free_hand and criterion == SPANS and is_regressor(estimator),
        prefers_simpler=has_free_hand,
        keeps_partial=keeps_partial,
        n_jobs=search.n_jobs,
        pre_dispatch=search.pre_dispatch,
    )


def _require_size(candidates: list[Candidate], training: Sample) -> None:
    """Folds may be just within the limit on rows, and so take hours before the refit is refused."""
    machine = candidates[0].layers.machine
    are_exact = all(each.layers.machine and each.layers.machine.is_exact for each in candidates)
    if machine is not None and are_exact and training.n > MOST_EXACT_ROWS:
        machine.state_problem(*fit_steps(candidates[0].estimator, training)[1], training.learner)


def _make_context(
    search: SRMSearchCV,
    estimator: BaseEstimator,
    training: Sample,
    n_candidates: int,
    has_free_hand: bool,
) -> Context:
    spread = 1.0
    fences = None
    Y = numeric_targets(training) if is_regressor(estimator) else None
    if Y is not None and training.weight.any():
        spread = float(SQUARED.baseline(Y, training.weight).mean()) ** 0.5 or 1.0
        around = Fences.around(Y, training.weight)
        fences = around if has_free_hand and around.is_outside(Y).any() else None
    main = search.refit if isinstance(search.refit, str) else None
    metric = Metric.of(Scorers(search.scoring, search.error_score), main, estimator, training)
    metric.check_it_can_work(training)
    return Context(
        metric,
        Terms(search.confidence_level, search.error_tolerance, typical_miss=spread / 2),
        search.capacity,
        scores_predictions=metric.reads_predictions_only(training),
        wants_training_scores=search.return_train_score,
        wants_predictions=bool(search.refit) and can_keep_predictions(training, n_candidates),
        ranks_by_rows=has_free_hand,
        fences=fences,
    )


def _with_copies_marked(estimator: BaseEstimator, training: Sample) -> Sample:
    """Have rows that were entered twice left out together, if they could tip the choice."""
    resamples = any(hasattr(step, "fit_resample") for step in take_apart(estimator).steps)
    if resamples or training.groups is not None:
        return training
    first_copy = RowKeys.of(training).first_copies()
    are_many = np.mean(first_copy != np.arange(training.n)) > HARMLESS_COPIES
    return replace(training, first_copy=first_copy) if are_many else training
