"""Reach the model at the end of pipelines and target transformers."""

from __future__ import annotations

import copy
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn import get_config, preprocessing
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._machines.base import KernelMachine
from .._machines.penalised import PenalisedMachine
from .._machines.tunable import Tunable
from .._problems.functions.contributions import has_contributions, not_defined
from .._samples.sample import Params, Sample
from .._typing import MatrixLike

#: Modules whose steps ignore y, unless their tags require it.
_UNSUPERVISED = re.compile(
    r"sklearn\.(cluster|compose|decomposition|feature_extraction|impute|kernel_approximation"
    r"|manifold|pipeline|preprocessing|random_projection)"
)


@dataclass(frozen=True)
class Layers:
    """An estimator taken apart, fitted or not.

    Attributes
    ----------
    model : estimator
        What makes the predictions.
    prefix, fit_prefix : str
        What precedes the model's parameters in ``set_params``, and its arguments in ``fit``.
    steps : list
        The transformers of X.
    target_wrappers : list of TransformedTargetRegressor
    containers : list
        Those, and every pipeline.
    """

    model: BaseEstimator
    prefix: str
    fit_prefix: str
    steps: list[BaseEstimator]
    target_wrappers: list[TransformedTargetRegressor]
    containers: list[BaseEstimator]

    @property
    def machine(self) -> Tunable | None:
        """The model, if it is one of our machines and fits as they do; otherwise None."""
        is_ours = (
            isinstance(self.model, PenalisedMachine) and type(self.model).fit is KernelMachine.fit
        )
        return Tunable(self.model) if is_ours else None

    @property
    def predicts_as_solved(self) -> bool:
        """Whether the model is a machine whose solution tells what it predicts."""
        return self.machine is not None and self.machine.predicts_as_solved


def take_apart(estimator: BaseEstimator) -> Layers:
    prefix = ""
    fit_prefix = ""
    steps: list[BaseEstimator] = []
    wrappers = []
    containers: list[BaseEstimator] = []
    while True:
        if isinstance(estimator, Pipeline):
            containers.append(estimator)
            for _, step in estimator.steps[:-1]:
                _flatten(step, steps, containers)
            name, estimator = estimator.steps[-1]
            fit_prefix += f"{name}__"
        elif isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
            containers.append(estimator)
            wrappers.append(estimator)
            name = "regressor"
            estimator = getattr(estimator, "regressor_", estimator.regressor)
        else:
            return Layers(estimator, prefix, fit_prefix, steps, wrappers, containers)
        prefix += f"{name}__"


def _flatten(
    step: BaseEstimator | str | None, steps: list[BaseEstimator], containers: list[BaseEstimator]
) -> None:
    if isinstance(step, Pipeline):
        containers.append(step)
        for _, inner in step.steps:
            _flatten(inner, steps, containers)
    elif not (step is None or isinstance(step, str)):
        steps.append(step)


def given_column_kinds(estimator: BaseEstimator) -> Mapping[Hashable, str]:
    """Return what the part that first reads X has been told of its columns."""
    layers = take_apart(estimator)
    first = [*layers.steps, layers.model][0]
    kinds = getattr(getattr(first, "kernel", first), "column_kinds", None)
    return kinds if isinstance(kinds, Mapping) else {}  # its own fit refuses anything else


def configure(estimator: BaseEstimator, params: Params) -> BaseEstimator:
    """Return an unfitted copy with these parameters."""
    configured = clone(estimator)
    configured.set_params(**clone(params, safe=False))  # a FrozenEstimator's returns None
    return configured


def with_model(estimator: BaseEstimator, model: BaseEstimator) -> BaseEstimator:
    """Return a copy that shares the other steps, fitted or not, but ends in ``model``."""
    if isinstance(estimator, Pipeline):
        estimator = copy.copy(estimator)
        *steps, (name, last) = estimator.steps
        estimator.steps = [*steps, (name, with_model(last, model))]
    elif isinstance(estimator, TransformedTargetRegressor):
        estimator = copy.copy(estimator)
        if hasattr(estimator, "regressor_"):
            estimator.regressor_ = with_model(estimator.regressor_, model)
            model = clone(model)
        estimator.regressor = with_model(estimator.regressor, model)
    else:
        return model
    return estimator


