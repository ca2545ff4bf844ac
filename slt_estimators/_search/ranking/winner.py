"""Rank the outcomes of a search, and pick the winner."""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import rankdata

from ..._meta.blend import Blend
from ..records.outcome import Outcome, comparable_risks

#: A much simpler candidate may have a higher risk by this many standard errors of the difference,
#: and still win. Granting a whole one to any simpler candidate cost classifiers 0.5 points on 24
#: data sets.
_STANDARD_ERRORS = 0.5
#: It is much simpler if its amplitude is smaller by this factor. Each further factor earns the same
#: allowance again.
_MUCH_SIMPLER = 4.0
#: The limit on that allowance, however simple a candidate is.
_MOST_STANDARD_ERRORS = 2.0


def ranks_of(values: np.ndarray) -> np.ndarray:
    """Rank from the least value up. Ties share the better rank, and NaN comes last."""
    is_known = ~np.isnan(values)
    ranks = np.full(len(values), is_known.sum() + 1, dtype=np.int32)
    ranks[is_known] = rankdata(values[is_known], method="min")
    return ranks


def rank(outcomes: list[Outcome], prefers_simpler: bool) -> np.ndarray:
    """Rank the outcomes by risk, but with a blend, a finalist or a simpler one on top."""
    risks = comparable_risks(outcomes)
    if isinstance(outcomes[-1].candidate.estimator, Blend):  # the caller has asked for it
        risks[-1] = -np.inf
    elif prefers_simpler and np.isfinite(risks).any():
        is_finalist = np.array([each.is_finalist for each in outcomes])
        eligible = np.where(is_finalist | ~is_finalist.any(), risks, np.nan)
        best = outcomes[int(np.nanargmin(eligible))]
        credits = np.array([_credit_for_simplicity(each, best) for each in outcomes])
        chosen = int(np.nanargmin(eligible - credits))
        if risks[chosen] > np.nanmin(risks):
            risks[chosen] = -np.inf
    return ranks_of(risks)


def _credit_for_simplicity(outcome: Outcome, best: Outcome) -> float:
    if outcome.candidate.family != best.candidate.family:  # amplitudes are in their own units
        return 0.0
    own_terms = outcome.batch_risks
    best_terms = best.batch_risks
    if own_terms is None or best_terms is None or len(own_terms) != len(best_terms):
        return 0.0
    own, other = (each.mean(lambda trial: trial.amplitude) for each in (outcome, best))
    if not (0 < own < other and math.isfinite(outcome.risk)):
        return 0.0
    # A smoothed count flatters the constant classifier, whose margins are all 1 or -1.
    if outcome.trials[0].estimate.error_rate > best.trials[0].estimate.error_rate:
        return 0.0
    differences = own_terms - best_terms
    # One wild row widens the standard error by about as much as it adds to the difference. So
    # this is the smaller of the error's two readings, from all batches and without the extreme.
    tamed = differences.clip(max=np.sort(differences)[-min(2, len(differences))])
    standard_error = float(min(differences.std(), tamed.std())) * math.sqrt(len(differences))
    simplicity = math.log(other / own) / math.log(_MUCH_SIMPLER)
    return min(_STANDARD_ERRORS * simplicity, _MOST_STANDARD_ERRORS) * standard_error


def best_index(outcomes: list[Outcome], ranks: np.ndarray) -> int:
    """Return the first candidate of the best rank, among those that could be fitted at all."""
    never_fitted = np.array([len(each.failures) == len(each.trials) for each in outcomes])
    return int(np.lexsort((ranks, never_fitted))[0])
