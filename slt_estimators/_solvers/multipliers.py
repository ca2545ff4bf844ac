"""A second-order solver for the SVM on explicit features, ``K = Phi Phi'``.

This is the method of multipliers, with semismooth Newton steps. Each round adds
``|c - anchor|^2 / (2 sigma)`` to the dual, which rounds the corners of the loss, so that::

    c(f) = clip(soft_threshold(anchor + sigma (target - f), sigma epsilon), lower, upper)

and solves ``w = Phi' c(Phi w + b)``, ``sum(c) = 0`` by Newton's method. The result is the next
anchor, and sigma grows. Only rows on a rounded corner enter the Hessian, and Newton steps do not
mind the scale of the features, where pairwise steps crawl.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from .._gram.features import Features
from .._gram.linalg import EPS, add_outer, jittered_cholesky, solve_factored
from .._gram.threads import checkpoint
from .dual import DualProblem, DualSolution, Stopping

_MOST_STEPS = 1000
_GROWTH = 4.0


@dataclass(frozen=True)
class _Smoothed:
    """One round's map from function values to dual coefficients."""

    problem: DualProblem
    anchor: np.ndarray
    sigma: float

    def subset(self, rows: np.ndarray) -> _Smoothed:
        return _Smoothed(self.problem.subset(rows), self.anchor[rows], self.sigma)

    def _unclipped(self, f: np.ndarray) -> np.ndarray:
        return self.anchor + self.sigma * (self.problem.target - f)

    def coef(self, f: np.ndarray) -> np.ndarray:
        z, tube = self._unclipped(f), self.sigma * self.problem.epsilon
        if tube:
            z -= z.clip(-tube, tube)
        return np.minimum(np.maximum(z, self.problem.lower, out=z), self.problem.upper, out=z)

    def curved(self, coef: np.ndarray) -> np.ndarray:
        """The rows whose coefficient follows f."""
        return np.flatnonzero(
            (coef != 0) & (coef > self.problem.lower) & (coef < self.problem.upper)
        )

    def distance(self, f: np.ndarray) -> np.ndarray:
        """How far each row is from a rounded corner; at most 0 on one."""
        z, tube, problem = self._unclipped(f), self.sigma * self.problem.epsilon, self.problem
        above = np.maximum(tube - z, z - tube - problem.upper)
        return np.minimum(above, np.maximum(z + tube, problem.lower - tube - z))


class _Newton:
    """The primal point ``(w, b)``, with ``pulled = Phi' c`` and ``total = sum(c)``."""

    def __init__(self, dim: int, stopping: Stopping) -> None:
        self.w, self.b, self.pulled, self.total = np.zeros(dim), 0.0, np.zeros(dim), 0.0
        self.steps, self.limit = 0, min(stopping.max_iter, _MOST_STEPS)

    def follow(self, features: Features, coef: np.ndarray, new: np.ndarray) -> None:
        """Set ``coef`` to ``new``, at the cost of the rows that change."""
        rows = np.flatnonzero(new != coef)
        change = new[rows] - coef[rows]
        self.pulled += features.combine(change, rows)
        self.total += change.sum()
        coef[rows] = new[rows]

    def direction(self, features: Features, smoothed: _Smoothed, coef: np.ndarray) -> np.ndarray:
        """Return the Newton step in w and b, from a sample of the rows if they are very many."""
        rows, dim, balanced = smoothed.curved(coef), features.dim, smoothed.problem.balanced
        sample = rows[:: math.ceil(max(len(rows), 1) / max(12 * dim, 2e9 / dim**2))]
        hessian = np.zeros((dim + 1, dim + 1))
        for _, block in features.stream(sample):
            add_outer(hessian[:dim, :dim], block)
            hessian[dim, :dim] += block.sum(axis=0) * balanced
        hessian[dim, dim] = max(len(sample), 0.01)
        hessian *= smoothed.sigma * max(len(rows), 1) / max(len(sample), 1)
        hessian[range(dim), range(dim)] += 1
        descent = np.append(self.pulled - self.w, self.total * balanced)
        return solve_factored(jittered_cholesky(hessian), descent)

    def advance(
        self,
        features: Features,
        smoothed: _Smoothed,
        f: np.ndarray,
        coef: np.ndarray,
        step: np.ndarray,
    ) -> tuple[float, float]:
        """Go the best length along a step, updating f and coef. Return it, and ``max |df|``."""
        dw, db = step[:-1], step[-1]
        df = features.values(dw) + db
        slope = (self.w - self.pulled) @ dw - self.total * db
        length = _line_search(smoothed, f, df, coef, dw @ dw, slope)
        self.w, self.b = self.w + length * dw, self.b + length * db
        f += length * df
        self.follow(features, coef, smoothed.coef(f))
        return length, float(abs(df).max())

    def minimise(
        self,
        features: Features,
        smoothed: _Smoothed,
        f: np.ndarray,
        coef: np.ndarray,
        aim: float,
        reach: float = np.inf,
    ) -> float:
        """Take Newton steps until f has moved by ``reach``. Return the error that is left in f."""
        error, origin = np.inf, f.copy()
        while self.steps < self.limit and abs(f - origin).max() <= max(reach, 0):
            checkpoint()
            self.steps += 1
            step = self.direction(features, smoothed, coef)
            length, size = self.advance(features, smoothed, f, coef, step)
            error = size * (1e-6 if length == 1 else 1)
            if error <= aim or length == 0:
                break
        return error

    def solve_round(
        self, features: Features, smoothed: _Smoothed, f: np.ndarray, coef: np.ndarray, aim: float
    ) -> float:
        """`minimise`, with few passes over all rows: those near a corner choose each direction."""
        self.follow(features, coef, smoothed.coef(f))
        spare = 10 * features.dim
        while features.n * features.dim > 10**6 and self.steps < self.limit:
            count = 3 * len(smoothed.curved(coef)) + spare
            if count > features.n / 2:
                break
            distance = smoothed.distance(f)
            nearest = np.argpartition(distance, count)
            rows, reach = np.sort(nearest[:count]), 8 * distance[nearest[count]] / smoothed.sigma
            scout, part = copy.deepcopy(self), coef[rows]
            error = scout.minimise(
                features.subset(rows), smoothed.subset(rows), f[rows], part, aim, reach
            )
            self.steps = scout.steps
            step = np.append(scout.w - self.w, scout.b - self.b)
            others, before = np.ones(len(f), dtype=bool), coef.copy()
            others[rows] = False
            length, size = self.advance(features, smoothed, f, coef, step)
            if abs(1 - length) * size + error <= aim and np.array_equal(
                coef[others], before[others]
            ):
                return abs(1 - length) * size + error
            spare *= 2
        return self.minimise(features, smoothed, f, coef, aim)


