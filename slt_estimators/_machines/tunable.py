"""All that a search may ask of a machine. It reads no private member of one."""

from __future__ import annotations

import copy
import inspect
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from sklearn.base import clone, is_regressor

from .._guesses.target_codes import of_gross_targets
from .._learning.learn import Learned
from .._learning.learner import Learner
from .._problems.losses.interface import Problem, Settings, SupervisedSolution
from .._runtime.threads import thread_pool
from .._typing import ArrayLike, MatrixLike
from .base import FitData
from .folds import is_flattered
from .inputs import check_weights
from .kernel_argument import KernelArgument
from .penalised import PenalisedMachine
from .scales import Scales
from .spec import MachineSpec


@dataclass(frozen=True)
class Tunable:
    """A machine, as a search sees it. No method changes the estimator."""

    estimator: PenalisedMachine

    @property
    def spec(self) -> MachineSpec:
        return self.estimator._spec()

    @property
    def kernel(self) -> KernelArgument:
        return self.estimator._kernel_argument()

    @property
    def is_exact(self) -> bool:
        return self.estimator._centres_asked is None

    @property
    def has_fixed_centres(self) -> bool:
        return not (self.is_exact or self.estimator._is_automatic)

    @property
    def predicts_as_solved(self) -> bool:
        """Whether its predictions and score are its solution's, not a subclass's own."""
        kind = type(self.estimator)
        author = next(each for each in kind.__mro__ if "_spec" in vars(each))
        methods = ("predict", "predict_proba", "decision_function", "score")
        return all(_defined(kind, name) is _defined(author, name) for name in methods)

    @property
    def penalty(self) -> str:
        """The name of C or alpha."""
        return self.estimator._penalty.name

    @property
    def replacements_of_penalty(self) -> list[str]:
        """The names of the parameters that are set in its place."""
        return list(self.estimator._replacements_of_penalty())

    @property
    def settings(self) -> Settings:
        return self.estimator._settings()

    def check_parameters(self) -> None:
        self.estimator._check_parameters()

    def check_rows(self, X: MatrixLike) -> None:
        clone(self.estimator)._validated(X)

    def measure(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Scales:
        """Validate the data as ``fit`` would, and return its scales."""
        self.check_parameters()
        rows = clone(self.estimator)._validated(X)
        weight = check_weights(sample_weight, rows.shape[0])
        scales = self.kernel.for_input(X, rows).measure(rows, weight)
        # A learned kernel has the scale of y in it.
        if self.kernel.is_learned or (y is None and not is_regressor(self.estimator)):
            return scales
        targets = self.estimator._read_targets(y, weight)
        return replace(scales, target=self.estimator._target_scale(targets, weight))

    def state_problem(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, learner: Learner
    ) -> StatedProblem:
        reader = copy.copy(self.estimator)
        data = reader._prepare(X, y, sample_weight, learner)
        if reader._chases_outliers and data.table is None:  # a table's fit has looked already
            gross = of_gross_targets(data.training, data.targets.y)
            data = replace(data, warnings=[*data.warnings, *gross])
        problem = reader._problem_with_folds(data, learner)
        of_input = {name: value for name, value in vars(reader).items() if name.endswith("_in_")}
        return StatedProblem(problem, data, of_input)

    def pin_kernel(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, learner: Learner
    ) -> Learner:
        """Return a learner that gives any rows the kernel of these."""
        with thread_pool(self.estimator.n_jobs):
            data = copy.copy(self.estimator)._prepare(X, y, sample_weight, learner)
        read = data.table
        assert read is not None
        pinned = Learned(read.kernel, read.noise, read.shrinkage)
        relearns = is_flattered(read, data.targets)
        return replace(learner, pinned=pinned, warnings=read.warnings, relearns=relearns)

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, learner: Learner
    ) -> PenalisedMachine:
        """Return a fitted clone, whose kernel is this learner's."""
        machine = clone(self.estimator)
        return machine._run(
            partial(machine._fit, X, y, sample_weight, learner), X, y, sample_weight
        )

    def fitted(
        self, stated: StatedProblem, solution: SupervisedSolution, is_final: bool = True
    ) -> PenalisedMachine:
        """Return the machine that ``fit`` would have made of this solution.

        One that is only to be scored is spared the work for ``return_std``.
        """
        machine = copy.copy(self.estimator)
        vars(machine).update(stated.of_input)
        std_factor = solution.std_factor() if is_final else 1.0
        machine._store(solution, stated.data.fitted(solution, solution.calibrate(), std_factor))
        return machine


def _defined(kind: type, name: str) -> object:
    return inspect.getattr_static(kind, name, None)


class StatedProblem(NamedTuple):
    """A problem, and what validation noted of X: ``n_features_in_`` and ``feature_names_in_``."""

    problem: Problem
    data: FitData
    of_input: dict[str, object]
