"""A second-order solver for the SVM on explicit features, ``K = Phi Phi'``.

This is the method of multipliers, with semismooth Newton steps. Each round adds
``|c - previous|^2 / (2 sigma)`` to the dual, which rounds the corners of the loss, so that::

    c(f) = clip(soft_threshold(previous + sigma (target - f), sigma epsilon), lower, upper)

and solves ``w = Phi' c(Phi w + b)``, ``sum(c) = 0`` by Newton's method. Then sigma grows. Only rows
on a rounded corner enter the Hessian, and Newton steps do not mind the scale of the features, where
pairwise steps crawl.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from ..._gram.features import Features
from ..._runtime.linalg import EPS, add_outer, jittered_cholesky, solve_factored
from ..._runtime.stop import checkpoint
from ..stopping import Stopping, StopReason
from .dual import DualProblem, DualSolution

#: A solvable problem takes tens of Newton steps, so one that takes this many is given up.
_MOST_STEPS = 1000
#: It is also given up after this many steps in a row that are lost in rounding, beside their full
#: length or beside f. That happens if one row's features are 1e20 times the others'.
_MOST_IDLE_STEPS = 20
#: Each round multiplies sigma by this. Faster growth saves rounds, but each then takes more steps.
_SIGMA_GROWTH = 4.0
#: At first ``sigma |phi|^2`` is at most this, for the median row.
_FIRST_STIFFNESS = 100
#: That median is taken over about this many rows.
_SAMPLED_ROWS = 64
#: A round is solved to this share of the last violation.
_ROUND_ACCURACY = 0.02
#: The last round is solved to this share of tol.
_FINAL_ACCURACY = 1e-3
#: No step resolves f more finely than this share of its size.
_RESOLUTION = 256 * EPS
#: Sigma stops growing where the rounding error of f would reach this share of the coefficients.
_COEF_ACCURACY = 1e-6
#: A step within this share of full length counts as full. On a quadratic piece, that is exact.
_FULL_STEP_ERROR = 1e-6
#: The Hessian is summed over a sample of this many rows for each feature.
_HESSIAN_ROWS_PER_FEATURE = 12
#: The sample is larger if that takes no more than this many operations.
_HESSIAN_FLOPS = 2e9
#: The intercept's curvature, in rows, when no row is on a corner.
_LEAST_CURVATURE = 0.01
#: If Phi has at least this many entries, directions are found on the rows near a corner alone.
#: A fit of 20,000 rows on 200 centres is then 1.3 times as fast.
_LARGE_FEATURES = 10**6
#: Those are this many rows for each row that is on a corner.
_NEAR_ROWS_PER_CURVED_ROW = 3
#: This many more are added for each feature.
_NEAR_ROWS_PER_FEATURE = 10
#: Such a direction is followed this many times as far as those rows reach.
_OVERREACH = 8
#: The line search counts a slope as zero once it is this share of its first value.
_FLAT = 1e-9
#: The line search gives up at a step of this length.
_LONGEST_STEP = 1e12


@dataclass(frozen=True)
class _SmoothedLoss:
    """One round's map from function values to dual coefficients."""

    problem: DualProblem
    previous: np.ndarray
    sigma: float

    def subset(self, rows: np.ndarray) -> _SmoothedLoss:
        return _SmoothedLoss(self.problem.subset(rows), self.previous[rows], self.sigma)

    def _unclipped(self, f: np.ndarray) -> np.ndarray:
        return self.previous + self.sigma * (self.problem.target - f)

    def coef(self, f: np.ndarray) -> np.ndarray:
        z = self._unclipped(f)
        tube = self.sigma * self.problem.epsilon
        if tube:
            z -= z.clip(-tube, tube)
        np.maximum(z, self.problem.lower, out=z)
        return np.minimum(z, self.problem.upper, out=z)

    def curved_rows(self, coef: np.ndarray) -> np.ndarray:
        """The rows whose coefficient follows f."""
        is_inside = (coef > self.problem.lower) & (coef < self.problem.upper)
        return np.flatnonzero(is_inside & (coef != 0))

    def distance_to_corner(self, f: np.ndarray) -> np.ndarray:
        """How far each row is from a rounded corner; at most 0 on one."""
        z = self._unclipped(f)
        tube = self.sigma * self.problem.epsilon
        to_upper_corner = np.maximum(tube - z, z - tube - self.problem.upper)
        to_lower_corner = np.maximum(z + tube, self.problem.lower - tube - z)
        return np.minimum(to_upper_corner, to_lower_corner)

    def kkt_violation(self, coef: np.ndarray) -> float:
        return 2 * float(abs(coef - self.previous).max()) / self.sigma


@dataclass
class _Rows:
    """Some rows in one round: their features, their loss, and f and c at each."""

    features: Features
    loss: _SmoothedLoss
    f: np.ndarray
    coef: np.ndarray

    def subset(self, rows: np.ndarray) -> _Rows:
        return _Rows(
            self.features.subset(rows), self.loss.subset(rows), self.f[rows], self.coef[rows]
        )


