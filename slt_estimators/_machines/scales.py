"""The natural size of each of a machine's parameters, in the units of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor

from ..kernels._base import Kernel, is_builtin
from ..kernels._coordinatewise import Chi2Kernel
from ..kernels._inner_product import PolynomialKernel, SigmoidKernel
from ..kernels._radial import DistanceKernel, LaplacianKernel
from ..kernels._registry import kernel_class, resolve_kernel, takes_gamma
from ..kernels._rows import as_rows, dense, squared_norms
from .inputs import check_targets, check_weights
from .rows import variances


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


def gamma_parameter(machine: Any) -> str | None:
    """Return the name under which the machine's kernel has one gamma, if it does."""
    if isinstance(machine.kernel, Kernel):
        return (
            "kernel__gamma" if np.ndim(machine.kernel.get_params().get("gamma", [])) == 0 else None
        )
    return "gamma" if takes_gamma(machine.kernel) and np.ndim(machine.gamma) == 0 else None


def is_homogeneous(machine: Any) -> bool:
    """Whether gamma only scales the kernel, so that the penalty does its job."""
    if isinstance(machine.kernel, PolynomialKernel):
        return machine.kernel.coef0 == 0
    return kernel_class(machine.kernel) is PolynomialKernel and machine.coef0 == 0


def _natural_gamma(kind: Any, X: Any, rows: np.ndarray, weight: np.ndarray, sample: Any) -> float:
    if X.dtype == object:
        return 1.0
    if issubclass(kind, PolynomialKernel | SigmoidKernel):
        return 1 / (float(squared_norms(sample).mean()) or 1.0)
    variance = variances(X, rows, weight)[0] or 1.0
    if issubclass(kind, LaplacianKernel | Chi2Kernel):
        return 1 / (float(abs(sample[1:] - sample[:-1]).sum()) / sample.shape[0] or variance**0.5)
    return 1 / variance


def measure_scales(machine: Any, X: Any, y: Any, sample_weight: Any = None) -> Scales:
    """Validate the data as ``machine.fit`` would, and measure it."""
    machine = clone(machine)
    machine._check_parameters()
    X = machine._training_rows(X)
    weight = check_weights(sample_weight, X.shape[0])
    rows = np.flatnonzero(weight)
    weight, some, gamma = weight[rows], rows[:: len(rows) // 200 + 1], 1.0
    if machine._is_precomputed():
        gram, unit = dense(X[np.ix_(some, some)]), False
    else:
        sample = X[some] if X.dtype == object else as_rows(X[some])
        if name := gamma_parameter(machine):
            kind = kernel_class(machine.kernel) or type(machine.kernel)
            gamma = _natural_gamma(kind, X, rows, weight, sample)
            machine.set_params(**{name: gamma})
        kernel = resolve_kernel(
            machine.kernel, gamma=machine.gamma, degree=machine.degree, coef0=machine.coef0
        )
        unit = isinstance(kernel, DistanceKernel) and is_builtin(kernel)
        gram = np.asarray(dense(kernel(sample, sample)), dtype=float)
    spread = float(gram.diagonal().mean() - gram.mean())
    target = 1.0
    if is_regressor(machine):
        Y = check_targets(machine, y, X.shape[0])[rows]
        target = (variances(Y, np.arange(len(Y)), weight)[0] / Y.shape[1]) ** 0.5 or 1.0
    spread = spread if not unit and 1e-12 * abs(gram).max() < spread < np.inf else 1.0
    width = X.shape[1] if X.ndim == 2 else 1
    return Scales(gamma, spread, target, float(weight.mean()), float(weight.sum()), width)
