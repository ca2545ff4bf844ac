"""What every problem is given, and what its solutions offer."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..._lazy import cached_property
from ..._progress import Progress
from ..._solvers.smooth.losses import SmoothLoss
from ..._solvers.stopping import Report, Stopping, silent
from ..bases.interface import Basis
from ..functions.decisions import DecisionRule
from ..functions.expansion import Expansion
from ..functions.ramps import Ramps
from ..rows.training import TrainingSet

#: Stands for ``max_iter=-1``. It still fits in the core's 64-bit counter.
_NO_LIMIT = 2**62


@dataclass(frozen=True)
class Settings:
    """What may change from one solution of a problem to the next. They are a machine's parameters.

    Attributes
    ----------
    penalty : float or ndarray of shape (n_targets,)
        C or alpha. ``lam`` or ``max_norm`` replaces it, if one is set.
    nu : float or None
        It replaces an SVM classifier's C, or a regressor's epsilon.
    """

    penalty: float | np.ndarray
    lam: float | None
    max_norm: float | None
    tol: float
    max_iter: int
    epsilon: float = 0.0
    shrinking: bool = True
    nu: float | None = None

    def C(self, total_weight: float) -> float:
        """Return the weight of the summed loss beside ``|f|^2 / 2``."""
        return float(self.penalty) if self.lam is None else 1 / (2 * self.lam * total_weight)

    def stopping(self, report: Report = silent) -> Stopping:
        max_iter = _NO_LIMIT if self.max_iter == -1 else int(self.max_iter)
        return Stopping(self.tol, max_iter, report, self.shrinking)


@dataclass(frozen=True)
class LeftOut:
    """What would be predicted for each of the caller's rows, had that row been left out.

    Attributes
    ----------
    predictions : ndarray of shape (n,) or (n, n_targets)
        As ``predict`` returns them. Rows of zero weight get their own y.
    margins : ndarray of shape (n,) or None
        For a classifier, positive where the prediction is right.
    by_folds : bool
        Whether folds stood in for spans: too few free support vectors, or too many for memory.
    scores : ndarray of shape (n,) or (n, n_classes), or None
        Log-odds or log-probabilities, for a classifier whose loss gives those.
    own_scores : ndarray of shape (n,) or None
        What ``decision_function`` gives a row's own class, where that comes at no cost.
    """

    predictions: np.ndarray
    margins: np.ndarray | None = None
    by_folds: bool = False
    scores: np.ndarray | None = None
    own_scores: np.ndarray | None = None


@dataclass(frozen=True)
class Objective:
    """The terms of ``empirical_risk + lam * norm**2``, each of shape (n_outputs,)."""

    empirical_risk: np.ndarray
    lam: np.ndarray
    norm: np.ndarray

    @property
    def value(self) -> np.ndarray:
        return self.empirical_risk + self.lam * self.norm**2


@dataclass(frozen=True)
class Solution(ABC):
    """The minimiser for one choice of settings. Later solves of its problem do not change it.

    An *output* is one of its functions: that of a target, or of a class pair.

    Attributes
    ----------
    interrupted : bool
        Whether a callback stopped the solver, which is no cause for a warning.
    """

    problem: Problem
    settings: Settings
    interrupted: bool

    @property
    @abstractmethod
    def expansion(self) -> Expansion:
        """The functions, in the form that predicts."""

    @property
    @abstractmethod
    def objective(self) -> Objective: ...

    @property
    @abstractmethod
    def converged(self) -> bool: ...

    def on_leaves(self) -> tuple[np.ndarray, np.ndarray]:
        """See `Functions`."""
        return np.empty(0), np.empty(0)

    def outputs_at(self, rows: np.ndarray) -> np.ndarray:
        """Return f at some of the caller's rows, whether or not they have weight."""
        problem = self.problem
        f = self.expansion.evaluate(problem.training.X[rows], problem.basis.budget, None)
        return f + problem.known_at(rows)

    @cached_property
    def out_of_fold(self) -> np.ndarray | None:
        """f at each of the caller's rows, from a kernel that has not seen it, if there are folds.

        It then stands in for leave-one-out.
        """
        folds = self.problem.folds
        if folds is None or not folds.relearns or self.interrupted:
            return None
        return folds.outputs(self.settings)

    def calibrate(self) -> DecisionRule | None:
        """Return how a classifier's outputs decide among its classes.

        Probabilities take left-out values, and so may cost as much as several more fits.
        """
        return None

    def std_factor(self) -> float:
        """Return the factor by which ``return_std`` falls short on rows unseen by the kernel.

        That may cost as much as two more fits.
        """
        return 1.0

    @property
    def training_error(self) -> float:
        """The weighted share of the rows that are predicted wrongly, if the machine reports it."""
        return math.nan

    @abstractmethod
    def warnings(self, machine_name: str) -> list[Warning]:
        """Return what the user should be told. The caller decides whether to raise it."""


