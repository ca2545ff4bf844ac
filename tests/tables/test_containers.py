"""Whatever holds a table, its columns are found by name, in a machine and in a search."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import Network
from numpy.testing import assert_allclose

from slt_estimators import CertifiedThresholdClassifier, KernelSVC, SRMSearchCV
from slt_estimators.kernels import LearnedKernel

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": RANDOM.normal(size=90),
        "shop": RANDOM.choice(["north", "south"], 90),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.integers(400, size=90), "D"),
    }
)
y = (X["size"] + (X["shop"] == "north")).to_numpy() + RANDOM.normal(0, 0.1, 90)
KERNEL = LearnedKernel(2)
FORMS = {
    "records": lambda X: X.to_dict("records"),
    "lists": lambda X: X.to_dict("list"),
    "arrays": lambda X: {name: X[name].to_numpy() for name in X},
    "a record batch": lambda X: pa.RecordBatch.from_pandas(X, preserve_index=False),
    "an Arrow table": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "polars": pl.from_pandas,
}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("kernel", "columns"), [(KERNEL, list(X)), ("rbf", ["size"])])
def test_a_search_takes_what_a_machine_takes(form, kernel, columns):
    frame, rows = X[columns], FORMS[form](X[columns])
    machine = Network(kernel=kernel)
    expected = machine.fit(frame, y).predict(frame)
    assert_allclose(machine.predict(rows), expected)
    assert_allclose(machine.fit(rows, y).predict(frame), expected)
    for options in ({"validation_fraction": 0.3}, {"cv": 2}):
        search = SRMSearchCV(machine, {"alpha": [1]}, **options).fit(rows, y)
        assert search.feature_names_in_.tolist() == columns
        assert_allclose(search.predict_interval(rows), search.predict_interval(frame))
    threshold = CertifiedThresholdClassifier(KernelSVC(kernel=kernel), at_least=0.3)
    assert threshold.fit(rows, y > 0.5).certified_


@pytest.mark.parametrize("names", [list(X), [2019, 2020, 2021], [2, 0, 1]])
def test_columns_are_found_by_name(names):
    frame = X.astype({"day": str}).set_axis(names, axis=1)
    model = Network(kernel=KERNEL).fit(frame, y)
    expected = model.predict(frame)
    turned = frame.iloc[:, ::-1]
    records = json.loads(turned.assign(other=1).to_json(orient="records"))
    for rows in (turned, turned.rename(columns=lambda name: f" {name}".upper()), records):
        assert_allclose(model.predict(rows), expected)
    assert_allclose(model.predict(records[3]), expected[3:4])
    with pytest.raises(ValueError, match=f"lacks the columns .*{names[1]}"):
        model.predict(frame.rename(columns={names[1]: 7}))


def test_a_key_that_a_record_lacks_is_a_missing_value():
    model = Network(kernel=KERNEL).fit(X, y)
    first, second = X[:2].to_dict("records")
    expected = model.predict([{**first, "size": None}])
    del first["size"]
    assert_allclose(model.predict([first, second])[:1], expected)
    with pytest.warns(UserWarning, match=r"lacks the columns \['size'\]"):
        assert_allclose(model.predict([first]), expected)


@pytest.mark.parametrize("model", [Network(), Network(kernel=KERNEL), SRMSearchCV(Network())])
def test_a_lazy_frame_is_to_be_collected(model):
    with pytest.raises(ValueError, match="collect"):
        model.fit(pl.from_pandas(X).lazy(), y)


@pytest.mark.parametrize("form", [pd.DataFrame, *FORMS.values()])
@pytest.mark.parametrize("column", ["shop", "day", "gap"])
@pytest.mark.parametrize("model", [Network(), SRMSearchCV(Network())])
def test_a_fixed_kernel_names_a_raw_column_and_the_cure(form, column, model):
    rows = form(X.assign(gap=X["size"].where(y > 0))[["size", column]])
    with pytest.raises(ValueError, match=f"Column '{column}'.*kernel='learned'"):
        model.fit(rows, y)


@pytest.mark.parametrize("form", [pd.DataFrame, pa.Table.from_pandas, pl.from_pandas])
def test_an_ordered_category_places_a_level_that_training_lacked(form):
    grades = [f"{letter}{digit}" for letter in "ZYXWV" for digit in range(8)]
    codes = np.r_[RANDOM.integers(20, size=100) * 2, np.arange(1, 38, 2)]
    frame = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, grades, ordered=True)})
    rows = form(frame)
    if form is pl.from_pandas:
        rows = rows.cast({"grade": pl.String}).cast({"grade": pl.Enum(grades)})
    model = Network(kernel=LearnedKernel(20)).fit(rows[:100], codes[:100] + RANDOM.normal(size=100))
    assert model.score(frame[100:].astype(str), codes[100:]) > 0.97
