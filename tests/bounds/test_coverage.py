"""A short run of the coverage benchmark."""

import pytest
from bound_coverage import CASES, measure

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
