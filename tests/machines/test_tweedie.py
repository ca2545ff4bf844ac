"""The Tweedie machine, and huge counts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from slt_estimators import KernelPoissonRegressor, KernelTweedieRegressor, SRMSearchCV


def amounts(n, power, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    y = np.exp(0.5 * X[:, 0]) * random.gamma(2, 0.5, n)
    return X, y * (random.random(n) < (1 if power == 2 else 0.6)), random.uniform(0.1, 2, n)


@given(st.sampled_from([1, 1.001, 1.3, 1.5, 1.999, 2]), st.integers(0, 99))
def test_a_linear_kernel_gives_scikit_learns_answer_and_deviance(power, seed):
    X, y, weight = amounts(80, power, seed)
    ours = KernelTweedieRegressor(lam=0.05, power=power, kernel="linear", tol=1e-8).fit(
        X, y, weight
    )
    peer = TweedieRegressor(power=power, link="log", alpha=0.1, solver="newton-cholesky", tol=1e-12)
    assert_allclose(ours.predict(X), peer.fit(X, y, weight).predict(X), rtol=1e-5)
    deviance = mean_tweedie_deviance(y, ours.predict(X), sample_weight=weight, power=power)
    assert ours.empirical_risk_ == pytest.approx(deviance / 2)
    assert ours.score(X, y, weight) == pytest.approx(peer.score(X, y, weight), abs=1e-6)


@pytest.mark.parametrize(
    ("power", "first", "message"),
    [(1.5, -1, "never negative"), (2, 0, "must be positive"), (0.5, 1, "power"), (3, 1, "power")],
)
def test_a_target_or_a_power_out_of_range(power, first, message):
    with pytest.raises(ValueError, match=message):
        KernelTweedieRegressor(power=power).fit([[0], [1]], [first, 2])


@pytest.mark.parametrize("power", [1.5, 2])
def test_a_search_follows_the_units_of_y(power):
    X, y, _ = amounts(150, power)
    small, large = (
        SRMSearchCV(KernelTweedieRegressor(power=power)).fit(X, u * y) for u in (1, 2**20)
    )
    assert small.best_score_ > 0.05
    assert_allclose(large.predict(X), 2**20 * small.predict(X), rtol=1e-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_on_huge_counts_a_weaker_penalty_fits_no_worse(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(100, 2 + seed % 4))
    y = random.poisson(1e9 ** ((X[:, 0] - X[:, 0].min()) / np.ptp(X[:, 0])))
    found = [KernelPoissonRegressor(C, gamma=0.2).fit(X, y).objective_ for C in (1, 1e3, 1e4, 1e5)]
    assert (np.diff(found) < 0).all()


@pytest.mark.parametrize("seed", [39, 59])
def test_a_short_step_right_after_a_long_one_does_not_end_the_fit(seed):
    """On these rows the two kinds of step take turns, far from the optimum."""
    random = np.random.default_rng(seed)
    n, width = random.choice([30, 100]), random.choice([2, 5])
    X = random.normal(size=(n, width))
    position = (X[:, 0] - X[:, 0].min()) / np.ptp(X[:, 0])
    y = random.poisson(1e9**position)
    found = [KernelPoissonRegressor(C, gamma=0.2).fit(X, y).objective_ for C in (1, 1e2, 1e4, 1e6)]
    assert (np.diff(found) < 0).all()
