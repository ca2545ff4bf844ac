"""Rank the outcomes of a search, tabulate them, and warn of what went wrong."""

from __future__ import annotations

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from .._certificates import theorems
from .._checks import is_number
from .evaluation import Outcome


def comparable_risks(outcomes: list[Outcome]) -> np.ndarray:
    """Return the risks, rounded so that sums in another order still tie."""
    return np.array([float(f"{outcome.mean('risk'):.12g}") for outcome in outcomes])


def _ranks(outcomes: list[Outcome]) -> np.ndarray:
    risks = comparable_risks(outcomes)
    known = ~np.isnan(risks)
    ranks = np.full(len(risks), known.sum() + 1, dtype=np.int32)
    ranks[known] = rankdata(risks[known], method="min")
    return ranks


def best_index(outcomes: list[Outcome]) -> int:
    """The first candidate of the best rank, among those that could be fitted at all."""
    failed = [len(outcome.errors) == len(outcome.trials) for outcome in outcomes]
    if all(failed):
        raise outcomes[0].errors[0]
    return int(np.lexsort((_ranks(outcomes), np.array(failed)))[0])


def _column(values: list[Any], missing: list[bool]) -> np.ma.MaskedArray:
    present = [value for value, absent in zip(values, missing, strict=True) if not absent]
    column = np.zeros(
        len(values), np.array(present).dtype if all(map(is_number, present)) else object
    )
    for i in np.flatnonzero(np.logical_not(missing)):
        column[i] = values[i]
    return np.ma.MaskedArray(column, missing)


def tabulate(outcomes: list[Outcome]) -> dict[str, Any]:
    """Return ``cv_results_``."""
    params = [outcome.candidate.params for outcome in outcomes]
    table: dict[str, Any] = {"params": params}
    for name in dict.fromkeys(name for each in params for name in each):
        table[f"param_{name}"] = _column(
            [p.get(name) for p in params], [name not in p for p in params]
        )
    if len(outcomes[0].trials) > 1:
        for k in range(len(outcomes[0].trials)):
            table[f"split{k}_test_score"] = np.array(
                [each.trials[k].estimate.score for each in outcomes]
            )
    means = {
        name: np.array([outcome.mean(name) for outcome in outcomes], dtype=float)
        for name in ("score", "risk", "empirical_risk", "capacity")
    }
    seconds = [[trial.seconds for trial in outcome.trials] for outcome in outcomes]
    with np.errstate(invalid="ignore"):
        penalty = means["risk"] - means["empirical_risk"]
    return table | {
        "mean_test_score": means["score"],
        "std_test_score": np.array([outcome.std for outcome in outcomes]),
        "rank_test_score": _ranks(outcomes),
        "mean_fit_time": np.array([np.mean(each) for each in seconds]),
        "std_fit_time": np.array([np.std(each) for each in seconds]),
        "empirical_risk": means["empirical_risk"],
        "capacity": means["capacity"],
        "penalty": penalty,
        "structural_risk": means["risk"],
        "criterion": np.array([outcome.criterion for outcome in outcomes]),
    }


def warn_of_trouble(outcomes: list[Outcome], classifier: bool, own_grid: bool) -> None:
    """The automatic structure probes extreme points on purpose, so their slowness is no news."""
    failures = Counter(f"{type(e).__name__}: {e}" for each in outcomes for e in each.errors[:1])
    if failures:
        causes = "\n".join(f"{count} with {cause}" for cause, count in failures.most_common(5))
        _warn(
            f"{failures.total()} of {len(outcomes)} candidates failed, and got error_score:\n"
            f"{causes}",
            FitFailedWarning,
        )
    slow = [each.candidate.params for each in outcomes if not all(t.converged for t in each.trials)]
    if slow and own_grid:
        _warn(
            f"{len(slow)} candidates did not converge, among them {slow[0]}. Scale the features, "
            "or raise max_iter.",
            ConvergenceWarning,
        )
    criterion = outcomes[0].criterion
    risks = comparable_risks(outcomes)
    is_rate = criterion in theorems.NAMES or (criterion == "vc" and classifier)
    if np.isnan(risks).all():
        _warn(
            "Every candidate's score is NaN, so the first one was chosen. Check scoring and cv.",
            UserWarning,
        )
    elif not (risks < (1 if is_rate else np.inf)).any():
        _warn(
            f"criterion={criterion!r} is vacuous for every candidate: there are too few rows for "
            "their capacity, and the first one was chosen. Use criterion='auto' ('span', 'loo' "
            "or 'cv') to rank them, and validation_fraction to certify the winner.",
            UserWarning,
        )


def _warn(message: str, category: type[Warning]) -> None:
    warnings.warn(message, category, stacklevel=6)
