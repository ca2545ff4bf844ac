"""A guess never gives a false promise, and never takes anything from the model in silence."""

import warnings
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import Network, blobs, data_for, wave
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from slt_estimators import CertifiedThresholdClassifier as Threshold
from slt_estimators import (
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelSVC,
    SRMSearchCV,
    TableTransformer,
)
from slt_estimators.kernels import LearnedKernel

QUICK = LearnedKernel(10, 200)
SEEDS = st.integers(0, 999)


def said_by(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = action()
    return result, " ".join(str(each.message) for each in caught)


def ridge_search(**kinds):
    model = make_pipeline(TableTransformer(column_kinds=kinds), Ridge())
    return SRMSearchCV(model, {}, validation_fraction=0.25)


def frame_of(X):
    return pd.DataFrame(X).add_prefix("x")


IDS = {
    "one repeats": lambda n: [f"R{k or 1}" for k in range(n)],
    "a fifth are blank": lambda n: [f"R{k}" if k % 5 else "" for k in range(n)],
    "numbers with gaps": lambda n: np.where(np.arange(n) % 9, np.arange(n), np.nan),
    "times of entry": lambda n: pd.to_datetime(np.random.default_rng(0).permutation(n), unit="h"),
}


@pytest.mark.parametrize("ids", IDS)
def test_copies_under_imperfect_ids_are_held_out_together(ids):
    X, y = wave(100)
    rows = np.random.default_rng(0).permutation(np.arange(100).repeat(4))
    table = frame_of(X[rows]).assign(ref=IDS[ids](400), income=(9999 * X[rows, 0]).round())
    search, said = said_by(lambda: ridge_search().fit(table, y[rows]))
    assert set(np.bincount(rows[search.validation_indices_])) == {0, 4}
    kinds = search.best_estimator_[0].column_kinds_
    assert (kinds["ref"], kinds["income"]) == ("ignored", "number")
    assert "'ref'" in said


@pytest.mark.parametrize("cut", [0, 2.3])
def test_a_number_without_ties_stays_beside_coarser_columns(cut):
    random = np.random.default_rng(0)
    size = random.normal(size=600)
    table = frame_of(random.normal(size=(100, 3))[random.integers(100, size=600)])
    table["revenue"] = np.exp(17 + size).astype(int)
    assert TableTransformer().fit(table, size > cut).column_kinds_["revenue"] == "number"


DAYS = pd.date_range("2021-01-01", periods=300)
AMOUNTS = np.random.default_rng(0).integers(100, 9000, 300)
NOT_UNDERSTOOD = {
    "amounts": [f"${each}/month" for each in AMOUNTS],
    "amounts that repeat": [f"{each // 100}sqft" for each in AMOUNTS],
    "dates": [f"{day.day:02}-Mär-{day.year + day.month}" for day in DAYS],
    "dates like text": [f"lunes, {day.day} de mayo de {day.year + day.month}" for day in DAYS],
    "months that repeat": [f"märz {1950 + each % 60}" for each in AMOUNTS],
    "names": [f"{chr(97 + each % 26)}{chr(0x430 + each % 31)}x" for each in AMOUNTS],
}


@pytest.mark.parametrize("name", NOT_UNDERSTOOD)
def test_a_column_that_is_not_understood_is_named_unless_the_user_has_spoken(name):
    table = {"odd": NOT_UNDERSTOOD[name], "x": np.arange(300) / 7}
    assert "'odd'" in said_by(lambda: TableTransformer().fit(table))[1]
    with warnings.catch_warnings(action="error"):
        TableTransformer(column_kinds={"odd": "ignored"}).fit(table)


def test_only_constants_and_named_ids_leave_in_silence():
    table = {"orderId": [f"A{i}" for i in range(20)], "same": ["a"] * 20, "x": np.arange(20) / 7}
    assert said_by(lambda: TableTransformer().fit(table))[1] == ""
    table["town"] = table.pop("orderId")
    assert "'town'" in said_by(lambda: TableTransformer().fit(table))[1]


@pytest.mark.parametrize("rule", ["plan", "two columns", "a third of a plan", "chance"])
def test_999_is_a_code_unless_the_columns_foretell_it(rule):
    random = np.random.default_rng(0)
    X, luck = random.normal(size=(600, 6)), random.random(600)
    plan = random.choice(list("abcdefgh"), 600)
    is_999 = {
        "plan": plan == "a",
        "two columns": X[:, 1] + X[:, 2] > 1.8,
        "a third of a plan": (plan == "a") & (luck < 0.3),
        "chance": luck < 0.1,
    }[rule]
    y = np.where(is_999, 999, 20 + X[:, 0])
    model, said = said_by(lambda: Network(kernel=QUICK).fit(frame_of(X).assign(plan=plan), y))
    is_code = rule in ("a third of a plan", "chance")
    assert ("leaves those rows out" in said) == is_code
    assert (model.predict(frame_of(X).assign(plan=plan))[is_999].mean() < 30) == is_code


UNIX = (DAYS - pd.Timestamp(0)) // pd.Timedelta("1s")
TIMES = {
    "compact": ("c", DAYS.strftime("%Y%m%d").astype(int)),
    "compact, as text": ("c", DAYS.strftime("%Y%m%d")),
    "unix": ("c", UNIX + np.arange(300)),
    "unix, in milliseconds": ("c", 1000 * UNIX),
    "years": ("Year", 2000 + np.arange(300) // 50),
    "short series": ("c", np.tile(DAYS[:4], 75)),
    "shops with many rows a day": ("c", np.tile(DAYS[:20].repeat(5), 3)),
    "shuffled within months": ("c", DAYS[np.lexsort((AMOUNTS, DAYS.month))]),
}


@pytest.mark.parametrize("name", TIMES)
def test_date_order_costs_the_certificate_and_not_the_latest_rows(name):
    column, times = TIMES[name]
    X, y = wave(300)
    table = frame_of(X).assign(**{column: times})
    with pytest.warns(UserWarning, match=f"Nothing is certified.*'{column}'"):
        search = ridge_search().fit(table, y)
    assert (search.risk_bound_.unit, search.interval_is_certified_) == ("time", False)
    assert np.delete(times, search.validation_indices_).max() <= min(
        times[search.validation_indices_]
    )
    assert search.n_samples_fit_ == 300
    assert_allclose(search.predict(table), clone(search.estimator).fit(table, y).predict(table))
    assert ridge_search().fit(table.sample(frac=1, random_state=0), y).risk_bound_.certified


def test_what_the_user_says_beats_a_guess_of_date_order():
    X, y = wave(300)
    table = frame_of(X).assign(serial=UNIX)
    assert ridge_search(serial="number").fit(table, y).risk_bound_.certified
    groups = np.arange(300) // 3
    bound = ridge_search().fit(table, y, groups=groups).risk_bound_
    assert bound.certified and "over the same period" in str(bound)
    assert "period" not in str(ridge_search().fit(X, y, groups=groups).risk_bound_)
    threshold = Threshold(make_pipeline(TableTransformer(), LogisticRegression()), at_least=0.3)
    assert "over the same period" in str(threshold.fit(table, y > 0, groups=groups))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_class_that_only_the_latest_rows_have_is_still_learned():
    X, y = blobs(300, distance=4)
    X, y = np.r_[X[y == 0], X[y == 0] + 0.01][:270], np.arange(300) >= 270
    table = frame_of(np.r_[X, X[:30] + 9]).assign(day=DAYS)
    model = make_pipeline(TableTransformer(), LogisticRegression())
    search = SRMSearchCV(model, {}, validation_fraction=0.25).fit(table, y)
    assert not search.risk_bound_.certified and search.score(table, y) > 0.97


def test_events_that_only_the_latest_rows_have_are_still_learned():
    y = (np.arange(300) >= 270).astype(float)
    table = frame_of(wave(300)[0] + 9 * y[:, None]).assign(day=DAYS)
    model = make_pipeline(TableTransformer(), KernelPoissonRegressor())
    search = SRMSearchCV(model, {}, validation_fraction=0.25).fit(table, y)
    assert not search.risk_bound_.certified and search.score(table, y) > 0.8


WRAPPERS = {
    "pipeline": make_pipeline,
    "calibrated": CalibratedClassifierCV,
    "deep": lambda part: VotingClassifier([("a", make_pipeline(part)), ("b", KernelSVC())]),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_frozen_machine_is_found_however_deep_it_lies(wrapper):
    X, y = blobs(600)
    model = WRAPPERS[wrapper](FrozenEstimator(KernelSVC().fit(X[:200], y[:200])))
    for judge in (Threshold(model, at_least=0.2), SRMSearchCV(model, {}, validation_fraction=0.4)):
        with pytest.raises(ValueError, match="frozen model was fitted on all"):
            judge.fit(X[:200], y[:200])
        assert judge.fit(X, y).validation_indices_.min() >= 200
        assert "frozen model never saw" in str(getattr(judge, "risk_bound_", judge))


def test_a_frozen_machine_behind_a_step_that_is_fitted_again():
    X, y = blobs(200)
    frozen = FrozenEstimator(KernelSVC().fit(StandardScaler().fit_transform(X), y))
    with pytest.raises(ValueError, match="frozen model was fitted on all"):
        Threshold(make_pipeline(StandardScaler(), frozen)).fit(X, y)


def test_the_promise_names_any_part_that_clone_leaves_fitted():
    X, y = blobs(200)

    def is_named(model, grid=None):
        search = SRMSearchCV(model, grid or {}, validation_fraction=0.3).fit(X, y)
        return "frozen" in str(search.risk_bound_)

    pca, plain = PCA().fit(X), make_pipeline(Normalizer(), KernelSVC())
    assert is_named(make_pipeline(FunctionTransformer(pca.transform), KernelSVC()))
    assert is_named(KernelSVC(kernel=KernelSVC(kernel=QUICK).fit(X, y).kernel_))
    assert is_named(plain, {"normalizer": [FrozenEstimator(pca)]})
    assert not is_named(plain.fit(X, y))


def test_a_frozen_model_competes_only_on_rows_that_it_has_not_seen():
    X, y = blobs(600, d=8, distance=1)
    memoriser = FrozenEstimator(KernelSVC(C=100, gamma=5).fit(X[:400], y[:400]))
    search = SRMSearchCV([memoriser, LogisticRegression()]).fit(X, y)
    assert search.cv_results_["mean_test_score"][0] < 0.7
    assert isinstance(search.best_estimator_, LogisticRegression)


@given(SEEDS, st.integers(2, 9))
def test_every_default_fold_of_groups_tests_both_classes(seed, n_ill):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.arange(30).repeat(random.integers(1, 9, 30)))
    y = np.isin(groups, random.permutation(30)[:n_ill])

    def scoring(model, X, labels):
        assert set(labels) == {False, True}
        return 0.0

    search = SRMSearchCV(LogisticRegression(), {}, scoring=scoring, error_score="raise")
    assert search.fit(groups[:, None], y, groups=groups).n_splits_ == min(n_ill, 5)


def test_groups_in_any_form():
    X, y = wave(120)
    groups = np.arange(120) // 4
    names = [f"ward {each:02}" for each in groups]

    def score(groups):
        return SRMSearchCV(Ridge(), {}).fit(X, y, groups=groups).best_score_

    pairs = {"site": groups // 6, "patient": groups % 6}
    for form in (pd.DataFrame(pairs), pl.DataFrame(pairs), groups[:, None], names):
        assert score(form) == score(groups)
    with pytest.warns(UserWarning, match="'ward 29 '|'Ward 29 '"):
        assert score([*names[:-1], "Ward 29 "]) == score(groups)
    for gap in (None, np.nan, " ", pd.NaT):
        with pytest.raises(ValueError, match=r"groups is missing.*first in row 119"):
            score([*names[:-1], gap])
    with pytest.raises(ValueError, match=r"at least 2 groups.*got 1"):
        score(0 * groups)
    with pytest.warns(UserWarning, match="29 positive groups.*More groups"):
        Threshold(LogisticRegression()).fit(X, y > 0, groups=groups)


@pytest.mark.parametrize("model", [KernelSVC(), SRMSearchCV(LogisticRegression(), {})])
def test_untidy_labels(model):
    X, y = blobs(60)
    words = np.array(["no", "yes"])[y].tolist()
    for gap in (np.nan, None, pd.NA, pd.NaT):
        with pytest.raises(ValueError, match=r"missing values.*row 59"):
            model.fit(X, [*words[:-1], gap])
    with pytest.warns(UserWarning, match="'Yes ' and 'yes'"):
        model.fit(X, [*words[:-6], *["Yes "] * 6])
    with pytest.warns(UserWarning, match="'n/a', which is taken for a class"):
        model.fit(X, [*words[:-6], *["n/a"] * 6])


def test_whatever_fit_takes_score_takes(make):
    X, y = data_for(make)
    y = (3 * y).round().astype(int)
    forms = [y.astype(object), pd.Series(y, dtype="Int64"), y.astype(str), pa.array(y)]
    for model in (make(), SRMSearchCV(make(), {})):
        expected = model.fit(X, y).score(X, y)
        for form in forms:
            assert model.fit(X, form).score(X, form) == pytest.approx(expected)


def test_targets_that_are_no_numbers():
    X, y = wave(40)
    durations = pd.Series(pd.to_timedelta(10 + y, unit="D"))
    assert Network().fit(X, durations).score(X, durations) > 0.5
    with pytest.raises(ValueError, match="NaT"):
        Network().fit(X, durations.mask(y > 1))
    with pytest.raises(ValueError, match=r"^(?!.*missing).*Interval.*astype"):
        KernelSVC().fit(X, pd.cut(y, 2))


def features(training, cells):
    reader = TableTransformer().fit({"c": training})
    return said_by(lambda: reader.transform({"c": cells}))


def test_equal_cells_that_read_differently():
    zones = ZoneInfo("America/New_York"), ZoneInfo("Asia/Tokyo")
    times = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=7 * i) for i in range(60)]
    training = [each.astimezone(zones[i % 2]) for i, each in enumerate(times)]
    pair = [times[5].astimezone(zone) for zone in zones]
    assert_array_equal(features(training, pair)[0][1], features(training, pair[1:])[0][0])


@pytest.mark.parametrize(("unit", "cell"), [("", "10²"), (" mW", "50 MW"), (" MPa", "50 mPa")])
def test_a_sign_that_changes_a_number_is_not_dropped(unit, cell):
    assert repr(cell) in features([f"{3 * i}{unit}" for i in range(60)], [cell])[1]


@pytest.mark.parametrize(
    ("spell", "longest"),
    [
        (lambda s: str(timedelta(seconds=s)), 200_000),
        (lambda s: str(timedelta(seconds=s)), 9000),
        (lambda s: f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}", 200_000),
        (lambda s: f"{s // 60:02}:{s % 60:02}.00", 3000),
    ],
)
def test_durations_as_they_are_printed(spell, longest):
    seconds = np.random.default_rng(0).integers(longest, size=100).tolist()
    typed, text = [timedelta(seconds=s) for s in seconds], list(map(spell, seconds))
    for training in (typed, text):
        found, said = features(training, text)
        assert_allclose(found, features(typed, typed)[0])
        assert not said


@pytest.mark.parametrize("name", ["compact", "compact, as text", "unix, in milliseconds"])
def test_whole_numbers_that_are_clearly_dates(name):
    numbers = np.array(TIMES[name][1])
    assert_allclose(features(numbers, numbers)[0], features(DAYS.to_numpy(), DAYS.to_numpy())[0])


@given(SEEDS, st.sampled_from([2e5, 2e7, 1e9, 1e12]))
def test_amounts_are_no_dates(seed, size):
    amounts = (size * np.random.default_rng(seed).uniform(1, 1.01, 30)).round()
    assert TableTransformer().fit({"c": amounts}).column_kinds_ == {"c": "number"}


def test_a_day_with_an_offset_is_its_midnight():
    training = [f"2024-01-{1 + i % 28:02}T{i % 24:02}:00+02:00" for i in range(60)]
    found, _ = features(training, ["2024-01-05+02:00", "2024-01-05T00:00+02:00"])
    assert_array_equal(*found)


@pytest.mark.parametrize("container", [lambda X: X, pa.table])
def test_never_beyond_pythons_range(container):
    days = pl.Series("c", [datetime(9999, 12, 31, 23, 59), *DAYS[:50], None])
    expected = TableTransformer().fit_transform(days.to_frame())
    later = days.dt.replace_time_zone("UTC").dt.convert_time_zone("Africa/Lagos")
    assert_allclose(
        TableTransformer().fit_transform(container(later.to_frame()))[:, 0], expected[:, 0]
    )


def test_an_arrow_table_from_polars_and_a_frame_with_one_more_column():
    X, y = blobs(100)
    table = pl.DataFrame({"x": X[:, 0], "shop": ["a", "b", "c", None] * 25})
    table = table.with_columns(kind=pl.col("shop").cast(pl.Categorical))
    search = SRMSearchCV(KernelLogisticRegression(kernel=QUICK), {}, validation_fraction=0.3)
    expected = search.fit(pa.table(table), y).predict_proba(table)
    assert_allclose(search.predict_proba(table.select(pl.lit("new"), pl.all())), expected)
    numbered = TableTransformer().fit(pd.DataFrame(X))
    with pytest.raises(ValueError, match="4 features"):
        numbered.transform(pd.DataFrame(np.c_[y, X]))


def test_a_reader_of_format_4_takes_its_unit_in_either_case():
    reader = TableTransformer().fit({"c": [f"{i} MW" for i in range(60)]})
    expected = reader.transform({"c": ["7 MW"]})
    reader._encoder.readers[0].affix = "mw"
    assert_array_equal(reader.transform({"c": ["7 MW"]}), expected)
