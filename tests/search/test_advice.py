"""What a search tells its user fits the case."""

import numpy as np
import pytest
from helpers import blobs
from sklearn.frozen import FrozenEstimator

from slt_estimators import KernelSVC, SRMSearchCV


def test_a_poor_model_is_not_told_to_get_more_rows():
    X, y = blobs(400)
    always_wrong = FrozenEstimator(KernelSVC().fit(X + 0.01, 1 - y))
    bound = SRMSearchCV(always_wrong, {}, validation_fraction=0.5).fit(X, y).risk_bound_
    assert bound.empirical_risk > 0.5
    assert "more rows" not in str(bound).lower()


def test_a_scorer_that_cannot_work_fails_before_any_fit():
    X, y = blobs(100)
    with pytest.raises(ValueError, match="pos_label"):
        SRMSearchCV(KernelSVC(kernel=lambda A, B: 1 / 0), {"C": [1]}, scoring="recall").fit(
            X, np.array(["no", "yes"])[y]
        )