class _Newton:
    """The primal point ``(w, b)``, with ``dual_weights = Phi' c`` and ``coef_sum = sum(c)``."""

    def __init__(self, dim: int, max_steps: int) -> None:
        self.w = np.zeros(dim)
        self.b = 0.0
        self.dual_weights = np.zeros(dim)
        self.coef_sum = 0.0
        self.n_steps = 0
        self.max_steps = max_steps

    def update_coef(self, rows: _Rows) -> None:
        """Bring c up to date with f, at the cost of the rows that change."""
        new = rows.loss.coef(rows.f)
        changed = np.flatnonzero(new != rows.coef)
        change = new[changed] - rows.coef[changed]
        self.dual_weights += rows.features.combine(change, changed)
        self.coef_sum += change.sum()
        rows.coef[changed] = new[changed]

    def direction(self, rows: _Rows) -> np.ndarray:
        """Return the Newton step in w and b, from a sample of the rows if they are very many."""
        dim = rows.features.dim
        has_intercept = rows.loss.problem.has_intercept
        curved = rows.loss.curved_rows(rows.coef)
        enough = max(_HESSIAN_ROWS_PER_FEATURE * dim, _HESSIAN_FLOPS / dim**2)
        sample = curved[:: math.ceil(max(len(curved), 1) / enough)]
        hessian = np.zeros((dim + 1, dim + 1))
        for _, block in rows.features.stream(sample):
            add_outer(hessian[:dim, :dim], block)
            hessian[dim, :dim] += block.sum(axis=0) * has_intercept
        hessian[dim, dim] = max(len(sample), _LEAST_CURVATURE)
        hessian *= rows.loss.sigma * max(len(curved), 1) / max(len(sample), 1)
        hessian[range(dim), range(dim)] += 1
        descent = np.append(self.dual_weights - self.w, self.coef_sum * has_intercept)
        return solve_factored(jittered_cholesky(hessian), descent)

    def advance(self, rows: _Rows, step: np.ndarray) -> tuple[float, float]:
        """Go the best length along a step. Return that length, and the step's ``max |df|``."""
        dw = step[:-1]
        db = step[-1]
        df = rows.features.values(dw) + db
        slope = (self.w - self.dual_weights) @ dw - self.coef_sum * db
        length = _line_search(rows, df, dw @ dw, slope)
        self.w = self.w + length * dw
        self.b += length * db
        rows.f += length * df
        self.update_coef(rows)
        return length, float(abs(df).max())

    def minimise(self, rows: _Rows, aim: float, reach: float = np.inf) -> float:
        """Take Newton steps until f has moved by ``reach``. Return the error that is left in f."""
        error = np.inf
        origin = rows.f.copy()
        n_idle = 0
        while self.n_steps < self.max_steps and abs(rows.f - origin).max() <= max(reach, 0):
            checkpoint()
            self.n_steps += 1
            length, size = self.advance(rows, self.direction(rows))
            error = _FULL_STEP_ERROR * size if length == 1 else size
            if error <= aim or length == 0:
                break
            is_idle = length < EPS or length * size <= _RESOLUTION * abs(rows.f).max()
            n_idle = n_idle + 1 if is_idle else 0
            if n_idle >= _MOST_IDLE_STEPS:
                self.max_steps = self.n_steps
        return error

    def solve_round(self, rows: _Rows, aim: float) -> float:
        """`minimise`, with few passes over all rows: those near a corner choose each direction."""
        self.update_coef(rows)
        features = rows.features
        n_spare = _NEAR_ROWS_PER_FEATURE * features.dim
        while features.n * features.dim > _LARGE_FEATURES and self.n_steps < self.max_steps:
            n_near = _NEAR_ROWS_PER_CURVED_ROW * len(rows.loss.curved_rows(rows.coef)) + n_spare
            if n_near > features.n / 2:
                break
            error = self._step_by_near_rows(rows, n_near, aim)
            if error <= aim:
                return error
            n_spare *= 2
        return self.minimise(rows, aim)

    def _step_by_near_rows(self, rows: _Rows, n_near: int, aim: float) -> float:
        """Return the error that is left in f: infinity, if any other row has changed sides."""
        distance = rows.loss.distance_to_corner(rows.f)
        by_distance = np.argpartition(distance, n_near)
        near = np.sort(by_distance[:n_near])
        far = by_distance[n_near:]
        reach = _OVERREACH * distance[far[0]] / rows.loss.sigma
        trial = copy.deepcopy(self)
        error = trial.minimise(rows.subset(near), aim, reach)
        self.n_steps = trial.n_steps
        far_coef = rows.coef[far]
        length, size = self.advance(rows, np.append(trial.w - self.w, trial.b - self.b))
        if not np.array_equal(rows.coef[far], far_coef):
            return np.inf
        return abs(1 - length) * size + error


