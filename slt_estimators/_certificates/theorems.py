"""The bounds, applied to a solution's training rows. Nothing here checks their premises."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic

import numpy as np

from .. import bounds
from .._problems.functions.one_vs_one import class_pairs, column_against, pair_of_column
from .._problems.losses.classification import ClassificationSolution
from .._problems.losses.interface import Solution, Solved
from .._problems.losses.regression import RegressionSolution
from .._problems.losses.ridge import RidgeSolution
from .._runtime.linalg import ROUNDING, SUM_ROUNDING
from ..bounds import RiskBound
from ..bounds._result import lattice_weight, miss_rate, proved
from ..kernels._radial import DistanceKernel
from .premises import Kind

#: The compression bound has to count every row that lies within the solution's distance from the
#: optimum. So the solution is refined until that distance is this share of the margin or the tube.
_DISTANCE = 0.01
#: Where epsilon is about 0, the distance is brought down to this share of y's spread.
_DISTANCE_WITHOUT_TUBE = 1e-5


@dataclass(frozen=True)
class Terms:
    """What is asked of a bound.

    Attributes
    ----------
    confidence_level : float
    tolerance : float or None
        The caller's ``error_tolerance``.
    typical_miss : float
        A size near which to choose one, if the caller gave none.
    union_bound_factor : float
        The number of candidates that could have been chosen, or one over this one's prior weight.
    distinct_rows : ndarray or None
        If some training rows are copies, one row of each set. Only those are an independent sample.
        A bound that holds for all functions at once holds on them for one fitted to any rows.
    """

    confidence_level: float
    tolerance: float | None
    typical_miss: float
    union_bound_factor: float = 1.0
    distinct_rows: np.ndarray | None = None

    def counted(self, values: np.ndarray) -> np.ndarray:
        """Return the values of the training rows that a theorem counts."""
        return values if self.distinct_rows is None else values[self.distinct_rows]

    def split(self, n_ways: float) -> Terms:
        """Return the terms for each of several bounds that are to hold together."""
        return replace(self, union_bound_factor=self.union_bound_factor * n_ways)

    def with_tolerance(self) -> tuple[float, Terms]:
        """Return the tolerance and its terms. One from the data is a power of 2, with its prior."""
        if self.tolerance is not None:
            return self.tolerance, self
        exponent = math.ceil(math.log2(self.typical_miss))
        return 2.0**exponent, self.split(1 / lattice_weight(exponent))

    @property
    def confidence(self) -> tuple[float, float]:
        """The last two arguments of the functions in `bounds`."""
        return self.confidence_level, self.union_bound_factor


@dataclass(frozen=True)
class Certificate:
    """A model's bounds. With ``needs_tighter_tol``, a more exact fit would get a better one."""

    bound: RiskBound
    class_bounds: dict[object, RiskBound] = field(default_factory=dict)
    score_bound: float | None = None
    needs_tighter_tol: bool = False


@dataclass(frozen=True)
class Theorem(Generic[Solved]):
    """A bound for one type of solution.

    Attributes
    ----------
    name : str
        The criterion that ranks by it.
    kind : Kind
    apply : callable
    loss_parameters : tuple of str
        The machine's parameters that define the bounded loss, unless a tolerance is given. Bounds
        for different values of them cannot be compared.
    """

    name: str
    kind: Kind
    apply: Callable[[Solved, Terms], Certificate]
    loss_parameters: tuple[str, ...] = ()


def round_up(value: float) -> float:
    """Round up to three significant digits, so that a tolerance prints as it is."""
    digits = 2 - math.floor(math.log10(value or 1.0))
    return round(math.ceil(value * 10.0**digits) / 10.0**digits, digits)


def worst_target(found: list[RiskBound], tolerance: float) -> RiskBound:
    loss = miss_rate(tolerance) + (", for each target taken alone," if len(found) > 1 else "")
    return replace(max(found, key=lambda bound: bound.upper), loss=loss, tolerance=tolerance)


def _norms(solution: Solution) -> np.ndarray:
    """Each output's norm, with its intercept as the weight of a feature that is always 1."""
    return np.hypot(solution.objective.norm, solution.expansion.intercept)


def _diagonal(solution: Solution) -> np.ndarray:
    """Each row's ``K(x, x)``, with that feature."""
    return solution.problem.basis.diagonal + solution.problem.has_intercept


def _rademacher_classification(solution: ClassificationSolution, terms: Terms) -> Certificate:
    """The sum of each class pair's bound, in which the other classes' rows have no loss."""
    problem = solution.problem
    norms = _norms(solution)
    trace = float(terms.counted(_diagonal(solution)).sum())
    margins = terms.counted(solution.margins())
    first, second = class_pairs(len(problem.classes))
    upper = 0.0
    for pair in problem.outputs:
        in_pair = np.full(len(margins), np.inf)
        for own, other in ((first[pair], second[pair]), (second[pair], first[pair])):
            rows = terms.counted(problem.labels) == own
            in_pair[rows] = margins[rows, column_against(own, other)]
        confidence = terms.split(len(norms)).confidence
        upper += bounds.rademacher_bound(in_pair, norms[pair], trace, *confidence).upper
    risk = float((margins.min(axis=1) <= 0).mean())
    return Certificate(proved("rademacher", upper, risk, terms.confidence_level))


