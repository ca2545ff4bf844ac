"""The same value means the same, however it was saved or typed. Features are compared exactly."""

import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import read_table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from slt_estimators._tables.spelling import as_number
from slt_estimators._tables.table import Table

N = 80
KINDS = dict(
    amount="number", count="number", flag="number", wait="number", shop="category", day="date",
    moment="date", note="text",
)  # fmt: skip


def clean(seed):
    random = np.random.default_rng(seed)
    seconds = pd.to_timedelta(random.integers(10**8, size=N), "s")
    words = ["good", "bad", "late", "box", "café", "very", "not", "thanks"]
    frame = pd.DataFrame(
        {
            "amount": random.lognormal(7, 1, N).round(2),
            "count": random.integers(9, size=N).astype(float),
            "flag": pd.array(random.random(N) < 0.5, "boolean"),
            "wait": seconds / 500 // pd.Timedelta("1s") * pd.Timedelta("1s"),
            "shop": random.choice(["north", "new town", "Köln"], N),
            "day": (pd.Timestamp("2019-01-01") + seconds).normalize(),
            "moment": pd.Timestamp("2019-01-01") + seconds[::-1],
            "note": [" ".join(random.choice(words, 8)) for _ in range(N)],
        }
    )
    return frame.mask(random.random(frame.shape) < 0.15)


def through_csv(frame, **options):
    return pd.read_csv(
        io.StringIO(frame.to_csv(index=False, **options)), sep=options.get("sep", ",")
    )


def with_words(change):
    return lambda X: X.assign(shop=change(X["shop"].str), note=change(X["note"].str))


def with_dates(form):
    return lambda X: X.assign(day=X["day"].dt.strftime(form))


def with_amounts(change):
    return lambda X: X.assign(amount=X["amount"].map(change, na_action="ignore"))


FORMS = {
    "as it is": lambda X: X,
    "nullable": lambda X: X.convert_dtypes(),
    "arrow dtypes": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.astype(object),
    "array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
    "strings": lambda X: X.astype(str),
    "categorical": lambda X: X.astype({"shop": "category"}),
    "nanoseconds": lambda X: X.astype({"moment": "M8[ns]", "day": "M8[s]", "wait": "m8[ns]"}),
    "polars": pl.from_pandas,
    "polars types": lambda X: pl.from_pandas(X).cast(
        {"day": pl.Date, "shop": pl.Categorical, "count": pl.UInt8}
    ),
    "pyarrow": pa.Table.from_pandas,
    "pyarrow dictionary": lambda X: pa.Table.from_pandas(X.astype({"shop": "category"})),
    "records": lambda X: X.to_dict("records"),
    "columns": lambda X: X.to_dict("list"),
    "series": lambda X: X.to_dict("series"),
    "a record batch": pa.RecordBatch.from_pandas,
    "csv": through_csv,
    "csv with ?": lambda X: through_csv(X, na_rep="?"),
    "csv with padded n/a": lambda X: through_csv(X, na_rep=" N/A "),
    "csv with commas": lambda X: through_csv(X, sep=";", decimal=","),
    "upper case": with_words(lambda words: words.upper()),
    "padded": with_words(lambda words: words.center(99)),
    "with a full stop": with_words(lambda words: words.replace(r"$", ".", regex=True)),
    "decomposed": with_words(lambda words: words.normalize("NFD")),
    "bytes": with_words(lambda words: words.encode("utf8")),
    "day first": with_dates("%d/%m/%Y"),
    "month first": with_dates("%m-%d-%y"),
    "dots": with_dates("%d.%m.%Y"),
    "slashes": with_dates("%Y/%m/%d"),
    "named": with_dates("%a, %B %d, %Y"),
    "short name": with_dates("%d-%b-%y"),
    "decimals": with_amounts(lambda x: Decimal(f"{x:.2f}")),
    "dollars": with_amounts("${:,.2f}".format),
    "euros": with_amounts(lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,"))),
    "a currency's code": with_amounts("USD {:.2f}".format),
    "thousands": with_amounts(lambda x: f"{x / 1000:.5f}k"),
    "spaces": with_amounts(lambda x: f"{x:,.2f}".replace(",", "\N{NO-BREAK SPACE}")),
}
IN_NUMBERS = ("day first", "month first", "dots")


def encoder_of(X, **kinds):
    return read_table(X, **kinds).encoded.encoder


def warnings_of(encoder, X):
    return " ".join(map(str, encoder.read(X).warnings()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(2))
def test_any_form_at_fit_or_at_predict_gives_the_clean_features(form, seed):
    X, T = clean(seed), clean(seed + 10)
    reference = encoder_of(X)
    assert reference.kinds == list(KINDS.values())
    expected = reference.transform(T)
    spelt = FORMS[form]
    other = encoder_of(spelt(X))
    assert other.kinds == reference.kinds
    assert other.read(spelt(X)).warnings(of_training=True) == []
    for encoder, rows in [(reference, spelt(T)), (other, spelt(T)), (other, T)]:
        if encoder is reference and form in IN_NUMBERS:  # only training could tell the order
            assert "'day' holds" in warnings_of(encoder, rows)
            is_clear = T["day"].dt.day > 12 * (form == "day first")
            assert_allclose(encoder.transform(rows)[is_clear], expected[is_clear], atol=1e-9)
            continue
        assert_allclose(encoder.transform(rows), expected, atol=1e-9)
        assert warnings_of(encoder, rows) == ""


@given(st.sampled_from(list(FORMS)), st.integers(0, N - 1))
def test_tidy_cells_can_be_read_a_row_at_a_time(form, row):
    X = FORMS[form](clean(0))
    encoder = encoder_of(X)
    tidy = encoder.read(X).tidy(np.arange(N))
    assert {type(cell) for cell in tidy[row]} <= {float, str, type(None)}
    assert_allclose(encoder.transform(tidy[[row]]), encoder.transform(X)[[row]], atol=1e-9)


@given(st.floats(-1e9, 1e9), st.sampled_from(["{!r}", "{:.17e}", " {:+,.6f} ", "£{:.6f}"]))
def test_numerals(number, form):
    assert as_number(form.format(number)) == pytest.approx(number, abs=1e-6)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("12.5%", 0.125),
        ("\N{MINUS SIGN}3", -3),
        ("TRUE", 1),
        ("(12.50)", -12.5),
        ("($1,200)", -1200),
        ("$(3)", -3),
        ("-$3", -3),
        ("$-3", -3),
        ("12.50-", -12.5),
        ("12.5 kg", 12.5),
        ("12.5kg", 12.5),
        ("80 km/h", 80),
        ("45 m²", 45),
        ("Rs. 500", 500),
        ("12 EUR", 12),
        ("$1.2M", 1.2e6),
        ("1.2m", 1.2),
        (timedelta(1, 5), 86405),
        ("1 day, 0:00:05", 86405),
    ],
)
def test_other_numbers(cell, number):
    assert as_number(cell) == number


