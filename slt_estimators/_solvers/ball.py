"""The smallest ball that encloses the rows in feature space."""

from __future__ import annotations

import numpy as np

from .._gram.source import Gram
from .decomposition import Meter, descend
from .dual import DualProblem, Stopping


def squared_radius(gram: Gram) -> float:
    """Maximise ``sum u_i K_ii - u'Ku`` on the simplex, and return the farthest row from ``Ku``.

    That distance is the radius of a ball that does enclose the rows, however rough u is.
    """
    diagonal, centre = gram.diagonal, np.zeros(gram.n)
    centre[diagonal.argmax()] = 1
    problem = DualProblem(diagonal / 2, np.zeros(gram.n), np.ones(gram.n), 0.0, balanced=True)
    gradient = problem.target - gram.times(centre)
    stopping = Stopping(1e-7 * float(np.ptp(gradient)), 20_000 + 50 * gram.n)
    descend(gram, problem, centre, gradient, stopping.tol, Meter(stopping, stopping.max_iter))
    return max(float(2 * gradient.max() + centre @ (problem.target - gradient)), 0.0)
