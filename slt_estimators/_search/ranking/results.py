"""Rank the outcomes of a search, pick the winner, and lay them out as ``cv_results_``."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from ..._families.blend import Blend
from ..._typing import ScoringArgument
from ..records import Context, Estimate, Outcome, comparable_risks
from ..scoring import SINGLE, Scores, by_name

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
    own, other = (each.mean(lambda estimate: estimate.amplitude) for each in (outcome, best))
    if not (0 < own < other and math.isfinite(outcome.risk)):
        return 0.0
    # A smoothed count flatters the constant classifier, whose margins are all 1 or -1.
    if outcome.estimates[0].error_rate > best.estimates[0].error_rate:
        return 0.0
    differences = own_terms - best_terms
    # One wild row widens the standard error by about as much as it adds to the difference. So
    # this is the smaller of the error's two readings, from all batches and without the extreme.
    clipped = differences.clip(max=np.sort(differences)[-min(2, len(differences))])
    standard_error = float(min(differences.std(), clipped.std())) * math.sqrt(len(differences))
    simplicity = math.log(other / own) / math.log(_MUCH_SIMPLER)
    return min(_STANDARD_ERRORS * simplicity, _MOST_STANDARD_ERRORS) * standard_error


def best_index(outcomes: list[Outcome], ranks: np.ndarray) -> int:
    """Return the first candidate of the best rank, among those that could be fitted at all."""
    never_fitted = np.array([each.has_failed for each in outcomes])
    return int(np.lexsort((ranks, never_fitted))[0])


Results = dict[str, np.ndarray | list[dict[str, object]]]


def metric_names(outcomes: list[Outcome], scoring: ScoringArgument) -> list[str]:
    """A function that returns several scores tells their names only when it succeeds."""
    names = dict.fromkeys(n for each in outcomes for t in each.estimates for n in t.scores)
    return [name for name in names if name != SINGLE] or list(by_name(scoring))


def _parameter_column(name: str, params: list[dict[str, object]]) -> np.ma.MaskedArray:
    present = {i: each[name] for i, each in enumerate(params) if name in each}
    are_numbers = all(isinstance(v, int | float | np.number | np.bool_) for v in present.values())
    dtype = np.array(list(present.values())).dtype if are_numbers else object
    column = np.ma.MaskedArray(np.zeros(len(params), dtype), mask=True)
    for i, value in present.items():
        column[i] = value
    return column


def tabulate(outcomes: list[Outcome], ranks: np.ndarray, context: Context, n_rows: int) -> Results:
    """Return ``GridSearchCV``'s columns and our own. ``ranks`` are those of the main metric."""
    table: Results = {}

    def per_fold(read: Callable[[Estimate], float]) -> np.ndarray:
        return np.array(
            [[read(estimate) for estimate in each.estimates] for each in outcomes], dtype=float
        )

    def add(name: str, values: np.ndarray, splits: bool = False) -> np.ndarray:
        for k, column in enumerate(values.T if splits else []):
            table[f"split{k}_{name}"] = column
        with np.errstate(invalid="ignore", over="ignore"):
            table[f"mean_{name}"] = means = values.mean(axis=1)
            table[f"std_{name}"] = values.std(axis=1)
        return means

    def scores(metric: str, read: Callable[[Estimate], Scores]) -> np.ndarray:
        error_score = context.metric.scorers.error_score
        missing = np.nan if isinstance(error_score, str) else error_score
        return per_fold(lambda estimate: read(estimate).get(metric, missing))

    add("fit_time", per_fold(lambda estimate: estimate.fit_seconds))
    add("score_time", per_fold(lambda estimate: estimate.score_seconds))
    params = [outcome.candidate.shown_params for outcome in outcomes]
    for name in dict.fromkeys(name for each in params for name in each):
        table[f"param_{name}"] = _parameter_column(name, params)
    table["params"] = params

    metrics = metric_names(outcomes, context.metric.scorers.scoring)
    main = context.metric.main if context.metric.main in metrics else metrics[0]
    for metric in metrics:
        means = add(f"test_{metric}", scores(metric, lambda t: t.scores), splits=True)
        table[f"rank_test_{metric}"] = ranks if metric == main else ranks_of(-means)
        if context.wants_training_scores:
            add(f"train_{metric}", scores(metric, lambda t: t.training_scores), splits=True)
    if len(outcomes[0].estimates) == 1:
        table[f"std_test_{main}"] = per_fold(lambda estimate: estimate.standard_error)[:, 0]

    risk = np.array([outcome.risk for outcome in outcomes])
    empirical_risk = per_fold(lambda estimate: estimate.empirical_risk).mean(axis=1)
    table["empirical_risk"] = empirical_risk
    table["capacity"] = per_fold(lambda estimate: estimate.capacity).mean(axis=1)
    with np.errstate(invalid="ignore"):
        table["penalty"] = risk - empirical_risk
    table["structural_risk"] = risk
    table["criterion"] = np.array([outcome.criterion.name for outcome in outcomes])
    table["n_rows"] = np.full(len(outcomes), n_rows)
    return table
