"""The natural size of each of a machine's parameters, in the units of the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._problems.rows import TrainingSet, variances
from .._typing import Rows
from ..kernels._base import Kernel, is_builtin
from ..kernels._coordinatewise import Chi2Kernel
from ..kernels._inner_product import PolynomialKernel, SigmoidKernel
from ..kernels._radial import DistanceKernel, LaplacianKernel
from ..kernels._rows import as_rows, dense, squared_norms

#: Scales are rounded to powers of 2, for which this many rows are plenty.
_SAMPLED_ROWS = 200
#: A variance in feature space below this share of the kernel's values is their rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Scales:
    """The defaults suit standardised data.

    Attributes
    ----------
    gamma : float
        Where the kernel tells typical rows apart.
    kernel : float
        The variance of the rows in feature space, at that gamma.
    target : float
        The standard deviation of y, or 1 for a classifier.
    weight, total_weight : float
        The mean and the sum of the sample weights.
    """

    gamma: float = 0.1
    kernel: float = 1.0
    target: float = 1.0
    weight: float = 1.0
    total_weight: float = 1000.0
    n_features: int = 10
    are_measured: bool = False


def _sampled(training: TrainingSet) -> np.ndarray:
    rows = np.flatnonzero(training.weight)
    return rows[:: len(rows) // _SAMPLED_ROWS + 1]


def _sample(training: TrainingSet) -> Rows:
    sample = training.X[_sampled(training)]
    return sample if sample.dtype == object else as_rows(sample)


def natural_gamma(kind: type[Kernel], training: TrainingSet) -> float:
    """Return one over the typical size of what this kind of kernel multiplies by gamma."""
    if training.X.dtype == object:
        return 1.0
    sample = _sample(training)
    if issubclass(kind, PolynomialKernel | SigmoidKernel):
        return 1 / (float(squared_norms(sample).mean()) or 1.0)
    rows = np.flatnonzero(training.weight)
    variance = variances(training.X, rows, training.weight[rows])[0] or 1.0
    if issubclass(kind, LaplacianKernel | Chi2Kernel):
        distance = float(abs(sample[1:] - sample[:-1]).sum()) / sample.shape[0]
        return 1 / (distance or variance**0.5)
    return 1 / variance


def kernel_variance(kernel: Kernel, training: TrainingSet) -> float:
    """Return the variance of the rows in feature space, or 1 where the kernel falls from 1 to 0."""
    if isinstance(kernel, DistanceKernel) and is_builtin(kernel):
        return 1.0
    if training.is_gram:
        gram = dense(training.X[np.ix_(_sampled(training), _sampled(training))])
    else:
        sample = _sample(training)
        gram = np.asarray(dense(kernel(sample, sample)), dtype=float)
    variance = float(gram.diagonal().mean() - gram.mean())
    return variance if _ROUNDING * abs(gram).max() < variance < np.inf else 1.0


def target_spread(Y: np.ndarray, weight: np.ndarray) -> float:
    rows = np.flatnonzero(weight)
    return (variances(Y, rows, weight[rows])[0] / Y.shape[1]) ** 0.5 or 1.0
