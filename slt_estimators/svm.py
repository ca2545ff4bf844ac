"""scikit-learn's support vector machines, with their names, arguments and answers.

Replace ``sklearn`` by ``slt_estimators`` in the import. Our own machines do the work. See
:doc:`/migration` for what still differs.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
from sklearn.utils import Tags, column_or_1d

from ._certificates.premises import Case, Fact, Kind
from ._checks import check_nu
from ._machines.drop_in import DropInSVM
from ._machines.one_class import KernelOneClassSVM
from ._machines.scales import Scales
from ._machines.spec import Axis, MachineSpec
from ._machines.svc import KernelSVC
from ._machines.svr import EpsilonSVR
from ._problems.bases.choice import BasisSpec
from ._problems.functions.decisions import DecisionRule
from ._problems.losses.classification import ClassificationProblem, ClassificationSolution
from ._problems.losses.interface import Settings
from ._problems.losses.novelty import NoveltySolution
from ._problems.losses.regression import RegressionSolution
from ._problems.rows.targets import ClassWeight, Labels, Targets
from ._problems.rows.training import TrainingSet
from ._typing import ArrayLike, KernelFunction, Rows, Seed
from .kernels._base import Kernel

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]


class SVC(DropInSVM[ClassificationSolution], KernelSVC):
    """Support vector classification, as :class:`sklearn.svm.SVC` does it.

    Among several classes it takes the plain vote, and probabilities never change ``predict``.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight
        As in :class:`sklearn.svm.SVC`, with the same defaults.
    verbose, max_iter, decision_function_shape, break_ties, random_state
        As in :class:`sklearn.svm.SVC`, with the same defaults.

    Attributes
    ----------
    classes_, class_weight_, probA_, probB_, support_, support_vectors_, dual_coef_, coef_
        As in :class:`sklearn.svm.SVC`.
    intercept_, n_support_, n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in :class:`sklearn.svm.SVC`.
    kernel_, lam_, rkhs_norm_, empirical_risk_, objective_, dual_gap_, margin_, training_error_
        As in :class:`~slt_estimators.KernelSVC`.

    See Also
    --------
    slt_estimators.KernelSVC : The same solver, with more options and other defaults.
    NuSVC : Sets the share of support vectors in place of C.

    Examples
    --------
    >>> from slt_estimators.svm import SVC
    >>> SVC().fit([[0, 0], [1, 0], [4, 4], [5, 4]], [0, 0, 1, 1]).predict([[4, 3]])
    array([1])
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Kernel | KernelFunction = "rbf",
        degree: int = 3,
        gamma: str | ArrayLike = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Labels:
        """``class_weight="balanced"`` counts every row once, whatever its weight."""
        return super()._read_targets(y, np.ones(len(weight))).among(weight)

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> ClassificationProblem:
        problem = super()._state_problem(spec, training, targets)
        problem.probabilities_decide = False
        return problem

    def _spec(self) -> MachineSpec:
        return replace(super()._spec(), certified_type=SVC)

    def _winners(self, queries: Rows, rule: DecisionRule) -> np.ndarray:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties=True needs decision_function_shape='ovr'; got 'ovo'.")
        return super()._winners(queries, rule)


class SVR(DropInSVM[RegressionSolution], EpsilonSVR):
    """Support vector regression, as :class:`sklearn.svm.SVR` does it.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol, C, epsilon, shrinking, cache_size, verbose, max_iter
        As in :class:`sklearn.svm.SVR`, with the same defaults.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, coef_, intercept_, n_support_, n_iter_, fit_status_
        As in :class:`sklearn.svm.SVR`.
    shape_fit_, n_features_in_, feature_names_in_
        As in :class:`sklearn.svm.SVR`.
    kernel_, lam_, rkhs_norm_, empirical_risk_, objective_, dual_gap_
        As in :class:`~slt_estimators.EpsilonSVR`.

    See Also
    --------
    slt_estimators.EpsilonSVR : The same solver, with more options and several targets.
    NuSVR : Sets the share of support vectors in place of epsilon.

    Examples
    --------
    >>> from slt_estimators.svm import SVR
    >>> SVR(kernel="linear", C=100).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(1)
    array([6.8])
    """

    def __init__(
        self,
        *,
        kernel: str | Kernel | KernelFunction = "rbf",
        degree: int = 3,
        gamma: str | ArrayLike = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
    ) -> None:
        self._keep_arguments(locals())

    def _read_targets(self, y: ArrayLike | None, weight: np.ndarray) -> Targets:
        return super()._read_targets(y if y is None else column_or_1d(y, warn=True), weight)

    def _spec(self) -> MachineSpec:
        return replace(super()._spec(), certified_type=SVR)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


def _axis_of_nu(largest: float) -> Axis:
    """nu is searched in steps of the square root of 2, over a factor of 256 below its largest."""
    top = math.ceil(2 * math.log2(largest)) - 1
    usual = largest / 100, largest / 3, largest
    return Axis("nu", top - 8, -4, (3, 5, 7), 8, usual, direction=-1, steps_per_doubling=2)


def _with_nu(
    spec: MachineSpec, machine: type, replaced: str, axis: Callable[[Scales], Axis]
) -> MachineSpec:
    """Return what a search is offered, if nu takes the place of C or epsilon."""
    of_nu = Fact(Case.NOT_REBUILT_BY_SUPPORT, "nu depends on all the rows")
    return replace(
        spec,
        axes=lambda scales: [
            axis(scales) if each.name == replaced else each for each in spec.axes(scales)
        ],
        path={name: sign for name, sign in spec.path.items() if name != replaced} | {"nu": -1},
        bounds=tuple(each for each in spec.bounds if each.kind is not Kind.COMPRESSION),
        certified_type=machine,
        facts=lambda: {**spec.facts(), "nu": of_nu},
    )


