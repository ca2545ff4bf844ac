"""Support vector regression."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._checks import check_positive
from .._progress import Progress
from .._solvers.dual import DualProblem
from .._solvers.space import Space
from .base import documented
from .inputs import check_targets
from .svm import SupportVectorMachine
from .svm_task import Part, SVMTask, after_removal
from .task import LeftOut, drop_single


class SVRTask(SVMTask):
    """One part for each target."""

    _same_rows = True

    def __init__(self, machine: EpsilonSVR, X: Any, Y: np.ndarray, sample_weight: Any) -> None:
        super().__init__(machine, X, Y, sample_weight)
        self.Y, self.parts = Y, []
        rows = self.part_rows(np.arange(len(self.merged.index)))
        weight = self.merged.weight[rows]
        for y in Y[self.merged.index[rows]].T:
            offset = float(np.median(y)) * machine.fit_intercept
            unit = DualProblem(y - offset, -weight, weight, 0.0, machine.fit_intercept)
            # A tolerance in y's units must not swallow a target whose spread is small.
            self.parts.append(Part(rows, unit, offset, min(2 * float(y.std()), 1) or 1.0))

    def start_from(self, state: dict[str, Any]) -> None:
        if self.can_resume(state) and len(state["dual_coef_"]) == len(self.parts):
            for part, coef in zip(self.parts, state["dual_coef_"], strict=True):
                self.resume(part, np.bincount(state["support_"], coef, self.n))

    def store(self, machine: Any, progress: Progress) -> None:
        if self.centres is None:
            table = np.empty((len(self.parts), len(self.merged.index)))
            table[:, self.parts[0].rows] = [part.solution.coef for part in self.parts]
            support, coef = self.to_copies(table)
        else:
            support, coef = self.centres.index, self.centre_coefficients()
        self.store_shared(machine, support, coef, list(range(len(self.parts))), len(self.parts))
        machine.n_support_ = np.array([len(support)], dtype=np.int32)
        if len(self.parts) == 1:
            machine.n_iter_ = int(machine.n_iter_[0])

    def fitted(self, machine: Any) -> np.ndarray:
        values, (rows, place, _) = self.Y.copy(), self.copies(self.parts[0])
        for column, part in zip(values.T, self.parts, strict=True):
            column[rows] = part.solution.decisions[place] + part.offset
        return values

    def left_out(self, machine: Any) -> LeftOut:
        """Removing row i adds about ``c_i S_i^2`` to its residual, for the plain span S."""
        rows, place, share = self.copies(self.parts[0])

        def correction(part: Part, space: Space) -> tuple[np.ndarray, bool]:
            found = part.solution
            too_few = found.problem.balanced and found.problem.free(found.coef).sum() < 2
            spans = None if too_few else space.spans(found, 0.0)
            if spans is None or not np.isfinite(spans).all():
                return self.out_of_fold(machine, part, space, place, share), False
            return after_removal(found, place, share) * spans[place], True

        values = self.fitted(machine)
        corrections, exist = zip(*self.each_part(correction), strict=True)
        values[rows] -= np.column_stack(corrections)
        return LeftOut(values, by_folds=not all(exist))


@documented
class EpsilonSVR(MultiOutputMixin, RegressorMixin, SupportVectorMachine):
    """Support vector regression: the loss is ``max(0, |y - f(x)| - epsilon)``.

    It takes every argument of :class:`sklearn.svm.SVR`, and several targets.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the summed loss beside ``norm(f)^2 / 2``.
    epsilon : float, default=0.1
        Half the width of the tube in which errors are free, in y's units.
    shrinking : bool, default=True
        Whether to set aside rows that have settled. It changes the speed only.
    tol : float, default=1e-3
        The gap in the optimality conditions at which to stop, as in ``SVR``. It is tightened in
        proportion if y's standard deviation is below 0.5.
    max_iter : int, default=10_000_000
        The most solver steps for each target, or -1 for no limit.
    warm_start : bool, default=False
        Whether an exact fit on the same rows starts from the last one.
    <common parameters>

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        Indices of the support vectors in the caller's rows. With ``n_centers``, of the centres.
    support_vectors_ : ndarray or sparse array of shape (n_SV, n_features)
    dual_coef_ : ndarray of shape (n_targets, n_SV)
        ``f(x) = dual_coef_ @ K(support_vectors_, x) + intercept_``.
    intercept_ : ndarray of shape (n_targets,)
    dual_gap_ : float or ndarray
        The duality gap: ``objective_`` is at most this far above its minimum.
    n_iter_ : int or ndarray
    n_support_, fit_status_, shape_fit_
        As in ``SVR``.
    <common attributes>

    Examples
    --------
    >>> from slt_estimators import EpsilonSVR
    >>> model = EpsilonSVR(kernel="linear", C=100, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2)
    array([7.])
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        gamma: Any = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        lam: float | None = None,
        max_norm: float | None = None,
        fit_intercept: bool = True,
        n_centers: Any = None,
        shrinking: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        cache_size: float = 1024,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    epsilon: float

    def _check_parameters(self) -> None:
        check_positive("epsilon", self.epsilon, or_zero=True)
        super()._check_parameters()

    def _make_task(self, X: Any, y: Any, sample_weight: Any) -> SVRTask:
        return SVRTask(self, X, check_targets(self, y, X.shape[0]), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """Return f(X), of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        return drop_single(self._evaluate(self._queries(X)))
