"""Reach the model at the end of pipelines and target transformers."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import NoReturn

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from .._machines.base import KernelMachine
from .._typing import ArrayLike, MatrixLike
from .sample import Params, Sample

#: The arguments of a machine's ``fit``: X, y and ``sample_weight``.
Data = tuple[MatrixLike, ArrayLike, ArrayLike | None]

#: Modules whose steps ignore y, unless their tags require it.
_UNSUPERVISED = tuple(
    f"sklearn.{name}"
    for name in (
        "cluster",
        "compose",
        "decomposition",
        "feature_extraction",
        "impute",
        "kernel_approximation",
        "manifold",
        "pipeline",
        "preprocessing",
        "random_projection",
    )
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
    def machine(self) -> KernelMachine | None:
        """The model, if it is one of our machines and fits as they do; otherwise None."""
        ours = isinstance(self.model, KernelMachine) and type(self.model).fit is KernelMachine.fit
        return self.model if ours else None

    @property
    def predicts_as_solved(self) -> bool:
        """Whether the model's predictions and score are its solution's, not a subclass's own."""
        kind = type(self.model)
        author = next((each for each in kind.__mro__ if "_spec" in vars(each)), None)
        methods = ("predict", "decision_function", "score")
        return all(getattr(kind, name, None) is getattr(author, name, None) for name in methods)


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


def configure(estimator: BaseEstimator, params: Params) -> BaseEstimator:
    """Return an unfitted copy with these parameters."""
    return clone(estimator).set_params(**clone(params, safe=False))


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


class _Recorder(BaseEstimator):
    """Stands in for a machine, and keeps what the steps before it hand on."""

    def __init__(self, machine: KernelMachine) -> None:
        self.machine = machine

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> _Recorder:
        self.received_ = X, y, sample_weight
        return self

    def predict(self, X: MatrixLike) -> NoReturn:
        raise NotImplementedError

    def get_metadata_routing(self) -> object:
        return self.machine.get_metadata_routing()

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.machine)


def fit_steps(estimator: BaseEstimator, sample: Sample) -> tuple[BaseEstimator, Data]:
    """Fit all but the machine. Return that shell, and the X, y and weights that come out of it."""
    shell = clone(with_model(estimator, _Recorder(take_apart(estimator).model)))
    shell.fit(sample.X, sample.y, **sample.fit_params)
    return shell, take_apart(shell).model.received_


def find_machine(estimator: BaseEstimator) -> tuple[str, KernelMachine]:
    """Return the one machine within any wrappers, after the prefix of its parameters."""
    nested = {f"{name}__": value for name, value in estimator.get_params().items()}
    found = {p: m for p, m in {"": estimator, **nested}.items() if isinstance(m, KernelMachine)}
    if len(found) != 1:
        raise ValueError(
            "param_grid=None builds a structure for one kernel machine, such as KernelSVC, and "
            f"{type(estimator).__name__} holds {len(found)}. Pass a param_grid."
        )
    return found.popitem()


class _Reached(BaseException):
    """Carries the data out of a wrapper, past any handler of errors that the wrapper has."""


def data_reaching(
    estimator: BaseEstimator, prefix: str, machine: KernelMachine, sample: Sample
) -> Data:
    """Return what the wrappers hand to the first fit of their machine, which is not carried out."""

    class Probe(type(machine)):  # type: ignore[misc]
        def fit(
            self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
        ) -> NoReturn:
            raise _Reached(X, y, sample_weight)

    probe = clone(machine)
    probe.__class__ = Probe
    if prefix:
        probe = clone(estimator).set_params(**{prefix.removesuffix("__"): probe})
    try:
        with joblib.parallel_config(backend="sequential"):
            probe.fit(sample.X, sample.y, **sample.fit_params)
    except _Reached as reached:
        X, y, sample_weight = reached.args
        return X, y, sample_weight
    raise ValueError(f"{type(estimator).__name__} does not fit its machine. Pass a param_grid.")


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
    if all(type(part).__module__.startswith(_UNSUPERVISED) for part in parts):
        return False
    try:
        chain = Pipeline([(f"step{i}", step) for i, step in enumerate(steps)])
        a, b = (clone(chain).fit_transform(sample.X, y) for y in (sample.y, None))
        return bool((a != b).nnz) if sp.issparse(a) else not np.array_equal(a, b)
    except Exception:  # a step that needs y may fail in any way without it
        return True
