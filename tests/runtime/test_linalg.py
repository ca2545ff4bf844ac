import numpy as np
import pytest
from helpers import gaussian
from numpy.testing import assert_allclose

from slt_estimators._runtime import costs, linalg
from slt_estimators._runtime.threads import thread_pool


@pytest.mark.parametrize("panel", [32, 256])
@pytest.mark.parametrize("n", [1, 129, 600])
def test_cholesky_and_solves(n, panel, monkeypatch):
    monkeypatch.setattr(costs, "FACTOR_BLOCK", panel)
    random = np.random.default_rng(0)
    X, B = random.normal(size=(n, 4)), random.normal(size=(n, 3))
    A = gaussian(X, X) + np.eye(n)
    with thread_pool(2):
        factor = linalg.cholesky(np.where(np.tri(n), A, np.nan))
        assert_allclose(np.tril(factor), np.linalg.cholesky(A), atol=1e-12)
        assert_allclose(linalg.solve_factored(factor, B), np.linalg.solve(A, B), atol=1e-11)
        assert_allclose(linalg.inverse_diagonal(factor), np.diag(np.linalg.inv(A)))