def _line_search(rows: _Rows, df: np.ndarray, curvature: float, first_slope: float) -> float:
    """Return the best step length: the root of a rising, piecewise linear slope. 1 means exact."""

    def slope(length: float) -> float:
        coef_change = rows.loss.coef(rows.f + length * df) - rows.coef
        return first_slope + length * curvature - coef_change @ df

    if not first_slope < 0:
        return 0.0
    low = 0.0
    high = 1.0
    slope_at_high = slope(high)
    if abs(slope_at_high) <= -_FLAT * first_slope:
        return 1.0
    while slope_at_high < 0 and high < _LONGEST_STEP:
        low = high
        high *= 4
        slope_at_high = slope(high)
    is_bracketed = not (slope_at_high < 0 or slope(low) >= 0)
    length = brentq(slope, low, high, xtol=1e-300, rtol=1e-3, disp=False) if is_bracketed else low
    return length * (1 - EPS)  # never exactly 1


def _largest_first_sigma(features: Features) -> float:
    sample = features.block(np.arange(0, features.n, max(features.n // _SAMPLED_ROWS, 1)))
    return _FIRST_STIFFNESS / max(float(np.median((sample**2).sum(axis=1))), 1e-100)


def solve_on_features(
    features: Features, problem: DualProblem, stopping: Stopping, start: DualSolution | None = None
) -> DualSolution:
    """Solve the dual problem for ``K = Phi Phi'``. ``n_iter`` counts Newton steps."""
    newton = _Newton(features.dim, min(stopping.max_iter, _MOST_STEPS))
    spread = float(problem.target.std()) or 1.0
    sigma = float((problem.upper - problem.lower).mean()) / spread
    if start is not None and start.weights is not None:
        newton.w = start.weights
        newton.b = start.intercept
    else:
        sigma = min(sigma, _largest_first_sigma(features))
    previous = np.zeros(features.n) if start is None else start.start_for(problem)
    f = features.values(newton.w) + newton.b
    rows = _Rows(features, _SmoothedLoss(problem, previous, sigma), f, np.zeros(features.n))

    violation = spread
    reason = None
    while reason is None:
        resolution = _RESOLUTION * max(float(abs(rows.f).max()), spread)
        error = newton.solve_round(rows, max(_ROUND_ACCURACY * violation, resolution))
        violation = rows.loss.kkt_violation(rows.coef)
        final_aim = max(_FINAL_ACCURACY * stopping.tol, resolution)
        if violation <= stopping.tol and error > final_aim:
            error = newton.solve_round(rows, final_aim)
            violation = rows.loss.kkt_violation(rows.coef)
        reason = _stop_reason(max(violation, error), resolution, newton, stopping)
        is_lost_in_rounding = sigma * spread * EPS > _COEF_ACCURACY * abs(rows.coef).max() > 0
        if not is_lost_in_rounding:
            sigma *= _SIGMA_GROWTH
        rows.loss = _SmoothedLoss(problem, rows.coef.copy(), sigma)

    _match_coef_to_weights(rows, newton, stopping.tol)
    residual = problem.target - features.values(newton.w)
    found = DualSolution.at(problem, rows.coef, residual, newton.n_steps, error)
    drift = float(np.linalg.norm(newton.w - newton.dual_weights))
    return replace(found, weights=newton.w, drift=drift, stop_reason=reason)


def _match_coef_to_weights(rows: _Rows, newton: _Newton, tol: float) -> None:
    """Make ``Phi' c = w`` and ``sum(c) = 0`` again, by the least change to the free coefficients.

    c is sigma times an error in f, so a large C can leave it visibly off where w is exact.
    """
    problem = rows.loss.problem
    free = rows.loss.curved_rows(rows.coef)
    free = free[:: len(free) // (_HESSIAN_ROWS_PER_FEATURE * rows.features.dim) + 1]
    if not len(free) or len(rows.features.parts(len(free))) > 1:
        return
    block = np.c_[rows.features.block(free), np.ones((len(free), int(problem.has_intercept)))]
    excess = np.append(newton.dual_weights - newton.w, newton.coef_sum)[: block.shape[1]]
    if abs(block @ excess).max() < _FINAL_ACCURACY * tol:
        return
    change = np.linalg.lstsq(block.T, -excess, rcond=None)[0]
    coef = (rows.coef[free] + change).clip(problem.lower[free], problem.upper[free])
    newton.dual_weights += rows.features.combine(coef - rows.coef[free], free)
    rows.coef[free] = coef


def _stop_reason(
    distance: float, resolution: float, newton: _Newton, stopping: Stopping
) -> StopReason | None:
    is_interrupted = stopping.report(distance, stopping.tol)
    if distance <= stopping.tol:
        return StopReason.CONVERGED
    if is_interrupted:
        return StopReason.CALLBACK
    if newton.n_steps >= newton.max_steps:
        return StopReason.STEP_LIMIT
    return StopReason.STALLED if distance <= resolution else None
