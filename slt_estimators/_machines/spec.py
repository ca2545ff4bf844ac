"""What a machine tells the search: its penalty and other axes, its loss, criteria and bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._certificates.premises import Fact
from .._certificates.theorems import Theorem
from .._checks import check_positive
from .._fences import quantiles
from .._typing import ArrayLike
from .scales import Scales

#: For a target that spreads more widely than this, an unscaled tol would ask for needless digits.
_LARGE_SPREAD = 2


@dataclass(frozen=True)
class Loss:
    """The loss behind a machine's own ``score``, the targets' mean ``1 - loss / baseline``.

    Attributes
    ----------
    per_row : callable
        From y and the predictions, both of shape (n, n_targets), to a loss for each row and target,
        or one column for all targets.
    baseline : callable
        From y and the rows' weights to the mean loss that scores 0, for each of those columns.
    same_scorers : tuple of str
        The names of scorers that give that score.
    negated_scorer : str or None
        The name of the one that gives minus the mean loss.
    power : int or None
        For a regressor, that of the size of a miss which the loss is, if it is one.
    """

    per_row: Callable[[np.ndarray, np.ndarray], np.ndarray]
    baseline: Callable[[np.ndarray, np.ndarray], np.ndarray]
    same_scorers: tuple[str, ...] = ()
    negated_scorer: str | None = None
    power: int | None = 2


def _is_wrong(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return (y != predictions).any(axis=1, keepdims=True).astype(float)


def _always_wrong(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.ones(1)


def _squared_error(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return (y.astype(float) - predictions) ** 2


def _variance(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    mean = np.average(y.astype(float), axis=0, weights=weight)
    return np.average(_squared_error(y, mean), axis=0, weights=weight) * (
        np.ptp(y.astype(float), axis=0) > 0
    )


def _pinball(quantile: float, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    errors = y.astype(float) - predictions
    return np.maximum(quantile * errors, (quantile - 1) * errors)


def _pinball_of_best_constant(quantile: float, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    constant = quantiles(y.astype(float), weight[:, None], quantile)
    return np.average(_pinball(quantile, y, constant), axis=0, weights=weight)


def pinball(quantile: float) -> Loss:
    return Loss(partial(_pinball, quantile), partial(_pinball_of_best_constant, quantile), power=1)


ZERO_ONE = Loss(_is_wrong, _always_wrong, ("accuracy",))
SQUARED = Loss(_squared_error, _variance, ("r2",), "neg_mean_squared_error")


def exponent(value: float) -> int:
    """Return the nearest power of 2."""
    return round(math.log2(value))


@dataclass(frozen=True)
class Axis:
    """A parameter that is searched on the powers of 2. The integers are all exponents.

    Attributes
    ----------
    name : str
    centre : int
        Where the data's units put it.
    origin : int
        Where its prior weight is greatest. Certificates need this to depend on nothing but the
        number of features.
    first_offsets : sequence of int
        From the centre, for the first round.
    reach : int
        How far from the centre the search may go.
    usual : tuple of three floats, or None
        The least, a typical and the greatest value, for other libraries' searches.
    direction : {1, -1}
        1 if capacity grows with the value. The simpler side is tried first, and wins ties.
    moves_alone : bool
        Whether it is varied only while the others stay put, which takes fewer fits.
    sweep : sequence of int
        Values that are all tried wherever leave-one-out makes one more of them cost nothing.
    is_settled : bool
        Whether the reach is short on purpose, so that a winner at its end is no cause to warn.
    steps_per_doubling : int
        More than 1 for a parameter that needs finer steps. The exponents count these.
    """

    name: str
    centre: int
    origin: int
    first_offsets: Sequence[int]
    reach: int
    usual: tuple[float, float, float] | None
    direction: int = 1
    moves_alone: bool = False
    sweep: Sequence[int] = ()
    is_settled: bool = False
    steps_per_doubling: int = 1


def doublings(value: float, below: int, above: int) -> tuple[float, float, float]:
    """Return `Axis.usual` for a range around a value, with its ends given in doublings."""
    return value / 2**below, value, value * 2**above


def settled(axis: Axis) -> Axis:
    """A learned kernel has set the scale, and has seen the rows that a wider search leaves out."""
    return replace(axis, centre=0, first_offsets=(-1, 0, 1), reach=1, sweep=(), is_settled=True)


class DataShape(NamedTuple):
    """A regression has no classes."""

    n_rows: int
    n_features: int
    n_classes: int


def _nothing(scales: Scales) -> dict[str, object]:
    return {}


def _always(shape: DataShape) -> bool:
    return True


@dataclass(frozen=True)
class MachineSpec:
    """A machine has no criterion or bound of its own unless it lists them here.

    Attributes
    ----------
    loss : Loss
    axes : callable
        From the data's `Scales` to the axes of the automatic structure.
    path : mapping from str to {1, -1}
        The parameters that change only the `Settings`, so that one problem serves all their values.
        Candidates are fitted in the order of these, each times its sign.
    adjustments : callable
        From the `Scales` to other parameters that the automatic structure sets.
    leave_one_out : {"span", "loo"} or None
        The criterion under which ``Solution.leave_one_out`` is offered.
    leaves_out_scores : bool
        Whether that has `LeftOut.scores`, so that it serves scores of rankings and probabilities.
    suits_leave_one_out : callable
        From the data's shape to whether ``"auto"`` should take it.
    criteria : tuple of str
        Those among ``"gcv"``, ``"fpe"``, ``"mdl"`` and ``"vc"`` that apply.
    bounds : tuple of Theorem
        A certificate comes from the first that the allow-list permits. Each is a criterion too.
    certified_type : type or None
        The class for which those were proved. They say nothing of its subclasses.
    facts : callable
        For a fitted machine, what each parameter means for the premises. A parameter that is left
        out rules out every bound from the training rows.
    """

    loss: Loss
    axes: Callable[[Scales], Sequence[Axis]]
    path: Mapping[str, int] = field(default_factory=dict)
    adjustments: Callable[[Scales], dict[str, object]] = _nothing
    leave_one_out: str | None = None
    leaves_out_scores: bool = False
    suits_leave_one_out: Callable[[DataShape], bool] = _always
    criteria: tuple[str, ...] = ()
    bounds: tuple[Theorem, ...] = ()
    certified_type: type | None = None
    facts: Callable[[], Mapping[str, Fact]] = dict

    def theorem(self, name: object) -> Theorem | None:
        return next((each for each in self.bounds if each.name == name), None)

    def offers(self, criterion: str) -> bool:
        is_bound = self.theorem(criterion) is not None
        return is_bound or criterion == self.leave_one_out or criterion in self.criteria


def scaled_tol(tol: float, scales: Scales) -> dict[str, object]:
    """`MachineSpec.adjustments` for a regressor whose tol is in y's units."""
    return {"tol": tol * 2.0 ** exponent(scales.target)} if scales.target > _LARGE_SPREAD else {}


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
