"""The parameter that sets the strength of the penalty: C or alpha."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._checks import check_positive
from .._typing import ArrayLike
from .scales import Scales
from .spec import Axis, doublings, exponent

#: Alpha is swept down from the trace of K by this many halvings. Further down, float64 would leave
#: the solution few digits.
_SWEPT_ALPHAS = 32


class Penalty(NamedTuple):
    """One kind of such parameter. ``lam`` or ``max_norm`` may replace it.

    Attributes
    ----------
    name : str
    sign : {1, -1}
        1 if capacity grows with its value.
    check : callable
        Raises a ValueError for a bad value.
    axis : callable
        From the data's `Scales` to the range that a search tries.
    """

    name: str
    sign: int
    check: Callable[[ArrayLike], None]
    axis: Callable[[Scales], Axis]

    @property
    def path(self) -> dict[str, int]:
        """`MachineSpec.path`."""
        return {self.name: self.sign, "max_norm": 1, "lam": -1}


def is_hard_margin(C: object) -> bool:
    return isinstance(C, float | np.floating) and np.inf == C


def _check_svm_C(C: ArrayLike) -> None:
    if not is_hard_margin(C):
        check_positive("C", C)


def _check_alpha(alpha: ArrayLike) -> None:
    for value in np.asarray(alpha, dtype=object).flat:
        check_positive("alpha", value, or_zero=True)


def _axis_of_C(power_of_target: int, scales: Scales) -> Axis:
    """At the typical C, one row of unit weight can move f by about as much as f varies."""
    typical = scales.target**power_of_target / scales.kernel
    return Axis(
        "C",
        centre=exponent(typical / scales.weight),
        origin=0,
        first_offsets=(-2, 0, 2, 4, 6),
        reach=16,
        usual=doublings(typical, below=4, above=9),
    )


def _axis_of_alpha(scales: Scales) -> Axis:
    trace = exponent(scales.total_weight * scales.kernel)
    return Axis(
        "alpha",
        centre=exponent(scales.kernel * scales.weight),
        origin=0,
        first_offsets=(-8, -6, -4, -2, 0, 2),
        reach=_SWEPT_ALPHAS,
        usual=doublings(scales.kernel / 8, below=14, above=7),
        direction=-1,
        sweep=range(trace, trace - _SWEPT_ALPHAS, -1),
    )


#: For a loss whose slope is bounded, so that C is in the units of y.
SVM_C = Penalty("C", 1, _check_svm_C, partial(_axis_of_C, 1))
#: For a loss whose gradient is in the units of y, so that C is in their reciprocal.
SMOOTH_C = Penalty("C", 1, partial(check_positive, "C"), partial(_axis_of_C, -1))
ALPHA = Penalty("alpha", -1, _check_alpha, _axis_of_alpha)
