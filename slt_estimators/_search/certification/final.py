"""What a search makes of its winner: the model, its certificate and its intervals or sets."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import NamedTuple

from ..._conformal.bands import Bands
from ..._conformal.sets import Sets
from ..._meta.holdout import HoldOut
from ..._meta.splits import CV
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
    has_fresh_rows : bool
        Whether the held-out rows can certify those too.
    """

    model: FinalFit
    holdout: HoldOut
    seconds: float
    conformal: Bands | Sets | str | None
    has_fresh_rows: bool


def finish(
    winner: Outcome,
    ranking: Ranking,
    schedule: Schedule,
    cv: CV,
    calibrator: Calibrator,
    holdout: HoldOut,
    rung: int,
) -> Final:
    context = ranking.plan.context
    facts = [*holdout.facts(cv), *schedule.ladder.facts(rung)]
    certifier = Certifier(
        terms_for(winner, context), ranking.criterion, context.metric, holdout.validation, facts
    )
    candidate = winner.candidate
    if schedule.has_limit:
        n_ways = candidate.union_bound_factor * Ladder.union_bound_factor(rung)
        candidate = replace(candidate, union_bound_factor=n_ways)
    began = time.perf_counter()
    model = refit_and_certify(candidate, holdout.training, certifier)
    seconds = time.perf_counter() - began
    conformal = calibrator.for_model(model.estimator, holdout.validation)
    return Final(model, holdout, seconds, conformal, certifier.covers_intervals(model.certificate))
