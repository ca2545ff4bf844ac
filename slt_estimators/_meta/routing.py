"""Share out the keyword arguments of ``fit`` among the estimator, the scorer and the splitter."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.model_selection import GroupKFold
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._families.blend import Blend, families_of
from .._machines.inputs import (
    check_labels,
    check_targets,
    check_weights,
    of_doubtful_classes,
    read_y,
)
from .._pipelines.wrappers import share_params, take_apart
from .._samples.dependence import read_groups
from .._samples.sample import Params, Sample
from .._samples.splits import CV
from .._tables.table import Table, as_frame
from .._typing import MatrixLike
from ..kernels._rows import count_rows


def is_routing() -> bool:
    return sklearn.get_config()["enable_metadata_routing"]


def make_router(owner: str, estimator: BaseEstimator, cv: CV) -> MetadataRouter:
    """Without a splitter of the caller's, ``groups`` are accepted, and give grouped folds."""
    splitter = cv if hasattr(cv, "split") else GroupKFold()
    to_estimator = MethodMapping().add(caller="fit", callee="fit")
    to_splitter = MethodMapping().add(caller="fit", callee="split")
    return (
        MetadataRouter(owner=owner)
        .add(estimator=estimator, method_mapping=to_estimator)
        .add(splitter=splitter, method_mapping=to_splitter)
    )


def holds_machine(estimator: BaseEstimator) -> bool:
    return any(take_apart(each).machine for each in families_of(estimator))


def make_sample(
    search: BaseEstimator,
    estimator: BaseEstimator,
    X: MatrixLike,
    y: MatrixLike | None,
    params: Params,
) -> Sample:
    """Check what every candidate needs of the data. X is left as the caller holds it."""
    if X is None or isinstance(X, str | int | float):
        raise ValueError(f"X must hold one row for each sample; got {X!r}.")
    if y is None and get_tags(estimator).target_tags.required:
        raise ValueError(
            f"{type(search).__name__} requires y to be passed, but the target y is None."
        )
    as_frame(X)  # refuses a lazy one
    if isinstance(X, Mapping) and not sp.issparse(X):  # a DOK matrix is a dict too
        X = Table.of(X)
    X, y = indexable(X, y)
    n = count_rows(X)
    if n < 2:
        raise ValueError(
            f"Rows are left out, so at least 2 are needed; got {n} sample(s), n_samples={n}."
        )

    layers = take_apart(estimator)
    if layers.machine is not None and not layers.prefix and search.validation_fraction:
        layers.machine.check_rows(X)  # held-out rows would otherwise go unchecked
    has_machine = holds_machine(estimator)
    if has_machine and is_classifier(estimator):
        classes, labels = check_labels(search, y, n)
        y = classes[labels]
    elif has_machine and is_regressor(estimator):
        check_targets(search, y, n)
    elif is_classifier(estimator) and not sp.issparse(
        y
    ):  # another library's, which gets y as it is
        for warning in of_doubtful_classes(np.unique(read_y(y).astype(str)), n_rows=0):
            warnings.warn(warning, stacklevel=2)
    if (weight := params.get("sample_weight")) is not None and has_machine:
        params = {**params, "sample_weight": check_weights(weight, n)}

    if is_routing():
        routed = process_routing(search, "fit", **params)
        fit, split = dict(routed.estimator.fit), dict(routed.splitter.split)
        score = {name: value for name, value in fit.items() if name == "sample_weight"}
        # Without params, scikit-learn returns a stand-in on which ``in`` never ends.
        if (to_scorer := routed.get("scorer")) is not None:
            score = dict(to_scorer.score)  # otherwise rows count as they do in the fit
    else:
        split = {"groups": params.get("groups")}
        given = {name: value for name, value in params.items() if name != "groups"}
        if given.get("sample_weight", 1) is None:
            del given["sample_weight"]
        fit = dict(share_params(estimator, given))
        score = {name: value for name, value in given.items() if name == "sample_weight"}
    split = {name: value for name, value in split.items() if value is not None}
    if "groups" in split:
        split["groups"] = read_groups(split["groups"], n)
    pairwise = get_tags(estimator).input_tags.pairwise
    return Sample(X, y, fit, score, split, pairwise, isinstance(estimator, Blend))
