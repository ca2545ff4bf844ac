"""A fitted model's capacity: an estimate to rank by, and where there is one, a proved value.

A proof covers only the exact types that are listed here, since a subclass may predict otherwise.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from sklearn import decomposition, feature_selection, linear_model, preprocessing, svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

from ... import bounds
from ..._certificates.theorems import Terms
from ..._machines.penalised import PenalisedMachine
from ..._pipelines.wrappers import Layers
from ..._samples.sample import as_columns
from ...bounds._vc import log_growth_of
from ...kernels._base import is_builtin
from ...kernels._inner_product import LinearKernel, PolynomialKernel
from ..records import Fit

_LINEAR = (svm.LinearSVC, svm.LinearSVR, LinearDiscriminantAnalysis)
_TREES = (DecisionTreeClassifier, ExtraTreeClassifier, DecisionTreeRegressor)
_NEURAL_NETWORKS = (MLPClassifier, MLPRegressor)
_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_PROJECTIONS = (decomposition.PCA, decomposition.IncrementalPCA, decomposition.TruncatedSVD)
_STATELESS = (preprocessing.PolynomialFeatures, preprocessing.Normalizer, preprocessing.Binarizer)

#: Dimensions are exact integers, which are cut off here so that they convert to floats.
_HUGE = 1e300


@dataclass(frozen=True)
class Capacity:
    """The log of the labellings of 2n points, and the union bound for reading it off the fit."""

    log_growth: float
    union_bound_factor: float = 1.0

    def vc_dimension(self, n: int) -> float:
        """The VC dimension that has this growth, so that families can be compared."""
        nearly_n = n * (1 - 1e-12)
        if self.log_growth >= log_growth_of(nearly_n, n):
            return max(self.log_growth / (1 + math.log(2)), n)
        return round(brentq(lambda h: log_growth_of(h, n) - self.log_growth, 0, nearly_n), 9)

    def bound(self, risk: float, n: int, terms: Terms) -> bounds.RiskBound:
        confidence = terms.split(self.union_bound_factor).confidence
        return bounds.vc_bound(risk, n, None, *confidence, log_growth=self.log_growth)


def is_fixed(step: BaseEstimator) -> bool:
    """Whether a step learns nothing from the rows."""
    if type(step) is preprocessing.SplineTransformer:
        return not isinstance(step.knots, str)
    return type(step) in _STATELESS


def _is_from(module: object, estimator: BaseEstimator) -> bool:
    return getattr(module, type(estimator).__name__, None) is type(estimator)


def _is_scaler(step: BaseEstimator) -> bool:
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def _is_affine(step: BaseEstimator) -> bool:
    return _is_scaler(step) or type(step) in _PROJECTIONS or _is_from(feature_selection, step)


def _is_linear(model: BaseEstimator) -> bool:
    is_plain = _is_from(linear_model, model) and type(model) is not linear_model.RANSACRegressor
    return is_plain or type(model) in _LINEAR


def _degree(model: BaseEstimator) -> int | None:
    """The degree of the polynomials that the model, fitted or not, draws from."""
    kernel = getattr(model, "kernel_", None) or getattr(model, "kernel", None)
    if _is_linear(model) or type(kernel) is LinearKernel:
        return 1
    if type(kernel) is PolynomialKernel:
        return int(kernel.degree)
    if type(model) in (svm.SVC, svm.NuSVC) and not model.break_ties:
        return {"linear": 1, "poly": model.degree}.get(str(kernel))
    return None


def is_known(model: BaseEstimator) -> bool:
    """Whether the capacity of this model, once fitted, can at least be estimated."""
    is_listed = isinstance(model, (PenalisedMachine, *_TREES, *_NEURAL_NETWORKS))
    return is_listed or _degree(model) is not None


def _n_inputs(layers: Layers) -> int:
    """The columns that reach the model, less a constant one that only repeats the intercept."""
    last_expansion = [step for step in layers.steps if not _is_scaler(step)][-1:]
    kinds = preprocessing.PolynomialFeatures | preprocessing.SplineTransformer
    has_constant = any(isinstance(step, kinds) and step.include_bias for step in last_expansion)
    return max(getattr(layers.model, "n_features_in_", 1) - has_constant, 1)


def _linear_terms(layers: Layers) -> float:
    """The dimension of the vector space that holds the model's functions; infinite if unknown."""
    model = layers.model
    degree = _degree(model)
    if degree is not None:
        homogeneous = degree > 1 and getattr(model, "kernel_", model).coef0 == 0
        width = model.n_features_in_ if homogeneous else _n_inputs(layers)
        return min(bounds.polynomial_vc_dimension(width, degree, homogeneous=homogeneous), _HUGE)
    if isinstance(model, PenalisedMachine) and is_builtin(model.kernel_):
        return model.kernel_._dimension(getattr(model, "n_features_in_", 1)) + 1
    return math.inf


