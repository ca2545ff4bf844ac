import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import Network, blobs, wave
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import EpsilonSVR, KernelSVC, RegularizationNetworkClassifier, SRMSearchCV
from slt_estimators.kernels import LearnedKernel
from slt_estimators.plot import (
    ContributionDisplay,
    FeatureImportanceDisplay,
    IntervalDisplay,
    MarginDisplay,
    StructuralRiskDisplay,
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_curves_follow_the_structure():
    search = SRMSearchCV(Network(), {"alpha": [10, 1e-3, 0.1]}).fit(*wave())
    ax = pyplot.gca()
    empirical, penalty, total = StructuralRiskDisplay.from_search(search, ax=ax).lines_
    assert_allclose(total.get_ydata(), search.cv_results_["structural_risk"][[1, 2, 0]])
    assert_allclose(total.get_ydata(), empirical.get_ydata() + penalty.get_ydata())
    assert ax.lines[-1].get_xdata()[0] == search.best_params_["alpha"]


def test_heat_map_marks_the_least_risk():
    search = SRMSearchCV(EpsilonSVR(), criterion="span").fit(*wave())
    display = StructuralRiskDisplay.from_search(search)
    column, row = display.ax_.lines[0].get_xydata()[0].astype(int)
    assert display.image_.get_array()[row, column] == pytest.approx(
        search.cv_results_["structural_risk"].min()
    )
    with pytest.raises(ValueError, match="param_names"):
        StructuralRiskDisplay.from_search(search, param_names="degree")


def test_families_are_drawn_in_order():
    grid = [{"m": [DecisionTreeClassifier()], "m__max_depth": [1, 2]}, {"m": [KernelSVC()]}]
    display = StructuralRiskDisplay.from_search(
        SRMSearchCV(Pipeline([("m", KernelSVC())]), grid).fit(*blobs())
    )
    assert display.ax_.get_xticklabels()[2].get_text() == "KernelSVC"


@pytest.mark.parametrize(("k", "d"), [(2, 1), (2, 2), (3, 1), (3, 2)])
def test_support_vectors_are_circled(k, d):
    X, y = blobs(60, k, d)
    frame = pd.DataFrame(X, columns=list("ab")[:d])
    search = SRMSearchCV(
        make_pipeline(StandardScaler(), KernelSVC()), {}, validation_fraction=0.3
    ).fit(frame, y)
    display = MarginDisplay.from_estimator(search, frame, y, grid_resolution=30)
    scaler, machine = search.best_estimator_
    circled = display.ax_.collections[-1].get_offsets()[:, :d]
    assert_allclose(circled, scaler.inverse_transform(machine.support_vectors_))


def test_tube_is_in_the_targets_units():
    X, y = wave(d=1)
    model = TransformedTargetRegressor(EpsilonSVR(epsilon=0.2), transformer=StandardScaler()).fit(
        X, 50 * y
    )
    display = MarginDisplay.from_estimator(model, X, 50 * y)
    assert_allclose(np.diff(display.response), 0.2 * np.std(50 * y))
    assert_array_equal(display.support, model.regressor_.support_)
    with pytest.raises(ValueError, match="at most 1 distinct column"):
        MarginDisplay.from_estimator(EpsilonSVR().fit(*wave()), *wave(), features=[0, 1])


def texts(display):
    display.figure_.canvas.draw()  # text that is read as mathematics fails here
    return [each.get_text() for each in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize("make", [EpsilonSVR, Network])
def test_an_automatic_heat_map_is_whole_even_and_readable(make):
    search = SRMSearchCV(make()).fit(*wave())
    display = StructuralRiskDisplay.from_search(search, ax=pyplot.subplots(figsize=(4, 3))[1])
    assert np.isfinite(display.image_.get_array().filled(np.nan)).all()
    assert "squared error" in display.image_.colorbar.ax.get_ylabel()
    assert ("epsilon = " in texts(display)[0]) == (make is EpsilonSVR)
    for ticks in (display.ax_.get_xticklabels(), display.ax_.get_yticklabels()):
        steps = np.diff(np.log2([float(tick.get_text()) for tick in ticks]))
        assert_allclose(steps, steps[0], atol=0.02)
        boxes = [tick.get_window_extent() for tick in ticks if not tick.get_rotation()]
        assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_a_slice_of_a_table_holds_the_other_columns_at_typical_values(container):
    X, y = wave(81, 2)
    columns = {"kind": ["u", "v", "v"] * 27, "noise": X[:, 1], "signal": X[:, 0]}
    model = Network(kernel=LearnedKernel(10)).fit(container(columns), y - X[:, 1] / 2)
    display = MarginDisplay.from_estimator(model, container(columns), y, grid_resolution=9)
    assert display.feature_names == ["signal"]
    held = {"kind": ["v"] * 9, "noise": [np.median(X[:, 1])] * 9, "signal": display.axes[0]}
    assert_allclose(display.response[:, 1], model.predict(container(held)))
    with pytest.raises(ValueError, match="'kind' holds no numbers"):
        MarginDisplay.from_estimator(model, container(columns), y, features="kind")


def test_users_text_stays_text():
    X, y = blobs(60, 2, 2)
    frame = pd.DataFrame(X, columns=[r"$\oops{$", "b"])
    labels = np.array(["_low", r"$\bad$"])[y]
    model = RegularizationNetworkClassifier(kernel=LearnedKernel(2)).fit(frame, labels)
    assert texts(MarginDisplay.from_estimator(model, frame, labels)) == [r"\$\bad\$", "_low"]
    FeatureImportanceDisplay.from_estimator(model).figure_.canvas.draw()
    grid = {"strategy": ["prior", "uniform"], "constant": [r"$\oops$", "b"]}
    assert texts(StructuralRiskDisplay.from_search(SRMSearchCV(DummyClassifier(), grid).fit(X, y)))


def test_importances_are_sorted_and_the_rest_share_a_bar():
    X, y = wave(100, 6)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = make_pipeline(StandardScaler(), Network(kernel=LearnedKernel(20))).fit(frame, y)
    display = FeatureImportanceDisplay.from_estimator(model, max_features=2)
    assert [tick.get_text() for tick in display.ax_.get_yticklabels()] == ["a", "f", "4 more"]
    assert display.bars_.datavalues.sum() == pytest.approx(100)
    with pytest.raises(ValueError, match="kernel='learned'"):
        FeatureImportanceDisplay.from_estimator(Network().fit(X, y))


@pytest.mark.parametrize("d", [1, 2])
def test_intervals_show_the_share_that_they_hold(d):
    search = SRMSearchCV(Network(), {"alpha": [0.1]}).fit(*wave(100, d))
    X, y = wave(200, d, seed=1)
    low, high = search.predict_interval(X, 0.8).T
    display = IntervalDisplay.from_search(search, X, y, coverage=0.8)
    assert f"{np.mean((low <= y) & (y <= high)):.1%} inside" in texts(display)
    assert display.as_band == (d == 1)


@pytest.mark.parametrize("k", [2, 3])
def test_on_a_wide_table_each_row_lies_on_the_side_that_is_predicted(k):
    X, y = blobs(90, k, 13)
    model = KernelSVC().fit(X, y)
    is_above = MarginDisplay.from_estimator(model, X, y).decisions > 0
    assert_array_equal(is_above, model.predict(X) == (1 if k == 2 else y))


def test_the_steps_of_one_row_lead_from_the_base_to_its_score():
    X, y = blobs(90, 3, 5)
    frame = pd.DataFrame(X, columns=[r"$\oops{$", *"bcde"])
    model = RegularizationNetworkClassifier().fit(frame, y)
    display = ContributionDisplay.from_estimator(model, frame[4:5], max_features=4)
    display.figure_.canvas.draw()
    last = display.bars_[-1]
    assert last.get_x() + last.get_width() == pytest.approx(model.decision_function(frame)[4].max())
    assert f"score for {model.predict(frame)[4]}" in display.ax_.get_xlabel()
