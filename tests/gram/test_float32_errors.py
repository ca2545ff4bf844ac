"""The proven error of float32, on which a screened prediction relies."""

import numpy as np
import pytest
import scipy.sparse as sp

from slt_estimators._gram.compiled import bind
from slt_estimators.kernels import LaplacianKernel, MaternKernel, RBFKernel


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("width", [3, 40, 128, 1000])
@pytest.mark.parametrize("kernel", [RBFKernel, LaplacianKernel, MaternKernel])
def test_no_value_is_further_off_than_its_bound(kernel, width, form):
    """Two tight clusters of equal signs, so that rounding errors add up."""
    random = np.random.default_rng(width)
    X = 0.01 * random.normal(size=(120, width)) + np.repeat([1.1, -0.7], 60)[:, None]
    X *= random.random(width) < (0.9 if form is np.asarray else 0.3)
    evaluator, points = bind(kernel(5 / width), form(X))
    points = points[random.permutation(120)]
    rough = points.in_float32()
    exact, found = np.empty((120, 120)), np.empty((120, 120), np.float32)
    evaluator.fill(points, points, exact)
    evaluator.fill(rough, rough, found)
    errors = evaluator.float32_errors(points)
    assert (abs(found - exact) <= errors[:, None] + errors).all()
    assert errors.max() < 1e-3
