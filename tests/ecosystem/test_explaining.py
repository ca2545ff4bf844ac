"""Tools that explain or track a model, on machines and searches that were fitted to DataFrames."""

import numpy as np
import pandas as pd
import pytest
from helpers import Network
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.inspection import PartialDependenceDisplay, permutation_importance

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV
from slt_estimators.kernels import LearnedKernel


@pytest.fixture(scope="module", params=["machine", "search", "classifier", "raw table"])
def fitted(request):
    """A model, its rows and its targets. Only the column "signal" matters."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 2)), columns=["noise", "signal"])
    y = 2 * X["signal"].to_numpy()
    model = {
        "machine": EpsilonSVR(C=10),
        "search": SRMSearchCV(Network(), {"alpha": [0.1, 1]}),
        "classifier": SRMSearchCV(KernelSVC(probability=True), {"C": [1]}),
        "raw table": SRMSearchCV(Network(kernel=LearnedKernel(10)), {"alpha": [1]}),
    }[request.param]
    if request.param == "classifier":
        y = (y > 0).astype(int)
    if request.param == "raw table":
        X = X.assign(noise=random.choice(["u", "v"], 80))
    return model.fit(X, y), X, y


def test_permutation_importance(fitted):
    noise, signal = permutation_importance(*fitted, n_repeats=2, random_state=0).importances_mean
    assert signal > 10 * abs(noise)


def test_partial_dependence(fitted):
    model, X, _ = fitted
    display = PartialDependenceDisplay.from_estimator(model, X, ["signal"], grid_resolution=4)
    assert (np.diff(display.pd_results[0].average) > 0).all()
    pyplot.close("all")


@pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names", "ignore::PendingDeprecationWarning"
)
def test_shap(fitted):
    shap = pytest.importorskip("shap")
    model, X, _ = fitted
    explainer = shap.KernelExplainer(model.predict, X[:10])
    values = explainer.shap_values(X[10:16], silent=True)
    assert_allclose(
        explainer.expected_value + values.sum(axis=1), model.predict(X[10:16]), atol=1e-9
    )
    assert abs(values[:, 1]).sum() > 4 * abs(values[:, 0]).sum()
    assert list(model.feature_names_in_) == list(X)


def test_mlflow(fitted, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    mlflow = pytest.importorskip("mlflow")
    model, X, _ = fitted
    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    with mlflow.start_run(experiment_id=mlflow.create_experiment("kernels")):
        mlflow.log_params(model.get_params())
        logged = mlflow.sklearn.log_model(
            model, name="model", serialization_format="pickle", pip_requirements=[]
        )
    assert_allclose(mlflow.pyfunc.load_model(logged.model_uri).predict(X), model.predict(X))
    assert type(mlflow.sklearn.load_model(logged.model_uri)) is type(model)
