"""A list of models that compete well on a raw table."""

from __future__ import annotations

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from .._checks import check_option
from .._machines.logistic import KernelLogisticRegression
from .._machines.network import RegularizationNetworkRegressor
from .transformer import TableTransformer

#: A tree of the forest has at most this many leaves, which keeps the whole forest near 40 MB.
_MOST_LEAVES = 4096


def table_models(task: str) -> list[BaseEstimator]:
    """Return dissimilar models for a raw table, for :class:`SRMSearchCV` to choose from or blend.

    They are our learned kernel, and scikit-learn's boosting, forest and linear model, each behind
    a :class:`TableTransformer`. The list may change between releases. See :doc:`/families`.

    Parameters
    ----------
    task : {"classification", "regression"}

    Returns
    -------
    list of estimators
        New and unfitted.

    Examples
    --------
    >>> from slt_estimators import SRMSearchCV, table_models
    >>> search = SRMSearchCV(table_models("regression"), blend=True)
    """
    from sklearn import ensemble, linear_model  # they would slow the import of this package

    check_option("task", task, ("classification", "regression"))
    boosting = {
        "learning_rate": 0.05,
        "max_iter": 250,
        "max_depth": 6,
        "max_features": 0.3,
        "min_samples_leaf": 10,
        "l2_regularization": 3.0,
        "early_stopping": False,  # its split of the rows fails on a class of one row
        "random_state": 0,
    }
    forest = {
        "n_estimators": 64,
        "max_features": 0.3,
        "min_samples_leaf": 2,
        "max_leaf_nodes": _MOST_LEAVES,
        "random_state": 0,
    }
    if task == "regression":
        ours = RegularizationNetworkRegressor(kernel="learned")
        others = [
            ensemble.HistGradientBoostingRegressor(**boosting),
            ensemble.ExtraTreesRegressor(**forest),
            linear_model.RidgeCV(np.logspace(-2, 4, 13).tolist()),
        ]
    else:
        ours = KernelLogisticRegression(kernel="learned")
        others = [
            ensemble.HistGradientBoostingClassifier(**boosting),
            ensemble.ExtraTreesClassifier(**forest),
            linear_model.LogisticRegression(C=0.1, max_iter=1000),
        ]
    return [ours, *(make_pipeline(TableTransformer(), each) for each in others)]
