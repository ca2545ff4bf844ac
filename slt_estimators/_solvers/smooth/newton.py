"""Newton's method for::

    minimise  sum_i weight_i loss(y_i, f(x_i) + b) + |f|^2 / 2

where the weights include C. Each step comes from preconditioned conjugate gradients, with the
intercept eliminated, and is halved until the objective falls.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._runtime.linalg import SUM_ROUNDING
from ..._runtime.stop import checkpoint
from ..stopping import Stopping, silent
from .losses import Curvature, SmoothLoss
from .spaces import Preconditioner, Space

#: Conjugate gradients stop once the residual has fallen to a share of its start, the *forcing
#: term*. That is the square root of the last Newton step, but at most this.
_LOOSEST_FORCING = 0.2
#: The forcing term is at least this.
_TIGHTEST_FORCING = 0.01
#: If conjugate gradients took this many steps, the preconditioner is computed again.
_STALE_STEPS = 6
#: So it is if the curvature has fallen by this factor, as it does on separable classes. The old one
#: then understates the residual within its span, and conjugate gradients stop after a few steps.
_STALE_FALL = 10.0
#: If they took this many, it also gets more pivots.
_SLOW_STEPS = 40
#: It also gets more after each run of this many Newton steps, which is twice the usual number.
_SLOW_NEWTON_STEPS = 25
#: Conjugate gradients stop after this many steps.
_MOST_STEPS = 300
#: The first stage has weights so light that no row's gradient exceeds this.
_LARGEST_GRADIENT = 1e8
#: Each later stage multiplies the weights by this.
_STAGE_FACTOR = 100.0
#: A stage before the last ends once a step moves f by no more than this.
_STAGE_TOL = 0.1
#: A short step proves nothing right after one that was longer than this. Conjugate gradients may
#: have stopped as soon as they had mended what the long one did to the heaviest rows.
_NEAR_STEP = 0.1
#: A step must gain this share of what its slope promises (Armijo's rule).
_LEAST_GAIN = 1e-4
#: A step is halved at most this often, which takes it below float64's precision.
_MOST_HALVINGS = 60
#: The relative rounding error of the objective.
_ROUNDING = 1e-14
#: A residual that conjugate gradients cannot start on is no sign of the optimum, if its size
#: exceeds the objective's rounding error by this factor.
_BREAKDOWN = 1e7
#: A squared norm that is negative by this share of its terms is no rounding error.
_INDEFINITE = 1e-4


@dataclass(frozen=True)
class SmoothFit:
    """A function, and how the search for it ended.

    Attributes
    ----------
    coordinates : ndarray of shape (space.size, n_outputs)
    values : ndarray of shape (n, n_outputs)
        At the rows, without the intercept.
    intercept : ndarray of shape (n_outputs,)
    last_step : float
        The most that the last Newton step, at its full length, would move f at a row.
    """

    coordinates: np.ndarray
    values: np.ndarray
    intercept: np.ndarray
    n_iter: int = 0
    last_step: float = math.inf
    converged: bool = False

    @property
    def outputs(self) -> np.ndarray:
        return self.values + self.intercept

    def moved(self, step: SmoothFit, length: float) -> SmoothFit:
        return SmoothFit(
            self.coordinates + length * step.coordinates,
            self.values + length * step.values,
            self.intercept + length * step.intercept,
        )


@dataclass(frozen=True)
class SmoothObjective:
    """``offset`` is a fixed part of f at each row, which is not penalised."""

    space: Space
    loss: SmoothLoss
    Y: np.ndarray
    weight: np.ndarray
    has_intercept: bool
    offset: np.ndarray | float = 0.0

    def summed_loss(self, fit: SmoothFit) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.weight @ self.loss.values(self.Y, fit.outputs + self.offset))

    def squared_norm(self, fit: SmoothFit) -> float:
        return max(self.space.inner(fit.coordinates, fit.coordinates, fit.values), 0.0)

    def __call__(self, fit: SmoothFit) -> float:
        return self.summed_loss(fit) + self.squared_norm(fit) / 2

    def derivatives(self, fit: SmoothFit) -> tuple[np.ndarray, Curvature]:
        """Return those of the summed loss, at each row."""
        gradient, curvature = self.loss.derivatives(self.Y, fit.outputs + self.offset)
        return self.weight[:, None] * gradient, curvature.scaled(self.weight)

    def best_constant(self) -> SmoothFit:
        n, n_outputs = self.Y.shape
        intercept = np.zeros(n_outputs)
        if self.has_intercept:
            intercept = self.loss.best_constant(np.average(self.Y, axis=0, weights=self.weight))
        return SmoothFit(
            np.zeros((self.space.size, n_outputs)), np.zeros((n, n_outputs)), intercept
        )


class _Step(NamedTuple):
    """Newton's direction, the objective's slope along it, and the work that it took.

    ``unsolved`` is the size of the residual if conjugate gradients broke down at once, or else 0.
    """

    direction: SmoothFit
    slope: float
    n_products: int
    unsolved: float


def minimise(
    objective: SmoothObjective, stopping: Stopping, start: SmoothFit | None = None
) -> SmoothFit:
    """Take steps until one moves f by no more than ``tol`` at any row.

    Far from the optimum of a heavily weighted loss, rounding errors swamp Newton's direction. So
    such a loss is approached in stages, each of which starts at the optimum for lighter weights.

    Raises ``LinAlgError`` if the kernel turns out to be indefinite.
    """
    fit = objective.best_constant()
    if start is not None and objective(start) < objective(fit):
        fit = start
    largest_gradient = max(float(abs(objective.derivatives(fit)[0]).max()), _LARGEST_GRADIENT)
    n_stages = math.ceil(math.log(largest_gradient / _LARGEST_GRADIENT, _STAGE_FACTOR))
    fit = replace(fit, n_iter=0)
    for stage in range(n_stages, 0, -1):
        lighter = replace(objective, weight=objective.weight / _STAGE_FACTOR**stage)
        fit = _descend(lighter, replace(stopping, tol=_STAGE_TOL, report=silent), fit)
    return _descend(objective, stopping, fit)


def _descend(objective: SmoothObjective, stopping: Stopping, fit: SmoothFit) -> SmoothFit:
    value = objective(fit)
    last_step = math.inf
    n_products = _STALE_STEPS
    when_preconditioned = 0.0
    n_iter = fit.n_iter
    converged = False
    while n_iter < stopping.max_iter and not converged:
        gradient, curvature = objective.derivatives(fit)
        if n_products >= _SLOW_STEPS or (n_iter + 1) % _SLOW_NEWTON_STEPS == 0:
            objective.space.widen()
            when_preconditioned = math.inf
        of_outputs = curvature.of_each_output()
        total_curvature = float(of_outputs.sum())
        if n_products >= _STALE_STEPS or _STALE_FALL * total_curvature < when_preconditioned:
            when_preconditioned = total_curvature
            precondition = objective.space.preconditioner(of_outputs, objective.has_intercept)
        forcing = float(np.clip(last_step**0.5, _TIGHTEST_FORCING, _LOOSEST_FORCING))
        step = _newton_step(objective, fit, gradient, curvature, precondition, forcing)
        n_products = step.n_products
        n_iter += 1
        was_far = _NEAR_STEP < last_step < math.inf
        last_step = float(abs(step.direction.outputs).max())

        rounding = _ROUNDING * (value + float(np.vdot(abs(gradient), abs(fit.outputs))))
        is_short = last_step <= stopping.tol and not was_far
        is_settled = is_short or abs(step.slope) <= _ROUNDING * rounding
        is_trusted = n_products < _MOST_STEPS and step.unsolved <= _BREAKDOWN * rounding
        converged = is_settled and is_trusted
        found = _line_search(objective, fit, step, value + rounding)
        if found is None:
            converged = (abs(step.slope) <= rounding and is_trusted) or converged
            break
        fit, value = found
        if stopping.report(last_step, stopping.tol):
            break
    return replace(fit, n_iter=n_iter, last_step=last_step, converged=converged)


def _line_search(
    objective: SmoothObjective, fit: SmoothFit, step: _Step, ceiling: float
) -> tuple[SmoothFit, float] | None:
    for n_halvings in range(_MOST_HALVINGS):
        length = 0.5**n_halvings
        trial = fit.moved(step.direction, length)
        if (value := objective(trial)) <= ceiling + _LEAST_GAIN * length * step.slope:
            return trial, value
    return None


def _newton_step(
    objective: SmoothObjective,
    fit: SmoothFit,
    gradient: np.ndarray,
    curvature: Curvature,
    precondition: Preconditioner,
    forcing: float,
) -> _Step:
    space = objective.space
    # The softmax ignores a shift of all outputs, so this matrix is singular.
    of_intercept = (
        np.linalg.pinv(curvature.summed(), SUM_ROUNDING, hermitian=True) * objective.has_intercept
    )

    floor = _INDEFINITE * float(abs(gradient).sum())

    def with_best_intercept(gradients: np.ndarray) -> np.ndarray:
        return gradients - curvature.times(of_intercept @ gradients.sum(axis=0))

    def preconditioned(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        found = precondition(residual)
        if curvature.shares is not None:  # and a shift would only add to the penalty
            found -= found.mean(axis=1, keepdims=True)
        values = space.values(found)
        size = space.inner(residual, found, values)
        if size < -_INDEFINITE * space.inner(abs(residual), abs(found), abs(values)) - floor:
            raise np.linalg.LinAlgError("The kernel is indefinite.")
        return found, values, size

    residual = -fit.coordinates - space.represent(with_best_intercept(gradient))
    direction, along, size = preconditioned(residual)
    goal = forcing**2 * size
    total = np.zeros_like(direction)
    total_values = np.zeros_like(along)
    n_products = 0
    while size > max(goal, 0) and n_products < _MOST_STEPS:
        checkpoint()
        # Under a singular kernel, most of the residual may be a part that f does not see. Once the
        # rest is lost in that part's rounding error, further steps would follow noise.
        if size < _ROUNDING * space.inner(abs(residual), abs(direction), abs(along)):
            break
        image = direction + space.represent(with_best_intercept(curvature.times(along)))
        bend = space.inner(image, direction, along)
        if not bend > 0:
            break
        total += size / bend * direction
        total_values += size / bend * along
        residual = residual - size / bend * image
        found, values, new_size = preconditioned(residual)
        direction = found + new_size / size * direction
        along = values + new_size / size * along
        size = new_size
        n_products += 1

    shift = -of_intercept @ (gradient + curvature.times(total_values)).sum(axis=0)
    step = SmoothFit(total, total_values, shift)
    slope = float(np.vdot(gradient, step.outputs)) + space.inner(
        fit.coordinates, total, total_values
    )
    return _Step(step, slope, n_products, 0.0 if n_products else abs(size))