def one(cells):
    return pd.DataFrame({"odd": pd.Series(list(cells), dtype=object)})


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["01", "02", "10"] * 20, "category"),
        (["1", "2", "10"] * 20, "number"),
        ([1, 2, "5+", "studio"] * 20, "category"),
        ([2**60 + i % 3 for i in range(60)], "category"),
        (["1-2", "3-4", "10-20", "May", "1.2.3"] * 20, "category"),
        ([f"{i}.{i % 7}.{i % 3}" for i in range(40)] * 2, "category"),
        ([f"{i:x}-a9-{i}" for i in range(60)], "ignored"),
        ([f"{i / 7:.2f}" for i in range(50)] + ["refused"] * 30, "number"),
        ([f"2020-{1 + i % 12:02}" for i in range(60)], "date"),
        ([time(i % 24, i) for i in range(60)], "date"),
        ([date(1650 + 9 * i, 1, 1) for i in range(60)], "date"),
        (["很好的产品"[i % 3 :] + chr(0x4E00 + i) * 3 for i in range(60)], "text"),
        ([None, "?", ""] * 20, "ignored"),
        (["09:00-17:00", "08:00-12:00", "10:00 - 14:00", "9am-5pm"] * 15, "category"),
        (["09:00-11:00", "08:00-12:00"] * 30, "category"),
        (pd.period_range("2020-01-06", periods=60, freq="W"), "date"),
        (pd.period_range("2020-01-06", periods=60, freq="W").astype(str), "date"),
        (pd.period_range("2000-01", periods=60, freq="Q").astype(str), "date"),
        ([f"{i} month{'s' * (i > 1)}" for i in range(1, 61)], "number"),
        ([f"P{10234 + i % 40}" for i in range(120)], "category"),
        ([f"Room {i % 40}" for i in range(120)], "category"),
        ([f"{i % 20}{'AB'[i % 3 > 0]}" for i in range(120)], "category"),
        ([Decimal("NaN"), Decimal("sNaN"), *map(Decimal, range(9))] * 5, "number"),
        ([*range(10)] * 6 + ["unknown"], "number"),
    ],
)
def test_kinds(cells, kind):
    assert encoder_of(one(cells)).kinds == [kind]


