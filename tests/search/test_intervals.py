import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Network, blobs, gaussian
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer

from slt_estimators import EpsilonSVR, KernelQuantileRegressor, SRMSearchCV


def fan(n, seed=0):
    """The noise grows fivefold along the second column, on which the mean does not depend."""
    random = np.random.default_rng(seed)
    X = random.uniform(0, 4, (n, 2))
    return X, np.sin(X[:, 0]) + (0.1 + 0.1 * X[:, 1]) * random.normal(size=n)


def holds(search, X, y, coverage=0.9):
    ends = search.predict_interval(X, coverage)
    return (ends[..., 0] <= y) & (y <= ends[..., 1])


@pytest.mark.parametrize(
    "search",
    [
        SRMSearchCV(Network()),
        SRMSearchCV(EpsilonSVR(), {"C": [1, 4]}),
        SRMSearchCV(KernelQuantileRegressor(), {"C": [1]}),
        SRMSearchCV(Network(), {"alpha": [0.1]}, criterion="gcv"),
        SRMSearchCV(Network(), {"alpha": [0.1]}, validation_fraction=0.5),
        SRMSearchCV(KNeighborsRegressor(), {"n_neighbors": [1]}),
    ],
    ids=["loo", "span", "quantile", "gcv", "held out", "interpolating"],
)
def test_they_cover_and_widen_with_the_noise(search):
    T, t = fan(4000, 1)
    n_rows = 3000 if search.validation_fraction else 700  # any draw is then within 4 errors
    inside = holds(search.fit(*fan(n_rows)), T, t)
    assert inside.mean() == pytest.approx(0.9, abs=0.04)
    assert min(inside[T[:, 1] < 1].mean(), inside[T[:, 1] > 3].mean()) > 0.82
    assert search.interval_is_certified_ == (search.validation_fraction is not None)


def test_with_nine_held_out_rows_the_mean_coverage_is_the_theorems():
    """80% takes the eighth of nine scores. The seventh or the ninth would give 70% or 90%."""
    T, t = fan(400, 1000)
    search = SRMSearchCV(DummyRegressor(), {}, validation_fraction=0.3, cv=2)
    found = [holds(search.fit(*fan(30, seed)), T, t, 0.8).mean() for seed in range(60)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.045)  # three standard errors


def test_too_few_rows_give_infinite_ends():
    X, y = fan(30)
    search = SRMSearchCV(Network(), {}, validation_fraction=0.3).fit(X, y)
    assert np.isfinite(search.predict_interval(X, 0.9)).all()
    with pytest.warns(UserWarning, match="at least 19 rows"):
        assert search.predict_interval(X[:1], 0.95).tolist() == [[-np.inf, np.inf]]
    with pytest.raises(ValueError, match="coverage"):
        search.predict_interval(X, 90)


