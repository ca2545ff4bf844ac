"""A cell means one thing, beside any other rows, on any day and machine."""

import pickle
import time
from datetime import date, datetime, timedelta, timezone
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import read_table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from slt_estimators._tables.table import Table
from slt_estimators._tables.timestamps import EPOCH

DAYS = pd.date_range("2019-01-01", periods=300, freq="53h")
AMOUNTS = np.random.default_rng(0).lognormal(7, 1, 60)


def one(cells):
    return pd.DataFrame({"odd": pd.Series(list(cells), dtype=object)})


def encoder_of(cells):
    return read_table(one(cells)).encoded.encoder


def values(encoder, cells):
    return encoder.read(one(cells)).values[0]


def said(encoder, cells, of_training=False):
    found = read_table(one(cells)).warnings if of_training else encoder.read(one(cells)).warnings()
    return " ".join(map(str, found))


def seconds(timestamps):
    return [(pd.Timestamp(each).tz_localize(None) - EPOCH).total_seconds() for each in timestamps]


@cache
def readers():
    columns = [DAYS, DAYS.tz_localize("UTC"), AMOUNTS, ["a", "A", "01", None] * 9]
    columns += [DAYS.strftime(form) for form in ("%d/%m/%Y", "%m/%d/%y", "%y.%m.%d", "%d %b %y")]
    columns += [map(form.format, AMOUNTS) for form in ("{:,.0f}", "{:.2f} kg", "{:.1%}")]
    found = [encoder_of(each).readers[0] for each in columns]
    for name in ("format_2", "format_3", "format_3_tables"):
        path = Path(__file__).parents[1] / "saved" / f"{name}.pickle"
        for model, _, _ in pickle.loads(path.read_bytes()).values():
            encoder = getattr(getattr(model, "kernel_", None), "encoder", None)
            found += [each for each in getattr(encoder, "readers", []) if each.roles]
    return found


DATE_FORMS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y-%m-%d", "%d %b %y", "%m/%d/%y %H:%M EST"]
CELLS = st.one_of(
    st.builds(datetime.strftime, st.datetimes(datetime(1930, 1, 1)), st.sampled_from(DATE_FORMS)),
    st.datetimes(timezones=st.sampled_from([None, timezone(timedelta(hours=9))])),
    st.sampled_from(["1,45", "1,450", "1.450", "1.450,5", "3 kg", "$4", "5%", "a", "?", None]),
    st.integers(-5, 2**60),
    st.floats(-1e6, 1e6),
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@settings(max_examples=60)
@given(st.lists(CELLS, min_size=2, max_size=5))
@pytest.mark.slow
def test_no_cell_changes_how_another_is_read(cells):
    def features(reader, cells):
        return reader.features(reader.read(Table.of(one(cells)).columns[0]))

    for reader in readers():
        alone = np.vstack([features(reader, [cell]) for cell in cells])
        try:
            assert_allclose(features(reader, cells), alone, atol=1e-12)
        except ValueError as error:  # a column that is mostly words
            assert "'odd' held" in str(error)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%y-%m-%d %H:%M:%S",
        "%Y.%m.%d %H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S UTC %Y",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%d/%b/%Y:%H:%M:%S +0900",
        "%a %b %d %Y %H:%M:%S GMT+0900 (Japan Standard Time)",
        "%A, %B %dth, %Y at %I:%M:%S%p",
        "%d%b%Y:%H:%M:%S",
        "%H:%M:%S %d.%m.%Y",
        "%Y-%m-%d %H:%M:%S.%f -0500 EST",
    ],
)
def test_what_strftime_writes_is_read_back(form):
    times = DAYS + pd.to_timedelta(np.arange(300) * 67, "s")
    text = times.strftime(form)
    encoder = encoder_of(text)
    assert_array_equal(values(encoder, text), seconds(times))
    assert said(encoder, text) == said(encoder, text, True) == ""


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y"])
def test_the_first_of_each_month(form):
    months = pd.date_range("2015-01-01", periods=40, freq="MS")
    encoder = encoder_of(months.strftime(form))
    assert_array_equal(values(encoder, months.strftime(form)), seconds(months))
    year = months[:12].strftime(form)
    assert_array_equal(values(encoder_of(year), year), seconds(months[:12]))
    assert "may come first" in said(encoder_of(year), year, True)


