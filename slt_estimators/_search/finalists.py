"""Check by real refits the regressors that spans may have misjudged.

A span is a first-order estimate. Where it is large, other rows would step in for the one that is
left out, so it overstates the error of a flexible fit to clean data, at times several-fold.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .evaluation import Outcome

#: A candidate's hopeful risk is the geometric mean of its training risk and its estimate. It is in
#: doubt if that is below this share of the least estimate. On twelve data sets, checking a few such
#: candidates brought the RMSE from 5% above that of five folds to within 1%.
_HOPEFUL_SHARE = 0.7
#: So many of them are checked for their estimate, and so many more for their hopeful risk.
_N_EACH_WAY = 2


def in_doubt(outcomes: list[Outcome]) -> list[int]:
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
    return Outcome(by_spans.candidate, "cv", [replace(trial, estimate=estimate)], is_finalist=True)
