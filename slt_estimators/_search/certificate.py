"""Decide whether a theorem covers the winner, and if not, which premise fails.

The kind of bound follows from the winner's parameters alone, never from the bounds' values, so
only the choice of the candidate has to be paid for.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor

from .. import bounds
from .._machines.network import RegularizationNetworkRegressor
from .._machines.svc import KernelSVC
from ..bounds import RiskBound
from ..bounds._result import ERROR_RATE, miss_rate
from ..kernels._registry import takes_gamma
from . import theorems
from .capacity import is_fixed, proved_capacity
from .paths import Fit
from .sample import Sample, treats_rows_alike
from .scoring import as_columns
from .theorems import Terms

_HOLD_OUT = "set validation_fraction to certify it on held-out rows."


def uncertified(estimator: Any, terms: Terms, reason: str) -> RiskBound:
    """Return the only bound that needs no premise: the risk is at most 1."""
    loss, tolerance = ERROR_RATE, None
    if not is_classifier(estimator):
        tolerance = terms.tolerance
        loss = "risk" if tolerance is None else miss_rate(tolerance)
    return RiskBound(
        1.0, 0.0, math.nan, terms.confidence_level, loss, "none", False, False, reason, tolerance
    )


def dependence(whole: Sample, cv: Any) -> str | None:
    """Return why the rows cannot be taken for an unweighted, independent sample."""
    if whole.groups is not None or not treats_rows_alike(cv):
        return (
            "groups, or a cv that may stand for groups or time, mean that the rows are not "
            "independent, and every bound needs that; judge the model by best_score_."
        )
    if whole.is_weighted:
        return "the bounds are for unweighted rows; fit without sample_weight to get one."
    return None


@dataclass(frozen=True)
class Certifier:
    """``obstacle`` is a failed premise that no kind of bound can do without."""

    terms: Terms
    criterion: Any
    validation: Sample | None
    obstacle: str | None

    def certify(self, fit: Fit) -> tuple[RiskBound, dict[Any, RiskBound]]:
        """Return the winner's bound, and with held-out rows each class's. This never raises."""
        estimator = fit.estimator
        if not (is_classifier(estimator) or is_regressor(estimator)):
            return uncertified(
                estimator, self.terms, "only classifiers and regressors have bounds."
            ), {}
        if self.obstacle is not None:
            return uncertified(estimator, self.terms, self.obstacle), {}
        try:
            bound, by_class = (
                (self._from_training(fit), {})
                if self.validation is None
                else self._from_holdout(fit, self.validation)
            )
        except Exception as error:
            cure = f"; {_HOLD_OUT}" if self.validation is None else "."
            reason = f"the bound could not be computed ({str(error).rstrip('.')}){cure}"
            return uncertified(estimator, self.terms, reason), {}
        informative = bound.certified and bound.upper < _constant_risk(
            fit.sample.y, bound.tolerance
        )
        return replace(bound, informative=bool(informative)), by_class

    def _from_holdout(self, fit: Fit, held: Sample) -> tuple[RiskBound, dict[Any, RiskBound]]:
        level, price = (
            self.terms.confidence_level,
            fit.candidate.price if self.criterion == "holdout" else 1,
        )
        y, guess = as_columns(held.y), as_columns(fit.estimator.predict(held.X))
        if is_regressor(fit.estimator):
            tolerance = self.terms.tolerance or theorems.round_up(self.terms.typical_miss)
            misses = (~(abs(y.astype(float) - guess) <= tolerance)).sum(axis=0)
            found = [
                bounds.holdout_bound(count, held.n, level, price * len(misses)) for count in misses
            ]
            return theorems.worst_target(found, tolerance), {}
        wrong, by_class = (y != guess).any(axis=1), {}
        classes = (
            np.unique(np.concatenate([as_columns(fit.sample.y), y])).tolist()
            if y.shape[1] == 1
            else []
        )
        for label in classes:
            own = wrong[y[:, 0] == label]
            if len(own):
                found_one = bounds.holdout_bound(
                    int(own.sum()), len(own), level, price * len(classes)
                )
                by_class[label] = replace(found_one, loss=f"{ERROR_RATE} of class {label!r}")
            else:
                reason = "no held-out row has this class; raise validation_fraction."
                by_class[label] = uncertified(fit.estimator, self.terms, reason)
        return bounds.holdout_bound(int(wrong.sum()), held.n, level, price), by_class

    def _from_training(self, fit: Fit) -> RiskBound:
        obstacle, capacity = _kernel_obstacle(fit), proved_capacity(fit)
        if getattr(fit.layers.machine, "probability", False):
            obstacle, capacity = (
                "probability=True moves the threshold that the bounds are about",
                None,
            )
        if capacity is not None and (obstacle is not None or self.criterion == "vc"):
            if not _has_missing_values(fit.sample.X):
                return theorems.vc(fit, capacity, theorems.training_error(fit), self.terms)
            obstacle = "the capacity of a tree does not cover missing values"
        if obstacle is not None:
            return uncertified(fit.estimator, self.terms, f"{obstacle}; {_HOLD_OUT}")
        return theorems.BY_NAME[self._kind(fit.layers.model)](fit, self.terms)

    def _kind(self, machine: Any) -> str:
        if self.criterion in ("rademacher", "pac_bayes"):
            return self.criterion
        if isinstance(machine, RegularizationNetworkRegressor):
            return "pac_bayes"
        classifier = isinstance(machine, KernelSVC)
        # Compression needs the same problem to be solved on the support vectors alone.
        rebuilds = machine.max_norm is None and machine.n_centers is None
        if classifier and (
            machine.class_weight == "balanced" or (machine.lam and len(machine.classes_) > 2)
        ):
            rebuilds = False
        return "compression" if rebuilds else "pac_bayes" if classifier else "rademacher"


def _kernel_obstacle(fit: Fit) -> str | None:
    """Return why the bounds for a fixed, positive definite kernel do not cover this fit."""
    layers, machine = fit.layers, fit.layers.machine
    if machine is None:
        return f"no bound from the training rows covers this use of {type(layers.model).__name__}"
    for step in [*layers.target_wrappers, *layers.steps]:
        if not is_fixed(step):
            return f"{type(step).__name__} was fitted on the same rows as the model"
    if takes_gamma(machine.kernel) and str(machine.gamma) in ("scale", "variance"):
        return f"gamma={machine.gamma!r} makes the kernel depend on the rows, unlike a number"
    if not machine.kernel_.positive_definite:
        return "the kernel is not known to be positive definite and fixed in advance"
    if isinstance(machine, KernelSVC) and not machine.class_weight_.all():
        return "a class has zero weight"
    return None


def _has_missing_values(X: Any) -> bool:
    try:
        return bool(np.isnan(X.data if sp.issparse(X) else np.asarray(X, dtype=float)).any())
    except (TypeError, ValueError):
        return True


def _constant_risk(y: Any, tolerance: float | None) -> float:
    """The training risk of the best constant guess."""
    Y = as_columns(y)
    if tolerance is None:
        return 1 - min(np.unique(column, return_counts=True)[1].max() for column in Y.T) / len(Y)
    columns = np.sort(Y.astype(float), axis=0).T
    covered = (
        (c.searchsorted(c + 2 * tolerance, "right") - np.arange(len(c))).max() for c in columns
    )
    return 1 - min(covered) / len(Y)
