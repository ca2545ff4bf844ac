import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from helpers import Network, blobs, wave
from numpy.testing import assert_allclose

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV


def peak_megabytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("n_centers", [None, 200])
@pytest.mark.parametrize("width", [4, 50])
def test_fit_and_prediction_stay_within_the_budget(make, width, n_centers):
    X, y = blobs(3000, 2, width)  # the Gram matrix would take 69 MB
    model = make(cache_size=8, n_centers=n_centers)
    model.fit(X[:300], y[:300])  # the trace covers the whole process, so imports come first
    assert peak_megabytes(lambda: model.fit(X, y).predict(X)) < 8 + 4 * X.nbytes / 2**20


def test_a_newton_step_and_the_row_cache_take_turns():
    """Either the factor of 2,000 free rows or the cache takes over half of this budget."""
    X, y = wave(2200, 70)
    model = EpsilonSVR(C=30, tol=1e-6, cache_size=55)
    model.fit(X[:300], y[:300])
    assert peak_megabytes(lambda: model.fit(X, y)) < 55 + 4 * X.nbytes / 2**20


def test_a_small_budget_changes_no_answer(make):
    X, y = blobs(900, 2, 60)
    a, b = (make(cache_size=size, tol=1e-7).fit(X, y) for size in (0.5, 1024))
    assert a.objective_ == pytest.approx(b.objective_, rel=1e-6)


def test_a_huge_budget_is_not_taken(make_any):
    X, y = blobs(300)
    assert peak_megabytes(lambda: make_any(cache_size=1e9).fit(X, y)) < 10


def test_too_many_centres_are_refused_before_allocating(make):
    X, y = blobs(50_000)

    def refused():
        with pytest.raises(ValueError, match=r"n_centers=40,000.* [\d,]+ MB.*cache_size"):
            make(n_centers=40_000).fit(X, y)

    assert peak_megabytes(refused) < 10


@pytest.mark.parametrize("make", [Network, EpsilonSVR, KernelSVC])
def test_memory_map_is_never_copied(make, tmp_path):
    X, y = blobs(12_000, 2, 400, 4.0)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), make(n_centers=20, cache_size=8)
    assert (
        peak_megabytes(lambda: model.fit(mapped, y).predict(mapped)) < 0.7 * mapped.nbytes / 2**20
    )
    assert_allclose(
        model.objective_, make(n_centers=20).fit(np.array(mapped, float), y).objective_, 1e-4
    )


def test_search_leaves_a_criterion_that_does_not_fit():
    X, y = wave(600)
    grid = {"alpha": [0.1, 1], "gamma": [0.5]}
    search = SRMSearchCV(Network(cache_size=1), grid).fit(X, y)
    assert search.criterion_ == "cv"
    assert not search.risk_bound_.certified
    assert "cache_size" in search.risk_bound_.reason
    with pytest.raises(ValueError, match="cache_size"):
        SRMSearchCV(Network(cache_size=1), grid, criterion="loo").fit(X, y)


@pytest.mark.parametrize("options", [{"alpha": np.linspace(1, 2, 200)}, {"max_norm": 0.5}])
def test_a_penalty_for_each_target_stays_within_the_budget(options):
    Y = np.random.default_rng(0).normal(size=(60, 200))
    assert peak_megabytes(lambda: Network(cache_size=2, **options).fit(wave(60)[0], Y)) < 2


def test_a_wide_linear_fit_of_many_classes_stays_within_the_budget():
    X, y = blobs(120, 40, 3000, distance=30)  # the pairs' weights would take 18 MB
    model = KernelSVC(kernel="linear", cache_size=4, decision_function_shape="ovo", tol=1e-9)
    assert peak_megabytes(lambda: model.fit(X + 1, y)) < 4 + 4 * X.nbytes / 2**20
    found = model.decision_function(X[:9])
    expected = model.set_params(cache_size=1024).fit(X + 1, y).decision_function(X[:9])
    assert_allclose(found, expected, atol=1e-7)


UNDER_A_LIMIT = """
import resource, numpy as np, slt_estimators as slt
X = np.random.default_rng(0).normal(size=(5000, 3))
slt.RegularizationNetworkRegressor().fit(X[:2000], X[:2000, 0])
used = 1024 * int(open("/proc/self/status").read().split("VmSize:")[1].split()[0])
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20, -1))
try:
    slt.RegularizationNetworkRegressor(n_centers=4000).fit(X, X[:, 0])
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports its limits")
def test_a_ulimit_is_respected():
    assert "Lower n_centers" in subprocess.check_output(
        [sys.executable, "-c", UNDER_A_LIMIT], text=True
    )
