"""A machine is one file: the example of the contributing page, with no change to the search."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, gaussian, solve_qp, wave
from numpy.testing import assert_allclose

from slt_estimators import KernelSVC, SRMSearchCV, search_space
from slt_estimators._certificates import theorems

EXAMPLE = Path(__file__).parents[2] / "doc" / "examples" / "new_machine.py"
UpperQuartile = runpy.run_path(str(EXAMPLE))["UpperQuartile"]


def test_it_solves_its_problem():
    X, y = wave(25)
    K = gaussian(X, X)
    _, coef = solve_qp(K, y, np.full(25, -0.25), np.full(25, 0.75), 0.0, True)
    model = UpperQuartile(gamma=0.5, tol=1e-9).fit(X, y)
    assert_allclose(model.predict(X) - model.intercept_, K @ coef, atol=1e-4)


def test_it_is_tuned_by_its_own_loss_with_no_grid():
    X, y = wave(300, noise=0.5)
    T, t = wave(3000, noise=0.5, seed=1)
    search = SRMSearchCV(UpperQuartile()).fit(X, y)
    assert search.criterion_ == "span"
    assert search.best_params_.keys() == search_space(UpperQuartile()).keys() == {"C", "gamma"}
    assert np.mean(t < search.predict(T)) == pytest.approx(0.75, abs=0.06)
    assert search.best_score_ == pytest.approx(search.score(T, t), abs=0.06)


def test_it_has_no_criterion_or_bound_that_it_does_not_list():
    X, y = wave()
    with pytest.raises(ValueError, match="Use one of 'span', 'holdout', 'cv'"):
        SRMSearchCV(UpperQuartile(), criterion="gcv").fit(X, y)
    assert not SRMSearchCV(UpperQuartile()).fit(X, y).risk_bound_.certified
    assert SRMSearchCV(UpperQuartile(), validation_fraction=0.3).fit(X, y).risk_bound_.certified


def test_a_parameter_that_nobody_vouched_for_rules_out_a_certificate(monkeypatch):
    facts = KernelSVC._facts
    monkeypatch.setattr(KernelSVC, "_facts", lambda self: dict(list(facts(self).items())[1:]))
    assert not SRMSearchCV(KernelSVC(gamma=0.5), {}).fit(*blobs()).risk_bound_.certified


def test_a_bug_in_a_bound_is_not_turned_into_a_reason(monkeypatch):
    monkeypatch.setattr(theorems.bounds, "compression_bound", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        SRMSearchCV(KernelSVC(gamma=0.5), {}).fit(*blobs())
