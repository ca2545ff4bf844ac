"""On how many rows a search ranks and refits: all, but for a time limit or a learned kernel.

Under a limit, each of the two climbs a ladder of samples for as long as the next one is likely to
end in time, and keeps the last that did.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import ParameterGrid

from .._learning.learner import Learner
from .._machines.folds import MOST_FLATTERED_ROWS
from .._meta.holdout import HoldOut
from .._meta.recorder import fit_steps
from .._meta.wrappers import take_apart
from .._progress import Progress
from .._runtime.memory import TooLargeError
from .._runtime.stop import Stopped, StopSignal, checkpoint, signal_in_force, stopped_by
from .fitting.ladder import Ladder
from .fitting.rounds import run_rounds
from .plan import Plan, make_plan
from .records.estimate import Criterion
from .records.options import Options
from .records.outcome import Outcome

Result = TypeVar("Result")

#: Learning the kernel takes at most this share of the time limit.
_LEARNING_SHARE = 0.3
#: Ranking ends by this share of the limit. The rest goes to the refit, since more rows help a model
#: more than finer tuning does.
_RANKING_SHARE = 0.55
#: The first refit, without which there would be no model, may run on to this share.
_GRACE = 1.1
#: A kernel is learned from at most this many rows for each second of the limit, since reading them
#: takes time too.
_ROWS_READ_PER_SECOND = 10_000
#: Where each sample or fold learns its own kernel, each gets this share of the limit.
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


class TimeLimitError(ValueError, TimeoutError):
    """Nothing could be fitted in the time that a search was given."""


class Ranking(NamedTuple):
    """Every candidate's outcome on one rung, and the criterion that was used in the end."""

    plan: Plan
    outcomes: list[Outcome]
    criterion: Criterion
    rung: int


class Schedule:
    """The clock starts at ``began``, and is never read without a limit."""

    def __init__(
        self, options: Options, estimator: BaseEstimator, holdout: HoldOut, began: float
    ) -> None:
        self._options = options
        self._estimator = estimator
        self._began = began
        self._limit = options.time_limit or math.inf
        self._learner = Learner(seconds=_RELEARNING_SHARE * self._limit)
        self.ladder = Ladder(holdout, is_classifier(estimator))

    @property
    def has_limit(self) -> bool:
        return self._limit < math.inf

    def _deadline(self, share: float) -> float:
        return self._began + share * self._limit

    def _at(self, rung: int) -> HoldOut:
        holdout = self.ladder.at(rung)
        return replace(holdout, training=replace(holdout.training, learner=self._learner))

    def rank(self, progress: Progress) -> Ranking:
        ladder = self.ladder
        top = 0
        is_large = ladder.n_rows(0) > MOST_FLATTERED_ROWS
        if (is_large or self.has_limit) and self._pin_kernel() and is_large:
            top = ladder.rung_within(max(_RANKED_ROWS, ladder.fewest_rows))

        def rank_on(rung: int, is_first: bool = False) -> Ranking:
            plan = make_plan(self._options, self._estimator, self._at(rung), keeps_partial=is_first)
            progress.restart()
            return Ranking(plan, *run_rounds(plan, progress), rung)

        if not self.has_limit:
            return rank_on(top)
        first = max(ladder.rung_within(max(_FIRST_ROWS, ladder.fewest_rows)), top)
        ranking = self._climb(rank_on, first, top, _RANKING_SHARE, _RANKING_SHARE, progress)
        if not ranking.outcomes:
            raise self._too_short(first)
        return ranking

    def refit(self, ranking: Ranking, refit_on: Callable[[HoldOut, int], Result]) -> Result:
        def attempt(rung: int, is_first: bool = False) -> Result:
            return refit_on(self._at(rung), rung)

        if not self.has_limit:
            return attempt(0)
        return self._climb(attempt, ranking.rung, 0, _GRACE, 1.0, Progress())

    def _pin_kernel(self) -> bool:
        """Learn the one kernel that all candidates and samples are to share, if there is one."""
        options = self._options
        layers = take_apart(self._estimator)
        machine = layers.machine
        if machine is None or layers.prefix or not machine.kernel.is_learned:
            return False
        grids = [] if options.param_grid is None else ParameterGrid(options.param_grid).param_grid
        varies_kernel = any(grid.keys() - machine.spec.path.keys() for grid in grids)
        training = self.ladder.holdout.training
        if (
            varies_kernel
            or options.criterion != "auto"
            or options.cv is not None
            or training.units.are_related
        ):
            return False
        if self.has_limit:
            affordable = max(
                _ROWS_READ_PER_SECOND * self._limit, _FIRST_ROWS, self.ladder.fewest_rows
            )
            training = self.ladder.at(self.ladder.rung_within(affordable)).training
        machine.check_parameters()
        learner = Learner(seconds=_LEARNING_SHARE * self._limit)
        try:
            with stopped_by(StopSignal(self._deadline(_GRACE), signal_in_force())):
                self._learner = machine.pin_kernel(
                    *fit_steps(self._estimator, training)[1], learner
                )
        except Stopped:
            checkpoint()
            raise self._too_short(self.ladder.rung_within(training.n)) from None
        return True

    def _climb(
        self,
        attempt: Callable[[int, bool], Result],
        rung: int,
        top: int,
        first_share: float,
        share: float,
        progress: Progress,
    ) -> Result:
        """Return the result on the highest rung that ends by this share of the limit."""
        results: list[Result] = []
        timings: list[tuple[int, float]] = []
        while True:
            began = time.time()
            deadline = self._deadline(share if results else first_share)
            try:
                with stopped_by(StopSignal(deadline, signal_in_force())):
                    results.append(attempt(rung, not results))
            except (Stopped, TooLargeError) as error:
                checkpoint()  # the caller's own signal goes on up
                if results:
                    return results[-1]
                raise self._too_short(rung) if isinstance(error, Stopped) else error from None
            del results[:-1]
            timings.append((self.ladder.n_rows(rung), max(time.time() - began, 1e-6)))
            affordable = self._affordable_rows(timings, self._deadline(share) - time.time())
            higher = max(self.ladder.rung_within(affordable), top)
            if higher >= rung or progress.stopped:
                return results[-1]
            rung = higher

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

    def _too_short(self, rung: int) -> TimeLimitError:
        return TimeLimitError(
            f"No model could be fitted within time_limit={self._limit:g} seconds, even on "
            f"{self.ladder.n_rows(rung):,} rows. Raise time_limit, or use a faster estimator."
        )
