"""Run a structure's rounds of candidates to the end, and check the finalists."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._progress import Progress
from .._runtime.jobs import Jobs
from . import finalists
from .criteria import Criterion
from .evaluation import CandidateRunner, Outcome, Shared
from .preparation import Division
from .sample import Sample
from .splits import CV, make_folds, most_folds
from .structure import Structure
from .winner import comparable_risks

#: An exact leave-one-out costs the cube of the rows. So from the second number of rows on, the
#: kernel is first located on the first number, at an eighth of the cost or less.
_PILOT_ROWS = 800
_FEWEST_PILOTED_ROWS = 1600


@dataclass
class Rounds:
    """How a search evaluates.

    Attributes
    ----------
    criterion : str or callable
        `run` changes it to ``"cv"`` if ``is_automatic``, and no candidate turns out to have spans.
    is_automatic : bool
        Whether the criterion was left to the search.
    make_structure : callable
        From training rows to a new structure.
    """

    criterion: Criterion
    is_automatic: bool
    make_structure: Callable[[Sample], Structure]
    cv: CV
    n_jobs: int | None
    pre_dispatch: int | str

    def run(
        self, structure: Structure, division: Division, shared: Shared, progress: Progress
    ) -> list[Outcome]:
        estimator = shared.context.scoring.estimator
        if self._needs_pilot(structure, shared.training):
            self._run_pilot(structure, shared)
        folds = partial(
            make_folds,
            self.cv,
            shared.training,
            division.kept,
            division.whole.n,
            classifier=is_classifier(estimator),
            shuffles=shared.context.is_guarded and not is_classifier(estimator),
            most=most_folds(
                shared.training,
                is_classifier(estimator),
                structure.is_automatic and shared.context.is_guarded,
            ),
        )
        with self._jobs(structure, shared) as jobs:
            runner = CandidateRunner(jobs, shared.training, folds, progress)
            outcomes = self._exhaust(structure, runner)
            has_rough_spans = self.criterion == "span" and is_regressor(estimator)
            if has_rough_spans and shared.context.is_guarded and not progress.stopped:
                finalists.check(outcomes, runner)
        return outcomes

    def _jobs(self, structure: Structure, shared: Shared) -> Jobs[Shared]:
        machines = [candidate.layers.machine for candidate in structure.examples]
        frees_gil = all(m is not None and not m._kernel_argument().is_users_code for m in machines)
        return Jobs(shared, self.n_jobs, frees_gil, self.pre_dispatch)

    def _exhaust(self, structure: Structure, runner: CandidateRunner) -> list[Outcome]:
        candidates = structure.first_round(self.criterion)
        outcomes = runner.evaluate(candidates, self.criterion)
        has_no_spans = all(outcome.criterion == "cv" for outcome in outcomes)
        if self.is_automatic and self.criterion != "cv" and has_no_spans:
            self.criterion = "cv"
            outcomes = runner.evaluate(candidates, "cv")
        while not runner.progress.stopped:
            if not (more := structure.next_round(comparable_risks(outcomes))):
                break
            outcomes += runner.evaluate(more, self.criterion)
        return outcomes

    def _needs_pilot(self, structure: Structure, training: Sample) -> bool:
        machines = [candidate.layers.machine for candidate in structure.examples]
        are_exact = all(each is not None and each.n_centers is None for each in machines)
        is_large = int(np.count_nonzero(training.weight)) >= _FEWEST_PILOTED_ROWS
        return self.criterion == "loo" and are_exact and is_large and structure.gains_from_pilot

    def _run_pilot(self, structure: Structure, shared: Shared) -> None:
        training = shared.training
        rows = np.flatnonzero(training.weight)
        if training.first_copy is not None:
            rows = rows[np.unique(training.first_copy[rows], return_index=True)[1]]
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_PILOT_ROWS])
        few = training.subset(rows, rows)
        pilot = self.make_structure(few)
        jobs = self._jobs(pilot, replace(shared, training=few, validation=None))
        with warnings.catch_warnings(action="ignore"), jobs:  # they would be about these few rows
            outcomes = self._exhaust(pilot, CandidateRunner(jobs, few, list, Progress()))
        risks = comparable_risks(outcomes)
        if np.isfinite(risks).any():
            structure.follow(pilot, risks)