def _n_weights(network: MLPClassifier | MLPRegressor) -> int:
    return sum(array.size for array in (*network.coefs_, *network.intercepts_))


def _of_linear_rule(fit: Fit, n_terms: float) -> Capacity:
    """A multiclass linear rule is decided by the signs of one function for each pair of classes."""
    n_pairs = max(math.comb(len(fit.layers.model.classes_), 2), 1)
    return Capacity(n_pairs * log_growth_of(n_terms, fit.n_distinct))


def _of_tree_or_network(fit: Fit) -> Capacity | None:
    model = fit.layers.model
    if isinstance(model, _TREES):
        n_leaves = int(model.get_n_leaves())
        n_classes = int(np.prod(model.n_classes_))
        growth = bounds.tree_log_growth(n_leaves, model.n_features_in_, fit.n_distinct, n_classes)
        return Capacity(growth, n_leaves * (n_leaves + 1))
    if isinstance(model, _NEURAL_NETWORKS) and model.activation == "relu" and model.n_outputs_ == 1:
        layer_sizes = [len(weights) for weights in model.coefs_] + [1]
        return Capacity(bounds.relu_log_growth(layer_sizes, fit.n_distinct))
    return None


def _terms_after_fitted_steps(steps: list[BaseEstimator], degree: int | None) -> float:
    """Affine steps and polynomial features keep a model among the polynomials of their input."""
    if degree is None:
        return math.inf
    for step in steps:
        if type(step) is preprocessing.PolynomialFeatures:
            degree *= int(np.max(step.degree))
        elif not _is_affine(step):
            return math.inf
    return min(bounds.polynomial_vc_dimension(steps[0].n_features_in_, degree), _HUGE)


def proved_capacity(fit: Fit) -> Capacity | None:
    """Return the capacity of a class that was fixed in advance and holds the whole pipeline."""
    steps = fit.layers.steps
    model = fit.layers.model
    if not is_classifier(model) or not fit.sample.has_one_target:
        return None
    first_fitted = next((i for i, step in enumerate(steps) if not is_fixed(step)), len(steps))
    from_first_fitted = steps[first_fitted:]
    if type(model) in _TREES + _NEURAL_NETWORKS:
        return _of_tree_or_network(fit) if all(map(_is_scaler, from_first_fitted)) else None
    if fit.solution is None and not (_is_linear(model) or type(model) in (svm.SVC, svm.NuSVC)):
        return None
    if from_first_fitted:
        n_terms = _terms_after_fitted_steps(from_first_fitted, _degree(model))
    else:
        n_terms = _linear_terms(fit.layers)
    return None if n_terms == math.inf else _of_linear_rule(fit, n_terms)


def training_error(fit: Fit, rows: np.ndarray | None = None) -> float:
    """The share of rows that are wrong. A machine's row counts if it loses in any class pair."""
    is_right = None if fit.solution is None else fit.solution.sure_to_be_right()
    if is_right is None:
        predictions = fit.estimator.predict(fit.sample.X)
        is_right = (as_columns(predictions) == as_columns(fit.sample.y)).all(axis=1)
    return float(np.mean(~(is_right if rows is None else is_right[rows])))


def margin_capacity(fit: Fit) -> tuple[Capacity, float] | None:
    """Estimate the capacity of a machine's ball, and return it with the share inside the margin.

    Returns None where the capacity of the whole feature space is the one to use.
    """
    solution = fit.solution
    if solution is None or (margins := solution.least_margins()) is None:
        return None
    max_norm = solution.settings.max_norm
    dimension = _linear_terms(fit.layers) - 1
    if max_norm is None and dimension < math.inf:
        return None
    radius = solution.problem.basis.enclosing_radius
    norms = [max_norm or norm for norm in solution.objective.norm]
    sizes = [bounds.radius_margin_dimension(radius, norm, dimension) for norm in norms]
    capacity = Capacity(sum(log_growth_of(size, fit.n_distinct) for size in sizes))
    return capacity, float((margins < 1 - solution.settings.tol).mean())


def estimated_capacity(fit: Fit) -> Capacity:
    """Return a classifier's capacity, as if the steps before it had been fixed in advance."""
    if (found := _of_tree_or_network(fit)) is not None:
        return found
    if isinstance(fit.layers.model, _NEURAL_NETWORKS):
        return Capacity(log_growth_of(_n_weights(fit.layers.model), fit.n_distinct))
    return _of_linear_rule(fit, _linear_terms(fit.layers))


def degrees_of_freedom(fit: Fit) -> float:
    """Return a regressor's effective number of parameters."""
    model = fit.layers.model
    if fit.solution is not None:
        return max(fit.solution.degrees_of_freedom(), 0.0)
    if isinstance(model, _TREES):
        return model.get_n_leaves()
    if isinstance(model, _NEURAL_NETWORKS):
        return _n_weights(model)
    return _linear_terms(fit.layers)
