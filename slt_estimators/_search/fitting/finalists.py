"""Check by real refits the regressors that spans may have misjudged.

A span is a first-order estimate. Where it is large, other rows would step in for the one that is
left out, so it overstates the error of a flexible fit to clean data, at times several-fold.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..criteria.criteria import FOLDS
from ..records.outcome import Outcome
from .evaluation import CandidateRunner

#: A candidate's hopeful risk is the geometric mean of its training risk and its estimate. It is a
#: rival if that is below this share of the least estimate. On twelve data sets, checking a few such
#: candidates brought the RMSE from 5% above that of five folds to within 1%.
_HOPEFUL_SHARE = 0.7
#: So many of them are checked for their estimate, and so many more for their hopeful risk.
_N_EACH_WAY = 2
#: A rival that is so many standard errors behind on the first fold is spared the others.
_ERRORS_BEHIND = 1.5
#: On fewer rows, a few large misses make that standard error too rough.
_FEWEST_TELLING_ROWS = 300
#: If spans overstated a finalist's risk by this factor, or if folds are that small and so cheap,
#: so many more candidates are checked.
_WILD = 2
_MOST_LATECOMERS = 6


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
    is_telling = len(runner.folds[0][1]) >= _FEWEST_TELLING_ROWS
    finalists = [i for i in contenders if not (is_telling and _is_behind(first[i], leader))]
    if len(finalists) < 2 or len(runner.folds) < 2:
        return
    finals = runner.evaluate([outcomes[i].candidate for i in finalists], FOLDS, slice(1, None))
    are_spans_wild = False
    for i, rest in zip(finalists, finals, strict=False):
        by_folds = replace(rest, trials=first[i].trials + rest.trials)
        are_spans_wild |= outcomes[i].risk > _WILD * by_folds.risk
        outcomes[i] = as_finalist(outcomes[i], by_folds)
    if (are_spans_wild or not is_telling) and not runner.progress.stopped:
        _check_the_rest(outcomes, runner)


def _check_the_rest(outcomes: list[Outcome], runner: CandidateRunner) -> None:
    """Only its training risk can now rule a candidate out."""
    least = min((each.risk for each in outcomes if each.is_finalist), default=0.0)
    rest = [
        i
        for i, each in enumerate(outcomes)
        if not each.is_finalist and each.trials[0].estimate.empirical_risk < least
    ]
    rest = sorted(rest, key=lambda i: outcomes[i].risk)[:_MOST_LATECOMERS]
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
    training = np.array([each.trials[0].estimate.empirical_risk for each in outcomes])
    with np.errstate(invalid="ignore"):
        hopeful = np.sqrt(training * risks)
    rivals = np.flatnonzero(hopeful < _HOPEFUL_SHARE * risks.min())
    rivals = rivals[rivals != risks.argmin()]
    if not len(rivals):
        return []
    by_estimate = rivals[risks[rivals].argsort(kind="stable")]
    others = by_estimate[_N_EACH_WAY:]
    by_hope = others[hopeful[others].argsort(kind="stable")]
    return sorted([int(risks.argmin()), *by_estimate[:_N_EACH_WAY], *by_hope[:_N_EACH_WAY]])


def as_finalist(by_spans: Outcome, by_folds: Outcome) -> Outcome:
    """Return the outcome with the folds' mean scores in place of the spans'."""
    if by_folds.failures or not math.isfinite(by_folds.risk):
        return by_spans
    (trial,) = by_spans.trials

    def mean_score(name: str) -> float:
        return by_folds.mean(lambda each: each.estimate.scores[name])

    estimate = replace(
        trial.estimate,
        risk=by_folds.risk,
        scores={name: mean_score(name) for name in trial.estimate.scores},
        batch_risks=by_folds.batch_risks,
    )
    trial = replace(trial, estimate=estimate, left_out=tuple(by_folds.left_out))
    return Outcome(by_spans.candidate, FOLDS, [trial], is_finalist=True)
