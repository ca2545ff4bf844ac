"""Arithmetic that several bounds share."""

from __future__ import annotations

from collections.abc import Callable

from scipy.special import rel_entr

from .._checks import check_fraction, check_integer, invalid_parameter, is_number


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