class SupervisedSolution(Solution):
    """A solution for targets, by which a search can rank it."""

    @abstractmethod
    def predictions(self) -> np.ndarray:
        """Return what ``predict`` gives on the caller's rows. Those of zero weight get their y."""

    def predictions_at(self, rows: np.ndarray) -> np.ndarray:
        """Return the predictions for some rows, whether or not they have weight."""
        return drop_single(self.outputs_at(rows))

    @abstractmethod
    def leave_one_out(self) -> LeftOut: ...

    @abstractmethod
    def degrees_of_freedom(self) -> float:
        """Return the effective number of parameters, averaged over the outputs."""

    @property
    def amplitude(self) -> float:
        """The most that f can stray from its intercept at a typical row: ``|f| sqrt(K(x, x))``."""
        typical_length = math.sqrt(float(np.median(abs(self.problem.basis.diagonal))))
        return float(np.linalg.norm(self.objective.norm)) * typical_length

    def probability_scores(self) -> np.ndarray | None:
        """Return `LeftOut.scores` for the rows as they were fitted."""
        return None

    def decision_values(self) -> np.ndarray | None:
        """Return what ``decision_function`` gives on the caller's rows, if that is known."""
        return None

    def least_margins(self) -> np.ndarray | None:
        """Return each row's least ``y f``, for a classifier that has margins."""
        return None

    def sure_to_be_right(self) -> np.ndarray | None:
        """Mark the rows that the signs of the outputs alone get right, if those decide."""
        return None


Solved = TypeVar("Solved", bound=Solution)


class Problem(ABC, Generic[Solved]):
    """A loss on a training set, over the functions of a basis.

    Attributes
    ----------
    training : TrainingSet
    basis : Basis
    has_intercept : bool
    folds : Folds or None
        Set if the kernel was learned from these rows, and they are few or the machine needs a fold.
    ramps : Ramps or None
        The monotone part of f, if it has one.
    known : ndarray of shape (n, 1) or None
        Its value at each row. The problem fits the rest of f.
    """

    training: TrainingSet
    basis: Basis
    has_intercept: bool
    folds: Folds | None = None
    ramps: Ramps | None = None
    known: np.ndarray | None = None

    @property
    def relearns(self) -> bool:
        """Whether folds that learn the kernel again stand in for leave-one-out."""
        return self.folds is not None and self.folds.relearns

    @abstractmethod
    def plan(self, path: Sequence[Settings], leave_one_out: bool) -> None:
        """Say which settings will follow, and what will be asked. The impossible is refused."""

    def known_at(self, rows: np.ndarray) -> np.ndarray | float:
        return 0.0 if self.known is None else self.known[rows]

    def smooth_loss(self, settings: Settings) -> tuple[SmoothLoss, np.ndarray, float]:
        """Return the loss, its targets at the caller's rows, and C. Ramps are fitted by these."""
        raise NotImplementedError

    def lend_kernel(self) -> bool:
        """Store the Gram matrix for problems on some of these rows, and return whether it pays."""
        return False

    def share_kernel(self, whole: Problem, rows: np.ndarray) -> None:
        """Read the Gram matrix that ``whole`` lends. ``rows`` are this problem's, among its."""
        raise NotImplementedError

    @abstractmethod
    def solve(
        self, settings: Settings, progress: Progress, start: Solved | Expansion | None = None
    ) -> Solved:
        """Return the minimiser.

        Parameters
        ----------
        settings : Settings
        progress : Progress
        start : Solution or Expansion, optional
            Where to begin: a solution of this problem, or an earlier exact fit on the same rows.
        """


def slack_ball_warning(max_norm: float | None, norm: float) -> Warning:
    return UserWarning(
        f"max_norm={max_norm} does not bind: the empirical risk is already least at a norm of "
        f"{norm:.4g}, and that fit is returned."
    )


def drop_single(columns: np.ndarray) -> np.ndarray:
    """Return a vector for one target."""
    return columns[..., 0] if columns.shape[-1] == 1 else columns


#: The size of ``return_std`` is taken from as many folds as it takes to hold out this many
#: rows. They fix it to about 4%.
ENOUGH_ROWS = 300


class Fold(NamedTuple):
    """A fit, the rows that it lacks, the share of each one's weight that it lacks, and f there."""

    solution: Solution
    rows: np.ndarray
    share: np.ndarray
    outputs: np.ndarray


@dataclass
class Folds:
    """The cross-validation folds of one problem, each of which learns the kernel again.

    A learned kernel has seen every row, so leaving a row out of the last fit alone hides little.
    On small or wide tables, the error on such a row is as little as half of that on a new one.

    Attributes
    ----------
    held : ndarray of shape (n_folds, n)
        The share of each row that each fold holds out. For a row that has weight they sum to 1,
        if the folds relearn.
    state : callable
        From the share of each row that is kept, to the problem on those rows.
    relearns : bool
        False for the single fold of a large table, which has the kernel of the whole.
    keeps_problems : bool
        Whether other settings will follow, so that the problems are worth their memory.
    """

    held: np.ndarray
    state: Callable[[np.ndarray], Problem]
    relearns: bool
    keeps_problems: bool = False
    _last: dict[int, tuple[Problem, Solution]] = field(default_factory=dict)

    def fit(self, settings: Settings, enough_rows: float = math.inf) -> Iterator[Fold]:
        """Yield one fold after another, until they have held out ``enough_rows``."""
        for k, share in enumerate(self.held):
            problem, last = self._last.get(k) or (self.state(1 - share), None)
            solution = problem.solve(settings, Progress(), last)
            if self.keeps_problems:
                self._last[k] = problem, solution
            rows = np.flatnonzero(share)
            yield Fold(solution, rows, share[rows], solution.outputs_at(rows))
            if (enough_rows := enough_rows - len(rows)) <= 0:
                return

    def outputs(self, settings: Settings) -> np.ndarray:
        """Return f at each row, from the fits that lack it. It is 0 at rows without weight."""
        parts = [(fold.rows, fold.share[:, None] * fold.outputs) for fold in self.fit(settings)]
        outputs = np.zeros((self.held.shape[1], parts[0][1].shape[1]))
        for rows, part in parts:
            outputs[rows] += part
        return outputs
