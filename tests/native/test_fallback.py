"""The package without its compiled core."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

FALLBACK = """
import sys, warnings
sys.modules["slt_estimators._native.compiled"] = None
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    import slt_estimators
assert sum("NumPy version" in str(w.message) for w in seen) == 1
"""
FITS = """
import numpy as np, scipy.sparse as sp, slt_estimators as slt
X = np.random.default_rng(0).normal(size=(450, 20)).clip(0.5) - 0.5
y = np.digitize(X[:, 0] - X[:, 1], [-0.1, 0.1])
for make in (slt.KernelSVC, slt.EpsilonSVR, slt.RegularizationNetworkRegressor):
    for form, centres in ((np.asarray, None), (sp.csr_array, None), (np.asarray, 30)):
        print(np.sum(make(tol=1e-7, n_centers=centres).fit(form(X), y).objective_))
X = np.random.default_rng(0).normal(size=(2500, 20))
print(slt.KernelSVC().fit(X, X[:, 0] > X[:, 1] ** 2).objective_)  # the default tol allows float32
"""


@pytest.mark.slow
def test_package_works_without_the_extension():
    runs = (
        subprocess.check_output([sys.executable, "-c", start + FITS]) for start in ("", FALLBACK)
    )
    compiled, plain = (np.array(text.split(), dtype=float) for text in runs)
    assert_allclose(plain[:-1], compiled[:-1], rtol=1e-6)
    assert_allclose(plain[-1], compiled[-1], rtol=1e-3)
