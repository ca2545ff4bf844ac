"""The outputs ``K(queries, anchors) @ coef + intercept``, in float64 or screened in float32."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from .._native.operands import PANEL, Routing
from .._runtime import costs
from . import blocks
from .evaluators import KernelEvaluator, Prepared

#: ``is_clear(f, errors)`` marks the rows whose result no such errors in the outputs could change.
IsClear = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: float32 is not tried if its error bound, in units of the margin, is above this. Too many rows
#: would have to be computed again.
_LARGEST_USEFUL_ERROR = 0.5


@dataclass(frozen=True)
class Screen:
    """The anchors in float32, and the error that this makes.

    An output's error is at most ``of_anchors + sizes * e``, for a query's own e. The errors do not
    average out: a nearly flat kernel rounds all its values the same way.
    """

    anchors: Prepared
    of_anchors: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(
        cls,
        evaluator: KernelEvaluator,
        anchors: Prepared,
        coef: np.ndarray,
        routing: Routing | None,
    ) -> Screen | None:
        """Return None if the error has no bound, or one too large to be of use."""
        errors = evaluator.float32_errors(anchors)
        if errors is None:
            return None
        by_anchor = np.array([np.ones(len(errors)), errors])
        sizes, of_anchors = blocks.times_few_rows(by_anchor, abs(coef), routing)
        is_useful = 2 * of_anchors.mean() < _LARGEST_USEFUL_ERROR
        rough = evaluator.in_float32(anchors) if is_useful else None
        return None if rough is None else cls(rough, of_anchors, sizes)


@dataclass(frozen=True)
class Outputs:
    evaluator: KernelEvaluator
    anchors: Prepared
    coef: np.ndarray
    routing: Routing | None
    intercept: np.ndarray
    screen: tuple[Screen, IsClear] | None = None

    def __call__(self, queries: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """Return f, and mark the rows in which it is right enough."""
        if self.screen is None or (rough := self.evaluator.in_float32(queries)) is None:
            return self._between(queries, self.anchors), np.ones(len(queries), dtype=bool)
        screen, is_clear = self.screen
        errors = cast(np.ndarray, self.evaluator.float32_errors(queries))
        f = self._between(rough, screen.anchors)
        return f, is_clear(f, screen.of_anchors + screen.sizes * errors[:, None])

    def _between(self, queries: Prepared, anchors: Prepared) -> np.ndarray:
        f = blocks.product(self.evaluator, queries, anchors, self.coef, self.routing)
        f += self.intercept
        return f

    def screened(self, is_clear: IsClear, n_queries: int) -> Outputs:
        """Return outputs in float32, if that pays although some rows must be computed again."""
        is_mostly_kernel = len(self.anchors) > 2 * len(self.intercept)
        work = n_queries * len(self.anchors) * self.evaluator.cost
        if n_queries < 2 * PANEL or work < costs.LEAST_SCREENED_WORK or not is_mostly_kernel:
            return self
        screen = Screen.of(self.evaluator, self.anchors, self.coef, self.routing)
        return self if screen is None else replace(self, screen=(screen, is_clear))
