import numpy as np
import pytest
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from slt_estimators import KernelSVC, RegularizationNetworkClassifier


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("options", [{}, {"C": 100}, {"kernel": "linear"}, {"C": 1e-3}])
def test_as_good_as_cross_validated_calibration(options, k):
    (X, y), (T, t) = blobs(400, k), blobs(2000, k, seed=1)
    model = KernelSVC(probability=True, **options).fit(X, y)
    peer, proba = (
        CalibratedClassifierCV(SVC(**options), ensemble=False).fit(X, y),
        model.predict_proba(T),
    )
    assert log_loss(t, proba) < 1.05 * log_loss(t, peer.predict_proba(T))
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.predict(T), proba.argmax(axis=1))
    scores = model.decision_function(T)
    assert_allclose(scores, np.log(proba) if k > 2 else np.log(proba[:, 1] / proba[:, 0]))
    assert model.training_error_ == pytest.approx(1 - model.score(X, y))


@pytest.mark.parametrize("members", [1, 2, 8])
@pytest.mark.parametrize("k", [2, 3])
def test_rare_class_keeps_a_small_probability(members, k):
    X, y = blobs(300 * k, k, distance=1)
    keep = (y != 1) | (np.arange(len(y)) < members * k)
    proba = KernelSVC(probability=True).fit(X[keep], y[keep]).predict_proba(X[keep])[:, 1]
    assert proba.min() > 0
    assert 0.3 * members < proba.sum() < 2 * members + 3


def test_class_weights_are_not_undone():
    X, y = blobs(1000, distance=0.7)
    keep = (y == 0) | (np.arange(1000) < 100)
    plain, balanced = (
        KernelSVC(probability=True, class_weight=w).fit(X[keep], y[keep])
        for w in (None, "balanced")
    )
    assert plain.predict(X).mean() < 0.15 < 0.3 < balanced.predict(X).mean()


def test_many_copies_of_few_rows():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(2000, 2))
    truth = np.array([0.2, 0.5, 0.8])[X.sum(axis=1)]
    y = random.random(2000) < truth
    assert log_loss(y, KernelSVC(probability=True).fit(X, y).predict_proba(X)) < 1.1 * log_loss(
        y, truth
    )


def test_only_on_request():
    assert not hasattr(KernelSVC(), "predict_proba")
    with pytest.raises(ValueError, match="probability=False"):
        KernelSVC().fit(*blobs()).set_params(probability=True).predict_proba(blobs()[0])


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}])
def test_tiny_classes_keep_their_accuracy(options):
    X, y = blobs(80, 10, 30, distance=6)
    kept = np.arange(80) // 10 < np.array([1, 1, 1, 2, 2, 3, 3, 5, 8, 8])[y]
    fresh = blobs(1000, 10, 30, distance=6, seed=1)
    plain, calibrated = (
        KernelSVC(C=10, probability=p, **options).fit(X[kept], y[kept]) for p in (False, True)
    )
    assert calibrated.score(*fresh) > plain.score(*fresh) - 0.02


@pytest.mark.parametrize("machine", [KernelSVC, RegularizationNetworkClassifier])
@pytest.mark.parametrize("k", [2, 3])
def test_class_weights_move_the_labels_and_not_the_probabilities(machine, k):
    X, y = blobs(1500, k, distance=1.0)
    kept = (y > 0) | (np.arange(1500) % 7 == 0)
    X, y = X[kept], y[kept]
    plain, model = (
        machine(class_weight="balanced", probability=p).fit(X, y) for p in (False, True)
    )
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(np.mean(y == 0), abs=0.02)
    assert np.array_equal(model.predict(X), plain.predict(X))
    assert np.allclose(model.decision_function(X), plain.decision_function(X))
    assert np.mean(model.predict(X) == 0) > 2 * np.mean(y == 0)
