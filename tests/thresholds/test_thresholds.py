"""A certified threshold keeps its promise, is as useful as that allows, and says when it cannot."""

import numpy as np
import pytest
import sklearn
from helpers import blobs, gaussian
from scipy.stats import binom, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from slt_estimators import CertifiedThresholdClassifier as Certified
from slt_estimators import KernelSVC, SRMSearchCV
from slt_estimators._guesses.rows import RowGuesses
from slt_estimators._thresholds.promises import PROMISES, Promise, Scored


def loans(n, seed=0, gap=2.0):
    random = np.random.default_rng(seed)
    is_bad = np.sort(random.random(n) < 0.3)
    return (random.normal(size=n) + gap * is_bad)[:, None], np.where(is_bad, "bad", "good")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("metric", ["recall", "accuracy"])
def test_check_estimator(metric):
    check_estimator(Certified(LogisticRegression(), metric=metric))


@pytest.mark.parametrize("step", [1e-9, 0.5])
@pytest.mark.parametrize("metric", ["recall", "specificity", "precision"])
def test_a_promise_fails_no_more_often_than_it_says_with_ties_too(metric, step):
    promise = Promise(PROMISES[metric], 0.8, 0.8)
    random = np.random.default_rng(0)
    values = []
    for _ in range(300):
        is_good = random.random(600) < 0.3
        scores = np.round((random.normal(size=600) + 2 * is_good) / step) * step
        proved = promise.certify(Scored(scores, is_good, np.zeros(600)), random.random(600) < 0.25)
        if proved is not None:
            edge = (np.floor(proved[0] / step) + 0.5) * step
            caught, alarms = norm.sf(edge, [2, 0])
            precision = 0.3 * caught / (0.3 * caught + 0.7 * alarms)
            values.append(dict(recall=caught, specificity=1 - alarms, precision=precision)[metric])
    assert len(values) > 270
    assert np.sum(np.array(values) < 0.8) <= binom.ppf(0.99, 300, 0.2)
    assert np.median(values) < 0.91


@pytest.mark.parametrize("label", ["bad", "good"])
def test_recall_misses_as_many_held_out_rows_as_the_binomial_allows(label):
    X, y = loans(1000)
    model = Certified(LogisticRegression(), pos_label=label).fit(X, y)
    positives = model.validation_indices_[y[model.validation_indices_] == label]
    n_missed = np.sum(model.predict(X[positives]) != label)
    assert binom.cdf(n_missed, len(positives), 0.1) <= 0.05
    assert binom.cdf(n_missed + 1, len(positives), 0.1) > 0.05
    assert ((model.decision_function(X) > 0) == (model.predict(X) == "good")).all()
    assert model.accepts(X).all()
    assert str(model).startswith(f"With 95% confidence, the recall for '{label}' is at least 90%; ")


def test_accuracy_on_the_answered_rows_of_three_classes():
    X, y = blobs(8000, k=3)
    model = Certified(LogisticRegression(), metric="accuracy").fit(X[:4000], y[:4000])
    is_right, is_answered = model.predict(X[4000:]) == y[4000:], model.accepts(X[4000:])
    assert model.certified_
    assert is_right.mean() < 0.89 < is_right[is_answered].mean()
    assert is_answered.mean() > 0.3


def test_scores_by_class_pair_are_read_by_class_inside_any_wrapper():
    X, y = blobs(900, k=4, distance=3)
    search = SRMSearchCV(KernelSVC(decision_function_shape="ovo"), {"C": [1]}).fit(X[:300], y[:300])
    by_class = KernelSVC().fit(X[:300], y[:300])
    found, expected = (
        Certified(FrozenEstimator(model), metric="accuracy", at_least=0.5).fit(X[300:], y[300:])
        for model in (search, by_class)
    )
    assert found.tradeoff_["threshold"] == pytest.approx(expected.tradeoff_["threshold"], abs=0.01)


def test_a_frozen_model_is_kept_and_every_row_is_held_out():
    tree = DecisionTreeClassifier(max_depth=2).fit(*loans(300, 1))
    model = Certified(FrozenEstimator(tree), pos_label="bad").fit(*loans(500))
    assert model.estimator_.estimator is tree
    assert len(model.validation_indices_) == 500
    X, y = loans(20_000, 2)
    assert np.mean(model.predict(X[y == "bad"]) == "bad") > 0.9


def test_a_precomputed_kernel_gives_the_same_threshold(monkeypatch):
    monkeypatch.setattr(RowGuesses, "seed", lambda *_: 0)  # X and its Gram matrix hash differently
    X, y = loans(400)
    named = Certified(KernelSVC(gamma=0.5, tol=1e-8), random_state=0).fit(X, y)
    given = Certified(KernelSVC(kernel="precomputed", tol=1e-8), random_state=0)
    given.fit(gaussian(X, X), y)
    assert given.decision_function(gaussian(X, X)) == pytest.approx(
        named.decision_function(X), abs=1e-5
    )


@pytest.mark.parametrize(
    ("data", "options", "params", "message"),
    [
        (loans(60), {}, {}, "at least 29 positive rows.*More rows"),
        (loans(2000, gap=0.3), {"metric": "precision"}, {}, "better model"),
        ([np.repeat(each, 20, axis=0) for each in loans(60)], {}, {}, "at least 29 positive"),
        (loans(500), {}, {"sample_weight": np.arange(500) % 3 + 1}, "unweighted"),
        (loans(500), {}, {"groups": np.arange(500) // 5}, "at least 29 positive"),
    ],
)
def test_it_says_why_there_is_no_certificate(data, options, params, message):
    model = Certified(LogisticRegression(), pos_label="bad", **options)
    with pytest.warns(UserWarning, match=message):
        model.fit(*data, **params)
    assert not model.certified_
    assert str(model).startswith("It is not certified")
    assert np.isfinite(model.threshold_)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"pos_label": 1}, "pos_label"), ({"metric": "f1"}, "metric"), ({"at_least": 90}, "at_least")],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        Certified(LogisticRegression(), **options).fit(*loans(100))


def test_the_display_draws_the_promise_below_what_was_measured():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    from slt_estimators.plot import ThresholdDisplay

    display = ThresholdDisplay.from_estimator(Certified(LogisticRegression()).fit(*loans(1000)))
    measured, promise, use = (line.get_ydata() for line in display.lines_)
    assert (promise <= measured).all()
    assert (np.diff(measured) <= 0).all() and (np.diff(use) >= 0).all()
    pyplot.close(display.figure_)


def test_with_routing_a_request_for_fit_is_enough():
    X, y = blobs(200)
    weight = 1 + np.arange(200) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = Certified(KernelSVC().set_fit_request(sample_weight=True))
        with pytest.warns(UserWarning, match="unweighted"):
            routed = model.fit(X, y, sample_weight=weight).decision_function(X)
    with pytest.warns(UserWarning, match="unweighted"):
        assert (model.fit(X, y, sample_weight=weight).decision_function(X) == routed).all()
