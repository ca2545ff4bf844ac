"""The table ``cv_results_``."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._typing import ScoringArgument
from ..records.estimate import Context
from ..records.outcome import Outcome, Trial
from ..scoring.scorers import SINGLE, Scores, by_name
from .winner import ranks_of

Results = dict[str, np.ndarray | list[dict[str, object]]]


def metric_names(outcomes: list[Outcome], scoring: ScoringArgument) -> list[str]:
    """A function that returns several scores tells their names only when it succeeds."""
    names = dict.fromkeys(n for each in outcomes for t in each.trials for n in t.estimate.scores)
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

    def per_trial(read: Callable[[Trial], float]) -> np.ndarray:
        return np.array([[read(trial) for trial in each.trials] for each in outcomes], dtype=float)

    def add(name: str, values: np.ndarray, splits: bool = False) -> np.ndarray:
        for k, column in enumerate(values.T if splits else []):
            table[f"split{k}_{name}"] = column
        with np.errstate(invalid="ignore"):
            table[f"mean_{name}"] = means = values.mean(axis=1)
            table[f"std_{name}"] = values.std(axis=1)
        return means

    def scores(metric: str, read: Callable[[Trial], Scores]) -> np.ndarray:
        error_score = context.metric.scorers.error_score
        missing = np.nan if isinstance(error_score, str) else error_score
        return per_trial(lambda trial: read(trial).get(metric, missing))

    add("fit_time", per_trial(lambda trial: trial.fit_seconds))
    add("score_time", per_trial(lambda trial: trial.score_seconds))
    params = [outcome.candidate.shown_params for outcome in outcomes]
    for name in dict.fromkeys(name for each in params for name in each):
        table[f"param_{name}"] = _parameter_column(name, params)
    table["params"] = params

    metrics = metric_names(outcomes, context.metric.scorers.scoring)
    main = context.metric.main if context.metric.main in metrics else metrics[0]
    for metric in metrics:
        means = add(f"test_{metric}", scores(metric, lambda t: t.estimate.scores), splits=True)
        table[f"rank_test_{metric}"] = ranks if metric == main else ranks_of(-means)
        if context.wants_training_scores:
            add(
                f"train_{metric}", scores(metric, lambda t: t.estimate.training_scores), splits=True
            )
    if len(outcomes[0].trials) == 1:
        table[f"std_test_{main}"] = per_trial(lambda trial: trial.estimate.standard_error)[:, 0]

    risk = np.array([outcome.risk for outcome in outcomes])
    empirical_risk = per_trial(lambda trial: trial.estimate.empirical_risk).mean(axis=1)
    table["empirical_risk"] = empirical_risk
    table["capacity"] = per_trial(lambda trial: trial.estimate.capacity).mean(axis=1)
    with np.errstate(invalid="ignore"):
        table["penalty"] = risk - empirical_risk
    table["structural_risk"] = risk
    table["criterion"] = np.array([outcome.criterion.name for outcome in outcomes])
    table["n_rows"] = np.full(len(outcomes), n_rows)
    return table
