"""When an iterative solver stops, and why it did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

#: Called with the distance from the optimum and the tolerance. Returns True to stop the solver.
Report = Callable[[float, float], bool]


def silent(distance: float, tol: float) -> bool:
    return False


@dataclass(frozen=True)
class Stopping:
    """When a solver ends, and whom it tells of its progress.

    Attributes
    ----------
    tol : float
        The violation of the KKT conditions, or the relative residual, that is good enough.
    max_iter : int
    report : callable
    shrinking : bool
        Whether rows that have settled may be set aside until the end.
    n_steps_taken : int
        Those that have already gone into this problem, and count towards ``max_iter``.
    """

    tol: float
    max_iter: int
    report: Report = silent
    shrinking: bool = True
    n_steps_taken: int = 0


class StopReason(IntEnum):
    CONVERGED = 0
    STEP_LIMIT = 1
    #: `Stopping.report` asked for it.
    CALLBACK = 2
    #: Rounding errors leave no step that makes progress.
    STALLED = 3
