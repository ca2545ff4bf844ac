"""A short run of the coverage benchmark."""

import numpy as np
import pytest
from bound_coverage import CASES, measure

from slt_estimators import EpsilonSVR, KernelSVC, RegularizationNetworkRegressor, SRMSearchCV

HELD_OUT = [name for name in CASES if "holdout" in name]


@pytest.mark.parametrize("name", HELD_OUT)
def test_held_out_bounds_fail_no_more_often_than_they_may(name):
    """These bounds are nearly exact, so only a count of their failures can test them."""
    found = measure(CASES[name], 0.9, 60)
    assert found["certified"] == 60
    assert found["violations"] <= found["allowed"] <= 12
    n_held_units = CASES[name].n_rows / CASES[name].group_size / 2
    assert found["bound"] < found["risk"] + max(0.05, 4.5 / n_held_units)  # few allow no tighter


@pytest.mark.parametrize("name", [name for name in CASES if name not in HELD_OUT])
def test_bounds_from_training_rows_hold_in_every_sample(name):
    """A true bound would fail here with a chance of at most 1%."""
    found = measure(CASES[name], 0.998, 5)
    assert (found["certified"], found["violations"]) == (5, 0)
    assert found["bound"] < 1


def with_strangers(n_rows, n_classes, seed):
    """Seven rows in ten lie in one cluster and share their y. The others are *strangers*.

    A stranger lies far from every other row, and its y is random. A kernel machine fits each one
    that it has seen, and is wrong on nearly every new one. So the training error is no guide to the
    risk, and only a bound's term for capacity can cover it.
    """
    random = np.random.default_rng(seed)
    is_stranger = random.random(n_rows) < 0.3
    X = random.normal(size=(n_rows, 6)) * np.where(is_stranger, 100, 0.1)[:, None]
    noise = random.integers(1, n_classes, n_rows) if n_classes else random.normal(0, 10, n_rows)
    return X, noise * is_stranger


@pytest.mark.parametrize(
    ("machine", "criterion", "n_classes"),
    [
        (KernelSVC(gamma=1, C=100), "compression", 12),
        (KernelSVC(gamma=1, C=100), "pac_bayes", 12),
        (KernelSVC(gamma=1, C=100), "rademacher", 12),
        (EpsilonSVR(gamma=1, C=1000), "compression", 0),
        (EpsilonSVR(gamma=1, C=1000), "rademacher", 0),
        (RegularizationNetworkRegressor(1e-3, gamma=1), "pac_bayes", 0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*is vacuous")
def test_bounds_cover_a_model_that_has_memorised_its_rows(machine, criterion, n_classes):
    search = SRMSearchCV(machine, {}, criterion=criterion, error_tolerance=0.2)
    bound = search.fit(*with_strangers(2000, n_classes, 0)).risk_bound_
    X, y = with_strangers(20_000, n_classes, 1)
    risk = (abs(search.predict(X) - y) > 0.2).mean()
    assert (bound.certified, bound.empirical_risk) == (True, 0)
    assert 0.25 < risk <= bound.upper
    if criterion == "compression":  # it is nearly exact here, so one a third lower would fail above
        assert bound.upper < 1.5 * risk
