"""The machines' reader, as a transformer."""

import numpy as np
import pandas as pd
import pytest
from helpers import Network
from numpy.testing import assert_array_equal
from sklearn.utils import estimator_checks

from slt_estimators import TableTransformer
from slt_estimators.kernels import LearnedKernel


def table(n=200):
    random = np.random.default_rng(0)
    levels = ["low", "mid", "high"]
    return pd.DataFrame(
        {
            "price": [None, *(f"${each:.2f}" for each in random.random(n - 1))],
            "colour": random.choice(["red", "blue", None], n),
            "shop": [f"s{each}" for each in random.integers(60, size=n)],
            "grade": pd.Categorical(random.choice(levels, n), levels, ordered=True),
            "day": pd.Timestamp("2020") + pd.to_timedelta(random.integers(900, size=n), "D"),
            "one": 1,
        }
    )


@estimator_checks.parametrize_with_checks([TableTransformer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_the_checks_of_names_and_outputs(check):
    check("TableTransformer", TableTransformer())


def test_it_gives_the_features_that_a_learned_kernel_reads_under_their_names():
    X = table()
    y = np.random.default_rng(1).normal(size=len(X))
    features = TableTransformer().set_output(transform="pandas").fit_transform(X, y)
    assert_array_equal(
        features, Network(kernel=LearnedKernel(0)).fit(X, y).kernel_.encoder.transform(X)
    )
    assert features.columns.is_unique
    assert_array_equal(features["colour=red"], X["colour"] == "red")
    assert_array_equal(features["colour__missing"], X["colour"].isna())
    assert_array_equal(features["price__missing"], X["price"].isna())
    assert features["grade__level"].corr(X["grade"].cat.codes) == pytest.approx(1)
    assert features["shop__code"].nunique() == X["shop"].nunique()


def test_columns_are_found_by_name_and_a_counter_of_sorted_labels_is_ignored():
    X = table().assign(line=np.arange(200))
    with pytest.warns(UserWarning, match="'line' counts rows"):
        reader = TableTransformer().fit(X, ["no"] * 120 + ["yes"] * 80)
    assert reader.column_kinds_["line"] == "ignored"
    assert_array_equal(reader.transform(X.iloc[:, ::-1].to_dict("records")), reader.transform(X))
