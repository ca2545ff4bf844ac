"""Check by real refits the regressors that spans may have misjudged.

A span is a first-order estimate. Where it is large, other rows would step in for the one that is
left out, so it overstates the error of a flexible fit to clean data, at times several-fold.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._conformal.scores import Predicted
from ..criteria.criteria import FOLDS
from ..records import Outcome
from .evaluation import CandidateRunner

#: A candidate's *optimistic risk* is the geometric mean of its training risk and its estimated
#: risk. It is a *rival* of the best candidate if that is below this share of the least estimate. On
#: twelve data sets, checking a few rivals brought the RMSE from 5% above that of five folds to
#: within 1%.
_OPTIMISTIC_SHARE = 0.7
#: This many rivals are checked for their low estimate, and as many again for their low optimistic
#: risk.
_N_EACH_WAY = 2
#: A rival that is this many standard errors behind on the first fold is not fitted on the others.
_ERRORS_BEHIND = 1.5
#: That needs a fold of at least this many rows. On fewer, a few large misses make the standard
#: error unreliable.
_FEWEST_RELIABLE_ROWS = 300
#: Spans are not trusted any further if they overstated a finalist's risk by this factor.
_OVERSTATEMENT = 2
#: Then up to this many more candidates are checked. The same is done if folds are small, and so
#: cheap.
_MOST_EXTRA_FINALISTS = 6


def check(outcomes: list[Outcome], runner: CandidateRunner) -> None:
    """Replace the outcomes of the contenders by those of folds, unless one fold settles it."""
    contenders = _contenders(outcomes)
    if not contenders:
        return
    on_first_fold = runner.evaluate([outcomes[i].candidate for i in contenders], FOLDS, slice(1))
    if len(on_first_fold) < len(contenders):
        return
    first = dict(zip(contenders, on_first_fold, strict=True))
    leader = first[min(contenders, key=lambda i: outcomes[i].risk)]
    is_reliable = len(runner.folds[0][1]) >= _FEWEST_RELIABLE_ROWS
    finalists = [i for i in contenders if not (is_reliable and _is_behind(first[i], leader))]
    if len(finalists) < 2 or len(runner.folds) < 2:
        return
    finals = runner.evaluate([outcomes[i].candidate for i in finalists], FOLDS, slice(1, None))
    have_spans_failed = False
    for i, rest in zip(finalists, finals, strict=False):
        by_folds = replace(rest, estimates=first[i].estimates + rest.estimates)
        have_spans_failed |= outcomes[i].risk > _OVERSTATEMENT * by_folds.risk
        outcomes[i] = as_finalist(outcomes[i], by_folds)
    if (have_spans_failed or not is_reliable) and not runner.progress.stopped:
        _check_the_rest(outcomes, runner)


def _check_the_rest(outcomes: list[Outcome], runner: CandidateRunner) -> None:
    """Only its training risk can now rule a candidate out."""
    least = min((each.risk for each in outcomes if each.is_finalist), default=0.0)
    rest = [
        i
        for i, each in enumerate(outcomes)
        if not each.is_finalist and each.estimates[0].empirical_risk < least
    ]
    rest = sorted(rest, key=lambda i: outcomes[i].risk)[:_MOST_EXTRA_FINALISTS]
    checked = runner.evaluate([outcomes[i].candidate for i in rest], FOLDS) if rest else []
    for i, by_folds in zip(rest, checked, strict=False):
        outcomes[i] = as_finalist(outcomes[i], by_folds)


def _is_behind(rival: Outcome, leader: Outcome) -> bool:
    if rival.batch_risks is None or leader.batch_risks is None:
        return False
    extra = rival.batch_risks - leader.batch_risks
    return bool(extra.sum() > _ERRORS_BEHIND * extra.std() * len(extra) ** 0.5)


def _contenders(outcomes: list[Outcome]) -> list[int]:
    """Return the positions of the best candidate and of its rivals; none, if it has no rival."""
    risks = np.array([each.risk if each.risk >= 0 else math.inf for each in outcomes])
    training = np.array([each.estimates[0].empirical_risk for each in outcomes])
    with np.errstate(invalid="ignore"):
        optimistic = np.sqrt(training * risks)
    rivals = np.flatnonzero(optimistic < _OPTIMISTIC_SHARE * risks.min())
    rivals = rivals[rivals != risks.argmin()]
    if not len(rivals):
        return []
    by_estimate = rivals[risks[rivals].argsort(kind="stable")]
    others = by_estimate[_N_EACH_WAY:]
    by_optimistic_risk = others[optimistic[others].argsort(kind="stable")]
    return sorted(
        [int(risks.argmin()), *by_estimate[:_N_EACH_WAY], *by_optimistic_risk[:_N_EACH_WAY]]
    )


def as_finalist(by_spans: Outcome, by_folds: Outcome) -> Outcome:
    """Return the outcome with the folds' mean scores in place of the spans'."""
    if by_folds.failures or not math.isfinite(by_folds.risk):
        return by_spans
    (spans,) = by_spans.estimates

    def mean_score(name: str) -> float:
        return by_folds.mean(lambda each: each.scores[name])

    left_out = by_folds.left_out
    rows, predictions = Predicted.joined(left_out) if left_out else (None, None)
    estimate = replace(
        spans,
        risk=by_folds.risk,
        scores={name: mean_score(name) for name in spans.scores},
        batch_risks=by_folds.batch_risks,
        rows=rows,
        predictions=predictions,
    )
    return Outcome(by_spans.candidate, FOLDS, [estimate], is_finalist=True)
