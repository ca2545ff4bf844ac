"""No learned model does worse than a constant, and a forecast keeps only a trend that is there."""

import numpy as np
import pandas as pd
import pytest
from helpers import Network, onnx_session
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss, mean_squared_error, mean_tweedie_deviance

from slt_estimators import (
    EpsilonSVR,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelTweedieRegressor,
)
from slt_estimators._machines import penalised
from slt_estimators.kernels import LearnedKernel

QUICK = LearnedKernel(30, 300)


@pytest.mark.parametrize("machine", [Network, EpsilonSVR, KernelQuantileRegressor])
def test_few_rows_of_pure_noise_give_about_the_best_constant(machine):
    is_median = machine is KernelQuantileRegressor
    loss, best = (mean_pinball_loss, np.median) if is_median else (mean_squared_error, np.mean)
    ratios = []
    for random in map(np.random.default_rng, range(6)):
        X, y = random.normal(size=(2040, 8)), random.normal(size=2040)
        predictions = machine(kernel=QUICK).fit(X[:40], y[:40]).predict(X[40:])
        ratios.append(loss(y[40:], predictions) / loss(y[40:], np.full(2000, best(y[:40]))))
    assert np.mean(ratios) < 1.08


@pytest.mark.parametrize("seed", range(4))
def test_the_floor_leaves_a_clear_signal_alone(seed, monkeypatch):
    random = np.random.default_rng(seed)
    X = random.normal(size=(50, 6))
    y = X[:, 0] + 0.5 * X[:, 1] + 0.1 * random.standard_t(3, 50)
    with_floor = Network(kernel=QUICK).fit(X, y).predict(X)
    monkeypatch.setattr(penalised, "leaves_doubt", lambda *data: False)
    assert_allclose(with_floor, Network(kernel=QUICK).fit(X, y).predict(X))


@pytest.mark.parametrize("seed", range(4))
def test_a_few_large_claims_do_no_worse_than_their_mean(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(2200, 6))
    y = random.lognormal(7, 1.5, 200) * (np.arange(200) < 3 + 4 * seed)
    predictions = KernelTweedieRegressor(kernel="learned").fit(X[:200], y).predict(X[200:])
    assert mean_tweedie_deviance(np.ones(2000), predictions / y.mean(), power=1.5) < 0.3


@pytest.mark.slow
def test_rows_with_a_tiny_exposure_do_no_harm():
    model, errors = KernelPoissonRegressor(kernel="learned"), []
    for random in map(np.random.default_rng, range(5)):
        X = random.uniform(-1, 1, (1400, 3))
        rate = 0.5 * np.exp(X[:, 0])
        years = np.r_[random.uniform(1, 9, 200), random.uniform(0.001, 0.02, 200)]
        y = random.poisson(rate[:400] * years) / years
        fits = (model.fit(X[:n], y[:n], years[:n]).predict(X[400:]) for n in (200, 400))
        errors.append([mean_squared_error(rate[400:], each) for each in fits])
    without, with_them = np.mean(errors, axis=0)
    assert with_them < 1.5 * without < 0.3 * rate.var()


DAY = np.arange(900)
DATES = pd.DataFrame({"date": pd.date_range("2021", periods=900)})
WEEKLY = 10 * np.sin(2 * np.pi * DAY / 7)
NOISE = np.random.default_rng(0).normal(0, 3, 900)


@pytest.mark.parametrize("machine", [Network, EpsilonSVR])
@pytest.mark.parametrize("yearly", [0, 30])
def test_a_forecast_keeps_a_steady_trend(machine, yearly):
    truth = 100 - 0.2 * DAY + WEEKLY + yearly * np.sin(2 * np.pi * DAY / 365.25)
    model = machine(kernel=LearnedKernel(batch_size=300)).fit(DATES[:600], (truth + NOISE)[:600])
    assert mean_squared_error(truth[600:], model.predict(DATES[600:])) < 3**2


@pytest.mark.parametrize(("first", "n"), [(135, 100), (90, 180), (270, 180)])
def test_part_of_a_season_is_no_trend(first, n):
    y = 30 * np.sin(2 * np.pi * (DAY + first) / 365.25) + WEEKLY + NOISE
    assert (
        abs(Network(kernel=QUICK).fit(DATES[:n], y[:n]).predict(DATES)).max() < 80
    )  # a line would pass 200


def test_contributions_and_export_cover_the_trend():
    X = DATES.assign(x=NOISE[::-1])
    model = Network(kernel=QUICK).fit(X[:420], (0.2 * DAY + X["x"] + NOISE)[:420])
    later = X[800::20]
    shares = model.contributions(later)
    assert_allclose(shares.sum(axis=1), model.predict(later))
    assert_allclose(shares[:, 0], 0.2 * (DAY[800::20] - 210), rtol=0.05)
    seconds = (later["date"] - pd.Timestamp(0)).dt.total_seconds()
    inputs = later.assign(date=seconds)
    session = onnx_session(model, inputs)
    (found,) = session.run(None, {name: inputs[[name]].to_numpy() for name in inputs})
    assert_allclose(found.ravel(), model.predict(later), rtol=1e-5)
