"""The cost model picks among ways to the same answer."""

import pytest
from helpers import Network, data_for, output
from numpy.testing import assert_allclose

from slt_estimators import SRMSearchCV
from slt_estimators._runtime import costs


@pytest.mark.parametrize("factor", [1 / 8, 8])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"n_centers": 40}])
def test_no_threshold_changes_an_answer(make, options, factor, monkeypatch):
    X, y = data_for(make, 600, k=3)
    model = make(tol=1e-8, **options)
    if make is Network:
        model = SRMSearchCV(model, {"alpha": [1e-3, 0.01, 0.1, 1]})
    expected = output(model.fit(X, y), X)
    for name in filter(str.isupper, dir(costs)):
        value = getattr(costs, name)
        monkeypatch.setattr(costs, name, type(value)(max(value * factor, 0.001)))
    assert_allclose(output(model.fit(X, y), X), expected, atol=1e-5)
