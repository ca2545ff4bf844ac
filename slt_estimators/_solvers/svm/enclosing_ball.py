"""The smallest ball that encloses the rows in feature space."""

from __future__ import annotations

import numpy as np

from ..._gram.matrix import Gram
from ..stopping import Stopping
from .decomposition import StepCounter, descend
from .dual import DualProblem, Iterate

#: The accuracy of the radius. It only enters estimates, which need no more digits.
_RELATIVE_TOL = 1e-7
#: The solver may take this many steps on any problem.
_STEPS = 20_000
#: It may take this many more for each row.
_STEPS_PER_ROW = 50


def squared_radius(gram: Gram) -> float:
    """Maximise ``sum u_i K_ii - u'Ku`` on the simplex, and return the farthest row from ``Ku``.

    That distance is the radius of a ball that does enclose the rows, however rough u is.
    """
    target = gram.diagonal / 2
    problem = DualProblem(target, np.zeros(gram.n), np.ones(gram.n), 0.0, has_intercept=True)
    u = np.zeros(gram.n)
    u[target.argmax()] = 1
    point = Iterate(gram, problem, u, target - gram.times(u))
    tol = _RELATIVE_TOL * float(np.ptp(point.residual))
    max_steps = _STEPS + _STEPS_PER_ROW * gram.n
    descend(point, tol, StepCounter(Stopping(tol, max_steps), max_steps))
    squared_centre = point.coef @ (target - point.residual)
    return max(float(2 * point.residual.max() + squared_centre), 0.0)
