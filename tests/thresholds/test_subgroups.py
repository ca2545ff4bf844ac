"""Promises, intervals and sets that hold within each subgroup."""

import numpy as np
import pandas as pd
import pytest
from helpers import Network
from numpy.testing import assert_array_equal
from scipy.stats import binom, norm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from slt_estimators import CertifiedThresholdClassifier as Certified
from slt_estimators import SRMSearchCV, TableTransformer
from slt_estimators._thresholds.promises import PROMISES, Promise, Scored


def people(n, seed=0):
    """A quarter live in the east, where the noise is larger."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"region": random.choice(["west", "east"], n, p=[0.75, 0.25])})
    X["x"] = random.normal(size=n)
    return X, X["x"] + np.where(X["region"] == "east", 2.0, 0.4) * random.normal(size=n)


def blind(model):
    return make_pipeline(TableTransformer(column_kinds={"region": "ignored"}), model)


@pytest.mark.parametrize("metric", ["recall", "specificity", "precision"])
def test_all_the_promises_together_fail_no_more_often_than_one(metric):
    promise = Promise(PROMISES[metric], 0.8, 0.8, subgroups=range(3))
    random, gaps, worst = np.random.default_rng(0), np.array([2.0, 2.1, 3.0]), []
    for _ in range(200):
        subgroup, is_good = random.integers(3, size=1800), random.random(1800) < 0.5
        rows = Scored(
            random.normal(size=1800) + gaps[subgroup] * (is_good - 0.5), is_good, subgroup
        )
        if proved := promise.certify(rows, random.random(1800) < 0.25):
            caught, alarms = norm.sf(proved[0], gaps / 2), norm.sf(proved[0], -gaps / 2)
            true = dict(recall=caught, specificity=1 - alarms, precision=caught / (caught + alarms))
            worst.append((true[metric].min(), proved[1]))
    values, setters = np.transpose(worst)
    assert len(values) > 180
    assert np.sum(values < 0.8) <= binom.ppf(0.99, 200, 0.2)
    assert np.median(values) < 0.87
    assert np.mean(setters == 2) < 0.1


def test_the_statement_names_the_column_and_the_subgroup_that_set_the_threshold():
    X, y = people(4000)
    model = Certified(blind(LogisticRegression()), at_least=0.8, subgroups="region").fit(X, y > 0)
    assert model.certified_
    assert "every subgroup of 'region'" in str(model)
    assert "region='east' set the threshold" in str(model)
    assert_array_equal(model.predict(X.assign(region="moon")), model.predict(X))


def test_a_small_subgroup_is_named_and_the_others_set_the_threshold():
    X, y = people(3000)
    X.loc[:9, "region"] = [None, "NA", " "] * 3 + [None]
    model = Certified(blind(LogisticRegression()), at_least=0.8, subgroups=0)
    with pytest.warns(
        UserWarning, match=r"at least 14 positive rows.* region=missing has \d\. The"
    ):
        model.fit(X, y > 0)
    assert not model.certified_
    held = X.index.isin(model.validation_indices_) & (y > 0) & (X["region"] == "east")
    assert model.predict(X[held]).mean() > 0.8


@pytest.mark.parametrize("fraction", [0.5, None])
def test_intervals_and_sets_cover_each_subgroup(fraction):
    X, y = people(8000)
    T, t = people(20_000, seed=1)
    options = {"validation_fraction": fraction, "subgroups": "region"}
    search = SRMSearchCV(blind(Ridge()), {}, **options).fit(X, y)
    low, high = search.predict_interval(T).T
    sets = SRMSearchCV(blind(LogisticRegression()), {}, **options).fit(X, y > 0)
    assert search.interval_is_certified_ == sets.set_is_certified_ == bool(fraction)
    hits = T.assign(x=(low <= t) & (t <= high), set=sets.predict_set(T)[T.index, (t > 0) * 1])
    assert (abs(hits.groupby("region").mean() - 0.9) < 0.06).all(axis=None)
    respelt = T[["x", "region"]][:9].assign(region=" " + T["region"].str.upper())
    assert_array_equal(search.predict_interval(respelt), search.predict_interval(T[:9]))


def test_a_new_or_small_subgroup_gets_no_false_interval_or_set():
    X, y = people(600)
    X.loc[:4, "region"] = "island"
    T = X[:3].assign(region=["moon", "island", "west"])
    options = {"validation_fraction": 0.4, "subgroups": ["region"]}
    with pytest.warns(UserWarning, match=r"at least 9 .* region='island' has \d"):
        search = SRMSearchCV(blind(Ridge()), {}, **options).fit(X, y)
        sets = SRMSearchCV(blind(LogisticRegression()), {}, **options).fit(X, y > 0)
    assert not (search.interval_is_certified_ or sets.set_is_certified_)
    with pytest.warns(UserWarning, match="island.*moon"):
        assert np.isinf(search.predict_interval(T)).all(axis=1).tolist() == [True, True, False]
    with pytest.warns(UserWarning, match="island.*moon"):
        assert sets.predict_set(T)[:2].all()


@pytest.mark.parametrize("as_groups", [False, True])
def test_each_subgroup_counts_its_groups_or_distinct_rows(as_groups):
    X, y = people(300)
    X.loc[:7, "region"] = "island"
    copies = X.index.repeat(10)
    search = SRMSearchCV(blind(Ridge()), {}, validation_fraction=0.5, subgroups="region")
    with pytest.warns(UserWarning, match=r"but region='island' has [0-8]\."):
        search.fit(X.loc[copies], y[copies], **({"groups": copies} if as_groups else {}))


def test_several_columns_make_a_subgroup_of_each_combination():
    X = np.random.default_rng(0).integers(2, size=(400, 3)).astype(float)
    X[:, 2] = np.linspace(0, 1, 400)[np.random.default_rng(1).permutation(400)]
    X[X[:, 0] == 1, 1] = 0
    search = SRMSearchCV(Network(), {}, validation_fraction=0.5, subgroups=[0, 1]).fit(X, X[:, 2])
    assert search.interval_is_certified_
    with pytest.warns(UserWarning, match="0='1' and 1='1'"):
        assert np.isinf(search.predict_interval([[1, 1, 0.5]])).all()


@pytest.mark.parametrize("subgroups", ["town", 5, [], 1.5])
def test_a_column_that_is_not_there_is_refused(subgroups):
    X, y = people(50)
    with pytest.raises(ValueError, match="subgroups"):
        Certified(blind(LogisticRegression()), subgroups=subgroups).fit(X, y > 0)
