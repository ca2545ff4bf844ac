"""Fast kernel machines and structural risk minimisation for scikit-learn."""

from . import _old_formats, _state, bounds, kernel_ridge, kernels, plot, svm  # noqa: F401
from ._families.models import table_models
from ._families.transformer import TableTransformer
from ._machines.logistic import KernelLogisticRegression
from ._machines.network import RegularizationNetworkRegressor
from ._machines.network_classifier import RegularizationNetworkClassifier
from ._machines.one_class import KernelOneClassSVM
from ._machines.poisson import KernelPoissonRegressor
from ._machines.quantile import KernelQuantileRegressor
from ._machines.svc import KernelSVC
from ._machines.svr import EpsilonSVR
from ._machines.tweedie import KernelTweedieRegressor
from ._search.search import SRMSearchCV
from ._search.spaces import search_space
from ._thresholds.classifier import CertifiedThresholdClassifier

__version__ = _state.VERSION

__all__ = [
    "CertifiedThresholdClassifier",
    "EpsilonSVR",
    "KernelLogisticRegression",
    "KernelOneClassSVM",
    "KernelPoissonRegressor",
    "KernelQuantileRegressor",
    "KernelSVC",
    "KernelTweedieRegressor",
    "RegularizationNetworkClassifier",
    "RegularizationNetworkRegressor",
    "SRMSearchCV",
    "TableTransformer",
    "bounds",
    "kernel_ridge",
    "kernels",
    "plot",
    "search_space",
    "svm",
    "table_models",
]
