"""The natural size of each of a machine's parameters, in the units of the data.

Outliers and missing-value codes are left out, since one 9999 would otherwise set every scale.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from .._fences import SAMPLED_ROWS, Fences, fence, quantiles
from .._problems.rows.training import TrainingSet, variances
from .._runtime.linalg import SUM_ROUNDING
from .._typing import Rows
from ..kernels._base import Kernel, is_builtin
from ..kernels._coordinatewise import Chi2Kernel
from ..kernels._inner_product import PolynomialKernel, SigmoidKernel
from ..kernels._radial import DistanceKernel, LaplacianKernel
from ..kernels._rows import as_rows, dense, squared_norms

#: A scale that needs the kernel between all pairs of rows is measured on at most this many.
_PAIRED_ROWS = 200
#: An indefinite kernel whose variance is below this share of its values is saturated. A C large
#: enough to make up for that would only magnify rounding.
_SATURATED = 1e-7
#: A column that spreads this many times as widely as the median one is worth a warning. It counts a
#: thousand times as much in a squared distance.
_UNLIKE_SPREAD = 30


@dataclass(frozen=True)
class Scales:
    """The defaults suit standardised data.

    Attributes
    ----------
    gammas : mapping from str to float
        For each gamma of the kernel, where it tells typical rows apart.
    kernel : float
        The variance of the rows in feature space, at those gammas.
    target : float
        The standard deviation of y, the mean of counts, the largest possible nu, or else 1.
    weight, total_weight : float
        The mean and the sum of the sample weights.
    are_rows_related : bool
        Whether they are grouped or in time, so that each says less than an independent row would.
    """

    gammas: Mapping[str, float] = field(default_factory=dict)
    kernel: float = 1.0
    target: float = 1.0
    weight: float = 1.0
    total_weight: float = 1000.0
    n_features: int = 10
    are_rows_related: bool = False


@dataclass(frozen=True)
class TypicalRows:
    """A sample of the training rows, without outliers.

    Attributes
    ----------
    index : ndarray
        Where they are among the caller's rows.
    """

    training: TrainingSet
    index: np.ndarray

    @classmethod
    def of(cls, training: TrainingSet) -> TypicalRows:
        index = np.flatnonzero(training.weight)
        sample = cls(training, index[:: len(index) // SAMPLED_ROWS + 1])
        if training.is_gram or training.X.dtype == object:
            return sample
        X = sample.X
        if not sp.issparse(X):
            X = X - quantiles(X, sample.weight[:, None], 0.5)
        with np.errstate(over="ignore"):
            distances = np.sqrt(squared_norms(X))
        return cls(training, sample.index[distances <= fence(distances[:, None], sample.weight)])

    @property
    def X(self) -> Rows:
        rows = self.training.X[self.index]
        return rows if rows.dtype == object else as_rows(rows)

    @property
    def weight(self) -> np.ndarray:
        return self.training.weight[self.index]

    def natural_gamma(self, kernel: Kernel) -> float:
        """Return one over the typical size of what this kernel multiplies by gamma."""
        X = self.X
        if X.dtype == object:
            return 1.0
        if isinstance(kernel, PolynomialKernel | SigmoidKernel):
            return 1 / (float(np.average(squared_norms(X), weights=self.weight)) or 1.0)
        variance = variances(X, np.arange(X.shape[0]), self.weight)[0] or 1.0
        if isinstance(kernel, LaplacianKernel | Chi2Kernel):
            others = np.random.default_rng(0).permutation(X.shape[0])  # the rows may be sorted
            return 1 / (float(abs(X - X[others]).sum()) / X.shape[0] or variance**0.5)
        return 1 / variance

    def kernel_variance(self, kernel: Kernel) -> float:
        """Return the rows' variance in feature space, or 1 for a kernel that falls from 1 to 0."""
        if isinstance(kernel, DistanceKernel) and is_builtin(kernel):
            return 1.0
        some = TypicalRows(self.training, self.index[:: len(self.index) // _PAIRED_ROWS + 1])
        if self.training.is_gram:
            gram = dense(self.training.X[np.ix_(some.index, some.index)])
        else:
            gram = np.asarray(dense(kernel(some.X, some.X)), dtype=float)
        variance = float(gram.diagonal().mean() - gram.mean())
        least = _SATURATED if kernel.positive_definite is False else SUM_ROUNDING
        return variance if least * abs(gram).max() < variance < np.inf else 1.0


def target_spread(Y: np.ndarray, weight: np.ndarray) -> float:
    """Return the geometric mean of the targets' standard deviations."""
    is_typical = ~Fences.around(Y, weight).is_outside(Y) & (weight > 0)[:, None]
    found = [
        variances(column[:, None], np.flatnonzero(rows), weight[rows])[0]
        for column, rows in zip(Y.T, is_typical.T, strict=True)
    ]
    logs = np.log([variance for variance in found if variance > 0] or [1.0])
    return float(np.exp(logs.mean() / 2))


def of_unlike_columns(kernel: Kernel, training: TrainingSet) -> list[Warning]:
    """Point out columns that all but decide a distance, which no gamma can make up for."""
    uses_distance = any(
        isinstance(part, DistanceKernel) and not part._non_negative and np.ndim(part.gamma) == 0
        for part in kernel._parts()
    )
    if not uses_distance or sp.issparse(training.X) or training.X.dtype == object:
        return []
    X = TypicalRows.of(training).X
    is_indicator = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
    spreads = np.where(is_indicator, np.ptp(X, axis=0) / 2, X.std(axis=0))
    varying = np.sort(spreads[np.ptp(X, axis=0) > 0])
    if len(varying) < 2:
        return []
    ratio = varying[-1] / varying[(len(varying) - 1) // 2]
    if not ratio > _UNLIKE_SPREAD:
        return []
    message = (
        f"Column {spreads.argmax()} of the machine's input spreads {ratio:.3g} times as widely as "
        "the median column, so the kernel all but ignores most of them. Unless that is meant, "
        "scale the columns: put a StandardScaler before the machine, in a pipeline."
    )
    return [UserWarning(message)]