def learns_from_y(estimator: BaseEstimator, sample: Sample) -> bool:
    """Whether a step before the model reads y.

    Tags do not settle it (``SelectKBest`` does not *require* y), so a step that is not known to be
    unsupervised is fitted with y and without, to see.
    """
    steps = take_apart(estimator).steps
    nested = (
        value
        for step in steps
        if hasattr(step, "get_params")
        for value in step.get_params().values()
    )
    parts = [
        part for part in (*steps, *nested) if hasattr(part, "fit") and not isinstance(part, type)
    ]
    if any(hasattr(part, "fit_resample") for part in parts):
        return True
    if any(
        get_tags(part).target_tags.required for part in parts if isinstance(part, BaseEstimator)
    ):
        return True
    if all(_UNSUPERVISED.match(type(part).__module__) for part in parts):
        return False
    try:
        chain = Pipeline([(f"step{i}", step) for i, step in enumerate(steps)])
        a, b = (clone(chain).fit_transform(sample.X, y) for y in (sample.y, None))
        return bool((a != b).nnz) if sp.issparse(a) else not np.array_equal(a, b)
    except Exception:  # a step that needs y may fail in any way without it
        return True


def find_machine(estimator: BaseEstimator) -> tuple[str, Tunable]:
    """Return the one machine within any wrappers, after the prefix of its parameters."""
    nested = {f"{name}__": value for name, value in estimator.get_params().items()}
    found = {p: m for p, m in {"": estimator, **nested}.items() if isinstance(m, PenalisedMachine)}
    frozen = tuple(
        p for p, m in {"": estimator, **nested}.items() if isinstance(m, FrozenEstimator)
    )
    found = {p: m for p, m in found.items() if not p.startswith(frozen)}
    if len(found) != 1:
        raise ValueError(
            "param_grid=None builds a structure for one kernel machine that has targets, such as "
            f"KernelSVC, and {type(estimator).__name__} holds {len(found)} that can be fitted. "
            "Pass a param_grid."
        )
    prefix, machine = found.popitem()
    return prefix, Tunable(machine)


def share_params(estimator: BaseEstimator, params: Params) -> Params:
    """Return an estimator's arguments of ``fit``, given those of a search or a blend."""
    if get_config()["enable_metadata_routing"]:
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner="SRMSearchCV").add(own=estimator, method_mapping=mapping)
        return router.route_params(caller="fit", params=dict(params))["own"]["fit"]
    prefix = take_apart(estimator).fit_prefix
    return {prefix * (name == "sample_weight") + name: value for name, value in params.items()}


def fit_params_for(estimator: BaseEstimator, sample: Sample) -> Params:
    """Return the keyword arguments with which a candidate is fitted on these rows."""
    if sample.is_for_families:
        return share_params(estimator, sample.fit_params)
    return sample.fit_params


#: Each of their outputs is a function of the same column of their input alone.
_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def obstacle_to_contributions(model: BaseEstimator) -> str | None:
    """Say what keeps a fitted model from a machine's exact method. Only scalers may precede it."""
    layers = take_apart(model)
    others = [step for step in layers.steps if not isinstance(step, _SCALERS)]
    others += [each for each in layers.containers if not isinstance(each, Pipeline)]
    others += [] if hasattr(layers.model, "contributions") else [layers.model]
    if others:
        return f"through {type(others[0]).__name__}"
    if layers.machine is None or layers.machine.kernel.reads_tables:
        return None
    kernel = layers.model.kernel_
    has_them = has_contributions(kernel, getattr(layers.model, "n_features_in_", 1))
    return None if has_them else f"for the kernel {kernel!r}"


def contributions_through(model: BaseEstimator, X: MatrixLike) -> np.ndarray:
    if (obstacle := obstacle_to_contributions(model)) is not None:
        raise not_defined(obstacle)
    layers = take_apart(model)
    for step in layers.steps:
        X = step.transform(X)
    return layers.model.contributions(X)