class NuSVC(SVC):
    """Support vector classification with ``nu`` in place of C, as :class:`sklearn.svm.NuSVC`.

    In each pair of classes, at least the share nu of the rows are support vectors, and at most that
    share lie within the margin or on its wrong side. A nu that the rows do not allow raises an
    error, which gives the range that they do. ``class_weight`` has no effect, as in scikit-learn.

    Parameters
    ----------
    nu, kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight
        As in :class:`sklearn.svm.NuSVC`, with the same defaults.
    verbose, max_iter, decision_function_shape, break_ties, random_state
        As in :class:`sklearn.svm.NuSVC`, with the same defaults.

    Attributes
    ----------
    classes_, class_weight_, probA_, probB_, support_, support_vectors_, dual_coef_, coef_
        As in :class:`sklearn.svm.NuSVC`.
    intercept_, n_support_, n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in :class:`sklearn.svm.NuSVC`.
    kernel_, lam_, rkhs_norm_, empirical_risk_, objective_, dual_gap_, margin_, training_error_
        As in :class:`~slt_estimators.KernelSVC`.

    See Also
    --------
    SVC : Takes C.

    Examples
    --------
    >>> from slt_estimators.svm import NuSVC
    >>> NuSVC().fit([[0, 0], [1, 0], [4, 4], [5, 4]], [0, 0, 1, 1]).predict([[4, 3]])
    array([1])
    """

    C = 1.0
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Kernel | KernelFunction = "rbf",
        degree: int = 3,
        gamma: str | ArrayLike = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    def _check_parameters(self) -> None:
        check_nu(self.nu)
        super()._check_parameters()
        if self.class_weight is not None:
            message = "NuSVC ignores class_weight, as scikit-learn's does. Pass sample_weight."
            warnings.warn(message, stacklevel=4)

    def _state_problem(
        self, spec: BasisSpec, training: TrainingSet, targets: Targets
    ) -> ClassificationProblem:
        labels = cast(Labels, targets)
        unweighted = Labels.of(labels.classes, labels.y, training.weight, None)
        return super()._state_problem(spec, training, unweighted)

    def _settings(self) -> Settings:
        return replace(super()._settings(), nu=float(self.nu))

    def _target_scale(self, targets: Targets, weight: np.ndarray) -> float:
        totals = np.bincount(targets.y, weight)
        least, most = totals[totals > 0].min(), totals.max()
        return float(2 * least / (least + most))

    def _spec(self) -> MachineSpec:
        return _with_nu(super()._spec(), NuSVC, "C", lambda scales: _axis_of_nu(scales.target))


class NuSVR(SVR):
    """Support vector regression with ``nu`` in place of epsilon, as :class:`sklearn.svm.NuSVR`.

    The tube is as wide as it takes for at most the share nu of the rows to lie outside it. Unless
    it then has no width, at least that share are support vectors.

    Parameters
    ----------
    nu, C, kernel, degree, gamma, coef0, shrinking, tol, cache_size, verbose, max_iter
        As in :class:`sklearn.svm.NuSVR`, with the same defaults.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, coef_, intercept_, n_support_, n_iter_, fit_status_
        As in :class:`sklearn.svm.NuSVR`.
    shape_fit_, n_features_in_, feature_names_in_
        As in :class:`sklearn.svm.NuSVR`.
    kernel_, lam_, rkhs_norm_, empirical_risk_, objective_, dual_gap_
        As in :class:`~slt_estimators.EpsilonSVR`.

    See Also
    --------
    SVR : Takes epsilon.

    Examples
    --------
    >>> from slt_estimators.svm import NuSVR
    >>> NuSVR(kernel="linear", C=100).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(1)
    array([7.])
    """

    epsilon = 0.0
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Kernel | KernelFunction = "rbf",
        degree: int = 3,
        gamma: str | ArrayLike = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
    ) -> None:
        self._keep_arguments(locals())

    def _check_parameters(self) -> None:
        check_nu(self.nu)
        super()._check_parameters()

    def _settings(self) -> Settings:
        return replace(super()._settings(), nu=float(self.nu))

    def _spec(self) -> MachineSpec:
        axis = replace(_axis_of_nu(1.0), first_offsets=(7,), moves_alone=True)
        return _with_nu(super()._spec(), NuSVR, "epsilon", lambda scales: axis)


class OneClassSVM(DropInSVM[NoveltySolution], KernelOneClassSVM):
    """Novelty detection, as :class:`sklearn.svm.OneClassSVM` does it.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol, nu, shrinking, cache_size, verbose, max_iter
        As in :class:`sklearn.svm.OneClassSVM`, with the same defaults.

    Attributes
    ----------
    offset_, support_, support_vectors_, dual_coef_, coef_, intercept_, n_support_, n_iter_
        As in :class:`sklearn.svm.OneClassSVM`.
    fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in :class:`sklearn.svm.OneClassSVM`.
    kernel_
        As in :class:`~slt_estimators.KernelOneClassSVM`.

    See Also
    --------
    slt_estimators.KernelOneClassSVM : The same solver, with other defaults.

    Examples
    --------
    >>> from slt_estimators.svm import OneClassSVM
    >>> OneClassSVM(gamma=0.1).fit([[0], [1], [2], [3], [4]]).predict([[2], [9]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        kernel: str | Kernel | KernelFunction = "rbf",
        degree: int = 3,
        gamma: str | ArrayLike = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
    ) -> None:
        self._keep_arguments(locals())
