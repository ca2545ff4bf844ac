"""What the tasks of both SVMs share: dual problems on merged rows, one per class pair or target."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._gram.features import CentreFeatures
from .._gram.source import Gram, StoredGram, open_gram
from .._gram.threads import share, team_size
from .._lazy import cached_property
from .._progress import Progress
from .._solvers.ball import squared_radius
from .._solvers.dual import DualProblem, DualSolution, Stopping
from .._solvers.radius import fit_in_ball
from .._solvers.space import Space
from .._solvers.svm import is_short
from .rows import deal_folds, merge_rows
from .task import Task, linear_features, one_or_many, store_weights

#: Up to this many rows, one Gram matrix is computed whole and serves every part.
_SMALL = 400


@dataclass
class Part:
    """One dual problem: its merged rows, the problem at C = 1, and its last solution."""

    rows: np.ndarray
    unit: DualProblem
    offset: float = 0.0  # taken from the targets, and owed to the intercept
    tol_factor: float = 1.0
    C: float = 1.0
    last: DualSolution | None = None
    space: Space | None = None
    guess: np.ndarray | None = None  # a warm start from an earlier fit

    @property
    def solution(self) -> DualSolution:
        assert self.last is not None
        return self.last


class SVMTask(Task):
    """Solves the parts, and stores what both SVMs report."""

    parts: list[Part]
    #: Whether every part has the same rows, so that they share one `Space` in turn.
    _same_rows: bool

    def __init__(self, machine: Any, X: Any, Y: np.ndarray, sample_weight: Any) -> None:
        super().__init__(machine, X, sample_weight)
        self.merged = merged = merge_rows(X, Y, self.weight, self.keys)
        self.choose_kernel(machine, merged.index, merged.weight)
        self._keep_spaces = False
        self.centres = None
        if machine.n_centers is None:
            self.evaluator, self.points = self.bind_rows(merged.index, centre=machine.fit_intercept)
            return
        index = self.centre_rows(machine)
        self.centres = self.factorise_centres(
            index[Y[index].argsort(kind="stable")] if Y.ndim == 1 else index
        )
        basis = self.basis(self.centres.index)
        self.features: CentreFeatures = self.centres.features(
            self.kernel, basis, X, merged.index, self.budget
        )
        self.evaluator = self.features.evaluator

    def part_rows(self, rows: np.ndarray) -> np.ndarray:
        """Order a part's rows. An X that is read again and again is fastest in its own order."""
        streamed = self.centres is not None and not is_short(len(rows), self.features.dim)
        return rows[self.merged.index[rows].argsort()] if streamed or self.precomputed else rows

    def expect(self, machines: Sequence[Any], leave_one_out: bool) -> None:
        dim = 0 if self.centres is None else self.features.dim
        matrices = sum(8 * len(part.rows) * (len(part.rows) + dim) for part in self.parts)
        self._keep_spaces = self._same_rows or 2 * matrices <= self.budget

    @cached_property
    def _whole_gram(self) -> tuple[Gram, np.ndarray]:
        gram = Gram(self.evaluator, self.points, self.budget)
        return gram, gram.square(np.arange(gram.n))

    def _open(self, part: Part, budget: float) -> Space:
        if self.centres is not None:
            return Space.on_centres(self.features.subset(part.rows), budget, self._keep_spaces)
        small = len(self.points) <= _SMALL and 32 * len(self.points) ** 2 <= budget
        if small and not self.evaluator.linear:
            return Space(StoredGram(*self._whole_gram, part.rows), None)
        whole = len(part.rows) == len(self.points) and not self.precomputed
        points = self.points if whole else self.points[part.rows]
        if small:
            gram: Gram = StoredGram(*self._whole_gram, part.rows)
        else:
            gram = open_gram(self.evaluator, points, budget, self._keep_spaces)
        return Space(gram, linear_features(self.evaluator, points, budget))

    def each_part(
        self, work: Callable[[Part, Space], Any], progress: Progress | None = None
    ) -> list[Any]:
        """Return ``work(part, space)`` for each part. Class pairs run side by side."""
        listened_to = progress is not None and progress.callbacks is not None
        # Small problems spend their time in Python, where threads only get in each other's way.
        large = (
            len(self.merged.index) > _SMALL
            and max(len(part.rows) for part in self.parts) * self.evaluator.cost > 800
        )
        parallel = large and self.evaluator.parallel and not self._same_rows and not listened_to
        budget = self.budget / (min(team_size(), len(self.parts)) if parallel else 1)

        def run(part: Part) -> Any:
            owner = self.parts[0] if self._same_rows else part
            space = owner.space or self._open(part, budget)
            if self._keep_spaces or self._same_rows:
                owner.space = space
            result = work(part, space)
            if progress is not None and len(self.parts) > 1:
                progress.finished("problem")
            return result

        return share(run, self.parts, parallel)

    def stopping(self, machine: Any, part: Part, progress: Progress) -> Stopping:
        tol = machine.tol * part.tol_factor
        return Stopping(tol, machine._step_limit(), progress.gap, machine.shrinking)

    def fit(self, machine: Any, progress: Progress) -> None:
        self.notes, epsilon = [], float(getattr(machine, "epsilon", 0.0))

        def solve(part: Part, space: Space) -> None:
            if part.unit.epsilon != epsilon:
                part.unit = replace(part.unit, epsilon=epsilon)
            stopping = self.stopping(machine, part, progress)
            if machine.max_norm is not None:
                return self._solve_in_ball(part, space, stopping, machine.max_norm)
            part.C = float(
                machine.C if machine.lam is None else 1 / (2 * machine.lam * self.total_weight)
            )
            problem = part.unit.scaled(part.C)
            if part.last is None and part.guess is not None:
                part.last = DualSolution.at(problem, part.guess, problem.target, 0, np.inf)
            part.last = space.solve(problem, stopping, part.last)

        progress.expect(len(self.parts))
        self.each_part(solve, progress)
        if not progress.stopped:
            self._note_convergence(machine)
        self.store(machine, progress)

    def _solve_in_ball(self, part: Part, space: Space, stopping: Stopping, radius: float) -> None:
        def solve(C: float) -> tuple[tuple[float, DualSolution], float]:
            last = part.last
            # A failed solve is not retried, and a wider box changes nothing unless the box binds.
            settled = (
                C > part.C
                and last is not None
                and steps
                and (
                    last.violation > stopping.tol
                    or np.count_nonzero(last.coef) == last.problem.free(last.coef).sum()
                )
            )
            if not settled:
                part.C, part.last = C, space.solve(part.unit.scaled(C), stopping, last)
                steps.append(part.solution.n_iter)
            return (part.C, part.solution), part.solution.squared_norm**0.5

        steps: list[int] = []
        least = radius**2 / (2 * (part.unit.loss_at_zero or 1.0))
        rtol = min(max(stopping.tol / part.tol_factor, 1e-9), 1e-3)
        (part.C, found), binds = fit_in_ball(solve, radius, least, 1e7 * least, rtol)
        part.last = replace(found, n_iter=sum(steps))
        if not binds and found.violation <= stopping.tol:
            self.note_slack_ball(radius, found.squared_norm**0.5)

    def _open_gaps(self, machine: Any) -> list[float]:
        pairs = ((part.solution.violation, machine.tol * part.tol_factor) for part in self.parts)
        return [gap for gap, tol in pairs if not gap <= tol]

    def _note_convergence(self, machine: Any) -> None:
        gaps = self._open_gaps(machine)
        if not gaps:
            return
        if not all(np.isfinite(part.solution.decisions).all() for part in self.parts):
            raise ValueError("The fit overflowed. Scale the features, or lower C, gamma or degree.")
        largest = float(abs(self.diagonal).max())
        if self.kernel.positive_definite is False:
            cause = "The kernel is indefinite; try 'rbf', or scale the features."
        elif largest > 1e4:
            cause = (
                f"Kernel values reach {largest:.1e}: scale the features, or lower gamma or degree."
            )
        else:
            cause = "Scale the features and the target, lower C, or raise tol or max_iter."
        steps = max(part.solution.n_iter for part in self.parts)
        self.notes.append(
            ConvergenceWarning(
                f"{type(machine).__name__} stopped after {steps:,} steps "
                f"(max_iter={machine.max_iter}) with a gap of {max(gaps):.3g} left, above "
                f"tol={machine.tol:g}. {cause}"
            )
        )

    def tighten(self, machine: Any, slack: float) -> float:
        """Solve on, within a few times the effort so far, until f is this near the exact optimum.

        Returns the distance that is proved.
        """
        largest = float(self.diagonal.max())

        def solve(part: Part, space: Space) -> float:
            stopping, best = self.stopping(machine, part, Progress()), part.solution
            spare = min(
                stopping.max_iter - best.n_iter, 4 * best.n_iter + 20 * len(part.rows) + 20_000
            )
            tol, used = min(stopping.tol, slack), best.n_iter
            while best.slack(largest) > slack and spare > 0 and tol > 1e-12 * slack:
                tol /= 1000
                found = space.solve(best.problem, replace(stopping, tol=tol, max_iter=spare), best)
                spare, used = spare - found.n_iter, used + found.n_iter
                if found.slack(largest) < best.slack(largest):
                    best = found
            part.last = replace(best, n_iter=used)
            return best.slack(largest)

        proved = max(self.each_part(solve))
        self.store(machine, Progress())
        return proved

    @cached_property
    def radius(self) -> float:
        """The radius of the smallest ball that holds the rows in feature space."""
        return squared_radius(open_gram(*self.bind_rows(self.merged.index), self.budget / 2)) ** 0.5

    def degrees_of_freedom(self, machine: Any) -> float:
        return float(np.mean([p.solution.problem.free(p.solution.coef).sum() for p in self.parts]))

    def out_of_fold(
        self, machine: Any, part: Part, space: Space, place: np.ndarray, share: np.ndarray
    ) -> np.ndarray:
        """Return how far f falls at each copy when its fold is left out."""
        found, stopping = part.solution, self.stopping(machine, part, Progress())
        copies = np.zeros(len(part.rows))
        copies[place] = np.round(1 / share).clip(max=1e6)
        values = np.zeros(len(copies))
        for held in deal_folds(self.merged.keys[part.rows], part.unit.lower < 0, copies, 5):
            if held.any():
                values += (
                    held * space.solve(found.problem.scaled(1 - held), stopping, found).decisions
                )
        return (found.decisions - values)[place]

    def copies(self, part: Part) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the caller's rows in a part, their places in it, and their shares of weight."""
        place = np.full(len(self.merged.index) + 1, -1)
        place[part.rows] = np.arange(len(part.rows))
        rows = np.flatnonzero(place[self.merged.group] >= 0)
        group = self.merged.group[rows]
        return rows, place[group], self.weight[rows] / self.merged.weight[group]

    def to_copies(self, merged_coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the caller's support vectors, and their shares of the merged coefficients."""
        group = self.merged.group
        support = np.flatnonzero(np.append(merged_coef.any(axis=0), False)[group])
        group = group[support]
        return support, merged_coef[:, group] * (self.weight[support] / self.merged.weight[group])

    def centre_coefficients(self) -> np.ndarray:
        """Return the centres' coefficients, one row for each part."""
        assert self.centres is not None
        weights = np.column_stack([self._weights(part) for part in self.parts])
        return self.centres.spread(self.features.expansion(weights)).T

    def resume(self, part: Part, coef: np.ndarray) -> None:
        """Start a part from coefficients of the caller's rows."""
        rows, place, _ = self.copies(part)
        part.guess = np.bincount(place, coef[rows], len(part.rows))

    def can_resume(self, state: dict[str, Any]) -> bool:
        same_rows = state.get("shape_fit_") == self.X.shape
        return same_rows and self.centres is None and not state["_on_centres"]

    def store_shared(
        self,
        machine: Any,
        support: np.ndarray,
        dual_coef: np.ndarray,
        places: list[int],
        count: int,
    ) -> None:
        """Set the attributes of both SVMs. The parts take these places among ``count`` problems."""

        def placed(values: Any) -> np.ndarray:
            array = np.asarray(values)
            if len(places) == count:
                return array
            full = np.zeros((count, *array.shape[1:]), dtype=array.dtype)
            full[places] = array
            return full

        found = [part.solution for part in self.parts]
        scale = np.array([part.C * self.total_weight for part in self.parts])
        lam, norm = placed(0.5 / scale), placed([each.squared_norm**0.5 for each in found])
        risk = placed([each.loss for each in found] / scale)
        machine.lam_, machine.rkhs_norm_ = one_or_many(lam), one_or_many(norm)
        machine.empirical_risk_ = one_or_many(risk)
        machine.objective_ = one_or_many(risk + lam * norm**2)
        machine.dual_gap_ = one_or_many(placed([each.gap for each in found] / scale))
        machine.n_iter_ = np.maximum(placed([each.n_iter for each in found]), 1)
        machine.fit_status_ = int(bool(self._open_gaps(machine)))
        machine.intercept_ = placed([part.solution.intercept + part.offset for part in self.parts])
        machine.kernel_, machine.shape_fit_ = self.kernel, self.X.shape
        machine.support_, machine.support_vectors_ = (
            support.astype(np.int32),
            self.stored_rows(support),
        )
        machine._on_centres, machine._weights = self.centres is not None, None
        machine.dual_coef_ = dual_coef if self.centres is None else placed(dual_coef)
        if self.centres is None and self.evaluator.linear:
            store_weights(machine, self.evaluator, placed([self._weights(p) for p in self.parts]).T)

    def _weights(self, part: Part) -> np.ndarray:
        found, support = part.solution, np.flatnonzero(part.solution.coef)
        if found.weights is not None:
            return found.weights
        if self.centres is not None:
            return self.features.combine(found.coef[support], part.rows[support])
        return self.points[part.rows[support]].matrix().T @ found.coef[support]

    @abstractmethod
    def store(self, machine: Any, progress: Progress) -> None:
        """Set the machine's attributes from the parts' solutions."""


def after_removal(solution: DualSolution, place: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Return the part of each coefficient that is lost with ``share`` of its row's weight.

    The row's other copies take over as much as their own boxes allow.
    """
    coef, problem = solution.coef[place], solution.problem
    box = np.where(coef > 0, problem.upper[place], -problem.lower[place])
    return np.sign(coef) * np.maximum(abs(coef) - box * (1 - share), 0)
