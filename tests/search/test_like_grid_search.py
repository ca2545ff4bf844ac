"""Differential tests: with the same folds, the search gives what ``GridSearchCV`` gives."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn
from helpers import Fussy, Network, blobs, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import KernelSVC, SRMSearchCV

X, y = blobs(90, distance=0.8)
GRID = {"C": [0.3, 3, 30]}
SVC = KernelSVC(tol=1e-9)
FITTED = ("best_index_", "best_score_", "best_params_", "n_splits_", "multimetric_", "scorer_")


def compare(estimator, grid, data=(X, y), params=None, **options):
    ours, theirs = (
        search(estimator, grid, **{"cv": 3, **options}).fit(*data, **params or {})
        for search in (SRMSearchCV, GridSearchCV)
    )
    for name, expected in theirs.cv_results_.items():
        found = ours.cv_results_[name]
        assert getattr(found, "dtype", None) == getattr(expected, "dtype", None)
        if name.startswith("param"):
            assert list(map(str, found)) == list(map(str, expected))
        elif "time" not in name:
            assert_allclose(found, expected, atol=1e-6, err_msg=name)
    for name in (*FITTED, "best_estimator_", "feature_names_in_", "predict", "inverse_transform"):
        assert hasattr(ours, name) == hasattr(theirs, name), name
    for name in FITTED[:-1]:
        assert getattr(ours, name, None) == pytest.approx(getattr(theirs, name, None), abs=1e-6)
    assert isinstance(ours.scorer_, dict) == isinstance(theirs.scorer_, dict)
    if isinstance(ours.refit, str) or ours.refit is True:
        assert ours.score(*data) == pytest.approx(theirs.score(*data), abs=1e-6)
    return ours


def two_scores(model, X, y):
    return {"a": model.score(X, y), "b": f1_score(y, model.predict(X))}


@pytest.mark.parametrize(
    "options",
    [
        {"return_train_score": True},
        {"refit": False},
        {"refit": lambda results: int(results["mean_test_score"].argmin())},
        {"scoring": ["f1", "roc_auc"], "refit": "roc_auc", "return_train_score": True},
        {"scoring": {"x": "accuracy", "y": make_scorer(f1_score)}, "refit": False},
        {"scoring": ("recall",), "refit": lambda results: 1},
        {"scoring": two_scores, "refit": "b"},
        {"scoring": make_scorer(roc_auc_score, response_method=("decision_function", "predict"))},
        {"cv": ShuffleSplit(1, random_state=0), "pre_dispatch": 1},
        {"cv": [(list(range(60)), list(range(60, 90)))] * 2},
    ],
)
def test_options(options):
    compare(SVC, GRID, **options)


@pytest.mark.parametrize("model", [Network(), Ridge()])
def test_regressors_with_several_targets(model):
    X, y = wave()
    compare(model, {"alpha": [0.1, 1]}, (X, np.c_[y, 100 * y**2]), return_train_score=True)


def test_columns_of_every_kind_of_parameter():
    grid = [
        {"max_depth": [1, None], "criterion": ["gini"]},
        {"class_weight": [{0: 2}], "max_leaf_nodes": [3]},
    ]
    compare(DecisionTreeClassifier(random_state=0), grid)
    compare(PCA(), {"n_components": [1, 2], "whiten": [True, False]}, (X,))


def first_items(rows):
    return np.array([row[0] for row in rows])


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SVC, (pd.DataFrame(X, columns=list("abc")), pd.Series(y))),
        (make_pipeline(FunctionTransformer(first_items), SVC), ([[list(x), {}] for x in X], y)),
        (OneVsRestClassifier(SVC), (X, sp.csr_matrix(np.c_[y, X[:, 0] > 0]))),
    ],
)
def test_containers(model, data):
    name = next(name for name in model.get_params() if name.endswith("C"))
    compare(model, {name: [0.3, 3]}, data)
    assert SRMSearchCV(model, {name: [1]}, validation_fraction=0.3).fit(*data).risk_bound_.certified


def test_a_pyarrow_table():
    table = pa.table(dict(zip("abc", X.T, strict=True)))
    search = SRMSearchCV(SVC, GRID, cv=3, validation_fraction=0.2)
    assert_array_equal(search.fit(table, y).predict(table), search.fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"scoring": ["f1", "recall"]}, ValueError, "parameter refit must be set"),
        ({"scoring": two_scores, "refit": "c"}, ValueError, "parameter refit must be set"),
        ({"refit": lambda _: 0.5}, TypeError, "not an integer"),
        ({"refit": lambda _: 3}, IndexError, "out of range"),
        ({"scoring": lambda *_: "good"}, ValueError, "must return a number"),
    ],
)
@pytest.mark.parametrize("search", [SRMSearchCV, GridSearchCV])
def test_errors(search, options, error, words):
    with pytest.raises(error, match=words):
        search(SVC, GRID, cv=2, **options).fit(X, y)


def test_several_metrics_by_leave_one_out():
    both = SRMSearchCV(SVC, GRID, scoring=["accuracy", "f1"], refit="f1").fit(X, y)
    alone = SRMSearchCV(SVC, GRID, scoring="f1").fit(X, y)
    assert (both.criterion_, both.n_splits_, both.best_index_) == ("span", 1, alone.best_index_)
    assert_array_equal(both.cv_results_["mean_test_f1"], alone.cv_results_["mean_test_score"])


def test_a_scorer_that_prefers_decision_values_gets_them():
    scorer = make_scorer(roc_auc_score, response_method=("decision_function", "predict"))
    assert SRMSearchCV(SVC, GRID, scoring=scorer).fit(X, y).criterion_ == "cv"


def test_a_scorer_that_takes_no_weights_or_fails():
    scoring = {"plain": make_scorer(lambda a, b: np.mean(a == b)), "weighted": "accuracy"}
    search = SRMSearchCV(SVC, GRID, scoring=scoring, refit=False, cv=2)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        results = search.fit(X, y, sample_weight=1 + y).cv_results_
    assert (results["mean_test_plain"] != results["mean_test_weighted"]).all()
    scoring["plain"] = lambda *_: 1 / 0
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*ZeroDivisionError|non-finite|NaN"):
        results = search.fit(X, y).cv_results_
    assert np.isnan(results["mean_test_plain"]).all()
    assert results["mean_test_weighted"].min() > 0.5


class ByDay(KFold):
    __metadata_request__split = {"day": True}  # noqa: RUF012

    def split(self, X, y=None, groups=None, day=None):
        yield np.flatnonzero(day < 60), np.flatnonzero(day >= 60)

    def get_n_splits(self, X=None, y=None, groups=None, day=None):
        return 1


def test_metadata_reaches_the_splitter_and_each_scorer():
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {
            "a": make_scorer(f1_score).set_score_request(sample_weight="w"),
            "b": make_scorer(f1_score).set_score_request(sample_weight=False),
        }
        params = {"day": np.arange(90)[::-1], "w": 1 + np.arange(90) % 4}
        compare(SVC, GRID, params=params, cv=ByDay(), scoring=scoring, refit="a")


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:One or more")
@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing", "loky"])
def test_every_backend(backend):
    with joblib.parallel_config(backend=backend):
        compare(SVC, GRID, n_jobs=2)


@pytest.mark.filterwarnings("ignore:One or more")
def test_warnings_filters_and_tracebacks_cross_to_and_from_processes():
    search = SRMSearchCV(Fussy(), {"mood": ["calm", "cross"]}, cv=2, n_jobs=2, refit=False)
    with pytest.warns((DeprecationWarning, FitFailedWarning, UserWarning)) as seen:
        search.fit(X, y)
    text = " ".join(str(each.message) for each in seen)
    assert "a word from the worker" in text
    assert 'raise KeyError("cross")' in text
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "a word from")
        with pytest.raises(DeprecationWarning):
            search.set_params(param_grid={}, error_score="raise").fit(X, y)


def test_inside_nested_parallel_calls():
    model = OneVsRestClassifier(SRMSearchCV(SVC, GRID, n_jobs=2), n_jobs=2)
    with joblib.parallel_config(backend="threading"):
        scores = cross_val_score(
            model, *blobs(90, 3, distance=4), cv=2, n_jobs=2, error_score="raise"
        )
    assert scores.min() > 0.8


@pytest.mark.parametrize("names", [(0, 1), ("yes", "no"), (True, False)])
def test_roc_auc_with_tied_decisions(names):
    random = np.random.default_rng(0)
    rows = random.integers(3, size=(90, 2)).astype(float)
    labels = np.where(rows[:, 0] + random.normal(size=90) > 1.5, *names)
    options = {"cv": 3, "scoring": "roc_auc", "return_train_score": True}
    ours, theirs = (
        search(RidgeClassifier(), {"alpha": [1, 100]}, **options).fit(rows, labels).cv_results_
        for search in (SRMSearchCV, GridSearchCV)
    )
    for column in ("mean_test_score", "mean_train_score"):
        assert_allclose(ours[column], theirs[column])
