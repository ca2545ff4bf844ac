"""Newton's method on explicit features, of which the last may not have negative weights."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

from ..._runtime.linalg import add_outer, jittered_cholesky, solve_lower
from .losses import SmoothLoss

#: It ends once a step lowers the objective by less than this share.
_LEAST_GAIN = 1e-10
#: A limit on the steps, and on the halvings of one. About six steps are usual.
_MOST_STEPS = 60


def minimise_with_bounds(
    X: np.ndarray,
    loss: SmoothLoss,
    Y: np.ndarray,
    weight: np.ndarray,
    is_penalised: np.ndarray,
    n_unbounded: int,
) -> np.ndarray:
    """Minimise ``sum weight loss(Y, X w) + |w|^2 / 2``, with ``w[n_unbounded:] >= 0``.

    A weight that is not penalised is an intercept. The last corner of the Hessian's Cholesky factor
    has the unbounded weights eliminated, which leaves non-negative least squares in the others.
    """

    def objective(w: np.ndarray) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(weight @ loss.values(Y, (X @ w)[:, None]) + is_penalised @ w**2 / 2)

    w = np.where(is_penalised, 0.0, loss.best_constant(np.average(Y, axis=0, weights=weight)))
    if n_unbounded == len(w):
        return w
    bounded, value = slice(n_unbounded, None), objective(w)
    for _ in range(_MOST_STEPS):
        gradient, curvature = loss.derivatives(Y, (X @ w)[:, None])
        hessian = np.diag(is_penalised.astype(float))
        add_outer(hessian, X * np.sqrt(weight[:, None] * curvature.diagonal))
        factor = np.tril(jittered_cholesky(hessian))
        # With L'w in place of w, the quadratic model is half the squared distance from this point.
        aim = w @ factor - solve_lower(factor, (weight * gradient[:, 0]) @ X + is_penalised * w)
        corner = factor[bounded, bounded].T
        best, _ = nnls(corner, aim[bounded], maxiter=_MOST_STEPS * len(corner))
        aim[bounded] = corner @ best
        step = np.r_[solve_lower(factor, aim, transposed=True)[:n_unbounded], best] - w
        trials = (w + step / 2**halvings for halvings in range(_MOST_STEPS))
        w = next((trial for trial in trials if objective(trial) <= value), w)
        last, value = value, objective(w)
        if loss.is_quadratic or last - value <= _LEAST_GAIN * value:
            break
    return w
