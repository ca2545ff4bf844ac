"""Apply the bounds to a fitted candidate's training rows. `certificate` checks their premises."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import bounds
from .._machines.network import RegularizationNetworkRegressor
from .._machines.svc import KernelSVC
from .._machines.svr import EpsilonSVR
from ..bounds import RiskBound
from ..bounds._result import miss_rate, proved
from ..bounds._tools import lattice_weight
from ..kernels._radial import DistanceKernel
from .capacity import Capacity
from .paths import Fit
from .scoring import as_columns

#: The machines for which each bound has a formula.
APPLIES_TO: dict[str, tuple[type, ...]] = {
    "compression": (KernelSVC, EpsilonSVR),
    "pac_bayes": (KernelSVC, RegularizationNetworkRegressor),
    "rademacher": (KernelSVC, EpsilonSVR, RegularizationNetworkRegressor),
}


@dataclass(frozen=True)
class Terms:
    """The confidence level, the caller's ``error_tolerance``, and a size to choose one near."""

    confidence_level: float
    tolerance: float | None
    typical_miss: float

    def paid_tolerance(self) -> tuple[float, float]:
        """Return the tolerance and its price. One from the data is put on the lattice."""
        if self.tolerance is not None:
            return self.tolerance, 1.0
        exponent = math.ceil(math.log2(self.typical_miss))
        return 2.0**exponent, 1 / lattice_weight(exponent)


def round_up(value: float) -> float:
    """Round up to three significant digits, so that a tolerance prints as it is."""
    digits = 2 - math.floor(math.log10(value or 1.0))
    return round(math.ceil(value * 10.0**digits) / 10.0**digits, digits)


def worst_target(found: list[RiskBound], tolerance: float) -> RiskBound:
    loss = miss_rate(tolerance) + (" in any one target" if len(found) > 1 else "")
    return replace(max(found, key=lambda bound: bound.upper), loss=loss, tolerance=tolerance)


def training_error(fit: Fit) -> float:
    """The share of rows that are wrong; for a machine, that lose any duel, which is no less."""
    if fit.task is not None and not fit.layers.model.probability:
        return float((fit.task.margins().min(axis=1) <= 0).mean())
    return float(
        (as_columns(fit.training_predictions()) != as_columns(fit.sample.y)).any(axis=1).mean()
    )


def vc(fit: Fit, capacity: Capacity, risk: float, terms: Terms) -> RiskBound:
    price = fit.candidate.price * capacity.price
    return bounds.vc_bound(
        risk, fit.sample.n, None, terms.confidence_level, price, log_growth=capacity.log_growth
    )


def _with_intercept(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each problem's norm and each row's ``K(x, x)``, with the intercept as a feature of 1."""
    machine = fit.layers.model
    return np.atleast_1d(
        np.hypot(machine.rkhs_norm_, machine.intercept_)
    ), fit.task.diagonal + machine.fit_intercept


def _residuals(fit: Fit) -> np.ndarray:
    return fit.task.Y - fit.task.fitted(fit.layers.model)


def rademacher(fit: Fit, terms: Terms) -> RiskBound:
    (norms, diagonal), task, level = _with_intercept(fit), fit.task, terms.confidence_level
    price, trace = fit.candidate.price * len(norms), float(diagonal.sum())
    if isinstance(fit.layers.model, KernelSVC):
        table, upper = task.margins(), 0.0
        for (p, q), norm in zip(task.pairs, norms[task.places], strict=True):
            margins = np.where(
                task.labels == p, table[:, q], np.where(task.labels == q, table[:, p], np.inf)
            )
            upper += bounds.rademacher_bound(margins, norm, trace, level, price).upper
        return proved("rademacher", upper, training_error(fit), level)
    (tolerance, extra), found = terms.paid_tolerance(), []
    for residuals, norm in zip(_residuals(fit).T, norms, strict=True):
        # The clipped absolute loss, over the tolerance, is 1 on every miss.
        clipped = bounds.rademacher_regression_bound(
            residuals, norm, trace, tolerance, level, price * extra
        )
        found.append(
            proved(
                "rademacher", clipped.upper / tolerance, (abs(residuals) > tolerance).mean(), level
            )
        )
    return worst_target(found, tolerance)


def pac_bayes(fit: Fit, terms: Terms) -> RiskBound:
    (norms, diagonal), task, level = _with_intercept(fit), fit.task, terms.confidence_level
    if isinstance(fit.layers.model, KernelSVC):
        table = np.ones((task.k, task.k))
        table[np.triu_indices(task.k, 1)] = table.T[np.triu_indices(task.k, 1)] = norms
        lengths = np.maximum(table[task.labels] * np.sqrt(diagonal.clip(0))[:, None], 1e-150)
        return bounds.pac_bayes_bound(
            task.margins() / lengths, level, fit.candidate.price, n_machines=len(norms)
        )
    (tolerance, extra), found = terms.paid_tolerance(), []
    alphas = [max(each.alpha, 1e-12 * diagonal.mean()) for each in task.fits]
    posteriors = {alpha: task.posterior(alpha) for alpha in set(alphas)}
    for residuals, norm, alpha in zip(_residuals(fit).T, norms, alphas, strict=True):
        posterior, price = posteriors[alpha], fit.candidate.price * extra * len(norms)
        complexity = max(posterior.divergence, 0.0)
        found.append(
            bounds.pac_bayes_regression_bound(
                residuals, posterior.variance, norm, complexity, tolerance, level, price
            )
        )
    return worst_target(found, tolerance)


def compression(fit: Fit, terms: Terms) -> RiskBound:
    """Solve on until f is within a small slack of the optimum, and count the rows that could be
    support vectors of that. One more row fixes the largest ``K(x, x)``, unless it is constant."""
    machine, task, level = fit.layers.model, fit.task, terms.confidence_level
    extra = not all(isinstance(part, DistanceKernel) for part in machine.kernel_._parts())

    def bound(touching: np.ndarray, risk: Any, price: float) -> RiskBound:
        found = bounds.compression_bound(
            min(int(touching.sum()) + extra, task.n), task.n, level, price
        )
        return replace(found, empirical_risk=float(risk))

    if isinstance(machine, KernelSVC):
        slack = task.tighten(machine, 0.01) + 1e-9
        found = bound(
            task.margins().min(axis=1) <= 1 + slack, machine.training_error_, fit.candidate.price
        )
        problem = (
            None
            if slack < 1
            else "the solver stopped short of the optimum. Scale the features, or raise max_iter"
        )
    else:
        spread = float(task.Y.std(axis=0).max()) or 1.0
        slack = task.tighten(machine, max(machine.epsilon / 100, 1e-5 * spread)) + 1e-9 * spread
        least = round_up(machine.epsilon + slack)
        tolerance, misses = terms.tolerance or least, abs(_residuals(fit)).T
        price = fit.candidate.price * len(misses)
        each = [
            bound(miss >= machine.epsilon - slack, (miss > tolerance).mean(), price)
            for miss in misses
        ]
        found = worst_target(each, tolerance)
        problem = (
            None
            if tolerance >= machine.epsilon + slack
            else f"error_tolerance is within the tube. Raise it to {least:g}"
        )
    if problem is None:
        return found
    return replace(
        found, upper=1.0, certified=False, reason=f"{problem}, or set validation_fraction."
    )


BY_NAME = {"compression": compression, "pac_bayes": pac_bayes, "rademacher": rademacher}
