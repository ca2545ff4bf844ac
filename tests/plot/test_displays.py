import numpy as np
import pandas as pd
import pytest
from helpers import Network, blobs, wave
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV
from slt_estimators.plot import MarginDisplay, StructuralRiskDisplay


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
    with pytest.raises(ValueError, match="at most 1 feature"):
        MarginDisplay.from_estimator(EpsilonSVR().fit(*wave()), *wave())
