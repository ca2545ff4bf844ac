"""What a fitted search shows of itself in a notebook."""

from __future__ import annotations

from .._checks import is_number
from .._notebook import summary_of_columns
from .._pipelines.wrappers import take_apart
from .criteria.criteria import criterion_for
from .delegation import Delegate

#: A parameter may be a whole estimator or an array, so its text is cut to this many characters.
_LONGEST_VALUE = 120


def _value(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) and is_number(value) else repr(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def summary_of_search(search: Delegate) -> dict[str, str]:
    rows = {}
    winner = take_apart(getattr(search, "best_estimator_", None)).model
    columns = getattr(getattr(winner, "kernel_", None), "column_kinds", {})
    if hasattr(search, "best_params_"):
        chosen = ", ".join(f"{name}={_value(value)}" for name, value in search.best_params_.items())
        rows["Winner"] = chosen or "the estimator as given"
    if (criterion := criterion_for(search.criterion_)) is not None:
        n_candidates = len(search.cv_results_["params"])
        rows["Criterion"] = f"{criterion.description}, over {n_candidates:,} candidates"
    if hasattr(search, "best_score_"):
        metric = search.refit if search.multimetric_ else search.scoring
        named = f" ({metric})" if isinstance(metric, str) else ""
        rows["Score"] = f"{search.best_score_:.4g}{named}: an estimate, optimistic for having won"
        if columns and criterion is not None and not criterion.scores_unseen_rows:
            rows["Score"] += (
                ", and more so since the kernel was learned on these rows. Pass cv for a fair one"
            )
    rows["Certificate"] = str(search.risk_bound_)
    if search.score_bound_ is not None:
        confidence = f"{100 * search.confidence_level:g}% confidence"
        rows["Score bound"] = f"at least {search.score_bound_:.4g}, with {confidence}"
    return rows | summary_of_columns(columns)
