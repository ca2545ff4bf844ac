"""Share out the keyword arguments of ``fit`` among the estimator, the scorer and the splitter."""

from __future__ import annotations

import inspect
import warnings
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._machines.inputs import check_labels, check_targets, check_weights
from ..kernels._rows import count_rows
from .sample import Sample
from .wrappers import take_apart


def is_routing() -> bool:
    return sklearn.get_config()["enable_metadata_routing"]


def make_router(search: Any) -> MetadataRouter:
    """Without a splitter of the caller's, ``groups`` are accepted, and give grouped folds."""
    estimator = search._base()
    splitter = search.cv if hasattr(search.cv, "split") else GroupKFold()
    to_scorer = (
        MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
    )
    return (
        MetadataRouter(owner=type(search).__name__)
        .add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
        .add(scorer=check_scoring(estimator, search.scoring), method_mapping=to_scorer)
        .add(splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    )


def _scorer_takes_weights(estimator: Any, scoring: Any) -> bool:
    """Whether the scorer might: a named metric without the argument is found out by its request."""
    if scoring is None:
        return "sample_weight" in inspect.signature(estimator.score).parameters
    scorer = check_scoring(estimator, scoring)
    if hasattr(scorer, "set_score_request"):
        return scoring not in ("max_error", "neg_max_error")
    return "sample_weight" in inspect.signature(scorer).parameters


def make_sample(search: Any, X: Any, y: Any, params: dict[str, Any]) -> Sample:
    """Check what every candidate needs of the data. X is left as the caller holds it."""
    estimator = search._base()
    if X is None or np.isscalar(X):
        raise ValueError(f"X must hold one row for each sample; got {X!r}.")
    if y is None and get_tags(estimator).target_tags.required:
        raise ValueError("SRMSearchCV requires y to be passed, but the target y is None.")
    X, y = indexable(X, y)
    n = count_rows(X)
    if n < 2:
        raise ValueError(f"A search needs at least 2 rows; got {n} sample(s), n_samples={n}.")
    if take_apart(estimator).machine is estimator and search.validation_fraction:
        clone(estimator)._training_set(X, None)  # held-out rows would otherwise go unchecked
    if is_regressor(estimator):
        check_targets(search, y, n)
    elif is_classifier(estimator) and np.size(y) == n:
        classes, labels = check_labels(search, y, n)
        y = classes[labels]
    if params.get("sample_weight") is not None:
        params = params | {"sample_weight": check_weights(params["sample_weight"], n)}
    if is_routing():
        routed = process_routing(search, "fit", **params)
        fit = routed.estimator.fit
        score = routed.scorer.score
        groups = routed.splitter.split.get("groups")
    else:
        fit = dict(params)
        score = {}
        groups = fit.pop("groups", None)
        weight = fit.pop("sample_weight", None)
        if weight is not None:
            fit[take_apart(estimator).fit_prefix + "sample_weight"] = weight
            if _scorer_takes_weights(estimator, search.scoring):
                score["sample_weight"] = weight
            else:
                warnings.warn(
                    "The scorer takes no sample_weight, so the scores are unweighted.", stacklevel=5
                )
    if groups is not None and len(groups) != n:
        raise ValueError(f"groups has {len(groups)} values, but X has {n} rows.")
    return Sample(X, y, dict(fit), dict(score), groups, get_tags(estimator).input_tags.pairwise)
