"""Describe a fit in the terms of the allow-list."""

from __future__ import annotations

from collections.abc import Iterator

from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from ..._certificates.premises import WEIGHTED, Case, Fact
from ..._meta.wrappers import Layers
from ..criteria.capacity import is_fixed
from ..records.fit import Fit


def facts_of_weights(fit: Fit) -> Iterator[Fact]:
    """Whatever they were called on the way, these are the weights that reached the machine."""
    if fit.is_weighted:
        yield WEIGHTED
    elif fit.solution is not None and not fit.solution.problem.training.weight.all():
        yield Fact(Case.UNLISTED, "the machine left some of the rows out of its fit")


def facts_of_model(layers: Layers) -> Iterator[Fact]:
    def not_covered(estimator: BaseEstimator) -> str:
        return f"no bound from the training rows covers this use of {type(estimator).__name__}"

    machine = layers.machine
    if machine is None:
        yield Fact(Case.OTHER_MODEL, not_covered(layers.model))
    for container in layers.containers:
        if type(container) not in (Pipeline, TransformedTargetRegressor):
            yield Fact(Case.UNLISTED, not_covered(container))
    for step in [*layers.target_wrappers, *layers.steps]:
        if not is_fixed(step):
            reason = f"{type(step).__name__} was fitted on the same rows as the model"
            yield Fact(Case.FITTED_STEP, reason)
    if machine is not None:
        spec = machine.spec
        facts = spec.facts()
        has_unlisted_parameter = not facts.keys() >= layers.model.get_params(deep=False).keys()
        if type(layers.model) is not spec.certified_type or has_unlisted_parameter:
            yield Fact(Case.UNLISTED, not_covered(layers.model))
        yield from facts.values()
