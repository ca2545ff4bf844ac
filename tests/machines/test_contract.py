"""scikit-learn's estimator checks, with no exemption."""

import pytest
from helpers import Network
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    SRMSearchCV,
    kernels,
)


@parametrize_with_checks(
    [
        KernelSVC(),
        KernelSVC(probability=True),
        KernelSVC(kernel="linear", class_weight="balanced"),
        KernelSVC(n_centers=30, tol=1e-9),
        KernelSVC(kernel="precomputed"),
        KernelSVC(lam=1e-3, fit_intercept=False, break_ties=False, gamma="variance"),
        KernelLogisticRegression(),
        KernelLogisticRegression(kernel="linear", class_weight="balanced"),
        KernelPoissonRegressor(),
        KernelTweedieRegressor(),
        EpsilonSVR(),
        EpsilonSVR(kernel=kernels.RBFKernel(0.1) + kernels.MaternKernel(), warm_start=True),
        EpsilonSVR(max_norm=6.0, kernel="laplacian"),
        Network(),
        Network(kernel="linear"),
        Network(n_centers=100, gamma=0.05),
        Network(kernel="precomputed", fit_intercept=False),
        SRMSearchCV(None, {"C": [1, 10]}),
        SRMSearchCV(EpsilonSVR(), {"C": [1, 10]}, validation_fraction=0.2),
        SRMSearchCV(Network(), {"alpha": [0.01, 1]}),
        SRMSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [2, 8]}, cv=2),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow  # its hundreds of searches each try tens of candidates on ten folds
@parametrize_with_checks([SRMSearchCV()])
def test_estimator_checks_with_no_grid(estimator, check):
    check(estimator)
