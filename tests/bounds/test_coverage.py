"""A short run of the coverage benchmark."""

import pytest
from bound_coverage import CASES, measure


@pytest.mark.parametrize("name", CASES)
def test_certificates_cover_the_true_risk(name):
    n_samples = 40 if "holdout" in name else 8
    found = measure(CASES[name], 0.8, n_samples)
    assert found["certified"] == n_samples
    assert found["violations"] <= found["allowed"]
    assert found["bound"] < 1
