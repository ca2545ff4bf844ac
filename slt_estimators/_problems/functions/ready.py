"""Keep a fitted function's rows ready between predictions, where reading them costs the most."""

from __future__ import annotations

from collections.abc import Hashable

from ..._gram.compiled import CompiledEvaluator, bind
from ..._gram.evaluators import KernelEvaluator, Prepared
from ..._typing import Rows
from ...kernels._base import Kernel

#: They take at most this share of ``cache_size``.
_KEPT_SHARE = 1 / 4


class Ready:
    """The prepared rows of one fit. Threads may share it: at worst, two prepare the same rows."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[KernelEvaluator, Prepared]] = {}
        self._n_bytes = 0

    def bind(
        self, part: Hashable, kernel: Kernel, anchors: Rows, budget: float
    ) -> tuple[KernelEvaluator, Prepared]:
        """`bind` the rows of one part of the fit, such as a leaf, unless that has been done."""
        if (bound := self._kept.get(part)) is not None:
            return bound
        evaluator, _ = bound = bind(kernel, anchors)
        if isinstance(evaluator, CompiledEvaluator):
            n_bytes = self._n_bytes + evaluator.anchors.values.nbytes
            if n_bytes <= _KEPT_SHARE * budget:
                self._kept[part] = bound
                self._n_bytes = n_bytes
        return bound
