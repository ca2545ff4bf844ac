"""Prediction sets cover as often as they say."""

import numpy as np
import pytest
from helpers import Network, blobs
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import KernelLogisticRegression, KernelSVC, SRMSearchCV

X, y = blobs(9000, k=3)
IS_KEPT = (y < 2) | (np.arange(9000) % 4 == 0)
X, y = X[IS_KEPT], y[IS_KEPT]
T, t = X[4000:], y[4000:]


@pytest.mark.parametrize("fraction", [0.5, None])
@pytest.mark.parametrize("machine", [KernelSVC(gamma=0.3), KernelLogisticRegression(gamma=0.3)])
def test_coverage_of_all_rows_and_of_each_class(machine, fraction):
    search = SRMSearchCV(machine, {"C": [1]}, validation_fraction=fraction)
    covered = []
    for rows in np.split(np.arange(4000), 10):
        search.fit(X[rows], y[rows])
        covered.append([search.predict_set(T, 0.8, p)[np.arange(len(t)), t] for p in (False, True)])
    overall, by_class = np.mean(covered, axis=0)
    assert search.set_is_certified_ == bool(fraction)
    assert 0.77 < overall.mean() < 0.85
    assert all(by_class[t == label].mean() > 0.76 for label in range(3))


def test_tied_scores_only_raise_the_coverage():
    search = SRMSearchCV(DecisionTreeClassifier(), {"max_depth": [2]}, validation_fraction=0.5)
    assert search.fit(X[:2000], y[:2000]).predict_set(T)[np.arange(len(t)), t].mean() > 0.88


def test_a_class_with_too_few_rows_is_in_every_set():
    search = SRMSearchCV(KernelSVC(), {"C": [1]}, validation_fraction=0.3).fit(X[:100], y[:100])
    with pytest.warns(UserWarning, match="every set holds the class 2"):
        assert search.predict_set(T, per_class=True)[:, 2].all()


def test_a_regressor_has_none():
    assert not hasattr(SRMSearchCV(Network()), "predict_set")
