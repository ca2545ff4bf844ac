"""On how many rows a search ranks and refits: all, but for a time limit or a learned kernel.

Under a limit, each of the two moves to ever larger samples for as long as the next one is likely to
end in time, and keeps the last that did. If not even the first does, the ranking falls back on the
likeliest candidate, and the refit on fewer rows. So there is always a model.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import ParameterGrid

from .._certificates.premises import Case, Fact
from .._families.blend import families_of
from .._guesses.rows import RowGuesses
from .._lazy import cached_property
from .._learning.learner import Learner
from .._machines.folds import MOST_FLATTERED_ROWS
from .._meta.holdout import HoldOut
from .._pipelines.recorder import fit_steps
from .._pipelines.wrappers import take_apart
from .._problems.bases.choice import MOST_EXACT_ROWS
from .._progress import Progress
from .._runtime.memory import TooLargeError
from .._runtime.stop import Stopped, StopSignal, checkpoint, signal_in_force, stopped_by
from .._samples.sample import Sample, as_columns
from .._typing import Result
from .fitting.rounds import run_rounds, unranked
from .parameters import Options
from .plan import Plan, make_plan
from .records import Candidate, Criterion, Outcome

#: Each level has this share of the rows of the one before.
_LEVEL_RATIO = 2**-0.25
#: Every level has this many rows of each stratum, or all that there are, so that folds can be made.
_ROWS_PER_CLASS = 5


class NestedSamples:
    """Level 0 is all the training rows, and level j the first of them in one random order.

    Parameters
    ----------
    holdout : HoldOut
    has_classes : bool
    """

    def __init__(self, holdout: HoldOut, has_classes: bool) -> None:
        self.holdout = holdout
        self._has_classes = has_classes

    @cached_property
    def _strata(self) -> np.ndarray:
        return self.holdout.training.strata(self._has_classes)

    @cached_property
    def _orders(self) -> tuple[np.ndarray, np.ndarray]:
        """A shuffle of the rows that have weight, and the same with some of each class in front."""
        training = self.holdout.training
        # One fixed draw would be in step with sorted rows. Their values are not needed for that.
        seed = 0 if training.y is None else RowGuesses(as_columns(training.y)).seed()
        random = np.random.default_rng(seed)
        shuffled = random.permutation(np.flatnonzero(training.weight))
        labels = self._strata[shuffled]
        by_class = labels.argsort(kind="stable")
        place_in_class = np.empty(len(labels), dtype=np.intp)
        place_in_class[by_class] = np.arange(len(labels)) - np.searchsorted(
            labels[by_class], labels[by_class]
        )
        return shuffled, shuffled[(place_in_class >= _ROWS_PER_CLASS).argsort(kind="stable")]

    def n_rows(self, level: int) -> int:
        return math.ceil(np.count_nonzero(self.holdout.training.weight) * _LEVEL_RATIO**level)

    def level_within(self, n_rows: float) -> int:
        """Return the level of the largest sample that has at most about ``n_rows`` rows."""
        return max(math.ceil(math.log(n_rows / self.n_rows(0), _LEVEL_RATIO)), 0)

    @property
    def fewest_rows(self) -> int:
        """What it takes for every class to be there."""
        return 2 * _ROWS_PER_CLASS * (int(self._strata.max()) + 1)

    def at(self, level: int) -> HoldOut:
        if not level:
            return self.holdout
        holdout = self.holdout
        kept = holdout.kept[np.sort(self._orders[1][: self.n_rows(level)])]
        validation = holdout.validation
        if validation is not None and holdout.whole.pairwise:
            validation = holdout.whole.subset(holdout.held, kept)
        training = holdout.whole.subset(kept, kept)
        return replace(holdout, training=training, validation=validation, kept=kept)

    def facts(self, level: int) -> Iterator[Fact]:
        n_rows = self.n_rows(level)
        if level and self.holdout.training.units.are_copies:
            yield Fact(Case.UNLISTED, "a sample of the rows favours those that have copies")
        if level and not np.isin(self._orders[1][:n_rows], self._orders[0][:n_rows]).all():
            yield Fact(
                Case.UNLISTED, "the rows were drawn so as to hold every class or some events"
            )

    @staticmethod
    def union_bound_factor(level: int) -> int:
        """One over a prior on the levels, which sums to 1. The clock may choose any of them."""
        return (level + 1) * (level + 2)


#: Learning the kernel takes at most this share of the time limit.
_LEARNING_SHARE = 0.3
#: Ranking ends by this share of the limit. The rest goes to the refit, since more rows help a model
#: more than finer tuning does.
_RANKING_SHARE = 0.55
#: If reading and learning together have not ended by this share, each sample learns its own kernel.
_LATEST_LEARNING = 0.45

#: The folds that set the intervals or the sets end by this share, or the search goes without them.
_CALIBRATION_SHARE = 0.8

#: Until there is a model, each attempt at one may take half of the time up to this share.
_GRACE = 1.15

#: The next attempt then has this share of the rows.
_RETREAT = 0.25

#: A fit on this many rows is the last resort, and is never stopped.
_LAST_ROWS = 50

#: A kernel is learned from at most this many rows for each second of the limit, since reading them
#: takes time too. Rows of text and dates are read about ten times as fast as this.
_ROWS_READ_PER_SECOND = 1000
#: Where each sample or fold learns its own kernel, each gets this share of the limit. Other
#: families need time too, so it is divided by their number.
_RELEARNING_SHARE = 0.1
#: The first sample has about this many rows, which any machine fits in a fraction of a second.
_FIRST_ROWS = 500
#: The time of a fit is taken to grow as a power of the rows, and that power to be at least this.
_LEAST_POWER = 1.2
#: The power is at most this, as for a factorisation.
_MOST_POWER = 3.0
#: A step that counts on a lower power than `_MOST_POWER` multiplies the rows by at most this.
_LONGEST_STEP = 3.0
#: Other libraries' fits cannot be stopped, so their time is taken to grow at least by this power.
_LEAST_POWER_UNSTOPPABLE = 2.0
#: A step is planned to take at most this share of the time that is left.
_PLANNED_SHARE = 0.8
#: On a large table, a search with a learned kernel ranks on a sample of this many rows. Only the
#: penalty is left to choose, and its best value hardly moves with the rows.
_RANKED_ROWS = 2000

#: With other families beside it, the sample has this many rows. Which family leads does move with
#: the rows, but slowly from here on.
_COMPARED_ROWS = 8000


class Ranking(NamedTuple):
    """Every candidate's outcome on one level, and the criterion that was used in the end."""

    plan: Plan
    outcomes: list[Outcome]
    criterion: Criterion
    level: int


