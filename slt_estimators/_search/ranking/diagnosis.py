"""What a user should be told about a finished search."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from ..._checks import is_number
from ..._machines.scales import Scales
from ..._problems.losses.nu import InfeasibleNuError
from ..plan import Plan
from ..records import Estimate, Outcome, comparable_risks
from ..scoring import Metric

#: A warning about failed fits shows at most this many different tracebacks.
_CAUSES_SHOWN = 5
#: A winner on the edge of the grid is worth a warning if the last step gained this share of the
#: risk.
_EDGE_GAIN = 0.02
#: For a score out of 1, that step must also have gained this much of the score.
_EDGE_SCORE_GAIN = 0.002
#: A parameter needs this many values to have an edge. Of two values, either one is at an end.
_FEWEST_VALUES = 3


def of_ranking(outcomes: list[Outcome], plan: Plan) -> Iterator[Warning]:
    """Yield what went wrong among the candidates. If all of them failed, raise the first error."""
    yield from _of_failures(outcomes, plan.structure.is_automatic)
    if not plan.structure.is_automatic:  # an automatic one probes extreme points on purpose
        yield from _of_convergence(outcomes)
    yield from _of_risks(outcomes, is_classifier(plan.context.metric.estimator))


def _of_failures(outcomes: list[Outcome], is_automatic: bool) -> Iterator[Warning]:
    if all(each.has_failed for each in outcomes):
        error = outcomes[0].failures[0].error
        error.add_note(f"All the {sum(len(each.estimates) for each in outcomes)} fits failed.")
        raise error
    failures = [each.failures[0] for each in outcomes if each.failures]
    if is_automatic:  # it finds the range of nu by trying
        failures = [each for each in failures if not isinstance(each.error, InfeasibleNuError)]
    if failures:
        counts = Counter(failure.traceback for failure in failures)
        causes = "\n".join(f"{n} with {text}" for text, n in counts.most_common(_CAUSES_SHOWN))
        yield FitFailedWarning(
            f"{len(failures)} of {len(outcomes)} candidates failed, and got error_score:\n{causes}"
        )


def _of_convergence(outcomes: list[Outcome]) -> Iterator[Warning]:
    slow = [
        each.candidate.shown_params
        for each in outcomes
        if not all(t.converged for t in each.estimates)
    ]
    if slow:
        yield ConvergenceWarning(
            f"{len(slow)} candidates did not converge, among them {slow[0]}. Scale the features, "
            "or raise max_iter."
        )


def _of_risks(outcomes: list[Outcome], classifier: bool) -> Iterator[Warning]:
    criterion = outcomes[0].criterion
    risks = comparable_risks(outcomes)
    if outcomes[0].estimates[0].is_late:
        yield UserWarning(
            "time_limit left no time to rank the candidates, so the likeliest one was taken."
        )
    elif np.isnan(risks).all():
        yield UserWarning(
            "Every candidate's score is NaN, or non-finite, so the first one was chosen. Check "
            "scoring and cv."
        )
    elif not (risks < (1 if criterion.is_rate(classifier) else np.inf)).any():
        yield UserWarning(
            f"criterion={criterion.name!r} is vacuous for every candidate: there are too few rows "
            "for their capacity, and the first one was chosen. Use criterion='auto' ('span', "
            "'loo' or 'cv') to rank them, and validation_fraction to certify the winner."
        )
    elif criterion.scores_unseen_rows and not np.isfinite(risks).all():
        scores = np.array([each.mean(_first_score) for each in outcomes])
        yield UserWarning(f"One or more of the test scores are non-finite: {scores}")


def _first_score(estimate: Estimate) -> float:
    return next(iter(estimate.scores.values()), np.nan)


def of_edges(outcomes: list[Outcome], winner: Outcome, metric: Metric) -> Iterator[Warning]:
    """Point out each of a machine's parameters along which the risk was still falling."""
    spec = winner.candidate.spec
    least_gain = max(
        _EDGE_GAIN * abs(winner.risk),
        _EDGE_SCORE_GAIN * metric.perfect_score * metric.risk_per_score,
    )
    outcomes = [each for each in outcomes if each.candidate.family == winner.candidate.family]
    settled = [axis.name for axis in spec.axes(Scales()) if axis.is_settled] if spec else []
    for name, value in winner.candidate.params.items():
        short_name = name.rpartition("__")[2]
        is_continuous = spec is not None and short_name in (*spec.path, "gamma")
        if short_name in settled or not (is_continuous and is_number(value) and value > 0):
            continue
        tried = [
            (other, each.risk)
            for each in outcomes
            if is_number(other := each.candidate.params.get(name)) and not np.isnan(each.risk)
        ]
        values = sorted({other for other, _ in tried})
        if len(values) < _FEWEST_VALUES or values[0] < value < values[-1]:
            continue
        if min(risk for other, risk in tried if other != value) - winner.risk > least_gain:
            side = "smaller" if value == values[0] else "larger"
            yield UserWarning(
                f"The winner lies on the edge of the structure: {name}={value:g} is better than "
                f"every other value tried, and a {side} one may be better still. Give a "
                "param_grid that reaches further."
            )
