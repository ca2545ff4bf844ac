"""The classifier's task: one dual problem for each pair of classes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._checks import check_positive
from .._gram.memory import require_result
from .._gram.threads import slices
from .._progress import Progress
from .._solvers.dual import DualProblem
from .._solvers.space import Space
from . import duels
from .svm_task import Part, SVMTask, after_removal
from .task import LeftOut, one_or_many

#: Regularised spans rank candidates best, and plain ones calibrate best.
_RANKING_KAPPA, _CALIBRATION_KAPPA = 0.1, 0.0


def _table_row(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The row of ``dual_coef_`` that holds a support vector's coefficient against another class."""
    return other - (own < other)


def class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return each class's factor, given the total sample weight of each."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        present = totals > 0
        return np.divide(totals.sum() / present.sum(), totals, np.zeros(len(totals)), where=present)
    for label, value in class_weight.items():
        check_positive(f"class_weight[{label!r}]", value, or_zero=True)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, which y lacks. The classes are {labels}.")
    return np.array([float(class_weight.get(label, 1.0)) for label in labels])


class SVCTask(SVMTask):
    """Classes of zero weight take part in no problem, and lose every duel with the others."""

    _same_rows = False

    def __init__(
        self, machine: Any, X: Any, classes: np.ndarray, labels: np.ndarray, sample_weight: Any
    ) -> None:
        self.classes, self.labels, self.k = classes, labels, len(classes)
        self.n_pairs = self.k * (self.k - 1) // 2
        advice = "If y is a quantity, use a regressor."
        require_result(
            80 * self.k * len(labels) + 4000 * self.n_pairs, f"{self.k:,} classes", advice
        )
        super().__init__(machine, X, labels, sample_weight)
        merged_labels, weight = labels[self.merged.index], self.merged.weight
        totals = np.bincount(merged_labels, weight, self.k)
        self.class_weight = class_weights(machine.class_weight, classes, totals)
        self.live = totals * self.class_weight > 0
        if self.live.sum() < 2:
            raise ValueError(
                "KernelSVC needs at least 2 classes with a positive sample_weight and "
                f"class_weight; got {self.live.sum()} class: {classes[self.live].tolist()}."
            )
        #: As in ``SVC``, f favours the second of two classes, but the first of a pair among more.
        self.sign = -1.0 if self.k == 2 else 1.0
        first, second = duels.pairs(self.k)
        self.places = np.flatnonzero(self.live[first] & self.live[second]).tolist()
        self.pairs = list(
            zip(first[self.places].tolist(), second[self.places].tolist(), strict=True)
        )
        self._pose_pairs(
            merged_labels, weight * self.class_weight[merged_labels], machine.fit_intercept
        )

    def _pose_pairs(self, labels: np.ndarray, box: np.ndarray, balanced: bool) -> None:
        """Lay the parts' rows end to end, so that many small pairs cost few NumPy calls."""
        ends = np.searchsorted(labels, np.arange(self.k + 1)).tolist()
        members = [np.arange(start, stop) for start, stop in itertools.pairwise(ends)]
        each = [self.part_rows(np.concatenate([members[p], members[q]])) for p, q in self.pairs]
        self._rows, sizes = np.concatenate(each), [len(rows) for rows in each]
        self._own = labels[self._rows]
        self._other = np.repeat([p + q for p, q in self.pairs], sizes) - self._own
        self._target = target = np.where(self._own < self._other, self.sign, -self.sign)
        signed = target * box[self._rows]
        lower, upper, self.parts = np.minimum(signed, 0), np.maximum(signed, 0), []
        for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=0)):
            at = slice(start, stop)
            unit = DualProblem(target[at], lower[at], upper[at], 0.0, balanced)
            self.parts.append(Part(self._rows[at], unit))

    def start_from(self, state: dict[str, Any]) -> None:
        if self.can_resume(state) and np.array_equal(state["classes_"], self.classes):
            support = state["support_"]
            for part, pair in zip(self.parts, self.pairs, strict=True):
                inside = np.flatnonzero(np.isin(self.labels[support], pair))
                own = self.labels[support[inside]]
                coef = state["dual_coef_"][_table_row(own, sum(pair) - own), inside]
                self.resume(part, np.bincount(support[inside], coef, self.n))

    def store(self, machine: Any, progress: Progress) -> None:
        if self.centres is None:
            table = np.zeros((self.k - 1, len(self.merged.index)))
            coef = np.concatenate([part.solution.coef for part in self.parts])
            table[_table_row(self._own, self._other), self._rows] = coef
            support, coef = self.to_copies(table)
            order = self.labels[support].argsort(kind="stable")
            support, coef = support[order], np.ascontiguousarray(coef[:, order])
        else:
            support, coef = self.centres.index, self.centre_coefficients()
        self.store_shared(machine, support, coef, self.places, self.n_pairs)
        first, second = duels.pairs(self.k)
        machine.intercept_ += self.live[first].astype(float) - self.live[second]
        machine.classes_, machine.class_weight_, machine._live = (
            self.classes,
            self.class_weight,
            self.live,
        )
        machine.n_support_ = np.bincount(self.labels[support], minlength=self.k).astype(np.int32)
        with np.errstate(divide="ignore"):
            machine.margin_ = one_or_many(1 / np.atleast_1d(machine.rkhs_norm_))
        machine.probA_ = machine.probB_ = np.empty(0)
        if machine.probability:
            self._calibrate(machine)
        wrong = self.fitted(machine) != self.labels
        machine.training_error_ = float(self.weight @ wrong / self.total_weight)

    def margins(self, corrections: list[Any] | None = None) -> np.ndarray:
        """Return each of the caller's rows' lead over every other class that has weight.

        Shape (n, k), with ``inf`` where there is no duel, and -1 for a class without weight.
        """
        table = np.full((len(self.merged.index) + 1, self.k), np.inf)
        labels = self.labels[self.merged.index]
        table[:-1][~self.live[labels]] = np.where(self.live, -1, np.inf)
        decisions = np.concatenate([part.solution.decisions for part in self.parts])
        table[self._rows, self._other] = self._target * decisions
        table = table[self.merged.group]
        for (rows, amount), (p, q) in zip(corrections or [], self.pairs, strict=False):
            table[rows, p + q - self.labels[rows]] -= amount
        return table

    def _winners(self, machine: Any, margins: np.ndarray) -> np.ndarray:
        """Vote on the training rows, with these margins in the duels of each row's own class."""
        winners = self.labels.copy()
        doubtful = np.flatnonzero(self.weight if machine.probA_.size else margins.min(axis=1) <= 0)
        if self.k == 2:
            lead = margins[doubtful, 1 - winners[doubtful]] * (2 * winners[doubtful] - 1)
            winners[doubtful] = machine._choose(lead[:, None])
            return winners
        first, second = duels.pairs(self.k)
        for part in slices(len(doubtful), 2**21 / max(self.X.size / self.n, 1)):
            rows = doubtful[part]

            def choose(f: np.ndarray, at: slice, rows: np.ndarray = rows) -> np.ndarray:
                own, leads = self.labels[rows[at], None], margins[rows[at]]
                leads = np.where(np.isinf(leads), 1, leads)
                f = np.where(
                    own == first, leads[:, second], np.where(own == second, -leads[:, first], f)
                )
                return machine._choose(f)

            winners[rows] = machine._evaluate(self.X[rows], choose, 8 * self.k**2)
        return winners

    def fitted(self, machine: Any) -> np.ndarray:
        return self._winners(machine, self.margins())

    def _lost_margins(
        self,
        machine: Any,
        part: Part,
        space: Space,
        place: np.ndarray,
        share: np.ndarray,
        kappa: float | None,
    ) -> tuple[np.ndarray, bool]:
        """Return what rows' margins lose with a share of their weight, and whether spans told it.

        That is about ``|c_i| S_i^2``. Spans overstate large losses, since other rows then step in,
        so they are capped at the width of the margin. Without spans, or a kappa, it takes folds.
        """
        spans = None if kappa is None else space.spans(part.solution, kappa)
        if spans is None:
            return part.unit.target[place] * self.out_of_fold(
                machine, part, space, place, share
            ), False
        lost = abs(after_removal(part.solution, place, share)) * np.minimum(spans[place], 1e100)
        return np.minimum(lost, 2), True

    def left_out(self, machine: Any) -> LeftOut:
        def correction(part: Part, space: Space) -> tuple[tuple[np.ndarray, np.ndarray], bool]:
            rows, place, share = self.copies(part)
            lost, by_spans = self._lost_margins(machine, part, space, place, share, _RANKING_KAPPA)
            return (rows, lost), by_spans

        corrections, exist = zip(*self.each_part(correction), strict=True)
        margins = self.margins(list(corrections))
        winners = self._winners(machine, margins)
        signed = abs(margins.min(axis=1)) * np.where(winners == self.labels, 1, -1)
        return LeftOut(winners, signed, not all(exist))

    def _calibrate(self, machine: Any) -> None:
        """Fit each pair's sigmoid to left-out decision values.

        What is left out is one unit of weight, so that weights equal repeats: the greatest common
        divisor of whole weights, and otherwise the least.
        """
        weights = self.merged.weight
        whole = weights.max() < 2**53 and not (weights % 1).any()
        unit = np.gcd.reduce(weights.astype(np.int64)) if whole else weights.min()

        def calibrate(part: Part, space: Space) -> tuple[float, float]:
            target, count = part.unit.target, self.merged.weight[part.rows] / unit
            low_rank = space.features is not None and space.features.dim < len(count)
            kappa = None if low_rank else _CALIBRATION_KAPPA
            lost, _ = self._lost_margins(
                machine, part, space, np.arange(len(count)), 1 / count, kappa
            )
            values = part.solution.decisions - target * lost
            weight = part.unit.upper - part.unit.lower
            return duels.fit_sigmoid(self.sign * values, self.sign * target > 0, count, weight)

        machine.probA_, machine.probB_ = np.zeros((2, self.n_pairs))
        machine.probA_[self.places], machine.probB_[self.places] = -np.array(
            self.each_part(calibrate)
        ).T
