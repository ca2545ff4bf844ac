"""One Gram matrix for all the folds of a path."""

from __future__ import annotations

import threading

from ..._learning.learner import Learner
from ..._machines.tunable import Tunable
from ..._meta.recorder import fit_steps
from ..._meta.sample import Sample
from ..._meta.wrappers import Layers
from ..._problems.losses.interface import Problem
from ..._runtime.threads import holding


def has_one_kernel(layers: Layers, sample: Sample) -> bool:
    """Whether every fold's machine sees the same rows through the same kernel."""
    if layers.machine is None or layers.prefix or sample.pairwise:
        return False
    is_plain = (
        sample.fit_params.keys() <= {"sample_weight"} and not layers.machine.has_fixed_centres
    )
    return is_plain and layers.machine.kernel.is_fixed


class SharedKernel:
    """The problem on all the rows. The first fold to ask states it, and the last lets it go.

    It does not travel to other processes, whose folds compute their own kernel values.
    """

    def __init__(self, sample: Sample | None = None, n_folds: int = 0) -> None:
        self._sample = sample
        self._n_folds_left = n_folds
        self._lock = threading.Lock()
        self._whole: Problem | None = None

    def take(self, machine: Tunable) -> Problem | None:
        """Return the problem, if it lends its Gram matrix."""
        with holding(self._lock):
            sample, self._sample = self._sample, None
            if sample is not None:
                _, data = fit_steps(machine.estimator, sample)
                problem = machine.state_problem(*data, Learner()).problem
                self._whole = problem if problem.lend_kernel() else None
            whole = self._whole
            self._n_folds_left -= 1
            if not self._n_folds_left:
                self._whole = None
        return whole

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SharedKernel, ()