@pytest.mark.parametrize(("first", "last"), [(1940, 1999), (1935, 2012), (2018, 2055)])
@pytest.mark.parametrize("is_short", [False, True])
def test_years_of_two_digits_fall_near_those_of_training(first, last, is_short):
    days = pd.date_range(f"{first}-01-01", f"{last}-12-31", freq="97D")
    short = days.strftime("%d-%b-%y")
    assert_array_equal(values(encoder_of(short if is_short else days), short), seconds(days))


@pytest.mark.parametrize("share", [0.1, 0.8])
def test_every_date_that_stands_for_never_is_one_value_after_the_rest(share):
    nevers = [datetime.max, date(9999, 12, 31), "9999-12-31", "31/12/2999", pd.Timestamp.max]
    cells = [*DAYS, datetime.min, *nevers * int(60 * share / (1 - share))]
    encoder = encoder_of(cells)
    features = encoder.transform(one(cells))
    assert (features[301:] == features[-1]).all()
    assert features[300, 0] < features[0, 0] < features[299, 0] - 0.3 < features[-1, 0] - 0.3
    tidy = encoder.read(one(cells)).tidy(np.arange(len(cells)))
    assert_allclose(encoder.transform(tidy), features)


@pytest.mark.parametrize("host", ["EST5EDT", "Asia/Tokyo"])
def test_names_of_zones(host, monkeypatch):
    encoder = encoder_of(DAYS.tz_localize("UTC"))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", host)
        time.tzset()
        found = values(encoder, ["1 Mar 2020 07:00 EST", "2020-03-01 21:00 GMT+0900"])
    time.tzset()
    assert_array_equal(found, seconds(["2020-03-01 12:00"] * 2))
    assert "time zone" in said(encoder, ["2020-03-01 12:00 IST"])


def test_the_local_hour_is_kept_across_summer_time_and_among_zones():
    noons = pd.date_range("2020-01-01 12:00", periods=366, tz="Europe/Berlin")
    for cells in (noons, noons.astype(str)):
        for rows in (noons, noons.tz_convert("UTC")):
            assert_array_equal(values(encoder_of(cells), rows), seconds(noons))
    mixed = [f"{day:%Y-%m-%d %H:%M}{zone}" for day in DAYS for zone in ("-08:00", "+09:00")]
    assert_array_equal(values(encoder_of(mixed), mixed), seconds(DAYS.repeat(2)))


def test_a_number_that_does_not_fit_the_spelling():
    thousands = encoder_of(map("{:,.0f}".format, AMOUNTS))
    assert values(thousands, ["1,450", "1,45", "1.450,5"]).tolist() == [1450, 1.45, 1450.5]
    assert values(encoder_of(AMOUNTS), ["1,450"]) == 1450
    assert values(encoder_of(AMOUNTS / 1000), ["1,450"]) == 1.45
    weights = encoder_of(map("{:.2f} kg".format, AMOUNTS))
    assert_array_equal(values(weights, ["3 KG", 4, "5 lb"]), [3, 4, np.nan])
    assert "'5 lb'" in said(weights, ["3 KG", 4, "5 lb"])
    with_words = encoder_of([*map("{:.2f} kg".format, AMOUNTS), "refused"])
    assert "'5 lb'" in said(with_words, ["5 lb"]) and not said(with_words, ["refused"])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"{round(x):06}" for x in AMOUNTS], "number"),
        ([f"{i:06}" for i in range(60)], "ignored"),
        ([f"{2100 + i % 40:05}" for i in range(200)], "category"),
        ([f"{x:.1f} {'kg' if x > 1000 else 'lb'}" for x in AMOUNTS], "ignored"),
        ([*range(10)] * 5 + ["10+"] * 5, "category"),
        ([*range(10)] * 5 + ["unknown"], "number"),
    ],
)
def test_a_column_that_may_be_a_quantity_is_named(cells, kind):
    encoder = encoder_of(cells)
    assert encoder.kinds == [kind]
    assert "Column 'odd'" in said(encoder, cells, True)


@pytest.mark.parametrize("pair", [("मेला", "माली"), ("கடல்", "காடல்")])
def test_words_that_differ_in_their_vowel_signs(pair):
    notes = [f"{word} {a} {b} x{a}" for word in pair for a in "abcdef" for b in "ghij"]
    assert set(pair) <= set(encoder_of(notes).readers[0].tokens)
