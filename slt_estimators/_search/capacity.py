"""A fitted model's capacity: an estimate to rank by, and where there is one, a proved value."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn import decomposition, linear_model, preprocessing, svm
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .. import bounds
from .._machines.base import KernelMachine
from ..bounds._vc import log_growth_of
from ..kernels._base import is_builtin
from ..kernels._inner_product import LinearKernel, PolynomialKernel
from .paths import Fit
from .wrappers import Layers

_LINEAR = (svm.LinearSVC, svm.LinearSVR, LinearDiscriminantAnalysis)
_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
_NETWORKS = (MLPClassifier, MLPRegressor)
_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_PROJECTIONS = (
    decomposition.PCA,
    decomposition.IncrementalPCA,
    decomposition.TruncatedSVD,
    SelectorMixin,
)
_STATELESS = (preprocessing.PolynomialFeatures, preprocessing.Normalizer, preprocessing.Binarizer)


@dataclass(frozen=True)
class Capacity:
    """The log of the labellings of 2n points, and the price of reading that off the fit."""

    log_growth: float
    price: float = 1.0

    def vc_dimension(self, n: int) -> float:
        """The VC dimension that has this growth, so that families can be compared."""
        if self.log_growth >= log_growth_of(n * (1 - 1e-12), n):
            return max(self.log_growth / (1 + math.log(2)), n)
        return round(brentq(lambda h: log_growth_of(h, n) - self.log_growth, 0, n * (1 - 1e-12)), 9)


def is_fixed(step: Any) -> bool:
    """Whether a step learns nothing from the rows."""
    if type(step) is preprocessing.SplineTransformer:
        return not isinstance(step.knots, str)
    return type(step) in _STATELESS


def _is_scaler(step: Any) -> bool:
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def _is_linear(model: Any) -> bool:
    in_module = getattr(linear_model, type(model).__name__, None) is type(model)
    return type(model) in _LINEAR or (
        in_module and not isinstance(model, linear_model.RANSACRegressor)
    )


def _degree(model: Any) -> int | None:
    """The degree of the polynomials that the model, fitted or not, draws from."""
    kernel = getattr(model, "kernel_", None) or getattr(model, "kernel", None)
    if _is_linear(model) or type(kernel) is LinearKernel:
        return 1
    if type(kernel) is PolynomialKernel:
        return int(kernel.degree)
    if type(model) in (svm.SVC, svm.NuSVC) and not model.break_ties:
        return {"linear": 1, "poly": model.degree}.get(str(kernel))
    return None


def is_known(model: Any) -> bool:
    """Whether the capacity of this model, once fitted, can at least be estimated."""
    return isinstance(model, (KernelMachine, *_TREES, *_NETWORKS)) or _degree(model) is not None


def _n_inputs(layers: Layers) -> int:
    """The columns that reach the model, less a constant one that only repeats the intercept."""
    expansions = [step for step in layers.steps if not _is_scaler(step)][-1:]
    kinds = preprocessing.PolynomialFeatures | preprocessing.SplineTransformer
    repeated = any(isinstance(step, kinds) and step.include_bias for step in expansions)
    return max(getattr(layers.model, "n_features_in_", 1) - repeated, 1)


def linear_terms(layers: Layers) -> float:
    """The dimension of the vector space that holds the model's functions; infinite if unknown."""
    model, degree = layers.model, _degree(layers.model)
    if degree is not None:
        kernel = getattr(model, "kernel_", model)
        homogeneous = degree > 1 and kernel.coef0 == 0
        width = model.n_features_in_ if homogeneous else _n_inputs(layers)
        return min(bounds.polynomial_vc_dimension(width, degree, homogeneous=homogeneous), 1e300)
    if isinstance(model, KernelMachine) and is_builtin(model.kernel_):
        return model.kernel_._dimension(getattr(model, "n_features_in_", 1)) + 1
    return math.inf


def _n_weights(network: Any) -> int:
    return sum(array.size for array in (*network.coefs_, *network.intercepts_))


def _pairs(fit: Fit) -> int:
    """A multiclass linear rule is decided by the signs of one function for each pair of classes."""
    return max(math.comb(len(fit.layers.model.classes_), 2), 1)


def _of_tree_or_network(fit: Fit) -> Capacity | None:
    model, n = fit.layers.model, fit.sample.n
    if isinstance(model, _TREES):
        leaves = int(model.get_n_leaves())
        growth = bounds.tree_log_growth(
            leaves, model.n_features_in_, n, int(np.prod(model.n_classes_))
        )
        return Capacity(growth, leaves * (leaves + 1))
    if isinstance(model, _NETWORKS) and model.activation == "relu" and model.n_outputs_ == 1:
        return Capacity(bounds.relu_log_growth([len(w) for w in model.coefs_] + [1], n))
    return None


def proved_capacity(fit: Fit) -> Capacity | None:
    """Return the capacity of a class that was fixed in advance and holds the whole pipeline."""
    layers, model = fit.layers, fit.layers.model
    if not is_classifier(model) or np.size(fit.sample.y) != fit.sample.n:
        return None
    fitted = [i for i, step in enumerate(layers.steps) if not is_fixed(step)]
    if isinstance(model, _TREES + _NETWORKS):
        scaled_last = all(
            _is_scaler(step) for step in layers.steps[min(fitted, default=len(layers.steps)) :]
        )
        return _of_tree_or_network(fit) if scaled_last else None
    terms, degree = linear_terms(layers), _degree(model)
    if fitted:
        # Affine steps and polynomial features keep the model among the polynomials of their input.
        for step in layers.steps[fitted[0] :]:
            if degree is not None and type(step) is preprocessing.PolynomialFeatures:
                degree *= int(np.max(step.degree))
            elif not (_is_scaler(step) or isinstance(step, _PROJECTIONS)):
                return None
        width = layers.steps[fitted[0]].n_features_in_
        terms = (
            math.inf
            if degree is None
            else min(bounds.polynomial_vc_dimension(width, degree), 1e300)
        )
    return None if terms == math.inf else Capacity(_pairs(fit) * log_growth_of(terms, fit.sample.n))


def uses_margin(fit: Fit) -> bool:
    """Whether a machine's capacity is that of its ball, not of its whole feature space."""
    return fit.task is not None and (
        fit.layers.model.max_norm is not None or linear_terms(fit.layers) == math.inf
    )


def estimated_capacity(fit: Fit) -> Capacity:
    """Return a classifier's capacity, as if the steps before it had been fixed in advance."""
    model, n = fit.layers.model, fit.sample.n
    if uses_margin(fit):
        norms = np.broadcast_to(model.max_norm or model.rkhs_norm_, np.shape(model.intercept_))
        limit = linear_terms(fit.layers) - 1
        sizes = [bounds.radius_margin_dimension(fit.task.radius, norm, limit) for norm in norms]
        return Capacity(sum(log_growth_of(size, n) for size in sizes))
    if (found := _of_tree_or_network(fit)) is not None:
        return found
    if isinstance(model, _NETWORKS):
        return Capacity(log_growth_of(_n_weights(model), n))
    return Capacity(_pairs(fit) * log_growth_of(linear_terms(fit.layers), n))


def degrees_of_freedom(fit: Fit) -> float:
    """Return a regressor's effective number of parameters."""
    model = fit.layers.model
    if fit.task is not None:
        return max(fit.task.degrees_of_freedom(model), 0.0)
    if isinstance(model, _TREES):
        return model.get_n_leaves()
    return _n_weights(model) if isinstance(model, _NETWORKS) else linear_terms(fit.layers)