def _line_search(
    smoothed: _Smoothed,
    f: np.ndarray,
    df: np.ndarray,
    coef: np.ndarray,
    curvature: float,
    start: float,
) -> float:
    """Return the best step length: the root of a rising, piecewise linear slope. 1 means exact."""

    def slope(length: float) -> float:
        return start + length * curvature - (smoothed.coef(f + length * df) - coef) @ df

    if not start < 0:
        return 0.0
    low, high, at_high = 0.0, 1.0, slope(1.0)
    if abs(at_high) <= -1e-9 * start:
        return 1.0
    while at_high < 0 and high < 1e12:
        low, high = high, 4 * high
        at_high = slope(high)
    if at_high < 0 or slope(low) >= 0:
        return low * (1 - EPS)
    return brentq(slope, low, high, xtol=1e-300, rtol=1e-3, disp=False) * (1 - EPS)


def solve_on_features(
    features: Features, problem: DualProblem, stopping: Stopping, start: DualSolution | None = None
) -> DualSolution:
    """Solve the dual problem for ``K = Phi Phi'``. ``n_iter`` counts Newton steps."""
    newton, tol = _Newton(features.dim, stopping), stopping.tol
    coef, anchor = np.zeros(features.n), np.zeros(features.n)
    spread = float(problem.target.std()) or 1.0
    sigma = float((problem.upper - problem.lower).mean()) / spread
    if start is not None:
        anchor = start.start_for(problem)
    if start is not None and start.weights is not None:
        newton.w, newton.b = start.weights, start.intercept
    else:
        sample = features.block(np.arange(0, features.n, max(features.n // 64, 1)))
        sigma = min(sigma, 100 / max(float(np.median((sample**2).sum(axis=1))), 1e-100))
    f, violation = features.values(newton.w) + newton.b, spread
    while True:
        smoothed = _Smoothed(problem, anchor, sigma)
        floor = 256 * EPS * max(float(abs(f).max()), spread)  # no step resolves f more finely
        error = newton.solve_round(features, smoothed, f, coef, max(0.02 * violation, floor))
        violation = 2 * abs(coef - anchor).max() / sigma
        if violation <= tol and error > (aim := max(1e-3 * tol, floor)):
            error = newton.solve_round(features, smoothed, f, coef, aim)
            violation = 2 * abs(coef - anchor).max() / sigma
        # Past this point, the rounding error of f would swamp the coefficients.
        blurred = sigma * spread * EPS > 1e-6 * abs(coef).max() > 0
        stop = stopping.report(max(violation, error), tol)
        if max(violation, error) <= max(tol, floor) or newton.steps >= newton.limit or stop:
            break
        anchor, sigma = coef.copy(), sigma * (1 if blurred else _GROWTH)
    found = DualSolution.at(
        problem, coef, problem.target - features.values(newton.w), newton.steps, error
    )
    return replace(found, weights=newton.w, drift=float(np.linalg.norm(newton.w - newton.pulled)))
