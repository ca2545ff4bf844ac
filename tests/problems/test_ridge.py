import numpy as np
import pytest
from helpers import A_WEIGHT, A_X, A_Y, Network, solved
from numpy.testing import assert_allclose


@pytest.mark.parametrize(
    ("centres", "ends", "dof"),
    [(None, [-0.571958, 1.023514], 4.000385), ([0, 3, 6], [-1.203151, 1.495145], 2.693283)],
)
def test_known_leave_one_out_values(centres, ends, dof):
    model = Network(0.5, gamma=0.25, n_centers=centres)
    solution = solved(model, A_X, A_Y, A_WEIGHT)
    residuals = A_Y - solution.leave_one_out().predictions
    assert_allclose(residuals[[0, 7]], ends, atol=1e-5)
    assert solution.degrees_of_freedom() == pytest.approx(dof, abs=1e-5)
    if centres is None:
        assert model.intercept_ == pytest.approx(0.184179, abs=1e-5)
        assert np.average(residuals**2, weights=A_WEIGHT) == pytest.approx(0.295213, abs=1e-5)