def _rademacher_regression(
    solution: RegressionSolution | RidgeSolution, terms: Terms
) -> Certificate:
    """The clipped absolute loss, over the tolerance, is 1 on every miss."""
    norms = _norms(solution)
    trace = float(terms.counted(_diagonal(solution)).sum())
    tolerance, terms = terms.split(len(norms)).with_tolerance()
    found = []
    for residuals, norm in zip(terms.counted(solution.residuals()).T, norms, strict=True):
        clipped = bounds.rademacher_regression_bound(
            residuals, norm, trace, tolerance, *terms.confidence
        )
        risk = (abs(residuals) > tolerance).mean()
        found.append(proved("rademacher", clipped.upper / tolerance, risk, terms.confidence_level))
    return Certificate(worst_target(found, tolerance))


def _pac_bayes_classification(solution: ClassificationSolution, terms: Terms) -> Certificate:
    problem = solution.problem
    norms = _norms(solution)
    pairs = pair_of_column(len(problem.classes))[problem.labels]
    lengths = norms[pairs] * np.sqrt(_diagonal(solution).clip(0))[:, None]
    margins = terms.counted(solution.margins() / np.maximum(lengths, 1e-150))
    return Certificate(bounds.pac_bayes_bound(margins, *terms.confidence, n_machines=len(norms)))


def _pac_bayes_ridge(solution: RidgeSolution, terms: Terms) -> Certificate:
    norms = _norms(solution)
    tolerance, terms = terms.split(len(norms)).with_tolerance()
    # Any positive alpha gives a valid posterior, so a tiny one is raised until it has a factor.
    alphas = np.maximum(solution.alpha, SUM_ROUNDING * _diagonal(solution).mean())
    posteriors = {alpha: solution.posterior(alpha) for alpha in set(alphas)}
    found = []
    for residuals, norm, alpha in zip(
        terms.counted(solution.residuals()).T, norms, alphas, strict=True
    ):
        variance = terms.counted(posteriors[alpha].variance)
        complexity = max(posteriors[alpha].divergence, 0.0)
        found.append(
            bounds.pac_bayes_regression_bound(
                residuals, variance, norm, complexity, tolerance, *terms.confidence
            )
        )
    return Certificate(worst_target(found, tolerance))


def _compression(
    solution: Solution, may_support: np.ndarray, risk: float, terms: Terms
) -> RiskBound:
    """Count the rows that could be support vectors of the exact optimum.

    One more row fixes the largest ``K(x, x)``, unless that is constant.
    """
    parts = solution.problem.basis.kernel._parts()
    has_constant_diagonal = all(isinstance(part, DistanceKernel) for part in parts)
    may_support = terms.counted(may_support)
    n = len(may_support)
    n_support = min(int(may_support.sum()) + (not has_constant_diagonal), n)
    return replace(bounds.compression_bound(n_support, n, *terms.confidence), empirical_risk=risk)


def _withdrawn(bound: RiskBound, reason: str) -> RiskBound:
    return replace(
        bound, upper=1.0, certified=False, reason=f"{reason}, or set validation_fraction."
    )


def _compression_classification(solution: ClassificationSolution, terms: Terms) -> Certificate:
    """The theorem bounds how often the optimum's margin is below 1. Elsewhere f has its sign."""
    exact = solution.refined(_DISTANCE)
    may_support = exact.solution.least_margins() <= 1 + exact.distance + ROUNDING
    bound = _compression(solution, may_support, solution.training_error, terms)
    if exact.original_distance + ROUNDING < 1:
        return Certificate(bound)
    reason = "the solver stopped short of the optimum. Scale the features, or raise max_iter"
    return Certificate(_withdrawn(bound, reason), needs_tighter_tol=exact.distance < 1)


def _compression_regression(solution: RegressionSolution, terms: Terms) -> Certificate:
    """The theorem bounds how often the optimum misses by more than epsilon."""
    epsilon = solution.settings.epsilon * float(solution.problem.output_scale.max())
    spread = float(solution.problem.Y.std(axis=0).max()) or 1.0
    exact = solution.refined(max(_DISTANCE * epsilon, _DISTANCE_WITHOUT_TUBE * spread))
    rounding = ROUNDING * spread
    least_tolerance = epsilon + exact.original_distance + rounding
    tolerance = terms.tolerance or round_up(least_tolerance)
    may_support = abs(exact.solution.residuals()) >= epsilon - exact.distance - rounding
    risks = (abs(solution.residuals()) > tolerance).mean(axis=0)
    found = [
        _compression(solution, rows, float(risk), terms.split(len(risks)))
        for rows, risk in zip(may_support.T, risks, strict=True)
    ]
    bound = worst_target(found, tolerance)
    if tolerance >= least_tolerance:
        return Certificate(bound)
    reason = f"error_tolerance is within the tube. Raise it to {round_up(least_tolerance):g}"
    would_fit = tolerance > epsilon + exact.distance + rounding
    return Certificate(_withdrawn(bound, reason), needs_tighter_tol=would_fit)


#: What each bound is called, as a criterion and for a reader.
DESCRIPTIONS = {
    "compression": "the compression bound",
    "pac_bayes": "the PAC-Bayes bound",
    "rademacher": "the Rademacher bound",
}

# Each machine's bounds. A certificate comes from the first whose premises hold.
OF_SVC = (
    Theorem("compression", Kind.COMPRESSION, _compression_classification),
    Theorem("pac_bayes", Kind.MARGIN, _pac_bayes_classification),
    Theorem("rademacher", Kind.MARGIN, _rademacher_classification),
)
OF_SVR = (
    Theorem("compression", Kind.COMPRESSION, _compression_regression, ("epsilon",)),
    Theorem("rademacher", Kind.MARGIN, _rademacher_regression),
)
OF_NETWORK = (
    Theorem("pac_bayes", Kind.MARGIN, _pac_bayes_ridge),
    Theorem("rademacher", Kind.MARGIN, _rademacher_regression),
)
