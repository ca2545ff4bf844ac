"""Which criteria apply to a search, and which of them ``"auto"`` takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._gram.memory import budget_of
from .._machines.network import RegularizationNetworkRegressor
from .._solvers.shifts import reduction_bytes
from ..kernels._base import Kernel
from ..kernels._inner_product import CosineKernel, LinearKernel, MercerKernel, SigmoidKernel
from ..kernels._registry import kernel_class
from .capacity import is_known
from .criteria import CRITERIA, FACTORS, Context
from .paths import Candidate, group_by_kernel
from .sample import Sample, treats_rows_alike
from .theorems import APPLIES_TO
from .wrappers import Layers, learns_from_y


@dataclass(frozen=True)
class Setting:
    """What bears on the choice of a criterion."""

    candidates: list[Candidate]
    sample: Sample
    cv: Any
    context: Context

    def obstacle(self, name: str) -> str | None:
        """Return why a criterion does not apply, or None if it does."""
        if name in ("cv", "holdout"):
            return None
        for candidate in self.candidates:
            if not self._has_formula(name, candidate.layers):
                hint = " unless capacity= gives its VC dimension" if name == "vc" else ""
                return f"it has no formula for {type(candidate.layers.model).__name__}{hint}"
        if name in ("span", "loo"):
            return self.leave_one_out_obstacle()
        if not self.context.scoring.is_plain:
            return "it estimates an error rate or a squared error, not this scoring"
        if name in APPLIES_TO and self.sample.is_weighted:
            return "it is for unweighted rows"
        if name in APPLIES_TO and any(each.layers.target_wrappers for each in self.candidates):
            return "its tolerance would not be in y's units"
        tubes = {str(getattr(each.layers.model, "epsilon", None)) for each in self.candidates}
        if name == "compression" and len(tubes) > 1 and self.context.terms.tolerance is None:
            return "each epsilon is another loss, unless error_tolerance is given"
        return None

    def _has_formula(self, name: str, layers: Layers) -> bool:
        model, machine = layers.model, layers.machine
        if name in ("span", "loo"):
            return machine is not None and _is_network(machine) == (name == "loo")
        if name in APPLIES_TO:
            return isinstance(machine, APPLIES_TO[name])
        supervised = is_regressor(model) or (name == "vc" and is_classifier(model))
        return (
            name in FACTORS
            and supervised
            and (self.context.capacity is not None or is_known(model))
        )

    def leave_one_out_obstacle(self) -> str | None:
        if self.sample.groups is not None or not treats_rows_alike(self.cv):
            return "leaving out single rows ignores groups and time"
        if not self.context.replays:
            return (
                "it serves scores of predicted labels or values, not of rankings or probabilities"
            )
        firsts = (self.candidates[group[0]] for group in group_by_kernel(self.candidates))
        by_steps = {repr(each.layers.steps): each for each in firsts}
        if any(learns_from_y(each.estimator, self.sample) for each in by_steps.values()):
            return "a pipeline step has learnt from every row's y"
        return None

    def choose(self, criterion: Any) -> Any:
        """Return the criterion to use. One that does not apply is refused, naming those that do."""
        if callable(criterion):
            return criterion
        if criterion == "auto":
            return self._automatic()
        if (obstacle := self.obstacle(criterion)) is not None:
            usable = ", ".join(repr(name) for name in CRITERIA if self.obstacle(name) is None)
            raise ValueError(
                f"criterion={criterion!r} does not apply: {obstacle}. Use one of {usable}."
            )
        return criterion

    def _automatic(self) -> str:
        machines = [candidate.layers.machine for candidate in self.candidates]
        if self.cv is not None or not all(
            each is not None and self._suits(each) for each in machines
        ):
            return "cv"
        if self.leave_one_out_obstacle() is not None:
            return "cv"
        return "loo" if all(map(_is_network, machines)) else "span"

    def _suits(self, machine: Any) -> bool:
        """Whether one fit tells the machine's leave-one-out error well, and within its budget."""
        kind = (
            type(machine.kernel)
            if isinstance(machine.kernel, Kernel)
            else kernel_class(machine.kernel)
        )
        width = (getattr(self.sample.X, "shape", None) or np.shape(self.sample.X[:1]))[1:]
        linear = (
            kind in (LinearKernel, CosineKernel, MercerKernel) and np.prod(width) < self.sample.n
        )
        if _is_network(machine):
            fits = reduction_bytes(self.sample.n) <= budget_of(machine.cache_size)
            return fits or linear or machine.n_centers is not None
        # Free support vectors soon span a low-rank kernel's features, and every span is then 0.
        return not linear and machine.n_centers is None and kind is not SigmoidKernel


def _is_network(machine: Any) -> bool:
    return isinstance(machine, RegularizationNetworkRegressor)