@pytest.mark.parametrize(
    ("options", "params"),
    [
        ({"criterion": "holdout"}, {}),
        ({"cv": TimeSeriesSplit(3)}, {}),
        ({}, {"groups": np.arange(200) // 20}),
        ({}, {"sample_weight": 1 + np.arange(200) % 2}),
    ],
)
def test_the_coverage_is_an_estimate_where_a_premise_fails(options, params):
    search = SRMSearchCV(Network(), {"alpha": [0.1, 1]}, validation_fraction=0.4, **options)
    assert holds(search.fit(*fan(200), **params), *fan(1000, 1)).mean() > 0.75
    assert not search.interval_is_certified_


@pytest.mark.parametrize(
    "transform",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": np.sqrt, "inverse_func": np.square},
        {"func": np.reciprocal, "inverse_func": np.reciprocal},
        {"transformer": PowerTransformer("box-cox")},
    ],
    ids=["log", "root", "falling", "box-cox"],
)
def test_both_ends_are_mapped_back(transform):
    (X, y), (T, t) = fan(600), fan(3000, 1)
    model = TransformedTargetRegressor(make_pipeline(Network()), **transform)
    search = SRMSearchCV(model, {}).fit(X, np.exp(y))
    assert holds(search, T, np.exp(t)).mean() == pytest.approx(0.9, abs=0.04)


def test_an_end_stops_at_the_edge_of_the_transformers_range():
    X, y = fan(600)
    model = TransformedTargetRegressor(Network(), func=np.sqrt, inverse_func=np.square)
    search = SRMSearchCV(model, {}).fit(X, y**2)
    assert holds(search, X, y**2, 0.95).mean() > 0.93
    assert 0 <= search.predict_interval(X, 0.95).min() < 1e-9


def test_several_targets_are_covered_each_in_its_own_units():
    (X, y), (T, t) = fan(500), fan(2000, 1)
    search = SRMSearchCV(Network(), {}).fit(X, np.c_[y, 1000 * y])
    ends = search.predict_interval(T)
    assert ends.shape == (2000, 2, 2)
    assert_allclose(ends[:, 1], 1000 * ends[:, 0], atol=1)
    assert holds(search, T, np.c_[t, 1000 * t]).mean() == pytest.approx(0.9, abs=0.04)


def test_a_word_can_set_the_width():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shift": random.choice(["day", "night"], 600), "x": random.random(600)})
    y = frame["x"] + np.where(frame["shift"] == "day", 0.1, 1) * random.normal(size=600)
    steps = make_column_transformer((OneHotEncoder(), ["shift"]), remainder="passthrough")
    widths = np.diff(
        SRMSearchCV(make_pipeline(steps, Ridge()), {}).fit(frame, y).predict_interval(frame)
    )
    assert widths[frame["shift"] == "night"].mean() > 5 * widths[frame["shift"] == "day"].mean()


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (Network(), lambda A, X: sp.csr_array(A)),
        (Network(kernel="precomputed"), gaussian),
        (make_pipeline(CountVectorizer(), Ridge()), lambda A, X: [f"w{a:.0f}" for a in A[:, 0]]),
    ],
    ids=["sparse", "precomputed", "texts"],
)
def test_rows_that_are_no_table(model, form):
    (X, y), (T, t) = fan(600), fan(2000, 1)
    search = SRMSearchCV(model, {}, validation_fraction=0.5).fit(form(X, X), y)
    assert holds(search, form(T, X), t).mean() == pytest.approx(0.9, abs=0.05)


def test_a_constant_target_has_intervals_of_no_width():
    X, _ = fan(50)
    assert_allclose(SRMSearchCV(Network(), {}).fit(X, np.full(50, 3)).predict_interval(X), 3)


def test_only_a_refitted_regressor_has_the_method():
    assert not hasattr(SRMSearchCV().fit(*blobs()), "predict_interval")
    assert not hasattr(SRMSearchCV(Network(), refit=False), "predict_interval")


def test_columns_are_read_by_name_wherever_the_pipeline_does():
    X, y = fan(300)
    X = pd.DataFrame(X, columns=["a", "b"])
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), Network())
    search = SRMSearchCV(model, validation_fraction=0.3).fit(X, y)
    assert_allclose(search.predict_interval(X[["b", "a"]]), search.predict_interval(X))


def test_tied_counts_behind_a_transform_are_covered_by_whole_ends():
    random = np.random.default_rng(0)
    X = random.uniform(0, 2, (40_000, 2))
    y = np.exp(X[:, 0]) * random.lognormal(0, 0.9, 40_000)
    search = SRMSearchCV(Network(), {"alpha": [1]}, validation_fraction=0.85)
    low, high = search.fit(X[:10_000], y[:10_000]).predict_interval(X[10_000:]).T
    assert low.min() >= 0
    assert_allclose([np.mean(y[10_000:] < low), np.mean(y[10_000:] > high)], 0.05, atol=0.025)


def test_copies_with_their_own_ids_are_held_out_together():
    X, y = fan(150)
    X = np.c_[X.repeat(2, axis=0), np.arange(300)]
    search = SRMSearchCV(Network(), {"alpha": [1]}, validation_fraction=0.3).fit(X, y.repeat(2))
    assert (np.unique(search.validation_indices_ // 2, return_counts=True)[1] == 2).all()
    assert search.interval_is_certified_
    assert search.risk_bound_.unit == "distinct row"


@pytest.mark.parametrize("alpha", [2, 1000])
def test_left_out_predictions_do_not_betray_their_own_targets(alpha):
    """They are nearly linear in X, less a little of each row's y."""
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 4))
    y = random.lognormal(0.2 * X[:, 0])
    search = SRMSearchCV(Network(gamma=0.002), {"alpha": [alpha]}).fit(X[:400], y[:400])
    assert holds(search, X[400:], y[400:]).mean() > 0.865
