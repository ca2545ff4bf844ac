"""What a search makes of its winner: the model, its certificate and its intervals or sets."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..._conformal.bands import Bands
from ..._conformal.scores import DEFAULT_COVERAGE, fewest_rows
from ..._conformal.sets import Sets
from ..._meta.holdout import HoldOut
from ..._runtime.stop import Stopped
from ..fitting.ladder import Ladder
from ..records.outcome import Outcome
from ..schedule import Ranking, Schedule
from .calibration import Calibrator
from .certifier import Certifier
from .refit import FinalFit, refit_and_certify, terms_for


class Final(NamedTuple):
    """The result on one rung.

    Attributes
    ----------
    model : FinalFit
    holdout : HoldOut
    seconds : float
        What the refit and its certificate took.
    conformal : Bands, Sets, str or None
        The intervals or the sets, or the reason that there are none.
    is_certified : bool
        Whether a theorem covers those too.
    """

    model: FinalFit
    holdout: HoldOut
    seconds: float
    conformal: Bands | Sets | str | None
    is_certified: bool


def finish(
    winner: Outcome,
    ranking: Ranking,
    schedule: Schedule,
    calibrator: Calibrator,
    holdout: HoldOut,
    rung: int,
) -> Final:
    context = ranking.plan.context
    facts = [*holdout.facts(), *schedule.ladder.facts(rung)]
    certifier = Certifier(
        terms_for(winner, context),
        ranking.criterion,
        context.metric,
        holdout.fresh_rows(True),
        facts,
    )
    candidate = winner.candidate
    if schedule.has_limit:
        n_ways = candidate.union_bound_factor * Ladder.union_bound_factor(rung)
        candidate = replace(candidate, union_bound_factor=n_ways)
    began = time.perf_counter()
    model = refit_and_certify(candidate, holdout.training, certifier)
    seconds = time.perf_counter() - began
    # A few groups would give infinite intervals. An estimate from all their rows is of more use.
    is_too_few = len(holdout.counted) < min(fewest_rows(DEFAULT_COVERAGE), len(holdout.held))
    is_certified = certifier.covers_intervals(model.certificate) and not is_too_few
    held = holdout.fresh_rows(is_certified)
    with schedule.calibrating(calibrator.needs_folds(model.estimator, held)):
        conformal = calibrator.for_model(model.estimator, held)
    if isinstance(conformal, Sets):
        is_certified &= conformal.of_all.reach >= DEFAULT_COVERAGE
    if holdout.whole.units.is_guessed_series and len(holdout.held) and not rung:
        # No certificate is at stake, and the latest rows are the ones that a forecast needs most.
        whole = replace(holdout.whole, learner=holdout.training.learner)
        with suppress(Stopped):  # the earlier fit is worth keeping
            model = refit_and_certify(candidate, whole, certifier)
            holdout = replace(holdout, training=whole)
    return Final(
        model, holdout, seconds, conformal, is_certified and not isinstance(conformal, str)
    )
