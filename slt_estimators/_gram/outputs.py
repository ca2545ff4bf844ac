"""The outputs ``K(queries, anchors) @ coef + intercept``, in float64 or screened in float32."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._native.operands import PANEL, Routing, routed_product
from .._runtime import costs
from . import blocks
from .evaluators import KernelEvaluator, Prepared

#: ``is_clear(f, errors)`` marks the rows whose result no such errors in the outputs could change.
IsClear = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: A float32 output is trusted to within so many times its typical rounding error.
_SAFETY = 20


@dataclass(frozen=True)
class Outputs:
    evaluator: KernelEvaluator
    anchors: Prepared
    coef: np.ndarray
    routing: Routing | None
    intercept: np.ndarray

    def __call__(self, queries: Prepared) -> np.ndarray:
        return self._between(queries, self.anchors)

    def _between(self, queries: Prepared, anchors: Prepared) -> np.ndarray:
        f = blocks.product(self.evaluator, queries, anchors, self.coef, self.routing)
        f += self.intercept
        return f

    def screened(self, is_clear: IsClear, n_queries: int) -> Outputs:
        """Return outputs that are float64 only in the rows that are not clear, if that pays."""
        is_mostly_kernel = len(self.anchors) > 2 * len(self.intercept)
        work = n_queries * len(self.anchors) * self.evaluator.cost
        if n_queries < 2 * PANEL or work < costs.LEAST_SCREENED_WORK or not is_mostly_kernel:
            return self
        error = self.evaluator.float32_error(self.anchors)
        if error == np.inf or (rough := self.evaluator.in_float32(self.anchors)) is None:
            return self
        squares = routed_product(np.ones((1, len(self.coef))), self.coef**2, self.routing)[0]
        return _Screened(
            **vars(self), is_clear=is_clear, rough_anchors=rough, error=error, sizes=squares**0.5
        )


@dataclass(frozen=True)
class _Screened(Outputs):
    """Rounding errors add like noise, so an output's is a kernel value's times its ``|coef|``."""

    is_clear: IsClear
    rough_anchors: Prepared
    error: float
    sizes: np.ndarray

    def __call__(self, queries: Prepared) -> np.ndarray:
        rough = self.evaluator.in_float32(queries)
        if rough is None:
            return super().__call__(queries)
        f = self._between(rough, self.rough_anchors)
        error = _SAFETY * max(self.error, self.evaluator.float32_error(queries))
        unclear = np.flatnonzero(~self.is_clear(f, error * self.sizes))
        f[unclear] = super().__call__(queries[unclear])
        return f
