"""Support vector classification: one dual problem for each pair of classes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._lazy import cached_property
from ..._native import core
from ..._solvers.svm.batch import DualBatch
from ..._solvers.svm.dual import DualProblem
from ..bases.choice import BasisSpec
from ..bases.interface import RowCoefficients
from ..functions.calibration import CalibrationRows
from ..functions.decisions import of_own_classes
from ..functions.one_vs_one import Voting, class_pairs, pair_of_column, pair_routing
from ..rows.targets import Labels
from ..rows.training import TrainingSet, row_blocks
from .interface import LeftOut
from .spans import drop_in_f
from .svm import SVMProblem
from .svm_solution import SupervisedSVMSolution

#: The regularisation of the spans that rank candidates. Calibration does best with none.
_RANKING_KAPPA = 0.1
#: Spans overstate a large drop in f, since other rows would then step in. So the estimate is capped
#: at this, the width of the margin.
_LARGEST_DROP = 2.0
#: A fit is nearly constant if it predicts the rarer classes for less than this share of their rows.
_FEW_TOLD_APART = 0.02


@dataclass(frozen=True)
class ClassificationSolution(SupervisedSVMSolution):
    problem: ClassificationProblem
    _cure = (
        "The hinge loss gives up on a class that is nowhere the likelier. Use "
        "KernelLogisticRegression or class_weight='balanced', or raise C or gamma."
    )

    @property
    def _is_nearly_constant(self) -> bool:
        """Whether hardly any of the rows outside the commonest class are told from it."""
        problem = self.problem
        if not self.training_error:
            return False
        rows = problem.merged.index
        n_others = [
            len(rows) - max(np.bincount(each[rows]).tolist())
            for each in (self._training_winners, problem.labels)
        ]
        return bool(n_others[0] < _FEW_TOLD_APART * n_others[1])

    def on_rows(self) -> RowCoefficients:
        problem = self.problem
        support, coef = problem.merged.split_among_copies(problem.table(self.dual.coef))
        labels = problem.labels[support]
        order = labels.argsort(kind="stable")
        routing = pair_routing(np.bincount(labels, minlength=len(problem.classes)))
        return RowCoefficients(support[order], coef.take(order, axis=0), routing)

    def calibrate(self) -> Voting:
        return self._voting

    @cached_property
    def _plain_voting(self) -> Voting:
        return Voting(self.problem.is_live, self.problem.break_ties, np.empty(0), np.empty(0))

    @cached_property
    def _voting(self) -> Voting:
        if not self.problem.has_probabilities:
            return self._plain_voting
        prob_a, prob_b = self._sigmoids()
        return replace(self._plain_voting, prob_a=prob_a, prob_b=prob_b)

    @property
    def _deciding(self) -> Voting:
        return self._voting if self.problem.probabilities_decide else self._plain_voting

    def predictions_at(self, rows: np.ndarray) -> np.ndarray:
        """By the votes, since probabilities would take more fits."""
        return self.problem.classes[self._plain_voting.winners(self.outputs_at(rows))]

    @cached_property
    def _entry_margins(self) -> np.ndarray:
        return self.problem.base_batch.joined.target * self.dual.decisions

    def margins(self) -> np.ndarray:
        """Return each of the caller's rows' ``y f`` against each other class.

        Returns
        -------
        ndarray of shape (n, n_classes - 1)
            In the columns of `column_against`. It is infinite for a row or against a class without
            weight, and -1 for a row whose own class has none.
        """
        problem = self.problem
        table = problem.table(self._entry_margins, np.inf)
        if not problem.are_all_live:
            labels = problem.labels[problem.merged.index]
            is_dead = ~problem.is_live[labels]
            table[is_dead] = np.where(problem.is_live[problem.rivals(labels[is_dead])], -1, np.inf)
        group = problem.merged.group
        margins = table.take(group, axis=0)
        margins[(group < 0).nonzero()[0]] = np.inf
        return margins

    def decision_values(self) -> np.ndarray | None:
        problem = self.problem
        if (
            len(problem.classes) > 2
            or problem.probabilities_decide
            or not problem.training.weight.all()
        ):
            return None
        return self.margins()[:, 0] * (2 * problem.labels - 1)

    def least_margins(self) -> np.ndarray:
        return self.margins().min(axis=1)

    def sure_to_be_right(self) -> np.ndarray | None:
        return None if self.problem.has_moved_threshold else self.least_margins() > 0

    def predictions(self) -> np.ndarray:
        return self.problem.classes[self._training_winners]

    @cached_property
    def _training_winners(self) -> np.ndarray:
        problem = self.problem
        wins_every_pair = problem.are_all_live and self._entry_margins.min() > 0
        if wins_every_pair and not problem.has_moved_threshold:
            return problem.labels
        return self._winners(self.margins())

    @cached_property
    def training_error(self) -> float:
        problem = self.problem
        is_wrong = self._training_winners != problem.labels
        return float(problem.training.weight @ is_wrong / problem.training.total_weight)

    def _winners(self, margins: np.ndarray) -> np.ndarray:
        """Vote on the training rows, with these margins in the pairs of each row's own class."""
        problem = self.problem
        X = problem.training.X
        winners = problem.labels.copy()
        if problem.has_moved_threshold:
            voters = problem.training.weight.nonzero()[0]
        else:
            voters = np.nonzero((margins <= 0).any(axis=1))[0]
        if len(problem.classes) == 2:
            sign = 2 * problem.labels[voters, None] - 1
            winners[voters] = self._deciding.winners(sign * margins[voters])
            return winners
        for part in row_blocks(X, len(voters)):
            rows = voters[part]
            winners[rows] = self._vote_with_margins(rows, margins[rows])
        return winners

    def _vote_with_margins(self, rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
        problem = self.problem
        own = problem.labels[rows]
        pairs = pair_of_column(len(problem.classes))[own]
        is_second = np.arange(problem.n_columns) < own[:, None]
        values = np.where(np.isinf(margins), 1, margins)
        np.negative(values, out=values, where=is_second)

        def vote(f: np.ndarray, chunk: slice) -> np.ndarray:
            f[np.arange(len(f))[:, None], pairs[chunk]] = values[chunk]
            return self._deciding.winners(f)

        expansion, group = self.expansion, problem.merged.group
        f = problem.basis.outputs_at(group[rows], expansion, group[expansion.support])
        if f is not None:
            return vote(f, slice(None))
        X = problem.training.X[rows]
        return expansion.evaluate(X, problem.basis.budget, None, vote, 2 * self._deciding.width)

    def _from_folds(self, f: np.ndarray) -> LeftOut:
        problem = self.problem
        labels = problem.labels
        rivals = problem.rivals(labels)
        values = np.take_along_axis(f, pair_of_column(len(problem.classes))[labels], axis=1)
        margins = problem.sign * np.where(labels[:, None] < rivals, values, -values)
        winners = np.where(problem.training.weight > 0, self._deciding.winners(f), labels)
        signed = abs(margins.min(axis=1)) * np.where(winners == labels, 1, -1)
        own = of_own_classes(self._deciding.scores(f), labels)
        return LeftOut(problem.classes[winners], signed, own_scores=own)

    def leave_one_out(self) -> LeftOut:
        if self.out_of_fold is not None:
            return self._from_folds(self.out_of_fold)
        problem = self.problem
        rows = np.flatnonzero(problem.training.weight)
        group, share = problem.merged.group[rows], problem.merged.share[rows]
        spans = problem.subproblems.squared_spans(self.dual, _RANKING_KAPPA)
        needs_folds = np.isnan(self.dual.batch.per_problem(spans))
        drop = drop_in_f(self, group, share, spans, needs_folds, _LARGEST_DROP)
        margins = self.margins()
        margins[rows] -= problem.table(problem.base_batch.joined.target)[group] * drop
        winners = self._winners(margins)
        signed = abs(margins.min(axis=1)) * np.where(winners == problem.labels, 1, -1)
        own = (
            margins[:, 0]
            if len(problem.classes) == 2 and not problem.probabilities_decide
            else None
        )
        return LeftOut(problem.classes[winners], signed, bool(needs_folds.any()), own_scores=own)

    def _without_one_copy(self, rows: CalibrationRows) -> np.ndarray:
        """Return f at each entry, had one copy of its row been left out."""
        problem = self.problem
        base_batch = problem.base_batch
        if self.out_of_fold is not None:
            return self.out_of_fold[
                problem.merged.index[base_batch.rows], base_batch.per_entry(problem.outputs)
            ]
        spans = problem.subproblems.squared_spans(self.dual, kappa=0.0, trusts_low_rank=False)
        needs_folds = np.isnan(base_batch.per_problem(spans))
        drop = drop_in_f(
            self, np.arange(len(rows.count)), 1 / rows.count, spans, needs_folds, _LARGEST_DROP
        )
        return self.dual.decisions - drop[base_batch.rows, problem.columns]

    def _sigmoids(self) -> np.ndarray:
        """Return ``probA_`` and ``probB_``, from each pair's left-out decision values."""
        problem = self.problem
        base_batch = problem.base_batch
        rows = CalibrationRows(problem.merged, problem.targets)
        is_alone = rows.is_alone[base_batch.rows]
        left_out = problem.sign * np.where(
            is_alone, self.dual.decisions, self._without_one_copy(rows)
        )
        pairs = np.column_stack(class_pairs(len(problem.classes)))[problem.outputs]
        lines = rows.fit_sigmoids(
            pairs, base_batch.rows, base_batch.per_entry(np.arange(len(base_batch))), left_out
        )
        return np.ascontiguousarray(problem.per_output(-lines).T)


class ClassificationProblem(SVMProblem[ClassificationSolution]):
    """The hinge loss. Classes of zero weight are in no dual problem, and lose to all others.

    Parameters
    ----------
    spec : BasisSpec
    training : TrainingSet
    targets : Labels
    has_probabilities : bool
    break_ties : bool
        As in `KernelSVC`.
    """

    solution_type = ClassificationSolution

    def __init__(
        self,
        spec: BasisSpec,
        training: TrainingSet,
        targets: Labels,
        has_probabilities: bool,
        break_ties: bool,
    ) -> None:
        super().__init__(spec, training, targets.y)
        self.classes = targets.classes
        self.labels = targets.y
        self.has_probabilities = has_probabilities
        self.probabilities_decide = has_probabilities and not targets.has_class_weights
        self.break_ties = break_ties
        self.targets = targets
        self.is_live = targets.is_live
        self.are_all_live = all(self.is_live.tolist())
        #: The target of a pair's first class. As in ``SVC``, f favours the second of only two.
        self.sign = -1.0 if len(self.classes) == 2 else 1.0
        self._state_pairs()

    @property
    def has_moved_threshold(self) -> bool:
        return self.probabilities_decide and self.break_ties

    def _state_pairs(self) -> None:
        k = len(self.classes)
        first, second = class_pairs(k)
        is_first_live, is_second_live = self.is_live[first], self.is_live[second]
        self.outputs = (is_first_live & is_second_live).nonzero()[0]
        self.offset = np.subtract(is_first_live, is_second_live, dtype=float)
        self.tol_factors = np.ones(len(self.outputs))

        labels = self.labels[self.merged.index]
        starts, (rows, columns), (target, lower, upper) = core.pair_entries(
            labels.searchsorted(np.arange(k + 1)),
            first[self.outputs],
            second[self.outputs],
            self.merged.weight * self.targets.class_weight[labels],
            self.sign,
        )
        joined = DualProblem(target, lower, upper, 0.0, self.has_intercept)
        self._set_batch(DualBatch(joined, rows, starts), columns, k - 1, have_same_rows=False)

    def rivals(self, labels: np.ndarray) -> np.ndarray:
        """Return the class that each column of a table stands for, in rows of these classes."""
        columns = np.arange(self.n_columns)
        return columns + (columns >= labels[:, None])
