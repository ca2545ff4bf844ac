"""Run a structure's rounds of candidates to the end, and check the finalists."""

from __future__ import annotations

import math
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._jobs import Jobs
from ..._progress import Progress
from ..candidates.structure import Structure, likeliest_first
from ..criteria.criteria import FOLDS, LEAVE_ONE_OUT
from ..plan import Plan
from ..records import Criterion, Estimate, Outcome, comparable_risks
from . import finalists
from .evaluation import CandidateRunner, JobInputs

#: An exact leave-one-out costs the cube of the rows. So on a large sample, a *pilot* search first
#: locates the kernel on this many. A search on 2,000 rows is then 2.5 times as fast.
_PILOT_ROWS = 800
#: A sample is large from this many rows on, where a pilot's fit costs an eighth of a full one.
_FEWEST_PILOTED_ROWS = 1600
#: An SVM regressor's fits cost as much only at the huge C that nearly noiseless data asks for. So
#: it follows its pilot only if that misses by less than this share of y's standard deviation. On
#: noisier data the whole search is quick, and up to 3% more accurate.
_LITTLE_NOISE = 0.2


def run_rounds(plan: Plan, progress: Progress) -> tuple[list[Outcome], Criterion]:
    """Return every candidate's outcome, and the criterion that was used in the end."""
    if _needs_pilot(plan):
        # A pilot only saves time. Its few rows may lack a rare class or every event, and any other
        # error comes again in the search itself.
        with suppress(ValueError):
            _run_pilot(plan)
    with _jobs(plan) as jobs:
        runner = CandidateRunner(jobs, plan, progress)
        outcomes, criterion = _exhaust(plan, runner)
        if plan.checks_finalists and not (criterion.uses_folds or progress.stopped):
            finalists.check(outcomes, runner)
    return outcomes, criterion


def unranked(plan: Plan) -> Outcome:
    """Return the likeliest candidate, without a score, for a search that had no time to rank."""
    candidates = plan.structure.examples
    (first, *_), *_ = likeliest_first([[i] for i in range(len(candidates))], candidates)
    return Outcome(candidates[first], plan.criterion, [Estimate(math.nan, {}, is_late=True)])


def _jobs(plan: Plan) -> Jobs[JobInputs]:
    machines = [candidate.layers.machine for candidate in plan.structure.examples]
    frees_gil = all(each is not None and not each.kernel.is_users_code for each in machines)
    inputs = JobInputs(plan.holdout.training, plan.holdout.validation, plan.context)
    return Jobs(inputs, plan.options.n_jobs, frees_gil, plan.options.pre_dispatch)


def _exhaust(plan: Plan, runner: CandidateRunner) -> tuple[list[Outcome], Criterion]:
    criterion = plan.criterion
    candidates = plan.structure.first_round(criterion)
    outcomes = runner.evaluate(candidates, criterion)
    has_no_spans = all(outcome.criterion.uses_folds for outcome in outcomes)
    if plan.may_turn_to_folds and has_no_spans and (by_folds := runner.evaluate(candidates, FOLDS)):
        criterion = FOLDS
        outcomes = by_folds
    while not runner.progress.stopped:
        if not (more := plan.structure.next_round(comparable_risks(outcomes))):
            break
        outcomes += runner.evaluate(more, criterion)
    return outcomes, criterion


def _needs_pilot(plan: Plan) -> bool:
    machines = [candidate.layers.machine for candidate in plan.structure.examples]
    is_costly = all(each is not None and not each.has_fixed_centres for each in machines)
    is_large = int(np.count_nonzero(plan.holdout.training.weight)) >= _FEWEST_PILOTED_ROWS
    return (
        (plan.criterion == LEAVE_ONE_OUT or plan.checks_finalists)
        and is_costly
        and is_large
        and plan.structure.gains_from_pilot
    )


def _run_pilot(plan: Plan) -> None:
    training = plan.holdout.training
    rows = np.flatnonzero(training.weight)
    if training.units.are_joined:
        rows = training.units.one_row_each(rows)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_PILOT_ROWS])
    few = training.subset(rows, rows)
    holdout = replace(plan.holdout, training=few, validation=None, kept=plan.holdout.kept[rows])
    estimator, options = plan.context.metric.estimator, plan.options
    structure = Structure(estimator, options.param_grid, options.autotune, few)
    pilot = replace(plan, holdout=holdout, structure=structure, keeps_partial=False)
    # Its warnings would be about these few rows.
    with warnings.catch_warnings(action="ignore"), _jobs(pilot) as jobs:
        outcomes, _ = _exhaust(pilot, CandidateRunner(jobs, pilot, Progress()))
    risks = comparable_risks(outcomes)
    least = np.fmin.reduce(risks)
    loss, spread = plan.context.metric.loss, 2 * plan.context.terms.typical_miss
    is_clean = loss is not None and least < (_LITTLE_NOISE * spread) ** (loss.power or 1)
    if np.isfinite(least) and (is_clean or plan.criterion == LEAVE_ONE_OUT):
        plan.structure.follow(pilot.structure, risks)
