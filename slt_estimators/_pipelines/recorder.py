"""Find out what wrappers hand to their machine, without fitting it."""

from __future__ import annotations

import warnings
from typing import NoReturn, Self

import joblib
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from .._samples.sample import Sample
from .._typing import ArrayLike, MatrixLike
from .wrappers import find_machine, fit_params_for, take_apart, with_model

#: The arguments of a machine's ``fit``: X, y and ``sample_weight``.
Data = tuple[MatrixLike, ArrayLike, ArrayLike | None]

RESPONSE_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


class _Recorder(BaseEstimator):
    """Stands in for a machine and all its clones, and keeps the arguments of the first fit."""

    def __init__(self, machine: BaseEstimator) -> None:
        self.machine = machine
        for name in RESPONSE_METHODS:
            if hasattr(machine, name):
                setattr(self, name, _refuse)

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.__dict__.setdefault("received_", (X, y, sample_weight))
        return self

    def set_params(self, **params: object) -> Self:
        """Ensembles and searches set some, which do not bear on the data."""
        return self

    def get_metadata_routing(self) -> object:
        return self.machine.get_metadata_routing()

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.machine)


def _refuse(X: MatrixLike) -> NoReturn:
    raise NotImplementedError("The machine has not been fitted.")


def fit_steps(estimator: BaseEstimator, sample: Sample) -> tuple[BaseEstimator, Data]:
    """Fit a pipeline but for its machine. Return that shell, and what comes out of it."""
    recorder = _Recorder(take_apart(estimator).model)
    shell = clone(with_model(estimator, recorder))
    shell.fit(sample.X, sample.y, **fit_params_for(estimator, sample))
    return shell, recorder.received_


def data_reaching(estimator: BaseEstimator, sample: Sample) -> Data:
    """Return what any wrappers hand to the first fit of their machine."""
    prefix, machine = find_machine(estimator)
    recorder = _Recorder(machine.estimator)
    shell: BaseEstimator = recorder
    if prefix:
        shell = clone(estimator).set_params(**{prefix.removesuffix("__"): recorder})
    try:
        with joblib.parallel_config(backend="sequential"), warnings.catch_warnings(action="ignore"):
            shell.fit(sample.X, sample.y, **fit_params_for(estimator, sample))
    except Exception:  # a wrapper that goes on to use the fit may fail in any way
        if not hasattr(recorder, "received_"):
            raise
    if not hasattr(recorder, "received_"):
        raise ValueError(f"{type(estimator).__name__} does not fit its machine. Pass a param_grid.")
    return recorder.received_


def fit_on(estimator: BaseEstimator, sample: Sample) -> BaseEstimator:
    """Return a fitted clone. A machine that learns its kernel does so knowing any groups."""
    machine = take_apart(estimator).machine
    if machine is None or sample.groups is None or not machine.kernel.is_learned:
        return clone(estimator).fit(*sample.arguments, **fit_params_for(estimator, sample))
    shell, (X, y, weight) = fit_steps(estimator, sample)
    return with_model(shell, machine.fit(X, y, weight, sample.learner_of(X)))
