import os
import threading

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import Network, blobs, data_for, output, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr

from slt_estimators import (
    CertifiedThresholdClassifier,
    EpsilonSVR,
    KernelSVC,
    SRMSearchCV,
    kernels,
    search_space,
)


def test_frames_and_feature_names(make):
    X, y = data_for(make, 150)
    frame = pd.DataFrame(X, columns=list("abc")).assign(
        kind=np.array(["u", "v", "w"])[np.arange(150) % 3]
    )
    steps = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    search = SRMSearchCV(make_pipeline(steps, make()), validation_fraction=0.2).fit(frame, y)
    assert search.score(frame, y) > 0.8
    assert_array_equal(search.feature_names_in_, frame.columns)
    with pytest.raises(ValueError, match="feature names"):
        make().fit(frame[["a", "b"]], y).predict(frame[["b", "a"]])


@pytest.mark.parametrize("search", [GridSearchCV, HalvingGridSearchCV, SRMSearchCV])
def test_kernel_parameters_can_be_searched(make, search):
    found = search(make(kernel=kernels.RBFKernel()), {"kernel__gamma": [500, 0.3]}).fit(
        *data_for(make, 150)
    )
    assert found.best_estimator_.kernel_.gamma == 0.3


def test_search_space(make):
    X, y = data_for(make, 150)
    y = y if make is KernelSVC else 1e4 * y
    model = make_pipeline(make())
    space = search_space(model, 1e3 * X, y)
    assert space.keys() == search_space(model).keys() <= model.get_params().keys()
    assert (
        RandomizedSearchCV(model, space, n_iter=12, cv=3, random_state=0)
        .fit(1e3 * X, y)
        .best_score_
        > 0.7
    )
    with pytest.raises(ValueError, match="one kernel machine"):
        search_space(StandardScaler())


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(KernelSVC(), random_state=0),
        ensemble.StackingClassifier([("a", KernelSVC()), ("b", KernelSVC(probability=True))]),
        OneVsRestClassifier(KernelSVC()),
        CalibratedClassifierCV(KernelSVC()),
        SRMSearchCV(None, {"C": [1, 10]}),
        ensemble.BaggingRegressor(EpsilonSVR(), random_state=0),
        ensemble.StackingRegressor([("a", EpsilonSVR()), ("b", Network())]),
        TransformedTargetRegressor(Network(), transformer=StandardScaler()),
        SRMSearchCV(Network()),
    ],
)
def test_inside_meta_estimators(model):
    X, y = blobs(150, 3, distance=4) if sklearn.base.is_classifier(model) else wave(150)
    assert cross_val_score(model, X, y, cv=2).min() > 0.7


def test_permutation_importance():
    X, y = wave(200, 3)
    assert (
        permutation_importance(
            EpsilonSVR().fit(X, y), X, y, random_state=0
        ).importances_mean.argmin()
        == 1
    )


@pytest.mark.parametrize("grouped", [False, True])
def test_metadata_routing(make, grouped):
    X, y = data_for(make, 90)
    params = {"sample_weight": 1.0 + np.arange(90) % 5} | (
        {"groups": np.arange(90) // 6} if grouped else {}
    )
    expected = SRMSearchCV(make_pipeline(StandardScaler(), make()), {}).fit(X, y, **params)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            SRMSearchCV(make(), {}).fit(X, y, **params)
        machine = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        model = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), machine)
        if hasattr(model, "set_score_request"):  # scikit-learn 1.6 asks the pipeline itself
            model.set_score_request(sample_weight=True)
        search = SRMSearchCV(model, {}, n_jobs=2).fit(X, y, **params)
        assert search.best_score_ == pytest.approx(expected.best_score_)
        assert_allclose(output(search, X), output(expected, X))
        weighted = search.score(X, y, sample_weight=params["sample_weight"])
        assert weighted == pytest.approx(
            search.best_estimator_.score(X, y, sample_weight=params["sample_weight"])
        )
        outer = cross_validate(search, X, y, params=params, cv=GroupKFold(2) if grouped else 2)
        assert np.isfinite(outer["test_score"]).all()


def test_notebook_display(make):
    model = make(kernel=2 * kernels.RBFKernel())
    for shown in (model, model.fit(*blobs()), SRMSearchCV(model, {}).fit(*blobs()), SRMSearchCV()):
        assert type(shown).__name__ in estimator_html_repr(shown)


@pytest.mark.parametrize(
    "model",
    [
        SRMSearchCV(KernelSVC(), {"C": [1, 10]}, cv=3),
        SRMSearchCV([KernelSVC(), LogisticRegression()], scoring=["accuracy", "f1"], refit="f1"),
        SRMSearchCV([KernelSVC(probability=True), LogisticRegression()], blend=True),
        CertifiedThresholdClassifier(KernelSVC(), metric="recall", at_least=0.5),
    ],
)
@pytest.mark.slow
def test_routing_changes_nothing_where_there_is_nothing_to_route(model):
    X, y = blobs(200)
    expected = clone(model).fit(X, y).score(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        assert clone(model).fit(X, y).score(X, y) == expected


def test_the_learned_kernels_parameters_reach_its_name(make):
    assert make(kernel="learned").set_params(kernel__n_steps=3).kernel.n_steps == 3
    assert make().set_params(kernel="learned", kernel__batch_size=50).kernel.batch_size == 50


def test_swapped_polars_columns_are_put_back_in_order():
    X, y = wave(60, 2)
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    model = Network().fit(frame, y)
    assert_array_equal(model.feature_names_in_, ["a", "b"])
    assert_array_equal(model.predict(frame.select("b", "a")), model.predict(frame))


@pytest.mark.parametrize("config, place", [({}, 2), ({"prefer": "threads"}, 1)])
def test_joblibs_configuration_is_followed(config, place):
    def where(model, X, y, process=os.getpid(), thread=threading.get_ident()):  # noqa: B008
        return 2 if os.getpid() != process else int(threading.get_ident() != thread)

    with joblib.parallel_config(n_jobs=2, **config):
        other, ours = (
            SRMSearchCV(each, {}, cv=2, scoring=where, refit=False).fit(*wave())
            for each in (DummyRegressor(), Network())
        )
    assert (other.best_score_, ours.best_score_) == (place, 1)
