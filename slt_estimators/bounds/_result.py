"""What every bound shares: its result, and the arithmetic of confidence levels."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy.special import rel_entr

from .._checks import check_fraction, check_integer, invalid_parameter, is_number
from .._state import Versioned

ERROR_RATE = "error rate"
BOUNDED_LOSS = "mean loss"
PREMISES = (
    "It assumes independent rows or groups from the distribution of the new data, and a grid and "
    "kernel that were not tuned on them beforehand. Neither can be checked."
)


#: What a promise is about, for each kind of unit.
SCOPES = {
    "row": "on new data like this",
    "distinct row": "on new data like the distinct rows",
    "group": "for a random row of a new group",
}


def assumption(unit: str, caveats: str) -> str:
    """Return the premise of a promise that the data cannot show to be false."""
    return (
        f"That assumes independent {unit}s, none made up from others as by SMOTE. {caveats}".strip()
    )


def miss_rate(tolerance: float) -> str:
    return f"chance of missing by more than {tolerance:.12g}"


@dataclass(frozen=True)
class RiskBound(Versioned):
    """A bound on a model's true risk. It prints as a plain statement.

    Attributes
    ----------
    upper : float
        With probability ``confidence_level``, the risk is at most this, if ``certified``.
    lower : float
        A lower bound at the same confidence, on its own; 0 where the method has none.
    empirical_risk : float
        The risk on the rows that the bound was computed from.
    confidence_level : float
    loss : str
        What the risk is, in words.
    method : str
        ``"holdout"``, ``"vc"``, ``"compression"``, ``"pac_bayes"``, ``"rademacher"`` or ``"none"``.
    certified : bool
        Whether a theorem covers ``upper``. If not, ``upper`` promises nothing.
    informative : bool
        Whether ``upper`` beats the best constant guess. The plain functions, which see no labels,
        compare it with half of the largest loss.
    reason : str
        If not certified, the premise that fails and what to change. Otherwise, what is assumed.
    tolerance : float or None
        For a regressor's chance of missing, the size of a miss in y's units.
    constant_risk : float or None
        That of the best constant guess, where the labels are known.
    unit : str
        What was taken to be drawn independently: a ``"row"``, a ``"distinct row"`` if some were
        copies, or a ``"group"``. For groups, the risk is that of a random row of a new group. In
        ``"time"``, nothing is independent, and nothing is certified.
    caveats : str
        What else limits the promise, if anything does: dated groups, or a frozen model.
    """

    upper: float
    lower: float
    empirical_risk: float
    confidence_level: float
    loss: str
    method: str
    certified: bool
    informative: bool
    reason: str
    tolerance: float | None = None
    constant_risk: float | None = None
    unit: str = "row"
    caveats: str = ""

    def __str__(self) -> str:
        if not self.certified:
            return f"The {self.loss} is not certified: {self.reason}"
        method = self.method.replace("pac_bayes", "PAC-Bayes").replace("vc", "VC")
        more = "more groups" if self.unit == "group" else "more rows"
        cure = more if self.method == "holdout" else f"validation_fraction or {more}"
        to_beat = 0.5 if self.constant_risk is None else self.constant_risk
        is_poor = self.loss != BOUNDED_LOSS and self.empirical_risk >= to_beat
        if is_poor:
            cure = f"a better model: the measured rate is itself {self.empirical_risk:.0%}"
        percent = math.ceil(round(1000 * self.upper, 9)) / 10
        if self.loss != BOUNDED_LOSS and percent >= 100:
            return (
                f"Nothing could be certified: the {method} bound on the {self.loss} is 100%. "
                f"Use {cure}."
            )
        limit = f"{self.upper:.4g}" if self.loss == BOUNDED_LOSS else f"{percent:g}%"
        claim = (
            f"With {100 * self.confidence_level:g}% confidence, the {self.loss} "
            f"{SCOPES[self.unit]} is at most {limit} ({method} bound)"
        )
        if not self.informative:
            advice = f"it takes {cure}" if is_poor else f"{cure} would tighten it"
            claim += f", which is no better than a constant guess; {advice}"
        return f"{claim}. {assumption(self.unit, self.caveats)}"


def proved(
    method: str,
    upper: float,
    empirical_risk: float,
    confidence_level: float,
    *,
    lower: float = 0.0,
    max_loss: float | None = None,
) -> RiskBound:
    """Clip a formula's value to the range of the loss: a rate, unless ``max_loss`` is given."""
    top, loss = (1.0, ERROR_RATE) if max_loss is None else (max_loss, BOUNDED_LOSS)
    upper = float(upper if upper < top else top)
    numbers = upper, max(float(lower), 0.0), float(empirical_risk), confidence_level
    return RiskBound(*numbers, loss, method, True, upper < top / 2, PREMISES)


def failure_probability(confidence_level: float, n_candidates: float) -> float:
    """Return one candidate's share, delta, of the probability that any bound fails."""
    check_fraction("confidence_level", confidence_level)
    if not (is_number(n_candidates) and n_candidates >= 1):
        raise invalid_parameter("n_candidates", n_candidates, "a number >= 1")
    return (1 - confidence_level) / n_candidates


def check_share(name: str, value: float, top: float, n_samples: int) -> None:
    check_integer("n_samples", n_samples, 1)
    if not (is_number(value) and 0 <= value <= top):
        raise invalid_parameter(name, value, f"between 0 and {top}")


def last_true(holds: Callable[[float], bool], low: float) -> float:
    """Bisect [low, 1] for where ``holds`` turns false, and return the safe, upper end."""
    high = 1.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high


def kl_inverse(q: float, budget: float) -> float:
    """Return the largest p whose Bernoulli divergence ``kl(q, p)`` is within the budget."""
    return last_true(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) <= budget, q)


def lattice_weight(j: int) -> float:
    """Return ``2 / (3 (|j| + 1) (|j| + 2))``, a prior that sums to 1 over all integers."""
    return 2 / (3 * (abs(j) + 1) * (abs(j) + 2))
