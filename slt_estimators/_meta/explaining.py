"""Reach a machine's ``contributions`` through the estimators that wrap it."""

from __future__ import annotations

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .._problems.functions.contributions import NotDefinedError
from .._typing import MatrixLike
from .wrappers import take_apart

#: Each of their outputs is a function of the same column of their input alone.
_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def contributions_through(model: BaseEstimator, X: MatrixLike) -> np.ndarray:
    """In a pipeline, only scalers may come before the machine."""
    layers = take_apart(model)
    others = [step for step in layers.steps if not isinstance(step, _SCALERS)]
    others += [each for each in layers.containers if not isinstance(each, Pipeline)]
    others += [] if hasattr(layers.model, "contributions") else [layers.model]
    if others := others + layers.target_wrappers:
        raise NotDefinedError(f"through {type(others[0]).__name__}")
    for step in layers.steps:
        X = step.transform(X)
    return layers.model.contributions(X)
