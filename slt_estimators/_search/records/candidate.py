"""One point of a structure."""

from __future__ import annotations

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from ..._certificates.theorems import Theorem
from ..._lazy import cached_property
from ..._machines.spec import MachineSpec
from ..._meta.wrappers import Layers, configure, take_apart


@dataclass(frozen=True)
class Candidate:
    """Parameters, the unfitted estimator that has them, and one over their prior weight.

    In a search of a list of estimators, ``family`` is the place of the one that it came from.
    """

    params: dict[str, object]
    estimator: BaseEstimator
    union_bound_factor: float
    family: int | None = None

    @classmethod
    def of(
        cls, estimator: BaseEstimator, params: dict[str, object], union_bound_factor: float
    ) -> Candidate:
        return cls(params, configure(estimator, params), union_bound_factor)

    @property
    def shown_params(self) -> dict[str, object]:
        """As ``cv_results_`` and ``best_params_`` have them."""
        return self.params if self.family is None else {"estimator": self.estimator, **self.params}

    @cached_property
    def layers(self) -> Layers:
        return take_apart(self.estimator)

    @property
    def spec(self) -> MachineSpec | None:
        machine = self.layers.machine
        return None if machine is None else machine.spec

    def theorem(self, name: str) -> Theorem | None:
        return None if self.spec is None else self.spec.theorem(name)
