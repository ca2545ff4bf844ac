"""Copies, groups and time: what counts as drawn independently, and what follows from that."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import Network, blobs, wave
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from slt_estimators import CertifiedThresholdClassifier as Threshold
from slt_estimators import KernelLogisticRegression, KernelSVC, SRMSearchCV, bounds
from slt_estimators._guesses.rows import RowGuesses
from slt_estimators._meta.holdout import HoldOut
from slt_estimators._samples.sample import Sample
from slt_estimators.kernels import LearnedKernel

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = st.integers(0, 999)
FORMS = {
    "array": lambda X: X,
    "one-hot": lambda X: pd.get_dummies(pd.DataFrame(X).astype(str)),
    "words": lambda X: pl.DataFrame(X.astype(str)),
    "wide sparse": lambda X: sp.csr_array(np.c_[X, np.zeros((len(X), 200))]),
    "with an ID": lambda X: np.c_[np.arange(len(X)), X],
}


def categories(n, seed):
    """Five columns of four values, so that about a fifth of 1,000 rows repeat by chance."""
    random = np.random.default_rng(seed)
    X = random.integers(4, size=(n, 5))
    return X, X[:, 0] + random.normal(size=n) > 3


def first_copies(X, y):
    return RowGuesses(X, y, has_classes=True).first_copy


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_repeats_are_no_copies_until_a_class_is_oversampled(form, seed):
    X, y = categories(1000, seed)
    assert_array_equal(first_copies(FORMS[form](X), y), np.arange(1000))
    extra = np.random.default_rng(seed).choice(np.flatnonzero(y), 600)
    rows = np.r_[np.arange(1000), extra]
    found = first_copies(FORMS[form](X[rows]), y[rows])
    assert_array_equal(found[1000:], found[extra])
    assert_array_equal(found[:1000][~y], np.flatnonzero(~y))


@given(SEEDS, st.integers(2, 12))
def test_a_table_of_repeats_that_is_entered_again_keeps_its_number_of_units(seed, times):
    X, y = categories(800, seed)
    X, y = np.tile(X[:, :3], (times, 1)), np.tile(y, times)
    found = first_copies(X, y)
    assert_array_equal(X[found], X)
    assert_array_equal(np.unique(found, return_counts=True)[1], np.full(800, times))


@pytest.mark.parametrize(
    ("model", "options", "method"),
    [
        (KernelSVC(gamma=0.2), {}, "compression"),
        (KernelSVC(gamma=0.2), {"criterion": "pac_bayes"}, "pac_bayes"),
        (KernelSVC(gamma=0.2), {"criterion": "rademacher"}, "rademacher"),
        (KernelSVC(kernel="linear"), {"criterion": "vc"}, "vc"),
    ],
)
def test_copies_do_not_tighten_a_bound_from_the_training_rows(model, options, method):
    X, y = blobs(600, distance=3)
    once = SRMSearchCV(model, {"C": [1.0]}, **options).fit(X, y).risk_bound_
    search = SRMSearchCV(model, {"C": [0.25]}, **options).fit(np.tile(X, (4, 1)), np.tile(y, 4))
    assert (search.risk_bound_.method, search.risk_bound_.unit) == (method, "distinct row")
    assert search.risk_bound_.upper == pytest.approx(once.upper, rel=0.02)


def test_copies_of_a_regression_give_the_bound_and_the_score_of_the_distinct_rows():
    X, y = wave(150)
    options = {"error_tolerance": 0.5}
    once = SRMSearchCV(Network(gamma=0.5), {"alpha": [0.1]}, **options).fit(X, y)
    thrice = SRMSearchCV(Network(gamma=0.5), {"alpha": [0.3]}, **options)
    thrice.fit(X.repeat(3, axis=0), y.repeat(3))
    assert thrice.best_score_ == pytest.approx(once.best_score_)
    assert thrice.risk_bound_.upper == pytest.approx(once.risk_bound_.upper, abs=0.03)


def test_a_tree_is_not_flattered_by_an_oversampled_class():
    X, y = blobs(400, distance=0)
    rows = np.r_[np.flatnonzero(y), np.flatnonzero(y == 0)[:40].repeat(5)]
    for cv in (None, 3):
        with pytest.warns(UserWarning, match="changes the classes' shares"):
            search = SRMSearchCV(DecisionTreeClassifier(), {}, cv=cv).fit(X[rows], y[rows])
        assert search.best_score_ < 0.62


def test_a_bound_for_groups_counts_one_row_of_each():
    X, y = blobs(100)
    groups = np.arange(100).repeat(4)
    X = X[groups] + 1e-9 * np.random.default_rng(0).normal(size=(400, 3))
    search = SRMSearchCV(KernelSVC(), {}, validation_fraction=0.3).fit(X, y[groups], groups=groups)
    held = search.validation_indices_
    n_wrong = (search.predict(X[held]) != y[groups][held]).sum() // 4
    assert search.risk_bound_.upper == bounds.holdout_bound(n_wrong, 30).upper
    assert "a random row of a new group" in str(search.risk_bound_)
    assert search.set_is_certified_
    search.set_params(validation_fraction=None).fit(X, y[groups], groups=groups)
    assert "set validation_fraction" in search.risk_bound_.reason


def visits(n_groups, seed):
    """Two columns tell the groups apart, and say nothing of their effects."""
    random = np.random.default_rng(seed)
    groups = np.arange(n_groups).repeat(10)
    X = np.c_[random.normal(size=(n_groups, 2))[groups], random.normal(size=len(groups))]
    return (
        X,
        2 * random.normal(size=n_groups)[groups] + X[:, 2] + random.normal(0, 0.2, len(X)),
        groups,
    )


def test_a_kernel_learned_on_groups_does_not_learn_to_tell_them_apart():
    (X, y, groups), (T, t, _) = visits(25, 0), visits(300, 1)
    model = Network(kernel=LearnedKernel(30))
    search = SRMSearchCV(model, {}, cv=2).fit(X, y, groups=groups)
    best = np.mean((T[:, 2] + y.mean() - t) ** 2)
    assert np.mean((search.predict(T) - t) ** 2) < 1.1 * best
    assert np.mean((model.fit(X, y).predict(T) - t) ** 2) > 1.2 * best
    winner = search.best_estimator_
    assert_allclose(Network(kernel=winner.kernel_).fit(X, y).predict(T), winner.predict(T))


def test_a_thresholds_kernel_learns_of_the_groups_too(learnings):
    X, y, groups = visits(60, 0)
    model = make_pipeline(StandardScaler(), KernelLogisticRegression(kernel=LearnedKernel(2)))
    threshold = Threshold(model, at_least=0.3).fit(X, y > 0, groups=groups)
    assert [len(set(each.groups)) for each in learnings] == [42]
    assert "a random row of a new group" in str(threshold)


DAYS = pd.date_range("2019-12-20", periods=120)
SERIES = {
    "typed": pd.DataFrame({"day": DAYS}),
    "zoned": pd.DataFrame({"day": DAYS.tz_localize("Asia/Tokyo")}),
    "day first": pd.DataFrame({"day": DAYS.strftime("%d/%m/%Y")}),
    "categorical": pd.DataFrame({"day": pd.Categorical(DAYS.strftime("%d %b %Y"))}),
    "polars": pl.DataFrame({"day": DAYS.date.tolist()}),
    "missing": pd.DataFrame({"day": DAYS.where(np.arange(120) % 7 != 3)}),
    "newest first": pd.DataFrame({"day": DAYS[::-1]}),
    "two shops": pd.DataFrame({"day": np.tile(DAYS[::2], 2)}),
    "index": pd.DataFrame({"x": np.zeros(120)}, index=DAYS),
    "list": [[1.0, str(day)] for day in DAYS],
}


@pytest.mark.parametrize("name", SERIES)
def test_dated_rows_are_tested_on_what_follows(name):
    X = SERIES[name]
    times = RowGuesses(X).date_order.times
    assert np.ptp(times) > 100 * 86_400
    holdout = HoldOut.of(Sample(X, np.arange(120.0)), Network(), 0.25)
    assert times[holdout.kept].max() < times[holdout.held].min()
    folds = holdout.folds(None, classifier=False)
    assert len(folds) == 3
    assert all(times[holdout.kept[a]].max() < times[holdout.kept[b]].min() for a, b in folds)


def test_a_series_is_not_certified_unless_its_rows_are_shuffled_or_its_cv_says_so():
    X, y = wave(120)
    frame = SERIES["typed"].assign(x=X[:, 0])
    search = SRMSearchCV(Network(kernel=LearnedKernel(2)), {}, validation_fraction=0.3)
    reason = search.fit(frame, y).risk_bound_.reason
    assert "'day'" in reason and "shuffle" in reason
    assert not (search.risk_bound_.certified or search.interval_is_certified_)
    assert search.fit(frame.sample(frac=1, random_state=0), y).interval_is_certified_
    assert search.set_params(cv=KFold(2, shuffle=True)).fit(frame, y).interval_is_certified_
    with pytest.warns(UserWarning, match="order of the column 'day'"):
        assert (
            not Threshold(KernelSVC(kernel=LearnedKernel(2)), at_least=0.1)
            .fit(frame, y > 0)
            .certified_
        )


@given(SEEDS, st.sampled_from([0.1, 0.5, 0.9]), st.booleans())
def test_a_prediction_lies_within_its_own_interval(seed, coverage, is_whole):
    X, y = wave(60, seed=seed)
    y = 9 * np.exp(2 * y) - 3
    search = SRMSearchCV(Network(), {"alpha": [3]}).fit(X, y.round() if is_whole else y)
    low, high = search.predict_interval(3 * X, coverage).T
    predictions = search.predict(3 * X).clip(0 if y.min() >= -0.5 else -np.inf)
    assert ((low <= predictions) & (predictions <= high)).all()


def test_classes_that_only_held_out_rows_have():
    X, y = blobs(300)
    y[:60] = 2 + np.arange(60)
    search = SRMSearchCV(LogisticRegression(), {}, validation_fraction=0.4).fit(X, y)
    assert_array_equal(search.classes_, np.unique(y))
    for scores in (search.predict_proba(X), search.decision_function(X)):
        assert_array_equal(search.classes_[scores.argmax(axis=1)], search.predict(X))
    assert not search.set_is_certified_
    reach = (y[search.validation_indices_] < 2).sum() / 121
    with pytest.warns(
        UserWarning, match=f"highest coverage in reach is {int(1000 * reach) / 1000}"
    ):
        assert search.predict_set(X, per_class=False).shape == (300, 62)
    with warnings.catch_warnings(action="error"):
        assert not search.predict_set(X, 0.7, per_class=False).all()


@pytest.mark.parametrize("kernel", ["rbf", LearnedKernel(2)])
def test_a_frozen_machine_leaves_out_its_own_rows(kernel):
    X, y = blobs(500)
    frozen = FrozenEstimator(KernelSVC(kernel=kernel).fit(X[:200], y[:200]))
    model = Threshold(frozen).fit(X.astype(np.float32)[::-1], y[::-1])
    assert_array_equal(model.validation_indices_, np.arange(300))
    assert "frozen" not in str(model)
    with pytest.raises(ValueError, match="fitted on all of these rows"):
        model.fit(X[50:200], y[50:200])


def test_a_frozen_machine_keeps_rows_that_equal_its_own_by_chance():
    (X, y), (T, t) = categories(600, 0), categories(900, 1)
    model = Threshold(FrozenEstimator(KernelSVC().fit(X, y)))
    assert len(model.fit(T, t).validation_indices_) == 900
    for rows, labels in ((X, y), (np.r_[T, X], np.r_[t, y])):
        with pytest.raises(ValueError, match="frozen model was fitted on"):
            model.fit(rows, labels)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_frozen_models_that_do_not_know_their_rows():
    path = Path(__file__).parents[1] / "saved" / "format_3.pickle"
    old, X, _ = pickle.loads(path.read_bytes())["svc"]
    model = Threshold(FrozenEstimator(old), metric="accuracy", at_least=0.5)
    with pytest.raises(ValueError, match="fitted on some of these rows"):
        model.fit(X, old.predict(X))
    T = np.random.default_rng(1).random((200, 2))
    assert "assumes that the frozen model never saw" in str(model.fit(T, old.predict(T)))
    other = FrozenEstimator(LogisticRegression().fit(*blobs(300)))
    assert "assumes that the frozen model never saw" in str(Threshold(other).fit(*blobs(300)))


def test_saturated_probabilities_are_ranked_by_their_log_odds():
    (X, y), (T, t) = blobs(12_000, d=1, distance=1), blobs(8000, d=1, distance=1, seed=1)
    X, T = X.repeat(300, axis=1), T.repeat(300, axis=1)
    model = Threshold(GaussianNB(), metric="specificity", at_least=0.95, confidence_level=0.9999)
    model.fit(X, y)
    assert model.certified_ and 0 < model.threshold_ < 1
    assert model.predict(T[t == 0]).mean() < 0.06
    assert model.predict(T[t == 1]).mean() > 0.45  # the best threshold reaches 0.64


def test_a_guessed_threshold_reaches_the_weighted_recall():
    X, y = blobs(1500, distance=0.8)
    weight = np.exp(X[:, 0])
    model = Threshold(LogisticRegression()).fit(X, y, sample_weight=weight)
    X, y, weight = (each[model.validation_indices_] for each in (X, y, weight))

    def recall_and_false_alarms(is_picked):
        return [np.average(is_picked[y == k], weights=weight[y == k]) for k in (1, 0)]

    scores = model.decision_function(X)
    others = [recall_and_false_alarms(scores >= each) for each in scores]
    recall, false_alarms = recall_and_false_alarms(model.predict(X))
    assert recall >= 0.9
    assert false_alarms == min(alarms for reached, alarms in others if reached >= 0.9)