def test_a_declared_or_given_kind_is_trusted():
    for cells in (range(500), [f"2020-01-{1 + i % 28:02}" for i in range(60)], clean(0)["note"]):
        assert encoder_of(one(cells).astype("category")).kinds == ["category"]
    stamps = encoder_of(one(20200101 + i for i in range(28)), odd="date")
    assert_allclose(stamps.transform(one([20200105])), stamps.transform(one([date(2020, 1, 5)])))
    assert encoder_of(one([[1]] * 5), odd="ignored").transform(one([{}])).shape == (1, 0)


def test_words_that_training_held_apart_stay_apart():
    words = ["a", "A", "01", "1", "None", None]
    encoder = encoder_of(one(words * 2))
    assert len(np.unique(encoder.transform(one(words)), axis=0)) == len(words)
    assert "'odd' holds both" in str(encoder.read(one(words)).warnings(of_training=True)[0])
    assert warnings_of(encoder, one(words)) == ""
    assert "'odd' holds 1, which is read as '1' but may mean '01'" in warnings_of(encoder, one([1]))


def test_float32_categories_are_the_same_words():
    doses = pd.DataFrame({"dose": [0.1, 0.2, 0.7] * 5})
    encoder = encoder_of(doses.astype("category"))
    assert_allclose(encoder.transform(doses.astype("float32")), encoder.transform(doses))


def test_an_instant_is_the_same_in_any_time_zone():
    local = pd.DataFrame(
        {"at": pd.date_range("2020-01-01", periods=400, freq="23h", tz="Europe/Berlin")}
    )
    encoder = encoder_of(local)
    tokyo = local.assign(at=local["at"].dt.tz_convert("Asia/Tokyo"))
    for rows in (
        tokyo,
        through_csv(local),
        pl.from_pandas(tokyo),
        encoder.read(local).tidy(np.arange(len(local))),
    ):
        assert_allclose(encoder.transform(rows), encoder.transform(local), atol=1e-9)
        assert warnings_of(encoder, rows) == ""
    assert "'at' has a time zone" in warnings_of(
        encoder, local.assign(at=local["at"].dt.tz_localize(None))
    )


def test_the_order_of_day_and_month_is_remembered_or_asked_for():
    days = [datetime(2021, 1, 1) + timedelta(3 * i) for i in range(60)]
    typed = encoder_of(one(f"{day:%d/%m/%Y}" for day in days))
    assert_allclose(typed.transform(one(["03/04/2021"])), typed.transform(one([date(2021, 4, 3)])))
    found = warnings_of(encoder_of(one(days)), one(["03/04/2021"]))
    assert "'odd' holds '03/04/2021'" in found and "read as 2021-03-04" in found
    unsettled = Table.of(one(["03/04/2021", "05/04/2021"]))
    assert "read as 2021-03-04" in str(read_table(unsettled).warnings[0])


@pytest.mark.parametrize(
    ("training", "new", "words"),
    [
        (range(2000), ["1,234"], "may mean 1.234"),
        (range(50), ["7", "8", "12 kg"], "'12 kg'"),
        (range(50), ["7%"], "percent"),
        (range(50), [None] * 9, "missing or unknown in 9 of 9"),
        (["yes", "no"] * 20, ["Y", "N"] * 5, "missing or unknown in 10 of 10"),
        (clean(0)["note"], ["ganz anders"] * 20, "missing or unknown"),
    ],
)
def test_what_may_be_misread_is_named(training, new, words):
    found = warnings_of(encoder_of(one(training)), one(new))
    assert found.startswith("Column 'odd'")
    assert words in found


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (["a", "b"] * 20, ["c"] * 30),
        (["a", "b"] * 20, ["c", "d"]),
        ([f"w{i % 90}" for i in range(100)], [f"v{i}" for i in range(8)]),
    ],
    ids=["one new word", "few rows", "as many as expected"],
)
def test_unseen_words_that_are_normal(training, new):
    assert warnings_of(encoder_of(one(training)), one(new)) == ""
