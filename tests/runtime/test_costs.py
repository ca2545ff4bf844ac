"""The cost model picks among ways to the same answer."""

import pytest
from helpers import Network, data_for, output
from numpy.testing import assert_allclose

from slt_estimators import SRMSearchCV
from slt_estimators._runtime import costs


@pytest.mark.parametrize("factor", [1 / 8, 8])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"n_centers": 40}])
@pytest.mark.parametrize(("exactness", "atol"), [({"tol": 1e-8}, 1e-5), ({}, 0.02)])
def test_no_threshold_changes_an_answer(make, options, factor, exactness, atol, monkeypatch):
    """The default tol takes other paths, such as those in float32."""
    X, y = data_for(make, 600, k=3)
    model = make(**exactness, **options)
    if make is Network:
        model = SRMSearchCV(model, {"alpha": [1e-3, 0.01, 0.1, 1]})
    expected = output(model.fit(X, y), X)
    for name in filter(str.isupper, dir(costs)):
        value = getattr(costs, name)
        monkeypatch.setattr(costs, name, type(value)(max(value * factor, 0.001)))
    assert_allclose(output(model.fit(X, y), X), expected, atol=atol)
