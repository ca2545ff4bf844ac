"""From a classifier's outputs f to its classes, and its probabilities or scores, in ONNX."""

from __future__ import annotations

from functools import singledispatch
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from .._problems.functions.decisions import BELOW_ALL, DecisionRule, Link
from .._problems.functions.one_vs_one import (
    LARGEST_LOG_ODDS,
    LEAST_PROBABILITY,
    Voting,
    class_pairs,
)
from ._graph import NotExportable, Tensor


class Decision(NamedTuple):
    """The position of each row's class, ``decision_function``, and any ``predict_proba``."""

    winners: Tensor
    scores: Tensor
    probabilities: Tensor | None = None


def _of_two(deciding: Tensor, scores: Tensor, is_calibrated: bool) -> Decision:
    winners = deciding.exceeds(0).take(0).cast(TensorProto.INT64)
    if not is_calibrated:
        return Decision(winners, scores)
    return Decision(winners, scores, (scores * [0.0, 1.0]).apply("Softmax", axis=1))


@singledispatch
def by_rule(rule: DecisionRule, f: Tensor) -> Decision:
    raise NotExportable(f"{type(rule).__name__} has no ONNX form.")


@by_rule.register
def _by_link(link: Link, f: Tensor) -> Decision:
    """`Link.winners` and `Link.scores`."""
    scores = f if link.slope is None or link.offsets is None else f * link.slope + link.offsets
    if len(link.is_live) == 2:
        return _of_two(scores, scores, link.slope is not None)
    if not link.is_live.all():
        live = scores.take(np.flatnonzero(link.is_live))
        least = live.apply("GatherElements", (live * -1).argmax(keepdims=True), axis=1)
        scores = scores * link.is_live + (least - BELOW_ALL) * ~link.is_live
    if link.slope is None:
        return Decision(scores.argmax(), scores)
    logs = scores.apply("LogSoftmax", axis=1)
    return Decision(scores.argmax(), logs, logs.apply("Exp"))


@by_rule.register
def _by_voting(voting: Voting, f: Tensor) -> Decision:
    """`Voting.winners` and `Voting.scores`."""
    k = len(voting.is_live)
    if k == 2:
        scores = f * -voting.prob_a + voting.prob_b if voting.is_calibrated else f
        return _of_two(scores if voting.break_ties else f, scores, voting.is_calibrated)
    leads = _leads(f, k)
    votes = leads.exceeds(0).sum(2)
    probabilities = None
    if voting.is_calibrated:
        probabilities = _couple(_leads(f * -voting.prob_a - voting.prob_b, k), voting.is_live)
        scores = probabilities.at_least(np.finfo(float).tiny).apply("Log")
    else:
        total = leads.sum(2)
        scores = votes + total / ((total.apply("Abs") + 1) * 3)
    return Decision((scores if voting.break_ties else votes).argmax(), scores, probabilities)


def _leads(f: Tensor, k: int) -> Tensor:
    """Return each class's lead over each other, of shape (n, k, k)."""
    first, second = class_pairs(k)
    pairs = np.zeros((k, k), dtype=int)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    return f.take(pairs) * np.sign(np.arange(k) - np.arange(k)[:, None])


def _couple(log_odds: Tensor, is_live: np.ndarray) -> Tensor:
    """Pairwise coupling. Its system is positive definite, so elimination needs no pivoting."""
    live = np.flatnonzero(is_live)
    identity = np.eye(len(live))
    log_odds = log_odds.take(live).take(live, axis=2).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
    r = log_odds.graph.constant(1 - identity) / ((log_odds * -1).apply("Exp") + 1)
    against = r.apply("Transpose", perm=[0, 2, 1])
    system = (r * r).sum(1, keepdims=True) * identity - r * against + 1
    augmented = system.graph.join([system, system.take([0], axis=2) * 0 + 1], axis=2)
    for i in range(len(live)):
        row = augmented.take([i])
        row = row / row.take([i], axis=2)
        augmented = augmented - (augmented.take([i], axis=2) - identity[:, [i]]) * row
    p = augmented.take(len(live), axis=2).at_least(LEAST_PROBABILITY)
    return p / p.sum(1, keepdims=True) @ np.eye(len(is_live))[live]