class Schedule:
    """The clock starts at ``began``, and is never read without a limit."""

    def __init__(
        self, options: Options, estimator: BaseEstimator, holdout: HoldOut, began: float
    ) -> None:
        self._options = options
        self._estimator = estimator
        self._began = began
        self._limit = options.time_limit or math.inf
        n_families = len(families_of(estimator))
        self._learner = Learner(seconds=_RELEARNING_SHARE * self._limit / n_families)
        self.samples = NestedSamples(holdout, is_classifier(estimator))

    @property
    def has_limit(self) -> bool:
        return self._limit < math.inf

    def _deadline(self, share: float) -> float:
        return self._began + share * self._limit

    @staticmethod
    def _until(deadline: float) -> AbstractContextManager[None]:
        return stopped_by(StopSignal(deadline, signal_in_force()))

    def calibrating(self, is_from_folds: bool) -> AbstractContextManager[None]:
        """Folds that leave no time for a refit on more rows are not worth their intervals."""
        return self._until(self._deadline(_CALIBRATION_SHARE) if is_from_folds else math.inf)

    def _at(self, level: int) -> HoldOut:
        holdout = self.samples.at(level)
        return replace(holdout, training=replace(holdout.training, learner=self._learner))

    def rank(self, progress: Progress) -> Ranking:
        samples = self.samples
        top = 0
        is_large = samples.n_rows(0) > MOST_FLATTERED_ROWS
        if (is_large or self.has_limit) and self._pin_kernel() and is_large:
            top = samples.level_within(max(_RANKED_ROWS, samples.fewest_rows))
        elif self._learns_on_own_folds():
            if not samples.holdout.training.units.are_related:
                top = samples.level_within(max(_COMPARED_ROWS, samples.fewest_rows))
            self._learner = replace(self._learner, is_for_folds=True)

        def rank_on(level: int) -> Ranking:
            plan = make_plan(self._options, self._estimator, self._at(level), keeps_partial=False)
            if not self.has_limit:
                _require_size(plan.structure.examples, samples.holdout.training)
            progress.restart()
            return Ranking(plan, *run_rounds(plan, progress), level)

        if not self.has_limit:
            return rank_on(top)
        first = max(samples.level_within(max(_FIRST_ROWS, samples.fewest_rows)), top)
        plan = make_plan(self._options, self._estimator, self._at(first), keeps_partial=True)

        def on_first() -> Ranking:
            return Ranking(plan, *run_rounds(plan, progress), first)

        began = time.time()
        ranking = self._by(self._deadline(_RANKING_SHARE), on_first)
        if ranking is None or not ranking.outcomes:
            return Ranking(plan, [unranked(plan)], plan.criterion, first)
        return self._climb(rank_on, ranking, first, began, top, _RANKING_SHARE, progress)

    def refit(self, ranking: Ranking, refit_on: Callable[[HoldOut, int], Result]) -> Result:
        def attempt(level: int) -> Result:
            return refit_on(self._at(level), level)

        if self._learner.pinned is None:
            seconds = _RELEARNING_SHARE * self._limit
            self._learner = replace(self._learner, seconds=seconds, is_for_folds=False)
        if not self.has_limit:
            return attempt(0)
        samples = self.samples
        level = ranking.level
        last = samples.level_within(max(_LAST_ROWS, samples.fewest_rows / 2))
        while True:
            began = time.time()
            deadline = (began + self._deadline(_GRACE)) / 2 if level < last else math.inf
            if (result := self._by(deadline, partial(attempt, level))) is not None:
                return self._climb(attempt, result, level, began, 0, 1.0, Progress())
            level = min(samples.level_within(_RETREAT * samples.n_rows(level)), last)

    def _by(self, deadline: float, action: Callable[[], Result]) -> Result | None:
        """Return the result, or None if the action has not ended in time."""
        try:
            with self._until(deadline):
                checkpoint()
                return action()
        except Stopped:
            checkpoint()  # the caller's own signal goes on up
            return None

    def _learns_on_own_folds(self) -> bool:
        """Whether the search will choose folds by itself, each of which learns a kernel."""
        training = self.samples.holdout.training
        machines = (take_apart(each).machine for each in families_of(self._estimator))
        is_free = self._options.criterion == "auto" and self._options.cv is None
        has_learned = any(each is not None and each.kernel.is_learned for each in machines)
        return has_learned and is_free and (training.is_for_families or training.units.are_related)

    def _pin_kernel(self) -> bool:
        """Learn the one kernel that all candidates and samples are to share, if there is one."""
        options = self._options
        layers = take_apart(self._estimator)
        machine = layers.machine
        if machine is None or layers.prefix or not machine.kernel.is_learned:
            return False
        grids = [] if options.param_grid is None else ParameterGrid(options.param_grid).param_grid
        varies_kernel = any(grid.keys() - machine.spec.path.keys() for grid in grids)
        training = self.samples.holdout.training
        if (
            varies_kernel
            or options.criterion != "auto"
            or options.cv is not None
            or training.units.are_related
        ):
            return False
        if self.has_limit:
            affordable = max(
                _ROWS_READ_PER_SECOND * self._limit, _FIRST_ROWS, self.samples.fewest_rows
            )
            training = self.samples.at(self.samples.level_within(affordable)).training
        machine.check_parameters()
        learner = Learner(seconds=_LEARNING_SHARE * self._limit)
        data = fit_steps(self._estimator, training)[1]
        pinned = self._by(
            self._deadline(_LATEST_LEARNING), partial(machine.pin_kernel, *data, learner)
        )
        self._learner = pinned or self._learner
        return pinned is not None

    def _climb(
        self,
        attempt: Callable[[int], Result],
        result: Result,
        level: int,
        began: float,
        top: int,
        share: float,
        progress: Progress,
    ) -> Result:
        """Return the result on the largest sample that ends by this share of the limit.

        It starts from a ``result`` on ``level``, whose work ``began`` at that time.
        """
        deadline = self._deadline(share)
        timings: list[tuple[int, float]] = []
        while True:
            timings.append((self.samples.n_rows(level), max(time.time() - began, 1e-6)))
            affordable = self._affordable_rows(timings, deadline - time.time())
            higher = max(self.samples.level_within(affordable), top)
            if higher >= level or progress.stopped:
                return result
            level, began = higher, time.time()
            try:
                better = self._by(deadline, partial(attempt, level))
            except TooLargeError:
                return result
            if better is None:
                return result
            result = better

    def _affordable_rows(self, timings: list[tuple[int, float]], seconds_left: float) -> float:
        n_rows, seconds = timings[-1]
        time_factor = max(_PLANNED_SHARE * seconds_left / seconds, 1.0)
        can_stop = take_apart(self._estimator).machine is not None
        power = _LEAST_POWER if can_stop else _LEAST_POWER_UNSTOPPABLE
        if len(timings) > 1 and n_rows > timings[-2][0]:
            fewer_rows, fewer_seconds = timings[-2]
            power = min(
                max(math.log(seconds / fewer_seconds, n_rows / fewer_rows), power), _MOST_POWER
            )
        return n_rows * max(
            time_factor ** (1 / _MOST_POWER), min(time_factor ** (1 / power), _LONGEST_STEP)
        )


def _require_size(candidates: list[Candidate], training: Sample) -> None:
    """Folds may be just within the limit on rows, and so take hours before the refit is refused."""
    if training.n <= MOST_EXACT_ROWS:
        return
    of_each_family = {
        each.family: (each.estimator, machine)
        for each in reversed(candidates)
        if (machine := each.layers.machine) is not None and machine.is_exact
    }
    for estimator, machine in of_each_family.values():
        machine.state_problem(*fit_steps(estimator, training)[1], training.learner)
